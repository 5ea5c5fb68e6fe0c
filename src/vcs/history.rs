//! The commits between two ends, as a graph.

use std::collections::{BTreeSet, HashMap, HashSet};

use camino::Utf8PathBuf;
use git2::{Oid, Sort};

use super::repo::Repo;
use crate::model::text::short;
use crate::model::{Error, Result};

pub struct History {
    /// Parents before children. First come the commits that the range's branches fork from, then
    /// the merge base of the ends, then the range, which ends with the new end.
    pub commits: Vec<String>,
    /// The positions of each commit's parents.
    pub parents: Vec<Vec<usize>>,
    /// The position of the merge base.
    pub base: usize,
    /// The commits that change the given paths, if any were given.
    pub touching: Option<HashSet<String>>,
}

/// A commit, with those of its parents that a search follows.
struct Node {
    id: Oid,
    parents: Vec<Oid>,
}

impl History {
    pub fn between(
        repo: &Repo,
        old: &str,
        new: &str,
        first_parent: bool,
        paths: &[Utf8PathBuf],
    ) -> Result<Self> {
        let read = || {
            let new = Oid::from_str(new)?;
            let base = repo.objects.merge_base(Oid::from_str(old)?, new)?;
            let mut range = commits_after(repo, base, new)?;
            if first_parent {
                range = first_parents_of(new, range);
            }
            Ok(Self::of_range(base, range))
        };
        let mut history = read().map_err(|error| unreadable(repo, old, new, &error))?;
        if paths.is_empty() || history.commits.len() == history.base + 1 {
            return Ok(history);
        }
        let range = format!("{}..{new}", history.commits[history.base]);
        let following = if first_parent {
            "--first-parent"
        } else {
            "--full-history"
        };
        let mut arguments = vec!["rev-list", following, &range, "--"];
        arguments.extend(paths.iter().map(|path| path.as_str()));
        let touching: HashSet<String> = repo.git(&arguments)?.lines().map(String::from).collect();
        if touching.is_empty() {
            return Err(
                Error::input("no commit between the ends changes the given paths")
                    .hint("check --path, or leave it out"),
            );
        }
        history.touching = Some(touching);
        Ok(history)
    }

    /// A branch in the range may fork from before the merge base. That commit stands as a parent of the base.
    fn of_range(base: Oid, range: Vec<Node>) -> Self {
        let mut known: HashSet<Oid> = range.iter().map(|node| node.id).chain([base]).collect();
        let parents = range.iter().flat_map(|node| &node.parents).copied();
        let forks: Vec<Oid> = parents.filter(|&id| known.insert(id)).collect();
        let mut nodes: Vec<Node> = forks
            .iter()
            .map(|&id| Node {
                id,
                parents: Vec::new(),
            })
            .collect();
        let position_of_base = nodes.len();
        nodes.push(Node {
            id: base,
            parents: forks,
        });
        nodes.extend(range);
        let positions: HashMap<Oid, usize> = nodes
            .iter()
            .enumerate()
            .map(|(position, node)| (node.id, position))
            .collect();
        let parents_of = |node: &Node| {
            node.parents
                .iter()
                .filter_map(|id| positions.get(id).copied())
                .collect()
        };
        Self {
            commits: nodes.iter().map(|node| node.id.to_string()).collect(),
            parents: nodes.iter().map(parents_of).collect(),
            base: position_of_base,
            touching: None,
        }
    }
}

/// The commits after `old` and up to `new` that change one of some files, or a submodule that holds one. A merge counts
/// only for what it changes itself.
pub fn commits_changing(
    repo: &Repo,
    old: &str,
    new: &str,
    files: &BTreeSet<Utf8PathBuf>,
) -> Result<HashSet<String>> {
    let paths: HashSet<&str> = files
        .iter()
        .flat_map(|file| file.ancestors())
        .map(|it| it.as_str())
        .collect();
    let range = format!("{old}..{new}");
    // No path begins with a slash, so that marks a commit.
    let options = ["-z", "--format=/%H", "--name-only", "--no-renames", "-c"];
    let log = repo.git(
        &[
            &["log", "--no-show-signature", &range],
            &options[..],
            &["--"],
        ]
        .concat(),
    )?;
    let mut changing = HashSet::new();
    let mut commit = "";
    for field in log.split('\0').map(|field| field.trim_start_matches('\n')) {
        if let Some(id) = field.strip_prefix('/') {
            commit = id;
        } else if !field.is_empty() && paths.contains(field) {
            changing.insert(commit.to_string());
        }
    }
    Ok(changing)
}

fn unreadable(repo: &Repo, old: &str, new: &str, cause: &git2::Error) -> Error {
    let error = Error::input(format!(
        "cannot read the history from {} to {}: {}",
        short(old),
        short(new),
        cause.message()
    ));
    if repo.objects.is_shallow() {
        error.hint("this clone is shallow: run `git fetch --unshallow`")
    } else {
        error
    }
}

/// The commits that `new` has and `base` lacks, parents before children.
fn commits_after(repo: &Repo, base: Oid, new: Oid) -> std::result::Result<Vec<Node>, git2::Error> {
    let mut walk = repo.objects.revwalk()?;
    walk.set_sorting(Sort::TOPOLOGICAL | Sort::REVERSE)?;
    walk.push(new)?;
    walk.hide(base)?;
    let mut range = Vec::new();
    for id in walk {
        let commit = repo.objects.find_commit(id?)?;
        range.push(Node {
            id: commit.id(),
            parents: commit.parent_ids().collect(),
        });
    }
    Ok(range)
}

/// Keeps, of a range, `new` and the line of its first parents.
fn first_parents_of(new: Oid, range: Vec<Node>) -> Vec<Node> {
    let mut wanted = Some(new);
    let mut line = Vec::new();
    for mut node in range.into_iter().rev() {
        if wanted == Some(node.id) {
            node.parents.truncate(1);
            wanted = node.parents.first().copied();
            line.push(node);
        }
    }
    line.reverse();
    line
}
