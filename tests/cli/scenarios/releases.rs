//! Scenarios whose causes lie between two pretend releases, for each stage of `why` below a release.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use itertools::Itertools;

use super::commits::story;
use super::counts::Played;
use super::faults::Faults;
use super::history::{History, Layout};
use super::mixes::Mixes;
use super::program::{PRELUDE, Program, Trouble, choose_troubles, poke};
use super::truth::{Claim, Score, Truth, summary};
use crate::common::*;

const OLD: &str = "../rocm/rocm-5.7.1";
const NEW: &str = "../rocm/rocm-6.4.3";
const ENDS: &str = "--good rocm:5.7 --bad rocm:6.4 --why";
const TROUBLES: [Trouble; 6] = [
    Trouble::Kill,
    Trouble::FailedBuild,
    Trouble::SpoiledBuild,
    Trouble::JitCache,
    Trouble::MakeInstall,
    Trouble::Flaky,
];
const LOAD_LIBRARIES: &str = r#"words="$words $(echo $(cat "$ROCM_PATH"/lib/*.so))""#;

/// A program that is built from nothing of the release's, and loads its libraries.
fn program(rng: &mut Rng, checks: &[String], usual_builds: usize) -> Program {
    Program {
        troubles: choose_troubles(rng, &TROUBLES),
        sources: "echo app".into(),
        loading: LOAD_LIBRARIES.into(),
        checks: checks.to_vec(),
        settings: String::new(),
        usual_builds,
    }
}

fn hunt(world: &mut World, rng: &mut Rng, program: &Program) -> Value {
    program.write(world, rng);
    program.hunt(world, rng, ENDS)
}

