//! Results go to stdout; progress, warnings and errors to stderr.

use std::cell::{Cell, RefCell};
use std::io::{self, BufWriter, IsTerminal, Write};

use anstyle::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressStyle};

use crate::engine::Event;
use crate::model::{Attempt, Error, ErrorKind, Outcome, Result};
use crate::report::json::{Document, ResultJson};
use crate::report::{json, one_line, printable, text};

/// Buffered standard output.
pub struct Out(BufWriter<io::StdoutLock<'static>>);

fn unwritable(error: io::Error) -> Error {
    let kind =
        if error.kind() == io::ErrorKind::BrokenPipe { ErrorKind::ClosedPipe } else { ErrorKind::Unfit };
    Error::new(kind, format!("cannot write the output: {error}"))
}

impl Out {
    pub fn new() -> Self {
        Self(BufWriter::with_capacity(64 * 1024, io::stdout().lock()))
    }

    pub fn write(&mut self, text: &str) -> Result<()> {
        self.0.write_all(text.as_bytes()).map_err(unwritable)
    }

    pub fn finish(mut self, last: &str) -> Result<()> {
        self.write(last)?;
        self.0.flush().map_err(unwritable)
    }
}

/// Prints a whole result. A reader that has left is no reason to change the exit code.
pub fn raw(text: &str) -> Result<()> {
    Out::new()
        .finish(text)
        .or_else(|error| if error.kind == ErrorKind::ClosedPipe { Ok(()) } else { Err(error) })
}

pub fn text(text: &str) -> Result<()> {
    raw(&printable(text))
}

/// Prints a JSON object whose `results` come one at a time. `each` then gives its other fields.
pub fn results<'d>(
    each: impl FnOnce(&mut dyn FnMut(&Attempt) -> Result<()>) -> Result<Document<'d>>,
) -> Result<()> {
    let mut out = Out::new();
    out.write(json::BEFORE_RESULTS)?;
    let mut separator = "";
    let rest = each(&mut |attempt| {
        out.write(std::mem::replace(&mut separator, ","))?;
        out.write(&ResultJson::of(attempt).to_text())
    })?;
    out.finish(&rest.after_results())
}

/// A progress bar on a terminal, and plain lines elsewhere.
pub struct Console {
    is_terminal: bool,
    bar: RefCell<Option<ProgressBar>>,
    /// Under cron, any word is a mail.
    pub quiet: Cell<bool>,
}

fn describe(attempt: &Attempt) -> String {
    let configuration = &attempt.configuration;
    let toolchain = configuration.toolchain.install.as_ref().map(|_| configuration.toolchain.to_string());
    let place = [toolchain, configuration.revision(), configuration.variant.clone()];
    let place: String = place.into_iter().flatten().map(|part| format!("  {part}")).collect();
    format!("{:<10} {}{place}", attempt.outcome, one_line(&attempt.test))
}

impl Console {
    pub fn new() -> Self {
        Self { is_terminal: io::stderr().is_terminal(), bar: RefCell::default(), quiet: Cell::new(false) }
    }

    pub fn is_terminal(&self) -> bool {
        self.is_terminal
    }

    fn say(&self, label: Option<(&str, AnsiColor)>, text: &str) {
        let label = label.map_or(String::new(), |(word, colour)| {
            let style = Style::new().bold().fg_color(Some(colour.into()));
            format!("{style}{word}:{style:#} ")
        });
        let line = format!("{label}{}\n", printable(text.trim_end()));
        // With nowhere to complain to, a failure to write here is let go.
        let write = || drop(anstream::stderr().write_all(line.as_bytes()));
        self.bar.borrow().as_ref().map_or_else(write, |bar| bar.suspend(write));
    }

    pub fn error(&self, error: &Error) {
        self.show(Event::Ended);
        self.say(Some(("error", AnsiColor::Red)), &text::error(error));
    }

    /// One step of the bar. Without a bar, or if it is `notable`, a line too.
    fn step(&self, line: String, notable: bool) {
        if notable || !self.is_terminal {
            self.say(None, &line);
        }
        if let Some(bar) = self.bar.borrow().as_ref() {
            bar.set_message(printable(&line));
            bar.inc(1);
        }
    }

    pub fn show(&self, event: Event) {
        match event {
            _ if self.quiet.get() => {}
            Event::Began(what, steps) if self.is_terminal && steps > 0 => {
                let style =
                    ProgressStyle::with_template("{prefix:>8} [{bar:24}] {pos}/{len} {elapsed} {wide_msg}");
                let bar = ProgressBar::new(steps as u64).with_prefix(what.to_string());
                bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("=> "));
                bar.enable_steady_tick(std::time::Duration::from_millis(250));
                self.bar.replace(Some(bar));
            }
            Event::Began(..) => {}
            Event::Ended => self.bar.take().iter().for_each(ProgressBar::finish_and_clear),
            Event::Step(text) => self.step(one_line(&text), false),
            Event::Recorded(attempt) => self.step(describe(attempt), attempt.outcome == Outcome::Error),
            Event::Note(text) => self.say(None, &text),
            Event::Warning(text) => self.say(Some(("warning", AnsiColor::Yellow)), &text),
        }
    }
}
