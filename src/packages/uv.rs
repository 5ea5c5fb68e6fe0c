//! The calls of uv, which lists versions, resolves requirements and installs them.

use std::fs::File;
use std::ops::RangeInclusive;
use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};
use itertools::Itertools;
use pep440_rs::{Version, VersionSpecifiers};

use super::failure::{failure_in, outage};
use super::index::IndexSettings;
use super::requirement::{Requirement, parse_version, requirement_lines};
use crate::model::text::some_of;
use crate::model::{EnvChanges, Error, ErrorKind, Pins, Result, digest};
use crate::os::files::{find_program, own_program, resolved, write};
use crate::os::guard::is_interrupted;
use crate::os::{helper, lock};
use crate::workdir::{Shelf, WorkFolder, scratch_folder};

pub const GETTING_UV: &str = "`pip install uv` gets it, for hunts through Python's packages; gpubisect's wheel brings it along";

/// Each version costs one request to the index, so a longer list is refused.
const MOST_VERSIONS: usize = 1000;

/// The minor versions of Python 3 for which versions are listed.
const PYTHONS: RangeInclusive<u8> = 8..=30;

/// TheRock publishes this package only as a source archive, which chooses among its wheels. So it may be built.
const NEVER_A_WHEEL: &str = "rocm";

/// The uv that was installed with this program, or else the one on `PATH`.
pub fn find_uv() -> Option<Utf8PathBuf> {
    let beside = own_program().ok().map(|path| path.with_file_name("uv"));
    beside.filter(|path| path.is_file()).or(find_program("uv"))
}

/// uv, for one interpreter and one set of indexes.
pub struct Uv {
    pub program: Utf8PathBuf,
    /// The interpreter itself, and not a link to it in an environment.
    pub python: Utf8PathBuf,
    pub work: WorkFolder,
    settings: IndexSettings,
    options_of_lists: Vec<String>,
    /// uv runs here, so that it finds the project's settings.
    folder: Utf8PathBuf,
}

impl Uv {
    /// `python` is a version or a path, and `options` are those of the user's frozen lists.
    pub fn open(
        folder: &Utf8Path,
        work: &WorkFolder,
        python: Option<&str>,
        options: &[String],
    ) -> Result<Self> {
        let missing = || Error::unfit("uv is not installed").hint(GETTING_UV);
        work.claim()?;
        let mut uv = Self {
            program: find_uv().ok_or_else(missing)?,
            python: Utf8PathBuf::new(),
            work: work.clone(),
            settings: IndexSettings::find(folder, options),
            options_of_lists: options.iter().unique().cloned().collect(),
            folder: folder.into(),
        };
        let found = uv.run(uv.command(&["python", "find"]).args(python));
        let found = found.map_err(|error| {
            error.hint("install that Python, or name another with --python or the axis's `python`")
        })?;
        uv.python = resolved(Utf8Path::new(found.trim()))?;
        Ok(uv)
    }

    /// A digest of all that decides, besides the pins, what an environment holds.
    pub fn key(&self) -> String {
        digest(&(&self.python, &self.settings.key))
    }

    /// The lines that every requirements file begins with.
    pub fn options(&self) -> &[String] {
        &self.settings.options
    }

    /// Those of the options that the user's frozen lists gave, and that so belong in a list made from them.
    pub fn options_of_lists(&self) -> &[String] {
        &self.options_of_lists
    }

    /// The first two numbers of the interpreter's version, such as `3.12`.
    pub fn python_version(&self) -> Result<String> {
        let mut command = self.command(&["python", "find", "--show-version"]);
        Ok(self
            .run(command.arg(&self.python))?
            .split('.')
            .take(2)
            .join("."))
    }

    /// uv's downloads lie in the work folder, so that they count against its budget.
    fn cache(&self) -> Utf8PathBuf {
        let name = format!("downloads-{}", digest(&"uv"));
        self.work.shelf(Shelf::Environments).join(name)
    }

    /// Keeps the downloads from being trimmed while the file is held.
    pub fn hold_cache(&self) -> Result<File> {
        lock::wait(&self.cache().with_extension("lock"), || ())
    }

    /// The variables of each call of uv: its indexes, and where its downloads go.
    pub fn variables(&self) -> EnvChanges {
        let mut variables = self.settings.variables.clone();
        variables.insert("UV_CACHE_DIR".into(), Some(self.cache().into()));
        variables.insert("UV_PYTHON_DOWNLOADS".into(), Some("never".into()));
        // A link into the downloads would break when they are trimmed.
        variables.insert("UV_LINK_MODE".into(), Some("hardlink".into()));
        variables
    }

