//! Arguments, printing and exit codes. Each command has a file in `commands`.

mod app;
mod bisections;
mod commands;
mod console;
mod detach;
mod filters;
mod flags;
mod junit;
mod log;
mod output;
mod schedule;
mod site;

use std::borrow::Cow;
use std::process::ExitCode;

use app::{App, Exit};
use clap::Parser;
use commands::Cli;
use console::Console;

use crate::model::{Error, ErrorKind};
use crate::os::guard;
use crate::project::secrets::learn_from_process;
use crate::secrets;

fn exit_of(error: &Error) -> Exit {
    match error.kind {
        ErrorKind::Input => Exit::Usage,
        ErrorKind::Unfit | ErrorKind::Outage => Exit::Unfit,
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
    detach::leave_terminal();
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
