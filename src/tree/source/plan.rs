//! All that a configuration puts into a tree, and the writing of it.

use std::rc::Rc;
use std::time::Instant;

use camino::Utf8PathBuf;
use itertools::Itertools;

use super::layer::{FileStore, Laid, Layer};
use crate::model::text::short;
use crate::model::{Error, Outcome, Pin, Result};
use crate::os::files::{create_folder, read_if_there, write_json};
use crate::os::guard::is_interrupted;
use crate::tree::folder::Tree;
use crate::tree::step::BuildStep;
use crate::vcs::{Gaps, Place, Repo, apply_patch, check_out, revert};
use crate::workdir::clear_output;

/// A repository that a tree has a checkout of.
pub struct Part {
    /// `None` for the project's own.
    pub axis: Option<String>,
    /// Its place among the tree's files.
    pub place: Utf8PathBuf,
    pub repo: Rc<Repo>,
    pub commit: String,
    pub pins: Vec<Pin>,
}

#[derive(Clone)]
pub struct Patch {
    /// As the user gave it.
    pub name: Utf8PathBuf,
    pub copy: Utf8PathBuf,
}

pub struct Plan {
    pub(super) parts: Vec<Part>,
    pub(super) reverted: Vec<String>,
    /// What is laid over the commits, by the paths among the tree's files.
    pub(super) layer: Layer,
    pub(super) store: FileStore,
    pub(super) patches: Vec<Patch>,
    /// Where commands run, from the top of the checkout.
    pub(super) working_folder: Utf8PathBuf,
}

impl Plan {
    /// Makes a tree hold this source. The caller has its lock.
    ///
    /// A step that ended in an error leaves the tree empty, so that git is tried again next time.
    pub fn carry_out(mut self, tree: &Tree) -> Result<BuildStep> {
        let began = Instant::now();
        tree.begin_checkout()?;
        let files = tree.files();
        let list = read_if_there(&tree.list_of_laid_files())?;
        let mut laid: Laid = list
            .and_then(|list| serde_json::from_slice(&list).ok())
            .unwrap_or_default();
        // An incremental tree still has what was laid or patched over its last commit.
        for path in std::mem::take(&mut laid.paths) {
            if !self.layer.contains_key(&path) {
                clear_output(&files, &path)?;
            }
        }
        let mut step = match self.write_commits(tree) {
            Ok(step) => step,
            Err(_) if is_interrupted() => return Err(Error::interrupted()),
            Err(error) => return Ok(BuildStep::of_error(&error)),
        };
        if step.outcome == Outcome::Built {
            self.store.lay(&self.layer, &files, &mut laid)?;
            for patch in &self.patches {
                match apply_patch(&tree.checkout(), &patch.copy) {
                    Ok(touched) => laid
                        .paths
                        .extend(touched.iter().map(|path| tree.checkout_path.join(path))),
                    Err(error) => {
                        let signature = format!("the patch {} does not apply", patch.name);
                        step = BuildStep::skipped(signature, BuildStep::of_error(&error).log);
                    }
                }
            }
        }
        step.seconds = began.elapsed().as_secs_f64();
        create_folder(&tree.checkout().join(&self.working_folder))?;
        write_json(&tree.list_of_laid_files(), &laid)?;
        tree.finish_checkout(&step)?;
        Ok(step)
    }

    fn write_commits(&mut self, tree: &Tree) -> Result<BuildStep> {
        if let Some(why) = self.take_back()? {
            return Ok(BuildStep::skipped(why.clone(), why));
        }
        let mut gaps = Gaps::default();
        let mut written: Vec<&Part> = Vec::new();
        // One repository may lie inside another, so the outer one goes first.
        for part in self.parts.iter().sorted_by_key(|part| &part.place) {
            let is_also_tracked = |outer: &&Part| {
                part.place
                    .strip_prefix(&outer.place)
                    .is_ok_and(|inside| outer.repo.tracks(inside))
            };
            if written.iter().any(is_also_tracked) {
                clear_output(&tree.files(), &part.place)?;
            }
            let place = Place {
                files: tree.files().join(&part.place).components().collect(),
                repository: tree.repository(part.axis.as_deref()),
            };
            let lacking = check_out(&part.repo, &part.commit, &part.pins, &place)?;
            let from_checkout = part.place.strip_prefix(&tree.checkout_path);
            gaps.add_below(from_checkout.unwrap_or(&part.place), lacking);
            written.push(part);
        }
        Ok(BuildStep {
            gaps,
            ..BuildStep::new(Outcome::Built, String::new())
        })
    }

    /// Replaces each commit with a child that lacks the reverted commits in its history. Says why, if
    /// that cannot be done.
    fn take_back(&mut self) -> Result<Option<String>> {
        let mut left = self.reverted.clone();
        for part in &mut self.parts {
            for pin in &mut part.pins {
                if !left.is_empty()
                    && let Some(module) = part.repo.submodule(&part.repo.root, &pin.path)
                {
                    take_back_in(&module, &mut pin.commit, &mut left)?;
                }
            }
            take_back_in(&part.repo, &mut part.commit, &mut left)?;
        }
        Ok(left.first().map(|commit| {
            format!(
                "{} cannot be reverted, since this source does not have it",
                short(commit)
            )
        }))
    }
}

/// Reverts those of the commits in `left` that the history of `end` has, and takes them out of that list.
fn take_back_in(repo: &Repo, end: &mut String, left: &mut Vec<String>) -> Result<()> {
    let commits = left
        .extract_if(.., |commit| repo.contains(end, commit))
        .collect_vec();
    if !commits.is_empty() {
        *end = revert(repo, end, &commits)?.commit;
    }
    Ok(())
}
