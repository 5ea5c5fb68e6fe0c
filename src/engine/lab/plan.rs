//! Which tests an order means in its configuration, and which of them will not run.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::rc::Rc;

use super::build::BUILD_TEST;
use super::{Config, Lab, Stand};
use crate::engine::cache::{Step, Tree};
use crate::model::{Action, Error, Failure, Kind, Needs, Outcome, Result, Selection, Targets, Test};
use crate::suite::select;

#[derive(Clone)]
pub enum Want {
    /// Whatever a selection means in that configuration, each so many times.
    Selected(Selection, u32),
    Named(Vec<(String, u32)>),
}

#[derive(Clone)]
pub struct Order {
    pub config: Config,
    pub want: Want,
}

/// A test on its way to being run.
pub(super) struct Planned {
    pub test: Test,
    pub repeats: u32,
    /// Set once it is known that the test will not run, and why.
    pub settled: Option<Step>,
}

/// An order whose install is active.
pub(super) struct Visit {
    pub stand: Rc<Stand>,
    pub want: Want,
    pub planned: Vec<Planned>,
}

/// Stand-ins for the tests that could not be listed, each with the step that failed.
type Unlisted = Vec<(String, Step)>;

fn placeholder(name: &str) -> Test {
    let mut test = Test { name: name.to_string(), ..Test::default() };
    test.recipe.needs = Some(Needs::Build);
    test
}

impl Lab<'_> {
    pub(super) fn plan(&mut self, visits: &mut [Visit], locks: &mut BTreeMap<Tree, File>) -> Result<()> {
        let discover = self.project.suite.discover.clone();
        let is_declared =
            |(name, _): &(String, u32)| self.project.suite.test(name).is_some() || name == BUILD_TEST;
        let needs_listing = |visit: &&Visit| {
            !discover.is_empty()
                && !matches!(&visit.want, Want::Named(named) if named.iter().all(is_declared))
        };
        let trees: BTreeMap<_, _> = visits
            .iter()
            .filter(needs_listing)
            .map(|visit| (self.tree(&visit.stand, None), visit.stand.clone()))
            .collect();
        self.prepare(trees.clone(), locks)?;
        let works = trees
            .iter()
            .flat_map(|(tree, stand)| discover.iter().map(move |discover| (tree, stand, discover)));
        self.perform(
            works.filter_map(|(tree, stand, discover)| self.listing_work(stand, tree, discover)).collect(),
        )?;

        let offer = |visit: &Visit| {
            self.offer(Some(&self.tree(&visit.stand, None)).filter(|tree| trees.contains_key(tree)))
        };
        let offers = visits.iter().map(offer).collect::<Result<Vec<_>>>()?;
        let listed_somewhere =
            offers.iter().find(|(_, unlisted)| unlisted.is_empty()).map(|(tests, _)| tests.clone());
        for (visit, (tests, unlisted)) in visits.iter_mut().zip(offers) {
            visit.planned = choose(&visit.want, tests, unlisted, listed_somewhere.as_ref());
            for planned in visit.planned.iter_mut().filter(|planned| planned.settled.is_none()) {
                planned.settled = self.excuse(&visit.stand, &planned.test);
            }
        }
        Ok(())
    }

    /// The declared tests, and those that the frameworks have listed in a tree.
    fn offer(&self, tree: Option<&Tree>) -> Result<(Vec<Test>, Unlisted)> {
        let (mut tests, mut unlisted) = (self.project.suite.tests.clone(), Vec::new());
        for discover in &self.project.suite.discover {
            match tree.map(|tree| self.listed(tree, discover)) {
                None => {}
                Some(Ok(cases)) => tests.extend(cases),
                Some(Err(step)) if step.outcome != Outcome::Error => {
                    unlisted = vec![(BUILD_TEST.to_string(), step)]
                }
                Some(Err(step)) => unlisted.push((format!("({})", discover.collection), step)),
            }
        }
        let mut names = HashSet::new();
        if let Some(twice) = tests.iter().find(|test| !names.insert(&test.name)) {
            return Err(Error::input(format!("two tests are named `{}`", twice.name))
                .hint("give an entry of `discover` a `prefix:`"));
        }
        Ok((tests, unlisted))
    }

    /// Why a test is not even built in a configuration.
    fn excuse(&self, stand: &Stand, test: &Test) -> Option<Step> {
        let targets = Targets::of(&stand.context);
        if let Some(target) = targets.first_match(&test.unsupported) {
            return Some(Step::new(Outcome::Skip, format!("unsupported on {target}")));
        }
        if let Some(wanted) = test.rocm.as_ref().filter(|wanted| !targets.meets(wanted)) {
            return Some(Step::new(Outcome::Skip, format!("needs ROCm {wanted}")));
        }
        if let Some(target) = targets.first_match(&test.disabled).filter(|_| !self.options.include_disabled) {
            return Some(Step::new(Outcome::Disabled, format!("disabled on {target}")));
        }
        let failure = Some(Failure::new(Kind::Setup, "a kernel needs a ROCm install, and none is in use"));
        let stranded = matches!(test.recipe.action, Action::Kernel(_)) && stand.builder.is_none();
        stranded.then(|| Step { failure, ..Step::new(Outcome::Error, "see `gpubisect rocm list`".into()) })
    }
}

/// Matches a want against the tests that a configuration has. `unlisted` tells why some are not
/// known there; those that another configuration lists then share that fate.
fn choose(
    want: &Want,
    mut tests: Vec<Test>,
    unlisted: Unlisted,
    elsewhere: Option<&Vec<Test>>,
) -> Vec<Planned> {
    let absent = || {
        unlisted
            .first()
            .map_or(Step::new(Outcome::Skip, "it does not exist in this build".into()), |(_, step)| {
                step.clone()
            })
    };
    match want {
        Want::Named(named) => {
            let mut tests: HashMap<String, Test> =
                tests.into_iter().map(|test| (test.name.clone(), test)).collect();
            let plan = |(name, repeats): &(String, u32)| match tests.remove(name) {
                Some(test) => Planned { test, repeats: *repeats, settled: None },
                None => Planned {
                    test: placeholder(name),
                    repeats: 1,
                    settled: (name != BUILD_TEST).then(absent),
                },
            };
            named.iter().map(plan).collect()
        }
        Want::Selected(selection, repeats) => {
            let present: HashSet<String> = tests.iter().map(|test| test.name.clone()).collect();
            let borrowed = elsewhere.filter(|_| !unlisted.is_empty());
            tests
                .extend(borrowed.into_iter().flatten().filter(|test| !present.contains(&test.name)).cloned());
            let plan = |test: Test| Planned {
                settled: (!present.contains(&test.name)).then(absent),
                test,
                repeats: *repeats,
            };
            let mut planned: Vec<Planned> = select(tests, selection).into_iter().map(plan).collect();
            let nameless = unlisted.iter().filter(|_| borrowed.is_none());
            planned.extend(nameless.map(|(name, step)| Planned {
                test: placeholder(name),
                repeats: 1,
                settled: Some(step.clone()),
            }));
            planned
        }
    }
}
