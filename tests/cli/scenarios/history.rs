//! A generated history, with merges. Its sources are words, such as `bug0`, and the test passes or
//! fails by the words that a commit has. A slot is a named place that holds one word or none.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use fastrand::Rng;
use itertools::Itertools;

use crate::common::*;

/// How words are laid out in files, which decides whether a commit can be reverted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    /// Each commit adds a file of its own, so reverts apply.
    OwnFiles,
    /// Each commit also rewrites one line, as it would a version's number, so no revert applies cleanly.
    Counter,
    /// All words are in one line, which each commit rewrites.
    OneLine,
}

/// A commit puts a word in a slot, or empties it. Each edit of a slot descends from the one before.
struct Edit {
    commit: usize,
    slot: String,
    word: Option<String>,
}

/// A commit is known by its number. The first is the good end, and the last is the bad end.
pub struct History {
    pub layout: Layout,
    parents: Vec<Vec<usize>>,
    /// The ancestors of each commit, which include the commit itself.
    ancestors: Vec<BTreeSet<usize>>,
    edits: Vec<Edit>,
}

impl History {
    /// A history with no merges: a first commit, and `length` more after it.
    pub fn straight(layout: Layout, length: usize) -> Self {
        let mut history = Self {
            layout,
            parents: Vec::new(),
            ancestors: Vec::new(),
            edits: Vec::new(),
        };
        history.add(Vec::new());
        for parent in 0..length {
            history.add(vec![parent]);
        }
        history
    }

    pub fn generate(rng: &mut Rng) -> Self {
        let layouts = [
            Layout::OwnFiles,
            Layout::OwnFiles,
            Layout::Counter,
            Layout::OneLine,
        ];
        let mut history = Self::straight(rng.choice(layouts).unwrap(), 1);
        let has_merges = rng.bool();
        let last = rng.usize(5..20);
        while history.tip() < last {
            let mut parents = vec![history.tip()];
            if has_merges && rng.u8(..3) == 0 {
                // A branch may begin at any earlier commit, also at one of another branch.
                let mut head = rng.usize(history.tip().saturating_sub(6)..=history.tip());
                for _ in 0..rng.usize(1..4) {
                    head = history.add(vec![head]);
                }
                parents.push(head);
            }
            history.add(parents);
        }
        history
    }

    fn add(&mut self, parents: Vec<usize>) -> usize {
        let commit = self.parents.len();
        let inherited = parents.iter().flat_map(|&parent| &self.ancestors[parent]);
        let ancestors = inherited.copied().chain([commit]).collect();
        self.ancestors.push(ancestors);
        self.parents.push(parents);
        commit
    }

    pub fn tip(&self) -> usize {
        self.parents.len() - 1
    }

    pub fn contains(&self, commit: usize, ancestor: usize) -> bool {
        self.ancestors[commit].contains(&ancestor)
    }

    /// A commit that descends from this one, unless this is the tip.
    pub fn any_after(&self, commit: usize, rng: &mut Rng) -> Option<usize> {
        let later = (commit + 1..=self.tip()).filter(|&later| self.contains(later, commit));
        rng.choice(later.collect_vec())
    }

    /// The commits that contain both of these, while none of their parents does.
    pub fn meetings(&self, first: usize, second: usize) -> Vec<usize> {
        let has_both =
            |&commit: &usize| self.contains(commit, first) && self.contains(commit, second);
        (0..=self.tip())
            .filter(|commit| has_both(commit) && !self.parents[*commit].iter().any(has_both))
            .collect()
    }

    /// The merges that bring a commit to a first parent that lacks it.
    pub fn merges_of(&self, commit: usize) -> Vec<usize> {
        let brings_it = |&later: &usize| {
            self.contains(later, commit) && !self.contains(self.parents[later][0], commit)
        };
        (commit + 1..=self.tip()).filter(brings_it).collect()
    }

    /// The first of the tip's first parents that contains a commit.
    pub fn merged_at(&self, commit: usize) -> usize {
        let first_parent = |&later: &usize| self.parents[later].first().copied();
        std::iter::successors(Some(self.tip()), first_parent)
            .take_while(|&later| self.contains(later, commit))
            .last()
            .unwrap()
    }

