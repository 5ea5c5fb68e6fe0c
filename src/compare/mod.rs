//! Judgements over attempts: what is flaky, what changed, and which failures belong together.

pub mod current;
pub mod diff;
pub mod groups;
pub mod history;
pub mod night;
pub mod run;

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{Attempt, Change, Happened, Outcome, digest, words};

words! {
    Standing {
        Passing = "pass",
        Failing = "fail",
        Flaky = "flaky",
        /// Compiled and never run.
        Built = "built",
    }
}

impl Standing {
    /// What a move from one standing to another is called, if it is news.
    pub fn change(before: Self, after: Self, built_before: bool) -> Option<Happened> {
        match (before, after) {
            (Self::Passing | Self::Flaky, Self::Failing) => Some(Happened::Broke),
            (Self::Failing, Self::Passing) => Some(Happened::Fixed),
            (Self::Passing | Self::Failing, Self::Flaky) => Some(Happened::Flaky),
            // Where nothing runs, only the build can break or be fixed.
            (Self::Failing, Self::Built) if !built_before => Some(Happened::Fixed),
            _ => None,
        }
    }
}

/// The attempts of one test that ought to agree, taken together.
#[derive(Clone, Copy)]
pub struct Cell<'a> {
    /// The one that says most: the latest failure, else the latest real outcome, else the latest.
    pub representative: &'a Attempt,
    pub passes: usize,
    pub failures: usize,
}

impl<'a> Cell<'a> {
    pub fn of(attempts: impl IntoIterator<Item = &'a Attempt>) -> Option<Self> {
        let (mut passes, mut failures) = (0, 0);
        let counted = attempts.into_iter().inspect(|attempt| {
            passes += usize::from(attempt.outcome == Outcome::Pass);
            failures += usize::from(attempt.outcome.is_failure());
        });
        let weight = |outcome: Outcome| {
            (
                outcome.is_failure(),
                outcome == Outcome::Pass,
                outcome.is_real(),
            )
        };
        let representative =
            counted.max_by_key(|attempt| (weight(attempt.outcome), attempt.time))?;
        Some(Self {
            representative,
            passes,
            failures,
        })
    }

    /// Of attempts in time order, those made on the same circumstances as the latest real one.
    pub fn latest(attempts: &[&'a Attempt]) -> Option<Self> {
        Self::of(latest(attempts))
    }

    pub fn standing(&self) -> Option<Standing> {
        match (self.passes, self.failures) {
            (0, 0) => (self.representative.outcome == Outcome::Built).then_some(Standing::Built),
            (_, 0) => Some(Standing::Passing),
            (0, _) => Some(Standing::Failing),
            _ => Some(Standing::Flaky),
        }
    }

    pub fn change_from(&self, before: &Self) -> Option<Happened> {
        if before.standing() == Some(Standing::Built)
            && self.representative.outcome == Outcome::BuildFail
        {
            return Some(Happened::Broke);
        }
        Standing::change(
            before.standing()?,
            self.standing()?,
            before.representative.outcome != Outcome::BuildFail,
        )
    }

    /// "pass", "crash", or "flaky 2/10".
    pub fn label(&self) -> String {
        match self.standing() {
            Some(Standing::Flaky) => {
                format!("flaky {}/{}", self.failures, self.passes + self.failures)
            }
            _ => self.representative.outcome.to_string(),
        }
    }
}

/// Equal for attempts between which nothing that we know of has changed.
pub fn circumstances(attempt: &Attempt) -> impl Ord + std::hash::Hash {
    let configuration = &attempt.configuration;
    let conditions = &attempt.conditions;
    let key = attempt.evidence_key.ok_or(&attempt.run.uid);
    let target = (
        &configuration.arch,
        &configuration.variant,
        configuration.is_emulated(),
    );
    (
        &configuration.toolchain.install,
        configuration.innermost_commit(),
        target,
        &conditions.driver,
        &conditions.firmware,
        key,
    )
}

pub fn latest<'a>(attempts: &[&'a Attempt]) -> Vec<&'a Attempt> {
    let last = attempts
        .iter()
        .rfind(|attempt| attempt.outcome != Outcome::Error)
        .or(attempts.last());
    attempts
        .iter()
        .copied()
        .filter(|attempt| last.is_some_and(|last| circumstances(last) == circumstances(attempt)))
        .collect()
}

pub fn group_by<'a, K: Ord>(
    attempts: impl IntoIterator<Item = &'a Attempt>,
    key: impl Fn(&'a Attempt) -> K,
) -> BTreeMap<K, Vec<&'a Attempt>> {
    let mut groups = BTreeMap::<K, Vec<&Attempt>>::new();
    attempts
        .into_iter()
        .for_each(|attempt| groups.entry(key(attempt)).or_default().push(attempt));
    groups
}

/// Tests of one program share its kernels, so each change of a kernel is told for the first of them only.
fn once_for_each_kernel(mut changes: Vec<Change>) -> Vec<Change> {
    let mut told = BTreeSet::new();
    changes.retain(|change| match &change.metric {
        Some(shift) if shift.kernel.is_some() => told.insert(digest(&(
            shift,
            &change.rocm,
            &change.arch,
            &change.variant,
        ))),
        _ => true,
    });
    changes
}

/// "gfx90a", "gfx90a asan" or "gfx942 emulated".
pub fn target(attempt: &Attempt) -> String {
    let configuration = &attempt.configuration;
    let mut target = configuration
        .arch
        .as_deref()
        .unwrap_or("any arch")
        .to_string();
    let emulated = configuration.is_emulated().then_some("emulated");
    for word in configuration.variant.as_deref().into_iter().chain(emulated) {
        target.push(' ');
        target.push_str(word);
    }
    target
}
