//! What a finding says besides its verdict: why it got no further, and what it leaves open.

use itertools::Itertools;

use super::dimension::Dimension;
use super::grid::Grid;
use super::kernels::worst_kernel;
use super::ledger::Stage;
use super::rules::Rules;
use crate::codeobj::short_name;
use crate::model::text::{count, number, shell_line, short};
use crate::model::{
    Attempt, Axis, Bisection, Ends, Finding, Outcome, ProbeRow, SubmoduleRange, Verdict,
};
use crate::search::{Answer, Candidate, Note};

/// A metric has made a detour if it was further than this share from its level at both ends.
const DETOUR: f64 = 0.25;

const SAME_RATE: &str = "a change that less than triples the odds of failing could have been missed; \
    raise --tries to look harder, or hunt one failure with --match";
const NEVER_BUILT: &str = "neither end builds; if they do by hand, check the build's command and the folder that it starts in";
const OTHER_FAILURE: &str = "a suspect fails in another way; --any-failure counts that too";
const REVERSED: &str = "it fails at the good end; if the ends are the other way round, swap them and toggle --find-fix";
const UNSETTLED: &str = "the results do not fit one change: the failure may depend on the machine or the \
    time; try --fresh on a healthy GPU, or --match";
const REFUTED: &str = "no answer held when its two sides were built again, so builds of one candidate differ \
    by chance, or depend on something outside the checkout; make the build repeatable, and start again";
const GRADUAL: &str = "the ends differ, but no single step stands out: the change is gradual, or the \
    machine drifts; --threshold looks for smaller steps";
const UNMOVED: &str = "it did not move in the hunted direction; --find-fix looks the other way";
const OTHER_DIRECTION: &str = "the ends do differ, in the other direction; to find where, swap --good and --bad and toggle --find-fix";
const DISTRUSTED: &str =
    "clean builds contradicted the evidence of earlier builds, which was dropped";
const NO_CORNERS: &str =
    "no axis could be tested at one end while the others were at the other end";
const BY_DATE: &str =
    "the repositories could not be searched one at a time, so they were moved together, by date";
const OTHER_CAUSE_UNKNOWN: &str = "something later causes it too, and could not be found";

/// Why a candidate is untestable, from the attempt that says most of it.
pub fn why_untestable(representative: Option<&Attempt>) -> String {
    match representative.map(|attempt| (attempt.outcome, attempt.signature())) {
        None => "it was marked skip".into(),
        Some((Outcome::Built, _)) => "it was built, with no GPU to run on".into(),
        Some((Outcome::Pass, _)) => "it gave no value for the metric; check the test's `metrics` pattern, or its `artifacts`".into(),
        Some((outcome, None)) => outcome.to_string(),
        Some((outcome, Some(signature))) => format!("{outcome}: {signature}"),
    }
}

/// The notes on one answer of one test.
pub struct Notes<'n> {
    pub grid: &'n Grid,
    pub stage: &'n Stage<'n>,
    pub rules: &'n Rules,
    pub record: &'n Bisection,
    pub test: &'n str,
    pub answer: &'n Answer,
}

