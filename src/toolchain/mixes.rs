//! Lays a toolchain's overlays over its install, which gives a mix.
//!
//! The install underneath is the *base*. An install from which an overlay takes files is a *lender*.

use std::cell::Cell;
use std::rc::Rc;

use camino::{Utf8Path, Utf8PathBuf};

use super::component_build::{ComponentBuild, build_settings, export_headers};
use crate::model::text::{Splice, spliced};
use crate::model::{Error, OrUnfit, Overlay, Result, Revision, Toolchain, digest};
use crate::os::files::{files_below, name, write};
use crate::rocm::components::{
    COMPILER, Components, DEVICE_LIBS, GENERATED_HEADERS, HEADERS, Inventory,
};
use crate::rocm::{Active, Mix};
use crate::workdir::{Shelf, publish, remove, rename};
use crate::workspace::Workspace;

/// An active install, with its files by component.
pub struct Inventoried {
    pub active: Active,
    pub inventory: Rc<Inventory>,
}

impl Inventoried {
    fn files_of(&self, component: &str) -> &[Utf8PathBuf] {
        self.inventory.get(component).map_or(&[], Vec::as_slice)
    }
}

pub struct Mixer<'m, 'a> {
    pub workspace: &'m Workspace<'a>,
    pub toolchain: &'m Toolchain,
    pub base: Inventoried,
    /// Activates the install of a name.
    pub open_lender: &'m dyn Fn(&str) -> Result<Inventoried>,
    /// Counts each build of a component.
    pub component_builds: &'m Cell<u32>,
    /// Whether a component that was built before is built again, and put in the same place.
    pub builds_again: bool,
}

impl Mixer<'_, '_> {
    pub fn mix(&self) -> Result<Active> {
        let mut mix = Mix::over(&self.base.active)?;
        for overlay in &self.toolchain.overlays {
            match overlay {
                Overlay::Component { name, from } => {
                    self.lay_component(&mut mix, name, &(self.open_lender)(from)?);
                }
                Overlay::Headers { paths, from } => {
                    lay_headers(&mut mix, paths, &(self.open_lender)(from)?.active);
                }
                Overlay::Declarations {
                    header,
                    splices,
                    from,
                } => {
                    self.lay_declarations(
                        &mut mix,
                        header,
                        splices,
                        &(self.open_lender)(from)?.active,
                    )?;
                }
                Overlay::CodeObjects { version } => {
                    mix.give_clang(format!("-mcode-object-version={version}"))
                }
                Overlay::Commit {
                    component,
                    revisions,
                    incremental,
                } => {
                    let folder = self.component_at(component, revisions, *incremental)?;
                    self.lay_built_component(&mut mix, component, &folder);
                }
            }
        }
        mix.activate(&self.shelf())
    }

    fn lay_component(&self, mix: &mut Mix, component: &str, lender: &Inventoried) {
        let replaced = self.base.files_of(component);
        let lent = lender.files_of(component);
        if component == COMPILER || component == DEVICE_LIBS {
            // A newer compiler needs a bitcode file for each ABI and each arch that it has learnt since.
            mix.add_by_name(
                self.base.files_of(DEVICE_LIBS),
                &lender.active,
                lender.files_of(DEVICE_LIBS),
            );
        }
        let lender = &lender.active;
        if component == DEVICE_LIBS && !replaced.is_empty() {
            // Their folder has the compiler's version in its path, so the lender's paths would not be found.
            mix.replace_by_name(replaced, lender, lent);
            return;
        }
        mix.replace(replaced, &lender.files, lent, &lender.fingerprint);
        if self.base.active.is_root() && component != HEADERS {
            mix.add_missing_libraries(lender);
        }
    }

    fn lay_declarations(
        &self,
        mix: &mut Mix,
        header: &str,
        splices: &[Splice],
        lender: &Active,
    ) -> Result<()> {
        let path = Utf8Path::new("include").join(header);
        let read = |install: &Active| {
            let file = install.files.join(&path);
            let bytes = std::fs::read(&file).or_unfit("read", &file)?;
            Result::Ok(String::from_utf8_lossy(&bytes).into_owned())
        };
        let text = spliced(&read(&self.base.active)?, splices, &read(lender)?)
            .ok_or_else(|| Error::unfit(format!("{header} has changed since it was compared")))?;
        let folder = self.shelf().join(digest(&(header, &text)));
        publish(&folder, |draft| write(&draft.join(&path), &text))?;
        let paths = [path];
        mix.replace(&paths, &folder, &paths, "");
        Ok(())
    }

    fn lay_built_component(&self, mix: &mut Mix, component: &str, folder: &Utf8Path) {
        let built: Vec<Utf8PathBuf> = files_below(folder)
            .iter()
            .filter_map(|file| Some(file.strip_prefix(folder).ok()?.into()))
            .collect();
        let mut replaced = self.base.files_of(component).to_vec();
        replaced.retain(|path| is_replaced_by_commit(component, path, &built));
        mix.replace(&replaced, folder, &built, "");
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
    ) -> Result<Utf8PathBuf> {
        let components = Components(&self.workspace.site.components);
        let version = self.toolchain.version.as_ref();
        let script = components.sources(component, version).build;
        let install = &self.base.active;
        let recipe = script
            .as_ref()
            .map(|script| (script, &install.fingerprint, incremental, build_settings()));
        let folder = self.shelf().join(digest(&(component, revisions, recipe)));
        let make = |draft: &Utf8Path| {
            let Some(script) = &script else {
                return export_headers(revisions, draft, &self.workspace.home.work);
            };
            self.component_builds.update(|builds| builds + 1);
            let build = ComponentBuild {
                workspace: self.workspace,
                component,
                script,
                revisions,
                install,
            };
            build.make(draft, incremental)
        };
        if self.builds_again {
            // The earlier build stays if this one fails.
            let again = folder.with_extension("again");
            publish(&again, make)?;
            remove(&folder)?;
            rename(&again, &folder)?;
        }
        publish(&folder, make)?;
        Ok(folder)
    }
}

/// Takes these headers from the lender. One that the lender lacks is taken away.
fn lay_headers(mix: &mut Mix, headers: &[String], lender: &Active) {
    let replaced: Vec<Utf8PathBuf> = headers
        .iter()
        .map(|header| Utf8Path::new("include").join(header))
        .collect();
    let mut lent = replaced.clone();
    lent.retain(|path| lender.files.join(path).exists());
    mix.replace(&replaced, &lender.files, &lent, &lender.fingerprint);
}

/// Whether an install's file of a component gives way to the files that were `built` from a commit. What
/// the commit's repositories do not make stays: other projects' headers, other libraries, and hipcc.
fn is_replaced_by_commit(component: &str, path: &Utf8Path, built: &[Utf8PathBuf]) -> bool {
    let stem = |path| name(path).split('.').next();
    match component {
        HEADERS => path.starts_with("include/hip") && !GENERATED_HEADERS.contains(&name(path)),
        COMPILER => !name(path).starts_with("hip"),
        _ => built.iter().any(|file| stem(file) == stem(path)),
    }
}
