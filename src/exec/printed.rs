//! Reads what a command prints into a log of bounded size, in which the lines that matter survive.

use std::io::{self, PipeReader, Read};
use std::os::fd::OwnedFd;
use std::sync::{Arc, LazyLock};

use camino::Utf8Path;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::job::Launch;
use crate::formats::summaries;
use crate::model::{Capture, Keep};
use crate::signature::built_in_patterns;

/// A daemon that a command left may go on printing, so the reads after the command's end are limited.
const MOST_LATE_READS: usize = 64;

/// What a running command prints.
pub struct Printed<'a> {
    /// `None` once every writer has closed it.
    pipe: Option<PipeReader>,
    capture: Capture,
    launch: &'a Launch,
}

impl<'a> Printed<'a> {
    pub fn new(pipe: PipeReader, launch: &'a Launch) -> Self {
        Self {
            pipe: Some(pipe),
            capture: Capture::default(),
            launch,
        }
    }

    /// Waits until there is output, `exit` wakes us or `timeout` has passed. Says whether it read any.
    pub fn read_when_ready(&mut self, exit: Option<&OwnedFd>, timeout: &Timespec) -> bool {
        let pipe = self.pipe.as_ref();
        let mut awaited = Vec::from_iter(pipe.map(|pipe| PollFd::new(pipe, PollFlags::IN)));
        awaited.extend(exit.map(|exit| PollFd::new(exit, PollFlags::IN)));
        let is_ready = poll(&mut awaited, Some(timeout)).is_ok()
            && self.pipe.is_some()
            && !awaited[0].revents().is_empty();
        if is_ready {
            self.read();
        }
        is_ready
    }

    fn read(&mut self) {
        let Some(pipe) = &mut self.pipe else {
            return;
        };
        if self.capture.is_filling_up() {
            self.capture.keep(|| wanted_lines(self.launch));
        }
        let mut buffer = [0; 32 * 1024];
        match pipe.read(&mut buffer) {
            Ok(length @ 1..) => self.capture.push(&buffer[..length]),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            _ => self.pipe = None,
        }
    }

    /// Reads what is in the pipe now, and does not wait for its end, since a daemon may hold it open.
    pub fn finish(mut self) -> String {
        for _ in 0..MOST_LATE_READS {
            if !self.read_when_ready(None, &Timespec::default()) {
                break;
            }
        }
        self.capture.finish()
    }
}

/// What a command has written into a file, cut short as its log would be.
pub fn log_of_file(file: &Utf8Path, launch: &Launch) -> String {
    let mut capture = Capture::default();
    capture.keep(|| wanted_lines(launch));
    if let Ok(mut opened) = std::fs::File::open(file) {
        let mut buffer = [0; 32 * 1024];
        while let Ok(length @ 1..) = opened.read(&mut buffer) {
            capture.push(&buffer[..length]);
        }
    }
    capture.finish()
}

/// What must survive in a long log: whatever a signature, the judge or the launch itself looks for.
fn wanted_lines(launch: &Launch) -> Arc<Keep> {
    static BUILT_IN: LazyLock<Arc<Keep>> =
        LazyLock::new(|| Arc::new(Keep::new(built_in_patterns().chain(summaries::patterns()))));
    if launch.keep.is_empty() {
        return BUILT_IN.clone();
    }
    let mut patterns: Vec<&str> = built_in_patterns().collect();
    patterns.extend(summaries::patterns());
    patterns.extend(launch.keep.iter().map(String::as_str));
    Arc::new(Keep::new(patterns))
}
