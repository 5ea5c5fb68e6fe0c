//! From each test's answers to findings: grouped, named, and with their evidence.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::Bisector;
use super::stage::{Confirmation, Stage, Standing};
use super::trials::TestEvidence;
use crate::model::stats::median;
use crate::model::text::{clip, count, some_of};
use crate::model::{
    Attempt, Axis, Finding, LaterStep, Outcome, ProbeRow, Shift, Transition, Verdict, Version,
};
use crate::rocm::releases;
use crate::search::{Answer, Candidate, Note, ProbePlan, Trust};
use crate::signature::is_alike;

/// Tests beyond this many in one finding are listed without their evidence.
const MOST_DETAILED: usize = 20;

impl Bisector<'_> {
    /// Puts the findings in the record, with notes on the tests that are left out of them.
    pub(super) fn write_findings(&mut self, stage: &Stage, standings: Vec<Standing<Vec<Answer>>>) {
        // Each has whether it only says that nothing was found.
        let mut groups: Vec<(Finding, bool)> = Vec::new();
        for (test, standing) in stage.tests.iter().zip(standings) {
            let evidence = &stage.evidence.by_test[test];
            let (answers, confirmation) = match standing {
                Standing::Open { plan, .. } => {
                    (vec![self.unfinished(plan)], Confirmation::Unconfirmed)
                }
                Standing::Settled(answers, Confirmation::Refuted) => (
                    answers.into_iter().map(refuted).collect(),
                    Confirmation::Refuted,
                ),
                Standing::Settled(answers, confirmation) => (answers, confirmation),
            };
            for answer in answers {
                let is_unfit = |end: Candidate| {
                    evidence
                        .at(end)
                        .iter()
                        .any(|attempt| attempt.outcome == Outcome::Error)
                };
                let is_empty = matches!(answer.verdict, Verdict::NotReproduced | Verdict::NoChange)
                    || matches!(answer.notes[..], [Note::EndUntestable(end)] if !is_unfit(end));
                let finding = Finding {
                    confirmed: confirmation == Confirmation::Confirmed,
                    ..self.finding(stage, test, &answer)
                };
                // Each test is isolated on its own, and only then joined to those of the same side.
                let stays_alone = self.record.request.isolate && finding.verdict.blames();
                match groups
                    .iter_mut()
                    .find(|(group, _)| !stays_alone && is_same_story(group, &finding))
                {
                    Some((group, _)) => join(group, finding),
                    None => groups.push((finding, is_empty)),
                }
            }
        }
        groups
            .iter_mut()
            .for_each(|(finding, _)| self.note_submodules(finding));
        self.record.notes.clear();
        if !self.is_named() && groups.iter().any(|(_, is_empty)| !is_empty) {
            for (finding, _) in groups.extract_if(.., |(_, is_empty)| *is_empty) {
                self.record.notes.push(format!(
                    "{}: {}",
                    some_of(&finding.tests, 4),
                    self.why_left_out(&finding)
                ));
            }
        }
        groups.sort_by_key(|(finding, _)| !finding.verdict.blames());
        self.record.findings = groups.into_iter().map(|(finding, _)| finding).collect();
    }

    /// What can be said of a search that ran out of budget.
    fn unfinished(&self, plan: ProbePlan<Candidate>) -> Answer {
        let (old, new) = self.grid.space.ends();
        let moves_commit = !plan
            .suspects
            .iter()
            .map(|&suspect| self.grid.commit(suspect))
            .all_equal();
        let route = self
            .grid
            .space
            .routes()
            .iter()
            .rposition(|route| (route.axis == Axis::Commit) == moves_commit);
        Answer {
            suspects: plan.suspects,
            route: route.unwrap_or(0),
            ..Answer::new(Verdict::Inconclusive, old, new).noting(Note::OutOfBudget)
        }
    }

    fn why_left_out(&self, finding: &Finding) -> String {
        let policy = self.policy();
        let runs = if policy.deterministic {
            1
        } else {
            policy.first_tries
        };
        match finding.verdict {
            Verdict::NotReproduced => {
                format!(
                    "did not fail at the bad end in {}",
                    count(runs as usize, "run")
                )
            }
            Verdict::NoChange => "no change between the ends".into(),
            _ => finding.notes.join("; "),
        }
    }

    fn finding(&self, stage: &Stage, test: &str, answer: &Answer) -> Finding {
        let request = &self.record.request;
        let evidence = &stage.evidence.by_test[test];
        let axis = self.grid.space.routes()[answer.route].axis;
        let names = |candidates: &[Candidate]| {
            candidates
                .iter()
                .filter_map(|&candidate| self.grid.name(candidate, axis))
                .collect_vec()
        };
        let blames = answer.verdict.blames();
        let find_fix = request.ends.find_fix;
        let bound = |candidate, is_wanted: bool| {
            if blames && is_wanted {
                self.grid.name(candidate, axis)
            } else {
                None
            }
        };
        let (_, sick) = self.policy().healthy_and_sick(answer.before, answer.after);
        let failures = evidence
            .trials
            .get(&sick)
            .into_iter()
            .flatten()
            .filter(|trial| trial.outcome.is_failure() && trial.matches);
        let most_trusted = failures.min_by_key(|trial| std::cmp::Reverse(trial.trust));
        let failure = if request.goal.metric().is_some() {
            None
        } else {
            most_trusted.and_then(|trial| trial.failure.clone())
        };
        let probes = self.rows(stage, test, answer);
        let mut notes: Vec<String> = answer
            .notes
            .iter()
            .map(|note| self.explain(note, evidence))
            .collect();
        notes.extend(self.caveats(test, evidence, answer, &probes));
        if let [Some(before), Some(after)] = self.worst_kernels(evidence, answer)
            && before != after
        {
            let [before, after] = [before, after].map(|name| clip(&name, 80).to_string());
            notes.push(format!(
                "the figures are of two kernels: {before} was worst off, and then {after}"
            ));
        }
        Finding {
            tests: vec![test.to_string()],
            verdict: answer.verdict,
            axis,
            last_good: bound(answer.before, !find_fix),
            first_bad: bound(answer.after, !find_fix),
            last_bad: bound(answer.before, find_fix),
            first_good: bound(answer.after, find_fix),
            suspects: names(&answer.suspects),
            confidence: answer.confidence,
            kind: failure.as_ref().map(|failure| failure.kind),
            signature: failure.map(|failure| failure.signature),
            side: None,
            blame: answer.blame,
            held: self.grid.name(
                answer.after,
                if axis == Axis::Rocm {
                    Axis::Commit
                } else {
                    Axis::Rocm
                },
            ),
            arch: request.arch.clone(),
            metric: self.shift(evidence, answer),
            kernels: if blames {
                self.moved_kernels(evidence, answer.before, answer.after)
                    .into_iter()
                    .take(MOST_DETAILED)
                    .collect()
            } else {
                Vec::new()
            },
            later_step: answer
                .later
                .as_ref()
                .map(|(suspects, signature)| LaterStep {
                    suspects: names(suspects),
                    signature: signature.clone(),
                }),
            untested_releases: if blames && axis == Axis::Rocm {
                self.gap(answer)
            } else {
                Vec::new()
            },
            changed_kernels: if blames {
                changed_kernels(evidence.at(answer.before), evidence.at(answer.after))
            } else {
                None
            },
            confirmed: false,
            platform: evidence
                .representative(sick)
                .map(|attempt| attempt.configuration.platform),
            transitions: transitions(&probes),
            moved_submodules: Vec::new(),
            why: Vec::new(),
            probes,
            notes,
        }
    }

    fn shift(&self, evidence: &TestEvidence, answer: &Answer) -> Option<Shift> {
        let goal = &self.record.request.goal;
        let name = goal.metric()?;
        let [kernel_before, kernel_after] = self.worst_kernels(evidence, answer);
        Some(Shift {
            name: name.to_string(),
            before: self.value(evidence.at(answer.before))?,
            after: self.value(evidence.at(answer.after))?,
            kernel: kernel_after.filter(|kernel| Some(kernel) == kernel_before.as_ref()),
        })
    }

    /// The median of the metric that is searched.
    fn value(&self, attempts: &[Attempt]) -> Option<f64> {
        let goal = &self.record.request.goal;
        let values = attempts.iter().filter_map(|attempt| {
            Some(
                attempt
                    .measure(goal.metric()?, self.kernel_of(&attempt.test))?
                    .value,
            )
        });
        Some(median(&values.collect_vec())).filter(|value| !value.is_nan())
    }

    /// Known releases between the bounds that are not installed.
    fn gap(&self, answer: &Answer) -> Vec<String> {
        let version = |candidate| self.grid.toolchain(candidate).version.as_ref();
        let known = version(answer.before)
            .zip(version(answer.after))
            .map(|(low, high)| releases::between(low, high));
        let is_installed = |release: &Version| {
            self.engine
                .installs()
                .all
                .iter()
                .any(|install| install.version == *release)
        };
        known
            .into_iter()
            .flatten()
            .filter(|release| !is_installed(release))
            .map(String::from)
            .collect()
    }

    fn rows(&self, stage: &Stage, test: &str, answer: &Answer) -> Vec<ProbeRow> {
        let evidence = &stage.evidence.by_test[test];
        let route = self.grid.space.routes()[answer.route];
        let search = self.search(stage, test, &evidence.trials, 1);
        let mut rows = Vec::new();
        for (&candidate, trials) in &evidence.trials {
            let is_end = [answer.before, answer.after, route.named_old].contains(&candidate);
            let Some(node) = route.line.node(candidate).or(is_end.then_some(0)) else {
                continue;
            };
            let name = self.grid.name(candidate, route.axis).unwrap_or_default();
            let attempt = evidence.representative(candidate);
            let marked = trials.last().map(|trial| (trial.outcome, &trial.failure));
            let Some((outcome, failure)) = attempt
                .map(|attempt| (attempt.outcome, &attempt.failure))
                .or(marked)
            else {
                continue;
            };
            let repo = if route.axis == Axis::Commit {
                self.grid.repo.as_ref()
            } else {
                None
            };
            rows.push(ProbeRow {
                test: test.to_string(),
                subject: repo.and_then(|repo| repo.subject(&name)),
                candidate: name,
                position: node as f64 / route.line.graph.new_end() as f64,
                outcome,
                runs: trials.len() as u32,
                failures: trials
                    .iter()
                    .filter(|trial| trial.outcome.is_failure())
                    .count() as u32,
                reused: trials
                    .iter()
                    .filter(|trial| trial.trust == Trust::Reused)
                    .count() as u32,
                untestable: search.is_untestable(candidate),
                signature: failure.as_ref().map(|failure| failure.signature.clone()),
                value: self.value(evidence.at(candidate)),
                attempt: attempt.map(|attempt| attempt.id),
            });
        }
        rows.sort_by(|a, b| a.position.total_cmp(&b.position));
        rows
    }
}

