//! The attempts of one test that ought to agree, and how the test stands after them.

use std::collections::BTreeMap;
use std::hash::Hash;

use crate::model::{Attempt, AxisValues, Happened, Outcome, words};

words! {
    Standing {
        Passing = "pass",
        Failing = "fail",
        Flaky = "flaky",
        /// Compiled and never run.
        Built = "built",
    }
}

/// The attempts of one test that ought to agree, taken together.
#[derive(Clone, Copy)]
pub struct Cell<'a> {
    /// The attempt that says most: the latest failure, else the latest pass, else the latest other
    /// real outcome, else the latest.
    pub representative: &'a Attempt,
    pub passes: usize,
    pub failures: usize,
}

impl<'a> Cell<'a> {
    /// `None` if there is no attempt.
    pub fn of(attempts: impl IntoIterator<Item = &'a Attempt>) -> Option<Self> {
        let mut passes = 0;
        let mut failures = 0;
        let counted = attempts.into_iter().inspect(|attempt| {
            passes += usize::from(attempt.outcome == Outcome::Pass);
            failures += usize::from(attempt.outcome.is_failure());
        });
        let representative = counted.max_by_key(|attempt| (weight(attempt), attempt.time))?;
        Some(Self {
            representative,
            passes,
            failures,
        })
    }

    /// How many results it stands for. A cell that has neither passes nor failures counts as one.
    pub fn results(&self) -> usize {
        (self.passes + self.failures).max(1)
    }

    /// This cell and a later one, taken together.
    pub(super) fn with_later(&self, later: &Self) -> Self {
        let both = [self.representative, later.representative];
        let telling = both.into_iter().max_by_key(|attempt| weight(attempt));
        Self {
            representative: telling.unwrap_or(later.representative),
            passes: self.passes + later.passes,
            failures: self.failures + later.failures,
        }
    }

    /// `None` if the attempts say nothing of the test, as errors and skips do not.
    pub fn standing(&self) -> Option<Standing> {
        match (self.passes, self.failures) {
            (0, 0) if self.representative.outcome == Outcome::Built => Some(Standing::Built),
            (0, 0) => None,
            (_, 0) => Some(Standing::Passing),
            (0, _) => Some(Standing::Failing),
            _ => Some(Standing::Flaky),
        }
    }

    /// What the move from an earlier cell to this one is called, if it is news.
    pub fn change_from(&self, before: &Self) -> Option<Happened> {
        use Standing::{Built, Failing, Flaky, Passing};
        match (before.standing()?, self.standing()?) {
            (Passing | Flaky, Failing) => Some(Happened::Broke),
            (Failing, Failing) if self.has_left_known_issue(before) => Some(Happened::Broke),
            (Failing, Passing) => Some(Happened::Fixed),
            (Passing | Failing, Flaky) => Some(Happened::Flaky),
            // Where nothing runs, only the build can break or be fixed.
            (Built, _) if self.fails_to_build() => Some(Happened::Broke),
            (Failing, Built) if before.fails_to_build() => Some(Happened::Fixed),
            _ => None,
        }
    }

    /// Whether a failure that was known has given way to another, which is not.
    fn has_left_known_issue(&self, before: &Self) -> bool {
        before.representative.known_issue().is_some()
            && self.representative.known_issue().is_none()
            && self.representative.failure != before.representative.failure
    }

    fn fails_to_build(&self) -> bool {
        self.representative.outcome == Outcome::BuildFail
    }

    /// "pass", "crash", or "flaky 2/10".
    pub fn label(&self) -> String {
        if self.standing() == Some(Standing::Flaky) {
            return format!("flaky {}/{}", self.failures, self.passes + self.failures);
        }
        self.representative.outcome.to_string()
    }
}

/// How much an attempt says of a test. The higher, the more. A known failure must not hide another.
fn weight(attempt: &Attempt) -> u8 {
    let outcome = attempt.outcome;
    match outcome {
        _ if attempt.known_issue().is_some() => 3,
        _ if outcome.is_failure() => 4,
        Outcome::Pass => 2,
        _ if outcome.is_real() => 1,
        _ => 0,
    }
}

/// Equal for attempts between which nothing that we know of has changed.
#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Circumstances<'a> {
    install: &'a Option<String>,
    commit: Option<&'a String>,
    arch: &'a Option<String>,
    variant: &'a Option<String>,
    axes: &'a AxisValues,
    is_emulated: bool,
    driver: &'a Option<String>,
    firmware: &'a Option<String>,
    evidence_key: Option<i64>,
    /// An imported attempt has no evidence key, so it is known to be alike only within its own run.
    run_without_key: Option<&'a String>,
}

pub fn circumstances(attempt: &Attempt) -> Circumstances<'_> {
    let configuration = &attempt.configuration;
    Circumstances {
        install: &configuration.toolchain.install,
        commit: configuration.innermost_commit(),
        arch: &configuration.arch,
        variant: &configuration.variant,
        axes: &configuration.axes,
        is_emulated: configuration.is_emulated(),
        driver: &attempt.conditions.driver,
        firmware: &attempt.conditions.firmware,
        evidence_key: attempt.evidence_key,
        run_without_key: attempt.evidence_key.is_none().then_some(&attempt.run.uid),
    }
}

/// Equal for attempts between which nothing that we know of has changed, except for the machine.
pub fn apart_from_machine(attempt: &Attempt) -> Circumstances<'_> {
    Circumstances {
        driver: &None,
        firmware: &None,
        ..setup_of(attempt)
    }
}

/// As [`circumstances`], except that two imports are alike if all that they state is the same.
pub fn setup_of(attempt: &Attempt) -> Circumstances<'_> {
    Circumstances {
        run_without_key: None,
        ..circumstances(attempt)
    }
}

/// Of attempts in time order, those that were made in the same circumstances as the last one that was
/// no error.
pub fn latest<'a>(attempts: &[&'a Attempt]) -> Vec<&'a Attempt> {
    let last_without_error = attempts
        .iter()
        .rfind(|attempt| attempt.outcome != Outcome::Error);
    let Some(last) = last_without_error.or(attempts.last()) else {
        return Vec::new();
    };
    let wanted = circumstances(last);
    let all = attempts.iter().copied();
    all.filter(|attempt| circumstances(attempt) == wanted)
        .collect()
}

/// The attempts that say something of one release or commit, as those of a mix do not.
pub(super) fn unmixed(attempts: &[Attempt]) -> impl Iterator<Item = &Attempt> + Clone {
    attempts
        .iter()
        .filter(|attempt| !attempt.configuration.is_mixed())
}

/// Sorts attempts into groups, each of which keeps their order.
pub fn group_by<'a, K: Ord>(
    attempts: impl IntoIterator<Item = &'a Attempt>,
    key: impl Fn(&'a Attempt) -> K,
) -> BTreeMap<K, Vec<&'a Attempt>> {
    let mut groups = BTreeMap::<K, Vec<&Attempt>>::new();
    for attempt in attempts {
        groups.entry(key(attempt)).or_default().push(attempt);
    }
    groups
}
