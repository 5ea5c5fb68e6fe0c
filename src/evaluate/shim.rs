//! Decides what the compiler shim does in a configuration.

use super::prepared::{Prepared, Role};
use crate::model::{Configuration, EnvChanges, Result, Test, Toolchain, UnitRules, is_nvidia};
use crate::search::Demand;
use crate::toolchain::Toolchains;
use crate::toolchain::shim::{self, Places, Rules};
use crate::tree::Tree;
use crate::workspace::variables::in_force;

pub struct Shim<'a> {
    shim: shim::Shim,
    /// The builds whose objects this one uses again: its own toolchain's, and the lender's.
    own: Option<Box<Prepared<'a>>>,
    lender: Option<Box<Prepared<'a>>>,
}

/// The build that compiles every unit under a toolchain, and keeps each one's command and object.
pub fn recording(configuration: &Configuration, toolchain: &Toolchain) -> Configuration {
    Configuration {
        toolchain: toolchain.clone(),
        units: Some(UnitRules::default()),
        ..configuration.clone()
    }
}

/// A cached compile lists no headers, and takes no time that could be measured.
fn wants_cache(prepared: &Prepared) -> bool {
    let workspace = &prepared.workspace;
    let variables = prepared.environment(Role::Build, None);
    workspace.site.compiler_cache != Some(false)
        && in_force(&variables, |name| name == "CCACHE_DISABLE").is_empty()
        && prepared.configuration.toolchain.overlays.is_empty()
        && !workspace.options.times_builds
        && prepared.suite().build.is_some()
}

impl super::Evaluator<'_> {
    pub fn caches_compiles(&self, configuration: &Configuration) -> bool {
        self.prepare(configuration)
            .is_ok_and(|prepared| prepared.shim.as_ref().is_some_and(|shim| shim.shim.caches))
    }

    /// Tells a user who has no compiler cache what that costs in a search over commits.
    pub fn note_lack_of_compiler_cache(&self, configuration: &Configuration) {
        let Ok(prepared) = self.prepare(configuration) else {
            return;
        };
        let Some(install) = &prepared.builder else {
            return;
        };
        let would_help = wants_cache(&prepared) && !prepared.suite().incremental;
        if would_help
            && self
                .toolchains
                .clang(install)
                .is_some_and(|clang| !clang.has_ccache)
        {
            let cure = if install.is_root() {
                "`gpubisect rocm install VERSION --with ccache` adds it"
            } else {
                "install it"
            };
            self.workspace.note(format!(
                "without ccache, every commit compiles every unit, and not only those that changed; {cure}"
            ));
        }
    }
}

impl<'a> Shim<'a> {
    /// `None` where the shim has nothing to do, or the install has no clang to stand in for.
    pub fn set_up(prepared: &Prepared<'a>, toolchains: &Toolchains) -> Result<Option<Self>> {
        let configuration = &prepared.configuration;
        let workspace = &prepared.workspace;
        let Some(install) = prepared
            .builder
            .as_ref()
            .filter(|_| !is_nvidia(configuration.arch_name()))
        else {
            return Ok(None);
        };
        let has_rules = !prepared.flags.is_empty() || configuration.units.is_some();
        if !has_rules && !wants_cache(prepared) {
            return Ok(None);
        }
        let Some(clang) = toolchains.clang(install) else {
            return Ok(None);
        };
        let rules = Rules {
            last_flags: &prepared.flags,
            units: configuration.units.as_ref(),
            caches: wants_cache(prepared) && clang.has_ccache,
        };
        if rules.are_empty() {
            return Ok(None);
        }
        let shim = shim::Shim::set_up(&workspace.home.work, install, &clang, &rules)?;
        let recorded = |toolchain: &Toolchain| {
            Prepared::new(
                workspace.clone(),
                toolchains,
                &recording(configuration, toolchain),
            )
            .map(Box::new)
        };
        let units = configuration
            .units
            .as_ref()
            .filter(|units| **units != UnitRules::default());
        Ok(Some(Self {
            own: units
                .map(|_| recorded(&configuration.toolchain))
                .transpose()?,
            lender: units
                .and_then(|units| units.lender.as_ref())
                .map(recorded)
                .transpose()?,
            shim,
        }))
    }

    /// The variables that send a build in a tree through the shim.
    pub fn variables(&self, prepared: &Prepared, tree: &Tree, test: Option<&Test>) -> EnvChanges {
        let units_of = |earlier: &Prepared| earlier.tree(test, Demand::Clean).units();
        self.shim.variables(&Places {
            tree: &tree.folder,
            units: prepared.configuration.units.is_some().then(|| tree.units()),
            same_toolchains_units: self.own.as_deref().map(units_of),
            lenders_units: self.lender.as_deref().map(units_of),
        })
    }
}
