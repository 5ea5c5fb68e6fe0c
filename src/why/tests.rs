//! Each stage on a fake prober, with the truth planted.

use std::collections::{BTreeMap, BTreeSet};

use camino::Utf8Path;
use itertools::Itertools;

use super::component::search_components;
use super::component_differences::Differences;
use super::headers::{Headers, search_headers};
use super::isolate::{Isolated, isolate};
use super::pass::search_passes;
use super::stop::Stop;
use super::subject::Subject;
use super::trigger::{Elsewhere, under_other_releases};
use super::unit::search_units;
use crate::bisect::fake::{Bench, SIGNATURE};
use crate::model::{
    Cause, CompileSide, Configuration, End, Finding, Outcome, Overlay, Part, Side, Split, Step,
    TakenBack, Toolchain, Verdict,
};
use crate::rocm::components::OTHER;
use crate::toolchain::shim::{Recording, Tool, Unit};

const GOOD: &str = "5.7.1";
pub(super) const BAD: &str = "6.4.3";
const PASSES: usize = 20;

fn release(name: &str) -> Toolchain {
    Toolchain::new(name, &name.parse().unwrap())
}

fn names(list: &str) -> Vec<String> {
    list.split_whitespace().map(String::from).collect()
}

/// A test that fails on the host from the bad release on. `changes` are laid over the JSON of its finding.
pub(super) fn subject_with(changes: serde_json::Value) -> Subject {
    let mut finding = serde_json::json!({
        "tests": ["t"], "verdict": "culprit", "axis": "rocm", "last_good": GOOD, "first_bad": BAD,
        "suspects": [BAD], "kind": "wrong-result", "signature": SIGNATURE, "platform": "host",
        "untested_releases": [], "probes": [], "notes": [], "why": [],
    });
    for (name, value) in changes.as_object().unwrap() {
        finding[name] = value.clone();
    }
    let finding: Finding = serde_json::from_value(finding).unwrap();
    let [before, after] = [GOOD, BAD].map(|name| Configuration {
        toolchain: release(name),
        ..Configuration::default()
    });
    Subject {
        finding,
        test: "t".into(),
        before,
        after,
    }
}

fn subject() -> Subject {
    subject_with(serde_json::json!({}))
}

pub(super) fn fails_if(condition: bool) -> Outcome {
    if condition {
        Outcome::Fail
    } else {
        Outcome::Pass
    }
}

/// Whether a component, a header or a unit is the bad release's.
fn is_new(configuration: &Configuration, member: &str) -> bool {
    let mut from = configuration.install_name();
    for overlay in &configuration.toolchain.overlays {
        match overlay {
            Overlay::Component { name, from: lender } if name == member => from = lender.clone(),
            Overlay::Headers {
                paths,
                from: lender,
            } if paths.iter().any(|path| path == member) => from = lender.clone(),
            _ => {}
        }
    }
    let is_borrowed = configuration
        .units
        .iter()
        .flat_map(|rules| &rules.borrowed)
        .any(|unit| unit == member);
    from == BAD && !is_borrowed
}

#[track_caller]
fn assert_cured_by(cause: &Cause, culprits: &str) {
    assert_eq!(
        (cause.verdict(), cause.culprits()),
        (Verdict::Culprit, &names(culprits)[..]),
        "{:?}",
        cause.notes
    );
    assert_eq!(cause.proof().unwrap().taken_back(), Some(TakenBack::Cures));
    assert!(cause.probes.len() >= 2);
}

fn components(bench: &mut Bench, list: &[String]) -> Result<Cause, Stop> {
    let differences = Differences {
        components: [list, &[OTHER.into()]].concat(),
        declared: list.to_vec(),
        base: OTHER,
        unclaimed: Vec::new(),
    };
    search_components(&mut bench.prober(), &subject(), &differences)
}

#[test]
fn components_that_each_break_the_test_are_all_named() {
    let mut bench = Bench::new(|mix, _| fails_if(is_new(mix, "fft") || is_new(mix, "solver")));
    assert_cured_by(
        &components(&mut bench, &names("fft rand solver")).unwrap(),
        "fft solver",
    );
}

