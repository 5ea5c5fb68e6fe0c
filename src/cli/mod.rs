//! Arguments, printing and exit codes. Each command has a file in `commands`.

mod commands;
mod detach;
mod flags;
mod log;
mod output;
mod schedule;
mod site;

use std::borrow::Cow;
use std::process::ExitCode;

use camino::Utf8PathBuf;
use clap::{Args, Parser};
use output::Console;

use crate::model::{Error, ErrorKind, Event, Result};
use crate::os::guard;
use crate::project::secrets::learn_from_process;
use crate::project::{Home, Project};
use crate::report::json::Document;
use crate::secrets;
use crate::store::Store;

/// Find the ROCm release or the commit at which a HIP test began to fail
#[derive(Parser)]
#[command(
    name = "gpubisect",
    version,
    max_term_width = 100,
    after_help = "\
Examples:
  gpubisect start --good 5.3 --bad 5.7        Bisect the suite across ROCm installs
  gpubisect start --good v1 --bad HEAD -- make check
  gpubisect run --rocm all                    Run every test on every install
  gpubisect history Unit_ballot               See where one test changed

Exit codes: 0 all passed, or a culprit was found; 1 tests failed, or nothing could be blamed;
2 bad usage or input; 3 the machine or an install is unfit; 130 interrupted."
)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
    #[command(flatten)]
    global: Global,
}

#[derive(Args)]
#[command(next_help_heading = "Common options")]
struct Global {
    /// A suite file, or a built-in suite: kernels or compat [default: the nearest gpubisect.yaml]
    #[arg(long, global = true, value_name = "PATH")]
    suite: Option<Utf8PathBuf>,
    /// The results database [default: $XDG_DATA_HOME/gpubisect/results.db]
    #[arg(
        long,
        global = true,
        env = "GPUBISECT_DB",
        hide_env_values = true,
        value_name = "PATH"
    )]
    #[arg(hide_short_help = true)]
    db: Option<Utf8PathBuf>,
    /// Where builds go [default: $XDG_CACHE_HOME/gpubisect]
    #[arg(long, global = true, value_name = "DIR", hide_short_help = true)]
    work_dir: Option<Utf8PathBuf>,
    /// Print one JSON object
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Exit {
    Success = 0,
    Failure = 1,
    Usage = 2,
    Unfit = 3,
    Interrupted = 130,
}

/// What every command is given.
struct App {
    global: Global,
    console: Console,
}

impl App {
    fn home(&self) -> Result<Home> {
        Home::find(self.global.db.as_deref(), self.global.work_dir.as_deref())
    }

    fn events(&self) -> impl Fn(Event) {
        |event| self.console.show(event)
    }

    /// The database, to be read.
    fn store(&self) -> Result<Store> {
        Store::open_existing(&self.home()?.database)
    }

    fn project(&self, home: &Home) -> Result<Project> {
        Project::find(self.global.suite.as_deref(), home, &self.events())
    }

    /// The name of the suite that `--suite` gives, by its file or by that name.
    fn suite_name(&self, store: &Store) -> Result<Option<String>> {
        let Some(given) = &self.global.suite else {
            return Ok(None);
        };
        match store
            .suite_names()?
            .into_iter()
            .find(|name| given.as_os_str() == name.as_str())
        {
            Some(name) => Ok(Some(name)),
            None => Ok(Some(self.project(&self.home()?)?.suite.name)),
        }
    }

    /// Prints a result as JSON or as text.
    fn print<'d>(
        &self,
        json: impl FnOnce() -> Document<'d>,
        text: impl FnOnce() -> String,
    ) -> Result<()> {
        self.console.close();
        if self.global.json {
            output::document(&json())
        } else {
            output::text(&text())
        }
    }
}

fn exit_of(error: &Error) -> Exit {
    match error.kind {
        ErrorKind::Input => Exit::Usage,
        ErrorKind::Unfit => Exit::Unfit,
        ErrorKind::Interrupted => Exit::Interrupted,
        ErrorKind::ClosedPipe => Exit::Success,
    }
}

/// Exits with the help or the error of the argument parser, which may quote an argument.
fn refuse_usage(error: &clap::Error) -> ! {
    if error.use_stderr() {
        learn_from_process();
        let text = error.to_string();
        if let Cow::Owned(hidden) = secrets::hide(&text) {
            eprint!("{hidden}");
            std::process::exit(Exit::Usage as i32);
        }
    }
    error.exit()
}

/// Runs the program with this process's arguments.
pub fn main() -> ExitCode {
    let Cli { command, global } = Cli::try_parse().unwrap_or_else(|error| refuse_usage(&error));
    if !command.is_internal() {
        learn_from_process();
    }
    let app = App {
        global,
        console: Console::new(),
    };
    detach::settle();
    let result = log::start().and_then(|()| command.run(&app));
    app.console.close();
    guard::finish();
    let exit = result.unwrap_or_else(|mut error| {
        // Ctrl-C also reaches helpers such as git, whose failure is then no news.
        if guard::is_interrupted() && error.kind != ErrorKind::Interrupted {
            error = Error::interrupted();
        }
        if error.kind != ErrorKind::ClosedPipe {
            app.console.error(&error);
        }
        exit_of(&error)
    });
    ExitCode::from(exit as u8)
}
