//! Puts the answer of a search to the test, and says whether it stands.

use std::ops::ControlFlow::{Break, Continue};

use tracing::debug;

use super::book::Ledger;
use super::stage::Sought;
use crate::model::{Proof, Verdict};
use crate::search::{
    Answer, Candidate, GuiltySubset, ProbePlan, Progress, TestSearch, confirm,
    contradicted_candidate,
};

/// After this many answers of one test were refuted, its search ends without one.
const MOST_REFUTATIONS: u32 = 3;

/// The search of one test, as a stage asks for it.
pub type Question<'q, T> = &'q dyn Fn(&TestSearch) -> Progress<T>;

/// The result of a search, which holds the answers that must be tested.
pub trait Answers: Clone {
    fn answers(&self) -> impl Iterator<Item = &Answer>;
}

impl Answers for Vec<Answer> {
    fn answers(&self) -> impl Iterator<Item = &Answer> {
        self.iter()
    }
}

impl Answers for GuiltySubset {
    fn answers(&self) -> impl Iterator<Item = &Answer> {
        std::iter::once(&self.answer).chain(&self.supports)
    }
}

/// What an answer is wanted for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    /// It only decides what a stage does next, and cannot blame.
    Steer,
    /// It may blame, once it has been tested.
    Convict,
}

/// An answer that the ledger has let stand.
#[derive(Clone)]
pub struct Ruling<T> {
    found: T,
    purpose: Purpose,
    is_confirmed: bool,
}

impl<T: Answers> Ruling<T> {
    pub fn found(&self) -> &T {
        &self.found
    }

    /// Whether it was tested in clean builds that this bisection made.
    pub fn is_confirmed(&self) -> bool {
        self.is_confirmed
    }

    /// What lets one of its answers blame. `None` for any that may not.
    #[allow(clippy::disallowed_methods)]
    pub fn proof(&self, answer: &Answer) -> Option<Proof> {
        if self.purpose != Purpose::Convict || !self.found.answers().any(|tested| tested == answer)
        {
            return None;
        }
        Proof::new(answer.verdict, answer.confidence, answer.taken_back)
    }
}

/// Where one test's search stands.
#[derive(Clone)]
pub enum Standing<T> {
    Open {
        /// The answer that is being tested, once the search has one.
        proposed: Option<T>,
        plan: ProbePlan<Candidate>,
    },
    Settled(Ruling<T>),
    /// The experiments went against this answer, as they had against each one before it.
    Refuted(T),
}

impl<T> Standing<T> {
    pub fn unstarted() -> Self {
        Self::without_plan(None)
    }

    /// A search that is open, and has not yet said which probes it needs.
    fn without_plan(proposed: Option<T>) -> Self {
        Self::Open {
            proposed,
            plan: ProbePlan {
                probes: Vec::new(),
                suspects: Vec::new(),
            },
        }
    }

    /// Takes a settled answer back to being one that is still to be tested.
    pub fn reopen(&mut self)
    where
        T: Clone,
    {
        if let Self::Settled(ruling) = self {
            *self = Self::without_plan(Some(ruling.found.clone()));
        }
    }

    pub fn plan(&self) -> Option<&ProbePlan<Candidate>> {
        match self {
            Self::Open { plan, .. } => Some(plan),
            _ => None,
        }
    }
}

/// One test's search, as the ledger is asked to take it further.
pub struct Case<'c, T> {
    pub test: &'c str,
    pub sought: &'c Sought,
    pub search: &'c TestSearch<'c>,
    pub question: Question<'c, T>,
    pub purpose: Purpose,
    /// How many of its answers have been refuted so far.
    pub refutations: u32,
}

/// Takes one test as far as its trials allow. Gives a candidate at which they were refuted, if any.
pub fn advance<T: Answers>(
    ledger: &Ledger,
    case: &Case<T>,
    standing: &mut Standing<T>,
) -> Option<Candidate> {
    let Standing::Open { proposed, plan } = standing else {
        return None;
    };
    let may_start_again = case.refutations < MOST_REFUTATIONS;
    if may_start_again && let Some(candidate) = contradicted_candidate(case.search) {
        return Some(candidate);
    }
    let progress = match proposed.take() {
        Some(found) => Continue(found),
        None => (case.question)(case.search),
    };
    let found = match progress {
        Continue(found) => found,
        Break(wanted) => {
            *plan = wanted;
            return None;
        }
    };
    let builds = match case.purpose {
        Purpose::Steer => 1,
        Purpose::Convict => ledger.builds_to_convict(case.test),
    };
    let mut is_confirmed = true;
    for answer in found.answers() {
        if !must_test(ledger, case, answer) {
            let is_on_trust = answer.verdict.blames() && !ledger.rules.is_manual();
            is_confirmed &= !is_on_trust && !case.search.has_reused_trials();
            continue;
        }
        match confirm(case.search, answer, builds) {
            Continue(true) => {
                debug!(test = case.test, verdict = %answer.verdict, builds, "the answer is borne out")
            }
            Continue(false) if may_start_again => return Some(answer.after),
            Continue(false) => {
                *standing = Standing::Refuted(found.clone());
                return None;
            }
            Break(plan) => {
                *standing = Standing::Open {
                    proposed: Some(found.clone()),
                    plan,
                };
                return None;
            }
        }
    }
    *standing = Standing::Settled(Ruling {
        found,
        purpose: case.purpose,
        is_confirmed,
    });
    None
}

/// Whether an answer must be tested before it stands, in a bisection that tests answers. One that
/// blames always must. A stale result can hide a failure too, so any answer about a test that is
/// known to fail must, and an inconclusive one that reused results.
fn must_test<T>(ledger: &Ledger, case: &Case<T>, answer: &Answer) -> bool {
    let is_in_doubt = answer.verdict == Verdict::Inconclusive && case.search.has_reused_trials();
    ledger.rules.tests_answers() && (answer.verdict.blames() || case.sought.is_named || is_in_doubt)
}
