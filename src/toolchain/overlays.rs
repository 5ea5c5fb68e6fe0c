//! Turns a toolchain's overlays into a mixed install.

use camino::{Utf8Path, Utf8PathBuf};

use super::Toolchains;
use super::component_build::{ComponentBuild, export_headers};
use crate::model::{Overlay, Result, Revision, Toolchain, digest};
use crate::os::files::{files_below, name};
use crate::rocm::components::{
    COMPILER, Components, DEVICE_LIBS, GENERATED_HEADERS, HEADERS, Inventory,
};
use crate::rocm::{Active, Mix};
use crate::workdir::{Shelf, publish};

fn files_of<'i>(inventory: &'i Inventory, component: &str) -> &'i [Utf8PathBuf] {
    inventory.get(component).map_or(&[], Vec::as_slice)
}

impl Toolchains<'_> {
    pub fn components(&self) -> Components<'_> {
        Components(&self.workspace.site.components)
    }

    /// An install as it is, by its name.
    pub fn plain(&self, install: &str, arch: &str) -> Result<Active> {
        let active = self.activate(&self.install(install)?.toolchain(), arch)?;
        active.ok_or_else(|| self.installs.no_match(install))
    }

    /// Lays a toolchain's overlays over `base`, which is its install.
    pub(super) fn mix(&self, toolchain: &Toolchain, base: &Active, arch: &str) -> Result<Active> {
        let mut mix = Mix::over(base)?;
        let own = self.inventory(base);
        for overlay in &toolchain.overlays {
            match overlay {
                Overlay::Component { name, from } => {
                    let lender = self.plain(from, arch)?;
                    let lent = self.inventory(&lender);
                    let (own, lent) = (files_of(&own, name), files_of(&lent, name));
                    if name == DEVICE_LIBS && !own.is_empty() {
                        // Their folder has the compiler's version in its path.
                        mix.replace_by_name(own, &lender, lent);
                        continue;
                    }
                    mix.replace(own, &lender.files, lent, &lender.fingerprint);
                    if base.is_root() && name != HEADERS {
                        mix.add_missing_libraries(&lender);
                    }
                }
                Overlay::Headers { paths, from } => {
                    let lender = self.plain(from, arch)?;
                    let all: Vec<_> = paths
                        .iter()
                        .map(|path| Utf8Path::new("include").join(path))
                        .collect();
                    let lent: Vec<_> = all
                        .iter()
                        .filter(|path| lender.files.join(path).exists())
                        .cloned()
                        .collect();
                    mix.replace(&all, &lender.files, &lent, &lender.fingerprint);
                }
                Overlay::Commit {
                    component,
                    revisions,
                    incremental,
                } => {
                    let folder =
                        self.component_at(component, revisions, *incremental, toolchain, base)?;
                    let made = files_below(&folder);
                    let lent: Vec<Utf8PathBuf> = made
                        .iter()
                        .filter_map(|file| Some(file.strip_prefix(&folder).ok()?.into()))
                        .collect();
                    let mut replaced = files_of(&own, component).to_vec();
                    replaced.retain(|path| is_replaced_by_commit(component, path, &lent));
                    mix.replace(&replaced, &folder, &lent, "");
                }
            }
        }
        mix.activate(&self.shelf())
    }

    fn shelf(&self) -> Utf8PathBuf {
        self.workspace.home.work.shelf(Shelf::Toolchains)
    }

    /// A folder that holds a component's files at these revisions, laid out as in a prefix.
    fn component_at(
        &self,
        component: &str,
        revisions: &[Revision],
        incremental: bool,
        toolchain: &Toolchain,
        install: &Active,
    ) -> Result<Utf8PathBuf> {
        let build = self
            .components()
            .sources(component, toolchain.version.as_ref())
            .build;
        let builder = build
            .as_ref()
            .map(|script| (script, &install.fingerprint, incremental));
        let folder = self.shelf().join(digest(&(component, revisions, builder)));
        publish(&folder, |draft| {
            let Some(script) = &build else {
                return export_headers(revisions, draft, &self.workspace.home.work);
            };
            self.component_builds.update(|builds| builds + 1);
            let workspace = &self.workspace;
            ComponentBuild {
                workspace,
                component,
                script,
                revisions,
                install,
            }
            .make(draft, incremental)
        })?;
        Ok(folder)
    }
}

/// Whether an install's file of a component gives way to what a commit made, which is `lent`. What the
/// commit's repositories do not make stays: other projects' headers, other libraries, and hipcc.
fn is_replaced_by_commit(component: &str, path: &Utf8Path, lent: &[Utf8PathBuf]) -> bool {
    let stem = |path| name(path).split('.').next();
    match component {
        HEADERS => path.starts_with("include/hip") && !GENERATED_HEADERS.contains(&name(path)),
        COMPILER => !name(path).starts_with("hip"),
        _ => lent.iter().any(|made| stem(made) == stem(path)),
    }
}
