//! Bisection by hand: each candidate is built, and a person says whether it is good.

use super::Bisector;
use crate::engine::lab::{BUILD_TEST, Order, Want};
use crate::engine::revisions::commit_of;
use crate::model::text::short;
use crate::model::{Axis, Error, Mark, Marked, Outcome, Result, State};
use crate::search::Point;

pub(super) const TEST: &str = "(by hand)";

impl Bisector<'_> {
    fn axis(&self) -> Axis {
        self.field.course.routes()[0].axis
    }

    /// Builds a candidate, and runs the named tests there for the person to look at.
    /// Says whether it is ready to be judged; one that does not build is skipped.
    pub(super) fn present(&mut self, point: Point) -> Result<bool> {
        let (config, request) = (self.field.config(point), &self.record.request);
        let name = self.field.name(point, self.axis()).unwrap_or_default();
        let has_tests = request.command.is_some() || !request.selection.names.is_empty();
        let want = if has_tests {
            Want::Selected(request.selection.clone(), 1)
        } else {
            Want::Named(vec![(BUILD_TEST.into(), 1)])
        };
        let attempts = self.lab.execute(vec![Order { config: config.clone(), want }])?;
        if attempts.iter().any(|attempt| {
            attempt.outcome == Outcome::BuildFail || (!has_tests && attempt.outcome != Outcome::Pass)
        }) {
            self.lab.note(format!("{} does not build, and is skipped", short(&name)));
            self.record.marks.push(Marked { candidate: name, mark: Mark::Skip });
            return Ok(false);
        }
        let stand = self.lab.stand(&config)?;
        self.record.current = Some((name, self.lab.workplace(&self.lab.tree(&stand, None))));
        self.record.state = State::Waiting;
        Ok(true)
    }

    /// Marks a candidate, by default the current one. With no mark, withdraws one, by default the last.
    pub fn mark(&mut self, mark: Option<Mark>, word: Option<&str>) -> Result<()> {
        let is_skip_or_undo = mark.is_none_or(|mark| mark == Mark::Skip);
        if !self.record.request.manual && !is_skip_or_undo {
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
                    .ok_or_else(|| Error::input("no candidate is waiting to be judged").hint("name one"))?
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
        self.record.marks.retain(|marked| marked.candidate != candidate);
        if mark.is_none() && self.record.marks.len() == before {
            return Err(Error::input(format!("{} has no mark to withdraw", short(&candidate))));
        }
        self.record.marks.extend(mark.map(|mark| Marked { candidate, mark }));
        (self.record.findings, self.record.notes) = (Vec::new(), Vec::new());
        self.save()
    }

    fn candidate(&self, word: &str) -> Result<String> {
        let install =
            self.lab.installs.one(word.trim_start_matches("rocm:")).map(|install| install.name.clone());
        let name = match install {
            Ok(name) if self.field.installs.len() > 1 => name,
            Err(error) if self.field.commits.len() == 1 => return Err(error),
            _ => commit_of(self.lab.source.repo.as_ref(), word.trim_start_matches("git:"))?,
        };
        let is_inside =
            self.field.installs.iter().chain(&self.field.commits).flatten().any(|own| *own == name);
        if is_inside {
            Ok(name)
        } else {
            Err(Error::input(format!("{word} is not between the ends of bisection {}", self.record.id)))
        }
    }
}