/// Scores the stages in order. One that was not reached counts only if those above it were right.
fn scores(report: &Value, truths: &[(&'static str, &Truth)]) -> BTreeMap<&'static str, Score> {
    let release = Truth::only("6.4.3").score(&Claim::of_findings(report));
    let mut scores = BTreeMap::from([("release", release)]);
    for &(stage, truth) in truths {
        let claims = Claim::of_stage(report, stage);
        if !claims.is_empty() || scores.values().all(|&score| score == Score::Right) {
            scores.insert(stage, truth.score(&claims));
        }
    }
    scores
}

fn story_of_mixes(program: &Program, report: &Value) -> String {
    format!(
        "{:?} {:?}\n  answered {}",
        program.checks,
        program.troubles,
        summary(report)
    )
}

pub fn in_components(world: &mut World, rng: &mut Rng) -> Played {
    world.installs("5.7.1 6.4.3");
    let members = ["runtime", "hsa", "solver", "fft", "sparse"];
    let libraries = ["amdhip64", "hsa-runtime64", "solver", "fft", "sparse"];
    for (member, library) in members.iter().zip(libraries) {
        world.write(&format!("{OLD}/lib/lib{library}.so"), "old\n");
        world.write(
            &format!("{NEW}/lib/lib{library}.so"),
            &format!("new-{member}\n"),
        );
    }
    let mixes = Mixes::plant(rng, &members, "new");
    let mut declared = members[2..]
        .iter()
        .map(|name| format!("{name}: {{files: [lib/lib{name}.so]}}"));
    let program = Program {
        settings: format!("components: {{{}}}", declared.join(", ")),
        ..program(rng, &mixes.checks, 14)
    };
    let report = hunt(world, rng, &program);
    Played {
        stages: scores(&report, &[("component", &mixes.truth)]),
        story: story_of_mixes(&program, &report),
        cost: None,
    }
}

/// Each commit of the headers' repository brings one header to its newer state.
pub fn in_headers(world: &mut World, rng: &mut Rng) -> Played {
    world.installs("5.7.1 6.4.3");
    let mut members = [
        "hip/a.h", "hip/b.h", "hip/c.h", "hip/d.h", "hip/e.h", "hip/f.h",
    ];
    rng.shuffle(&mut members);
    let mut history = History::straight(Layout::OwnFiles, members.len());
    for (position, header) in members.iter().enumerate() {
        let word = format!("new-{header}");
        history.edit(0, header, Some("old"));
        history.edit(position + 1, header, Some(&word));
        world.write(&format!("{OLD}/include/{header}"), "old\n");
        world.write(&format!("{NEW}/include/{header}"), &format!("{word}\n"));
    }
    let ids = history.write(world, "../hip", "include");
    let mixes = Mixes::plant(rng, &members, "new");
    let commit_of = |header: &String| {
        let position = members.iter().position(|member| member == header);
        ids[position.unwrap() + 1].clone()
    };
    let faults = mixes.truth.live.iter();
    let commits = Truth {
        live: faults
            .map(|fault| fault.iter().map(commit_of).collect())
            .collect(),
        ..Truth::default()
    };
    let program = Program {
        sources: r#"cat "$ROCM_PATH"/include/hip/*.h"#.into(),
        loading: String::new(),
        settings: "components: {headers: {repository: ../hip}}".into(),
        ..program(rng, &mixes.checks, 28)
    };
    let report = hunt(world, rng, &program);
    let truths = [
        ("component", &Truth::only("headers")),
        ("file", &mixes.truth),
        ("rocm-commit", &commits),
    ];
    Played {
        stages: scores(&report, &truths),
        story: story(&history, &program, &commits, &report, &ids),
        cost: None,
    }
}

/// A library is built at each of its commits, and those builds too may go wrong.
pub fn in_commits_of_a_component(world: &mut World, rng: &mut Rng) -> Played {
    world.installs("5.7.1 6.4.3");
    let mut history = History::generate(rng);
    let mut faults = Faults::plant(&mut history, rng);
    faults.count_merges_too(&history);
    let ids = history.write(world, "../solver", "src");
    for (install, commit) in [(OLD, 0), (NEW, history.tip())] {
        let words = history.words(commit).into_values().join(" ");
        world.write(
            &format!("{install}/lib/libsolver.so"),
            &format!("{words}\n"),
        );
    }
    let build = r#"mkdir "$GPUBISECT_PREFIX/lib"
{ cat src/*; ! is_chosen spoiled || echo stray; } >"$GPUBISECT_PREFIX/lib/libsolver.so""#;
    world.write("../scratch/build-solver", &format!("{PRELUDE}{build}\n"));
    let solver =
        r#"{files: [lib/libsolver.so], repository: ../solver, build: '"$SCRATCH/build-solver"'}"#;
    let program = Program {
        settings: format!("components: {{solver: {solver}}}"),
        ..program(rng, &faults.checks, 30)
    };
    let report = hunt(world, rng, &program);
    let truth = faults.truth(&history, &ids);
    let truths = [
        ("component", &Truth::only("solver")),
        ("rocm-commit", &truth),
    ];
    Played {
        stages: scores(&report, &truths),
        story: story(&history, &program, &truth, &report, &ids),
        cost: None,
    }
}

const PASSES: usize = 6;
/// A pretend clang, whose objects and programs are words. A source holds the number of the pass that
/// miscompiles it under the newer release, and the fewest passes with which its code runs at all.
const CLANG: &str = r#"limit=6 objects=
for word; do
    case $last in -o) output=$word; last=; continue ;; esac
    case $word in
    *opt-bisect-limit=*) lists=yes; [ "${word##*=}" = -1 ] || limit=${word##*=} ;;
    -fno-strict-aliasing) is_cured=yes ;;
    *.hip) source=$word ;;
    *.o) read -r object <"$word"; objects="$objects $object" ;;
    esac
    last=$word
done
[ "$output" ] || exit 0
[ "$source" ] || { echo "$objects" >"$output"; exit; }
read -r guilty_pass fewest_passes <"$source"
for pass in 1 2 3 4 5 6; do
    [ "$lists" ] && [ $pass -le $limit ] && echo "BISECT: running pass ($pass) pass$pass on f" >&2
done
words=$age-$source
[ $age = new ] && [ $limit -ge "$guilty_pass" ] && [ ! "$is_cured" ] && words="$words miscompiled-$source"
[ $limit -ge "$fewest_passes" ] || words="$words unfinished"
is_chosen object && words="$words stray"
echo "$words" >"$output"
"#;

pub fn in_units(world: &mut World, rng: &mut Rng) -> Played {
    world.installs("5.7.1 6.4.3");
    for (install, age) in [(OLD, "old"), (NEW, "new")] {
        world.write(&format!("{install}/bin/hipcc"), HIPCC_THAT_CALLS_CLANG);
        for name in ["clang", "clang++"] {
            let script = format!("{PRELUDE}age={age}\n{CLANG}");
            world.write(&format!("{install}/llvm/bin/{name}"), &script);
        }
    }
    let units = ["a.hip", "b.hip", "c.hip", "d.hip"];
    let mut guilty_passes = BTreeMap::new();
    for unit in units {
        let guilty_pass = rng.usize(1..=PASSES);
        let fewest_passes = if rng.u8(..4) == 0 {
            rng.usize(..PASSES)
        } else {
            0
        };
        world.write(unit, &format!("{guilty_pass} {fewest_passes}\n"));
        guilty_passes.insert(unit, format!("pass{guilty_pass}"));
    }
    let mut mixes = Mixes::plant(rng, &units, "miscompiled");
    mixes
        .checks
        .insert(0, "has unfinished && kill -SEGV $$".into());
    let program = Program {
        sources: "for unit in a b c d; do hipcc -c $unit.hip -o $unit.o || exit; done; cat ?.o"
            .into(),
        loading: String::new(),
        ..program(rng, &mixes.checks, 30)
    };
    if !program.has(Trouble::SpoiledBuild) && rng.u8(..4) == 0 {
        poke(world, "chosen-object", rng.usize(1..50));
    }
    let report = hunt(world, rng, &program);

    // The passes that are searched are those of the first unit that was blamed. The other guilty units are
    // taken back meanwhile, so that taking this one pass back cures the test.
    let blamed = Claim::of_stage(&report, "unit");
    let followed = blamed.first().and_then(|claim| claim.names().first());
    let pass = followed.map(|unit| guilty_passes[unit.as_str()].clone());
    let passes = Truth {
        live: vec![BTreeSet::from_iter(pass)],
        ..Truth::default()
    };
    let truths = [
        ("component", &Truth::only("compiler")),
        ("unit", &mixes.truth),
        ("pass", &passes),
    ];
    Played {
        stages: scores(&report, &truths),
        story: format!(
            "{guilty_passes:?} object {} {}",
            world.scratch("chosen-object.state"),
            story_of_mixes(&program, &report)
        ),
        cost: None,
    }
}
