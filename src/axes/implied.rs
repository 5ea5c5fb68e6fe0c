//! Finds the axes that a bisection's ends imply: `triton==3.1.0`, `pip:PATH` and `image:NAME`.

use camino::Utf8Path;
use itertools::Itertools;

use super::package::frozen_among;
use super::tags::{split_tag, tags_like};
use crate::model::{
    Action, Error, Event, Events, IMAGE_PREFIX, ImpliedAxes, ImpliedImages, ImpliedPackage,
    PIP_PREFIX, Result, Test, check_axis_name,
};
use crate::os::files::{current_folder, expand_home, resolved};
use crate::packages::{Requirement, Uv, foreign_python, read_frozen, settle_markers};
use crate::project::Project;
use crate::suite::ContainerEngine;

/// The flags of `start` that imply axes, or say how their values are made.
pub struct ImplyingWords<'w> {
    pub good: &'w [String],
    pub bad: &'w [String],
    pub with: &'w [String],
    pub python: Option<&'w str>,
    pub engine: Option<ContainerEngine>,
}

impl ImplyingWords<'_> {
    /// What `read` makes of a word of `--good` and of one of `--bad`. It is an error if it reads only one.
    fn ends<T>(&self, what: &str, read: impl Fn(&str) -> Option<T>) -> Result<Option<[T; 2]>> {
        let find = |words: &[String]| words.iter().find_map(|word| read(word));
        match (find(self.good), find(self.bad)) {
            (Some(good), Some(bad)) => Ok(Some([good, bad])),
            (None, None) => Ok(None),
            _ => {
                let error = Error::input(format!("only one of --good and --bad names {what}"))
                    .hint("give each end the same kind of word");
                let words = self.good.iter().chain(self.bad);
                Err(words.fold(error, |error, word| with_spelling_hint(error, word)))
            }
        }
    }

    fn ends_after(&self, prefix: &str, what: &str) -> Result<Option<[String; 2]>> {
        self.ends(what, |word| word.strip_prefix(prefix).map(String::from))
    }
}

/// Adds a hint to the error about an end, if that lacks only a second `=` or the `pip:` before it.
pub fn with_spelling_hint(error: Error, word: &str) -> Error {
    let path = expand_home(Utf8Path::new(word));
    if path.is_file() || path.join("bin/python").exists() {
        return error.hint(format!(
            "for a frozen list or a Python environment, write {PIP_PREFIX}{word}"
        ));
    }
    let doubled = word.replacen('=', "==", 1);
    if !word.contains("==") && matches!(pinned_package(&doubled), Ok(Some(_))) {
        return error.hint(format!(
            "for a version of a Python package, write {doubled}"
        ));
    }
    error
}

/// Refuses a hunt through packages in which every test runs another Python than the one that has them.
fn check_interpreters(project: &Project) -> Result<()> {
    let foreign = |test: &Test| match &test.recipe.action {
        Action::Run(command) => foreign_python(command, &project.folder),
        _ => None,
    };
    let words: Option<Vec<String>> = project.suite.tests.iter().map(foreign).collect();
    let Some(word) = words.iter().flatten().next() else {
        return Ok(());
    };
    Err(Error::input(format!("{word} belongs to another Python environment, so it would not see the packages under test"))
        .hint("write plain `python`, as in `python test.py` or `python -m pytest`; --python chooses the interpreter"))
}

/// Reads a word such as `triton==3.1.0`. `None` for a word without `==`, and an error for any other.
fn pinned_package(word: &str) -> Result<Option<Requirement>> {
    if !word.contains("==") || word.starts_with(PIP_PREFIX) {
        return Ok(None);
    }
    let package = Requirement::parse(word).filter(|package| package.only_version().is_some());
    package.map(Some).ok_or_else(|| {
        Error::input(format!("`{word}` is not a package at one version"))
            .hint("write one such as triton==3.1.0")
    })
}

/// The name of a package's axis. It gets a prefix where it would clash with one of ours, as TheRock's `rocm` does.
fn axis_name(package: &str) -> String {
    match check_axis_name(package) {
        Ok(()) => package.to_string(),
        Err(_) => format!("pip-{package}"),
    }
}

/// The packages whose versions the ends name, and that no axis of the suite has.
fn undeclared_packages(words: &ImplyingWords, project: &Project) -> Result<Vec<String>> {
    let axes = project.suite.axes.iter();
    let declared = axes.filter_map(|axis| Requirement::parse(axis.keys.package.as_ref()?));
    let declared = declared.map(|package| package.name).collect_vec();
    let mut names = Vec::new();
    for word in words.good.iter().chain(words.bad) {
        let name = pinned_package(word)?.map(|package| package.name);
        names.extend(name.filter(|name| !declared.contains(name)));
    }
    Ok(names.into_iter().unique().collect())
}

