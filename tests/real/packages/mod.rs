//! Hunts through Python's packages, with real uv and small wheels of our own.

mod bundles;
mod environments;
mod faults;
mod versions;
mod why;

use crate::common::wheels::Wheel;
use crate::common::*;

/// A world whose `t.py` imports some modules and fails where a condition holds.
fn failing(wheels: impl IntoIterator<Item = Wheel>, modules: &str, condition: &str) -> World {
    let world = World::with_wheels(wheels);
    world.write(
        "t.py",
        &format!("import {modules}\nassert not ({condition})\n"),
    );
    world
}

/// Hunts `t.py` between two ends, and gives the report. The hunt must succeed.
fn hunt(world: &World, ends: &str) -> Value {
    world.json(0, &format!("start --deterministic {ends} -- python t.py"))
}

fn steps(report: &Value) -> Vec<String> {
    cause_rows(report, "step verdict culprits taken_back")
}
