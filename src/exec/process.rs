//! Runs one command: in a process group of its own, with no input and with bounded output. At its
//! timeout the whole group is ended.

use std::collections::BTreeMap;
use std::io::{self, PipeWriter};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use camino::{Utf8Path, Utf8PathBuf};
use rustix::event::Timespec;
use rustix::process::{
    Pid, PidfdFlags, Signal, WaitId, WaitIdOptions, kill_process_group, pidfd_open, waitid,
};
use signal_hook::consts::{SIGINT, SIGKILL, SIGTERM};
use wait4::Wait4;

use super::job::Launch;
use super::printed::Printed;
use super::report::{Report, Status};
use crate::model::{Ending, Error, Result};
use crate::os::guard::{self, catch_signals, is_interrupted};
use crate::os::helper;
use crate::workdir::remove;

/// How long a command has between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(2);
/// A process that is stuck in the GPU's driver survives even SIGKILL. It is left behind after this long.
const LONGEST_DYING: Duration = Duration::from_secs(30);
/// How often the timeout is checked while a command prints nothing.
const TICK: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 20_000_000,
};

/// Environment variables that the worker adds to those of a launch.
pub type Variables = BTreeMap<String, String>;

/// Runs one command to its end, outside any job.
pub fn run_one(launch: &Launch) -> Result<Report> {
    catch_signals();
    run(launch, &Variables::new()).ok_or_else(Error::interrupted)
}

/// Runs a command. `None` if it failed while we were interrupted, since that failure says nothing.
pub fn run(launch: &Launch, variables: &Variables) -> Option<Report> {
    let mut report = Report::new(Status::Lost, String::new());
    let mut variables = variables.clone();
    let veto = launch.veto_folder.as_deref().map(new_veto_file);
    if let Some(file) = &veto {
        variables.insert("GPUBISECT_VETO".into(), file.to_string());
    }
    if let Err(error) = supervise(launch, &variables, &mut report) {
        let program = launch.wrapper.first().map_or("the command", String::as_str);
        report.log = format!("cannot start {program} in {}: {error}", launch.cwd);
    }
    if let Some(reason) = veto.as_deref().and_then(take_veto) {
        report.status = Status::Lost;
        report.log += &format!("\n{reason}");
    }
    // At a shutdown, or at the end of an allocation, the command may get its signal just before we get ours.
    if let Status::Ended(ending) = report.status
        && matches!(ending.signal(), Some(SIGINT | SIGKILL | SIGTERM))
    {
        std::thread::sleep(Duration::from_millis(100));
    }
    (report.succeeded() || !is_interrupted()).then_some(report)
}

/// Commands may run side by side in one folder, so each run has a file of its own.
fn new_veto_file(folder: &Utf8Path) -> Utf8PathBuf {
    folder.join(format!("veto-{:x}", fastrand::u64(..)))
}

fn take_veto(file: &Utf8Path) -> Option<String> {
    let reason = std::fs::read(file).ok()?;
    // No later run looks at this file, so it does no harm if it stays.
    let _ = remove(file);
    Some(String::from_utf8_lossy(&reason).into_owned())
}

fn spawn(launch: &Launch, variables: &Variables, output: &PipeWriter) -> io::Result<Child> {
    let start = |words: &[&str]| {
        let mut command = Command::new(words[0]);
        helper::change_env(&mut command, &launch.env);
        guard::mark(&mut command)?
            .envs(variables)
            .env("PWD", &launch.cwd)
            .args(&words[1..])
            .current_dir(&launch.cwd)
            .process_group(0)
            .stdin(Stdio::null())
            .stdout(output.try_clone()?)
            .stderr(output.try_clone()?)
            .spawn()
    };
    // A shell costs as much as a trivial test, so a plain command is started without one. If that fails,
    // the shell either knows how to run it or says why it cannot.
    if let Some(words) = plain_words(launch)
        && let Ok(child) = start(&words)
    {
        return Ok(child);
    }
    let mut words: Vec<&str> = launch.wrapper.iter().map(String::as_str).collect();
    words.extend(["/bin/sh", "-c", &launch.script, "sh"]);
    words.extend(launch.arguments.iter().map(String::as_str));
    start(&words)
}

/// The words of a command that names a program by its path and needs no shell.
fn plain_words(launch: &Launch) -> Option<Vec<&str>> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || " /._-+=:,@%".contains(c);
    if !launch.wrapper.is_empty() || !launch.script.chars().all(is_plain) {
        return None;
    }
    let words: Vec<&str> = launch.script.split_whitespace().collect();
    let program = words.first()?;
    (program.contains('/') && !program.contains('=')).then_some(words)
}

/// Starts a command, waits for its end, and fills in the report.
fn supervise(launch: &Launch, variables: &Variables, report: &mut Report) -> io::Result<()> {
    let (reader, writer) = io::pipe()?;
    let began = Instant::now();
    let child = spawn(launch, variables, &writer)?;
    drop(writer);
    let pid = Pid::from_child(&child);
    guard::tell(pid.as_raw_pid())?;
    // This wakes us when the process exits. An older kernel has none, and there the tick does.
    let exit = pidfd_open(pid, PidfdFlags::empty()).ok();
    let mut output = Printed::new(reader, launch);
    let mut told_to_end: Option<Instant> = None;
    while !has_exited(pid)? {
        match told_to_end.map(|time| time.elapsed()) {
            None if is_interrupted() || began.elapsed().as_secs_f64() > launch.timeout => {
                told_to_end = Some(Instant::now());
                let _ = kill_process_group(pid, Signal::TERM);
            }
            Some(dying) if dying > LONGEST_DYING => {
                report.status = Status::Ended(Ending::Timeout);
                report.log = output.finish();
                return Ok(());
            }
            Some(dying) if dying > GRACE => {
                let _ = kill_process_group(pid, Signal::KILL);
            }
            _ => {}
        }
        output.read_when_ready(exit.as_ref(), &TICK);
    }
    report.seconds = began.elapsed().as_secs_f64();
    let _ = kill_process_group(pid, Signal::KILL);
    guard::tell(-pid.as_raw_pid())?;
    let usage = child.wait4()?;
    report.status = Status::Ended(match usage.status.code() {
        _ if told_to_end.is_some() => Ending::Timeout,
        Some(code) => Ending::Exit(code),
        None => Ending::Signal(usage.status.signal().unwrap_or(0)),
    });
    report.log = output.finish();
    report.cpu_seconds = (usage.rusage.utime + usage.rusage.stime).as_secs_f64();
    report.max_rss = Some(usage.rusage.maxrss as i64 / 1024);
    Ok(())
}

/// Whether a process has ended. It is left unreaped, so that its group's number cannot pass to another.
fn has_exited(pid: Pid) -> io::Result<bool> {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    Ok(waitid(WaitId::Pid(pid), options)?.is_some())
}
