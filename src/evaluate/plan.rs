//! Which tests an order means in its configuration, and which of them will not run.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::build::Builder;
use super::keys::TestKeys;
use super::order::{Assignment, BUILD_TEST, Planned, Wanted};
use super::prepared::Prepared;
use super::{ingredients, listing};
use crate::model::{
    Action, Error, Failure, Kind, Needs, Outcome, Result, Selection, Targets, Test,
};
use crate::suite::{Suite, select};
use crate::tree::BuildStep;
use crate::workspace::Workspace;

/// The tests that a configuration has.
struct Offered {
    tests: Vec<Test>,
    unlisted: Vec<Unlisted>,
    /// The failure of a build with `cmake` that kept going. It may lie in a target that no test uses.
    broken_build: Option<BuildStep>,
}

/// Some tests that could not be listed.
struct Unlisted {
    /// The name under which that is reported.
    name: String,
    /// The step that failed.
    step: BuildStep,
}

/// Fills in each assignment's planned tests, building only as far as it takes to know them.
pub fn plan(
    workspace: &Workspace,
    builder: &mut Builder,
    assignments: &mut [Assignment],
) -> Result<()> {
    let suite = &workspace.project.suite;
    let trees = assignments
        .iter()
        .filter(|assignment| needs_listing(suite, assignment))
        .map(|assignment| (assignment, assignment.tree(None)))
        .collect_vec();
    builder.prepare_trees(&trees)?;
    let listings = trees.iter().flat_map(|(assignment, tree)| {
        listing::missing(suite, builder, &assignment.prepared, tree)
    });
    builder.perform(listings.collect())?;
    let offers: Vec<Offered> = assignments
        .iter()
        .map(|assignment| offered(suite, builder, assignment))
        .try_collect()?;
    let whole_offer = offers.iter().find(|offer| offer.unlisted.is_empty());
    for (assignment, offer) in assignments.iter_mut().zip(&offers) {
        assignment.planned = match &assignment.order.tests {
            Wanted::Named(named) => offer.named(named),
            Wanted::Selected(selection, repeats) => {
                offer.selected(selection, *repeats, whole_offer)
            }
        };
        for planned in &mut assignment.planned {
            planned.keys = ingredients::test_keys(workspace, &assignment.prepared, &planned.test);
            if planned.reason_not_to_run.is_none() {
                planned.reason_not_to_run =
                    reason_not_to_build(workspace, &assignment.prepared, &planned.test);
            }
        }
    }
    Ok(())
}

/// Whether a framework must be asked which tests there are.
fn needs_listing(suite: &Suite, assignment: &Assignment) -> bool {
    let is_declared = |(name, _): &(String, u32)| suite.test(name).is_some() || name == BUILD_TEST;
    let wants_only_declared =
        matches!(&assignment.order.tests, Wanted::Named(named) if named.iter().all(is_declared));
    !suite.discover.is_empty() && !wants_only_declared
}

/// The declared tests, and those that the frameworks have listed.
fn offered(suite: &Suite, builder: &Builder, assignment: &Assignment) -> Result<Offered> {
    let mut offered = Offered {
        tests: suite.tests.clone(),
        unlisted: Vec::new(),
        broken_build: None,
    };
    if needs_listing(suite, assignment) {
        let tree = assignment.tree(None);
        if suite.cmake.is_some() {
            offered.broken_build = builder.broken_shared_build(&tree);
        }
        for discover in &suite.discover {
            match listing::listed(suite, builder, &assignment.prepared, &tree, discover) {
                Ok(cases) => offered.tests.extend(cases),
                // The build has failed, which is reported once however many frameworks it hides.
                Err(step) if step.outcome != Outcome::Error => {
                    offered.unlisted = vec![Unlisted {
                        name: BUILD_TEST.into(),
                        step: *step,
                    }];
                }
                Err(step) => offered.unlisted.push(Unlisted {
                    name: discover.collection.placeholder(),
                    step: *step,
                }),
            }
        }
    }
    if let Some(twice) = offered
        .tests
        .iter()
        .map(|test| &test.name)
        .duplicates()
        .next()
    {
        return Err(Error::input(format!("two tests are named `{twice}`"))
            .hint("give an entry of `discover` a `prefix:`"));
    }
    Ok(offered)
}

