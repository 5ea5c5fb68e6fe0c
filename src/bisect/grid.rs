//! The first stage's dimension: the installs and the commits between the ends that the user named.

use camino::Utf8PathBuf;
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use itertools::Itertools;

use super::stage::Dimension;
use crate::engine::Engine;
use crate::model::text::short;
use crate::model::{Axis, Configuration, Ends, Error, Pin, Result, Toolchain};
use crate::project::revisions::submodule;
use crate::search::{Candidate, Graph, Line, Route, Space};
use crate::vcs::Repo;

/// A commit that changes a test's own files is thought so many times as likely to be the culprit as another.
const WEIGHT_OF_OWN_FILES: f64 = 4.0;

/// Candidates are numbered install by install, and within one, commit by commit.
pub struct Grid {
    pub toolchains: Vec<Toolchain>,
    /// One `None` stands for the source as `base` has it.
    pub commits: Vec<Option<String>>,
    pub space: Space,
    /// The repository that the commits are of, which may be a submodule.
    pub repo: Option<Rc<Repo>>,
    /// The path of that submodule.
    submodule: Option<String>,
    /// All that does not vary.
    base: Configuration,
    positions: HashMap<String, usize>,
    reverts: RefCell<HashMap<Candidate, Vec<Candidate>>>,
}

impl Grid {
    /// `own_files` are those that the hunted tests name, as paths in the repository.
    pub fn new(
        engine: &Engine,
        ends: &Ends,
        own_files: &[Utf8PathBuf],
        mut base: Configuration,
    ) -> Result<Self> {
        let toolchain = |name: &String| Ok(engine.evaluator.toolchains.install(name)?.toolchain());
        let mut toolchains: Vec<Toolchain> =
            ends.installs.iter().map(toolchain).collect::<Result<_>>()?;
        if toolchains.is_empty() {
            toolchains.push(Toolchain::default());
        }
        let mut repo = engine.workspace.source.repo.clone();
        let no_repository = || Error::input("the source is no longer a git repository");
        if let Some(range) = &ends.submodule {
            repo = Some(Rc::new(submodule(
                &*repo.ok_or_else(no_repository)?,
                &range.path,
            )?));
            base.commit = Some(range.new.clone());
        }
        let present: Vec<bool> = toolchains
            .iter()
            .map(|toolchain| engine.evaluator.toolchains.is_present(toolchain))
            .collect();
        let (commits, space) = match &ends.commits[..] {
            [old, new] => over_commits(
                repo.as_deref().ok_or_else(no_repository)?,
                [old, new],
                ends,
                own_files,
                &present,
            )?,
            held => (
                vec![held.first().cloned()],
                Space::Single(Box::new(over_installs(&present, 1, 0))),
            ),
        };
        let ids = commits
            .iter()
            .map(|commit| commit.clone().or(base.commit.clone()).unwrap_or_default());
        Ok(Self {
            positions: ids.zip(0..).collect(),
            submodule: ends.submodule.as_ref().map(|range| range.path.clone()),
            reverts: RefCell::default(),
            toolchains,
            commits,
            space,
            repo,
            base,
        })
    }

    pub fn toolchain(&self, candidate: Candidate) -> &Toolchain {
        &self.toolchains[candidate.0 / self.commits.len()]
    }

    pub fn commit(&self, candidate: Candidate) -> Option<&String> {
        self.commits[candidate.0 % self.commits.len()].as_ref()
    }

    /// A candidate's name on an axis.
    pub fn name(&self, candidate: Candidate, axis: Axis) -> Option<String> {
        match axis {
            Axis::Rocm => self.toolchain(candidate).install.clone(),
            Axis::Commit => self.commit(candidate).cloned(),
        }
    }

    /// The candidate of an install and a commit. An axis that does not vary needs no name.
    pub fn named(&self, install: Option<&str>, commit: Option<&str>) -> Option<Candidate> {
        let is_meant = |toolchain: &Toolchain| {
            self.toolchains.len() == 1 || toolchain.install.as_deref() == install
        };
        let commit = if self.commits.len() == 1 {
            0
        } else {
            *self.positions.get(commit?)?
        };
        Some(Candidate(
            self.toolchains.iter().position(is_meant)? * self.commits.len() + commit,
        ))
    }
}

impl Dimension for Grid {
    fn configuration(&self, candidate: Candidate) -> Configuration {
        let mut configuration = Configuration {
            toolchain: self.toolchain(candidate).clone(),
            ..self.base.clone()
        };
        if let Some(commit) = self.commit(candidate).cloned() {
            configuration.dirty = false;
            match self.submodule.clone() {
                Some(path) => configuration.submodule = Some(Pin { path, commit }),
                None => configuration.commit = Some(commit),
            }
        }
        configuration
    }

