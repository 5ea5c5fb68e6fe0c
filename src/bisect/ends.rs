//! What the words after `--good` and `--bad` mean.

use std::collections::BTreeMap;

use camino::Utf8Path;
use itertools::Itertools;

use crate::axes::{Axes, Values, with_spelling_hint};
use crate::model::text::{day, short, some_of};
use crate::model::{Axis, AxisSetting, Ends, Error, Event, Events, NONE, Request, Result, Version};
use crate::os::files::resolved;
use crate::project::Project;
use crate::project::revisions::{commit_of, enter_submodule, no_commit, repository};
use crate::rocm::{Installs, releases};
use crate::vcs::Repo;

const TWO_STREAMS: &str = "7.0 to 7.2 and 7.9 onward were made side by side, so across them version order is not time order";

/// The flags of `start` that say where to search.
pub struct Words<'a> {
    pub good: &'a [String],
    pub bad: &'a [String],
    /// This and the next two hold an axis still while others are searched.
    pub rocm: Option<&'a str>,
    pub commit: Option<&'a str>,
    pub settings: &'a [AxisSetting],
    pub submodule: Option<&'a Utf8Path>,
}

/// What one end gives for each axis that it names. A word may match several installs, the newest last.
type End = BTreeMap<Axis, Vec<String>>;

/// All that a word could name.
struct Resolver<'r> {
    installs: &'r Installs,
    repo: Option<Repo>,
    axes: Axes,
    find_fix: bool,
    events: Events<'r>,
}

impl Resolver<'_> {
    /// Reads the words that follow `flag`, which is `--good` or `--bad`.
    fn end(&self, flag: &str, words: &[String]) -> Result<End> {
        let mut end = End::new();
        for word in words {
            let (axis, values) = match self.declared_value(word)? {
                Some((axis, value)) => (axis, vec![value]),
                None => self.install_or_commit(flag, word)?,
            };
            if end.insert(axis.clone(), values).is_some() {
                return Err(Error::input(format!(
                    "{flag} takes at most one value of each axis, and has two of `{axis}`"
                )));
            }
        }
        Ok(end)
    }

    /// Reads `NAME=VALUE`, or an axis's own form of an end. `None` for any other word, and for a branch or a
    /// tag that has such a name.
    fn declared_value(&self, word: &str) -> Result<Option<(Axis, String)>> {
        if let Some((name, value)) = self.axes.named_by_end(word)? {
            return Ok(Some((Axis::Declared(name), value)));
        }
        let Ok(setting) = word.parse::<AxisSetting>() else {
            return Ok(None);
        };
        let is_revision = self
            .repo
            .as_ref()
            .is_some_and(|repo| repo.resolve(word).is_some());
        match self.axes.named(&setting.axis) {
            Ok(kind) => Ok(Some((
                Axis::Declared(setting.axis),
                kind.resolve(&setting.word)?,
            ))),
            Err(_) if is_revision => Ok(None),
            Err(error) => Err(with_spelling_hint(error, word)),
        }
    }

    /// Reads a word as installs or as a commit. A prefix such as `rocm:` or `git:` rules the other
    /// out.
    fn install_or_commit(&self, flag: &str, word: &str) -> Result<(Axis, Vec<String>)> {
        let after = |prefixes: [&str; 2]| {
            prefixes
                .into_iter()
                .find_map(|prefix| word.strip_prefix(prefix))
        };
        let (as_rocm, as_git) = match (after(["rocm:", "rocm="]), after(["git:", "commit="])) {
            (None, None) => (Some(word), Some(word)),
            prefixed => prefixed,
        };
        let is_older = (flag == "--good") != self.find_fix;
        let matches = match as_rocm.and_then(day) {
            Some(day) => Vec::from_iter(self.installs.nightly_of(day, is_older)),
            None => as_rocm
                .map(|word| self.installs.matching(word))
                .unwrap_or_default(),
        };
        let commit = as_git.and_then(|revision| self.repo.as_ref()?.resolve(revision));
        match (matches.last(), commit) {
            (Some(_), Some(_)) => Err(Error::input(format!(
                "{word} is both a ROCm install and a git revision"
            ))
            .hint(format!("write rocm:{word} or git:{word}"))),
            (Some(taken), None) => {
                if taken.name != word {
                    (self.events)(Event::Note(format!("{flag} {word} is ROCm {}", taken.name)));
                }
                Ok((
                    Axis::Rocm,
                    matches.iter().map(|install| install.name.clone()).collect(),
                ))
            }
            (None, Some(commit)) => Ok((Axis::Commit, vec![commit])),
            (None, None) => Err(match as_rocm {
                Some(release) if as_git.is_none() || looks_like_release(release) => {
                    self.installs.no_match(release)
                }
                _ if self.repo.is_some() => {
                    with_spelling_hint(no_commit(as_git.unwrap_or(word)), word)
                }
                _ => with_spelling_hint(self.installs.no_match(word), word),
            }),
        }
    }

    /// The error for ends that are in the wrong order.
    fn backwards(&self, old: &str, new: &str) -> Error {
        let [first, second] = if self.find_fix {
            ["--bad", "--good"]
        } else {
            ["--good", "--bad"]
        };
        let error = Error::input(format!(
            "{first} must be older than {second}, and {} is not older than {}",
            short(old),
            short(new)
        ));
        if self.find_fix || old == new {
            error
        } else {
            error.hint("to find where a failure was fixed, add --find-fix")
        }
    }

    /// What a request keeps of an axis that moves: every value from the old end to the new, or two commits.
    fn span(&self, axis: &Axis, old: &str, new: &str) -> Result<Vec<String>> {
        let repo = match axis {
            Axis::Rocm => return self.installs_between(old, new),
            Axis::Commit => self.repo.as_ref(),
            Axis::Declared(name) => match self.axes.named(name)?.values() {
                Values::Ordered(values) => return Ok(values_between(values, old, new)),
                Values::Commits(repo) => Some(&**repo),
            },
        };
        if repo.is_some_and(|repo| repo.contains(old, new)) {
            return Err(self.backwards(old, new));
        }
        Ok(vec![old.to_string(), new.to_string()])
    }

    fn installs_between(&self, old: &str, new: &str) -> Result<Vec<String>> {
        let position = |name: &str| {
            self.installs
                .all
                .iter()
                .position(|install| install.name == name)
                .unwrap_or(0)
        };
        if position(old) >= position(new) {
            return Err(self.backwards(old, new));
        }
        let range = self.installs.between(position(old), position(new));
        if releases::crosses_streams(&range[0].version, &range[range.len() - 1].version) {
            (self.events)(Event::Warning(TWO_STREAMS.into()));
        }
        Ok(range.iter().map(|install| install.name.clone()).collect())
    }

    /// The value of each axis that a flag holds still. No install at all is an empty list.
    fn held(&self, words: &Words) -> Result<End> {
        let mut held = End::new();
        match words.rocm {
            Some(NONE) => held.insert(Axis::Rocm, Vec::new()),
            Some(word) => held.insert(Axis::Rocm, vec![self.installs.one(word)?.name.clone()]),
            None => None,
        };
        if let Some(revision) = words.commit {
            held.insert(Axis::Commit, vec![commit_of(self.repo.as_ref(), revision)?]);
        }
        for setting in words.settings {
            let values = self.axes.resolve(setting)?;
            let axis = Axis::Declared(setting.axis.clone());
            if values.len() > 1 || held.insert(axis, values).is_some() {
                let name = &setting.axis;
                return Err(Error::input(format!(
                    "--set holds {name} still, so it takes one value"
                ))
                .hint(format!(
                    "to search it, give --good {name}=... and --bad {name}=..."
                )));
            }
        }
        Ok(held)
    }
}

