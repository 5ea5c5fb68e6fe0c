//! The installs and commits of one bisection, and the course over them.

use std::collections::HashMap;

use crate::engine::{Config, Lab};
use crate::model::text::short;
use crate::model::{Axis, Context, Error, Request, Result};
use crate::search::{Course, Graph, Line, Point, Route};

pub struct Field {
    pub installs: Vec<Option<String>>,
    /// `None` is the working tree.
    pub commits: Vec<Option<String>>,
    pub course: Course,
    positions: HashMap<String, usize>,
    arch: String,
    variant: Option<String>,
}

impl Field {
    pub fn new(lab: &Lab, request: &Request) -> Result<Self> {
        let mut installs: Vec<Option<String>> = request.installs.iter().cloned().map(Some).collect();
        installs.resize(installs.len().max(1), None);
        let over_installs = |commit| {
            let line = Line::chain((0..installs.len()).map(|install| Point::new(install, commit)).collect());
            Route { axis: Axis::Rocm, named_old: line.old_end(), line }
        };
        let (commits, course) = match &request.commits[..] {
            [old, new] => {
                let repo = lab
                    .source
                    .repo
                    .as_ref()
                    .ok_or_else(|| Error::input("the source is no longer a git repository"))?;
                let history = repo.history(old, new, request.first_parent, &request.paths)?;
                let mut graph = Graph::new(history.parents, history.base);
                if let Some(touching) = &history.touching {
                    graph.favour(|node| touching.contains(&history.commits[node]));
                }
                let (mut commits, last) = (history.commits, graph.new_end());
                let named = if commits[history.base] == *old { history.base } else { commits.len() };
                commits.extend((named == commits.len()).then(|| old.clone()));
                let over_commits = |install| {
                    let line = Line::new(
                        graph.clone(),
                        (0..=last).map(|commit| Point::new(install, commit)).collect(),
                    );
                    Route { axis: Axis::Commit, named_old: Point::new(install, named), line }
                };
                let course = match installs.len() - 1 {
                    0 => Course::Single(over_commits(0)),
                    newest => Course::Crossed {
                        installs: Box::new([over_installs(named), over_installs(last)]),
                        commits: Box::new([over_commits(0), over_commits(newest)]),
                    },
                };
                (commits.into_iter().map(Some).collect(), course)
            }
            held => (vec![held.first().cloned()], Course::Single(over_installs(0))),
        };
        let full = commits
            .iter()
            .map(|commit: &Option<String>| commit.clone().or(lab.source.head.clone()).unwrap_or_default());
        let positions = full.zip(0..).collect();
        Ok(Self {
            installs,
            commits,
            course,
            positions,
            arch: request.arch.clone().unwrap_or_default(),
            variant: request.variant.clone(),
        })
    }

    pub fn config(&self, point: Point) -> Config {
        Config {
            install: self.installs[point.install].clone(),
            runtime: self.installs[point.runtime].clone().filter(|_| point.runtime != point.install),
            commit: self.commits[point.commit].clone(),
            arch: self.arch.clone(),
            variant: self.variant.clone(),
        }
    }

    pub fn point(&self, context: &Context) -> Option<Point> {
        let position = |name: &Option<String>| self.installs.iter().position(|own| own == name);
        let install = position(&context.rocm)?;
        let runtime = if context.runtime.is_some() { position(&context.runtime)? } else { install };
        Some(Point {
            install,
            runtime,
            commit: *self.positions.get(context.commit.as_deref().unwrap_or(""))?,
        })
    }

    /// A point's name on an axis.
    pub fn name(&self, point: Point, axis: Axis) -> Option<String> {
        match axis {
            Axis::Rocm => self.installs[point.install].clone(),
            Axis::Commit => self.commits[point.commit].clone(),
        }
    }

    /// A point's name for people, by all that varies in this bisection.
    pub fn describe(&self, point: Point) -> String {
        let config = self.config(point);
        let install = config.install.filter(|_| self.installs.len() > 1).map(|name| format!("ROCm {name}"));
        let commit = config.commit.filter(|_| self.commits.len() > 1).map(|id| short(&id).to_string());
        let name = [commit, install].into_iter().flatten().collect::<Vec<_>>().join(" on ");
        config
            .runtime
            .map_or(name.clone(), |runtime| format!("the build of {name} on the runtime of {runtime}"))
    }
}
