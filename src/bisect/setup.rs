//! From a request to what its search needs: the configuration that stays fixed, and the grid.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::grid::Grid;
use super::rules::Rules;
use super::track::{Place, Track};
use crate::axes::Values;
use crate::engine::Engine;
use crate::model::{
    Axis, AxisCommit, Bisection, Configuration, Ends, Error, Platform, RESOURCES, Request, Result,
    Toolchain,
};
use crate::os::cores;
use crate::project::revisions::submodule;

/// The installs between the ends, oldest first.
pub fn toolchains(engine: &Engine, ends: &Ends) -> Result<Vec<Toolchain>> {
    let toolchain = |name: &String| Ok(engine.evaluator.toolchains.install(name)?.toolchain());
    ends.installs.iter().map(toolchain).collect()
}

/// Fixes the arch and the platform in a request, so that a later sitting keeps to them.
pub fn settle_platform(engine: &mut Engine, request: &mut Request) -> Result<()> {
    let toolchains = toolchains(engine, &request.ends)?;
    let arch = match &request.arch {
        Some(arch) => arch.clone(),
        None => engine.evaluator.usual_arch(&toolchains)?,
    };
    let is_emulated = engine.evaluator.platform(&arch, &toolchains)? == Platform::Emulator;
    let measures_runs = request
        .goal
        .metric()
        .is_some_and(|name| name != "build_seconds" && !RESOURCES.contains(&name));
    if is_emulated && measures_runs && request.execution.emulate == Some(true) {
        return Err(
            Error::input("what is measured on the emulator says nothing of a GPU")
                .hint("leave out --emulate"),
        );
    }
    request.execution.emulate = Some(is_emulated && !measures_runs);
    request.arch = Some(arch);
    Ok(())
}

/// The configuration with every axis that does not move at its value.
fn base_configuration(engine: &Engine, request: &Request) -> Result<Configuration> {
    let ends = &request.ends;
    let source = &engine.workspace.source;
    let commit = ends
        .submodule
        .as_ref()
        .map(|range| &range.new)
        .or(ends.commits.last());
    let mut axes = engine.workspace.axes.usual()?.clone();
    axes.extend(
        ends.axes
            .iter()
            .filter_map(|(name, values)| Some((name.clone(), values.last()?.clone()))),
    );
    Ok(Configuration {
        toolchain: toolchains(engine, ends)?.pop().unwrap_or_default(),
        commit: commit.or(source.head.as_ref()).cloned(),
        dirty: commit.is_none() && source.has_uncommitted_work()?,
        axes,
        arch: request.arch.clone(),
        variant: request.variant.clone(),
        platform: if request.execution.emulate == Some(true) {
            Platform::Emulator
        } else {
            Platform::Gpu
        },
        ..Configuration::default()
    })
}

/// The track of the project's commits, or of its submodule's, if those move.
fn commit_track(engine: &Engine, ends: &Ends) -> Result<Option<Track>> {
    let [old, new] = &ends.commits[..] else {
        return Ok(None);
    };
    let project = engine.workspace.source.repo.clone();
    let project =
        project.ok_or_else(|| Error::input("the source is no longer a git repository"))?;
    let track = match &ends.submodule {
        None => Track::of_commits(Axis::Commit, Place::Project, project, [old, new], ends),
        Some(range) => {
            let repo = Rc::new(submodule(&project, &range.path)?);
            Track::of_commits(
                Axis::Commit,
                Place::Submodule(range.path.clone()),
                repo,
                [old, new],
                ends,
            )
        }
    };
    track.map(Some)
}

/// The candidates between a request's ends.
pub fn grid(engine: &Engine, request: &Request) -> Result<Grid> {
    let ends = &request.ends;
    let mut tracks = Vec::from_iter(commit_track(engine, ends)?);
    for (name, values) in ends.axes.iter().filter(|(_, values)| values.len() > 1) {
        tracks.push(
            match (engine.workspace.axes.named(name)?.values(), &values[..]) {
                (Values::Commits(repo), [old, new]) => Track::of_commits(
                    Axis::Declared(name.clone()),
                    Place::Axis(name.clone()),
                    repo.clone(),
                    [old, new],
                    ends,
                )?,
                _ => Track::of_values(name, values.clone()),
            },
        );
    }
    if ends.installs.len() > 1 {
        let is_present = |toolchain: &Toolchain| engine.evaluator.toolchains.is_present(toolchain);
        tracks.insert(0, Track::of_releases(toolchains(engine, ends)?, is_present));
    }
    if tracks.is_empty() {
        return Err(Error::input("the two ends are the same")
            .hint("give --good and --bad different values"));
    }
    Ok(Grid::new(tracks, base_configuration(engine, request)?))
}

/// The value of each axis that stays fixed throughout. One that is at its working tree has none.
pub fn held_values(engine: &Engine, ends: &Ends) -> Result<BTreeMap<Axis, String>> {
    let usual = engine
        .workspace
        .axes
        .usual()?
        .iter()
        .filter(|(_, value)| AxisCommit::parse(value).is_none());
    let mut held: BTreeMap<Axis, String> = usual
        .map(|(name, value)| (Axis::Declared(name.clone()), value.clone()))
        .collect();
    for (axis, values) in ends.by_axis() {
        match values {
            [only] => held.insert(axis, only.clone()),
            _ => held.remove(&axis),
        };
    }
    Ok(held)
}

pub fn rules(engine: &Engine, record: &Bisection) -> Rules {
    let request = &record.request;
    let dispatcher = &engine.workspace.dispatcher;
    let queue = dispatcher.queue();
    let width = request
        .execution
        .jobs
        .or(queue.map(|queue| queue.most_jobs))
        .unwrap_or(1);
    let suite = &engine.workspace.project.suite;
    // Two kinds of bisection need a clean build of every candidate. A person's judgement is never tested
    // in one afterwards, and times are taken at several commits by turns.
    let is_timed = request
        .goal
        .metric()
        .is_some_and(|name| !RESOURCES.contains(&name));
    let needs_clean_builds = request.is_manual() || is_timed;
    let is_usually_incremental = suite.has_builds() && !request.rigor.trust_stored;
    let is_incremental = request.rigor.incremental.or(suite.incremental);
    let is_width_given = request.execution.jobs.is_some() || queue.is_some();
    Rules {
        steers_incrementally: !needs_clean_builds
            && is_incremental.unwrap_or(is_usually_incremental),
        spare_cores: (!is_width_given && !needs_clean_builds).then(cores),
        owner: record.uid.clone(),
        goal: request.goal.clone(),
        rigor: request.rigor.clone(),
        find_fix: request.ends.find_fix,
        moves_release: request.ends.installs.len() > 1,
        width: if request.is_manual() { 1 } else { width },
        queue_wait: queue.map(|queue| queue.wait),
        machine: dispatcher.worker.machine.clone(),
    }
}
