//! Marks, and bisection by hand: each candidate is built, and a person says whether it is good.

use itertools::Itertools;

use super::dimension::Dimension;
use super::grid::Spot;
use super::ledger::Stage;
use super::session::Session;
use super::track::Track;
use crate::evaluate::{BUILD_TEST, Order, Wanted};
use crate::model::text::short;
use crate::model::{Axis, Error, Mark, Marked, Outcome, Phase, Result, State};
use crate::search::{Candidate, Space};

/// The placeholder for the one test of a bisection by hand.
pub(super) const TEST: &str = "(by hand)";

/// Lays the marks over a stage's evidence. In a bisection by hand, the ends are marked good and bad
/// too.
pub(super) fn apply_marks(session: &mut Session, stage: &mut Stage) {
    let grid = session.grid();
    let mut marks = Vec::new();
    if session.rules().is_manual() {
        let (good, bad) = session.rules().good_and_bad(stage.ends.0, stage.ends.1);
        marks.extend([(good, Mark::Good), (bad, Mark::Bad)]);
    }
    for marked in &session.record().marks {
        for (index, track) in grid.tracks.iter().enumerate() {
            let Some(position) = track.position_of(value_in(&marked.candidate, track)) else {
                continue;
            };
            let spot = Spot {
                track: index,
                position,
            };
            // A mark holds wherever the other axes are: at any corner, and on the chain by date.
            let corners = (0..grid.tracks.len())
                .powerset()
                .map(|moved| grid.moved(grid.corner(&moved), spot));
            let by_date = grid.by_date().candidates.clone().into_iter();
            let dated =
                by_date.filter(|&candidate| grid.point(candidate).positions[index] == position);
            marks.extend(
                corners
                    .chain(dated)
                    .map(|candidate| (candidate, marked.mark)),
            );
        }
    }
    let prober = session.prober();
    for (candidate, mark) in marks {
        prober.ledger.mark(stage, candidate, mark);
    }
}

/// A value as a mark names it. Declared axes may have the same values, so theirs come with the axis's name.
fn mark_name(track: &Track, value: &str) -> String {
    match track.axis {
        Axis::Declared(_) => track.axis.as_end(value),
        _ => value.to_string(),
    }
}

/// The value that a mark's name means on a track, or nothing if it is of another axis.
fn value_in<'n>(name: &'n str, track: &Track) -> &'n str {
    name.strip_prefix(&mark_name(track, "")).unwrap_or("")
}

/// Builds a candidate, and runs the named tests there for the person to look at. Says whether it is ready
/// to be judged. One that does not build is marked as skipped.
pub(super) fn present(session: &mut Session, candidate: Candidate) -> Result<bool> {
    let grid = session.grid();
    let request = &session.record().request;
    let configuration = grid.configuration(candidate);
    let name = mark_name(&grid.tracks[0], grid.value(candidate, 0));
    let has_command = request
        .bare_command()
        .is_some_and(|command| command.test.is_some());
    let has_tests = has_command || !request.selection.names.is_empty();
    let order = if has_tests {
        Order::new(
            configuration.clone(),
            Wanted::Selected(request.selection.clone(), 1),
        )
    } else {
        Order::single(configuration.clone(), BUILD_TEST)
    };
    let evaluations = session.engine_mut().execute(vec![order])?;
    let is_unbuilt =
        |outcome| outcome == Outcome::BuildFail || (!has_tests && outcome != Outcome::Pass);
    if evaluations
        .iter()
        .any(|evaluation| is_unbuilt(evaluation.attempt.outcome))
    {
        session
            .engine()
            .workspace
            .note(format!("{} does not build, and is skipped", short(&name)));
        session.record_mut().marks.push(Marked {
            candidate: name,
            mark: Mark::Skip,
        });
        return Ok(false);
    }
    let prepared = session.engine().evaluator.prepare(&configuration)?;
    let folder = prepared.working_folder(&prepared.shared_tree());
    session.record_mut().current = Some((name, folder));
    session.record_mut().state = State::Waiting;
    Ok(true)
}

/// Marks a candidate, by default the current one. With no mark it withdraws one, by default the last.
pub fn mark(session: &mut Session, mark: Option<Mark>, word: Option<&str>) -> Result<()> {
    let record = session.record();
    if !record.request.is_manual() && matches!(mark, Some(Mark::Good | Mark::Bad)) {
        let message = format!(
            "bisection {} runs its tests itself, so it takes only `mark skip`",
            record.id
        );
        return Err(Error::input(message).hint("`start --manual` begins one that you judge"));
    }
    let candidate = match (word, mark) {
        (Some(word), _) => candidate_named(session, word)?,
        (None, Some(_)) => {
            let waiting = record.current.as_ref().map(|(name, _)| name.clone());
            waiting.ok_or_else(|| {
                Error::input("no candidate is waiting to be judged").hint("name one")
            })?
        }
        (None, None) => {
            let last = record.marks.last().map(|marked| marked.candidate.clone());
            last.ok_or_else(|| Error::input("there is no mark to withdraw"))?
        }
    };
    let record = session.record_mut();
    let was_marked = record
        .marks
        .iter()
        .any(|marked| marked.candidate == candidate);
    if mark.is_none() && !was_marked {
        return Err(Error::input(format!(
            "{} has no mark to withdraw",
            short(&candidate)
        )));
    }
    record.marks.retain(|marked| marked.candidate != candidate);
    record
        .marks
        .extend(mark.map(|mark| Marked { candidate, mark }));
    record.findings.clear();
    record.notes.clear();
    record.phase = Phase::Locating;
    session.save()
}

/// The name of the candidate that a user's word means.
fn candidate_named(session: &Session, word: &str) -> Result<String> {
    for track in &session.grid().tracks {
        let bare = word.strip_prefix(&track.axis.as_end("")).unwrap_or(word);
        let value = match (&track.repo, &track.axis) {
            (Some(repo), _) => repo.resolve(bare),
            (None, Axis::Rocm) => session
                .engine()
                .installs()
                .one(bare)
                .ok()
                .map(|install| install.name.clone()),
            (None, _) => Some(bare.to_string()),
        };
        if let Some(value) = value.filter(|value| track.position_of(value).is_some()) {
            return Ok(mark_name(track, &value));
        }
    }
    Err(Error::input(format!(
        "{word} is not between the ends of bisection {}",
        session.record().id
    ))
    .hint("name an install, a commit, or an axis's value such as block=64"))
}
