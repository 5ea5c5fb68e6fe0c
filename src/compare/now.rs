//! How a test stands now in one series, and since when. Every view of the present starts from a [`Course`].

use itertools::Itertools;

use super::cell::{Cell, Standing, circumstances, setup_of};
use super::recency::{along_the_branch, is_of_followed_branch};
use super::steadiness::Steadiness;
use crate::model::{Attempt, Outcome};

/// One run that says something of the test, or the runs over which it was flaky.
#[derive(Clone, Copy)]
pub struct Phase<'a> {
    pub cell: Cell<'a>,
    /// The attempt that showed it first.
    pub first: &'a Attempt,
}

/// The unbroken stretch over which a test has been as it is now.
pub struct Spell<'a> {
    pub first: &'a Attempt,
    /// The last attempt before it, at which the test was well or failed in another way.
    pub last_otherwise: Option<&'a Attempt>,
}

/// What a test has done along the followed branch, in one series.
pub struct Course<'a> {
    /// One cell for each run at each commit, the oldest commit first.
    runs: Vec<Cell<'a>>,
    pub phases: Vec<Phase<'a>>,
    /// The newest evidence about the newest commit.
    pub now: Cell<'a>,
}

impl<'a> Course<'a> {
    /// `attempts` are those of one test in one series, in time order. `None` if there is none.
    pub fn of(attempts: &[&'a Attempt]) -> Option<Self> {
        let by_run = along_the_branch(attempts)
            .into_iter()
            .chunk_by(|attempt| (attempt.run.started, circumstances(attempt)));
        let runs: Vec<Cell> = by_run
            .into_iter()
            .filter_map(|(_, attempts)| Cell::of(attempts))
            .collect();
        let latest_run = *runs.last()?;
        let phases = phases_of(&runs);
        // After a run of errors or skips, what the test did before is no longer known to hold.
        let now = match phases.last() {
            Some(phase) if latest_run.standing().is_some() => phase.cell,
            _ => latest_run,
        };
        Some(Self { runs, phases, now })
    }

    /// Whether it rests on the followed branch, and not on results that only stand in for it.
    pub fn is_of_followed_branch(&self) -> bool {
        is_of_followed_branch(self.now.representative)
    }

    /// Since when the test has failed as it does now, been flaky, or given errors. A run that says nothing
    /// of the test does not break a spell of failures.
    pub fn spell(&self) -> Spell<'a> {
        let now = self.now.representative;
        if now.outcome == Outcome::Error {
            let runs = self.runs.iter().map(|run| Phase {
                cell: *run,
                first: run.representative,
            });
            let is_error = |cell: &Cell| cell.representative.outcome == Outcome::Error;
            return spell_of(now, &runs.collect_vec(), is_error);
        }
        let is_flaky = self.now.standing() == Some(Standing::Flaky);
        let is_as_now = |cell: &Cell| {
            cell.representative.fails_like(now)
                && (is_flaky || cell.standing() == Some(Standing::Failing))
        };
        spell_of(now, &self.phases, is_as_now)
    }
}

fn spell_of<'a>(
    now: &'a Attempt,
    phases: &[Phase<'a>],
    is_as_now: impl Fn(&Cell) -> bool,
) -> Spell<'a> {
    let before = phases.iter().rposition(|phase| !is_as_now(&phase.cell));
    let start = before.map_or(0, |position| position + 1);
    Spell {
        first: phases.get(start).map_or(now, |phase| phase.first),
        last_otherwise: before.map(|position| phases[position].cell.representative),
    }
}

/// One run, with how the test is judged to have stood then.
struct JudgedRun<'a> {
    cell: Cell<'a>,
    standing: Standing,
}

/// Whether a run tested less than the one before it, and so cannot undo it: it only built what had run,
/// or it did not hold the output against the reference from which that differed.
fn adds_nothing(run: &Cell, earlier: &Cell) -> bool {
    let now = run.representative;
    let then = earlier.representative;
    match run.standing() {
        Some(Standing::Built) => !matches!(then.outcome, Outcome::Built | Outcome::BuildFail),
        Some(Standing::Passing) => {
            let has_other_reference = then.configuration == now.configuration
                && then.evidence_key != now.evidence_key
                && now.run.command != "nightly";
            then.differs_from_reference() && (now.conditions.uncompared || has_other_reference)
        }
        _ => false,
    }
}

fn judge<'a>(runs: &[Cell<'a>]) -> Vec<JudgedRun<'a>> {
    let mut steadiness = Steadiness::default();
    let mut judged = Vec::<JudgedRun>::new();
    for &cell in runs {
        if judged
            .last()
            .is_some_and(|last| adds_nothing(&cell, &last.cell))
        {
            continue;
        }
        let Some(standing) = steadiness.observe(&cell) else {
            continue;
        };
        // A change that is now believed began with the first of the runs that agree.
        for earlier in judged.iter_mut().rev() {
            let was_in_doubt = earlier.standing == Standing::Flaky
                && standing != Standing::Flaky
                && earlier.cell.standing() == Some(standing);
            let then = earlier.cell.representative;
            let now = cell.representative;
            if !was_in_doubt || !(then.fails_like(now) || setup_of(then) == setup_of(now)) {
                break;
            }
            earlier.standing = standing;
        }
        judged.push(JudgedRun { cell, standing });
    }
    judged
}

