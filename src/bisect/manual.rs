//! Bisection by hand: each candidate is built, and a person says whether it is good.

use super::Bisector;
use super::stage::{Dimension, Stage};
use crate::evaluate::{BUILD_TEST, Order, Wanted};
use crate::model::text::short;
use crate::model::{Axis, Error, Mark, Marked, Outcome, Result, State};
use crate::project::revisions::commit_of;
use crate::search::{Candidate, Demand};

pub(super) const TEST: &str = "(by hand)";

impl Bisector<'_> {
    fn axis(&self) -> Axis {
        self.grid.space.routes()[0].axis
    }

    /// Lays the marks over a stage's evidence. By hand, the ends are taken as given.
    pub(super) fn apply_marks(&self, stage: &mut Stage) {
        let mut marks = Vec::new();
        if self.record.request.is_manual() {
            let (good, bad) = self.healthy_and_sick_ends();
            marks.extend([(good, Mark::Good), (bad, Mark::Bad)]);
        }
        for marked in &self.record.marks {
            for route in self.grid.space.routes() {
                let is_meant = |&&candidate: &&Candidate| {
                    self.grid.name(candidate, route.axis).as_ref() == Some(&marked.candidate)
                };
                marks.extend(
                    route
                        .line
                        .candidates
                        .iter()
                        .find(is_meant)
                        .map(|&candidate| (candidate, marked.mark)),
                );
            }
        }
        for (candidate, mark) in marks {
            stage
                .evidence
                .by_test
                .values_mut()
                .for_each(|evidence| evidence.mark(candidate, mark));
        }
    }

    /// Builds a candidate, and runs the named tests there for the person to look at.
    /// Says whether it is ready to be judged; one that does not build is skipped.
    pub(super) fn present(&mut self, candidate: Candidate) -> Result<bool> {
        let request = &self.record.request;
        let configuration = self.grid.configuration(candidate);
        let name = self.grid.name(candidate, self.axis()).unwrap_or_default();
        let has_tests = request
            .bare_command()
            .is_some_and(|command| command.test.is_some())
            || !request.selection.names.is_empty();
        let order = if has_tests {
            Order::new(
                configuration.clone(),
                Wanted::Selected(request.selection.clone(), 1),
            )
        } else {
            Order::single(configuration.clone(), BUILD_TEST)
        };
        let is_unbuilt =
            |outcome| outcome == Outcome::BuildFail || (!has_tests && outcome != Outcome::Pass);
        if self
            .engine
            .execute(vec![order])?
            .iter()
            .any(|evaluation| is_unbuilt(evaluation.attempt.outcome))
        {
            self.engine
                .workspace
                .note(format!("{} does not build, and is skipped", short(&name)));
            self.record.marks.push(Marked {
                candidate: name,
                mark: Mark::Skip,
            });
            return Ok(false);
        }
        let prepared = self.engine.evaluator.prepare(&configuration)?;
        self.record.current = Some((
            name,
            prepared.working_folder(&prepared.tree(None, Demand::Any)),
        ));
        self.record.state = State::Waiting;
        Ok(true)
    }

    /// Marks a candidate, by default the current one. With no mark, withdraws one, by default the last.
    pub fn mark(&mut self, mark: Option<Mark>, word: Option<&str>) -> Result<()> {
        let is_skip_or_undo = mark.is_none_or(|mark| mark == Mark::Skip);
        if !self.record.request.is_manual() && !is_skip_or_undo {
            return Err(Error::input(format!(
                "bisection {} runs its tests itself, so it takes only `mark skip`",
                self.record.id
            ))
            .hint("`start --manual` begins one that you judge"));
        }
        let candidate = match (word, mark) {
            (Some(word), _) => self.candidate(word)?,
            (None, Some(_)) => {
                self.record
                    .current
                    .clone()
                    .ok_or_else(|| {
                        Error::input("no candidate is waiting to be judged").hint("name one")
                    })?
                    .0
            }
            (None, None) => self
                .record
                .marks
                .last()
                .ok_or_else(|| Error::input("there is no mark to withdraw"))?
                .candidate
                .clone(),
        };
        let before = self.record.marks.len();
        self.record
            .marks
            .retain(|marked| marked.candidate != candidate);
        if mark.is_none() && self.record.marks.len() == before {
            return Err(Error::input(format!(
                "{} has no mark to withdraw",
                short(&candidate)
            )));
        }
        self.record
            .marks
            .extend(mark.map(|mark| Marked { candidate, mark }));
        self.record.findings.clear();
        self.record.notes.clear();
        self.record.stage = None;
        self.save()
    }

    fn candidate(&self, word: &str) -> Result<String> {
        let install = self
            .engine
            .installs()
            .one(word.trim_start_matches("rocm:"))
            .map(|install| install.name.clone());
        let name = match install {
            Ok(name) if self.grid.toolchains.len() > 1 => name,
            Err(error) if self.grid.commits.len() == 1 => return Err(error),
            _ => commit_of(self.grid.repo.as_deref(), word.trim_start_matches("git:"))?,
        };
        let is_inside = self
            .grid
            .toolchains
            .iter()
            .map(|toolchain| &toolchain.install)
            .chain(&self.grid.commits)
            .flatten()
            .any(|own| *own == name);
        if is_inside {
            Ok(name)
        } else {
            Err(Error::input(format!(
                "{word} is not between the ends of bisection {}",
                self.record.id
            )))
        }
    }
}
