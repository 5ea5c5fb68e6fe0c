use camino::{Utf8Path, Utf8PathBuf};
use clap::Args;

use super::report;
use crate::cli::flags::{self, Configurations, Tests, Where};
use crate::cli::{App, Exit, detach, output};
use crate::compare::run::{RunVerdict, was_executed};
use crate::engine::Engine;
use crate::engine::sweep::sweep;
use crate::model::{Attempt, Error, ErrorKind, Event, Result};
use crate::os::files::resolved;
use crate::project::Home;
use crate::report::json::Document;
use crate::report::{ci, text};
use crate::store::{Filter, Store};
use crate::toolchain::releases::installs_for;
use crate::workdir::output::{FileForm, OutputFile, Seal};
use crate::workspace::Options;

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

fn claim_junit(path: &Utf8Path, home: &Home) -> Result<OutputFile> {
    // A database that is still empty or absent would pass for a place that is free.
    if resolved(path)? == home.database {
        return Err(
            Error::input(format!("{path} is the results database")).hint("name another file")
        );
    }
    let form = FileForm {
        noun: "a JUnit report",
        recognises: ci::is_our_junit,
        seal: Seal {
            comment_start: "<!--",
            comment_end: " -->",
        },
    };
    OutputFile::claim(path, form)
}

fn write_junit(store: &Store, attempts: &[Attempt], file: OutputFile) -> Result<()> {
    let of_this_run = Filter {
        ids: attempts.iter().map(|attempt| attempt.id).collect(),
        ..Filter::default()
    };
    let mut text = String::new();
    report::junit(store, &[of_this_run], &mut |part| {
        text.push_str(part);
        Ok(())
    })?;
    file.write(&text)
}

impl Run {
    pub fn run(self, app: &App) -> Result<Exit> {
        let home = app.home()?;
        let events = app.events();
        let project = app.project(&home)?;
        let junit = self.junit.as_deref().map(|path| claim_junit(path, &home));
        let junit = junit.transpose()?;
        if self.place.detach {
            return detach::spawn(app, &home, detach::same_again(), None);
        }
        let options = Options {
            rebuild: self.rebuild,
            ..self.place.options("run", &self.tests)
        };
        let selector = self.configurations.selector();
        let installs = installs_for(
            &home,
            &project,
            &options.execution,
            selector.archs.first().map(String::as_str),
            &events,
        )?;
        let mut engine = Engine::with_installs(&home, project, installs, options, &events)?;
        let configurations = selector.configurations(&mut engine)?;
        let attempts = sweep(
            &mut engine,
            &configurations,
            &self.tests.selection(),
            self.repeat,
        )?;
        app.console.close();
        if let Some(file) = junit {
            write_junit(&app.store()?, &attempts, file)?;
        }
        if !attempts.iter().any(was_executed) {
            events(Event::Warning("no test was executed".into()));
        }
        let printed = if app.global.json {
            let run = engine.store().run_number(&attempts[0].run.uid)?;
            output::results(|emit| {
                attempts.iter().try_for_each(emit)?;
                Ok(Document::Run {
                    run,
                    builds: engine.builds(),
                    runs: engine.runs(),
                })
            })
        } else {
            output::text(&text::run(&attempts))
        };
        match (printed, RunVerdict::of(&attempts)) {
            (Err(error), _) if error.kind != ErrorKind::ClosedPipe => Err(error),
            (_, RunVerdict::Passed) => Ok(Exit::Success),
            (_, RunVerdict::Failed) => Ok(Exit::Failure),
            (_, RunVerdict::Unfit) => Ok(Exit::Unfit),
        }
    }
}