    fn command(&self, words: &[&str]) -> Command {
        let mut command = Command::new(&self.program);
        helper::change_env(&mut command, &self.variables());
        command.current_dir(&self.folder).args(words);
        command.args(["--color", "never", "--no-progress"]);
        command
    }

    fn run(&self, command: &mut Command) -> Result<String> {
        let _cache = self.hold_cache()?;
        let output = helper::run(command)
            .map_err(|error| outage(format!("cannot run {}: {error}", self.program)))?;
        if output.status.success() {
            return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
        }
        if is_interrupted() {
            return Err(Error::interrupted());
        }
        if output.status.code().is_none() {
            return Err(outage(format!("uv was ended by {}", output.status)));
        }
        Err(failure_in(
            &String::from_utf8_lossy(&output.stderr),
            &self.work,
        ))
    }

    /// Runs `uv pip compile`. It keeps a package at its `preferred` version wherever that is allowed.
    fn compile(&self, lines: &[String], preferred: &Pins, flags: &[&str]) -> Result<String> {
        let scratch = scratch_folder(&self.work.shelf(Shelf::Scratch))?;
        let input = scratch.path().join("wanted.in");
        let output = scratch.path().join("resolved.txt");
        write(&input, [self.options(), lines].concat().join("\n"))?;
        write(&output, requirement_lines(preferred, "==").join("\n"))?;
        let mut command = self.command(&["pip", "compile", "--no-header", "--no-annotate"]);
        command.args(["--python", self.python.as_str()]).args(flags);
        self.run(command.arg(&input).arg("--output-file").arg(&output))
    }

    /// All that some requirements need. The packages in `wheels_of` are never built from source.
    pub fn resolve(&self, lines: &[String], preferred: &Pins, wheels_of: &[&str]) -> Result<Pins> {
        let names = wheels_of.iter().filter(|name| **name != NEVER_A_WHEEL);
        let flags = names.flat_map(|name| ["--only-binary", name]).collect_vec();
        Ok(pins_in(&self.compile(lines, preferred, &flags)?).collect())
    }

    /// Whether a requirement's marker holds for this Python. uv resolves one that does not to nothing.
    pub fn applies(&self, line: &str) -> Result<bool> {
        match self.compile(&[line.to_string()], &Pins::new(), &["--no-deps"]) {
            Ok(text) => Ok(pins_in(&text).next().is_some()),
            // uv looked for the package, so the marker holds. The install will say what is wrong with the package.
            Err(error) if error.kind == ErrorKind::Unfit => Ok(true),
            Err(error) => Err(error),
        }
    }

    /// The newest version that some specifiers allow, on any platform, and for Python 3.`minor` or later.
    /// uv wants a version for each of those Pythons, so `minor` is raised until the oldest has one.
    fn newest_from(
        &self,
        name: &str,
        specifiers: &[String],
        minor: &mut u8,
    ) -> Result<Option<Version>> {
        let line = [format!("{name}{}", specifiers.join(","))];
        loop {
            let flags = format!(
                "--no-deps --universal --python-version 3.{minor} --prerelease allow --resolution highest"
            );
            let error = match self.compile(&line, &Pins::new(), &flags.split(' ').collect_vec()) {
                Ok(text) => {
                    return Ok(pins_in(&text).filter_map(|(_, pin)| pin.parse().ok()).max());
                }
                Err(error) => error,
            };
            // A failure to resolve is the only `Unfit` error without details. Any other error is passed on.
            if error.kind != ErrorKind::Unfit || !error.details.is_empty() {
                return Err(error);
            }
            if !error.with_cure().contains("requested Python version") || *minor == *PYTHONS.end() {
                return Ok(None);
            }
            *minor += 1;
        }
    }

    fn newest(&self, name: &str, specifiers: &[String]) -> Result<Option<Version>> {
        let mut minor = *PYTHONS.start();
        self.newest_from(name, specifiers, &mut minor)
    }

