//! One axis between two ends: its values, the order among them, and how a value enters a configuration.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use camino::Utf8PathBuf;
use itertools::Itertools;

use crate::model::{Axis, Configuration, Ends, Pin, Result, Toolchain};
use crate::search::Graph;
use crate::vcs::{History, Repo, commits_changing, rewriters_of};

/// Which repository a track's commits are of.
pub enum Place {
    Project,
    /// By its path.
    Submodule(String),
    /// By the name of its axis.
    Axis(String),
}

/// How a value enters a configuration.
enum Entry {
    /// The toolchain at each position.
    Release(Vec<Toolchain>),
    Commit(Place),
    /// The name of an axis that the suite lists the values of.
    Value(String),
}

/// One axis that differs between the ends. Each of its values is known by its position.
pub struct Track {
    pub axis: Axis,
    pub values: Vec<String>,
    /// Its nodes are the positions. An old end on a branch of its own has the position after the last node.
    pub graph: Graph,
    /// The position of the old end as it was named.
    pub named_old: usize,
    /// The positions of the ends and of the releases that need no fetch, which are searched first.
    /// `None` if those are all positions, or the ends alone.
    pub at_hand: Option<Vec<usize>>,
    /// Set where the values are commits.
    pub repo: Option<Rc<Repo>>,
    entry: Entry,
    positions: HashMap<String, usize>,
}

impl Track {
    fn new(axis: Axis, entry: Entry, values: Vec<String>) -> Self {
        Self {
            graph: Graph::chain(values.len()),
            positions: values.iter().cloned().zip(0..).collect(),
            named_old: 0,
            at_hand: None,
            repo: None,
            axis,
            entry,
            values,
        }
    }

    /// Releases of ROCm, oldest first. `is_present` says whether one needs no fetch.
    pub fn of_releases(
        toolchains: Vec<Toolchain>,
        is_present: impl Fn(&Toolchain) -> bool,
    ) -> Self {
        let count = toolchains.len();
        let is_at_hand = |&position: &usize| {
            position == 0 || position + 1 == count || is_present(&toolchains[position])
        };
        let at_hand = (0..count).filter(is_at_hand).collect_vec();
        let names = toolchains.iter().map(ToString::to_string).collect();
        Self {
            at_hand: (3..count).contains(&at_hand.len()).then_some(at_hand),
            ..Self::new(Axis::Rocm, Entry::Release(toolchains), names)
        }
    }

    /// The values of a declared axis, from the old end to the new.
    pub fn of_values(name: &str, values: Vec<String>) -> Self {
        Self::new(
            Axis::Declared(name.into()),
            Entry::Value(name.into()),
            values,
        )
    }

    /// The commits of a repository between two. `ends` says how its history is followed.
    pub fn of_commits(
        axis: Axis,
        place: Place,
        repo: Rc<Repo>,
        [old, new]: [&String; 2],
        ends: &Ends,
    ) -> Result<Self> {
        let paths = ends
            .paths
            .iter()
            .filter(|path| path.starts_with(&repo.root))
            .cloned()
            .collect_vec();
        let history = History::between(&repo, old, new, ends.first_parent, &paths)?;
        let mut graph = Graph::new(history.parents, history.base);
        if let Some(touching) = &history.touching {
            graph.favour(|node| touching.contains(&history.commits[node]));
        }
        let mut commits = history.commits;
        let mut named_old = history.base;
        if commits[history.base] != *old {
            named_old = commits.len();
            commits.push(old.clone());
        }
        Ok(Self {
            graph,
            named_old,
            repo: Some(repo),
            ..Self::new(axis, Entry::Commit(place), commits)
        })
    }

    /// Expects the culprit among the commits that change one of some files, without ruling out the others.
    pub fn favour_changes_to(&mut self, files: &BTreeSet<Utf8PathBuf>) -> Result<()> {
        let Some(repo) = &self.repo else {
            return Ok(());
        };
        let old = &self.values[self.graph.old_end()];
        let changing = commits_changing(repo, old, &self.values[self.graph.new_end()], files)?;
        tracing::debug!(
            commits = changing.len(),
            "favoured: they change what the tests are built from"
        );
        self.graph
            .favour(|node| changing.contains(&self.values[node]));
        Ok(())
    }

    pub fn position_of(&self, value: &str) -> Option<usize> {
        self.positions.get(value).copied()
    }

    /// The position of the value that a configuration has on this axis.
    pub fn position_in(&self, configuration: &Configuration) -> Option<usize> {
        let value = match &self.entry {
            Entry::Release(_) => configuration.toolchain.install.as_ref(),
            Entry::Commit(Place::Project) => configuration.commit.as_ref(),
            Entry::Commit(Place::Submodule(path)) => configuration
                .submodules
                .iter()
                .find(|pin| pin.path == *path)
                .map(|pin| &pin.commit),
            Entry::Commit(Place::Axis(name)) | Entry::Value(name) => configuration.axes.get(name),
        };
        self.position_of(value?)
    }

    /// Gives a configuration the value at a position.
    pub fn enter(&self, position: usize, configuration: &mut Configuration) {
        let value = self.values[position].clone();
        match &self.entry {
            Entry::Release(toolchains) => configuration.toolchain = toolchains[position].clone(),
            Entry::Commit(Place::Project) => {
                configuration.commit = Some(value);
                configuration.dirty = false;
            }
            Entry::Commit(Place::Submodule(path)) => {
                configuration.pin(Pin {
                    path: path.clone(),
                    commit: value,
                });
            }
            Entry::Commit(Place::Axis(name)) | Entry::Value(name) => {
                configuration.axes.insert(name.clone(), value);
            }
        }
    }

    /// The positions of the new end's first parents that lie after the old end, oldest first.
    pub fn mainline(&self) -> Vec<usize> {
        let first_parent = |&node: &usize| self.graph.parents(node).first().copied();
        let nodes = std::iter::successors(Some(self.graph.new_end()), first_parent);
        let mut mainline = nodes
            .take_while(|&node| self.graph.weights()[node] > 0.0)
            .collect_vec();
        mainline.reverse();
        mainline
    }

    /// The positions of the later commits that rewrote the lines of the commit at a position. One on a
    /// branch is given together with the merge that brought it to the first parents.
    pub fn rewriters_of(&self, position: usize) -> Vec<usize> {
        let Some(repo) = &self.repo else {
            return Vec::new();
        };
        let mainline = self.mainline();
        let mut positions = Vec::new();
        let end = &self.values[self.graph.new_end()];
        // A history that cannot be read leaves the culprit untestable, which its finding says.
        for rewriter in rewriters_of(repo, end, &self.values[position]).unwrap_or_default() {
            let merged_at =
                mainline.partition_point(|&node| !repo.contains(&self.values[node], &rewriter));
            positions.extend(mainline.get(merged_at));
            positions.extend(self.position_of(&rewriter));
        }
        positions
    }
}