fn phases_of<'a>(runs: &[Cell<'a>]) -> Vec<Phase<'a>> {
    let judged = judge(runs);
    let mut phases = Vec::new();
    let mut end = 0;
    let are_both_flaky = |first: &JudgedRun, second: &JudgedRun| {
        first.standing == Standing::Flaky && second.standing == Standing::Flaky
    };
    for stretch in judged.chunk_by(are_both_flaky) {
        end += stretch.len();
        let mut phase = Phase {
            cell: stretch[0].cell,
            first: stretch[0].cell.representative,
        };
        if stretch[0].standing == Standing::Flaky {
            phase = flaky_phase(&judged[..end], stretch.len());
        }
        phases.push(phase);
    }
    phases
}

/// The last `length` runs as one phase. It takes in earlier runs too, until it has both a pass and a failure.
fn flaky_phase<'a>(runs: &[JudgedRun<'a>], length: usize) -> Phase<'a> {
    let mut cell = runs[runs.len() - 1].cell;
    let mut first = cell.representative;
    for (taken, earlier) in runs.iter().rev().enumerate().skip(1) {
        if taken >= length && cell.standing() == Some(Standing::Flaky) {
            break;
        }
        cell = earlier.cell.with_later(&cell);
        if earlier.cell.failures > 0 {
            first = earlier.cell.representative;
        }
    }
    Phase { cell, first }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use jiff::Timestamp;

    use super::*;
    use crate::model::{BranchPlace, Conditions, Configuration, Failure, Kind, OnBranch, Run};

    /// Each word is one run: the commit's number or `?`, a colon, and a letter for each attempt. `p` is a
    /// pass, `b` only built, and any other letter a failure of its own.
    fn attempts(runs: &str) -> Vec<Attempt> {
        let mut attempts = Vec::new();
        for (second, word) in (100..).zip(runs.split(' ')) {
            let (commit, letters) = word.split_once(':').unwrap();
            let landed: Option<i64> = commit.parse().ok();
            let time = Timestamp::from_second(second).unwrap();
            let run = Arc::new(Run {
                uid: second.to_string(),
                command: "run".into(),
                suite: "s".into(),
                started: time,
                owner: None,
                ends: Default::default(),
            });
            let configuration = Arc::new(Configuration {
                commit: landed.map(|number| number.to_string()),
                ..Configuration::default()
            });
            let conditions = Arc::new(Conditions {
                branch_place: landed.map(|landed| BranchPlace {
                    on_branch: OnBranch::Behind,
                    landed,
                }),
                ..Conditions::default()
            });
            for letter in letters.chars() {
                let outcome = match letter {
                    'p' => Outcome::Pass,
                    'b' => Outcome::Built,
                    _ => Outcome::Fail,
                };
                attempts.push(Attempt {
                    failure: outcome
                        .is_failure()
                        .then(|| Failure::new(Kind::WrongResult, letter)),
                    conditions: conditions.clone(),
                    ..Attempt::new(run.clone(), "t", configuration.clone(), outcome, time)
                });
            }
        }
        attempts
    }

    /// How the test stands, and for one that is not well, the commit since which.
    fn now(runs: &str) -> String {
        let attempts = attempts(runs);
        let course = Course::of(&attempts.iter().collect_vec()).unwrap();
        let standing = course.now.standing().unwrap();
        match &course.spell().first.configuration.commit {
            Some(commit) if course.now.failures > 0 => format!("{standing} since {commit}"),
            _ => standing.to_string(),
        }
    }

    #[test]
    fn now_is_the_newest_commit_and_since_is_this_failure() {
        assert_eq!(now("5:f 1:p"), "fail since 5");
        assert_eq!(now("5:p 1:f"), "pass");
        assert_eq!(now("1:p 9:f 4:f 3:p"), "fail since 4");
        assert_eq!(now("1:p 2:g 3:f 4:f"), "fail since 3");
        assert_eq!(now("1:p 2:f 3:p 4:f"), "fail since 4");
        assert_eq!(now("1:f 2:b"), "fail since 1");
    }

    #[test]
    fn a_flip_at_one_commit_is_a_flake_until_enough_attempts_agree() {
        assert_eq!(now("1:p 1:f"), "flaky since 1");
        assert_eq!(now("1:f 1:p 1:p"), "flaky since 1");
        assert_eq!(now("1:p 1:ffff 1:ffff"), "fail since 1");
        assert_eq!(now("1:p 1:ffffffff 1:pppppppp"), "pass");
        assert_eq!(now("1:p 1:ffffffff 1:pppppppp 1:ffffffff"), "flaky since 1");
        assert_eq!(now(&format!("1:f 1:{}", "p".repeat(24))), "pass");
    }

    #[test]
    fn a_known_flake_is_no_break_at_the_next_commit_and_another_failure_is() {
        assert_eq!(now("1:pf 2:f"), "flaky since 1");
        assert_eq!(now("1:pf 2:p"), "pass");
        assert_eq!(now("1:pf 2:g"), "fail since 2");
        assert_eq!(
            now(&format!("1:pf 2:f 3:{}", "f".repeat(23))),
            "fail since 2"
        );
    }

    #[test]
    fn without_commits_one_break_and_its_fix_are_no_flake() {
        assert_eq!(now("?:p ?:f"), "fail");
        assert_eq!(now("?:p ?:f ?:p"), "pass");
        assert_eq!(now("?:f ?:p ?:f ?:p ?:p"), "flaky");
        assert_eq!(now(&format!("?:f ?:p ?:f{}", " ?:p".repeat(9))), "pass");
    }
}
