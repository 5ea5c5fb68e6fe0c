//! Generated projects with planted causes, hunted by the real program through combinations of troubles.
//!
//! `SCENARIOS=2000 cargo test --test cli scenarios -- --nocapture` runs more, and `FIRST_SCENARIO` is the
//! first seed. `SCENARIOS_AT_ONCE` uses more cores, and
//! `KEEP_SCENARIOS=1` keeps each project's folder, to look into a seed.

mod commits;
mod counts;
mod faults;
mod history;
mod mixes;
mod program;
mod releases;
mod truth;

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use fastrand::Rng;

use crate::common::World;
use counts::{Counts, Played};
use truth::Score;

type Family = fn(&mut World, &mut Rng) -> Played;

/// The seeds go through these in turn, so that a few seeds reach every stage.
const FAMILIES: [Family; 16] = [
    commits::in_project,
    releases::in_units,
    commits::in_project,
    releases::in_components,
    commits::in_project,
    releases::in_headers,
    commits::in_project,
    releases::in_commits_of_a_component,
    commits::in_project,
    commits::in_submodule,
    commits::in_project,
    releases::in_components,
    commits::in_project,
    commits::in_project,
    commits::in_project,
    commits::in_project,
];
/// Seeds whose scenarios are known to be hard: each has given a wrong answer, or none. A change to
/// the generator gives these seeds other scenarios.
const SEEDS_THAT_WENT_WRONG: [u64; 17] = [
    43, 172, 449, 696, 733, 807, 1120, 2197, 3313, 3662, 4322, 4918, 5130, 5359, 8748, 8807, 9582,
];
const SCENARIOS_BETWEEN_REPORTS: usize = 50;

fn setting(name: &str, usual: u64) -> u64 {
    std::env::var(name).map_or(usual, |text| text.parse().unwrap())
}

fn play(seed: u64) -> Played {
    let mut world = World::new();
    let family = FAMILIES[seed as usize % FAMILIES.len()];
    let played = family(&mut world, &mut Rng::with_seed(seed));
    let is_kept = setting("KEEP_SCENARIOS", 0) != 0;
    if is_kept || played.score() != Score::Right {
        println!("seed {seed}: {:?}: {}", played.score(), played.story);
    }
    if is_kept {
        println!("seed {seed} is kept in {}", world.root.display());
        std::mem::forget(world);
    }
    played
}

#[test]
fn only_live_causes_are_ever_blamed() {
    let first = setting("FIRST_SCENARIO", 0);
    let end = first + setting("SCENARIOS", FAMILIES.len() as u64);
    let next = AtomicU64::new(first);
    let counts = Mutex::new(Counts::default());
    let work = || {
        let seeds = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        for seed in seeds.take_while(|&seed| seed < end) {
            // A program that crashes is wrong, and the other scenarios still run.
            let played = std::panic::catch_unwind(|| play(seed)).unwrap_or_else(|_| {
                println!("seed {seed}: Wrong: it panicked");
                Played::crashed()
            });
            let mut counts = counts.lock().unwrap();
            counts.add(&played);
            if counts.scenarios() % SCENARIOS_BETWEEN_REPORTS == 0 {
                println!("{counts}");
            }
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..setting("SCENARIOS_AT_ONCE", 2) {
            scope.spawn(work);
        }
    });
    let counts = counts.into_inner().unwrap();
    println!("{counts}");
    assert_eq!(counts.scored(Score::Wrong), 0);
    // The moment of a kill depends on the machine and not only on the seed, so even the smallest
    // run may have one inconclusive scenario.
    assert!(counts.scored(Score::Inconclusive) <= (counts.scenarios() / 50).max(1));
}

#[test]
fn scenarios_that_once_went_wrong_name_a_live_cause() {
    for seed in SEEDS_THAT_WENT_WRONG {
        assert!(play(seed).score() <= Score::Range, "seed {seed}");
    }
}
