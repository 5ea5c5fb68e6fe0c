//! Where builds install to one place outside their trees, configurations take turns: each is built
//! and tested before the next is built.

use std::fs::File;

use camino::Utf8PathBuf;
use itertools::Itertools;

use crate::model::{Result, digest};
use crate::os::files::write;
use crate::os::lock;
use crate::tree::installed::{Installed, listed_by_cmake};
use crate::tree::{Installer, Tree};
use crate::workdir::{Shelf, remove};
use crate::workspace::Workspace;

pub struct Turns {
    /// This file is there if the suite's latest build installed anything. A later command then
    /// takes turns from the start, and does not first build several trees in vain.
    note: Utf8PathBuf,
    /// Whether this process has seen a build install anything.
    has_seen_install: bool,
}

impl Turns {
    pub fn new(workspace: &Workspace) -> Self {
        let project = &workspace.project;
        let name = digest(&(&project.folder, &project.suite.build));
        Self {
            note: workspace
                .home
                .work
                .shelf(Shelf::Builds)
                .join(format!("{name}.installs")),
            has_seen_install: false,
        }
    }

    /// From now on, this process takes turns.
    pub fn begin(&mut self) {
        self.has_seen_install = true;
    }

    /// If turns are needed, waits for one, which lasts while the file is held.
    pub fn wait_for_one(&self, workspace: &Workspace) -> Result<Option<File>> {
        if !self.has_seen_install && !self.note.exists() {
            return Ok(None);
        }
        let busy = || {
            workspace.note("waiting for another gpubisect, whose builds install to the same place")
        };
        lock::wait(&self.note.with_extension("turn"), busy).map(Some)
    }

    /// Notes what was installed while some trees were built. `before` is what the prefixes held
    /// before their builds.
    pub fn note_builds(
        &mut self,
        workspace: &Workspace,
        trees: &[Tree],
        installer: Installer,
        before: &Installed,
    ) -> Result<()> {
        let source = &workspace.source;
        let mut installed = Installed::look(&source.prefixes).since(before);
        if source.mentions_installing {
            installed.extend(trees.iter().flat_map(listed_by_cmake));
        }
        let Some(example) = installed.keys().next() else {
            if !self.has_seen_install {
                remove(&self.note)?;
            }
            return Ok(());
        };
        if !self.has_seen_install {
            workspace.note(format!(
                "{example} changed during a build, as if that installed it, so configurations are built and tested in turn"
            ));
        }
        self.has_seen_install = true;
        write(&self.note, installed.keys().join("\n"))?;
        trees
            .iter()
            .try_for_each(|tree| tree.note_installed(&installed, installer))
    }
}
