use std::collections::HashSet;

use camino::{Utf8Path, Utf8PathBuf};
use clap::Args;

use crate::cli::flags::{self, Configurations, Tests, Where};
use crate::cli::{App, Exit, detach, junit, output};
use crate::compare::gate::Gate;
use crate::compare::known::notes_on_known_issues;
use crate::compare::run::{RunVerdict, was_executed};
use crate::engine::Engine;
use crate::engine::gate::{compare_with_baseline, gate};
use crate::engine::sweep::sweep;
use crate::model::{Attempt, Error, ErrorKind, Event, Result, Selection};
use crate::os::files::resolved;
use crate::project::Home;
use crate::project::revisions::{commit_of, repository};
use crate::query;
use crate::report::json::Document;
use crate::report::{ci, gate as gate_report, next, one_line, text};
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
  gpubisect run --rocm 5.7,6.4 --repeat 20 'Unit_*'
  gpubisect run --baseline origin/main --summary summary.md")]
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
    /// Fail only for what this commit does not have too, as a merge request should
    #[arg(long, value_name = "REV")]
    baseline: Option<String>,
    /// Also write what is new against the baseline, as Markdown
    #[arg(long, value_name = "FILE", requires = "baseline")]
    summary: Option<Utf8PathBuf>,
    #[command(flatten)]
    place: Where,
}

/// The summary has the logs of this many different new failures.
const LOGS_IN_A_SUMMARY: usize = 3;

/// JUnit and Markdown have the same comments.
const SEAL: Seal = Seal {
    comment_start: "<!--",
    comment_end: " -->",
};
const JUNIT: FileForm = FileForm {
    noun: "a JUnit report",
    recognises: ci::is_our_junit,
    seal: SEAL,
};
const SUMMARY: FileForm = FileForm {
    noun: "a summary",
    recognises: gate_report::is_our_summary,
    seal: SEAL,
};

fn claim(path: Option<&Utf8Path>, form: FileForm, home: &Home) -> Result<Option<OutputFile>> {
    let Some(path) = path else {
        return Ok(None);
    };
    // A database that is still empty or absent would pass for a place that is free.
    if resolved(path)? == home.database {
        return Err(
            Error::input(format!("{path} is the results database")).hint("name another file")
        );
    }
    OutputFile::claim(path, form).map(Some)
}

fn write_summary(
    store: &Store,
    gate: &Gate,
    attempts: &[Attempt],
    notes: &[String],
    file: OutputFile,
) -> Result<()> {
    let ids: HashSet<i64> = gate.new_failures().filter_map(|change| change.id).collect();
    let new_failures = attempts.iter().filter(|attempt| ids.contains(&attempt.id));
    let logged = query::with_logs(store, new_failures, LOGS_IN_A_SUMMARY)?;
    file.write(&gate_report::summary(gate, attempts, &logged, notes))
}

fn write_junit(store: &Store, attempts: &[Attempt], file: OutputFile) -> Result<()> {
    let of_this_run = Filter {
        ids: attempts.iter().map(|attempt| attempt.id).collect(),
        ..Filter::default()
    };
    let mut text = String::new();
    junit::write(store, &[of_this_run], &mut |part| {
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
        let junit = claim(self.junit.as_deref(), JUNIT, &home)?;
        let summary = claim(self.summary.as_deref(), SUMMARY, &home)?;
        let mut baseline = None;
        if let Some(revision) = &self.baseline {
            let (repo, _) = repository(&project)?;
            baseline = Some(commit_of(repo.as_ref(), revision)?);
        }
        let known = project.known_issues();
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
        match &baseline {
            Some(commit) => compare_with_baseline(&engine, &configurations, commit),
            None if engine.workspace.project.suite.has_comparisons() => {
                engine
                    .workspace
                    .note("no output is compared, since only --baseline gives `run` a reference");
            }
            None => {}
        }
        let selection = self.tests.selection();
        let attempts = sweep(&mut engine, &configurations, &selection, self.repeat)?;
        let gate = baseline
            .map(|commit| gate(&mut engine, &configurations, &attempts, &commit))
            .transpose()?;
        let notes = notes_on_known_issues(&known, &attempts, selection == Selection::default());
        app.console.close();
        if let Some(file) = junit {
            write_junit(&app.store()?, &attempts, file)?;
        }
        if let (Some(file), Some(gate)) = (summary, &gate) {
            write_summary(&app.store()?, gate, &attempts, &notes, file)?;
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
                    builds: engine.builds() + gate.as_ref().map_or(0, |gate| gate.other_builds),
                    runs: engine.runs() + gate.as_ref().map_or(0, |gate| gate.other_runs),
                    notes: &notes,
                    gate: gate.as_ref(),
                })
            })
        } else {
            let mut text = text::run(&attempts);
            text.extend(
                notes
                    .iter()
                    .map(|note| format!("note: {}\n", one_line(note))),
            );
            text.extend(
                gate.iter()
                    .map(|gate| gate_report::terminal(gate, &attempts)),
            );
            let next_command = match &gate {
                Some(gate) => gate
                    .new_failures()
                    .next()
                    .map(|change| next::history_of(&change.test)),
                None => next::after_run(&attempts, app.global.suite.as_deref()),
            };
            if let Some(command) = next_command {
                text += &next::line(&command);
            }
            output::text(&text)
        };
        let verdict = match &gate {
            Some(gate) => RunVerdict::against_baseline(&attempts, gate),
            None => RunVerdict::of(&attempts),
        };
        match (printed, verdict) {
            (Err(error), _) if error.kind != ErrorKind::ClosedPipe => Err(error),
            (_, RunVerdict::Passed) => Ok(Exit::Success),
            (_, RunVerdict::Failed) => Ok(Exit::Failure),
            (_, RunVerdict::Unfit) => Ok(Exit::Unfit),
        }
    }
}
