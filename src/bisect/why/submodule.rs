//! The stage below a commit that moves submodules: the commit in one of them.

use super::{Staged, Stop, Subject};
use crate::bisect::Bisector;
use crate::bisect::grid::Grid;
use crate::model::{Cause, Ends, ErrorKind, Step, Verdict};
use crate::project::revisions::enter_submodule;

impl Bisector<'_> {
    pub(super) fn search_submodules(&mut self, subject: &Subject) -> Staged<Cause> {
        let Some(repo) = self.engine.workspace.source.repo.clone() else {
            return Err(Stop::Impossible(
                "the source is no longer a git repository".into(),
            ));
        };
        let mut cause = Cause::new(Step::Submodule, Verdict::NoChange, Vec::new());
        for path in &subject.finding.moved_submodules {
            let mut ends = Ends {
                installs: Vec::from_iter(subject.after.toolchain.install.clone()),
                commits: subject
                    .before
                    .commit
                    .iter()
                    .chain(&subject.after.commit)
                    .cloned()
                    .collect(),
                ..Ends::default()
            };
            let grid = enter_submodule(&mut ends, &repo, path)
                .and_then(|()| Grid::new(&self.engine, &ends, &[], subject.after.clone()));
            let grid = match grid {
                Ok(grid) => grid,
                Err(error) if error.kind == ErrorKind::Interrupted => return Err(error.into()),
                Err(error) => {
                    cause.verdict = Verdict::Inconclusive;
                    cause.notes.push(error.with_cure());
                    continue;
                }
            };
            let mut stage = self.stage_below(subject, &grid, grid.space.ends())?;
            let answer = self
                .ask(&mut stage, &|search| search.search_space(&grid.space))?
                .remove(0);
            if answer.verdict.blames() {
                let commits: Vec<String> = answer
                    .suspects
                    .iter()
                    .filter_map(|&suspect| grid.commit(suspect).cloned())
                    .collect();
                let mut found = Cause::new(Step::Submodule, answer.verdict, commits);
                found.confidence = answer.confidence;
                found.source.repository = Some(path.clone());
                found.source.subjects = found
                    .culprits
                    .iter()
                    .filter_map(|id| grid.repo.as_ref()?.subject(id))
                    .collect();
                return Ok(found);
            }
            if answer.verdict == Verdict::Inconclusive {
                cause.verdict = Verdict::Inconclusive;
                cause.notes.push(format!(
                    "the commits of {path} cannot be tested with the rest held at the culprit"
                ));
            } else {
                cause
                    .notes
                    .push(format!("moving {path} back alone does not undo the change"));
            }
        }
        Ok(cause)
    }
}
