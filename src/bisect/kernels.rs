//! Which kernel a search for a resource follows. It is the one that is worst off, unless only another has
//! changed or another has overtaken it.

use std::collections::HashSet;

use itertools::Itertools;

use super::Bisector;
use super::stage::Stage;
use super::trials::TestEvidence;
use crate::model::text::{clip, some_of};
use crate::model::{Error, Goal, Result, Shift, Verdict};
use crate::search::{Answer, Candidate};

impl Bisector<'_> {
    /// The glob that names the kernels of a test that count.
    pub(super) fn kernel_of(&self, test: &str) -> Option<&str> {
        self.followed_kernels
            .get(test)
            .map(String::as_str)
            .or(self.record.request.goal.kernel())
    }

    /// The kernels whose resource moved in the hunted direction between two candidates, the furthest first.
    pub(super) fn moved_kernels(
        &self,
        evidence: &TestEvidence,
        before: Candidate,
        after: Candidate,
    ) -> Vec<Shift> {
        let Goal::Metric {
            name,
            threshold,
            kernel,
        } = &self.record.request.goal
        else {
            return Vec::new();
        };
        let Some((before, after)) = evidence
            .representative(before)
            .zip(evidence.representative(after))
        else {
            return Vec::new();
        };
        let mut shifts = after.kernel_shifts_since(before, name, kernel.as_deref());
        let direction = if self.record.request.ends.find_fix {
            -1.0
        } else {
            1.0
        };
        shifts.retain(|shift| {
            let step = direction * shift.worsening();
            step > 0.0 && threshold.is_none_or(|threshold| step >= threshold.amount(shift.before))
        });
        shifts.sort_by(|a, b| b.worsening().abs().total_cmp(&a.worsening().abs()));
        shifts
    }

    /// The kernel that is worst off before an answer's change, and the one after it.
    pub(super) fn worst_kernels(
        &self,
        evidence: &TestEvidence,
        answer: &Answer,
    ) -> [Option<String>; 2] {
        [answer.before, answer.after].map(|candidate| {
            let attempt = evidence.representative(candidate)?;
            let resource = self.record.request.goal.metric()?;
            let worst = attempt.worst_kernel(resource, self.kernel_of(&attempt.test))?;
            Some(worst.stable_name().into_owned())
        })
    }

    /// Follows one kernel in each test whose answers the worst kernel does not explain. Says whether any has one.
    pub(super) fn follow_moved_kernels(
        &mut self,
        stage: &Stage,
        answers_by_test: &[&[Answer]],
    ) -> bool {
        let known = self.followed_kernels.len();
        for (test, answers) in stage.tests.iter().zip(answers_by_test) {
            let evidence = &stage.evidence.by_test[test];
            let kernel = answers
                .iter()
                .find_map(|answer| self.kernel_to_follow(evidence, stage.ends, answer));
            if let Some(kernel) = kernel {
                self.followed_kernels.entry(test.clone()).or_insert(kernel);
            }
        }
        self.followed_kernels.len() > known
    }

    /// The kernel that moved furthest, where the worst kernel did not change or is not the same on both sides.
    fn kernel_to_follow(
        &self,
        evidence: &TestEvidence,
        ends: (Candidate, Candidate),
        answer: &Answer,
    ) -> Option<String> {
        let moved = |(before, after)| {
            self.moved_kernels(evidence, before, after)
                .into_iter()
                .filter_map(|shift| shift.kernel)
        };
        if answer.verdict == Verdict::NoChange {
            return moved(ends).next();
        }
        let [worst_before, worst_after] = self.worst_kernels(evidence, answer);
        if !answer.verdict.blames() || worst_before == worst_after {
            return None;
        }
        let moved_between_ends: HashSet<String> = moved(ends).collect();
        moved((answer.before, answer.after)).find(|kernel| moved_between_ends.contains(kernel))
    }

    /// Refuses a search for a resource where the builds have no kernel that it could be of.
    pub(super) fn check_kernels(&self, stage: &Stage) -> Result<()> {
        let goal = &self.record.request.goal;
        let Some(glob) = goal.kernel().filter(|_| goal.is_resource()) else {
            return Ok(());
        };
        let attempts = stage
            .evidence
            .by_test
            .values()
            .flat_map(|evidence| evidence.attempts.values().flatten());
        let kernels = attempts
            .filter_map(|attempt| attempt.kernels.as_deref())
            .flatten()
            .filter(|kernel| !kernel.helper)
            .collect_vec();
        if kernels.is_empty() || kernels.iter().any(|kernel| kernel.is_named(glob)) {
            return Ok(());
        }
        let names = kernels
            .iter()
            .map(|kernel| kernel.name.as_str())
            .sorted()
            .dedup()
            .collect_vec();
        let listed = some_of(names.iter().map(|name| clip(name, 80)), 12);
        Err(Error::input(format!("no kernel matches `{glob}`"))
            .detail(format!("kernels: {listed}"))
            .suggest(glob, names))
    }
}
