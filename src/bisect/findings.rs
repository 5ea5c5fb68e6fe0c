//! From each test's standing in the first stage to findings, with their names and their evidence.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::grid::Grid;
use super::grouping::grouped;
use super::kernels::{changed_kernels, moved_kernels, worst_kernel};
use super::ledger::{Stage, Standing};
use super::machines::unlike_machines;
use super::notes::{Notes, submodule_notes};
use super::rules::Rules;
use super::table::{metric_at, row, transitions};
use crate::compare::machines::MachineSplit;
use crate::model::text::{count, some_of};
use crate::model::{
    Axis, Bisection, Blame, Boundary, Conclusion, Finding, LaterStep, Outcome, ProbeRow, Proof,
    Shift, Verdict, Version,
};
use crate::rocm::{Installs, releases};
use crate::search::{Answer, Candidate, Note, ProbePlan, Share};

/// A finding lists at most so many of the kernels whose resource moved.
const MOST_KERNELS: usize = 20;

/// All that the findings of the first stage are written from.
pub struct Writer<'w> {
    pub grid: &'w Grid,
    pub stage: &'w Stage<'w>,
    pub rules: &'w Rules,
    pub record: &'w Bisection,
    pub installs: &'w Installs,
    /// The values of the axes that do not differ between the ends.
    pub held: BTreeMap<Axis, String>,
    /// Where the tests are known to change with the machine.
    pub splits: Vec<MachineSplit>,
}

pub struct Written {
    pub findings: Vec<Finding>,
    /// Why the tests that are in no finding were left out.
    pub left_out: Vec<String>,
}