    fn candidate_of(&self, configuration: &Configuration) -> Option<Candidate> {
        let install = self
            .toolchains
            .iter()
            .position(|toolchain| *toolchain == configuration.toolchain)?;
        let commit = self
            .positions
            .get(configuration.innermost_commit().map_or("", String::as_str))?;
        (!configuration.is_mixed()).then_some(Candidate(install * self.commits.len() + commit))
    }

    fn reverts_of(&self, candidate: Candidate) -> Vec<Candidate> {
        let end = self.commit(self.space.ends().1);
        let (Some(repo), Some(commit), Some(end)) = (&self.repo, self.commit(candidate), end)
        else {
            return Vec::new();
        };
        let install = self.toolchain(candidate).install.as_deref();
        // A search along the first parents sees a revert on a branch only once that is merged.
        let coarse = self
            .space
            .routes()
            .into_iter()
            .rfind(|route| route.axis == Axis::Commit)
            .and_then(|route| route.coarse.as_ref());
        let mainline = coarse
            .iter()
            .flat_map(|line| &line.candidates)
            .filter_map(|&own| self.commit(own))
            .collect_vec();
        let merged = |revert: &String| {
            mainline
                .get(mainline.partition_point(|own| !repo.contains(own, revert)))
                .map(|own| own.to_string())
        };
        let find = || {
            let reverts = repo
                .reverts_of(commit, end)
                .into_iter()
                .flat_map(|revert| [merged(&revert), Some(revert)])
                .flatten();
            reverts
                .unique()
                .filter_map(|id| self.named(install, Some(&id)))
                .collect()
        };
        self.reverts
            .borrow_mut()
            .entry(candidate)
            .or_insert_with(find)
            .clone()
    }

    /// By all that varies in this bisection.
    fn describe(&self, candidate: Candidate) -> String {
        let mut parts = Vec::new();
        if self.commits.len() > 1 {
            parts.extend(self.commit(candidate).map(|id| short(id).to_string()));
        }
        if self.toolchains.len() > 1 {
            parts.push(format!("ROCm {}", self.toolchain(candidate)));
        }
        parts.iter().join(" on ")
    }
}

/// The chain of installs at one commit. `present` says of each install whether it needs no fetch.
fn over_installs(present: &[bool], commits: usize, commit: usize) -> Route {
    let chain = |installs: Vec<usize>| {
        Line::chain(
            installs
                .into_iter()
                .map(|install| Candidate(install * commits + commit))
                .collect(),
        )
    };
    let line = chain((0..present.len()).collect());
    let at_hand = (0..present.len())
        .filter(|&at| present[at] || at == 0 || at + 1 == present.len())
        .collect_vec();
    let coarse = (2 < at_hand.len() && at_hand.len() < present.len()).then(|| chain(at_hand));
    Route {
        axis: Axis::Rocm,
        named_old: line.old_end(),
        line,
        coarse,
    }
}

/// The commits between two ends, and the space over them and the installs.
fn over_commits(
    repo: &Repo,
    [old, new]: [&String; 2],
    ends: &Ends,
    own_files: &[Utf8PathBuf],
    present: &[bool],
) -> Result<(Vec<Option<String>>, Space)> {
    let history = repo.history(old, new, ends.first_parent, &ends.paths)?;
    let mut graph = Graph::new(history.parents, history.base);
    if let Some(touching) = &history.touching {
        graph.favour(|node| touching.contains(&history.commits[node]));
    } else if !own_files.is_empty() && ends.submodule.is_none() {
        let touching = repo.touching(
            &history.commits[history.base],
            new,
            ends.first_parent,
            own_files,
        )?;
        graph.weigh(|node| {
            if touching.contains(&history.commits[node]) {
                WEIGHT_OF_OWN_FILES
            } else {
                1.0
            }
        });
    }
    let mut commits = history.commits;
    let last = graph.new_end();
    // An old end on a branch of its own is no part of the graph, and comes after it.
    let named = if commits[history.base] == *old {
        history.base
    } else {
        commits.len()
    };
    if named == commits.len() {
        commits.push(old.clone());
    }
    let count = commits.len();
    let at_install = |install: usize| {
        let line = Line::new(
            graph.clone(),
            (0..=last)
                .map(|commit| Candidate(install * count + commit))
                .collect(),
        );
        Route {
            axis: Axis::Commit,
            named_old: Candidate(install * count + named),
            coarse: line.first_parents(),
            line,
        }
    };
    let space = match present.len() - 1 {
        0 => Space::Single(Box::new(at_install(0))),
        newest => Space::Crossed {
            installs: Box::new([named, last].map(|commit| over_installs(present, count, commit))),
            commits: Box::new([0, newest].map(at_install)),
        },
    };
    Ok((commits.into_iter().map(Some).collect(), space))
}
