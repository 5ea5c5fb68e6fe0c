//! `run`: the same tests in every configuration that was asked for.

use itertools::{Itertools, iproduct};

use super::Engine;
use crate::evaluate::{Order, Wanted};
use crate::model::{
    Action, Attempt, AxisSetting, Configuration, Error, NONE, Outcome, ReleaseSelector, Result,
    Selection, Test, Toolchain, is_placeholder,
};
use crate::project::revisions::commit_of;
use crate::rocm::{GETTING_ONE, Install};
use crate::suite::{check_selection, select};

/// Selects configurations, as `--rocm`, `--commit`, `--arch`, `--variant` and `--set` do. What is left empty
/// means the usual one.
#[derive(Clone, Default)]
pub struct Selector {
    pub releases: Option<ReleaseSelector>,
    pub commits: Vec<String>,
    pub archs: Vec<String>,
    pub variants: Vec<String>,
    pub settings: Vec<AxisSetting>,
}

/// One state of the project's source.
struct SourceRevision {
    /// `None` where the source is not in git.
    commit: Option<String>,
    /// Whether uncommitted work lies over the commit.
    dirty: bool,
}

impl Engine<'_> {
    /// Refuses work that is all kernels, when there is no ROCm to compile them.
    pub fn check_has_rocm(&self, has_rocm: bool, selection: &Selection) -> Result<()> {
        if has_rocm || self.workspace.axes.brings_rocm() {
            return Ok(());
        }
        let tests = select(self.workspace.project.suite.tests.clone(), selection);
        if !tests.is_empty()
            && tests
                .iter()
                .all(|test| matches!(test.recipe.action, Action::Kernel(_)))
        {
            return Err(
                Error::unfit("these tests need a ROCm install, and none was found")
                    .hint(GETTING_ONE),
            );
        }
        Ok(())
    }

    /// Every combination of what a selector names, each once.
    pub fn configurations(&mut self, selector: &Selector) -> Result<Vec<Configuration>> {
        let toolchains = self.toolchains(selector.releases.as_ref())?;
        let combinations = self.workspace.axes.combinations(&selector.settings)?;
        let revisions = self.revisions(&selector.commits)?;
        let variants = self.variants(&selector.variants)?;
        let mut archs = selector.archs.clone();
        if archs.is_empty() {
            archs = self.workspace.dispatcher.queue_archs().to_vec();
        }
        if archs.is_empty() {
            archs.push(self.evaluator.usual_arch(&toolchains)?);
        }
        let mut configurations = Vec::new();
        for arch in archs {
            let platform = self.evaluator.platform(&arch, &toolchains)?;
            for (variant, axes, revision, toolchain) in
                iproduct!(&variants, &combinations, &revisions, &toolchains)
            {
                configurations.push(Configuration {
                    toolchain: toolchain.clone(),
                    commit: revision.commit.clone(),
                    dirty: revision.dirty,
                    arch: Some(arch.clone()),
                    variant: variant.clone(),
                    axes: axes.clone(),
                    platform,
                    ..Configuration::default()
                });
            }
        }
        Ok(configurations.into_iter().unique().collect())
    }

    /// The installs that are named, or else the usual one. An axis of images leaves no choice.
    fn toolchains(&self, releases: Option<&ReleaseSelector>) -> Result<Vec<Toolchain>> {
        let axes = &self.workspace.axes;
        let toolchains = match releases {
            Some(releases) => self.installs().select(releases)?,
            None if axes.brings_rocm() => vec![Toolchain::default()],
            None => {
                let usual = self.installs().usual();
                vec![usual.map(Install::toolchain).unwrap_or_default()]
            }
        };
        for toolchain in &toolchains {
            axes.check_toolchain(toolchain)?;
        }
        Ok(toolchains)
    }

    /// The commits that are named, or else the working tree.
    fn revisions(&self, commits: &[String]) -> Result<Vec<SourceRevision>> {
        let source = &self.workspace.source;
        if commits.is_empty() {
            return Ok(vec![SourceRevision {
                commit: source.head.clone(),
                dirty: source.has_uncommitted_work()?,
            }]);
        }
        let committed = |word: &String| {
            Ok(SourceRevision {
                commit: Some(commit_of(source.repo.as_deref(), word)?),
                dirty: false,
            })
        };
        commits.iter().map(committed).collect()
    }

    fn variants(&self, names: &[String]) -> Result<Vec<Option<String>>> {
        let suite = &self.workspace.project.suite;
        let mut variants = Vec::new();
        for name in names {
            match name.as_str() {
                NONE => variants.push(None),
                "all" => variants.extend(
                    [None].into_iter().chain(
                        suite
                            .variants
                            .iter()
                            .map(|variant| Some(variant.name.clone())),
                    ),
                ),
                _ => variants.push(Some(suite.variant(name)?.name.clone())),
            }
        }
        Ok(if variants.is_empty() {
            vec![None]
        } else {
            variants
        })
    }

    pub fn sweep(
        &mut self,
        configurations: &[Configuration],
        selection: &Selection,
        repeats: u32,
    ) -> Result<Vec<Attempt>> {
        let suite = &self.workspace.project.suite;
        if suite.discover.is_empty() {
            check_selection(&suite.tests, selection)?;
        } else if !selection.names.is_empty() {
            self.check_discovered(configurations, selection)?;
        }
        self.check_has_rocm(
            configurations
                .iter()
                .any(|configuration| configuration.toolchain.install.is_some()),
            selection,
        )?;
        if configurations
            .iter()
            .any(|configuration| configuration.dirty)
        {
            self.workspace.note_uncommitted_work()?;
        }
        let attempts = self.attempts(orders(configurations, selection, repeats))?;
        if attempts
            .iter()
            .all(|attempt| attempt.outcome != Outcome::BuildFail)
        {
            configurations
                .iter()
                .take(1)
                .for_each(|first| self.warn_of_no_device_code(first));
        }
        self.trim_cache()?;
        if attempts.is_empty() {
            return Err(
                Error::input("no test is selected").hint("`gpubisect check --build` lists them")
            );
        }
        Ok(attempts)
    }

    /// Executes orders, for a caller that has no use for how far the results may be trusted.
    pub fn attempts(&mut self, orders: Vec<Order>) -> Result<Vec<Attempt>> {
        Ok(self
            .execute(orders)?
            .into_iter()
            .map(|evaluation| evaluation.attempt)
            .collect())
    }

    /// Every test that any of the configurations has, after building them.
    pub fn discover(&mut self, configurations: &[Configuration]) -> Result<Vec<Test>> {
        let tests = self
            .evaluator
            .list(orders(configurations, &Selection::default(), 1))?;
        Ok(tests
            .into_iter()
            .unique_by(|test| test.name.clone())
            .collect())
    }

    /// Where a listing failed, a name cannot be called wrong.
    pub fn check_discovered(
        &mut self,
        configurations: &[Configuration],
        selection: &Selection,
    ) -> Result<Vec<Test>> {
        let tests = self.discover(configurations)?;
        if tests.iter().all(|test| !is_placeholder(&test.name)) && !tests.is_empty() {
            check_selection(&tests, selection)?;
        }
        Ok(tests)
    }
}

pub fn orders(configurations: &[Configuration], selection: &Selection, repeats: u32) -> Vec<Order> {
    let order = |configuration: &Configuration| {
        Order::new(
            configuration.clone(),
            Wanted::Selected(selection.clone(), repeats),
        )
    };
    configurations.iter().map(order).collect()
}
