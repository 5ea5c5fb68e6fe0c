//! Makes a tree hold its source: the commit, what is laid over it, and the patches.

use std::collections::BTreeSet;
use std::time::Instant;

use camino::Utf8PathBuf;

use super::prepared::Prepared;
use super::steps::CHECKOUT;
use crate::model::{Error, Failure, Kind, Outcome, Result};
use crate::os::files::create_folder;
use crate::os::guard::is_interrupted;
use crate::tree::cache::{BuildStep, Tree};
use crate::vcs::apply_patch;
use crate::workdir::clear_output;

/// The caller has the tree's lock. Gives the failed step if git could not check the commit out.
pub fn check_out(prepared: &Prepared, tree: &Tree) -> Result<Option<BuildStep>> {
    let workspace = &prepared.workspace;
    let source = &workspace.source;
    let began = Instant::now();
    tree.unsettle()?;
    let checkout = tree.checkout();
    let layer = source.layer(&prepared.configuration)?;
    // An incremental tree still has what was laid or patched over its last commit.
    let mut laid: BTreeSet<Utf8PathBuf> = layer.paths().cloned().collect();
    tree.laid_files()
        .difference(&laid)
        .try_for_each(|path| clear_output(&checkout, path))?;
    let mut step = BuildStep::new(Outcome::Built, String::new());
    match source.check_out(&prepared.configuration, &checkout, &tree.admin()) {
        Ok(gaps) => step.absent = gaps.submodules,
        Err(_) if is_interrupted() => return Err(Error::interrupted()),
        Err(error) => return Ok(Some(BuildStep::of_error(&error))),
    }
    if !step.absent.is_empty() {
        workspace.warn(format!(
            "left empty, as not initialised in your clone: submodule {}",
            step.absent.join(", ")
        ));
    }
    source.copies.lay(layer, &checkout)?;
    for (patch, name) in source.patches.iter().zip(&workspace.options.patches) {
        match apply_patch(&checkout, patch) {
            Ok(touched) => laid.extend(touched),
            Err(error) => {
                let failure = Failure::new(Kind::Setup, format!("the patch {name} does not apply"));
                step = BuildStep {
                    outcome: Outcome::Skip,
                    failure: Some(failure),
                    ..BuildStep::of_error(&error)
                };
            }
        }
    }
    step.seconds = began.elapsed().as_secs_f64();
    create_folder(&prepared.working_folder(tree))?;
    tree.set_laid_files(&laid)?;
    step.write(&tree.record(CHECKOUT))?;
    tree.settle().map(|()| None)
}
