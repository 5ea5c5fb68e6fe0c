use camino::Utf8PathBuf;
use clap::Args;
use serde_json::json;

use super::report;
use crate::cli::flags::{self, Configurations, Tests, Where};
use crate::cli::{App, Exit, detach, output};
use crate::compare::group_by;
use crate::engine::{Lab, Options};
use crate::model::{Attempt, ErrorKind, OrUnfit, Outcome, Result};
use crate::report::{json, text};
use crate::store::Filter;

/// Build, run and record tests
///
/// With several installs, commits, archs or variants, it prints tests against them.
#[derive(Args)]
#[command(after_help = "\
Examples:
  gpubisect run
  gpubisect run --rocm all --level 0
  gpubisect run --rocm 5.7,6.4 --repeat 20 'Unit_*'")]
pub struct Run {
    #[command(flatten)]
    tests: Tests,
    #[command(flatten)]
    configurations: Configurations,
    /// Run each test this many times
    #[arg(long, value_name = "N", default_value = "1", value_parser = flags::positive)]
    repeat: u32,
    /// Ignore cached builds
    #[arg(long)]
    rebuild: bool,
    /// Also write the results as JUnit
    #[arg(long, value_name = "FILE")]
    junit: Option<Utf8PathBuf>,
    #[command(flatten)]
    place: Where,
}

fn exit(attempts: &[Attempt], is_expected: impl Fn(&Attempt) -> bool) -> Exit {
    let is_unfit = |attempts: &Vec<&Attempt>| {
        attempts.iter().any(|attempt| attempt.outcome == Outcome::Error)
            && !attempts.iter().any(|attempt| attempt.outcome.is_real())
    };
    let configurations = group_by(attempts, |attempt| {
        (&attempt.context.rocm, &attempt.context.commit, &attempt.context.arch, &attempt.context.variant)
    });
    let ran = |attempt: &Attempt| attempt.outcome == Outcome::Pass || attempt.outcome.is_failure();
    if attempts.iter().any(|attempt| attempt.outcome.is_failure() && !is_expected(attempt)) {
        Exit::Failure
    } else if configurations.values().any(is_unfit) {
        Exit::Unfit
    } else if attempts.iter().any(ran) && attempts.iter().all(|attempt| attempt.outcome != Outcome::Error) {
        Exit::Success
    } else {
        Exit::Failure
    }
}

impl Run {
    pub fn run(self, app: &App) -> Result<Exit> {
        let (home, events) = (app.home()?, app.events());
        let project = app.project(&home)?;
        if self.place.detach {
            return detach::spawn(app, &home, detach::same_again(), None);
        }
        let options = Options { rebuild: self.rebuild, ..self.place.options("run", &self.tests) };
        let mut lab = Lab::open(&home, project, options, &events)?;
        let configs = lab.configs(&self.configurations.matrix())?;
        let attempts = lab.sweep(&configs, &self.tests.selection(), self.repeat)?;
        let suite = &lab.project.suite;
        let remark = |attempt: &Attempt| match (suite.expectations(attempt), attempt.outcome) {
            ((true, _), Outcome::Pass) => Some("though disabled"),
            ((_, true), Outcome::Pass) => Some("unexpectedly"),
            ((true, _), outcome) if outcome.is_failure() => Some("disabled"),
            ((_, true), outcome) if outcome.is_failure() => Some("expected"),
            _ => None,
        };
        let is_expected = |attempt: &Attempt| attempt.outcome.is_failure() && suite.expectations(attempt).1;
        if let Some(path) = &self.junit {
            let mut text = String::new();
            let own =
                Filter { ids: attempts.iter().map(|attempt| attempt.id).collect(), ..Filter::default() };
            report::junit(&lab.store, &[own], &mut |part| {
                text.push_str(part);
                Ok(())
            })?;
            std::fs::write(path, text).or_unfit("write", path)?;
        }
        if !attempts.iter().any(|attempt| attempt.outcome == Outcome::Pass || attempt.outcome.is_failure()) {
            lab.warn("no test was executed");
        }
        let printed = if app.global.json {
            let number = lab.store.run_number(&attempts[0].run.uid)?;
            output::results(|emit| {
                for attempt in &attempts {
                    let mut result = json::result(attempt);
                    result["expected"] = is_expected(attempt).into();
                    emit(result)?;
                }
                Ok(json!({"run": number, "builds": lab.builds, "runs": lab.runs}))
            })
        } else {
            output::text(&text::run(&attempts, &remark))
        };
        match printed {
            Err(error) if error.kind != ErrorKind::ClosedPipe => Err(error),
            _ => Ok(exit(&attempts, is_expected)),
        }
    }
}