#[test]
fn no_component_is_blamed_whose_two_sides_ran_under_different_drivers() {
    let mut bench = Bench::new(|mix, _| fails_if(is_new(mix, "fft")));
    bench.lab.amend = Box::new(|attempt| {
        let driver = if attempt.outcome == Outcome::Fail {
            "6.10"
        } else {
            "6.8"
        };
        std::sync::Arc::make_mut(&mut attempt.conditions).driver = Some(driver.into());
    });
    let stopped = components(&mut bench, &names("fft solver"));
    assert!(matches!(stopped, Err(Stop::Impossible(why)) if why.contains("the driver 6.8")));
}

/// As with ROCm 7's compiler, which needs that release's headers, and is needed by its device libraries.
#[test]
fn a_component_between_two_that_it_is_bound_to_is_named_alone() {
    let mut bench = Bench::new(|mix, _| {
        let needs = |one, other| is_new(mix, one) && !is_new(mix, other);
        if needs("clang", "includes") || needs("bitcode", "clang") {
            return Outcome::Skip;
        }
        fails_if(is_new(mix, "clang"))
    });
    let cause = components(&mut bench, &names("clang bitcode includes")).unwrap();
    assert_cured_by(&cause, "clang");
}

/// The newer `fft` does not run on the older runtime stack, so no part of that stack can be taken back alone.
#[test]
fn a_cure_by_the_whole_runtime_stack_is_not_claimed_for_its_part() {
    let mut bench = Bench::new(|mix, _| {
        if is_new(mix, "fft") && !is_new(mix, "hsa") {
            return Outcome::Skip;
        }
        fails_if(is_new(mix, "runtime"))
    });
    let cause = components(&mut bench, &names("hsa runtime fft")).unwrap();
    assert_eq!(cause.culprits(), names("runtime"));
    assert_eq!(
        cause.proof().unwrap().taken_back(),
        Some(TakenBack::Untestable)
    );
}

#[test]
fn nothing_is_blamed_where_mixing_alone_changes_the_result() {
    for of_every_mix in [Outcome::Fail, Outcome::Pass, Outcome::Skip] {
        let mut bench = Bench::new(|mix, _| {
            if mix.is_mixed() {
                of_every_mix
            } else {
                fails_if(is_new(mix, "solver"))
            }
        });
        let stopped = components(&mut bench, &names("fft solver"));
        assert!(
            matches!(stopped, Err(Stop::Impossible(why)) if why.contains("no mix can be believed"))
        );
    }
}

#[test]
fn a_stage_goes_on_across_sittings_of_one_build_each() {
    let mut bench = Bench::new(|mix, _| fails_if(is_new(mix, "rand")));
    let cause = (1..40).find_map(|most| {
        bench.resume();
        bench.lab.budget.builds = Some(most);
        components(&mut bench, &names("blas fft rand solver")).ok()
    });
    assert_cured_by(&cause.unwrap(), "rand");
}

#[test]
fn the_two_sides_of_a_culprit_are_built_again_in_the_other_order() {
    let mut bench = Bench::new(|mix, _| fails_if(is_new(mix, "fft")));
    assert_cured_by(
        &components(&mut bench, &names("fft solver")).unwrap(),
        "fft",
    );
    let builds = &bench.lab.builds;
    let twice = builds
        .iter()
        .filter(|built| !is_new(built, "solver"))
        .filter(|built| builds.iter().filter(|other| other == built).count() == 2)
        .collect_vec();
    assert!(
        twice.len() == 4 && twice[0] == twice[3] && twice[1] == twice[2],
        "{twice:#?}"
    );
}

