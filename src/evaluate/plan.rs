//! Which tests an order means in its configuration, and which of them will not run.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::build::Builder;
use super::listing;
use super::order::{Assignment, BUILD_TEST, Planned, Wanted};
use super::prepared::Prepared;
use crate::model::{Action, Error, Failure, Kind, Needs, Outcome, Result, Targets, Test};
use crate::suite::select;
use crate::tree::BuildStep;

/// Stand-ins for the tests that could not be listed, each with the step that failed.
type Unlisted = Vec<(String, BuildStep)>;

pub fn placeholder(name: &str) -> Test {
    let mut test = Test {
        name: name.to_string(),
        ..Test::default()
    };
    test.recipe.needs = Some(Needs::Build);
    test
}

/// Whether a framework must be asked which tests there are.
fn needs_listing(assignment: &Assignment) -> bool {
    let suite = assignment.prepared.suite();
    let is_declared = |(name, _): &(String, u32)| suite.test(name).is_some() || name == BUILD_TEST;
    !suite.discover.is_empty()
        && !matches!(&assignment.order.tests, Wanted::Named(named) if named.iter().all(is_declared))
}

/// Fills in each assignment's planned tests, building only as far as it takes to know them.
pub fn plan<'a>(builder: &mut Builder<'a>, assignments: &mut [Assignment<'a>]) -> Result<()> {
    let to_list = assignments
        .iter()
        .filter(|assignment| needs_listing(assignment));
    let trees = to_list
        .map(|assignment| (assignment, assignment.tree(None)))
        .collect_vec();
    builder.prepare_trees(&trees)?;
    let works = trees
        .iter()
        .flat_map(|(assignment, tree)| listing::missing(builder, &assignment.prepared, tree))
        .collect();
    builder.perform(works)?;
    let offers: Vec<_> = assignments
        .iter()
        .map(|assignment| available(builder, assignment))
        .try_collect()?;
    let listed_somewhere = offers
        .iter()
        .find(|(_, unlisted)| unlisted.is_empty())
        .map(|(tests, _)| tests.clone());
    for (assignment, (tests, unlisted)) in assignments.iter_mut().zip(offers) {
        assignment.planned = choose(
            &assignment.order.tests,
            tests,
            unlisted,
            listed_somewhere.as_ref(),
        );
        for planned in assignment
            .planned
            .iter_mut()
            .filter(|planned| planned.settled.is_none())
        {
            planned.settled = reason_not_to_build(&assignment.prepared, &planned.test);
        }
    }
    Ok(())
}

/// The declared tests, and those that the frameworks have listed.
fn available(builder: &Builder, assignment: &Assignment) -> Result<(Vec<Test>, Unlisted)> {
    let suite = assignment.prepared.suite();
    let mut tests = suite.tests.clone();
    let mut unlisted = Vec::new();
    if needs_listing(assignment) {
        for discover in &suite.discover {
            match listing::listed(
                builder,
                &assignment.prepared,
                &assignment.tree(None),
                discover,
            ) {
                Ok(cases) => tests.extend(cases),
                Err(step) if step.outcome != Outcome::Error => {
                    unlisted = vec![(BUILD_TEST.to_string(), *step)]
                }
                Err(step) => unlisted.push((format!("({})", discover.collection), *step)),
            }
        }
    }
    if let Some(twice) = tests.iter().map(|test| &test.name).duplicates().next() {
        return Err(Error::input(format!("two tests are named `{twice}`"))
            .hint("give an entry of `discover` a `prefix:`"));
    }
    Ok((tests, unlisted))
}

fn reason_not_to_build(prepared: &Prepared, test: &Test) -> Option<BuildStep> {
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
        && !prepared.workspace.options.include_disabled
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

/// Matches what is wanted against the tests that a configuration has. `unlisted` tells why some are not
/// known there; those that another configuration lists then share that fate.
fn choose(
    wanted: &Wanted,
    mut tests: Vec<Test>,
    unlisted: Unlisted,
    elsewhere: Option<&Vec<Test>>,
) -> Vec<Planned> {
    let absent = || {
        unlisted.first().map_or(
            BuildStep::new(Outcome::Skip, "it does not exist in this build".into()),
            |(_, step)| step.clone(),
        )
    };
    match wanted {
        Wanted::Named(named) => {
            let mut tests: HashMap<String, Test> = tests
                .into_iter()
                .map(|test| (test.name.clone(), test))
                .collect();
            let plan = |(name, repeats): &(String, u32)| match tests.remove(name) {
                Some(test) => Planned {
                    test,
                    repeats: *repeats,
                    settled: None,
                },
                None => Planned {
                    test: placeholder(name),
                    repeats: 1,
                    settled: (name != BUILD_TEST).then(absent),
                },
            };
            named.iter().map(plan).collect()
        }
        Wanted::Selected(selection, repeats) => {
            let present: HashSet<String> = tests.iter().map(|test| test.name.clone()).collect();
            let borrowed = elsewhere.filter(|_| !unlisted.is_empty());
            tests.extend(
                borrowed
                    .into_iter()
                    .flatten()
                    .filter(|test| !present.contains(&test.name))
                    .cloned(),
            );
            let plan = |test: Test| Planned {
                settled: (!present.contains(&test.name)).then(absent),
                test,
                repeats: *repeats,
            };
            let mut planned: Vec<Planned> =
                select(tests, selection).into_iter().map(plan).collect();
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
