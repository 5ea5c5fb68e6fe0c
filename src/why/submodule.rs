//! The stage below a commit that moves submodules: the commit in one of them. The submodules are the axes
//! of a search like the first, so they move together by date where they build only together.

use std::rc::Rc;

use itertools::Itertools;

use super::asking::{ask, cause_of, open};
use super::stop::{Staged, impossible};
use super::subject::Subject;
use crate::bisect::{Grid, Place, Prober, Purpose, Track};
use crate::model::{Axis, Cause, Commits, Details, Ends, Found, Step, Verdict};
use crate::project::revisions::{enter_submodule, submodule};
use crate::search::{Candidate, Note, search_space};
use crate::vcs::Repo;

/// The commits that each of the submodules at `paths` gains with the subject's commit.
pub fn tracks(project: &Repo, subject: &Subject, paths: &[String]) -> Staged<Vec<Track>> {
    let track = |path: &String| {
        let commits = [&subject.before, &subject.after]
            .into_iter()
            .filter_map(|side| side.commit.clone());
        let mut ends = Ends {
            commits: commits.collect(),
            ..Ends::default()
        };
        enter_submodule(&mut ends, project, path)?;
        let repo = Rc::new(submodule(project, path)?);
        let place = Place::Submodule(path.clone());
        Track::of_commits(
            Axis::Declared(path.clone()),
            place,
            repo,
            [&ends.commits[0], &ends.commits[1]],
            &ends,
        )
    };
    paths
        .iter()
        .map(|path| track(path).map_err(impossible))
        .collect()
}

/// One cause for each commit that is to blame.
pub fn search_submodules(
    prober: &mut Prober,
    subject: &Subject,
    tracks: Vec<Track>,
) -> Staged<Vec<Cause>> {
    let grid = Grid::new(tracks, subject.after.clone());
    let mut stage = open(prober, subject, &grid, grid.ends())?;
    let ruling = ask(prober, &mut stage, Purpose::Convict, &|search| {
        search_space(search, &grid)
    })?;
    let mut causes = Vec::new();
    for answer in ruling.found() {
        if !answer.verdict.blames() {
            let mut cause = cause_of(
                prober,
                &stage,
                &ruling,
                answer,
                Step::Submodule.into(),
                Vec::new(),
            );
            if answer.verdict == Verdict::Inconclusive {
                cause.notes.push(
                    "their commits cannot be tested with the rest held at the culprit".into(),
                );
            } else {
                cause.found = Found::NotThere;
                cause
                    .notes
                    .push("moving the submodules back does not undo the change".into());
            }
            causes.push(cause);
            continue;
        }
        let is_by_date = answer.notes.contains(&Note::ByDate);
        let track_of = |suspect: Candidate| match grid.step_by_date(suspect) {
            Some(spot) if is_by_date => spot.track,
            _ => answer.axis,
        };
        // A range by date may span several submodules, and then names none.
        let mut tracks = answer.suspects.iter().map(|&suspect| track_of(suspect));
        let only_track = tracks.all_equal_value().ok();
        let mut commits = Commits {
            repository: only_track.map(|track| grid.tracks[track].axis.to_string()),
            subjects: Vec::new(),
        };
        let mut ids = Vec::new();
        for &suspect in &answer.suspects {
            let id = grid.value(suspect, track_of(suspect));
            let repo = grid.tracks[track_of(suspect)].repo.as_ref();
            commits
                .subjects
                .push(repo.and_then(|repo| repo.subject(id)).unwrap_or_default());
            ids.push(id.to_string());
        }
        let mut cause = cause_of(
            prober,
            &stage,
            &ruling,
            answer,
            Details::Submodule(commits),
            ids,
        );
        if is_by_date {
            cause.notes.push("the submodules could not be searched one at a time, so they were moved together, by date".into());
        }
        causes.push(cause);
    }
    Ok(causes)
}
