//! The commits between two ends, as a graph.

use std::collections::{HashMap, HashSet};

use camino::Utf8PathBuf;
use git2::{Oid, Sort};
use itertools::Itertools;

use super::repo::Repo;
use crate::model::text::short;
use crate::model::{Error, Result};

/// Of a commit that changes more files than this, only so many are watched for being changed back.
const MOST_FOLLOWED_FILES: usize = 200;
/// Each costs a build.
const MOST_REVERTS: usize = 4;

pub struct History {
    /// Parents before children. First come the commits that the range's branches fork from, then
    /// the merge base of the ends, then the range, which ends with the new end.
    pub commits: Vec<String>,
    pub parents: Vec<Vec<usize>>,
    pub base: usize,
    /// The commits that change the given paths, if any were given.
    pub touching: Option<HashSet<String>>,
}

impl Repo {
    pub fn history(
        &self,
        old: &str,
        new: &str,
        first_parent: bool,
        paths: &[Utf8PathBuf],
    ) -> Result<History> {
        let unreadable = |error: git2::Error| {
            let error = Error::input(format!(
                "cannot read the history from {} to {}: {}",
                short(old),
                short(new),
                error.message()
            ));
            if self.objects.is_shallow() {
                error.hint("this clone is shallow: run `git fetch --unshallow`")
            } else {
                error
            }
        };
        let mut history = self.walk(old, new, first_parent).map_err(unreadable)?;
        if !paths.is_empty() && history.commits.len() > history.base + 1 {
            let touching =
                self.touching(&history.commits[history.base], new, first_parent, paths)?;
            if touching.is_empty() {
                return Err(
                    Error::input("no commit between the ends changes the given paths")
                        .hint("check --path, or leave it out"),
                );
            }
            history.touching = Some(touching);
        }
        Ok(history)
    }

    /// The commits between two others that change any of these paths.
    pub fn touching(
        &self,
        old: &str,
        new: &str,
        first_parent: bool,
        paths: &[Utf8PathBuf],
    ) -> Result<HashSet<String>> {
        let range = format!("{old}..{new}");
        let mut arguments = vec![
            "rev-list",
            if first_parent {
                "--first-parent"
            } else {
                "--full-history"
            },
            &range,
            "--",
        ];
        arguments.extend(paths.iter().map(|path| path.as_str()));
        Ok(self.git(&arguments)?.lines().map(String::from).collect())
    }

    /// The commits up to `end` that appear to take back what `commit` changed, oldest first: those that
    /// say that they revert it, and those that return one of its files to what it was before.
    pub fn reverts_of(&self, commit: &str, end: &str) -> Vec<String> {
        let log = |range: &str, more: &[&str]| {
            let usual = [
                "--literal-pathspecs",
                "log",
                "--reverse",
                "--no-abbrev",
                "--no-renames",
                "--format=%H",
                range,
            ];
            self.git(&[&usual, more].concat()).unwrap_or_default()
        };
        // A raw line has two modes, the blob before, the blob after, a status, a tab and the path.
        let blobs = |line: &str| {
            let (fields, path) = line.strip_prefix(':')?.split_once('\t')?;
            let (before, after) = fields.split(' ').skip(2).next_tuple()?;
            Some((path.to_string(), before.to_string(), after.to_string()))
        };
        let own = log(
            commit,
            &["--max-count=1", "--raw", "--diff-merges=first-parent"],
        );
        let earlier: HashMap<String, String> = own
            .lines()
            .filter_map(blobs)
            .take(MOST_FOLLOWED_FILES)
            .map(|(path, before, _)| (path, before))
            .collect();
        let range = format!("{commit}..{end}");
        let mut reverts: Vec<String> = log(
            &range,
            &[
                "--fixed-strings",
                "--grep",
                &format!("reverts commit {commit}"),
            ],
        )
        .lines()
        .map(String::from)
        .collect();
        let paths: Vec<&str> = ["--raw", "--"]
            .into_iter()
            .chain(earlier.keys().map(String::as_str))
            .collect();
        let mut later = "";
        let changes = log(&range, &paths);
        for line in changes.lines().filter(|line| !line.is_empty()) {
            match blobs(line) {
                Some((path, _, after)) if earlier.get(&path) == Some(&after) => {
                    reverts.push(later.to_string())
                }
                Some(_) => {}
                None => later = line,
            }
        }
        reverts.into_iter().unique().tail(MOST_REVERTS).collect()
    }

    fn walk(
        &self,
        old: &str,
        new: &str,
        first_parent: bool,
    ) -> std::result::Result<History, git2::Error> {
        let new = Oid::from_str(new)?;
        let base = self.objects.merge_base(Oid::from_str(old)?, new)?;
        let mut walk = self.objects.revwalk()?;
        walk.set_sorting(Sort::TOPOLOGICAL | Sort::REVERSE)?;
        walk.push(new)?;
        walk.hide(base)?;
        let mut range = Vec::new();
        for id in walk {
            let commit = self.objects.find_commit(id?)?;
            range.push((
                commit.id(),
                Vec::from_iter(
                    commit
                        .parent_ids()
                        .take(if first_parent { 1 } else { usize::MAX }),
                ),
            ));
        }
        if first_parent {
            let mut wanted = Some(new);
            range.reverse();
            range.retain(|(id, parents)| {
                wanted
                    .take_if(|wanted| wanted == id)
                    .map(|_| wanted = parents.first().copied())
                    .is_some()
            });
            range.reverse();
        }
        let mut known: HashSet<Oid> = range.iter().map(|(id, _)| *id).chain([base]).collect();
        let forks: Vec<Oid> = range
            .iter()
            .flat_map(|(_, parents)| parents)
            .copied()
            .filter(|&id| known.insert(id))
            .collect();
        let all = forks
            .iter()
            .map(|&id| (id, Vec::new()))
            .chain([(base, forks.clone())])
            .chain(range);
        let mut history = History {
            commits: Vec::new(),
            parents: Vec::new(),
            base: forks.len(),
            touching: None,
        };
        let mut positions = HashMap::new();
        for (id, parents) in all {
            history.parents.push(
                parents
                    .iter()
                    .filter_map(|parent| positions.get(parent).copied())
                    .collect(),
            );
            positions.insert(id, history.commits.len());
            history.commits.push(id.to_string());
        }
        Ok(history)
    }
}
