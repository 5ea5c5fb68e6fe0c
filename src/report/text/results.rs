//! A run, and one attempt.

use std::collections::BTreeMap;

use super::table;
use crate::compare::diff::settings;
use crate::compare::{Cell, group_by};
use crate::model::text::{count, number, short, some_of};
use crate::model::{Attempt, Outcome};
use crate::report::{Grid, one_line, plain_log};

/// "3 pass, 1 fail".
pub fn outcomes(counts: &BTreeMap<Outcome, usize>) -> String {
    counts.iter().map(|(outcome, count)| format!("{count} {outcome}")).collect::<Vec<_>>().join(", ")
}

/// `remark` adds a word to a result, such as that it was expected.
pub fn run(attempts: &[Attempt], remark: &dyn Fn(&Attempt) -> Option<&'static str>) -> String {
    let grid = Grid::of(attempts);
    let label = |cell: &Cell| {
        cell.label() + &remark(cell.telling).map_or(String::new(), |remark| format!(" ({remark})"))
    };
    let mut text = if grid.columns.len() == 1 {
        let row =
            |(test, cells): &(&str, Vec<Option<Cell>>)| cells[0].map(|cell| [label(&cell), test.to_string()]);
        table(0, grid.rows.iter().filter_map(row))
    } else {
        let row = |(test, cells): &(&str, Vec<Option<Cell>>)| {
            [test.to_string()]
                .into_iter()
                .chain(cells.iter().map(|cell| cell.as_ref().map_or("-".into(), label)))
                .collect()
        };
        table(
            0,
            [[vec![String::new()], grid.columns.clone()].concat()]
                .into_iter()
                .chain(grid.rows.iter().map(row)),
        )
    };
    let troubled = attempts.iter().filter(|attempt| attempt.failure.is_some());
    for (failure, attempts) in group_by(troubled, |attempt| &attempt.failure)
        .into_iter()
        .filter_map(|(failure, attempts)| Some((failure.as_ref()?, attempts)))
    {
        let tests = group_by(attempts.iter().copied(), |attempt| &attempt.test)
            .into_keys()
            .map(|test| one_line(test));
        let releases = group_by(attempts.iter().copied(), |attempt| attempt.context.release())
            .into_keys()
            .filter_map(|(_, name)| name);
        let on = Some(some_of(releases, 8))
            .filter(|names| !names.is_empty())
            .map_or(String::new(), |names| format!(" on {names}"));
        text += &format!(
            "\n{}: {}\n  {}{on}    log: gpubisect show {}\n",
            failure.kind,
            one_line(&failure.signature),
            some_of(tests, 4),
            attempts[0].id
        );
    }
    let counts = group_by(attempts, |attempt| attempt.outcome)
        .into_iter()
        .map(|(outcome, all)| (outcome, all.len()))
        .collect();
    text += &format!("\n{}: {}", count(attempts.len(), "result"), outcomes(&counts));
    if counts.contains_key(&Outcome::Built) {
        text += " (built: compiled, with no GPU to run on)";
    }
    if let Some(commit) = attempts
        .iter()
        .find(|attempt| attempt.context.dirty)
        .and_then(|attempt| attempt.context.commit.as_deref())
    {
        text += &format!("\nof {} with uncommitted changes", short(commit));
    }
    text + "\n"
}

pub fn attempt(attempt: &Attempt, run: Option<i64>) -> String {
    let mut rows = vec![("suite".to_string(), attempt.run.suite.clone())];
    rows.extend(attempt.failure.iter().flat_map(|failure| {
        [("kind".into(), failure.kind.to_string()), ("signature".into(), failure.signature.clone())]
    }));
    rows.push(("time".into(), format!("{:.0}", attempt.time)));
    rows.extend(run.map(|run| ("run".into(), format!("{run} ({})", attempt.run.command))));
    rows.extend(settings(&attempt.context));
    rows.extend(
        attempt.metrics(None).into_iter().map(|(name, measure)| (name.to_string(), number(measure.value))),
    );
    let withdrawn = if attempt.is_withdrawn() { " (withdrawn)" } else { "" };
    let log = attempt
        .log
        .as_deref()
        .map_or("(no log: it printed nothing, or its log was not kept)".into(), plain_log);
    let rows = table(2, rows.into_iter().map(<[String; 2]>::from));
    format!("{}: {}{withdrawn}\n\n{rows}\n{}\n", one_line(&attempt.test), attempt.outcome, log.trim_end())
}