impl Writer<'_> {
    /// Writes the findings. `standings` are those of the stage's tests, in order.
    pub fn write(&self, standings: &[Standing<Vec<Answer>>]) -> Written {
        let mut telling = Vec::new();
        let mut uneventful = Vec::new();
        for (test, standing) in self.stage.sought.tests.iter().zip(standings) {
            match standing {
                Standing::Open { plan, .. } => {
                    telling.push(self.finding(test, &self.unfinished(plan), None))
                }
                Standing::Refuted(answers) => {
                    telling.extend(
                        answers
                            .iter()
                            .map(|answer| self.finding(test, &refuted(answer), None)),
                    );
                }
                Standing::Settled(ruling) => {
                    for answer in ruling.found() {
                        let mut finding = self.finding(test, answer, ruling.proof(answer));
                        finding.confirmed = ruling.is_confirmed();
                        let list = if self.is_uneventful(test, answer) {
                            &mut uneventful
                        } else {
                            &mut telling
                        };
                        list.push(finding);
                    }
                }
            }
        }
        let mut left_out = Vec::new();
        if self.stage.sought.is_named || telling.is_empty() {
            telling.extend(uneventful);
        } else {
            left_out.extend(
                grouped(uneventful)
                    .iter()
                    .map(|finding| self.why_left_out(finding)),
            );
        }
        let (mut blaming, others): (Vec<_>, Vec<_>) =
            telling.into_iter().partition(Finding::blames);
        // With `--isolate` each test is isolated by itself, and only then joined to those of the same side.
        if !self.record.request.isolate {
            blaming = grouped(blaming);
        }
        let mut findings = [blaming, grouped(others)].concat();
        for finding in &mut findings {
            finding.notes.extend(submodule_notes(
                self.grid,
                &self.record.request.ends,
                finding,
            ));
        }
        Written { findings, left_out }
    }

    /// Whether an answer says only that a test has not changed between the ends, or is not there at one.
    fn is_uneventful(&self, test: &str, answer: &Answer) -> bool {
        match answer.notes[..] {
            [Note::EndUntestable(end)] => {
                let attempts = self.stage.evidence(test).at(end);
                attempts
                    .iter()
                    .all(|attempt| attempt.outcome != Outcome::Error)
            }
            _ => matches!(answer.verdict, Verdict::NotReproduced | Verdict::NoChange),
        }
    }

    fn why_left_out(&self, finding: &Finding) -> String {
        let policy = self.rules.policy(self.stage.sought.is_named);
        let runs = if policy.deterministic {
            1
        } else {
            policy.first_tries
        };
        let why = match finding.conclusion {
            Conclusion::NotReproduced => format!(
                "did not fail at the bad end in {}",
                count(runs as usize, "run")
            ),
            Conclusion::NoChange => "no change between the ends".into(),
            _ => finding.notes.join("; "),
        };
        format!("{}: {why}", some_of(&finding.tests, 4))
    }

    /// What can be said of a search that ran out of budget.
    fn unfinished(&self, plan: &ProbePlan<Candidate>) -> Answer {
        let (old, new) = self.stage.ends;
        let varies = |track: &usize| {
            !plan
                .suspects
                .iter()
                .map(|&suspect| self.grid.value(suspect, *track))
                .all_equal()
        };
        let is_inside = |track: &usize| {
            let ends = [old, new].map(|end| self.grid.value(end, *track));
            plan.suspects
                .iter()
                .any(|&suspect| !ends.contains(&self.grid.value(suspect, *track)))
        };
        // The axis that was being searched is one on which the suspects differ, or else one on which a
        // suspect lies between the ends.
        let mut tracks = 0..self.grid.tracks.len();
        let axis = tracks
            .clone()
            .rfind(varies)
            .or_else(|| tracks.rfind(is_inside))
            .unwrap_or(0);
        let mut answer = Answer {
            suspects: plan.suspects.clone(),
            axis,
            ..Answer::new(Verdict::Inconclusive, old, new)
        };
        let was_probed = |suspect: &Candidate| {
            self.stage
                .all_evidence()
                .any(|evidence| !evidence.at(*suspect).is_empty())
        };
        if let [only] = plan.suspects[..]
            && was_probed(&only)
        {
            answer = answer.noting(Note::Untested(only));
        }
        answer.noting(Note::OutOfBudget)
    }

    fn finding(&self, test: &str, answer: &Answer, mut proof: Option<Proof>) -> Finding {
        let evidence = self.stage.evidence(test);
        let axis = self.grid.tracks[answer.axis].axis.clone();
        let (good, bad) = self.rules.good_and_bad(answer.before, answer.after);
        let failure = match self.rules.goal.metric() {
            Some(_) => None,
            None => evidence.wanted_failure(bad),
        };
        let probes = self.rows(test, answer);
        let notes = Notes {
            grid: self.grid,
            stage: self.stage,
            rules: self.rules,
            record: self.record,
            test,
            answer,
        };
        let mut notes = notes.all(&probes);
        let splits = self
            .splits
            .iter()
            .filter(|split| split.test == test)
            .collect_vec();
        notes.extend(splits.iter().map(ToString::to_string).unique());
        if proof.is_some()
            && !self.rules.goal.is_resource()
            && let Some(why) = unlike_machines(evidence.at(good), evidence.at(bad), &splits)
        {
            notes.push(why);
            proof = None;
        }
        let conclusion = match (proof, answer.verdict) {
            (Some(proof), _) => Conclusion::Blames(Box::new(self.boundary(test, answer, proof))),
            (None, Verdict::NotReproduced) => Conclusion::NotReproduced,
            (None, Verdict::NoChange) => Conclusion::NoChange,
            (None, _) => Conclusion::Inconclusive {
                suspects: self.names(answer, &answer.suspects),
            },
        };
        Finding {
            tests: vec![test.to_string()],
            held: self.held_beside(answer),
            arch: self.record.request.arch.clone(),
            platform: evidence
                .representative(bad)
                .map(|attempt| attempt.configuration.platform),
            kind: failure.map(|failure| failure.kind),
            signature: failure.map(|failure| failure.signature.clone()),
            metric: self.shift(test, answer),
            blame: answer.share.map(|share| blame(share, &axis)),
            confirmed: false,
            transitions: transitions(&probes),
            notes,
            axis,
            conclusion,
            probes,
        }
    }

    fn boundary(&self, test: &str, answer: &Answer, proof: Proof) -> Boundary {
        let evidence = self.stage.evidence(test);
        let track = &self.grid.tracks[answer.axis];
        let before = self.grid.value(answer.before, answer.axis);
        let after = self.grid.value(answer.after, answer.axis);
        let mut kernels =
            moved_kernels(self.stage, self.rules, test, (answer.before, answer.after));
        kernels.truncate(MOST_KERNELS);

        let is_project = track.axis == Axis::Commit && self.record.request.ends.submodule.is_none();
        let moved_submodules = match &track.repo {
            Some(repo) if is_project => repo.moved_submodules(before, after).unwrap_or_default(),
            _ => BTreeMap::new(),
        };
        Boundary {
            proof,
            before: before.to_string(),
            after: after.to_string(),
            is_fix: self.rules.find_fix,
            suspects: self.names(answer, &answer.suspects),
            without: self.grid.reverted(answer.after),
            side: None,
            kernels,
            changed_kernels: changed_kernels(evidence.at(answer.before), evidence.at(answer.after)),
            later_step: answer
                .later
                .as_ref()
                .map(|(suspects, signature)| LaterStep {
                    suspects: self.names(answer, suspects),
                    signature: signature.clone(),
                }),
            untested_releases: if track.axis == Axis::Rocm {
                self.releases_between(before, after)
            } else {
                Vec::new()
            },
            moved_submodules: moved_submodules.into_keys().collect(),
            why: Vec::new(),
        }
    }

    /// The values that some candidates stand for. On the chain by date, each stands for the commit that leads to it.
    fn names(&self, answer: &Answer, candidates: &[Candidate]) -> Vec<String> {
        let is_by_date = answer.notes.contains(&Note::ByDate);
        let name = |&candidate: &Candidate| match self.grid.step_by_date(candidate) {
            Some(spot) if is_by_date => self.grid.value(candidate, spot.track).to_string(),
            _ => self.grid.value(candidate, answer.axis).to_string(),
        };
        candidates.iter().map(name).unique().collect()
    }

    /// The value of each axis but the answer's own that is the same on its two sides. In a range that was
    /// found by date, other repositories may move too.
    fn held_beside(&self, answer: &Answer) -> BTreeMap<Axis, String> {
        let mut held = self.held.clone();
        for (index, track) in self.grid.tracks.iter().enumerate() {
            let value = self.grid.value(answer.after, index);
            let is_still = value == self.grid.value(answer.before, index);
            if index != answer.axis && is_still {
                held.insert(track.axis.clone(), value.to_string());
            }
        }
        held
    }

    /// How the hunted metric moved between the two sides of an answer. `None` if no metric is
    /// hunted, or a side has no value.
    fn shift(&self, test: &str, answer: &Answer) -> Option<Shift> {
        let kernel_before = worst_kernel(self.stage, self.rules, test, answer.before);
        let kernel_after = worst_kernel(self.stage, self.rules, test, answer.after);
        Some(Shift {
            name: self.rules.goal.metric()?.to_string(),
            before: metric_at(self.stage, self.rules, test, answer.before)?,
            after: metric_at(self.stage, self.rules, test, answer.after)?,
            kernel: if kernel_before == kernel_after {
                kernel_after
            } else {
                None
            },
        })
    }

    /// The known releases between two installs that are not installed.
    fn releases_between(&self, before: &str, after: &str) -> Vec<String> {
        let (Some(low), Some(high)) = (self.installs.named(before), self.installs.named(after))
        else {
            return Vec::new();
        };
        let is_installed = |release: &Version| {
            self.installs
                .all
                .iter()
                .any(|install| install.version == *release)
        };
        let known = releases::between(&low.version, &high.version).into_iter();
        known
            .filter(|release| !is_installed(release))
            .map(String::from)
            .collect()
    }

    /// The rows of the answer's two sides, and of the candidates that differ from them on its axis alone.
    fn rows(&self, test: &str, answer: &Answer) -> Vec<ProbeRow> {
        let track = &self.grid.tracks[answer.axis];
        let after = self.grid.point(answer.after);
        let is_on_route = |candidate: &Candidate| {
            let mut point = self.grid.point(*candidate);
            point.positions[answer.axis] = after.positions[answer.axis];
            point == after
        };
        let on_route = self
            .stage
            .evidence(test)
            .trials()
            .keys()
            .copied()
            .filter(is_on_route);
        let candidates = [answer.before, answer.after].into_iter().chain(on_route);
        let mut rows = Vec::new();
        for candidate in candidates.unique_by(|&candidate| self.grid.value(candidate, answer.axis))
        {
            let value = self.grid.value(candidate, answer.axis);
            // An old end on a branch of its own is no node of the graph, and is shown first.
            let position = self.grid.point(candidate).positions[answer.axis];
            let node = if position < track.graph.len() {
                position
            } else {
                0
            };
            rows.extend(
                row(self.stage, self.rules, test, candidate).map(|row| ProbeRow {
                    candidate: value.to_string(),
                    subject: track.repo.as_ref().and_then(|repo| repo.subject(value)),
                    position: node as f64 / track.graph.new_end().max(1) as f64,
                    ..row
                }),
            );
        }
        rows.sort_by(|a, b| a.position.total_cmp(&b.position));
        rows
    }
}

/// An answer that did not hold when it was tested, and so blames nothing.
fn refuted(answer: &Answer) -> Answer {
    Answer {
        verdict: Verdict::Inconclusive,
        ..answer.clone()
    }
    .noting(Note::Refuted)
}

fn blame(share: Share, axis: &Axis) -> Blame {
    match (share, axis) {
        (Share::Alone, Axis::Rocm) => Blame::Rocm,
        (Share::Alone, Axis::Commit) => Blame::Code,
        (Share::Alone, Axis::Declared(_)) => Blame::Axis,
        (Share::Either, _) => Blame::Either,
        (Share::Together, _) => Blame::Together,
    }
}