    /// The versions of a package that some specifiers allow, the oldest first.
    ///
    /// uv has no command that lists them, and only uv knows which indexes it would use. So it is asked for
    /// the newest, then for the newest before that, and so on.
    pub fn versions(&self, name: &str, within: &VersionSpecifiers) -> Result<Vec<Version>> {
        let mut versions = Vec::<Version>::new();
        let mut minor = *PYTHONS.start();
        loop {
            let mut specifiers = within.iter().map(ToString::to_string).collect_vec();
            if let Some(last) = versions.last() {
                // `<` takes no local version, and would leave out the pre-releases of its bound.
                let public = last.clone().without_local();
                specifiers.push(format!("<={public}"));
                let is_twin = |version: &&Version| (*version).clone().without_local() == public;
                let twins = versions.iter().filter(is_twin);
                specifiers.extend(twins.map(|version| format!("!={version}")));
            }
            match self.newest_from(name, &specifiers, &mut minor)? {
                Some(version) => versions.push(version),
                None => break,
            }
            if versions.len() > MOST_VERSIONS {
                let message = format!("{name} has over {MOST_VERSIONS} versions");
                return Err(Error::input(message).hint(format!(
                    "name closer ends, or a range such as `{name}>=2.0`"
                )));
            }
        }
        versions.reverse();
        Ok(versions)
    }

    /// The versions from one to another, with both of those whether or not the index lists them.
    pub fn versions_between(&self, name: &str, ends: [&str; 2]) -> Result<Vec<String>> {
        let from = parse_version(ends[0])?;
        let to = parse_version(ends[1])?;
        let low = Ord::min(&from, &to);
        let high = Ord::max(&from, &to);
        let [first, last] = [low, high].map(|end| end.clone().without_local());
        let range = format!(">={first},<={last}").parse();
        let range = range.map_err(|error| Error::input(format!("{error}")))?;
        let mut versions = self.versions(name, &range)?;
        versions.retain(|version| low < version && version < high);
        if from > to {
            versions.reverse();
        }
        let inner = versions.iter().map(ToString::to_string);
        let all = [ends[0].to_string()].into_iter().chain(inner);
        Ok(all.chain([ends[1].to_string()]).dedup().collect())
    }

    /// The version that `==` would install: this very one, or else its newest local version.
    pub fn version_meant(&self, name: &str, version: &Version) -> Result<String> {
        for operator in ["===", "=="] {
            if let Some(found) = self.newest(name, &[format!("{operator}{version}")])? {
                return Ok(found.to_string());
            }
        }
        let Some(newest) = self.newest(name, &[])? else {
            return Err(unknown_package(name));
        };
        let public = version.clone().without_local();
        let below = self.newest(name, &[format!("<={public}")])?;
        let known = below.iter().chain([&newest]).dedup();
        let known = some_of(known.map(ToString::to_string), 2);
        Err(
            Error::input(format!("the package index has no {name}=={version}"))
                .detail(format!("it has, among others: {known}"))
                .hint(OTHER_INDEXES),
        )
    }

    /// Makes an environment with exactly these packages. Its files do not name their place, so a copy works.
    pub fn install(&self, pins: &Pins, environment: &Utf8Path) -> Result<()> {
        let mut venv = self.command(&["venv", "--relocatable", "--no-project"]);
        self.run(venv.arg("--python").arg(&self.python).arg(environment))?;
        self.add(&requirement_lines(pins, "==="), environment)
    }

    /// Installs some requirements or files in an environment, without what they need.
    pub fn add(&self, lines: &[String], environment: &Utf8Path) -> Result<()> {
        let list = environment.join("requirements.txt");
        write(&list, [self.options(), lines].concat().join("\n"))?;
        let mut install = self.command(&["pip", "install", "--no-deps"]);
        install.arg("--python").arg(environment);
        self.run(install.arg("--requirement").arg(list)).map(drop)
    }
}

const OTHER_INDEXES: &str = "nightlies and builds for ROCm have an index of their own: name it in UV_INDEX or PIP_INDEX_URL";

pub fn unknown_package(name: &str) -> Error {
    Error::input(format!("the package index has no version of `{name}`"))
        .hint("check its spelling")
        .hint(OTHER_INDEXES)
}

/// The names and the pins in what `uv pip compile` printed.
fn pins_in(text: &str) -> impl Iterator<Item = (String, String)> {
    let requirements = text
        .lines()
        .filter_map(|line| Requirement::parse(line.trim_end_matches(['\\', ' '])));
    requirements.filter_map(Requirement::into_pin)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::fuzz;

    #[test]
    fn mutated_resolutions_give_only_pins_that_read_back_alike() {
        let printed = "a==1.0 \\\n    --hash=sha256:00\nB_c==2.5.1+rocm6.2 ; python_version >= '3.9'\nd @ file:///d.whl\n";
        assert_eq!(pins_in(printed).count(), 3);
        for text in fuzz::mutated(printed) {
            let pins: Pins = pins_in(&text).collect();
            let written = requirement_lines(&pins, "===").join("\n");
            assert_eq!(pins_in(&written).collect::<Pins>(), pins, "{text}");
        }
    }
}
