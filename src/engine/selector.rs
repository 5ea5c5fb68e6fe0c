//! From the flags that name configurations to the configurations themselves.

use itertools::{Itertools, iproduct};

use super::Engine;
use crate::model::{
    ALL_VALUES, AxisSetting, Configuration, NONE, ReleaseSelector, Result, Toolchain,
};
use crate::project::revisions::commit_of;
use crate::rocm::Install;
use crate::suite::Suite;
use crate::tree::source::Source;

/// Selects configurations, as `--rocm`, `--commit`, `--arch`, `--variant` and `--set` do. A part that is
/// left empty is at its usual value.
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

impl Selector {
    /// Every combination of what it names, each once.
    pub fn configurations(&self, engine: &mut Engine) -> Result<Vec<Configuration>> {
        let workspace = engine.workspace.clone();
        let toolchains = self.toolchains(engine)?;
        let combinations = workspace.axes.combinations(&self.settings)?;
        let revisions = self.revisions(&workspace.source)?;
        let variants = self.variants(&workspace.project.suite)?;
        let mut archs = self.archs.clone();
        if archs.is_empty() {
            archs = workspace.dispatcher.queue_archs().to_vec();
        }
        if archs.is_empty() {
            archs.push(engine.evaluator.usual_arch(&toolchains)?);
        }
        let mut configurations = Vec::new();
        for arch in archs {
            let platform = engine.evaluator.platform(&arch, &toolchains)?;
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
    fn toolchains(&self, engine: &Engine) -> Result<Vec<Toolchain>> {
        let axes = &engine.workspace.axes;
        let toolchains = match &self.releases {
            Some(releases) => engine.installs().select(releases)?,
            None if axes.brings_rocm() => vec![Toolchain::default()],
            None => {
                let usual = engine.installs().usual();
                vec![usual.map(Install::toolchain).unwrap_or_default()]
            }
        };
        for toolchain in &toolchains {
            axes.check_toolchain(toolchain)?;
        }
        Ok(toolchains)
    }

    /// The commits that are named, or else the working tree.
    fn revisions(&self, source: &Source) -> Result<Vec<SourceRevision>> {
        if self.commits.is_empty() {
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
        self.commits.iter().map(committed).collect()
    }

    /// `None` stands for the plain build, with no variant.
    fn variants(&self, suite: &Suite) -> Result<Vec<Option<String>>> {
        if self.variants.is_empty() {
            return Ok(vec![None]);
        }
        let mut variants = Vec::new();
        for name in &self.variants {
            match name.as_str() {
                NONE => variants.push(None),
                ALL_VALUES => {
                    variants.push(None);
                    variants.extend(
                        suite
                            .variants
                            .iter()
                            .map(|variant| Some(variant.name.clone())),
                    );
                }
                _ => variants.push(Some(suite.variant(name)?.name.clone())),
            }
        }
        Ok(variants)
    }
}