/// Joins the findings that can be told as one.
pub(super) fn grouped(findings: Vec<Finding>) -> Vec<Finding> {
    let mut groups: Vec<Finding> = Vec::new();
    for finding in findings {
        match groups
            .iter_mut()
            .find(|group| is_same_story(group, &finding))
        {
            Some(group) => join(group, finding),
            None => groups.push(finding),
        }
    }
    groups
}

fn refuted(answer: Answer) -> Answer {
    Answer {
        verdict: Verdict::Inconclusive,
        confidence: None,
        ..answer
    }
    .noting(Note::Unsettled)
}

/// Each change of outcome or of signature among the candidates that said something.
fn transitions(rows: &[ProbeRow]) -> Vec<Transition> {
    let pairs = rows
        .iter()
        .filter(|row| row.outcome.is_real())
        .tuple_windows();
    let differs = |(before, after): &(&ProbeRow, &ProbeRow)| {
        before.outcome != after.outcome || !are_alike(&before.signature, &after.signature)
    };
    let transition = |(before, after): (&ProbeRow, &ProbeRow)| Transition {
        at: after.candidate.clone(),
        after: before.candidate.clone(),
        from: before.outcome,
        to: after.outcome,
        signature: after.signature.clone(),
    };
    pairs.filter(differs).map(transition).collect()
}

