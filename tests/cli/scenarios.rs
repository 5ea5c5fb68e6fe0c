//! Random projects with a known culprit, hunted between edits, kills, one-off failures and reverts.
//!
//! `SCENARIOS=2000 cargo test --release --test cli scenarios -- --nocapture` runs more, and counts the verdicts.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::common::*;

/// The build and the test read files through globs, so that no key can know of them.
const BUILD: &str = r#"#!/bin/sh
if [ "$(cat n)" = "$(cat "$SCRATCH"/hiccu*)" ]; then : >"$SCRATCH/hiccup"; cat "$SCRATCH"/reaso*; exit 2; fi
[ -e made ] && [ -e "$SCRATCH/lazy" ] && [ $(($(cat n) % 3)) = 0 ] && exit
echo half >made
{ [ -e bug ] || [ "$(cat n)" -ge "$(cat "$SCRATCH"/buil*)" ]; } && echo 1 >made || echo 0 >made
"#;

const HEAD_OF_TEST: &str = r#"#!/bin/sh
[ -e cache ] || { : >cache; sleep 0.002; echo whole >cache; }
[ -s cache ] && [ "$(cat made)" = 0 ] && [ "$(cat n)" -lt "$(cat "$SCRATCH"/ru*)" ] || exit 1
"#;

const NEVER: usize = 999;

/// What is true of the project. A commit fails if it has the bug, or if it has reached any of the limits.
struct Model {
    world: World,
    rng: fastrand::Rng,
    ids: Vec<String>,
    has_bug: Vec<bool>,
    /// Those of the build's hidden input, the run's hidden input, the script, and the environment.
    limits: [usize; 4],
    passes_once: bool,
}

