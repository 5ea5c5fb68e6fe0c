//! Makes a tree hold its source: the commit, what is laid over it, and the patches.

use std::collections::BTreeSet;
use std::fs;
use std::time::Instant;

use camino::Utf8PathBuf;

use super::build::{CHECKOUT, mishap};
use super::{Lab, Stand};
use crate::engine::cache::{Step, Tree};
use crate::model::{Error, Failure, Kind, OrUnfit, Outcome, Result};
use crate::os::files::remove;
use crate::os::guard::is_interrupted;
use crate::vcs::apply_patch;

impl Lab<'_> {
    /// The caller has the tree's lock.
    pub(super) fn check_out(&mut self, stand: &Stand, tree: &Tree) -> Result<()> {
        let discard = self.prepared.insert(tree.folder.clone()) && self.options.rebuild;
        if tree.is_ready() && !discard {
            return Ok(());
        }
        let began = Instant::now();
        if discard || !tree.is_sound() {
            tree.wipe()?;
        }
        tree.unsettle()?;
        let mut step = Step::new(Outcome::Built, String::new());
        let (checkout, (layer, _)) = (tree.checkout(), self.source.layer(stand.config.commit.as_deref())?);
        // An incremental tree still has what was laid or patched over its last commit.
        let laid = tree.folder.join("laid");
        let earlier: Vec<Utf8PathBuf> =
            fs::read(&laid).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default();
        let mut now: BTreeSet<Utf8PathBuf> = layer.paths().cloned().collect();
        earlier
            .iter()
            .filter(|path| !now.contains(*path))
            .try_for_each(|path| remove(&checkout.join(path)))?;
        if let Some(commit) = &stand.context.commit {
            match self.source.check_out(commit, &checkout, &tree.folder.join("git")) {
                Ok(absent) if absent.is_empty() => {}
                Ok(absent) => self.warn(format!(
                    "left empty, as not initialised in your clone: submodule {}",
                    absent.join(", ")
                )),
                Err(_) if is_interrupted() => return Err(Error::interrupted()),
                Err(error) => {
                    self.mishaps.insert(tree.record(CHECKOUT), mishap(&error));
                    return Ok(());
                }
            }
        }
        self.source.copies.lay(layer, &checkout)?;
        for (patch, name) in self.source.patches.iter().zip(&self.options.patches) {
            match apply_patch(&checkout, patch) {
                Ok(touched) => now.extend(touched),
                Err(error) => {
                    let failure = Failure::new(Kind::Setup, format!("the patch {} does not apply", name));
                    step = Step { outcome: Outcome::Skip, failure: Some(failure), ..mishap(&error) };
                }
            }
        }
        step.seconds = began.elapsed().as_secs_f64();
        let finish = || {
            fs::create_dir_all(self.workplace(tree))?;
            fs::write(&laid, serde_json::to_vec(&now)?)?;
            step.write(&tree.record(CHECKOUT))
        };
        finish().or_unfit("write in", &tree.folder)?;
        tree.settle()
    }
}
