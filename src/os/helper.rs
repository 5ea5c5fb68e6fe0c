//! Programs that we call for our own ends, such as git, apt and sbatch.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Output, Stdio};

use super::guard;
use crate::model::{EnvChanges, Error, Result};

pub fn change_env(command: &mut Command, changes: &EnvChanges) {
    for (name, value) in changes {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
}

/// Runs a helper with no input. Nothing that it starts outlives us.
pub fn run(command: &mut Command) -> io::Result<Output> {
    guard::mark(command)?.stdin(Stdio::null()).output()
}

/// A command for [`hand_over`]. It waits for a first line of input, which comes once the guard knows of it.
pub fn held_back(program: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", r#"read -r _ && exec "$@""#, "sh", program]);
    command
}

/// Runs a helper whose job is to leave something behind, such as a queued job or a mail on its
/// way. It ends with us only while it is still running. Its output goes where `command` says.
pub fn hand_over(command: &mut Command, input: &str) -> io::Result<Output> {
    guard::tell(0)?;
    let mut child = guard::spawn_unmarked(command.process_group(0).stdin(Stdio::piped()))?;
    let group = child.id() as i32;
    guard::tell(group)?;
    // A helper that has no use for its input may close it.
    let _ = child
        .stdin
        .take()
        .map(|mut pipe| pipe.write_all(format!("\n{input}").as_bytes()));
    let output = child.wait_with_output();
    guard::tell(-group).and(output)
}

/// What a helper printed, or else an error that calls it `what` and has its own words.
pub fn printed(what: &str, ran: io::Result<Output>) -> Result<Vec<u8>> {
    let output = ran.map_err(|error| Error::unfit(format!("cannot run {what}: {error}")))?;
    if !output.status.success() {
        return Err(
            Error::unfit(format!("{what} failed")).detail(String::from_utf8_lossy(&output.stderr))
        );
    }
    Ok(output.stdout)
}

/// Runs a helper that must succeed, and gives what it printed.
pub fn ask(command: &mut Command) -> Result<String> {
    let program = command.get_program().to_string_lossy().into_owned();
    printed(&program, run(command)).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}
