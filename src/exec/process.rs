//! One process: its own group, no input, bounded output, and an end to all of it at the timeout.

use std::io::{self, PipeReader, Read};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{
    Pid, PidfdFlags, Signal, WaitId, WaitIdOptions, kill_process_group, pidfd_open, waitid,
};
use wait4::Wait4;

use super::{Launch, Report, Status};
use crate::model::{Capture, Ending, Keep};
use crate::os::guard::{self, is_interrupted};
use crate::os::helper;
use crate::signature::built_in_patterns;

/// Between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(2);
const TICK: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 20_000_000,
};

fn spawn(launch: &Launch, extra: &[(&str, &str)], output: &io::PipeWriter) -> io::Result<Child> {
    let start = |words: &[&str]| {
        let mut command = Command::new(words[0]);
        helper::change_env(&mut command, &launch.env);
        guard::mark(&mut command)?
            .envs(extra.iter().copied())
            .env("PWD", &launch.cwd);
        command
            .args(&words[1..])
            .current_dir(&launch.cwd)
            .process_group(0);
        command
            .stdin(Stdio::null())
            .stdout(output.try_clone()?)
            .stderr(output.try_clone()?)
            .spawn()
    };
    // A shell costs as much as a trivial test. If this fails, the shell knows better, or says why.
    if let Some(child) = plain_words(launch).and_then(|words| start(&words).ok()) {
        return Ok(child);
    }
    let wrapper = launch.wrapper.iter().map(String::as_str);
    let shell = ["/bin/sh", "-c", &launch.script, "sh"];
    start(
        &wrapper
            .chain(shell)
            .chain(launch.arguments.iter().map(String::as_str))
            .collect::<Vec<_>>(),
    )
}

/// The words of a command that names a program by its path and needs no shell.
fn plain_words(launch: &Launch) -> Option<Vec<&str>> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || " /._-+=:,@%".contains(c);
    let words: Vec<&str> = launch
        .script
        .split(' ')
        .filter(|word| !word.is_empty())
        .collect();
    let by_path = words
        .first()
        .is_some_and(|program| program.contains('/') && !program.contains('='));
    (launch.wrapper.is_empty() && by_path && launch.script.chars().all(is_plain)).then_some(words)
}

/// `None` if we were interrupted, and so the process says nothing.
pub fn run(launch: &Launch, extra: &[(&str, &str)]) -> Option<Report> {
    let mut report = Report::new(Status::Lost, String::new());
    if let Err(error) = supervise(launch, extra, &mut report) {
        let program = launch.wrapper.first().map_or("the command", String::as_str);
        report.log = format!("cannot start {program} in {}: {error}", launch.cwd);
    }
    // At a shutdown, or the end of an allocation, its signal may arrive just before ours.
    if matches!(report.status, Status::Ended(ending) if matches!(ending.signal(), Some(2 | 9 | 15)))
    {
        std::thread::sleep(Duration::from_millis(100));
    }
    (report.succeeded() || !is_interrupted()).then_some(report)
}

fn supervise(launch: &Launch, extra: &[(&str, &str)], report: &mut Report) -> io::Result<()> {
    let (pipe, output) = io::pipe()?;
    let began = Instant::now();
    let child = spawn(launch, extra, &output)?;
    drop(output);
    let pid = Pid::from_child(&child);
    guard::tell(pid.as_raw_pid())?;
    // Wakes us at the exit. An older kernel has none, and there the tick does.
    let exit = pidfd_open(pid, PidfdFlags::empty()).ok();
    let (mut pipe, mut capture, mut stopped) = (Some(pipe), Capture::default(), None);
    // The process is left unreaped, so that its group's number cannot pass to another.
    while waitid(
        WaitId::Pid(pid),
        WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT,
    )?
    .is_none()
    {
        if stopped.is_none() && (is_interrupted() || began.elapsed().as_secs_f64() > launch.timeout)
        {
            stopped = Some(Instant::now());
            let _ = kill_process_group(pid, Signal::TERM);
        } else if stopped.is_some_and(|stopped| stopped.elapsed() > GRACE) {
            let _ = kill_process_group(pid, Signal::KILL);
            // A process stuck in the GPU driver survives even that.
            if stopped.is_some_and(|stopped| stopped.elapsed() > 15 * GRACE) {
                (report.status, report.log) = (Status::Ended(Ending::Timeout), capture.finish());
                return Ok(());
            }
        }
        let mut waiting: Vec<PollFd> = pipe
            .iter()
            .map(|pipe| PollFd::new(pipe, PollFlags::IN))
            .collect();
        waiting.extend(exit.iter().map(|exit| PollFd::new(exit, PollFlags::IN)));
        if poll(&mut waiting, Some(&TICK)).is_ok()
            && pipe.is_some()
            && !waiting[0].revents().is_empty()
        {
            pipe.take_if(|pipe| !read_some(pipe, &mut capture, launch));
        }
    }
    report.seconds = began.elapsed().as_secs_f64();
    let _ = kill_process_group(pid, Signal::KILL);
    guard::tell(-pid.as_raw_pid())?;
    let usage = child.wait4()?;
    // A daemon may hold the pipe open, so only what is there now is read.
    if let Some(pipe) = &mut pipe {
        let has_more = |pipe: &PipeReader| {
            poll(
                &mut [PollFd::new(pipe, PollFlags::IN)],
                Some(&Timespec::default()),
            ) == Ok(1)
        };
        (0..64).all(|_| has_more(pipe) && read_some(pipe, &mut capture, launch));
    }
    report.status = Status::Ended(match (stopped, usage.status.code()) {
        (Some(_), _) => Ending::Timeout,
        (None, Some(code)) => Ending::Exit(code),
        (None, None) => Ending::Signal(usage.status.signal().unwrap_or(0)),
    });
    (report.log, report.max_rss) = (capture.finish(), Some(usage.rusage.maxrss as i64 / 1024));
    Ok(())
}

/// What must survive in a long log: whatever a signature or the launch itself looks for.
fn wanted_lines(launch: &Launch) -> Arc<Keep> {
    static BUILT_IN: LazyLock<Arc<Keep>> =
        LazyLock::new(|| Arc::new(Keep::new(built_in_patterns())));
    if launch.keep.is_empty() {
        return BUILT_IN.clone();
    }
    let patterns: Vec<&str> = built_in_patterns().collect();
    Arc::new(Keep::new(
        patterns
            .into_iter()
            .chain(launch.keep.iter().map(String::as_str)),
    ))
}

/// Whether the pipe is still open.
fn read_some(pipe: &mut PipeReader, capture: &mut Capture, launch: &Launch) -> bool {
    if capture.is_filling_up() {
        capture.keep(|| wanted_lines(launch));
    }
    let mut buffer = [0; 32 * 1024];
    match pipe.read(&mut buffer) {
        Ok(length) => {
            capture.push(&buffer[..length]);
            length > 0
        }
        Err(error) => error.kind() == io::ErrorKind::Interrupted,
    }
}
