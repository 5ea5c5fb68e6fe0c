//! The repository that a suite tests, and what a word means in it.

use camino::{Utf8Path, Utf8PathBuf};

use super::Project;
use super::secrets::learn_from_suite;
use super::yaml::read_text;
use crate::model::text::short;
use crate::model::{BranchPlace, Ends, Error, Result, SubmoduleRange};
use crate::os::files::resolved;
use crate::suite::{self, File};
use crate::vcs::{Branch, Repo};

/// The repository whose commits a project tests, and the folder that it names.
pub fn repository(project: &Project) -> Result<(Option<Repo>, Utf8PathBuf)> {
    let named = resolved(
        &project
            .folder
            .join(project.suite.source.as_deref().unwrap_or(".")),
    )?;
    if !named.is_dir() {
        return Err(Error::input(format!(
            "the suite's source, {named}, is not a folder"
        )));
    }
    let is_built_in = project.reference.is_relative();
    let repo = if is_built_in {
        None
    } else {
        Repo::discover(&named)?
    };
    let repo = repo
        .filter(|repo| repo.resolve("HEAD").is_some() && !repo.ignores(&named))
        .map(|repo| repo.with_annex_in(&project.work));
    Ok((repo.transpose()?, named))
}

pub fn commit_of(repo: Option<&Repo>, revision: &str) -> Result<String> {
    let outside = || {
        Error::input(format!(
            "{revision} cannot be a commit: the suite's source is not in a git repository"
        ))
    };
    repo.ok_or_else(outside)?
        .resolve(revision)
        .ok_or_else(|| no_commit(revision))
}

/// The project with its suite's files as a commit has them. `None` if none of them differs there.
pub fn as_at_commit(project: &Project, repo: &Repo, commit: &str) -> Result<Option<Project>> {
    if !project
        .files
        .iter()
        .any(|file| repo.differs_at(commit, file))
    {
        return Ok(None);
    }
    let mut files = Vec::new();
    for path in &project.files {
        let is_committed_now = repo.text_at("HEAD", path).is_some();
        match repo.text_at(commit, path) {
            Some(text) if !path.is_symlink() => files.push(File::new(path, &text)),
            // A file that git has now, and did not have then, was no part of the suite.
            None if is_committed_now => {}
            _ => files.push(read_text(path)?),
        }
    }
    let mut suite = suite::parse(&files, &project.suite.name)?;
    suite.adopt(project.suite.catalog.clone());
    learn_from_suite(&suite, &project.folder);
    Ok(Some(Project {
        suite,
        ..project.clone()
    }))
}

pub fn no_commit(revision: &str) -> Error {
    Error::input(format!("{revision} is not a commit of this repository"))
        .hint("`git tag` and `git branch -a` list the names; or run `git fetch`, with --unshallow in a shallow clone")
}

/// A revision's full id where the repository here knows it, else the word itself.
pub fn commit_word(word: &str) -> String {
    let repo = Repo::discover(Utf8Path::new(".")).ok().flatten();
    repo.and_then(|repo| repo.resolve(word))
        .unwrap_or(word.to_string())
}

/// Where a commit stands on the followed branch, if the repository here has it.
pub fn place_here(commit: &str, project: Option<&Project>) -> Option<BranchPlace> {
    let repo = Repo::discover(Utf8Path::new(".")).ok()??;
    let name = project.and_then(|project| project.suite.nightly.branch.as_deref());
    Branch::followed(&repo, name).place_of(&repo, commit)
}

pub fn submodule(outer: &Repo, path: &str) -> Result<Repo> {
    outer.submodule(&outer.root, path).ok_or_else(|| {
        Error::input(format!(
            "the submodule {path} is not initialised in {}",
            outer.root
        ))
        .hint("run `git submodule update --init`")
    })
}

/// Puts, in place of the two commits of `ends`, those that a submodule has at them.
pub fn enter_submodule(ends: &mut Ends, repo: &Repo, path: &str) -> Result<()> {
    let [old, new] = <[String; 2]>::try_from(ends.commits.clone())
        .map_err(|_| Error::input("the ends are not commits"))?;
    let unmoved = || {
        Error::input(format!(
            "{path} is not a submodule that moves between the ends"
        ))
    };
    let [before, after] = repo
        .moved_submodules(&old, &new)?
        .remove(path)
        .ok_or_else(unmoved)?;
    let module = submodule(repo, path)?;
    module.obtain(&before)?;
    module.obtain(&after)?;
    if module.contains(&before, &after) {
        return Err(Error::input(format!(
            "{path} moves back, from {} to {}",
            short(&before),
            short(&after)
        ))
        .hint("search in the submodule itself, in the other direction (--find-fix)"));
    }
    ends.commits = vec![before, after];
    ends.submodule = Some(SubmoduleRange {
        path: path.to_string(),
        old,
        new,
    });
    Ok(())
}