impl Offered {
    /// Why a test that is wanted is not among those offered.
    fn absence(&self) -> BuildStep {
        let hiding = self.unlisted.first().map(|unlisted| &unlisted.step);
        match hiding.or(self.broken_build.as_ref()) {
            Some(step) => step.clone(),
            None => BuildStep::new(Outcome::Skip, "it does not exist in this build".into()),
        }
    }

    /// Plans tests by their names. A name that is not offered gets a placeholder that says why.
    fn named(&self, named: &[(String, u32)]) -> Vec<Planned> {
        let by_name: HashMap<&str, &Test> = self
            .tests
            .iter()
            .map(|test| (test.name.as_str(), test))
            .collect();
        let plan = |(name, repeats): &(String, u32)| match by_name.get(name.as_str()) {
            Some(&test) => to_run(test.clone(), *repeats),
            None if name == BUILD_TEST => placeholder(name, None),
            None => placeholder(name, Some(self.absence())),
        };
        named.iter().map(plan).collect()
    }

    /// Plans the tests that a selection means. Where some tests could not be listed, they are taken
    /// to be those of `whole_offer`, which is what another configuration listed in full. They then
    /// share the failure that hid them.
    fn selected(
        &self,
        selection: &Selection,
        repeats: u32,
        whole_offer: Option<&Offered>,
    ) -> Vec<Planned> {
        let present: HashSet<&str> = self.tests.iter().map(|test| test.name.as_str()).collect();
        let is_absent = |test: &Test| !present.contains(test.name.as_str());
        let mut tests = self.tests.clone();
        if !self.unlisted.is_empty()
            && let Some(whole) = whole_offer
        {
            tests.extend(whole.tests.iter().filter(|test| is_absent(test)).cloned());
        }
        let plan = |test: Test| Planned {
            reason_not_to_run: is_absent(&test).then(|| self.absence()),
            ..to_run(test, repeats)
        };
        let mut planned: Vec<Planned> = select(tests, selection).into_iter().map(plan).collect();
        if whole_offer.is_none() {
            for unlisted in &self.unlisted {
                planned.push(placeholder(&unlisted.name, Some(unlisted.step.clone())));
            }
        }
        let has_build_test = planned
            .iter()
            .any(|planned| planned.test.name == BUILD_TEST);
        if let Some(step) = &self.broken_build
            && !has_build_test
            && (*selection == Selection::default() || planned.is_empty())
        {
            planned.push(placeholder(BUILD_TEST, Some(step.clone())));
        }
        planned
    }
}

fn to_run(test: Test, repeats: u32) -> Planned {
    Planned {
        test,
        keys: TestKeys::default(),
        repeats,
        reason_not_to_run: None,
    }
}

/// A test that has only a name, and is never run.
fn placeholder(name: &str, reason_not_to_run: Option<BuildStep>) -> Planned {
    let mut test = Test {
        name: name.to_string(),
        ..Test::default()
    };
    test.recipe.needs = Some(Needs::Build);
    Planned {
        reason_not_to_run,
        ..to_run(test, 1)
    }
}

/// Why a test is not even built in a configuration, if its entry in the suite or the lack of ROCm
/// rules it out.
pub fn reason_not_to_build(
    workspace: &Workspace,
    prepared: &Prepared,
    test: &Test,
) -> Option<BuildStep> {
    let configuration = prepared.configuration_of(test);
    let targets = Targets::of(&configuration);
    if let Some(target) = targets.first_match(&test.unsupported) {
        return Some(BuildStep::new(
            Outcome::Skip,
            format!("unsupported on {target}"),
        ));
    }
    if let Some(wanted) = &test.rocm
        && !targets.meets(wanted)
    {
        return Some(BuildStep::new(
            Outcome::Skip,
            format!("needs ROCm {wanted}"),
        ));
    }
    if let Some(target) = targets.first_match(&test.disabled)
        && !workspace.options.include_disabled
    {
        return Some(BuildStep::new(
            Outcome::Disabled,
            format!("disabled on {target}"),
        ));
    }
    if matches!(test.recipe.action, Action::Kernel(_)) && prepared.builder.is_none() {
        let failure = Some(Failure::new(
            Kind::Setup,
            "a kernel needs a ROCm install, and none is in use",
        ));
        return Some(BuildStep {
            failure,
            ..BuildStep::new(Outcome::Error, "see `gpubisect rocm list`".into())
        });
    }
    None
}
