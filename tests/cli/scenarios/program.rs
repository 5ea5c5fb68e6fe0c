//! The project's build and test, with the troubles that a scenario puts in them, and the hunt itself.
//!
//! The build gathers words into the file `app`, and the test fails or passes by those words.

use std::collections::BTreeSet;
use std::time::Duration;

use fastrand::Rng;
use rustix::process::Signal;

use crate::common::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trouble {
    /// An earlier hunt has stored results, from before an edit that no key can see.
    HiddenEdit,
    /// The hunt is killed or interrupted, and resumed.
    Kill,
    /// One build fails, once.
    FailedBuild,
    /// One build exits 0, and gives a program that fails, or one that passes, whatever its sources are.
    SpoiledBuild,
    /// Some incremental builds do nothing.
    StaleBuilds,
    /// The program keeps its code in the user's cache folder, under a key that leaves most sources out.
    JitCache,
    /// The test imports the user's working tree, as after `pip install -e`.
    EditableInstall,
    /// Each build installs to one place in the home folder, and the test runs what is there.
    MakeInstall,
    /// The test leaves a file that fails its next run.
    Leftovers,
    /// A fault strikes in half of the runs.
    Flaky,
}

/// The shell functions that the build and the test share. `peek` and `poke` read and write a value
/// in `$SCRATCH`. No script spells out those files' names, so gpubisect cannot take them for inputs
/// of a build.
pub const PRELUDE: &str = r#"#!/bin/sh
peek() { value=; [ ! -e "$SCRATCH/$1.state" ] || read -r value <"$SCRATCH/$1.state"; }
poke() { echo "$2" >"$SCRATCH/$1.state"; }
has() { case " $words " in *" $1 "*) ;; *) false ;; esac; }
differ() { if has "$1"; then ! has "$2"; else has "$2"; fi; }
# Counts one more event of a kind, and says whether it is the one that was chosen to go wrong.
# Builds run side by side, so they take turns at the count.
is_chosen() {
    { flock 9; peek "count-$1"; count=$((value + 1)); poke "count-$1" $count; } 9>"$SCRATCH/$1.lock"
    peek "chosen-$1"; [ "$count" = "$value" ]
}
"#;

const REASONS_TO_FAIL: [&str; 3] = [
    "ld: a.o: Stale file handle",
    "a.cpp:1:1: error: expected an expression",
    "",
];

pub struct Program {
    pub troubles: BTreeSet<Trouble>,
    /// Shell text that prints the words that are built in.
    pub sources: String,
    /// Shell text that adds to `$words` those that the test finds when it runs.
    pub loading: String,
    /// Lines of shell that call `fail` by what is in `$words`.
    pub checks: Vec<String>,
    /// Further keys of the suite.
    pub settings: String,
    /// About how many builds a hunt makes. The one that goes wrong is among so many first ones.
    pub usual_builds: usize,
}

/// Chooses no trouble for one scenario in four, and else up to four troubles.
pub fn choose_troubles(rng: &mut Rng, among: &[Trouble]) -> BTreeSet<Trouble> {
    let count = rng.choice([0, 0, 1, 1, 2, 2, 3, 4]).unwrap();
    rng.choose_multiple(among.iter().copied(), count)
        .into_iter()
        .collect()
}

pub fn poke(world: &World, name: &str, value: impl ToString) {
    world.write(&format!("../scratch/{name}.state"), &value.to_string());
}

impl Program {
    pub fn has(&self, trouble: Trouble) -> bool {
        self.troubles.contains(&trouble)
    }

