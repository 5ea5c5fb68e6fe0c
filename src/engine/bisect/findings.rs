//! From each test's answers to findings: grouped, named, and with their evidence.

use std::collections::{BTreeMap, BTreeSet};

use super::evidence::Evidence;
use super::{Bisector, Standing};
use crate::model::stats::median;
use crate::model::text::{count, some_of};
use crate::model::{Attempt, Axis, Finding, LaterStep, Outcome, ProbeRow, Shift, Verdict, Version};
use crate::rocm::releases;
use crate::search::{Answer, Note, Point, Wish};

/// Tests beyond this many in one finding are listed without their evidence.
const MOST_DETAILED: usize = 20;

impl Bisector<'_> {
    /// The findings, and notes on the tests that are left out of them.
    pub(super) fn findings(
        &self,
        evidence: &Evidence,
        standings: Vec<Standing>,
    ) -> (Vec<Finding>, Vec<String>) {
        let (old, new) = self.field.course.ends();
        let mut groups: Vec<(Finding, bool)> = Vec::new();
        for (test, standing) in self.record.tests.iter().zip(standings) {
            let unfinished = |wish: Wish<Point>| {
                let moves_commit = wish
                    .suspects
                    .first()
                    .zip(wish.suspects.last())
                    .is_some_and(|(a, b)| a.commit != b.commit);
                let route = self
                    .field
                    .course
                    .routes()
                    .iter()
                    .rposition(|route| (route.axis == Axis::Commit) == moves_commit);
                vec![Answer {
                    suspects: wish.suspects,
                    route: route.unwrap_or(0),
                    ..Answer::new(Verdict::Inconclusive, old, new).noting(Note::OutOfBudget)
                }]
            };
            for answer in standing.unwrap_or_else(unfinished) {
                let dossier = &evidence.by_test[test];
                let unfit =
                    |end: &Point| dossier.at(*end).iter().any(|attempt| attempt.outcome == Outcome::Error);
                let is_dull = matches!(answer.verdict, Verdict::NotReproduced | Verdict::NoChange)
                    || matches!(answer.notes[..], [Note::EndUntestable(end)] if !unfit(&end));
                let finding = self.finding(evidence, test, &answer);
                match groups.iter_mut().find(|(group, _)| is_same_story(group, &finding)) {
                    Some((group, _)) => join(group, finding),
                    None => groups.push((finding, is_dull)),
                }
            }
        }
        for (finding, _) in &mut groups {
            finding.notes.extend(self.submodule_notes(finding));
        }
        let mut notes = Vec::new();
        if !self.is_named() && groups.iter().any(|(_, is_dull)| !is_dull) {
            for (finding, _) in groups.extract_if(.., |(_, is_dull)| *is_dull) {
                let why = match finding.verdict {
                    Verdict::NotReproduced => format!(
                        "did not fail at the bad end in {}",
                        count(self.runs_to_reproduce() as usize, "run")
                    ),
                    Verdict::NoChange => "no change between the ends".into(),
                    _ => finding.notes.join("; "),
                };
                notes.push(format!("{}: {why}", some_of(&finding.tests, 4)));
            }
        }
        groups.sort_by_key(|(finding, _)| !finding.verdict.blames());
        (groups.into_iter().map(|(finding, _)| finding).collect(), notes)
    }

    fn runs_to_reproduce(&self) -> u32 {
        if self.policy().deterministic { 1 } else { self.policy().first_tries }
    }

    fn finding(&self, evidence: &Evidence, test: &str, answer: &Answer) -> Finding {
        let (dossier, axis) = (&evidence.by_test[test], self.field.course.routes()[answer.route].axis);
        let names = |points: &[Point]| {
            points.iter().filter_map(|&point| self.field.name(point, axis)).collect::<Vec<_>>()
        };
        let blames = answer.verdict.blames();
        let bound = |point, wanted: bool| self.field.name(point, axis).filter(|_| blames && wanted);
        let find_fix = self.record.request.find_fix;
        let (_, sick) = self.policy().healthy_and_sick(answer.before, answer.after);
        let hunted = dossier
            .trials
            .get(&sick)
            .into_iter()
            .flatten()
            .find(|trial| trial.outcome.is_failure() && trial.matches);
        let failure =
            hunted.and_then(|trial| trial.failure.clone()).filter(|_| self.record.request.metric.is_none());
        let shift = self
            .record
            .request
            .metric
            .clone()
            .zip(self.value(dossier.at(answer.before)).zip(self.value(dossier.at(answer.after))));
        let probes = self.rows(evidence, test, answer);
        let mut notes: Vec<String> = answer.notes.iter().map(|note| self.explain(note, dossier)).collect();
        notes.extend(self.caveats(dossier, answer, &probes));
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
            side: answer.side,
            blame: answer.blame,
            held: self.field.name(answer.after, if axis == Axis::Rocm { Axis::Commit } else { Axis::Rocm }),
            arch: self.record.request.arch.clone(),
            metric: shift.map(|(name, (before, after))| Shift { name, before, after }),
            later_step: answer.later.as_ref().map(|(suspects, signature)| LaterStep {
                suspects: names(suspects),
                signature: signature.clone(),
            }),
            untested_releases: if blames && axis == Axis::Rocm { self.gap(answer) } else { Vec::new() },
            changed_kernels: changed_kernels(dossier.at(answer.before), dossier.at(answer.after))
                .filter(|_| blames),
            probes,
            notes,
        }
    }

    fn value(&self, attempts: &[Attempt]) -> Option<f64> {
        let request = &self.record.request;
        let measure = |attempt: &Attempt| {
            Some(attempt.measure(request.metric.as_ref()?, request.kernel.as_deref())?.value)
        };
        Some(median(&attempts.iter().filter_map(measure).collect::<Vec<_>>())).filter(|value| !value.is_nan())
    }

    /// Known releases between the bounds that are not installed.
    fn gap(&self, answer: &Answer) -> Vec<String> {
        let version = |point: Point| {
            Some(&self.lab.installs.named(self.field.installs[point.install].as_ref()?)?.version)
        };
        let known =
            version(answer.before).zip(version(answer.after)).map(|(low, high)| releases::between(low, high));
        let is_installed =
            |release: &Version| self.lab.installs.all.iter().any(|install| install.version == *release);
        known.into_iter().flatten().filter(|release| !is_installed(release)).map(String::from).collect()
    }

    fn rows(&self, evidence: &Evidence, test: &str, answer: &Answer) -> Vec<ProbeRow> {
        let (dossier, route) = (&evidence.by_test[test], self.field.course.routes()[answer.route]);
        let hunt = self.hunt(evidence, test, &|_| false, 1);
        let mut rows = Vec::new();
        for (&point, trials) in &dossier.trials {
            let is_end = [answer.before, answer.after, route.named_old].contains(&point);
            let Some(node) = route.line.node(point).or(is_end.then_some(0)) else { continue };
            let (attempts, candidate) =
                (dossier.at(point), self.field.name(point, route.axis).unwrap_or_default());
            let failures = trials.iter().filter(|trial| trial.outcome.is_failure());
            let Some(shown) = failures.clone().next().or(trials.last()) else { continue };
            rows.push(ProbeRow {
                test: test.to_string(),
                subject: self
                    .lab
                    .source
                    .repo
                    .as_ref()
                    .filter(|_| route.axis == Axis::Commit)
                    .and_then(|repo| repo.subject(&candidate)),
                candidate,
                position: node as f64 / route.line.graph.new_end() as f64,
                outcome: shown.outcome,
                runs: trials.len() as u32,
                failures: failures.count() as u32,
                untestable: hunt.is_untestable(point),
                signature: shown.failure.as_ref().map(|failure| failure.signature.clone()),
                value: self.value(attempts),
                attempt: dossier.representative(point).map(|attempt| attempt.id),
            });
        }
        rows.sort_by(|a, b| a.position.total_cmp(&b.position));
        rows
    }
}