fn are_alike(first: &Option<String>, second: &Option<String>) -> bool {
    is_alike(
        first.as_deref().unwrap_or(""),
        second.as_deref().unwrap_or(""),
    )
}

/// Whether two tests' findings can be told as one.
fn is_same_story(a: &Finding, b: &Finding) -> bool {
    let place = |f: &Finding| {
        (
            f.verdict,
            f.axis,
            f.kind,
            f.blame,
            f.side,
            f.held.clone(),
            f.bounds().map(|(_, after)| after.to_string()),
        )
    };
    let has_same_reason = match a.verdict {
        Verdict::Culprit | Verdict::Range => {
            a.metric.is_none() && a.platform == b.platform && are_alike(&a.signature, &b.signature)
        }
        Verdict::Inconclusive => a.notes == b.notes,
        Verdict::NotReproduced | Verdict::NoChange => true,
    };
    place(a) == place(b)
        && a.suspects == b.suspects
        && a.later_step == b.later_step
        && has_same_reason
}

fn join(group: &mut Finding, finding: Finding) {
    group.tests.extend(finding.tests);
    group.confirmed &= finding.confirmed;
    group.confidence = group
        .confidence
        .zip(finding.confidence)
        .map(|(a, b)| a.min(b));
    if group.tests.len() <= MOST_DETAILED {
        group.probes.extend(finding.probes);
        group.notes = group
            .notes
            .drain(..)
            .chain(finding.notes)
            .unique()
            .collect();
    }
    if let (Some(all), Some(more)) = (&mut group.changed_kernels, finding.changed_kernels) {
        *all = all.drain(..).chain(more).sorted().dedup().collect();
    }
}

fn changed_kernels(before: &[Attempt], after: &[Attempt]) -> Option<Vec<String>> {
    let code = |attempts: &[Attempt]| {
        let mut by_name = BTreeMap::<String, BTreeSet<String>>::new();
        for kernel in attempts
            .iter()
            .find_map(|attempt| attempt.kernels.as_ref())?
            .iter()
        {
            by_name
                .entry(kernel.name.clone())
                .or_default()
                .insert(kernel.code.clone());
        }
        Some(by_name)
    };
    let (before, after) = (code(before)?, code(after)?);
    let names: BTreeSet<&String> = before.keys().chain(after.keys()).collect();
    Some(
        names
            .into_iter()
            .filter(|name| before.get(*name) != after.get(*name))
            .cloned()
            .collect(),
    )
}
