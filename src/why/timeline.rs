//! The history of a component between two releases, as one chain of states.
//!
//! A component may have several repositories that move together, as HIP and clr do. Their commits are
//! interleaved by date, so that each step of the chain is one commit of one of them.

use std::cell::RefCell;
use std::collections::HashMap;

use itertools::Itertools;

use crate::model::{Error, Result, Revision, Version};
use crate::rocm::Active;
use crate::search::Overwrites;
use crate::vcs::{
    ChangeLine, ReleaseTag, Repo, change_line, overwritten_by_revert, release_tags, rewriters_of,
};

/// One repository between the commits of two installs.
pub struct Span {
    /// As the user or the built-in component names it.
    pub address: String,
    pub repo: Repo,
    /// `None` where the repository has nothing as old as the older install.
    pub old: Option<String>,
    pub new: String,
    line: ChangeLine,
    /// A sentence for each end that is not the install's own commit. The search tests both ends.
    pub guesses: Vec<String>,
}

impl Span {
    /// Each end is the commit that its install states, or else the tag of its release, or else the nearest tag
    /// outside the two releases.
    pub fn new(
        address: &str,
        repo: Repo,
        installs: &[Active; 2],
        releases: [Option<&Version>; 2],
        folders: &[&str],
    ) -> Result<Self> {
        let tags = release_tags(&repo)?;
        let exact = |at: usize| {
            let pinned = installs[at]
                .pinned_commits()
                .iter()
                .find_map(|commit| repo.resolve(commit));
            let is_of_release = |tag: &&ReleaseTag| {
                releases[at].is_some_and(|release| release.triple() == tag.version.triple())
            };
            pinned.or(tags
                .iter()
                .rfind(is_of_release)
                .map(|tag| tag.commit.clone()))
        };
        let mut guesses = Vec::new();
        let mut guess = |at: usize, tag: Option<&ReleaseTag>, otherwise: &str| {
            let taken = tag.map_or(otherwise.to_string(), |tag| format!("rocm-{}", tag.version));
            let release = releases[at].map_or("", Version::as_str);
            guesses.push(format!(
                "{address} has no tag for {release}, so {taken} stood in for it"
            ));
            tag.map(|tag| tag.commit.clone())
        };
        let old = exact(0).or_else(|| {
            guess(
                0,
                tags.iter().rfind(|tag| Some(&tag.version) < releases[0]),
                "its earlier history",
            )
        });
        let new = exact(1).or_else(|| {
            guess(
                1,
                tags.iter().find(|tag| Some(&tag.version) > releases[1]),
                "HEAD",
            )
        });
        let new = new
            .or_else(|| repo.resolve("HEAD"))
            .ok_or_else(|| Error::input(format!("{address} has no commit")))?;
        let line = change_line(&repo, old.as_deref(), &new, folders)?;
        Ok(Self {
            address: address.to_string(),
            repo,
            old,
            new,
            line,
            guesses,
        })
    }
}

/// The commit of each repository, and the repository whose commit led here.
struct State<'s> {
    commits: Vec<&'s str>,
    moved: Option<usize>,
}

pub struct Timeline<'s> {
    pub spans: &'s [Span],
    states: Vec<State<'s>>,
    /// The commits that rewrote the lines of each state's commit. These and `overwrites` are kept, since a search
    /// asks for them again after each of its probes.
    rewriters: RefCell<HashMap<usize, Vec<String>>>,
    overwrites: RefCell<HashMap<Vec<Revision>, Overwrites>>,
}

impl<'s> Timeline<'s> {
    pub fn new(spans: &'s [Span]) -> Self {
        // A repository with no old end begins where it stood when the others do.
        let start = spans
            .iter()
            .filter_map(|span| span.old.as_ref().and(span.line.base.as_ref()))
            .map(|base| base.time)
            .max();
        let mut first = Vec::new();
        let mut lines = Vec::new();
        for (at, span) in spans.iter().enumerate() {
            let changes = &span.line.changes;
            let mut skipped = 0;
            let base = match &span.line.base {
                Some(base) if span.old.is_some() => base.commit.as_str(),
                _ => {
                    let earlier = changes
                        .iter()
                        .take_while(|change| Some(change.time) <= start);
                    skipped = earlier.count().max(1);
                    let last_skipped = changes.get(skipped - 1);
                    last_skipped.map_or(span.new.as_str(), |change| &change.commit)
                }
            };
            first.push(base);
            lines.push(changes.iter().skip(skipped).map(move |change| (at, change)));
        }
        // A release lies on a branch of its own, so the chain goes from it back to where that began.
        let released = spans
            .iter()
            .zip(&first)
            .map(|(span, base)| span.old.as_deref().unwrap_or(base))
            .collect();
        let mut states = vec![State {
            commits: released,
            moved: None,
        }];
        if states[0].commits != first {
            states.push(State {
                commits: first.clone(),
                moved: None,
            });
        }
        let mut commits = first;
        for (at, change) in lines.into_iter().kmerge_by(|a, b| a.1.time < b.1.time) {
            commits[at] = &change.commit;
            states.push(State {
                commits: commits.clone(),
                moved: Some(at),
            });
        }
        Self {
            spans,
            states,
            rewriters: RefCell::default(),
            overwrites: RefCell::default(),
        }
    }

    pub fn len(&self) -> usize {
        self.states.len()
    }

    /// The commit of each repository at a state, with the commits that lead to the `reverted` states taken back.
    pub fn revisions(&self, state: usize, reverted: &[usize]) -> Vec<Revision> {
        let reverted_in = |span: &Span| {
            let steps = reverted.iter().filter_map(|&state| self.step(state));
            steps
                .filter(|(moved, _)| moved.address == span.address)
                .map(|(_, commit)| commit.to_string())
                .collect()
        };
        let revision = |(span, commit): (&Span, &&str)| Revision {
            repository: span.repo.root.clone(),
            commit: commit.to_string(),
            reverted: reverted_in(span),
        };
        self.spans
            .iter()
            .zip(&self.states[state].commits)
            .map(revision)
            .collect()
    }

    /// What else is lost at a state when the commits that lead to the `reverted` states are taken back.
    pub fn overwrites(&self, state: usize, reverted: &[usize]) -> Overwrites {
        let find = |revisions: &Vec<Revision>| {
            let by_span = self.spans.iter().zip(revisions).map(|(span, revision)| {
                overwritten_by_revert(&span.repo, &revision.commit, &revision.reverted)
            });
            by_span.max().unwrap_or(Overwrites::Nothing)
        };
        let mut known = self.overwrites.borrow_mut();
        *known
            .entry(self.revisions(state, reverted))
            .or_insert_with_key(find)
    }

    /// The later states whose commits rewrote the lines of the commit that leads to this one.
    pub fn rewriters_of(&self, state: usize) -> Vec<usize> {
        let Some((span, commit)) = self.step(state) else {
            return Vec::new();
        };
        let mut known = self.rewriters.borrow_mut();
        let find = || rewriters_of(&span.repo, &span.new, commit).unwrap_or_default();
        let rewriters = known.entry(state).or_insert_with(find);
        let is_rewriter = |&later: &usize| {
            self.step(later)
                .is_some_and(|(_, id)| rewriters.iter().any(|rewriter| rewriter == id))
        };
        (state + 1..self.len()).filter(is_rewriter).collect()
    }

    /// The commit that leads to a state. `None` for the step off the older release's branch.
    pub fn step(&self, state: usize) -> Option<(&Span, &str)> {
        let state = &self.states[state];
        state.moved.map(|at| (&self.spans[at], state.commits[at]))
    }
}
