//! The candidates between the ends that the user named: one line, or two axes that both moved.

use std::ops::ControlFlow::Continue;

use super::line::{Candidate, Line};
use super::test_search::{Progress, TestSearch};
use super::trial::{Answer, Note};
use crate::model::{Axis, Blame, Verdict};

/// One axis, with the other held still.
pub struct Route {
    pub axis: Axis,
    pub line: Line,
    /// The old end as it was named. The line starts at the merge base, which may differ.
    pub named_old: Candidate,
    /// A chain through the line that is searched first: the installs that need no fetch, or the first parents.
    pub coarse: Option<Line>,
}

pub enum Space {
    Single(Box<Route>),
    /// Both axes changed. Each has a route with the other at its old end, then at its new end.
    Crossed {
        installs: Box<[Route; 2]>,
        commits: Box<[Route; 2]>,
    },
}

impl Space {
    /// The older end first.
    pub fn ends(&self) -> (Candidate, Candidate) {
        match self {
            Self::Single(route) => (route.named_old, route.line.new_end()),
            Self::Crossed { installs, .. } => (installs[0].named_old, installs[1].line.new_end()),
        }
    }

    pub fn routes(&self) -> Vec<&Route> {
        match self {
            Self::Single(route) => vec![route],
            Self::Crossed { installs, commits } => installs.iter().chain(commits.iter()).collect(),
        }
    }
}

impl TestSearch<'_> {
    /// Every change in the space. Never empty: an answer that blames nothing says why.
    pub fn search_space(&self, space: &Space) -> Progress<Vec<Answer>> {
        match space {
            Space::Single(route) => self.along(route),
            Space::Crossed { .. } => self.across(&space.routes()),
        }
    }

    pub fn along(&self, route: &Route) -> Progress<Vec<Answer>> {
        let base = route.line.old_end();
        let new = route.line.new_end();
        if route.named_old == base {
            return self.changes_from_first_build(route);
        }
        let ends = self.changes(&Line::chain(vec![route.named_old, new]))?;
        if self.is_stopped_by_build_of(route.named_old, &ends[0]) {
            return self.changes_without(route.named_old, route);
        }
        if !ends[0].verdict.blames() {
            return Continue(ends);
        }
        let answers = self.changes_from_first_build(route)?;
        if matches!(
            answers[0].verdict,
            Verdict::NoChange | Verdict::NotReproduced
        ) {
            let unsure = Answer::new(Verdict::Inconclusive, route.named_old, new);
            return Continue(vec![
                unsure
                    .resting_on(base, true)
                    .noting(Note::BaseChanged(base)),
            ]);
        }
        Continue(answers)
    }

    /// Tests the two corners where only one axis has moved, and searches the axis that they blame.
    fn across(&self, routes: &[&Route]) -> Progress<Vec<Answer>> {
        let (old, new) = self.ends;
        let ends = self.changes(&Line::chain(vec![old, new]))?;
        if self.is_stopped_by_build_of(old, &ends[0]) {
            // The new install builds the new code, so its commits are where a first build is sure to be.
            let answers = self.changes_without(old, routes[3])?;
            return Continue(
                answers
                    .into_iter()
                    .map(|answer| Answer { route: 3, ..answer })
                    .collect(),
            );
        }
        if !ends[0].verdict.blames() {
            return Continue(ends);
        }
        let by_rocm = self.has_changed(old, routes[0].line.new_end(), new)?;
        let by_code = self.has_changed(old, routes[2].line.new_end(), new)?;
        let (blame, chosen): (_, &[usize]) = match (by_rocm, by_code) {
            (Some(true), Some(true)) => (Some(Blame::Either), &[0, 2]),
            (Some(true), _) => (Some(Blame::Rocm), &[0]),
            (_, Some(true)) => (Some(Blame::Code), &[2]),
            (Some(false), Some(false)) => (Some(Blame::Together), &[1, 3]),
            (Some(false), None) => (None, &[3]),
            (None, Some(false)) => (None, &[1]),
            (None, None) => {
                let unsure = Answer::new(Verdict::Inconclusive, old, new);
                return Continue(vec![unsure.noting(Note::CornersUntestable)]);
            }
        };
        let mut answers = Vec::new();
        for &route in chosen {
            let found = self.along(routes[route])?;
            answers.extend(found.into_iter().map(|answer| Answer {
                route,
                blame,
                ..answer
            }));
        }
        Continue(answers)
    }
}
