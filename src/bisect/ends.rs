//! What the words after `--good` and `--bad` mean.

use crate::model::text::{day, short, some_of};
use crate::model::{Ends, Error, Event, Events, NONE, Request, Result, Version};
use crate::os::files::resolved;
use crate::project::Project;
use crate::project::revisions::{commit_of, enter_submodule, no_commit, repository};
use crate::rocm::{Installs, releases};
use crate::vcs::Repo;
use camino::Utf8Path;

const TWO_STREAMS: &str = "7.0 to 7.2 and 7.9 onward were made side by side, so across them version order is not time order";

pub struct Words<'a> {
    pub good: &'a [String],
    pub bad: &'a [String],
    /// What is held still while the other axis is searched.
    pub rocm: Option<&'a str>,
    pub commit: Option<&'a str>,
    pub submodule: Option<&'a Utf8Path>,
}

/// One side's install, as all that its word matches, and its commit.
#[derive(Default)]
struct End {
    installs: Vec<String>,
    commit: Option<String>,
}

fn end(
    flag: &str,
    is_older: bool,
    words: &[String],
    installs: &Installs,
    repo: Option<&Repo>,
    events: Events,
) -> Result<End> {
    let mut end = End::default();
    for word in words {
        let (as_rocm, as_git) = match word.split_once(':') {
            Some(("rocm", rest)) => (Some(rest), None),
            Some(("git", rest)) => (None, Some(rest)),
            _ => (Some(word.as_str()), Some(word.as_str())),
        };
        let matches = match as_rocm.and_then(day) {
            Some(day) => Vec::from_iter(installs.nightly_of(day, is_older)),
            None => as_rocm
                .map(|word| installs.matching(word))
                .unwrap_or_default(),
        };
        let commit = as_git.and_then(|revision| repo?.resolve(revision));
        let is_second = match (matches.last(), commit) {
            (Some(_), Some(_)) => {
                return Err(Error::input(format!(
                    "{word} is both a ROCm install and a git revision"
                ))
                .hint(format!("write rocm:{word} or git:{word}")));
            }
            (Some(taken), None) => {
                if taken.name != *word {
                    events(Event::Note(format!("{flag} {word} is ROCm {}", taken.name)));
                }
                !std::mem::replace(
                    &mut end.installs,
                    matches.iter().map(|install| install.name.clone()).collect(),
                )
                .is_empty()
            }
            (None, Some(commit)) => end.commit.replace(commit).is_some(),
            (None, None) => {
                let is_version = as_rocm.filter(|word| {
                    as_git.is_none()
                        || as_rocm.and_then(day).is_some()
                        || *word == "latest"
                        || word.contains('.') && word.parse::<Version>().is_ok()
                });
                return Err(match is_version {
                    None if repo.is_some() => no_commit(as_git.unwrap_or(word)),
                    _ => installs.no_match(is_version.unwrap_or(word)),
                });
            }
        };
        if is_second {
            return Err(Error::input(format!(
                "{flag} takes at most one install and one commit"
            )));
        }
    }
    Ok(end)
}

fn backwards(request: &Request, old: &str, new: &str) -> Error {
    let (first, second) = if request.ends.find_fix {
        ("--bad", "--good")
    } else {
        ("--good", "--bad")
    };
    let error = Error::input(format!(
        "{first} must be older than {second}, and {} is not older than {}",
        short(old),
        short(new)
    ));
    if request.ends.find_fix || old == new {
        error
    } else {
        error.hint("to find where a failure was fixed, add --find-fix")
    }
}

/// Goes into the submodule at a path that is given from here, or from the top of the repository.
fn enter(ends: &mut Ends, repo: &Repo, given: &Utf8Path) -> Result<()> {
    let moved = repo.moved_submodules(&ends.commits[0], &ends.commits[1])?;
    let from_here = resolved(given)?;
    let is_meant =
        |path: &&String| repo.root.join(path) == from_here || Utf8Path::new(path) == given;
    let Some(path) = moved.keys().find(is_meant) else {
        let names = if moved.is_empty() {
            "none".into()
        } else {
            some_of(moved.keys(), 30)
        };
        return Err(Error::input(format!(
            "{given} is not a submodule that moves between the ends"
        ))
        .detail(format!("those that move: {names}")));
    };
    enter_submodule(ends, repo, path)
}

/// Fills in a request's installs and commits.
pub fn resolve(
    request: &mut Request,
    words: &Words,
    project: &Project,
    installs: &Installs,
    events: Events,
) -> Result<()> {
    let (repo, _) = repository(project)?;
    let good = end(
        "--good",
        !request.ends.find_fix,
        words.good,
        installs,
        repo.as_ref(),
        events,
    )?;
    let bad = end(
        "--bad",
        request.ends.find_fix,
        words.bad,
        installs,
        repo.as_ref(),
        events,
    )?;
    if good.installs.is_empty() != bad.installs.is_empty()
        || good.commit.is_some() != bad.commit.is_some()
    {
        return Err(Error::input(
            "--good and --bad must both name an install, both name a commit, or both name one of each",
        ));
    }
    if (words.rocm.is_some() && !good.installs.is_empty())
        || (words.commit.is_some() && good.commit.is_some())
    {
        return Err(Error::input(
            "--rocm and --commit hold one axis still, and --good and --bad already move it",
        ));
    }
    request.ends.spare_bad = bad
        .installs
        .iter()
        .rev()
        .skip(1)
        .filter(|_| !request.ends.find_fix)
        .cloned()
        .collect();
    let (old, new) = if request.ends.find_fix {
        (bad, good)
    } else {
        (good, bad)
    };
    let position = |name: &String| {
        installs
            .all
            .iter()
            .position(|install| install.name == *name)
            .unwrap_or(0)
    };
    request.ends.installs = match (old.installs.last(), new.installs.last(), words.rocm) {
        (Some(old), Some(new), _) if position(old) >= position(new) => {
            return Err(backwards(request, old, new));
        }
        (Some(old), Some(new), _) => {
            let range = installs.between(position(old), position(new));
            if releases::crosses_streams(&range[0].version, &range[range.len() - 1].version) {
                events(Event::Warning(TWO_STREAMS.into()));
            }
            range.iter().map(|install| install.name.clone()).collect()
        }
        (_, _, Some(NONE)) => Vec::new(),
        (_, _, Some(word)) => vec![installs.one(word)?.name.clone()],
        (_, _, None) => Vec::from_iter(installs.usual().map(|install| install.name.clone())),
    };
    request.ends.spare_bad.retain(|spare| {
        request
            .ends
            .installs
            .iter()
            .skip(1)
            .any(|name| name == spare)
    });
    request.ends.commits = match (old.commit, new.commit, &repo) {
        (Some(old), Some(new), Some(repo)) if repo.contains(&old, &new) => {
            return Err(backwards(request, &old, &new));
        }
        (Some(old), Some(new), _) => vec![old, new],
        _ => Vec::from_iter(
            words
                .commit
                .map(|revision| commit_of(repo.as_ref(), revision))
                .transpose()?,
        ),
    };
    if request.ends.commits.len() < 2
        && (request.ends.first_parent
            || !request.ends.paths.is_empty()
            || words.submodule.is_some())
    {
        return Err(Error::input(
            "--first-parent, --path and --submodule go with ends that are commits",
        ));
    }
    if request.isolate && request.ends.installs.len() < 2 {
        return Err(Error::input(
            "--isolate crosses two installs, and the ends are not installs",
        ));
    }
    repo.zip(words.submodule)
        .map_or(Ok(()), |(repo, path)| enter(&mut request.ends, &repo, path))
}
