//! The axes that a suite declares, ready for use.
//!
//! An axis is one thing that can vary between configurations, as ROCm's release and the project's
//! commit do. Only this module knows which kinds of axis there are. Everything else knows an axis by
//! its name, its [`Values`], and the [`Effect`] of a value on the commands.

mod declared;
mod environments;
mod implied;
mod kind;
mod listed;
mod package;
mod repository;
mod tags;

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use declared::{Kinds, kinds_of};
pub use implied::{ImplyingWords, imply, with_spelling_hint};
use itertools::Itertools;
pub use kind::{AxisKind, Effect, Values};
use repository::Repository;
pub use tags::GETTING_SKOPEO;

use crate::model::{
    ALL_VALUES, AxisCommit, AxisSetting, AxisValues, Configuration, Error, PackageSource, Result,
    Toolchain, axis_variable,
};
use crate::packages::{Installer, PythonEnvironment};
use crate::project::Project;
use crate::project::revisions;
use crate::suite::DeclaredAxis;
use crate::vcs::Repo;

/// The most combinations of values that one command may ask for.
const MOST_COMBINATIONS: usize = 10_000;

/// A repository that a configuration needs beside the project's own, and the commit that it needs.
pub struct Checkout {
    pub axis: String,
    /// The variable that must hold the path of the private checkout.
    pub variable: String,
    /// The user's own clone.
    pub repo: Rc<Repo>,
    pub commit: String,
    /// Whether the clone's uncommitted changes lie over the commit.
    pub dirty: bool,
}

#[derive(Default)]
pub struct Axes {
    by_name: BTreeMap<String, Box<dyn AxisKind>>,
    /// The usual value of each axis. Finding those looks at every working tree, so it is done once.
    usual: OnceCell<AxisValues>,
    /// It is there only where an axis has Python's packages.
    installer: Option<Installer>,
    /// How packages are built from their repositories, by their names.
    sources: BTreeMap<String, PackageSource>,
}

impl Axes {
    /// Checks a project's axes, opens their repositories, and lists their versions and their tags.
    pub fn open(project: &Project) -> Result<Self> {
        let Kinds { all, installer } = kinds_of(project)?;
        let mut axes = Self {
            installer,
            ..Self::default()
        };
        for (declared, kind) in all {
            if kind.has_image() && axes.by_name.values().any(|kind| kind.has_image()) {
                return Err(declared
                    .fault("has an image, and so has an earlier axis")
                    .hint("keep one: a command runs in one image"));
            }
            if kind.has_image() && axes.installer.is_some() {
                return Err(declared
                    .fault("has an image, and another axis has Python's packages")
                    .hint("keep one: this machine's Python does not reach into an image"));
            }
            if let Values::Commits(repo) = kind.values() {
                axes.check_is_new_repository(&declared, repo, project)?;
            }
            if let Some((package, source)) = kind.package().zip(declared.keys.source.clone()) {
                axes.sources.insert(package.to_string(), source);
            }
            if axes.by_name.insert(declared.name.clone(), kind).is_some() {
                return Err(declared
                    .fault("has the name of another axis of the suite")
                    .hint("rename the suite's"));
            }
        }
        Ok(axes)
    }

    /// Only the axes that are repositories. No index or registry is asked for these.
    pub fn of_repositories(project: &Project) -> Result<Self> {
        let mut axes = Self::default();
        for declared in &project.suite.axes {
            if let Some(path) = &declared.keys.repository {
                let kind = Box::new(Repository::open(declared, path, project)?);
                axes.by_name.insert(declared.name.clone(), kind);
            }
        }
        Ok(axes)
    }

    /// Refuses an axis whose repository is the project's or another axis's, since one configuration cannot have a
    /// repository at two commits.
    fn check_is_new_repository(
        &self,
        declared: &DeclaredAxis,
        repo: &Repo,
        project: &Project,
    ) -> Result<()> {
        let (source, _) = revisions::repository(project)?;
        if source.is_some_and(|source| source.root == repo.root) {
            return Err(declared
                .fault("names the suite's own source")
                .hint("remove it: --commit, --good and --bad choose those commits"));
        }
        for (name, kind) in &self.by_name {
            if matches!(kind.values(), Values::Commits(other) if other.root == repo.root) {
                return Err(declared
                    .fault(format!("names the same repository as `{name}`"))
                    .hint("keep one of the two"));
            }
        }
        Ok(())
    }