fn looks_like_release(word: &str) -> bool {
    day(word).is_some()
        || word == "latest"
        || (word.contains('.') && word.parse::<Version>().is_ok())
}

/// The listed values from one to another. A list has an order and no age, so it may be followed backwards.
fn values_between(values: &[String], old: &str, new: &str) -> Vec<String> {
    let [from, to] =
        [old, new].map(|end| values.iter().position(|value| value == end).unwrap_or(0));
    let mut between = values[from.min(to)..=from.max(to)].to_vec();
    if from > to {
        between.reverse();
    }
    between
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

/// Refuses flags that mean nothing for the axes that move.
fn check_flags(request: &Request, words: &Words, resolver: &Resolver) -> Result<()> {
    let ends = &request.ends;
    let is_history = |name: &String| {
        resolver
            .axes
            .named(name)
            .is_ok_and(|kind| matches!(kind.values(), Values::Commits(_)))
    };
    let moves_commit = ends.commits.len() > 1;
    let moves_history = moves_commit
        || ends
            .axes
            .iter()
            .any(|(name, values)| values.len() > 1 && is_history(name));
    let follows_history = ends.first_parent || !ends.paths.is_empty();
    if (follows_history && !moves_history) || (words.submodule.is_some() && !moves_commit) {
        return Err(Error::input(
            "--first-parent, --path and --submodule go with ends that are commits",
        ));
    }
    if request.isolate && ends.installs.len() < 2 {
        return Err(Error::input(
            "--isolate crosses two installs, and the ends are not installs",
        ));
    }
    Ok(())
}

/// Fills in the values of a request's axes.
pub fn resolve(
    request: &mut Request,
    words: &Words,
    project: &Project,
    installs: &Installs,
    events: Events,
) -> Result<()> {
    let find_fix = request.ends.find_fix;
    let (repo, _) = repository(project)?;
    let resolver = Resolver {
        installs,
        repo,
        axes: Axes::open(project)?,
        find_fix,
        events,
    };
    let good = resolver.end("--good", words.good)?;
    let bad = resolver.end("--bad", words.bad)?;
    if !good.keys().eq(bad.keys()) {
        return Err(
            Error::input("--good and --bad must both name the same axes")
                .detail(format!(
                    "--good names {}, and --bad names {}",
                    good.keys().join(" and "),
                    bad.keys().join(" and ")
                ))
                .hint("give each an install, a commit, or NAME=VALUE of one axis"),
        );
    }
    let mut values = resolver.held(words)?;
    let (old, new) = if find_fix {
        (&bad, &good)
    } else {
        (&good, &bad)
    };
    for ((axis, old), new) in old.iter().zip(new.values()) {
        let span = resolver.span(axis, &old[old.len() - 1], &new[new.len() - 1])?;
        if values.insert(axis.clone(), span).is_some() {
            return Err(Error::input(format!(
                "--rocm, --commit and --set hold an axis still, and --good and --bad already move `{axis}`"
            )));
        }
    }
    if !resolver.axes.brings_rocm() {
        let usual = Vec::from_iter(installs.usual().map(|install| install.name.clone()));
        values.entry(Axis::Rocm).or_insert(usual);
    }
    let ends = &mut request.ends;
    for (axis, values) in values {
        ends.set(axis, values);
    }
    if let Some(matches) = bad.get(&Axis::Rocm)
        && !find_fix
    {
        let spares = matches.iter().rev().skip(1);
        ends.spare_bad = spares
            .filter(|spare| ends.installs[1..].contains(spare))
            .cloned()
            .collect();
    }
    check_flags(request, words, &resolver)?;
    match resolver.repo.as_ref().zip(words.submodule) {
        Some((repo, path)) => enter(&mut request.ends, repo, path),
        None => Ok(()),
    }
}