fn is_same_story(a: &Finding, b: &Finding) -> bool {
    let place = |f: &Finding| {
        (
            f.verdict,
            f.axis,
            f.kind,
            f.side,
            f.blame,
            f.held.clone(),
            f.bounds().map(|(_, after)| after.to_string()),
        )
    };
    let alike = a.verdict != Verdict::Inconclusive || a.notes == b.notes;
    let measured_apart = a.metric.is_some() && a.verdict.blames();
    place(a) == place(b)
        && a.suspects == b.suspects
        && a.later_step == b.later_step
        && alike
        && !measured_apart
}

fn join(group: &mut Finding, finding: Finding) {
    group.tests.extend(finding.tests);
    group.confidence = group.confidence.zip(finding.confidence).map(|(a, b)| a.min(b));
    if group.tests.len() <= MOST_DETAILED {
        group.probes.extend(finding.probes);
        let more: Vec<String> =
            finding.notes.into_iter().filter(|note| !group.notes.contains(note)).collect();
        group.notes.extend(more);
    }
    if let (Some(all), Some(more)) = (&mut group.changed_kernels, finding.changed_kernels) {
        *all = all.drain(..).chain(more).collect::<BTreeSet<_>>().into_iter().collect();
    }
}

fn changed_kernels(before: &[Attempt], after: &[Attempt]) -> Option<Vec<String>> {
    let code = |attempts: &[Attempt]| {
        let mut by_name = BTreeMap::<String, BTreeSet<String>>::new();
        for kernel in attempts.iter().find_map(|attempt| attempt.kernels.as_ref())?.iter() {
            by_name.entry(kernel.name.clone()).or_default().insert(kernel.code.clone());
        }
        Some(by_name)
    };
    let (before, after) = (code(before)?, code(after)?);
    let names: BTreeSet<&String> = before.keys().chain(after.keys()).collect();
    Some(names.into_iter().filter(|name| before.get(*name) != after.get(*name)).cloned().collect())
}
