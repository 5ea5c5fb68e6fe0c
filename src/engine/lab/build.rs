//! Everything that comes before a test runs: its checkout, the shared build, the listing of a
//! framework's cases, the test's own build, and its kernel. Each step is done once, and cached.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::record::Ticket;
use super::stand::Role;
use super::{Lab, Stand};
use crate::engine::Event;
use crate::engine::cache::{Step, Tree};
use crate::exec::{Job, Launch, Task};
use crate::formats::frameworks;
use crate::model::{Action, EVERYWHERE, Error, Failure, Kind, Needs, OrUnfit, Outcome, Result, Test, digest};
use crate::os::files::remove;
use crate::suite::Discover;
use crate::vcs::apply_patch;

/// Stands for the shared build, where it fails before any test can be listed.
pub const BUILD_TEST: &str = "(build)";

const CHECKOUT: &str = "checkout";
const SHARED: &str = "shared";

/// A step that is wanted, and not yet known to be done.
pub(super) struct Work<'s> {
    pub stand: &'s Stand,
    pub tree: Tree,
    pub record: PathBuf,
    pub label: String,
    pub launch: Launch,
    pub sort: Sort,
}

#[derive(Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Sort {
    Shared,
    Own,
    Kernel,
    Listing,
}

pub(super) fn mishap(error: &Error) -> Step {
    let signature = [error.message.as_str()]
        .into_iter()
        .chain(error.details.last().map(String::as_str))
        .collect::<Vec<_>>()
        .join(": ");
    let log = [std::slice::from_ref(&error.message), &error.details, &error.hints].concat().join("\n");
    Step { outcome: Outcome::Error, failure: Some(Failure::new(Kind::Setup, signature)), log, seconds: 0.0 }
}

