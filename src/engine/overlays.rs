//! Turns a toolchain's overlays into a mixed install, and makes the files of a component at a commit.

use camino::{Utf8Path, Utf8PathBuf};

use super::toolchains::Toolchains;
use crate::exec::{Launch, run_one};
use crate::model::{Ending, Error, Overlay, Result, Revision, Toolchain, digest};
use crate::os::files::{create_folder, files_below, name, publish, remove};
use crate::os::lock;
use crate::rocm::components::{
    COMPILER, Components, DEVICE_LIBS, GENERATED_HEADERS, HEADER_FOLDERS, HEADERS, Inventory,
};
use crate::rocm::{Active, Mix};
use crate::vcs::Repo;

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
                    let all: Vec<_> = paths.iter().map(|path| Utf8Path::new("include").join(path)).collect();
                    let lent: Vec<_> =
                        all.iter().filter(|path| lender.files.join(path).exists()).cloned().collect();
                    mix.replace(&all, &lender.files, &lent, &lender.fingerprint);
                }
                Overlay::Commit { component, revisions } => {
                    let folder = self.component_at(component, revisions, toolchain, base)?;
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
        self.workspace.home.work.join("toolchains")
    }

    /// A folder that holds a component's files at these revisions, laid out as in a prefix.
    fn component_at(
        &self,
        component: &str,
        revisions: &[Revision],
        toolchain: &Toolchain,
        base: &Active,
    ) -> Result<Utf8PathBuf> {
        let build = self.components().sources(component, toolchain.version.as_ref()).build;
        let builder = build.as_ref().map(|script| (script, &base.fingerprint));
        let folder = self.shelf().join(digest(&(component, revisions, builder)));
        publish(&folder, |draft| {
            create_folder(draft)?;
            match &build {
                Some(script) => self.build_component(component, script, revisions, base, draft),
                None => revisions.iter().try_for_each(|revision| {
                    let repo = Repo::open(&revision.repository)?;
                    repo.export(&revision.commit, &HEADER_FOLDERS, &draft.join("include"))
                }),
            }
        })?;
        Ok(folder)
    }

    /// Each commit is built from nothing, always in the same folder, so that a compiler cache serves it.
    fn build_component(
        &self,
        component: &str,
        script: &str,
        revisions: &[Revision],
        base: &Active,
        prefix: &Utf8Path,
    ) -> Result<()> {
        let work = &self.workspace.home.work;
        let folder = self.shelf().join(format!("build-{}", digest(&component)));
        let _lock = lock::wait(&folder.with_extension("lock"), || ())?;
        remove(&folder)?;
        let checkout = |at: usize| folder.join(format!("source-{at}"));
        for (at, revision) in revisions.iter().enumerate() {
            let admin = folder.join(format!("git-{at}"));
            Repo::open(&revision.repository)?.check_out(&revision.commit, None, &checkout(at), &admin)?;
        }
        let overlay = Overlay::Commit { component: component.into(), revisions: revisions.to_vec() };
        self.workspace.note(format!("building {overlay}"));
        let mut env = base.env.clone();
        env.insert("GPUBISECT_PREFIX".into(), Some(prefix.to_string()));
        env.insert("GPUBISECT_COMPANION".into(), Some(checkout(1).into_string()));
        if self.workspace.site.compiler_cache != Some(false) && base.can_run("ccache") {
            env.insert("CCACHE_DIR".into(), Some(work.join("ccache").into_string()));
            env.insert("CMAKE_C_COMPILER_LAUNCHER".into(), Some("ccache".into()));
            env.insert("CMAKE_CXX_COMPILER_LAUNCHER".into(), Some("ccache".into()));
        }
        let set = env.iter().filter(|(_, value)| value.is_some()).map(|(name, _)| name.as_str());
        let report = run_one(&Launch {
            wrapper: base.sandbox.wrapper(&checkout(0), &[work], set),
            script: script.into(),
            cwd: checkout(0),
            timeout: self.workspace.project.suite.build_timeout,
            env,
            ..Launch::default()
        })?;
        if !report.succeeded() {
            let (_, failure) = self.workspace.signatures.of_build(Ending::Exit(1), &report.log);
            let first_error = failure.map_or(String::new(), |failure| failure.signature);
            return Err(Error::unfit(format!("{overlay} does not build"))
                .detail(report.log)
                .detail(first_error));
        }
        if files_below(prefix).is_empty() {
            return Err(Error::unfit(format!("the build of {overlay} left nothing in $GPUBISECT_PREFIX")));
        }
        Ok(())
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
