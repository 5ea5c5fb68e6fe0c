//! Makes the files of one of ROCm's components as they are at some commits of its repositories.
//!
//! A component is always built in the same folder, so that a compiler cache serves it, and so that an
//! incremental build finds what the one before it left.

use camino::{Utf8Path, Utf8PathBuf};
use itertools::Itertools;

use crate::exec::{Launch, run_one};
use crate::model::{Ending, Error, ErrorKind, Result, Revision, digest};
use crate::os::files::{create_folder, files_below, write};
use crate::os::lock;
use crate::rocm::components::HEADER_FOLDERS;
use crate::rocm::{Active, lacks};
use crate::vcs::{OpenRevision, Place, check_out, export};
use crate::workdir::{Shelf, WorkFolder, remove, rename};
use crate::workspace::Workspace;

/// Writes HIP's headers at some revisions into a prefix. They need no build.
pub fn export_headers(revisions: &[Revision], prefix: &Utf8Path, work: &WorkFolder) -> Result<()> {
    for revision in revisions {
        let OpenRevision { repo, commit } = OpenRevision::of(revision, work)?;
        export(&repo, &commit, &HEADER_FOLDERS, &prefix.join("include"))?;
    }
    Ok(())
}

/// The user's variables that say how a component is compiled. A build with other values is not used again.
pub fn build_settings() -> [Option<String>; 3] {
    ["CMAKE_BUILD_TYPE", "CFLAGS", "CXXFLAGS"].map(|name| std::env::var(name).ok())
}

pub struct ComponentBuild<'b, 'a> {
    pub workspace: &'b Workspace<'a>,
    pub component: &'b str,
    pub script: &'b str,
    pub revisions: &'b [Revision],
    /// The install under which the script runs.
    pub install: &'b Active,
}

impl ComponentBuild<'_, '_> {
    /// Builds the component, and moves its files to `target`.
    pub fn make(&self, target: &Utf8Path, may_be_incremental: bool) -> Result<()> {
        let folder = self.folder();
        let _lock = lock::wait(&folder.with_extension("lock"), || ())?;
        self.workspace.note(format!("building {}", self.describe()));
        // This file says for what the tree was last built, and is there only if that build succeeded.
        let state = folder.join("state");
        let repositories = self
            .revisions
            .iter()
            .map(|revision| &revision.repository)
            .collect_vec();
        let purpose = digest(&(
            self.script,
            &self.install.fingerprint,
            repositories,
            build_settings(),
        ));
        let is_reusable = std::fs::read_to_string(&state).is_ok_and(|stated| stated == purpose);
        remove(&state)?;
        let is_built = may_be_incremental && is_reusable && self.builds_in_old_tree()?;
        if !is_built {
            remove(&folder)?;
            self.build()?;
        }
        rename(&self.prefix(), target)?;
        write(&state, purpose)
    }

    /// Tries a build over what the last one left, and says whether it succeeded. The leftovers may be why it fails, so
    /// a failure is no error.
    fn builds_in_old_tree(&self) -> Result<bool> {
        match self.build() {
            Err(error) if error.kind == ErrorKind::Interrupted => Err(error),
            result => Ok(result.is_ok()),
        }
    }

    fn folder(&self) -> Utf8PathBuf {
        self.workspace
            .home
            .work
            .shelf(Shelf::Toolchains)
            .join(format!("build-{}", digest(&self.component)))
    }

    fn checkout(&self, repository: usize) -> Utf8PathBuf {
        self.folder().join(format!("source-{repository}"))
    }

    fn prefix(&self) -> Utf8PathBuf {
        self.folder().join("prefix")
    }

    fn describe(&self) -> String {
        let commits = self.revisions.iter().join(" and ");
        format!("{} at {commits}", self.component)
    }

    fn build(&self) -> Result<()> {
        for (at, revision) in self.revisions.iter().enumerate() {
            let place = Place {
                files: self.checkout(at),
                repository: self.folder().join(format!("git-{at}")),
            };
            let OpenRevision { repo, commit } =
                OpenRevision::of(revision, &self.workspace.home.work)?;
            check_out(&repo, &commit, &[], &place)?;
        }
        create_folder(&self.prefix())?;
        let report = run_one(&self.launch())?;
        if !report.succeeded() {
            let (_, failure) = self
                .workspace
                .signatures
                .of_build(Ending::Exit(1), &report.log);
            let first_error = failure.map_or(String::new(), |failure| failure.signature);
            // An error's last detail becomes the signature of the attempts that it stops.
            let mut error = Error::unfit(format!("{} does not build", self.describe()));
            if let Some(cure) = lacks::cure_in_log(&self.install.files, &report.log) {
                error.message += &format!(" under this ROCm: {cure}");
            }
            return Err(error.detail(report.log).detail(first_error));
        }
        if files_below(&self.prefix()).is_empty() {
            return Err(Error::unfit(format!(
                "the build of {} left nothing in $GPUBISECT_PREFIX",
                self.describe()
            )));
        }
        Ok(())
    }

    fn launch(&self) -> Launch {
        let work = &self.workspace.home.work;
        let mut env = self.install.env.clone();
        env.insert("GPUBISECT_COMPONENT".into(), Some(self.component.into()));
        env.insert("GPUBISECT_PREFIX".into(), Some(self.prefix().into_string()));
        env.insert(
            "GPUBISECT_COMPANION".into(),
            Some(self.checkout(1).into_string()),
        );
        if self.workspace.site.compiler_cache != Some(false) && self.install.can_run("ccache") {
            env.insert(
                "CCACHE_DIR".into(),
                Some(work.shelf(Shelf::Ccache).into_string()),
            );
            // ccache's direct mode would miss a new header that hides an old one.
            env.insert("CCACHE_NODIRECT".into(), Some("1".into()));
            env.insert("CMAKE_C_COMPILER_LAUNCHER".into(), Some("ccache".into()));
            env.insert("CMAKE_CXX_COMPILER_LAUNCHER".into(), Some("ccache".into()));
        }
        Launch {
            wrapper: self
                .install
                .sandbox
                .wrapper(&self.checkout(0), &[work.top()], &env),
            script: self.script.into(),
            cwd: self.checkout(0),
            timeout: self.workspace.project.suite.build_timeout,
            env,
            ..Launch::default()
        }
    }
}