impl Notes<'_> {
    /// Every note, in the order in which it is shown. `rows` are the answer's table of evidence.
    pub fn all(&self, rows: &[ProbeRow]) -> Vec<String> {
        let mut notes: Vec<String> = self
            .answer
            .notes
            .iter()
            .map(|note| self.explain(note))
            .unique()
            .collect();
        notes.extend(self.limits_of_verdict(rows));
        if self.record.doubts.distrusted.contains_key(self.test) {
            notes.push(DISTRUSTED.into());
        }
        let worst = |side| worst_kernel(self.stage, self.rules, self.test, side);
        if let Some((before, after)) = worst(self.answer.before).zip(worst(self.answer.after))
            && before != after
        {
            let [before, after] = [&before, &after].map(|name| short_name(name, 80));
            notes.push(format!(
                "the figures are of two kernels: {before} was worst off, and then {after}"
            ));
        }
        notes
    }

    fn explain(&self, note: &Note) -> String {
        let name = |candidate| self.grid.describe(candidate);
        let commit = |candidate| short(self.grid.value(candidate, self.answer.axis));
        match *note {
            Note::EndUntestable(end) => self.untestable_end(end),
            Note::Contradiction(candidate) => format!(
                "{} both passed and failed, so single runs cannot be trusted; \
                 search again without --deterministic",
                name(candidate)
            ),
            Note::Unsettled => UNSETTLED.into(),
            Note::Refuted => REFUTED.into(),
            Note::Untested(suspect) => format!(
                "the search points at {}, but that answer is untested",
                name(suspect)
            ),
            Note::OutOfBudget => format!(
                "the budget ran out; `gpubisect resume {}` goes on",
                self.record.id
            ),
            Note::Episode(from, to) => format!(
                "an earlier change, seen at {}, was undone by {}",
                name(from),
                name(to)
            ),
            Note::OtherCause(other) => format!("{} causes it too", commit(other)),
            Note::ThenFails(other) => format!(
                "without it the test fails from {} on, which has a fault of its own or depends on the culprit",
                commit(other)
            ),
            Note::OtherCauseUnknown => OTHER_CAUSE_UNKNOWN.into(),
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
            Note::OtherDirection => OTHER_DIRECTION.into(),
            Note::FirstBuild(start) => format!(
                "the good end does not build, so the search began at {}, the first that does",
                name(start)
            ),
            Note::FailsOnceBuilt(start) => format!(
                "the good end does not build, and the first that does, {}, already fails; \
                 --patch can make the earlier ones testable",
                name(start)
            ),
            Note::Gradual => GRADUAL.into(),
            Note::CornerUntestable(corner) => format!(
                "the corner {} says nothing of this change ({})",
                name(corner),
                why_untestable(self.stage.evidence(self.test).representative(corner))
            ),
            Note::CornersUntestable => NO_CORNERS.into(),
            Note::ByDate => BY_DATE.into(),
            Note::MergeRestores(fork) => format!(
                "this merge brings back a failure that had been fixed: its branch began at {}, which fails too",
                name(fork)
            ),
        }
    }

    fn untestable_end(&self, end: Candidate) -> String {
        let attempt = self.stage.evidence(self.test).representative(end);
        let advice = match attempt {
            Some(attempt) if attempt.outcome.is_failure() => "; choose another end",
            Some(attempt)
                if self.rules.goal.is_resource()
                    && attempt.was_built()
                    && attempt.kernels.is_none() =>
            {
                "; name the files that hold its GPU code under `artifacts:`"
            }
            _ => "",
        };
        format!(
            "{} cannot be tested ({}){advice}",
            self.grid.describe(end),
            why_untestable(attempt)
        )
    }

    /// What the verdict leaves open.
    fn limits_of_verdict(&self, rows: &[ProbeRow]) -> Vec<String> {
        let answer = self.answer;
        let is_about_runs = self.rules.goal.metric().is_none()
            && rows.iter().all(|row| row.outcome != Outcome::BuildFail);
        let position = self.grid.point(answer.after).positions[answer.axis];
        let weights = self.grid.tracks[answer.axis].graph.weights();
        let is_unfavoured = weights.get(position).is_some_and(|&weight| weight < 1.0);
        match answer.verdict {
            Verdict::NotReproduced => self.what_was_missed(),
            Verdict::NoChange if is_about_runs => vec![SAME_RATE.into()],
            Verdict::NoChange if rows.iter().all(|row| row.outcome == Outcome::BuildFail) => {
                vec![NEVER_BUILT.into()]
            }
            Verdict::NoChange => Vec::from_iter(detour(rows)),
            Verdict::Range => self.limits_of_range(rows, is_about_runs),
            Verdict::Culprit if is_unfavoured => {
                vec![format!(
                    "{} changes none of the files that were looked at first: those of --path, or else those that the test is built from",
                    self.grid.describe(answer.after)
                )]
            }
            _ => Vec::new(),
        }
    }

    fn limits_of_range(&self, rows: &[ProbeRow], is_about_runs: bool) -> Vec<String> {
        let suspects = &self.answer.suspects;
        let trials = self.stage.evidence(self.test).trials();
        let mut notes = Vec::from_iter(self.suspects_of_other_axes());
        let untried = suspects
            .iter()
            .filter(|suspect| !trials.contains_key(suspect))
            .count();
        // A range may also be of a culprit and the commits that rewrote its lines, which can all be tested.
        let has_untestable_row = rows.iter().any(|row| row.untestable);
        if untried > 0 && has_untestable_row {
            let untried = count(untried, "suspect");
            notes.push(format!("{untried} inside the untestable stretch were not tried; --patch can make them testable"));
        }
        let is_suspect = |row: &ProbeRow| {
            suspects
                .iter()
                .any(|&suspect| self.grid.value(suspect, self.answer.axis) == row.candidate)
        };
        if is_about_runs
            && rows
                .iter()
                .any(|row| row.untestable && row.failures > 0 && is_suspect(row))
        {
            notes.push(OTHER_FAILURE.into());
        }
        notes
    }

    /// Says whose commits the suspects are, where a range that was found by date has those of several repositories.
    fn suspects_of_other_axes(&self) -> Option<String> {
        if !self.answer.notes.contains(&Note::ByDate) {
            return None;
        }
        let mut commits = Vec::new();
        for &suspect in &self.answer.suspects {
            if let Some(step) = self.grid.step_by_date(suspect)
                && step.track != self.answer.axis
            {
                let owner = match &self.grid.tracks[step.track].axis {
                    Axis::Commit => "the project".to_string(),
                    axis => axis.to_string(),
                };
                commits.push(format!(
                    "{} of {owner}",
                    short(self.grid.value(suspect, step.track))
                ));
            }
        }
        (!commits.is_empty()).then(|| {
            format!(
                "among the suspects are commits of other repositories: {}",
                commits.join(", ")
            )
        })
    }

    /// The notes on a failure that was not reproduced. They name the rarest failure that the runs
    /// at the bad end would have shown 19 times in 20.
    fn what_was_missed(&self) -> Vec<String> {
        let evidence = self.stage.evidence(self.test);
        let (good, bad) = self
            .rules
            .good_and_bad(self.stage.ends.0, self.stage.ends.1);
        let runs = evidence.trials().get(&bad).map_or(0, Vec::len);
        let place = self.grid.describe(bad);
        let is_only_built = evidence
            .representative(bad)
            .is_some_and(|attempt| attempt.seconds.is_none() && attempt.build_seconds.is_some());
        let mut notes = vec![if is_only_built {
            format!("it builds at {place}, and the test runs nothing")
        } else {
            let percent = 100.0 * (1.0 - 0.05_f64.powf(1.0 / runs.max(1) as f64));
            let cure = if self.stage.sought.is_named {
                "raise --tries; a slowdown needs --metric"
            } else {
                "name the test and raise --tries"
            };
            format!(
                "no such failure in {} at {place}; one that strikes less than {percent:.0}% of runs could have been \
                 missed. To look harder, {cure}",
                count(runs, "run"),
            )
        }];
        if evidence
            .at(good)
            .iter()
            .any(|attempt| attempt.outcome.is_failure())
        {
            notes.push(REVERSED.into());
        }
        notes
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

/// Says whose commits a finding names if they are a submodule's, and else which submodules it moves.
pub fn submodule_notes(grid: &Grid, ends: &Ends, finding: &Finding) -> Vec<String> {
    if let Some(SubmoduleRange { path, new, .. }) = &ends.submodule {
        return vec![format!(
            "these are commits of the submodule {path}; the rest is held at {}",
            short(new)
        )];
    }
    let track = grid
        .tracks
        .iter()
        .find(|track| track.axis == Axis::Commit && finding.axis == Axis::Commit);
    let Some((repo, boundary)) = track
        .and_then(|track| track.repo.as_ref())
        .zip(finding.boundary())
    else {
        return Vec::new();
    };
    let note = |(path, [old, new]): (String, [String; 2])| {
        let next = if finding.verdict() == Verdict::Culprit {
            "`gpubisect why` follows it".into()
        } else {
            let flags = [
                "--good",
                short(boundary.good()),
                "--bad",
                short(boundary.bad()),
                "--submodule",
                &path,
            ];
            format!("to search in it, start with {}", shell_line(flags))
        };
        format!(
            "the submodule {path} moves from {} to {}; {next}",
            short(&old),
            short(&new)
        )
    };
    repo.moved_submodules(&boundary.before, &boundary.after)
        .unwrap_or_default()
        .into_iter()
        .map(note)
        .collect()
}