/// Sets of up to ten members, with one or two causes of one or two members each. Some have a pair that
/// fails when it is parted, a flaky test, or one spoiled build.
#[test]
fn generated_sets_never_blame_an_innocent_member() {
    let mut right = 0;
    let sets = crate::model::fuzz::rounds() as u64 / 5;
    for seed in 0..sets {
        let mut rng = fastrand::Rng::with_seed(seed);
        let members = (0..rng.usize(6..=10))
            .map(|number| format!("m{number}"))
            .collect_vec();
        let mut shuffled = members.clone();
        rng.shuffle(&mut shuffled);
        let causes = (0..rng.usize(1..=2))
            .map(|cause| &shuffled[2 * cause..][..rng.usize(1..=2)])
            .collect_vec();
        let inseparable = (rng.u8(..4) == 0).then(|| &shuffled[4..6]);
        let rate = if rng.u8(..4) == 0 { 0.5 } else { 1.0 };
        let spoiled_number = rng.usize(..30);
        let mut builds = Vec::new();
        let mut bench = Bench::new(|mix, build| {
            let key = (mix.clone(), build);
            if !builds.contains(&key) {
                builds.push(key.clone());
            }
            let is_spoiled = builds.get(spoiled_number) == Some(&key);
            let is_parted =
                inseparable.is_some_and(|pair| is_new(mix, &pair[0]) != is_new(mix, &pair[1]));
            let is_caused = causes
                .iter()
                .any(|cause| cause.iter().all(|member| is_new(mix, member)));
            fails_if((is_caused || is_parted || is_spoiled) && rng.f64() < rate)
        });
        let Some(cause) = components(&mut bench, &members)
            .ok()
            .filter(|cause| cause.proof().is_some())
        else {
            continue;
        };
        let guilty = causes.concat();
        let rows = cause
            .probes
            .iter()
            .map(|row| format!("{}: {} of {} failed", row.candidate, row.failures, row.runs))
            .join("\n");
        let story = format!(
            "seed {seed}: {causes:?}, and {inseparable:?} fail apart; got {:?}\n{rows}",
            cause.culprits()
        );
        assert!(
            cause
                .culprits()
                .iter()
                .all(|culprit| guilty.contains(culprit)),
            "{story}"
        );
        assert!(
            causes.iter().all(|planted| planted
                .iter()
                .any(|member| cause.culprits().contains(member))),
            "{story}"
        );
        right += 1;
    }
    assert!(right >= sets * 98 / 100, "{right} of {sets}");
}

#[test]
fn a_header_is_found_among_those_that_differ() {
    let mut bench = Bench::new(|mix, _| fails_if(is_new(mix, "hip/c.h")));
    let headers = Headers {
        prefixes: [GOOD.into(), BAD.into()],
        differing: BTreeSet::from_iter(names(
            "hip/a.h hip/b.h hip/c.h hip/d.h hip/e.h hip/f.h hip/g.h",
        )),
        added: Vec::new(),
        removed: Vec::new(),
    };
    assert_cured_by(
        &search_headers(&mut bench.prober(), &subject(), &headers).unwrap(),
        "hip/c.h",
    );
}

#[test]
fn a_declaration_that_the_program_names_is_found_where_halves_do_not_compile() {
    let folder = camino_tempfile::tempdir().unwrap();
    let write =
        |path: &str, text: &str| crate::os::files::write(&folder.path().join(path), text).unwrap();
    let header = |value: u8| {
        (10..40)
            .map(|number| format!("int f{number}() {{ return {value}; }}\n"))
            .join("")
    };
    write("old/include/a.h", &header(1));
    write("new/include/a.h", &header(2));
    write("k.hip", "int main() { return f35(); }");
    let guilty_start = header(1).find("int f35").unwrap();
    let mut bench = Bench::new(|mix, _| match mix.toolchain.overlays.last() {
        Some(Overlay::Declarations { splices, .. }) => match &splices[..] {
            [only] => fails_if((only.start..only.end).contains(&(guilty_start + 1))),
            _ => Outcome::Skip,
        },
        _ => fails_if(is_new(mix, "a.h")),
    });
    bench.lab.recordings = Box::new(|build| {
        let mut seen = recording_in(&folder.path().join("records"), build);
        seen.units[1].folder = folder.path().join("build");
        seen
    });
    let headers = Headers {
        prefixes: ["old", "new"].map(|name| folder.path().join(name)),
        differing: BTreeSet::from(["a.h".into()]),
        added: Vec::new(),
        removed: Vec::new(),
    };
    let cause = search_headers(&mut bench.prober(), &subject(), &headers).unwrap();
    assert_eq!(
        cause.notes,
        ["of its 30 changes, swapping those in f35 between the releases makes the difference"]
    );
}

