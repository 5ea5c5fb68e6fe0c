//! One test's whole hunt, made of searches: the ends, the crossed corners, the line, the halves.
//!
//! Every function here starts again from the trials, and returns early with a [`Wish`] as soon
//! as it lacks one. So there is no state to save, and resuming is reloading trials.

use std::collections::BTreeMap;

use super::line::{Line, Point};
use super::{Conclusion, Costs, Doubt, Observation, Policy, Probe, Search, Step, Wish};
use crate::model::{Axis, Blame, Failure, Outcome, Side, Threshold, Verdict};

/// What a hunt needs to know of an attempt.
#[derive(Clone, Debug)]
pub struct Trial {
    pub outcome: Outcome,
    pub failure: Option<Failure>,
    /// Whether the user's pattern, if there is one, is found in it.
    pub matches: bool,
    /// Whether it got past its build, whatever the machine then made of it.
    pub built: bool,
    /// The hunted metric, signed so that more is worse.
    pub value: Option<f64>,
    pub round: i64,
}

pub type Trials = BTreeMap<Point, Vec<Trial>>;

#[derive(Clone, Copy, Debug)]
pub enum Target {
    /// The kinds of failure seen at the failing end.
    SameKind,
    AnyFailure,
    /// An `exact` metric comes out of the build, and is measured once.
    Metric {
        exact: bool,
        threshold: Option<Threshold>,
    },
}

/// One axis, with the other held still.
pub struct Route {
    pub axis: Axis,
    pub line: Line,
    /// The old end as it was named. The line starts at the merge base, which may differ.
    pub named_old: Point,
}

pub enum Course {
    Single(Route),
    /// Both axes changed. Each has a route with the other at its old end, then at its new end.
    Crossed {
        installs: Box<[Route; 2]>,
        commits: Box<[Route; 2]>,
    },
}

impl Course {
    pub fn ends(&self) -> (Point, Point) {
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

#[derive(Clone, Debug, PartialEq)]
pub enum Note {
    EndUntestable(Point),
    Contradiction(Point),
    Unsettled,
    OutOfBudget,
    /// The first point shows an earlier change, which is undone by the second.
    Episode(Point, Point),
    /// The merge base already behaves like the new end.
    BaseChanged(Point),
    /// The smallest step of the metric that would have been seen.
    Resolution(f64),
    /// The metric differs between the ends, but not between any two neighbours.
    Gradual,
    /// Neither crossed corner could be tested.
    CornersUntestable,
    /// This mix of two installs could not be tested.
    NotCrossed(Point),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Answer {
    pub verdict: Verdict,
    /// An index into [`Course::routes`].
    pub route: usize,
    /// The probed points on either side of the change, or else the ends.
    pub before: Point,
    pub after: Point,
    pub suspects: Vec<Point>,
    pub confidence: Option<f64>,
    pub blame: Option<Blame>,
    pub side: Option<Side>,
    /// Where the failing end's own signature began.
    pub later: Option<(Vec<Point>, String)>,
    pub notes: Vec<Note>,
}

impl Answer {
    pub fn new(verdict: Verdict, before: Point, after: Point) -> Self {
        Self {
            verdict,
            route: 0,
            before,
            after,
            suspects: Vec::new(),
            confidence: None,
            blame: None,
            side: None,
            later: None,
            notes: Vec::new(),
        }
    }

    pub fn noting(mut self, note: Note) -> Self {
        self.notes.push(note);
        self
    }
}

/// A result, or the probes that must come first.
pub type Pending<T> = Result<T, Wish<Point>>;

#[derive(Clone, Copy)]
pub struct Hunt<'a> {
    pub trials: &'a Trials,
    /// The ends as the user named them, the older first.
    pub ends: (Point, Point),
    pub target: Target,
    pub policy: Policy,
    pub costs: Costs,
    pub is_built: &'a dyn Fn(Point) -> bool,
    pub width: usize,
}

impl Hunt<'_> {
    /// Follows the course to its answers. With `isolate`, crosses the installs at each boundary.
    pub fn follow(&self, course: &Course, isolate: bool) -> Pending<Vec<Answer>> {
        let mut answers = match course {
            Course::Single(route) => self.along(route)?,
            Course::Crossed { .. } => self.across(&course.routes())?,
        };
        for answer in &mut answers {
            if isolate && answer.verdict.blames() && answer.before.install != answer.after.install {
                self.isolate(answer)?;
            }
        }
        Ok(answers)
    }

    pub(super) fn at(&self, point: Point) -> &[Trial] {
        self.trials.get(&point).map_or(&[], Vec::as_slice)
    }

    /// Every change on the line. Never empty: an answer that blames nothing says why.
    pub(super) fn changes(&self, line: &Line) -> Pending<Vec<Answer>> {
        match self.target {
            Target::Metric { .. } => self.steps(line),
            _ => Ok(vec![self.failure_change(line)?]),
        }
    }

    fn along(&self, route: &Route) -> Pending<Vec<Answer>> {
        let (base, new) = (route.line.old_end(), route.line.new_end());
        if route.named_old == base {
            return self.changes(&route.line);
        }
        let ends = self.changes(&Line::chain(vec![route.named_old, new]))?;
        if !ends[0].verdict.blames() {
            return Ok(ends);
        }
        let changed =
            Answer::new(Verdict::Inconclusive, route.named_old, new).noting(Note::BaseChanged(base));
        let answers = self.changes(&route.line)?;
        let alike = matches!(answers[0].verdict, Verdict::NoChange | Verdict::NotReproduced);
        Ok(if alike { vec![changed] } else { answers })
    }

    /// Whether `middle` behaves like `after` and unlike `before`. `None` if that cannot be told.
    fn has_changed(&self, before: Point, middle: Point, after: Point) -> Pending<Option<bool>> {
        let answers = self.changes(&Line::chain(vec![before, middle, after]))?;
        Ok((answers[0].verdict == Verdict::Culprit).then(|| answers[0].suspects == [middle]))
    }

    fn across(&self, routes: &[&Route]) -> Pending<Vec<Answer>> {
        let (old, new) = self.ends;
        let ends = self.changes(&Line::chain(vec![old, new]))?;
        if !ends[0].verdict.blames() {
            return Ok(ends);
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
                return Ok(vec![
                    Answer::new(Verdict::Inconclusive, old, new).noting(Note::CornersUntestable),
                ]);
            }
        };
        let mut answers = Vec::new();
        for &route in chosen {
            let found = self.along(routes[route])?;
            answers.extend(found.into_iter().map(|answer| Answer { route, blame, ..answer }));
        }
        Ok(answers)
    }

