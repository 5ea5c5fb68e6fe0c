//! The search for a failure: which trials count for it, against it, or not at all.

use std::collections::BTreeSet;
use std::ops::ControlFlow::{Break, Continue};

use super::line::{Candidate, Line};
use super::test_search::{Progress, Target, TestSearch};
use super::trial::{Answer, Note, Trial};
use super::{Policy, ProbePlan, Seen};
use crate::model::{Failure, Kind, Outcome};

/// Before another kind of failure makes a candidate untestable, the failing end gets this many
/// failures to show that kind too.
const FAILURES_TO_KNOW_KINDS: usize = 6;

/// Gives up on a candidate whose trials say nothing, once one more try is not worth making.
pub(super) fn with_untestable(
    trials: &[Trial],
    mut seen: Vec<(Seen, i64)>,
    trusted: bool,
) -> Vec<(Seen, i64)> {
    let settled = |trial: &Trial| {
        matches!(
            trial.outcome,
            Outcome::Skip | Outcome::Disabled | Outcome::Built | Outcome::BuildFail
        ) || (trusted && trial.outcome != Outcome::Error)
    };
    let useless = trials.len() - seen.len();
    if (seen.is_empty() && trials.iter().any(settled)) || useless >= 2 + 8 * seen.len() {
        seen = vec![(Seen::Untestable, 0)];
    }
    seen
}

impl TestSearch<'_> {
    fn sick_end(&self) -> Candidate {
        self.policy.healthy_and_sick(self.ends.0, self.ends.1).1
    }

    fn failures(&self, candidate: Candidate) -> impl Iterator<Item = &Failure> {
        let failed = self
            .at(candidate)
            .iter()
            .filter(|trial| trial.outcome.is_failure() && trial.matches);
        failed.filter_map(|trial| trial.failure.as_ref())
    }

    fn kinds(&self) -> BTreeSet<Kind> {
        self.failures(self.sick_end())
            .map(|failure| failure.kind)
            .collect()
    }

    /// Whether the build alone decides, so that one look at each candidate is enough.
    pub fn is_about_builds(&self) -> bool {
        match self.target {
            Target::Metric { exact, .. } => exact,
            Target::AnyFailure => false,
            Target::SameKind => self.kinds().into_iter().any(Kind::is_of_build),
        }
    }

    /// What a trial says of the hunted failure. `None` if it says nothing.
    fn judge(&self, trial: &Trial, kinds: &BTreeSet<Kind>) -> Option<Seen> {
        let any = matches!(self.target, Target::AnyFailure);
        let of_build = kinds.iter().any(|kind| kind.is_of_build());
        let kind = trial.failure.as_ref().map(|failure| failure.kind);
        if trial.outcome.is_failure()
            && trial.matches
            && (any || kind.is_some_and(|kind| kinds.contains(&kind)))
        {
            return Some(Seen::Fail);
        }
        // While the pattern has not been seen at the failing end, other failures are just tries.
        let unrelated = kinds.is_empty() && trial.outcome.is_failure() && trial.built;
        (trial.outcome == Outcome::Pass || (of_build && trial.built) || unrelated)
            .then_some(Seen::Pass)
    }

    pub(super) fn has_passed(&self, candidate: Candidate) -> bool {
        let kinds = self.kinds();
        self.at(candidate)
            .iter()
            .any(|trial| self.judge(trial, &kinds) == Some(Seen::Pass))
    }

    /// Whether the failure that is searched for was seen at a candidate.
    pub(super) fn has_failed(&self, candidate: Candidate) -> bool {
        let kinds = self.kinds();
        self.at(candidate)
            .iter()
            .any(|trial| self.judge(trial, &kinds) == Some(Seen::Fail))
    }

    /// Whether the trials at a candidate say nothing of the search.
    pub fn is_untestable(&self, candidate: Candidate) -> bool {
        match self.target {
            Target::Metric { .. } => self.at(candidate).iter().all(|trial| trial.value.is_none()),
            _ => {
                let kinds = self.kinds();
                self.at(candidate)
                    .iter()
                    .all(|trial| self.judge(trial, &kinds).is_none())
            }
        }
    }

    /// Searches for the hunted failure or, given a `signature`, for that one form of it.
    pub(super) fn search_failure(&self, line: &Line, signature: Option<&str>) -> Progress<Answer> {
        let kinds = self.kinds();
        let policy = Policy {
            deterministic: self.policy.deterministic || self.is_about_builds(),
            ..self.policy
        };
        self.search(line, &policy, |trials| {
            let judge = |trial: &Trial| {
                let own = trial
                    .failure
                    .as_ref()
                    .map(|failure| failure.signature.as_str());
                let seen = self.judge(trial, &kinds)?;
                Some((
                    if signature.is_none() || signature == own {
                        seen
                    } else {
                        Seen::Pass
                    },
                    trial.round,
                ))
            };
            with_untestable(
                trials,
                trials.iter().filter_map(judge).collect(),
                policy.deterministic,
            )
        })
    }

    pub(super) fn failure_change(&self, line: &Line) -> Progress<Answer> {
        self.learn_kinds()?;
        let first = self.live_change(line)?;
        let signatures = |candidate| {
            self.failures(candidate)
                .map(|f| f.signature.as_str())
                .collect::<BTreeSet<_>>()
        };
        let at_end = signatures(line.new_end());
        let (Some(&stable), 1) = (at_end.first(), at_end.len()) else {
            return Continue(first);
        };
        if self.policy.find_fix
            || !first.verdict.blames()
            || signatures(first.after).contains(stable)
        {
            return Continue(first);
        }
        let later =
            self.search_failure(&line.between(first.after, line.new_end()), Some(stable))?;
        if !later.verdict.blames() {
            return Continue(first);
        }
        let was_healthy = self
            .at(later.before)
            .iter()
            .all(|trial| !trial.outcome.is_failure());
        Continue(if was_healthy {
            let episode = Note::Episode(first.after, later.before);
            later.noting(episode)
        } else {
            Answer {
                later: Some((later.suspects, stable.to_string())),
                ..first
            }
        })
    }

    /// One bug may fault and hang by turns, so a new kind elsewhere sends us back to the end.
    fn learn_kinds(&self) -> Progress<()> {
        let (kinds, end) = (self.kinds(), self.sick_end());
        let known = self.failures(end).count() >= FAILURES_TO_KNOW_KINDS
            || self.at(end).len() >= self.policy.tries as usize;
        if known || kinds.is_empty() || self.policy.deterministic || self.is_about_builds() {
            return Continue(());
        }
        let strange = |kind: Kind| !kinds.contains(&kind) && !kind.is_of_build();
        let mut elsewhere = self
            .trials
            .keys()
            .flat_map(|&candidate| self.failures(candidate));
        if matches!(self.target, Target::SameKind) && elsewhere.any(|failure| strange(failure.kind))
        {
            let runs = if self.costs.wait > 0.0 {
                FAILURES_TO_KNOW_KINDS as u32
            } else {
                1
            };
            return Break(ProbePlan {
                probes: vec![self.probe(end, runs)],
                suspects: Vec::new(),
            });
        }
        Continue(())
    }
}