/// What the shim would have recorded of three units. Each counter of a split one lists the passes that its
/// limit lets run.
fn recording_in(folder: &Utf8Path, configuration: &Configuration) -> Recording {
    let unit = |name: String| {
        let record = folder.join(&name);
        let is_split = split_of(configuration).is_some_and(|split| split.units.contains(&name));
        let ran = passes_run(configuration);
        for (file, stem, last) in [
            ("optimiser-log", "early", ran.optimiser),
            ("log", "late", ran.back_end),
        ] {
            let listed = 1..=if is_split { last } else { 0 };
            let mut lines = listed
                .map(|number| format!("BISECT: running pass ({number}) {stem}{number} on f\n"));
            crate::os::files::write(&record.join(file), lines.join("")).unwrap();
        }
        Unit {
            name,
            folder: folder.into(),
            output: folder.into(),
            tool: Tool::Clang,
            options: Vec::new(),
            has_failed: false,
            record,
        }
    };
    Recording {
        units: names("a.hip k.hip main.hip")
            .into_iter()
            .map(unit)
            .collect(),
        ..Recording::default()
    }
}

fn split_of(configuration: &Configuration) -> Option<&Split> {
    let split = configuration.units.as_ref()?.split.as_ref()?;
    (split.side == CompileSide::Device).then_some(split)
}

/// How many of the device's passes run in each part.
struct Ran {
    optimiser: usize,
    back_end: usize,
}

fn passes_run(configuration: &Configuration) -> Ran {
    let limit_in = |options: &[String]| options.last()?.rsplit_once("limit=")?.1.parse().ok();
    let split = split_of(configuration);
    Ran {
        optimiser: split
            .and_then(|split| limit_in(&split.optimiser_options))
            .unwrap_or(PASSES),
        back_end: split
            .and_then(|split| limit_in(&split.back_end_options))
            .unwrap_or(PASSES),
    }
}

fn flags_on(configuration: &Configuration, unit: &str) -> Vec<String> {
    let by_unit = configuration
        .units
        .as_ref()
        .map_or(BTreeMap::new(), |rules| rules.flags.clone());
    by_unit.get(unit).cloned().unwrap_or_default()
}

#[test]
fn units_that_only_mix_badly_are_not_blamed() {
    let folder = camino_tempfile::tempdir().unwrap();
    let mut bench = Bench::new(|build, _| {
        fails_if(is_new(build, "k.hip") || is_new(build, "a.hip") != is_new(build, "main.hip"))
    });
    bench.lab.recordings = Box::new(|build| recording_in(folder.path(), build));
    assert_cured_by(
        &search_units(&mut bench.prober(), &subject()).unwrap(),
        "k.hip",
    );
}

/// The stage below `k.hip`, given how each build of it behaves.
fn passes_where(behaviour: impl Fn(&Configuration, Ran) -> Outcome) -> Cause {
    let folder = camino_tempfile::tempdir().unwrap();
    let mut bench = Bench::new(|build, _| behaviour(build, passes_run(build)));
    bench.lab.recordings = Box::new(|build| recording_in(folder.path(), build));
    let unit = serde_json::json!({"step": Step::Unit, "verdict": "culprit", "culprits": ["k.hip"], "builds": 0, "notes": []});
    search_passes(
        &mut bench.prober(),
        &subject_with(serde_json::json!({"why": [unit]})),
    )
    .unwrap()
}

