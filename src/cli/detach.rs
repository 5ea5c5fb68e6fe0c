//! `--detach`: the same program again, in a session of its own, with its output in a file.

use std::ffi::OsString;
use std::process::{Command, Stdio};

use super::{App, Exit};
use crate::model::{OrUnfit, Result};
use crate::os::guard::{MARK_VARIABLE, spawn_unmarked};
use crate::project::Home;
use crate::report::json::Document;
use crate::report::next;
use crate::secrets;
use crate::workdir::Shelf;

const DETACHED: &str = "GPUBISECT_DETACHED";

/// Leaves the terminal's session, if `--detach` started this process. A gpubisect that is the test of a
/// detached one inherits the variable, and must stay where it is.
pub fn leave_terminal() {
    if std::env::var_os(DETACHED).is_some() && std::env::var_os(MARK_VARIABLE).is_none() {
        let _ = rustix::process::setsid();
    }
}

/// This very command line, less the flag.
pub fn same_again() -> Vec<OsString> {
    std::env::args_os()
        .skip(1)
        .filter(|word| word != "--detach")
        .collect()
}

pub fn spawn(
    app: &App,
    home: &Home,
    arguments: Vec<OsString>,
    bisection: Option<i64>,
) -> Result<Exit> {
    let folder = home.work.shelf(Shelf::Logs);
    let log = folder.join(format!(
        "{}-{}.log",
        jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S"),
        std::process::id()
    ));
    let start = || {
        std::fs::create_dir_all(&folder)?;
        let file = std::fs::File::create(&log)?;
        let mut command = Command::new(std::env::current_exe()?);
        command
            .args(arguments)
            .env(DETACHED, "1")
            .envs(secrets::variables_of_arguments())
            .stdin(Stdio::null());
        spawn_unmarked(command.stdout(file.try_clone()?).stderr(file))
    };
    let pid = start().or_unfit("write", &log)?.id();
    let text = match bisection {
        Some(id) => format!(
            "bisection {id} is running as process {pid}; its output goes to {log}\n{}",
            next::line(&format!("gpubisect status {id}"))
        ),
        None => format!("running as process {pid}; its output goes to {log}\n"),
    };
    app.print(
        || Document::Detached {
            bisection,
            pid,
            log: &log,
        },
        || text,
    )?;
    Ok(Exit::Success)
}
