//! Scenarios whose causes are commits of the project, or of its submodule.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::counts::{Cost, Played};
use super::faults::Faults;
use super::history::{History, with_names};
use super::program::{Program, Trouble, choose_troubles, poke};
use super::truth::{Claim, Truth, summary};
use crate::common::*;

/// The troubles that these scenarios choose from. `EditableInstall` must stay last: it applies only
/// to the project's own sources, so `in_submodule` leaves it out.
const TROUBLES: [Trouble; 10] = [
    Trouble::HiddenEdit,
    Trouble::Kill,
    Trouble::FailedBuild,
    Trouble::SpoiledBuild,
    Trouble::StaleBuilds,
    Trouble::JitCache,
    Trouble::MakeInstall,
    Trouble::Leftovers,
    Trouble::Flaky,
    Trouble::EditableInstall,
];

pub fn in_project(world: &mut World, rng: &mut Rng) -> Played {
    let mut history = History::generate(rng);
    let faults = Faults::plant(&mut history, rng);
    let ids = history.write(world, ".", "src");
    let program = Program {
        troubles: choose_troubles(rng, &TROUBLES),
        sources: "cat src/*".into(),
        loading: String::new(),
        checks: faults.checks.clone(),
        settings: String::new(),
        usual_builds: 9,
    };
    program.write(world, rng);
    let ends = format!("--good {} --bad HEAD", ids[0]);
    hunt_before_a_hidden_edit(world, rng, &program, &history, &ends);
    let report = program.hunt(world, rng, &ends);

    let cost = program.troubles.is_empty().then(|| {
        world.sh("rm -rf ../home/.local ../home/.cache");
        let trusted = world
            .run(&program.command(&format!("{ends} --trust-stored")))
            .json();
        let faults = if faults.is_plain {
            "one break"
        } else {
            "several"
        };
        Cost {
            kind_of_history: format!("{:?}, {faults}", history.layout),
            added_builds: report["builds"].as_i64().unwrap() - trusted["builds"].as_i64().unwrap(),
        }
    });
    let truth = faults.truth(&history, &ids);
    Played {
        stages: BTreeMap::from([("commit", truth.score(&Claim::of_findings(&report)))]),
        story: story(&history, &program, &truth, &report, &ids),
        cost,
    }
}

/// The second of the project's three commits moves a submodule through the whole of its history.
pub fn in_submodule(world: &mut World, rng: &mut Rng) -> Played {
    let mut history = History::generate(rng);
    let faults = Faults::plant(&mut history, rng);
    let ids = history.write(world, "../library", "src");
    let bump = world.sh(
        "git init -q --template=; git submodule -q add ../library library
         for commit in rocm-5.7.1 rocm-6.4.3; do git -C library checkout -q $commit; git add .; git commit -qm $commit; done
         git rev-parse HEAD; echo >notes; git add notes; git commit -qm notes",
    );
    let program = Program {
        troubles: choose_troubles(rng, &TROUBLES[..TROUBLES.len() - 1]),
        sources: "cat library/src/*".into(),
        loading: String::new(),
        checks: faults.checks.clone(),
        settings: String::new(),
        usual_builds: 14,
    };
    program.write(world, rng);
    let ends = "--good HEAD~2 --bad HEAD --why";
    hunt_before_a_hidden_edit(world, rng, &program, &history, ends);
    let report = program.hunt(world, rng, ends);

    let truth = faults.truth(&history, &ids);
    Played {
        stages: BTreeMap::from([
            (
                "bump",
                Truth::only(&bump).score(&Claim::of_findings(&report)),
            ),
            (
                "submodule",
                truth.score(&Claim::of_stage(&report, "submodule")),
            ),
        ]),
        story: story(&history, &program, &truth, &report, &ids),
        cost: None,
    }
}

/// Hunts while an input of the build or of the test breaks an innocent commit, and then mends that input.
fn hunt_before_a_hidden_edit(
    world: &World,
    rng: &mut Rng,
    program: &Program,
    history: &History,
    ends: &str,
) {
    if !program.has(Trouble::HiddenEdit) {
        return;
    }
    let input = rng.choice(["build-input", "run-input"]).unwrap();
    poke(world, input, format!("c{}", rng.usize(1..=history.tip())));
    world.run(&program.command(&format!("{ends} --trust-stored")));
    poke(world, input, "");
}

pub fn story(
    history: &History,
    program: &Program,
    truth: &Truth,
    report: &Value,
    ids: &[String],
) -> String {
    let story = format!(
        "{} | {:?} {:?}\n  live {:?}; answered {}",
        history.describe(),
        program.checks,
        program.troubles,
        truth.live,
        summary(report)
    );
    with_names(&story, ids)
}