#[test]
fn the_code_is_suspected_only_if_unrelated_flags_do_not_cure() {
    let suspects_the_code = |is_cure: fn(&str) -> bool| {
        let cause = passes_where(|build, ran| {
            let is_cured = flags_on(build, "k.hip").iter().any(|flag| is_cure(flag));
            fails_if(is_new(build, "k.hip") && ran.optimiser >= 13 && !is_cured)
        });
        assert_cured_by(&cause, "early13");
        let workaround = cause.pass_details().unwrap().workaround.clone().unwrap();
        assert_eq!(workaround.flags, ["-fno-strict-aliasing"]);
        assert!(
            !cause
                .notes
                .iter()
                .any(|note| note.contains("none of the flags"))
        );
        workaround.suggests_undefined_behaviour
    };
    assert!(suspects_the_code(|flag| flag == "-fno-strict-aliasing"));
    assert!(!suspects_the_code(|flag| flag.starts_with("-f")));
}

#[test]
fn a_pass_that_only_prepares_the_code_for_the_back_ends_is_not_named() {
    let cause = passes_where(|build, ran| {
        if ran.optimiser == PASSES && ran.back_end == 0 {
            return Outcome::Skip;
        }
        fails_if(is_new(build, "k.hip") && ran.optimiser >= 5 && ran.back_end >= 7)
    });
    assert_cured_by(&cause, "late7");
    let details = cause.pass_details().unwrap();
    assert_eq!((details.part, details.limit), (Some(Part::BackEnd), None));
}

#[test]
fn an_optimisation_that_was_lost_is_found_under_the_good_release() {
    let cause = passes_where(|build, ran| fails_if(is_new(build, "k.hip") || ran.back_end < 4));
    assert_eq!(cause.culprits(), ["late4"]);
    assert_eq!(cause.pass_details().unwrap().found_under, Some(End::Good));
    assert_eq!(cause.proof().unwrap().taken_back(), None);
}

#[test]
fn that_no_pass_is_needed_is_said_only_when_it_was_seen() {
    let in_every_build = passes_where(|build, _| fails_if(is_new(build, "k.hip")));
    assert_eq!(
        in_every_build.notes,
        [
            "the change is there even when no optional pass runs",
            "none of the flags that were tried is a workaround"
        ]
    );
    let limits = in_every_build.probes.iter().map(|row| &row.candidate);
    assert_eq!(
        limits.collect_vec(),
        [
            "ROCm 6.4.3: 0 of 20 device passes of the back end",
            "ROCm 6.4.3: 0 of 20 device passes of the optimiser",
            "ROCm 6.4.3: 0 of 20 device passes of the back end, after 0 of the optimiser",
            "ROCm 5.7.1: 0 of 20 device passes of the back end",
            "ROCm 5.7.1: 0 of 20 device passes of the optimiser",
            "ROCm 5.7.1: 0 of 20 device passes of the back end, after 0 of the optimiser",
        ]
    );
    let hidden_by_splitting =
        passes_where(|build, _| fails_if(is_new(build, "k.hip") && split_of(build).is_none()));
    assert!(
        hidden_by_splitting.notes[0].ends_with("should fail as the bad release does, and passes"),
        "{:?}",
        hidden_by_splitting.notes
    );
}

#[test]
fn crossed_installs_tell_the_runtime_from_the_compiler() {
    let mut bench = Bench::new(|crossed, _| fails_if(*crossed.running_toolchain() == release(BAD)));
    assert!(matches!(
        isolate(&mut bench.prober(), &subject()),
        Ok(Isolated::Side(Side::Runtime))
    ));
}

#[test]
fn a_commit_that_passes_under_another_release_only_triggers_the_failure() {
    let mut subject = subject();
    subject.after.commit = Some("new".into());
    subject.before = Configuration {
        commit: Some("old".into()),
        ..subject.after.clone()
    };
    let elsewhere = |fails_under: fn(&Configuration) -> bool| {
        let mut bench = Bench::new(|build, _| {
            fails_if(build.commit.as_deref() == Some("new") && fails_under(build))
        });
        under_other_releases(&mut bench.prober(), &subject, &[release(GOOD)]).unwrap()
    };
    assert!(matches!(
        elsewhere(|build| build.toolchain == release(BAD)),
        Elsewhere::Passes(_)
    ));
    assert!(matches!(elsewhere(|_| true), Elsewhere::Fails(_)));
}