impl Lab<'_> {
    fn step(&self, record: &Path) -> Option<Step> {
        self.mishaps.get(record).cloned().or_else(|| Step::read(record))
    }

    /// Whether a configuration's shared build is there to be used.
    pub fn is_built(&mut self, config: &super::Config) -> bool {
        let Ok(stand) = self.stand(config) else { return false };
        let tree = self.tree(&stand, None);
        let is_apart = self.project.suite.build.is_none() && !self.project.suite.incremental;
        is_apart || (tree.is_ready() && (self.project.suite.build.is_none() || tree.record(SHARED).exists()))
    }

    /// Makes a tree hold its source. The caller has its lock.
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
        let mut step = Step { outcome: Outcome::Built, failure: None, log: String::new(), seconds: 0.0 };
        let (checkout, (layer, _)) = (tree.checkout(), self.source.layer(stand.config.commit.as_deref())?);
        // An incremental tree still has what was laid or patched over its last commit.
        let laid = tree.folder.join("laid");
        let earlier: Vec<PathBuf> =
            fs::read(&laid).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default();
        let mut now: Vec<PathBuf> = layer.paths().cloned().collect();
        earlier
            .iter()
            .filter(|path| !now.contains(path))
            .try_for_each(|path| remove(&checkout.join(path)))?;
        if let (Some(repo), Some(commit)) = (&self.source.repo, &stand.context.commit) {
            match repo.check_out(commit, &checkout, &tree.folder.join("git")) {
                Ok(absent) if absent.is_empty() => {}
                Ok(absent) => self.warn(format!(
                    "left empty, as not initialised in your clone: submodule {}",
                    absent.join(", ")
                )),
                Err(_) if crate::os::guard::is_interrupted() => return Err(Error::interrupted()),
                Err(error) => {
                    self.mishaps.insert(tree.record(CHECKOUT), mishap(&error));
                    return Ok(());
                }
            }
        }
        self.source.lay(layer, &checkout)?;
        for (patch, name) in self.source.patches.iter().zip(&self.options.patches) {
            match apply_patch(&checkout, patch) {
                Ok(touched) => now.extend(touched),
                Err(error) => {
                    let failure =
                        Failure::new(Kind::Setup, format!("the patch {} does not apply", name.display()));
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

    /// The records of the steps that a test waits for, in order.
    fn records(&self, tree: &Tree, test: Option<&Test>) -> Vec<(Option<Sort>, PathBuf)> {
        let shared = self.project.suite.build.as_ref().map(|_| (Sort::Shared, SHARED.to_string()));
        let own = test.and_then(|test| Some((Sort::Own, self.own_build_key(test)?)));
        let kernel = test.and_then(|test| Some((Sort::Kernel, self.kernel_key(test)?)));
        let steps =
            [shared, own, kernel].into_iter().flatten().map(|(sort, key)| (Some(sort), tree.record(&key)));
        [(None, tree.record(CHECKOUT))].into_iter().chain(steps).collect()
    }

    pub(super) fn kernel_key(&self, test: &Test) -> Option<String> {
        let (recipe, Action::Kernel(path)) = (&test.recipe, &test.recipe.action) else { return None };
        let inputs = self.inputs(crate::engine::source::commands(recipe));
        Some(digest(&(
            path,
            &recipe.flags,
            &recipe.env,
            &recipe.build,
            recipe.needs == Some(Needs::Build),
            inputs,
        )))
    }

    /// How the steps before a test went: the first that did not succeed, or else their total time.
    pub(super) fn readiness(&self, tree: &Tree, test: Option<&Test>) -> Step {
        let mut whole = Step { outcome: Outcome::Built, failure: None, log: String::new(), seconds: 0.0 };
        for (sort, record) in self.records(tree, test) {
            let gone = || mishap(&Error::unfit("its build was removed from the cache while in use"));
            let step = self.step(&record).unwrap_or_else(gone);
            whole = Step { seconds: whole.seconds + sort.map_or(0.0, |_| step.seconds), ..step };
            if whole.outcome != Outcome::Built {
                break;
            }
        }
        whole
    }

    /// The step of this sort that a test still needs, if all before it have succeeded.
    pub(super) fn work<'s>(
        &self,
        sort: Sort,
        stand: &'s Stand,
        tree: &Tree,
        test: Option<&Test>,
    ) -> Option<Work<'s>> {
        let records = self.records(tree, test);
        let at = records.iter().position(|(own, _)| *own == Some(sort))?;
        let succeeded =
            |(_, record): &(_, PathBuf)| self.step(record).is_some_and(|step| step.outcome == Outcome::Built);
        if self.step(&records[at].1).is_some() || !records[..at].iter().all(succeeded) {
            return None;
        }
        let launch = self.launch_in(stand, Role::Build, test, tree);
        let launch = match (sort, test) {
            (
                Sort::Kernel,
                Some(test @ Test { recipe: crate::model::Recipe { action: Action::Kernel(path), .. }, .. }),
            ) => {
                let outside = self.project.folder.join(path).display().to_string();
                let output = tree.output(&self.kernel_key(test)?).display().to_string();
                let mut words = vec![
                    if self.source.in_checkout(Path::new(path)).is_some() { path } else { &outside },
                    "-o",
                    &output,
                ];
                words.extend((test.recipe.needs == Some(Needs::Build)).then_some("-c"));
                words.extend(test.recipe.flags.iter().flat_map(|flags| flags.split_whitespace()));
                self.hipcc(stand, launch, &words)
            }
            (Sort::Own, Some(test)) => Launch { script: test.recipe.build.clone()?, ..launch },
            _ => Launch { script: self.project.suite.build.clone()?, ..launch },
        };
        let label =
            test.map_or(stand.config.to_string(), |test| format!("{} for {}", test.name, stand.config));
        Some(Work { stand, tree: tree.clone(), record: records[at].1.clone(), label, launch, sort })
    }

    /// Does steps of one sort side by side, but only one of the user's commands in a tree at a time.
    pub(super) fn perform(&mut self, works: Vec<Work>) -> Result<()> {
        let Some(sort) = works.first().map(|work| work.sort) else { return Ok(()) };
        let (mut by_tree, mut seen) = (BTreeMap::<Tree, Vec<Task<Ticket>>>::new(), HashSet::new());
        for Work { stand, tree, record, label, launch, .. } in
            works.into_iter().filter(|work| seen.insert(work.record.clone()))
        {
            if matches!(sort, Sort::Shared | Sort::Own) {
                Step::begin(&record)?;
            }
            if sort == Sort::Shared {
                self.note(format!("building {label}"));
            }
            by_tree.entry(tree).or_default().push(Task::shared(
                Ticket::Step { config: stand.config.clone(), record, label, sort },
                launch,
            ));
        }
        let may_queue =
            sort != Sort::Listing && self.slurm.as_ref().is_some_and(|slurm| slurm.settings.builds);
        let jobs = by_tree.into_values().map(|tasks| Job::of_builds(tasks, sort == Sort::Own)).collect();
        self.dispatch(jobs, if sort == Sort::Listing { "listing" } else { "building" }, may_queue)
    }

    fn listing_key(discover: &Discover) -> String {
        digest(&(&discover.collection, &discover.template.recipe.env))
    }

    pub(super) fn listing_work<'s>(
        &self,
        stand: &'s Stand,
        tree: &Tree,
        discover: &Discover,
    ) -> Option<Work<'s>> {
        let key = Self::listing_key(discover);
        if self.step(&tree.record(&key)).is_some() || self.readiness(tree, None).outcome != Outcome::Built {
            return None;
        }
        let shell = frameworks::list_command(&discover.collection);
        let launch = Launch {
            script: format!("exec >\"$1\"; shift\n{}", shell.script),
            arguments: [vec![tree.output(&key).display().to_string()], shell.arguments].concat(),
            ..self.launch_in(stand, Role::Host, Some(&discover.template), tree)
        };
        let label = format!("{} {}", discover.collection.framework, discover.collection.target);
        Some(Work {
            stand,
            tree: tree.clone(),
            record: tree.record(&key),
            label,
            launch,
            sort: Sort::Listing,
        })
    }

    /// The cases that a framework has in a tree, or why they are not known.
    pub(super) fn listed(&self, tree: &Tree, discover: &Discover) -> std::result::Result<Vec<Test>, Step> {
        let key = Self::listing_key(discover);
        let step = self.step(&tree.record(&key)).unwrap_or_else(|| self.readiness(tree, None));
        if step.outcome != Outcome::Built {
            return Err(step);
        }
        let text = fs::read(tree.output(&key)).map_err(|error| error.to_string());
        let cases = text.and_then(|text| {
            frameworks::read_listing(discover.collection.framework, &String::from_utf8_lossy(&text))
        });
        let unlisted = |why| {
            mishap(&Error::unfit(format!(
                "{} {}: {why}",
                discover.collection.framework, discover.collection.target
            )))
        };
        let test = |listed: frameworks::Listed| {
            let mut test = self.project.suite.discovered(discover, &listed.case);
            test.recipe.action = listed.command.map_or(test.recipe.action, Action::Unframed);
            test.tags.extend(listed.tags);
            test.disabled.extend(listed.disabled.then(|| EVERYWHERE.to_string()));
            test
        };
        Ok(cases.map_err(unlisted)?.into_iter().map(test).collect())
    }

    pub(super) fn announce_wait(&self, stand: &Stand) {
        (self.events)(Event::Note(format!(
            "waiting for another gpubisect, which is using the build of {}",
            stand.config
        )));
    }
}