    fn build_script(&self, rng: &mut Rng) -> String {
        let reason = rng.choice(REASONS_TO_FAIL).unwrap();
        let spoil = rng.choice(["stray", "stray", "masked"]).unwrap();
        let mut lines = vec![format!(
            "is_chosen failed && {{ echo '{reason}'; exit 2; }}"
        )];
        if self.has(Trouble::StaleBuilds) {
            lines.push("[ -e app ] && [ $((count % 3)) = 0 ] && exit".into());
        }
        lines.push(format!(
            "words=$({}) || exit; words=$(echo $words)",
            self.sources
        ));
        lines.push(format!("is_chosen spoiled && words=\"$words {spoil}\""));
        lines.push(
            r#"peek build-input; [ "$value" ] && has "$value" && words="$words stray""#.into(),
        );
        lines.push(r#"echo "$words" >app"#.into());
        if self.has(Trouble::MakeInstall) {
            lines.push(r#"mkdir -p "$HOME/.local/lib"; cp app "$HOME/.local/lib/app""#.into());
        }
        format!("{PRELUDE}{}\n", lines.join("\n"))
    }

    fn test_script(&self) -> String {
        let mut lines =
            vec![r#"fail() { has masked || { echo "FAILED: the $1 is wrong"; exit 1; }; }"#];
        if self.has(Trouble::Flaky) {
            lines.push(
                "peek dice; dice=$(((value * 1103515245 + 12345) % 2147483648)); poke dice $dice",
            );
        }
        lines.push(if self.has(Trouble::MakeInstall) {
            r#"read -r words <"$HOME/.local/lib/app""#
        } else {
            "read -r words <app"
        });
        if self.has(Trouble::EditableInstall) {
            lines.push(
                r#"folder=${PYTHONPATH%%:*}; [ "$folder" ] || folder=$(cat "$SCRATCH"/venv/lib/*/*/*.pth)
words=$(echo $(cat "$folder"/*))"#,
            );
        }
        if self.has(Trouble::JitCache) {
            lines.push(
                r#"cache=${XDG_CACHE_HOME:-$HOME/.cache}; has c3 && kernel=$cache/new.jit || kernel=$cache/old.jit
[ -s "$kernel" ] || { mkdir -p "$cache"; echo "$words" >"$kernel"; }; read -r words <"$kernel""#,
            );
        }
        lines.push(&self.loading);
        if self.has(Trouble::Flaky) {
            lines.push(r#"[ $((dice >> 16 & 1)) = 0 ] || words="$words masked""#);
        }
        lines.extend(self.checks.iter().map(String::as_str));
        lines.push(r#"peek run-input; [ "$value" ] && has "$value" && fail sum"#);
        lines.push("has stray && fail sum");
        if self.has(Trouble::Leftovers) {
            lines.push("[ -e plots ] && { echo 'FAILED: the sum is wrong'; exit 1; }; : >plots");
        }
        format!("{PRELUDE}{}\nexit 0\n", lines.join("\n"))
    }

    pub fn write(&self, world: &mut World, rng: &mut Rng) {
        world.write("build.sh", &self.build_script(rng));
        world.write("t.sh", &self.test_script());
        // Most hunts steer by incremental builds, as they do by default.
        let is_incremental = self.has(Trouble::StaleBuilds) || self.troubles.len() != 3;
        world.suite(&format!(
            "{}\nincremental: {is_incremental}\nbuild: ./build.sh\ntests: {{t: {{run: ./t.sh, needs: host}}}}",
            self.settings
        ));
        poke(world, "dice", rng.u32(..1 << 31));
        if self.has(Trouble::EditableInstall) {
            let file = "../scratch/venv/lib/python3.12/site-packages/__editable__.app.pth";
            world.write(file, &format!("{}\n", world.path("project/src")));
            world.put_on_path(&world.path("scratch/venv/bin"));
        }
    }

    /// The command line of a hunt between some ends.
    pub fn command(&self, ends: &str) -> String {
        let rigor = if self.has(Trouble::Flaky) {
            ""
        } else {
            "--deterministic"
        };
        format!("--json start {ends} {rigor} t")
    }

    /// Runs the hunt with the troubles that strike once, which are a failed build, a spoiled build
    /// and a kill. Gives the report.
    pub fn hunt(&self, world: &World, rng: &mut Rng, ends: &str) -> Value {
        for (trouble, kind) in [
            (Trouble::FailedBuild, "failed"),
            (Trouble::SpoiledBuild, "spoiled"),
        ] {
            if self.has(trouble) {
                poke(world, &format!("count-{kind}"), 0);
                poke(
                    world,
                    &format!("chosen-{kind}"),
                    rng.usize(1..=self.usual_builds),
                );
            }
        }
        let mut line = self.command(ends);
        if self.has(Trouble::Kill) {
            let bisections = || items(&world.json(0, "status --all")["bisections"]).len();
            let before = bisections();
            let child = world.spawn(&line);
            std::thread::sleep(Duration::from_millis(
                rng.u64(..50 * self.usual_builds as u64),
            ));
            signal(&child, rng.choice([Signal::KILL, Signal::INT]).unwrap());
            finish(child);
            if bisections() > before {
                line = "--json resume".into();
            }
        }
        let ran = world.run(&line);
        world.write("../scratch/log", &ran.err);
        ran.json()
    }
}
