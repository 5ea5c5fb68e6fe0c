//! What a finding says besides its verdict: why it got no further, and what it leaves open.

use super::Bisector;
use super::stage::Dimension;
use super::trials::TestEvidence;
use crate::model::text::{count, number, shell_line, short};
use crate::model::{Attempt, Axis, Finding, Outcome, ProbeRow, SubmoduleRange, Verdict};
use crate::search::{Answer, Candidate, Note};

/// A share of the ends' level.
const DETOUR: f64 = 0.25;

const SAME_RATE: &str = "a change that less than triples the odds of failing could have been missed; \
    raise --tries to look harder, or hunt one failure with --match";
const OTHER_FAILURE: &str = "a suspect fails in another way; --any-failure counts that too";
const REVERSED: &str = "it fails at the good end; if the ends are the other way round, swap them and toggle --find-fix";
const UNSETTLED: &str = "the results do not fit one change: the failure may depend on the machine or the \
    time; try --fresh on a healthy GPU, or --match";
const GRADUAL: &str = "the ends differ, but no single step stands out: the change is gradual, or the \
    machine drifts; --threshold looks for smaller steps";
const UNMOVED: &str = "it did not move in the hunted direction; --find-fix looks the other way";
const DISTRUSTED: &str =
    "clean builds contradicted stored, cached or incremental evidence, which was dropped";
const NO_CORNERS: &str =
    "neither the old code on the new ROCm nor the new code on the old ROCm could be tested";

/// Why a candidate is untestable, from the attempt that says most of it.
pub(super) fn why_untestable(representative: Option<&Attempt>) -> String {
    match representative.map(|attempt| (attempt.outcome, attempt.signature())) {
        None => "it was marked skip".into(),
        Some((Outcome::Built, _)) => "it was built, with no GPU to run on".into(),
        Some((Outcome::Pass, _)) => "it gave no value for the metric".into(),
        Some((outcome, None)) => outcome.to_string(),
        Some((outcome, Some(signature))) => format!("{outcome}: {signature}"),
    }
}

/// Points out a metric that is known to have gone far from the ends' level, and come back.
fn detour(rows: &[ProbeRow]) -> Option<String> {
    let level = rows.first()?.value?;
    let values = rows
        .iter()
        .filter_map(|row| Some((row.value?, short(&row.candidate))));
    let (value, name) =
        values.max_by(|a, b| (a.0 - level).abs().total_cmp(&(b.0 - level).abs()))?;
    let is_far = |other: f64| (value - other).abs() > DETOUR * other.abs();
    (is_far(level) && is_far(rows.last()?.value?)).then(|| {
        format!(
            "between the ends it was {} at {name}; take that as an end to look into it",
            number(value)
        )
    })
}

