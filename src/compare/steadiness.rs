//! Tells a lasting change from a flake, one run at a time. The terminal, the site and the nights all ask this.
//!
//! A *flip* is a change between passing and failing in the same circumstances: at one commit, with one
//! install, driver and recipe.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::cell::{Cell, Standing, setup_of};
use crate::model::{Attempt, Failure, Outcome};

/// Flakes and flips are remembered for this many runs or nights.
pub const MEMORY: usize = 30;
/// A break or a fix is believed after this many attempts that agree.
pub const ATTEMPTS_TO_BELIEVE: usize = 8;
/// The same, for a test that is known to be flaky.
const ATTEMPTS_TO_BELIEVE_A_FLAKE: usize = 24;
/// A test that has flipped this often is flaky, however many attempts agreed in between.
const FLIPS_OF_A_FLAKE: usize = 3;

/// The latest runs in which a test did one and the same thing.
#[derive(Clone)]
struct Streak {
    standing: Standing,
    failure: Option<Failure>,
    is_of_build: bool,
    /// A hash of the latest run's circumstances.
    setup: u64,
    attempts: usize,
    /// It is believed once it has this many attempts.
    attempts_needed: usize,
}

#[derive(Clone)]
struct Flake {
    failure: Option<Failure>,
    /// The number of the run in which the test was last judged flaky.
    run: usize,
}

/// What a test's runs in one series have shown so far.
#[derive(Clone, Default)]
pub struct Steadiness {
    runs: usize,
    streak: Option<Streak>,
    flake: Option<Flake>,
    /// The numbers of the runs that flipped in the present circumstances.
    flips: Vec<usize>,
}

fn hash_of_setup(attempt: &Attempt) -> u64 {
    let mut hasher = DefaultHasher::new();
    setup_of(attempt).hash(&mut hasher);
    hasher.finish()
}

/// Whether it is known what was tested. Between two imports that name no commit, anything may have changed.
fn has_known_source(attempt: &Attempt) -> bool {
    attempt.evidence_key.is_some() || attempt.configuration.commit.is_some()
}

fn is_same_result(first: &Option<Failure>, second: &Option<Failure>) -> bool {
    match (first, second) {
        (Some(first), Some(second)) => first.is_like(second),
        _ => first == second,
    }
}

impl Steadiness {
    pub fn has_flaked(&self) -> bool {
        self.flake.is_some()
    }

    /// Whether more attempts like the latest would make them a lasting change.
    pub fn is_in_doubt(&self) -> bool {
        let streak = self.streak.as_ref();
        streak.is_some_and(|streak| streak.attempts < streak.attempts_needed)
    }

    /// Takes in the next run, and says how the test stands after it. A run that says nothing of the test
    /// changes nothing.
    pub fn observe(&mut self, run: &Cell) -> Option<Standing> {
        let attempt = run.representative;
        let mut streak = Streak {
            standing: run.standing()?,
            failure: attempt.failure.clone(),
            is_of_build: matches!(attempt.outcome, Outcome::BuildFail | Outcome::Built),
            setup: hash_of_setup(attempt),
            attempts: run.passes + run.failures,
            attempts_needed: 0,
        };
        self.runs += 1;
        self.flake.take_if(|flake| flake.run + MEMORY < self.runs);
        self.flips.retain(|flip| flip + MEMORY >= self.runs);
        let earlier = self.streak.take();
        if let Some(earlier) = &earlier {
            self.follow(earlier, &mut streak, attempt);
        }
        let is_in_doubt = streak.attempts < streak.attempts_needed;
        let mut standing = streak.standing;
        if standing == Standing::Flaky || is_in_doubt || self.comes_and_goes() {
            standing = Standing::Flaky;
            let earlier_failure = earlier.and_then(|earlier| earlier.failure);
            let known_failure = self.flake.take().and_then(|flake| flake.failure);
            self.flake = Some(Flake {
                failure: streak.failure.clone().or(earlier_failure).or(known_failure),
                run: self.runs,
            });
        } else if standing == Standing::Failing && streak.attempts_needed > 0 {
            // What looked like a flake has turned out to be a break.
            self.flake = None;
        }
        self.streak = Some(streak);
        Some(standing)
    }

    /// Joins a run's streak to the earlier one, or else works out what it takes to believe the change.
    fn follow(&mut self, earlier: &Streak, streak: &mut Streak, attempt: &Attempt) {
        let is_same_setup = earlier.setup == streak.setup;
        if !is_same_setup {
            self.flips.clear();
        }
        let is_repeat = earlier.standing == streak.standing
            && is_same_result(&earlier.failure, &streak.failure);
        // Passes at a newer commit stand by themselves, since that commit may be the cure.
        if is_repeat && (is_same_setup || streak.standing == Standing::Failing) {
            streak.attempts += earlier.attempts;
            streak.attempts_needed = earlier.attempts_needed;
            return;
        }
        let is_flip = is_same_setup && earlier.standing != streak.standing;
        if is_flip {
            self.flips.push(self.runs);
        }
        // A build is not repeated, so one is all that there is to go by.
        if streak.is_of_build || earlier.is_of_build || !has_known_source(attempt) {
            return;
        }
        let is_known_flake = self.flake.as_ref().is_some_and(|flake| {
            streak.failure.is_some() && is_same_result(&flake.failure, &streak.failure)
        });
        let ends_brief_failure = streak.standing == Standing::Passing
            && (earlier.attempts < ATTEMPTS_TO_BELIEVE || self.has_flaked());
        if is_known_flake || (is_flip && ends_brief_failure) {
            streak.attempts_needed = ATTEMPTS_TO_BELIEVE_A_FLAKE;
        } else if is_flip {
            streak.attempts_needed = ATTEMPTS_TO_BELIEVE;
        }
    }

    /// Whether the test has flipped often, and has not been steady since.
    fn comes_and_goes(&self) -> bool {
        let is_recent = |flip: &usize| flip + ATTEMPTS_TO_BELIEVE > self.runs;
        self.flips.len() >= FLIPS_OF_A_FLAKE && self.flips.last().is_some_and(is_recent)
    }
}
