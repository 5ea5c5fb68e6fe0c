use std::collections::BTreeSet;

use clap::Args;

use crate::cli::App;
use crate::cli::filters::{Filters, axes_at_hand};
use crate::compare::diff::Sides;
use crate::engine::{Engine, isa};
use crate::model::{Attempt, AxisSetting, Error, Result, Selection};
use crate::report::json::{Document, KernelDiff};
use crate::report::{plain_log, text};
use crate::signature::normalise;
use crate::store::Filter;
use crate::vcs::diff::unified;
use crate::workspace::Options;
use crate::{compare, query};

/// Compare two releases, commits, runs or values: outcomes, environment and kernel resources
///
/// With one test, it also compares the logs, without what varies from run to run.
#[derive(Args)]
#[command(after_help = "\
Examples:
  gpubisect diff 5.7 6.4
  gpubisect diff block=64 block=512
  gpubisect diff run:11 run:12 test_react
  gpubisect diff 5.2 5.7 --isa dmath")]
pub struct Diff {
    /// A release, a commit, run:N, or AXIS=VALUE
    #[arg(value_name = "A")]
    before: String,
    /// The same for the other side
    #[arg(value_name = "B")]
    after: String,
    /// Exact names, or else globs [default: all]
    #[arg(value_name = "TEST")]
    tests: Vec<String>,
    /// Compare this kernel's disassembly instead, building it if need be
    #[arg(long, value_name = "KERNEL")]
    isa: Option<String>,
    /// Only these kernels' resources
    #[arg(long, value_name = "GLOB")]
    kernel: Option<String>,
    #[command(flatten)]
    filters: Filters,
}

impl Diff {
    pub fn run(self, app: &App) -> Result<()> {
        let store = app.store()?;
        let filter = self.filters.filter(app, &store)?;
        if let Some(kernel) = &self.isa {
            return self.disassembly(app, &filter, kernel);
        }
        let tests = query::tests_meant(&store, &self.tests, filter.suite.as_deref())?;
        let side = |word: &String| {
            let axes = axes_at_hand(app, word.parse().ok().as_slice());
            let of_side = query::side(&store, word, &filter, &axes)?;
            let attempts = query::latest(&store, &tests, &of_side)?;
            if attempts.is_empty() {
                Err(
                    Error::input(format!("there are no such results for {word}"))
                        .hint("`gpubisect history TEST` shows where a test has results"),
                )
            } else {
                Ok(attempts)
            }
        };
        let setting = self.before.parse::<AxisSetting>().or(self.after.parse());
        let sides = match &setting {
            _ if self.before.starts_with("run:") || self.after.starts_with("run:") => Sides::Runs,
            Ok(setting) => Sides::Values(&setting.axis),
            Err(_) => Sides::ReleasesOrCommits,
        };
        let diff = compare::diff::Diff::of(
            &side(&self.before)?,
            &side(&self.after)?,
            sides,
            self.kernel.as_deref(),
        );
        if diff.compared == 0 && matches!(sides, Sides::Values(_)) {
            let Self { before, after, .. } = &self;
            return Err(Error::input(format!(
                "no test has results at {before} and at {after} that agree in the release, the arch and the other axes"
            ))
            .hint(format!("make some: gpubisect run --set {before} --set {after}")));
        }
        let log = |id| {
            Ok::<_, Error>(
                store
                    .attempt(id)?
                    .and_then(|attempt: Attempt| attempt.log)
                    .unwrap_or_default(),
            )
        };
        let normalised = |log: String| {
            plain_log(&log)
                .lines()
                .map(|line| normalise(line) + "\n")
                .collect::<String>()
        };
        let logs = match diff.first_pair {
            Some(pair) if tests.len() == 1 => Some(unified(
                [&self.before, &self.after],
                &normalised(log(pair.before)?),
                &normalised(log(pair.after)?),
            )?),
            _ => None,
        };
        app.print(
            || Document::Diff {
                diff: &diff,
                log_diff: logs.as_deref(),
            },
            || text::diff(&diff, &self.before, &self.after) + logs.as_deref().unwrap_or(""),
        )
    }

    fn disassembly(&self, app: &App, filter: &Filter, kernel: &str) -> Result<()> {
        let home = app.home()?;
        let events = app.events();
        let project = app.project(&home)?;
        let mut engine = Engine::open(
            &home,
            project,
            Options {
                command: "diff",
                ..Options::default()
            },
            &events,
        )?;
        let selection = Selection {
            names: self.tests.clone(),
            ..Selection::default()
        };
        let mut listing = |word| {
            let configuration =
                isa::configuration_of_side(&mut engine, word, self.filters.selector(), filter)?;
            isa::disassemble(&mut engine, &configuration, &selection, kernel)
        };
        let listings = [listing(&self.before)?, listing(&self.after)?];
        let names: BTreeSet<&String> = listings.iter().flat_map(|side| side.keys()).collect();
        if names.is_empty() {
            return Err(Error::input(format!("no kernel matches `{kernel}`"))
                .hint("`gpubisect diff A B` lists the kernels; a `run:` test needs `artifacts:`"));
        }
        let compare = |name: &&String| {
            let [before, after] =
                [0, 1].map(|side: usize| listings[side].get(*name).map_or("", String::as_str));
            let headings = [&self.before, &self.after].map(|side| format!("{name} at {side}"));
            Ok(KernelDiff {
                kernel: name.to_string(),
                diff: unified([&headings[0], &headings[1]], before, after)?,
            })
        };
        let diffs = names.iter().map(compare).collect::<Result<Vec<_>>>()?;

        app.print(
            || Document::Disassembly { isa: &diffs },
            || text::disassembly(&diffs),
        )
    }
}