    fn isolate(&self, answer: &mut Answer) -> Pending<()> {
        let (before, after) = (answer.before, answer.after);
        if self.is_about_builds() {
            answer.side = Some(Side::Compiler);
            return Ok(());
        }
        let mut changed = Vec::new();
        for mix in [Point { runtime: after.install, ..before }, Point { runtime: before.install, ..after }] {
            match self.has_changed(before, mix, after)? {
                Some(has) => changed.push(has),
                None => answer.notes.push(Note::NotCrossed(mix)),
            }
        }
        answer.side = match changed[..] {
            [true, false] => Some(Side::Runtime),
            [false, true] => Some(Side::Compiler),
            [_, _] => Some(Side::Both),
            _ => None,
        };
        Ok(())
    }

    /// One search of the line, over what `observe` makes of each point's trials.
    pub(super) fn search(
        &self,
        line: &Line,
        policy: &Policy,
        observe: impl Fn(&[Trial]) -> Vec<(super::Seen, i64)>,
    ) -> Pending<Answer> {
        let mut observations = Vec::new();
        for (&point, trials) in self.trials {
            if let Some(node) = line.node(point) {
                let seen = observe(trials).into_iter();
                observations.extend(seen.map(|(seen, round)| Observation { node, seen, round }));
            }
        }
        let is_built = |node: usize| (self.is_built)(line.points[node]);
        let search = Search { graph: &line.graph, policy, costs: self.costs, is_built: &is_built };
        let conclusion = match search.next(&observations, self.width) {
            Step::Done(conclusion) => conclusion,
            Step::Probe(wish) => {
                let place = |probe: Probe<usize>| self.probe(line.points[probe.at], probe.runs);
                let probes = wish.probes.into_iter().map(place).collect();
                return Err(Wish { probes, suspects: line.points_of(&wish.suspects) });
            }
        };
        let at_ends = |verdict| Answer::new(verdict, line.old_end(), line.new_end());
        let unsure = at_ends(Verdict::Inconclusive);
        Ok(match conclusion {
            Conclusion::NotReproduced => at_ends(Verdict::NotReproduced),
            Conclusion::NoChange => at_ends(Verdict::NoChange),
            Conclusion::Inconclusive(Doubt::EndUntestable(node)) => {
                unsure.noting(Note::EndUntestable(line.points[node]))
            }
            Conclusion::Inconclusive(Doubt::Contradiction(node)) => {
                unsure.noting(Note::Contradiction(line.points[node]))
            }
            Conclusion::Inconclusive(Doubt::Unsettled(nodes)) => {
                Answer { suspects: line.points_of(&nodes), ..unsure.noting(Note::Unsettled) }
            }
            Conclusion::Located(located) => {
                let verdict =
                    if located.suspects == [located.after] { Verdict::Culprit } else { Verdict::Range };
                let episode =
                    located.episode.map(|(from, to)| Note::Episode(line.points[from], line.points[to]));
                Answer {
                    suspects: line.points_of(&located.suspects),
                    confidence: Some(located.confidence),
                    notes: Vec::from_iter(episode),
                    ..Answer::new(verdict, line.points[located.before], line.points[located.after])
                }
            }
        })
    }

    pub(super) fn probe(&self, at: Point, runs: u32) -> Probe<Point> {
        Probe { at, runs, builds: !(self.is_built)(at) }
    }
}
