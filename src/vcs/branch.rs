//! The followed branch, which is the one whose state a team means by "now".

use git2::{Commit, Oid};
use jiff::Timestamp;

use super::repo::Repo;
use crate::model::{BranchPlace, OnBranch};

/// The branches that are tried in turn, where neither the suite nor the remote names one.
const USUAL_NAMES: [&str; 2] = ["main", "master"];
/// A commit's date is corrected by those of this many of its first parents.
const PARENTS_CONSULTED: usize = 1000;

/// A rewrite is looked for among this many of a branch's latest moves.
const MOVES_CONSULTED: usize = 10;

pub struct Branch {
    /// Its newest commit in each place that has it: the user's own branch, their remote's, and the annex's.
    tips: Vec<Oid>,
    /// When it was last moved other than forwards, in milliseconds since 1970, as far as this clone has seen.
    rewritten: Option<i64>,
}

impl Branch {
    /// `name` is `REMOTE/BRANCH` or a branch of `origin`. Without it, this is the remote's default branch,
    /// else `main` or `master`, else the checked-out branch of a repository that has no remote.
    pub fn followed(repo: &Repo, name: Option<&str>) -> Self {
        if let Some(name) = name {
            return Self::named(repo, name);
        }
        let mut names = Vec::from_iter(target_of(repo, "refs/remotes/origin/HEAD"));
        names.extend(USUAL_NAMES.map(String::from));
        if repo.objects.remotes().is_ok_and(|all| all.is_empty()) {
            names.extend(target_of(repo, "HEAD"));
        }
        let mut branches = names.iter().map(|name| Self::named(repo, name));
        let found = branches.find(|branch| !branch.tips.is_empty());
        found.unwrap_or(Self {
            tips: Vec::new(),
            rewritten: None,
        })
    }

    fn named(repo: &Repo, name: &str) -> Self {
        let (remote, branch) = repo.remote_and_branch(name);
        let of_remote = format!("refs/remotes/{remote}/{branch}");
        let annex = repo.existing_annex();
        let annex = annex.and_then(|folder| git2::Repository::open_bare(folder).ok());
        let local = format!("refs/heads/{branch}");
        let mut tips = Vec::new();
        tips.extend(repo.objects.refname_to_id(&local));
        tips.extend(repo.objects.refname_to_id(&of_remote));
        tips.extend(annex.and_then(|annex| annex.refname_to_id(&of_remote).ok()));
        let rewritten = last_rewrite(repo, &local).max(last_rewrite(repo, &of_remote));
        Self { tips, rewritten }
    }

    /// Whether a commit is on this branch, and when it landed. `None` for a commit that the repository lacks.
    pub fn place_of(&self, repo: &Repo, commit: &str) -> Option<BranchPlace> {
        let id = Oid::from_str(&repo.resolve(commit)?).ok()?;
        let leads_to_it = |tip: &Oid| {
            // The first test is quick, and spares a walk through all history for another branch's commit.
            repo.contains(&tip.to_string(), &id.to_string())
                && first_parents(repo, *tip).any(|earlier| earlier.id() == id)
        };
        let on_branch = if self.tips.contains(&id) {
            OnBranch::Tip
        } else if self.tips.iter().any(leads_to_it) {
            OnBranch::Behind
        } else {
            OnBranch::Off
        };
        let mut landed = landed(repo, id);
        if on_branch == OnBranch::Tip {
            // A commit to which the branch was set back has landed again, after those that were dropped.
            landed = landed.max(self.rewritten.unwrap_or(0));
        }
        Some(BranchPlace { on_branch, landed })
    }
}

/// When a reference last lost commits, in milliseconds since 1970. Its reflog has only seconds, so this is the last
/// millisecond of one.
fn last_rewrite(repo: &Repo, reference: &str) -> Option<i64> {
    // libgit2 would create a reflog that is missing, in the user's repository.
    if !repo.objects.reference_has_log(reference).ok()? {
        return None;
    }
    let log = repo.objects.reflog(reference).ok()?;
    let rewrite = log.iter().take(MOVES_CONSULTED).find(|moved| {
        let lost = moved.id_old();
        !lost.is_zero() && !repo.contains(&moved.id_new().to_string(), &lost.to_string())
    })?;
    let seconds = rewrite.committer().when().seconds();
    Some(seconds.min(Timestamp::now().as_second()) * 1000 + 999)
}

/// The short name of the branch that a symbolic reference points at.
fn target_of(repo: &Repo, reference: &str) -> Option<String> {
    let target = repo
        .objects
        .find_reference(reference)
        .ok()?
        .resolve()
        .ok()?;
    Some(String::from_utf8_lossy(target.shorthand_bytes()).into_owned())
}

/// A commit, and then the line of its first parents.
fn first_parents(repo: &Repo, id: Oid) -> impl Iterator<Item = Commit<'_>> {
    let commit = repo.objects.find_commit(id).ok();
    std::iter::successors(commit, |commit| commit.parent(0).ok())
}

/// A time in milliseconds by which commits sort as they do on their branch. It is the commit's date, raised to lie
/// after those of its first parents, which may be of the same second or from a faster clock. A date in the future is
/// passed over, since no later commit could follow it. Unlike a count of commits, this is right in a shallow clone.
fn landed(repo: &Repo, id: Oid) -> i64 {
    let latest_credible = Timestamp::now().as_second() + 3600;
    let line = first_parents(repo, id).take(PARENTS_CONSULTED);
    let mut landed = 0;
    for (distance, commit) in (0..).zip(line) {
        let seconds = commit.time().seconds();
        if (0..=latest_credible).contains(&seconds) {
            landed = landed.max(seconds * 1000 + distance);
        }
    }
    landed
}
