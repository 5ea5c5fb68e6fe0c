//! The first stage, over the candidates between the ends that the user named. It gives the findings.

use std::collections::HashMap;

use super::dimension::Dimension;
use super::findings::Writer;
use super::kernels::{check_kernels, kernels_to_follow};
use super::ledger::{Purpose, Sought, Stage, Standing};
use super::machines::splits_at_probes;
use super::manual;
use super::orders::may_be_incremental;
use super::session::Session;
use super::setup::held_values;
use crate::evaluate::{BUILD_TEST, Order};
use crate::model::{Configuration, Error, Outcome, Result, Verdict};
use crate::search::{Answer, Space, Target, search_space};
use crate::suite::select;

/// Runs the first stage, and puts its findings in the record. Says whether every test's search has
/// ended.
pub fn locate(session: &mut Session) -> Result<bool> {
    if session.record().tests.is_empty() {
        session.record_mut().tests = tests_to_hunt(session)?;
    }
    session.favour_commits_that_the_tests_read()?;
    let target = match session.rules().target() {
        Target::SameKind if session.grid().axis_count() > 1 => Target::SameSignature,
        target => target,
    };
    let mut sought = Sought {
        tests: session.record().tests.clone(),
        target,
        is_named: session.record().request.names_tests(),
        signature: None,
        shown_by: None,
        kernels: HashMap::new(),
        good_end: Configuration::default(),
    };
    // The stage begins again if a candidate to be judged by hand does not build, if another kernel is
    // to be followed, or if the bad end moves to a spare install.
    loop {
        let grid = session.grid();
        let (old_end, new_end) = grid.ends();
        let (good_end, _) = session.rules().good_and_bad(old_end, new_end);
        sought.good_end = grid.configuration(good_end);
        let mut stage = session.prober().open(&*grid, grid.ends(), sought.clone())?;
        manual::apply_marks(session, &mut stage);
        let standings = session.prober().settle(
            &mut stage,
            &|search| search_space(search, &*grid),
            Purpose::Convict,
        )?;
        let unfinished = standings.iter().find_map(Standing::plan);
        if session.rules().is_manual()
            && let Some(plan) = unfinished
        {
            if manual::present(session, plan.probes[0].at)? {
                return Ok(false);
            }
            continue;
        }

        let is_done = unfinished.is_none();
        let answers_by_test: Vec<&[Answer]> = standings.iter().map(settled_answers).collect();
        let verdicts: Vec<Verdict> = answers_by_test
            .concat()
            .iter()
            .map(|answer| answer.verdict)
            .collect();
        if !verdicts.iter().any(|verdict| verdict.blames()) {
            check_ends(&stage)?;
            check_kernels(&stage, session.rules())?;
        }
        let further_kernels = kernels_to_follow(&stage, session.rules(), &answers_by_test);
        if !further_kernels.is_empty() {
            sought.kernels.extend(further_kernels);
            continue;
        }
        let nothing_fails = !verdicts.is_empty()
            && verdicts
                .iter()
                .all(|&verdict| verdict == Verdict::NotReproduced);
        if is_done && nothing_fails && try_spare_end(session)? {
            continue;
        }

        let splits = splits_at_probes(session.prober().lab, &stage)?;
        let writer = Writer {
            splits,
            grid: &grid,
            stage: &stage,
            rules: session.rules(),
            record: session.record(),
            installs: session.engine().installs(),
            held: held_values(session.engine(), &session.record().request.ends)?,
        };
        let written = writer.write(&standings);
        session.record_mut().findings = written.findings;
        session.record_mut().notes = written.left_out;
        return Ok(is_done);
    }
}

fn settled_answers(standing: &Standing<Vec<Answer>>) -> &[Answer] {
    match standing {
        Standing::Settled(ruling) => ruling.found(),
        _ => &[],
    }
}

/// The selected tests of either end. Where none can be listed, the names as they were given, or the build.
fn tests_to_hunt(session: &mut Session) -> Result<Vec<String>> {
    if session.rules().is_manual() {
        return Ok(vec![manual::TEST.to_string()]);
    }
    let selection = session.record().request.selection.clone();
    let suite = &session.engine().workspace.project.suite;
    let mut tests = suite.tests.clone();
    if !suite.discover.is_empty() {
        let grid = session.grid();
        let (old, new) = grid.ends();
        let (good, bad) = session.rules().good_and_bad(old, new);
        let listing = |end| Order {
            may_be_incremental: may_be_incremental(session.rules(), &*grid, old, end),
            ..Order::listing(grid.configuration(end), &selection)
        };
        let listings = vec![listing(bad), listing(good)];
        tests = session
            .engine_mut()
            .check_discovered(listings, &selection)?;
    }
    let selected = select(tests, &selection)
        .into_iter()
        .map(|test| test.name)
        .collect();
    let choices = [selected, selection.names, vec![BUILD_TEST.to_string()]];
    Ok(choices
        .into_iter()
        .find(|names| !names.is_empty())
        .unwrap_or_default())
}

/// Moves the bad end to another install that `--bad` matches. Says whether there was one.
fn try_spare_end(session: &mut Session) -> Result<bool> {
    let ends = &mut session.record_mut().request.ends;
    if ends.spare_bad.is_empty() {
        return Ok(false);
    }
    let spare = ends.spare_bad.remove(0);
    let position = ends.installs.iter().position(|name| *name == spare);
    ends.installs.truncate(position.unwrap_or(0) + 1);
    let note =
        format!("nothing fails at the bad end, so trying ROCm {spare}, which --bad matches too");
    session.engine().workspace.note(note);
    session.renew_grid()?;
    Ok(true)
}

/// Refuses an end that gives only errors, since the machine or the install is then unfit.
fn check_ends(stage: &Stage) -> Result<()> {
    for end in [stage.ends.0, stage.ends.1] {
        let attempts = || stage.all_evidence().flat_map(|evidence| evidence.at(end));
        if attempts().any(|attempt| attempt.outcome.is_real()) {
            continue;
        }
        let errors = attempts().filter(|attempt| attempt.outcome == Outcome::Error);
        if let Some(error) = errors.min_by_key(|attempt| attempt.id) {
            let name = stage.dimension.describe(end);
            return Err(Error::unfit(format!(
                "{name} gives only errors, so nothing can be concluded"
            ))
            .detail(error.signature().unwrap_or(""))
            .hint(format!("`gpubisect show {}` has the log", error.id)));
        }
    }
    Ok(())
}