    /// The axis of this name. The error lists those that there are.
    pub fn named(&self, name: &str) -> Result<&dyn AxisKind> {
        if let Some(kind) = self.by_name.get(name) {
            return Ok(kind.as_ref());
        }
        let error = Error::input(format!("the suite has no axis `{name}`"));
        if self.by_name.is_empty() {
            return Err(error.hint(format!(
                "declare it in the suite, as in `axes: {{{name}: {{values: [a, b]}}}}`"
            )));
        }
        Err(error
            .detail(format!("its axes: {}", self.by_name.keys().join(", ")))
            .suggest(name, self.by_name.keys().map(String::as_str)))
    }

    /// The axis and the value of an end such as `triton==3.1.0`. `None` for an end of another form.
    pub fn named_by_end(&self, end: &str) -> Result<Option<(String, String)>> {
        for (name, kind) in &self.by_name {
            if let Some(word) = kind.word_in_end(end) {
                return Ok(Some((name.clone(), kind.resolve(&word)?)));
            }
        }
        Ok(None)
    }

    pub fn installer(&self) -> Option<&Installer> {
        self.installer.as_ref()
    }

    /// How the suite builds a package from its repository.
    pub fn source_of(&self, package: &str) -> Option<&PackageSource> {
        self.sources.get(package)
    }

    /// The environment that a configuration's commands run in. It is resolved, and may not be installed yet.
    pub fn python_environment(
        &self,
        configuration: &Configuration,
    ) -> Result<Option<PythonEnvironment>> {
        let Some(installer) = &self.installer else {
            return Ok(None);
        };
        if let Some(mix) = &configuration.packages {
            return installer.environment_of_mix(mix);
        }
        let wanted = self.effect(configuration)?.packages;
        let mut pins = wanted.held.clone();
        if !wanted.moved.is_empty() {
            pins.extend(installer.resolve(&wanted.moved, &wanted.with, &wanted.held)?);
        }
        Ok(Some(installer.environment(pins)))
    }

    /// Whether an axis may bring its own ROCm, so that a configuration has none of this machine's unasked.
    pub fn brings_rocm(&self) -> bool {
        self.by_name.values().any(|kind| kind.brings_rocm())
    }

    /// Refuses one of this machine's installs where an axis has an image.
    pub fn check_toolchain(&self, toolchain: &Toolchain) -> Result<()> {
        let bringer = self.by_name.iter().find(|(_, kind)| kind.has_image());
        let (Some((name, _)), Some(install)) = (bringer, &toolchain.install) else {
            return Ok(());
        };
        Err(Error::input(format!(
            "ROCm {install} cannot be used: the axis {name} runs every command in an image"
        ))
        .hint("name no release; the image's own ROCm is used"))
    }

    /// The values of each ordered axis. Results keep these, so that they can be read without the suite.
    pub fn orders(&self) -> BTreeMap<String, Vec<String>> {
        let mut orders = BTreeMap::new();
        for (name, kind) in &self.by_name {
            if let Values::Ordered(values) = kind.values() {
                orders.insert(name.clone(), values.to_vec());
            }
        }
        orders
    }

    /// Every axis at its last value, or at its repository's working tree.
    pub fn usual(&self) -> Result<&AxisValues> {
        if let Some(known) = self.usual.get() {
            return Ok(known);
        }
        let mut usual = AxisValues::new();
        for (name, kind) in &self.by_name {
            usual.insert(name.clone(), kind.usual()?);
        }
        Ok(self.usual.get_or_init(|| usual))
    }

    /// The values that a setting means: one, several with commas between them, or `all`.
    pub fn resolve(&self, setting: &AxisSetting) -> Result<Vec<String>> {
        let AxisSetting { axis, word } = setting;
        let kind = self.named(axis)?;
        if word == ALL_VALUES {
            return match kind.values() {
                Values::Ordered(values) => Ok(values.to_vec()),
                Values::Commits(_) => Err(Error::input(format!(
                    "{axis} is a repository, so `all` would be every one of its commits"
                ))
                .hint(format!("name some, as in --set {axis}=HEAD~1,HEAD"))),
            };
        }
        // A value may have a comma in it, so the whole word is tried first.
        if let Ok(value) = kind.resolve(word) {
            return Ok(vec![value]);
        }
        word.split(',').map(|part| kind.resolve(part)).collect()
    }