impl Model {
    fn new(seed: u64) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        let world = World::new();
        let last = rng.usize(4..24);
        let ids = world.history(last);
        world.write("build.sh", BUILD);
        world.write("../scratch/hiccup", "");
        let incremental = rng.u8(..3) == 0;
        if incremental {
            world.write("../scratch/lazy", "");
        }
        world.suite(&format!(
            "incremental: {incremental}\nbuild: ./build.sh\ntests: {{t: {{run: ./t.sh}}}}"
        ));
        let passes_once = rng.u8(..5) == 0;
        let mut model = Self {
            world,
            rng,
            ids,
            has_bug: vec![false; last + 1],
            limits: [NEVER; 4],
            passes_once,
        };
        model.move_the_break();
        model
    }

    fn fails(&self, n: usize) -> bool {
        self.has_bug[n] || self.limits.iter().any(|&limit| n >= limit)
    }

    /// The commit from which the failure has lasted up to the tip.
    fn culprit(&self) -> Option<usize> {
        let last_good = (0..self.ids.len()).rfind(|&n| !self.fails(n))?;
        Some(last_good + 1).filter(|&n| n < self.ids.len())
    }

    fn set_limits(&mut self, limits: [usize; 4]) {
        self.limits = limits;
        let [build, run, script, variable] = limits;
        self.world
            .write("../scratch/build-limit", &build.to_string());
        self.world.write("../scratch/run-limit", &run.to_string());
        let once = if self.passes_once {
            "mkdir plots && "
        } else {
            ""
        };
        self.world.write(
            "t.sh",
            &format!("{HEAD_OF_TEST}{once}[ $(cat n) -lt {script} ] && [ $(cat n) -lt $LIMIT ]\n"),
        );
        self.world.set("LIMIT", &variable.to_string());
    }

    /// Makes another commit the culprit, by another way.
    fn move_the_break(&mut self) {
        let mut limits = [NEVER; 4];
        limits[self.rng.usize(..4)] = self.rng.usize(1..self.ids.len());
        self.set_limits(limits);
    }

    fn commit(&mut self, has_bug: bool) {
        let n = self.ids.len();
        let origin = self
            .has_bug
            .iter()
            .rposition(|&earlier| !earlier)
            .map_or(0, |at| at + 1);
        let (change, message) = match (self.has_bug[n - 1], has_bug) {
            (false, true) => ("echo >bug; git add bug", "Add a bug".into()),
            (true, false) => (
                "git rm -q bug",
                format!(
                    "Revert \"Add a bug\"\n\nThis reverts commit {}.",
                    self.ids[origin]
                ),
            ),
            _ => ("", "Go on".into()),
        };
        self.ids.push(self.world.sh(&format!(
            "echo {n} >n; git add n\n{change}\ngit commit -qm '{message}'; git rev-parse HEAD"
        )));
        self.has_bug.push(has_bug);
    }

    /// Commits a bug, its revert, and the bug again.
    fn break_revert_and_break(&mut self) {
        self.set_limits([NEVER; 4]);
        for has_bug in [true, false, true] {
            for _ in 0..self.rng.usize(1..4) {
                self.commit(has_bug);
            }
        }
    }

    fn fail_one_build_once(&mut self) {
        let reasons = [
            "ld: a.o: Stale file handle",
            "a.cpp:1:1: error: expected ';'",
            "",
        ];
        self.world.write(
            "../scratch/reason",
            reasons[self.rng.usize(..reasons.len())],
        );
        let n = [0, self.ids.len() / 2, self.ids.len() - 1][self.rng.usize(..3)];
        self.world.write("../scratch/hiccup", &n.to_string());
    }

    /// Hunts, perhaps through a kill, and says how that ended. A wrong culprit fails the test.
    fn hunt(&mut self, seed: u64) -> String {
        let mut line = "start --good c0 --bad HEAD --tries 8 t";
        if self.rng.u8(..3) == 0 {
            let count = |world: &World| items(&world.json(0, "status --all")["bisections"]).len();
            let before = count(&self.world);
            let child = self.world.spawn(line);
            std::thread::sleep(Duration::from_millis(self.rng.u64(..250)));
            signal(
                &child,
                [rustix::process::Signal::KILL, rustix::process::Signal::INT][self.rng.usize(..2)],
            );
            finish(child);
            if count(&self.world) > before {
                line = "resume";
            }
        }
        let report = self.world.run(&format!("--json {line}")).json();
        let found = finding(&report);
        let verdict = found["verdict"].as_str().unwrap();
        let truth = self.culprit().map(|n| json!(self.ids[n]));
        match verdict {
            "culprit" => assert_eq!(
                Some(&found["first_bad"]),
                truth.as_ref(),
                "seed {seed}: {report:#}"
            ),
            "range" => assert!(
                truth.is_some_and(|id| items(&found["suspects"]).contains(&id)),
                "seed {seed}: {report:#}"
            ),
            _ => println!("seed {seed}: {verdict}: {}", found["notes"]),
        }
        verdict.to_string()
    }
}

fn scenario(seed: u64) -> Vec<String> {
    let mut model = Model::new(seed);
    let step = |_| {
        match model.rng.u8(..6) {
            0 => model.break_revert_and_break(),
            1 => model.fail_one_build_once(),
            2 => drop(model.world.run(&format!(
                "run --commit {} --repeat 3",
                model.ids[model.rng.usize(..model.ids.len())]
            ))),
            _ => model.move_the_break(),
        }
        model.hunt(seed)
    };
    (0..3).map(step).collect()
}

#[test]
fn no_innocent_commit_is_ever_the_culprit() {
    let number = |name, usual| std::env::var(name).map_or(usual, |text| text.parse().unwrap());
    let first: u64 = number("FIRST_SCENARIO", 0);
    let seeds = first..first + number("SCENARIOS", 12);
    let half = |parity| {
        seeds
            .clone()
            .filter(|seed| seed % 2 == parity)
            .flat_map(scenario)
            .collect::<Vec<_>>()
    };
    let verdicts = std::thread::scope(|scope| {
        let odd = scope.spawn(|| half(1));
        [half(0), odd.join().unwrap()].concat()
    });
    let mut counts = BTreeMap::<&str, usize>::new();
    verdicts
        .iter()
        .for_each(|verdict| *counts.entry(verdict).or_default() += 1);
    println!("{counts:?}");
    assert!(counts["culprit"] * 10 >= verdicts.len() * 9, "{counts:?}");
}