    pub fn edit(&mut self, commit: usize, slot: &str, word: Option<&str>) {
        self.edits.push(Edit {
            commit,
            slot: slot.into(),
            word: word.map(String::from),
        });
    }

    /// A commit's words by their slots, without the names of the commits.
    pub fn words(&self, commit: usize) -> BTreeMap<String, String> {
        let mut words = BTreeMap::new();
        for edit in &self.edits {
            if !self.contains(commit, edit.commit) {
                continue;
            }
            match &edit.word {
                Some(word) => words.insert(edit.slot.clone(), word.clone()),
                None => words.remove(&edit.slot),
            };
        }
        words
    }

    /// The one line of each file. Besides its words, a commit has the name of each of its ancestors.
    fn files(&self, commit: usize) -> BTreeMap<String, String> {
        let mut files = self.words(commit);
        let mut names = self.ancestors[commit]
            .iter()
            .map(|commit| format!("c{commit}"));
        match self.layout {
            Layout::OwnFiles => files.extend(names.map(|name| (name.clone(), name))),
            Layout::Counter => files.extend([("all".into(), names.join(" "))]),
            Layout::OneLine => {
                let line = names.chain(files.into_values()).join(" ");
                files = BTreeMap::from([("all".into(), line)]);
            }
        }
        files
    }

    /// Makes a repository at a path from the project, with its files in `folder`. Gives the commits' ids.
    /// The ends have the tags of the two releases.
    pub fn write(&self, world: &World, path: &str, folder: &str) -> Vec<String> {
        let mut stream = String::new();
        for (commit, parents) in self.parents.iter().enumerate() {
            let mark = commit + 1;
            let time = 1_700_000_000 + commit;
            writeln!(stream, "commit refs/heads/main\nmark :{mark}").unwrap();
            writeln!(stream, "committer test <test@example.invalid> {time} +0000").unwrap();
            writeln!(stream, "data <<END\nc{commit}\nEND").unwrap();
            for (keyword, parent) in ["from", "merge"].iter().zip(parents) {
                writeln!(stream, "{keyword} :{}", parent + 1).unwrap();
            }
            writeln!(stream, "deleteall").unwrap();
            for (name, line) in self.files(commit) {
                writeln!(
                    stream,
                    "M 644 inline {folder}/{name}\ndata <<END\n{line}\nEND"
                )
                .unwrap();
            }
            writeln!(stream, "\nget-mark :{mark}").unwrap();
        }
        writeln!(stream, "reset refs/tags/rocm-5.7.1\nfrom :1\n").unwrap();
        writeln!(
            stream,
            "reset refs/tags/rocm-6.4.3\nfrom :{}\n",
            self.tip() + 1
        )
        .unwrap();
        world.write("../scratch/stream", &stream);
        let script = format!(
            r#"git init -q --template= {path}; cd {path}; git fast-import --quiet <"$SCRATCH/stream"; git reset -q --hard"#
        );
        world.sh(&script).lines().map(String::from).collect()
    }

    pub fn describe(&self) -> String {
        let is_straight = |commit: usize| self.parents[commit] == [commit - 1];
        let forks = (1..=self.tip()).filter(|&commit| !is_straight(commit));
        let mut forks = forks.map(|commit| format!("c{commit}<{:?}", self.parents[commit]));
        let mut edits = self
            .edits
            .iter()
            .filter(|edit| edit.commit > 0)
            .map(|edit| {
                let word = edit.word.as_deref().unwrap_or("");
                format!("c{}:{}={word}", edit.commit, edit.slot)
            });
        format!(
            "{:?} to c{} {} | {}",
            self.layout,
            self.tip(),
            forks.join(" "),
            edits.join(" ")
        )
    }
}

/// Puts each commit's name, such as `c3`, in the place of its id.
pub fn with_names(text: &str, ids: &[String]) -> String {
    let rename =
        |text: String, (commit, id): (usize, &String)| text.replace(id, &format!("c{commit}"));
    ids.iter().enumerate().fold(text.to_string(), rename)
}
