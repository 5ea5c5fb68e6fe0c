//! One file for each command, whose doc comment is its help.

mod check;
mod diff;
mod doctor;
mod export;
mod failures;
mod gc;
mod generate;
mod history;
mod import;
mod init;
mod mark;
mod nightly;
mod reduce;
mod report;
mod resume;
mod rocm;
mod run;
mod show;
mod start;
mod status;
mod why;
mod withdraw;

use camino::Utf8PathBuf;
use clap::{CommandFactory, Parser, Subcommand};

use super::app::{App, Exit, Global};
use crate::model::Result;
use crate::os::guard::{MARKS, stand_guard};
use crate::reproducer::judge_candidate;
use crate::workspace::dispatch::work_as_batch_job;

/// Find the ROCm release or the commit at which a HIP test began to fail, and why
#[derive(Parser)]
#[command(
    name = "gpubisect",
    version,
    max_term_width = 100,
    after_help = "\
Examples:
  gpubisect doctor                            See what this machine has and lacks
  gpubisect start --good 5.3 --bad 5.7        Bisect the suite across ROCm installs
  gpubisect start --good v1 --bad HEAD -- make check
                                              Bisect a command across commits, with no suite
  gpubisect run --rocm all                    Run every test on every install
  gpubisect history Unit_ballot               See where one test changed

A suite is a gpubisect.yaml that lists your tests, and `init` writes one. With none, the built-in
HIP kernels are the suite. An install is a ROCm on this machine, and `rocm list` shows them.

Exit codes: 0 all passed, or a culprit was found; 1 tests failed, or nothing could be blamed;
2 bad usage or input; 3 the machine or an install is unfit; 130 interrupted."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub global: Global,
}

#[derive(Subcommand)]
pub enum Command {
    Start(Box<start::Start>),
    Why(why::Why),
    Reduce(reduce::Reduce),
    Resume(resume::Resume),
    Status(status::Status),
    Mark(mark::Mark),
    Run(run::Run),
    History(history::History),
    Diff(diff::Diff),
    Show(show::Show),
    Failures(failures::Failures),
    Nightly(nightly::Nightly),
    Import(import::Import),
    Export(export::Export),
    /// Leave results out of every judgement, as when their runner was faulty
    Withdraw(withdraw::Withdraw),
    /// Bring withdrawn results back
    Restore(withdraw::Withdraw),
    Report(report::Report),
    #[command(subcommand)]
    Rocm(rocm::Rocm),
    Init(init::Init),
    Check(check::Check),
    Doctor(doctor::Doctor),
    Gc(gc::Gc),
    #[command(flatten)]
    Generate(generate::Generate),
    #[command(hide = true)]
    Guard {
        #[arg(value_parser = clap::value_parser!(u64).range(MARKS))]
        mark: u64,
    },
    #[command(hide = true)]
    Judge {
        judge: Utf8PathBuf,
        candidate: Utf8PathBuf,
    },
    #[command(hide = true)]
    Worker {
        folder: Utf8PathBuf,
    },
}

impl Command {
    /// Whether gpubisect itself starts this command, which then stores nothing and prints no result.
    pub(super) fn is_internal(&self) -> bool {
        matches!(self, Self::Guard { .. } | Self::Judge { .. })
    }

    pub(super) fn run(self, app: &App) -> Result<Exit> {
        match self {
            Self::Start(command) => return command.run(app),
            Self::Why(command) => return command.run(app),
            Self::Resume(command) => return command.run(app),
            Self::Mark(command) => return command.run(app),
            Self::Run(command) => return command.run(app),
            Self::Nightly(command) => return command.run(app),
            Self::Doctor(command) => return command.run(app),
            Self::Judge { judge, candidate } => {
                return Ok(if judge_candidate(&judge, &candidate)? {
                    Exit::Success
                } else {
                    Exit::Failure
                });
            }
            Self::Reduce(command) => command.run(app)?,
            Self::Status(command) => command.run(app)?,
            Self::History(command) => command.run(app)?,
            Self::Diff(command) => command.run(app)?,
            Self::Show(command) => command.run(app)?,
            Self::Failures(command) => command.run(app)?,
            Self::Import(command) => command.run(app)?,
            Self::Export(command) => command.run(app)?,
            Self::Withdraw(command) => command.run(app, true)?,
            Self::Restore(command) => command.run(app, false)?,
            Self::Report(command) => command.run(app)?,
            Self::Rocm(command) => command.run(app)?,
            Self::Init(command) => command.run(app)?,
            Self::Check(command) => command.run(app)?,
            Self::Gc(command) => command.run(app)?,
            Self::Generate(command) => command.run(Cli::command())?,
            Self::Guard { mark } => stand_guard(mark),
            Self::Worker { folder } => work_as_batch_job(&folder)?,
        }
        Ok(Exit::Success)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_explained(command: &clap::Command) {
        for argument in command.get_arguments() {
            let help = argument
                .get_help()
                .map(ToString::to_string)
                .unwrap_or_default();
            let says_what_it_is = help.starts_with(char::is_alphanumeric);
            assert!(
                says_what_it_is,
                "{} of {}",
                argument.get_id(),
                command.get_name()
            );
        }
        let shown = command
            .get_subcommands()
            .filter(|below| !below.is_hide_set());
        shown.for_each(assert_explained);
    }

    #[test]
    fn the_help_says_what_each_argument_is() {
        assert_explained(&Cli::command());
    }
}