/// The axes that the ends of a bisection name and that the suite does not declare, with all their values.
pub fn imply(words: &ImplyingWords, project: &Project, events: Events) -> Result<ImpliedAxes> {
    let mut implied = ImpliedAxes::default();
    let mut declared = project.suite.axes.iter();
    if declared.all(|axis| axis.keys.image.is_none()) {
        implied.images = images(words)?;
    }
    let names = undeclared_packages(words, project)?;
    let paths = words.ends_after(PIP_PREFIX, "an environment")?;
    if paths.is_some() || words.good.iter().any(|word| word.contains("==")) {
        check_interpreters(project)?;
    }
    if names.is_empty() && paths.is_none() {
        if words.python.is_some() || !words.with.is_empty() {
            let message =
                "--with-package and --python go with ends such as triton==3.1.0 or pip:PATH";
            return Err(
                Error::input(message).hint("an axis of the suite has `with` and `python` for that")
            );
        }
        return Ok(implied);
    }
    if names.is_empty() && !words.with.is_empty() {
        let message = "--with-package does not go with two environments";
        return Err(Error::input(message).hint("add the package to both"));
    }

    implied.with = words.with.to_vec();
    implied.with_frozen = frozen_among(words.with, &current_folder()?, events)?;
    let paths = paths.into_iter().flatten().collect_vec();
    for path in &paths {
        let frozen = read_frozen(&expand_home(Utf8Path::new(path)), events)?;
        implied.environments.insert(path.clone(), frozen);
    }
    let uv = open_uv(words, project, &paths, &implied.options(), events)?;
    implied.python = Some(uv.python.to_string());
    settle_markers(&mut implied.with_frozen, &uv)?;
    for frozen in implied.environments.values_mut() {
        settle_markers(frozen, &uv)?;
    }
    if let Some((one, other)) = implied.environments.values().collect_tuple()
        && one.pins == other.pins
        && words.good.len() == 1
    {
        let message = "the two ends are the same: they have the same packages at the same versions";
        return Err(Error::input(message)
            .hint("name one environment in which the test passes, and one in which it fails"));
    }
    for name in names {
        let package = versions_of(&name, words, &uv)?;
        implied.packages.insert(axis_name(&name), package);
    }
    Ok(implied)
}

/// Opens uv for the Python that `--python` names, or else for that of the last of some environments that is a folder.
fn open_uv(
    words: &ImplyingWords,
    project: &Project,
    environments: &[String],
    index_options: &[String],
    events: Events,
) -> Result<Uv> {
    let mut interpreters = Vec::new();
    for environment in environments {
        let python = expand_home(Utf8Path::new(environment)).join("bin/python");
        if python.exists() {
            interpreters.push(resolved(&python)?.into_string());
        }
    }
    let python = words.python.or(interpreters.last().map(String::as_str));
    let uv = Uv::open(&project.folder, &project.work, python, index_options)?;
    if !interpreters.iter().all_equal() {
        events(Event::Warning(format!(
            "the two environments have different Pythons, and only their packages are searched, under {}",
            uv.python
        )));
    }
    Ok(uv)
}

fn versions_of(name: &str, words: &ImplyingWords, uv: &Uv) -> Result<ImpliedPackage> {
    let read = |word: &str| {
        let package = Requirement::parse(word).filter(|package| package.name == name)?;
        Some((package.only_version()?.clone(), package.package()))
    };
    let Some([(good, _), (bad, package)]) = words.ends(name, read)? else {
        return Err(Error::input(format!("no end names a version of {name}")));
    };
    let older = uv.version_meant(name, Ord::min(&good, &bad))?;
    let newer = uv.version_meant(name, Ord::max(&good, &bad))?;
    Ok(ImpliedPackage {
        versions: uv.versions_between(name, [&older, &newer])?,
        package,
    })
}

/// The images along the axis that two `image:` ends imply. Between two tags of one repository lie its other tags, and
/// between any other two images lies nothing.
fn images(words: &ImplyingWords) -> Result<Option<ImpliedImages>> {
    let Some([good, bad]) = words.ends_after(IMAGE_PREFIX, "an image")? else {
        if words.engine.is_some() {
            return Err(
                Error::input("--engine goes with ends such as image:NAME:TAG")
                    .hint("an axis of the suite has `engine` for that"),
            );
        }
        return Ok(None);
    };
    let engine = words.engine.map(|engine| engine.to_string());
    // Podman gives this name to the images that are built on this machine, which no registry has.
    if let Some(((repository, good), (other, bad))) = split_tag(&good).zip(split_tag(&bad))
        && repository == other
        && !repository.starts_with("localhost/")
    {
        return Ok(Some(ImpliedImages {
            prefix: format!("{repository}:"),
            values: tags_like(repository, [good, bad])?,
            engine,
        }));
    }
    Ok(Some(ImpliedImages {
        prefix: String::new(),
        values: [good, bad].into_iter().dedup().collect(),
        engine,
    }))
}