impl Bisector<'_> {
    pub(super) fn explain(&self, note: &Note, evidence: &TestEvidence) -> String {
        let name = |candidate| self.grid.describe(candidate);
        match *note {
            Note::EndUntestable(end) => {
                let is_resource = self.record.request.goal.is_resource();
                let advice = match evidence.representative(end) {
                    Some(attempt) if attempt.outcome.is_failure() => "; choose another end",
                    Some(attempt)
                        if is_resource && attempt.was_built() && attempt.kernels.is_none() =>
                    {
                        "; name the files that hold its GPU code under `artifacts:`"
                    }
                    _ => "",
                };
                format!(
                    "{} cannot be tested ({}){advice}",
                    name(end),
                    why_untestable(evidence.representative(end))
                )
            }
            Note::Contradiction(candidate) => format!(
                "{} both passed and failed, so single runs cannot be trusted; \
                 search again without --deterministic",
                name(candidate)
            ),
            Note::Unsettled => UNSETTLED.into(),
            Note::OutOfBudget => format!(
                "the budget ran out; `gpubisect resume {}` goes on",
                self.record.id
            ),
            Note::Episode(from, to) => {
                format!(
                    "an earlier change, seen at {}, was undone by {}",
                    name(from),
                    name(to)
                )
            }
            Note::BaseChanged(base) => format!(
                "the merge base, {}, already behaves like the newer end, so the difference was made on the \
                 older end's own branch; search from the merge base to it, in the other direction \
                 (--find-fix)",
                name(base)
            ),
            Note::Resolution(step) if step > 0.0 => format!(
                "a difference between the ends of {} or more would have been seen; \
                 --tries and --threshold change that",
                number(step)
            ),
            Note::Resolution(_) => UNMOVED.into(),
            Note::FirstBuild(start) => format!(
                "the good end does not build, so the search began at {}, the first that does",
                name(start)
            ),
            Note::FailsOnceBuilt(start) => format!(
                "the good end does not build, and the first that does, {}, already fails; --patch can make the earlier ones testable",
                name(start)
            ),
            Note::GoodEndUntested(middle) => {
                format!(
                    "the good end was not tested, since the later {} does not show the failure",
                    name(middle)
                )
            }
            Note::Gradual => GRADUAL.into(),
            Note::CornersUntestable => NO_CORNERS.into(),
            Note::MergeRestores(fork) => format!(
                "this merge brings back a failure that had been fixed: its branch began at {}, which fails too",
                name(fork)
            ),
        }
    }

    /// What a verdict leaves open.
    pub(super) fn caveats(
        &self,
        test: &str,
        evidence: &TestEvidence,
        answer: &Answer,
        rows: &[ProbeRow],
    ) -> Vec<String> {
        let mut caveats = self.limits_of_verdict(evidence, answer, rows);
        if self.record.distrusted.contains_key(test) {
            caveats.push(DISTRUSTED.into());
        }
        caveats
    }

    fn limits_of_verdict(
        &self,
        evidence: &TestEvidence,
        answer: &Answer,
        rows: &[ProbeRow],
    ) -> Vec<String> {
        let route = self.grid.space.routes()[answer.route];
        let has_rates = self.record.request.goal.metric().is_none()
            && rows.iter().all(|row| row.outcome != Outcome::BuildFail);
        match answer.verdict {
            Verdict::NotReproduced => self.what_was_missed(evidence),
            Verdict::NoChange if has_rates => vec![SAME_RATE.into()],
            Verdict::NoChange => Vec::from_iter(detour(rows)),
            Verdict::Range => {
                let is_tried = |candidate: Candidate| {
                    let name = self.grid.name(candidate, route.axis);
                    rows.iter().any(|row| name.as_ref() == Some(&row.candidate))
                };
                let untried = answer
                    .suspects
                    .iter()
                    .filter(|&&candidate| !is_tried(candidate))
                    .count();
                let text = format!(
                    "{} inside the untestable stretch were not tried; --patch can make them testable",
                    count(untried, "suspect")
                );
                let fails_otherwise = |row: &ProbeRow| {
                    let is_suspect = |&candidate: &Candidate| {
                        self.grid.name(candidate, route.axis).as_ref() == Some(&row.candidate)
                    };
                    row.untestable && row.failures > 0 && answer.suspects.iter().any(is_suspect)
                };
                let wider =
                    (has_rates && rows.iter().any(fails_otherwise)).then(|| OTHER_FAILURE.into());
                (untried > 0)
                    .then_some(text)
                    .into_iter()
                    .chain(wider)
                    .collect()
            }
            Verdict::Culprit if route.line.is_unexpected(answer.after) => {
                let culprit = self.grid.describe(answer.after);
                vec![format!(
                    "{} changes none of the paths given with --path",
                    short(&culprit)
                )]
            }
            _ => Vec::new(),
        }
    }

    /// Says whose commits a finding names if they are a submodule's, and else which submodules it moves.
    pub(super) fn note_submodules(&self, finding: &mut Finding) {
        let ends = &self.record.request.ends;
        if let Some(SubmoduleRange { path, new, .. }) = &ends.submodule {
            finding.notes.push(format!(
                "these are commits of the submodule {path}; the rest is held at {}",
                short(new)
            ));
            return;
        }
        let (Some(repo), Some((before, after)), Axis::Commit) =
            (&self.grid.repo, finding.bounds(), finding.axis)
        else {
            return;
        };
        let (good, bad) = if ends.find_fix {
            (after, before)
        } else {
            (before, after)
        };
        let moved = repo.moved_submodules(before, after).unwrap_or_default();
        let note = |(path, [old, new]): (&String, &[String; 2])| {
            let flags = shell_line([
                "--good",
                short(good),
                "--bad",
                short(bad),
                "--submodule",
                path,
            ]);
            let next = if finding.verdict == Verdict::Culprit {
                "`gpubisect why` follows it".into()
            } else {
                format!("to search in it, start with {flags}")
            };
            format!(
                "the submodule {path} moves from {} to {}; {next}",
                short(old),
                short(new)
            )
        };
        let notes: Vec<String> = moved.iter().map(note).collect();
        finding.notes.extend(notes);
        finding.moved_submodules = moved.into_keys().collect();
    }

    fn what_was_missed(&self, evidence: &TestEvidence) -> Vec<String> {
        let (healthy, sick) = self.healthy_and_sick_ends();
        let runs = evidence.trials.get(&sick).map_or(0, Vec::len);
        let missed = 100.0 * (1.0 - 0.05_f64.powf(1.0 / runs.max(1) as f64));
        let bound = format!(
            "no such failure in {} at {}; one that strikes less than {missed:.0}% of runs could have been \
             missed. To look harder, name the test and raise --tries",
            count(runs, "run"),
            self.grid.describe(sick),
        );
        let is_reversed = evidence
            .at(healthy)
            .iter()
            .any(|attempt| attempt.outcome.is_failure());
        [bound]
            .into_iter()
            .chain(is_reversed.then(|| REVERSED.into()))
            .collect()
    }
}
