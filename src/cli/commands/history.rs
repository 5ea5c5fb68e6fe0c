use std::collections::BTreeSet;

use clap::Args;

use crate::cli::filters::Filters;
use crate::cli::{App, output};
use crate::compare::history;
use crate::compare::trends::trends;
use crate::model::{Error, Result};
use crate::query;
use crate::report::json::Document;
use crate::report::{next, text};
use crate::store::{Filter, Store};

/// Show one test over releases, commits and archs: where it changed, and how flaky it is
#[derive(Args)]
#[command(after_help = "\
Examples:
  gpubisect history Unit_ballot
  gpubisect history 'Unit_*' --arch gfx90a --since 30d
  gpubisect history test_react --metric zones_per_s")]
pub struct History {
    /// An exact name, or else a glob
    test: String,
    /// Draw this metric's trend
    #[arg(long, value_name = "NAME")]
    metric: Option<String>,
    /// The kernels whose resources count
    #[arg(long, value_name = "GLOB", requires = "metric")]
    kernel: Option<String>,
    /// Lines of the timeline or the trend. JSON has them all
    #[arg(long, value_name = "N", default_value_t = 20)]
    limit: usize,
    #[command(flatten)]
    filters: Filters,
}

fn print_json(store: &Store, tests: &[String], filter: &Filter) -> Result<()> {
    output::results(|emit| {
        let mut turns = Vec::new();
        let mut flakiness = Vec::new();
        let mut machines = Vec::new();
        let mut findings = Vec::new();
        for test in tests {
            let attempts = query::history(store, test, filter)?;
            attempts.iter().try_for_each(&mut *emit)?;
            let history = history::History::of(&attempts);
            turns.extend(history.turns);
            flakiness.extend(history.flakiness);
            machines.extend(history.machines);
            let found = store
                .bisections_of(test)?
                .into_iter()
                .flat_map(|bisection| bisection.findings);
            findings.extend(found.filter(|finding| finding.tests.contains(test)));
        }
        Ok(Document::History {
            changes: turns,
            flakiness,
            machines,
            findings,
        })
    })
}

impl History {
    pub fn run(self, app: &App) -> Result<()> {
        let store = app.store()?;
        let filter = self.filters.filter(app, &store)?;
        let tests = query::tests_meant(
            &store,
            std::slice::from_ref(&self.test),
            filter.suite.as_deref(),
        )?;
        if app.global.json {
            return print_json(&store, &tests, &filter);
        }
        for (at, test) in tests.iter().enumerate() {
            let attempts = query::history(&store, test, &filter)?;
            let text = match &self.metric {
                _ if attempts.is_empty() => {
                    format!("{test}: no result passes these filters, or all are withdrawn\n")
                }
                None => {
                    let history = history::History::of(&attempts);
                    let bisections = store.bisections_of(test)?;
                    let mut text = text::history(test, &history, &bisections, self.limit);
                    let suite = app.global.suite.as_deref();
                    if tests.len() == 1
                        && let Some(command) =
                            next::after_history(test, &history, &bisections, suite)
                    {
                        text += &format!("\n{}", next::line(&command));
                    }
                    text
                }
                Some(name) => {
                    let trends = trends(&attempts, name, self.kernel.as_deref());
                    if trends.is_empty() && tests.len() == 1 {
                        let known = attempts
                            .iter()
                            .flat_map(|attempt| attempt.metrics(None).into_keys())
                            .collect::<BTreeSet<_>>();
                        let listed = format!(
                            "its metrics: {}",
                            Vec::from_iter(known.iter().copied()).join(", ")
                        );
                        return Err(
                            Error::input(format!("{test} has no value of `{name}`")).detail(listed)
                        );
                    }
                    text::trend(test, name, &trends, self.limit)
                }
            };
            output::text(&format!("{}{text}", if at > 0 { "\n" } else { "" }))?;
        }
        Ok(())
    }
}