    /// Every combination of the values that some settings name, with the other axes at their usual
    /// values. With no axes that is one combination, which is empty.
    pub fn combinations(&self, settings: &[AxisSetting]) -> Result<Vec<AxisValues>> {
        let mut chosen = BTreeMap::<&String, Vec<String>>::new();
        for setting in settings {
            let values = self.resolve(setting)?;
            chosen.entry(&setting.axis).or_default().extend(values);
        }
        let mut combinations = vec![self.usual()?.clone()];
        for (name, values) in chosen {
            let values = values.into_iter().unique().collect_vec();
            if combinations.len() * values.len() > MOST_COMBINATIONS {
                let message = format!("--set names over {MOST_COMBINATIONS} combinations");
                return Err(Error::input(message).hint("name fewer values"));
            }
            let pairs = combinations.into_iter().cartesian_product(values);
            combinations = pairs
                .map(|(mut combination, value)| {
                    combination.insert(name.clone(), value);
                    combination
                })
                .collect();
        }
        Ok(combinations)
    }

    /// The values with which another tool's results are filed. They may come from a machine with other
    /// axes and values, so only a repository's revision is looked up.
    pub fn labels(&self, settings: &[AxisSetting]) -> Result<AxisValues> {
        let mut labels = AxisValues::new();
        for AxisSetting { axis, word } in settings {
            if word == ALL_VALUES {
                let message = format!("a file's results have one value of {axis}, not all");
                return Err(Error::input(message).hint("import each value's file by itself"));
            }
            let value = match self.by_name.get(axis) {
                Some(kind)
                    if matches!(kind.values(), Values::Commits(_))
                        && AxisCommit::parse(word).is_none() =>
                {
                    kind.resolve(word)?
                }
                _ => word.clone(),
            };
            if labels.insert(axis.clone(), value).is_some() {
                return Err(Error::input(format!("--set gives {axis} twice")).hint("keep one"));
            }
        }
        Ok(labels)
    }

    /// The configurations that differ from one by an earlier value of one ordered axis, the nearest first.
    pub fn earlier_than(&self, configuration: &Configuration) -> Vec<Configuration> {
        let mut by_distance = Vec::new();
        for (name, kind) in &self.by_name {
            let Values::Ordered(values) = kind.values() else {
                continue;
            };
            let present = configuration.axes.get(name);
            let position = values.iter().position(|value| Some(value) == present);
            for (distance, value) in values[..position.unwrap_or(0)].iter().rev().enumerate() {
                let mut earlier = configuration.clone();
                earlier.axes.insert(name.clone(), value.clone());
                by_distance.push((distance, earlier));
            }
        }
        by_distance.sort_by_key(|(distance, _)| *distance);
        by_distance
            .into_iter()
            .map(|(_, earlier)| earlier)
            .collect()
    }

    /// The value of every axis in a configuration. One that it leaves open is at its usual value.
    pub fn values_in(&self, configuration: &Configuration) -> Result<AxisValues> {
        let mut values = self.usual()?.clone();
        for (name, value) in &configuration.axes {
            self.named(name)?;
            values.insert(name.clone(), value.clone());
        }
        Ok(values)
    }

    /// What all of a configuration's values do to its commands.
    pub fn effect(&self, configuration: &Configuration) -> Result<Effect> {
        let mut total = Effect::default();
        for (name, value) in self.values_in(configuration)? {
            let effect = self.named(&name)?.effect(&value)?;
            total.modules.extend(effect.modules);
            total.image = total.image.or(effect.image);
            total.packages.moved.extend(effect.packages.moved);
            total.packages.with.extend(effect.packages.with);
            total.packages.held.extend(effect.packages.held);
        }
        Ok(total)
    }

    /// The repositories that must be checked out for a configuration, besides the project's own.
    pub fn checkouts(&self, configuration: &Configuration) -> Result<Vec<Checkout>> {
        let mut checkouts = Vec::new();
        for (axis, value) in self.values_in(configuration)? {
            let Values::Commits(repo) = self.named(&axis)?.values() else {
                continue;
            };
            let Some(commit) = AxisCommit::parse(&value) else {
                let message = format!("{axis} is a repository, and `{value}` is not a commit's id");
                return Err(Error::input(message).hint("the suite has changed; start again"));
            };
            checkouts.push(Checkout {
                variable: axis_variable(&axis),
                repo: repo.clone(),
                commit: commit.id.to_string(),
                dirty: commit.dirty,
                axis,
            });
        }
        Ok(checkouts)
    }
}
