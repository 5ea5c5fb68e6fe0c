//! Progress, warnings and errors, which go to standard error with their secrets hidden.

use std::cell::{Cell, RefCell};
use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use anstyle::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressStyle};

use crate::model::{Attempt, Error, Event, Outcome};
use crate::report::{one_line, printable, text};

/// Where standard error is not a terminal, a line on progress is printed this often at most.
const BETWEEN_PROGRESS_LINES: Duration = Duration::from_secs(20);

/// On a terminal, one live view of the work. Elsewhere, plain lines.
pub struct Console {
    is_terminal: bool,
    view: RefCell<Option<ProgressBar>>,
    /// When the last line on progress was printed.
    last_progress: Cell<Instant>,
    /// Whether only errors are printed. cron mails whatever a job prints.
    pub quiet: Cell<bool>,
    /// Whether a bisection is running. A file then gets one line for each probe, and none for its steps.
    pub is_searching: Cell<bool>,
}

fn describe(attempt: &Attempt) -> String {
    let configuration = &attempt.configuration;
    let toolchain = configuration
        .toolchain
        .install
        .as_ref()
        .map(|_| configuration.toolchain.to_string());
    let place = [
        toolchain,
        configuration.revision(),
        configuration.variant.clone(),
    ];
    let place: String = place
        .into_iter()
        .flatten()
        .map(|part| format!("  {part}"))
        .collect();
    format!("{:<10} {}{place}", attempt.outcome, one_line(&attempt.test))
}

impl Console {
    pub fn new() -> Self {
        Self {
            is_terminal: io::stderr().is_terminal(),
            view: RefCell::default(),
            last_progress: Cell::new(Instant::now()),
            quiet: Cell::new(false),
            is_searching: Cell::new(false),
        }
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
        self.view
            .borrow()
            .as_ref()
            .map_or_else(write, |view| view.suspend(write));
    }

    pub fn error(&self, error: &Error) {
        self.close();
        self.say(Some(("error", AnsiColor::Red)), &text::error(error));
    }

    /// Takes the live view away, so that a result can be printed.
    pub fn close(&self) {
        self.view
            .take()
            .iter()
            .for_each(ProgressBar::finish_and_clear);
    }

    /// The live view: a line for the whole work, and under it one for the step in hand.
    fn view(&self) -> ProgressBar {
        let open = || {
            let template = "{spinner} {elapsed:>3} {prefix}\n  {pos}/{len} {wide_msg}";
            let view = ProgressBar::new(0).with_style(
                ProgressStyle::with_template(template)
                    .unwrap_or_else(|_| ProgressStyle::default_bar()),
            );
            view.enable_steady_tick(Duration::from_millis(250));
            view
        };
        self.view.borrow_mut().get_or_insert_with(open).clone()
    }

    /// Counts one step in the live view. It is printed as a line too if there is no view, or if it `is_notable`.
    fn step(&self, line: String, is_notable: bool) {
        if is_notable || !self.is_terminal {
            self.say(None, &line);
        }
        if self.is_terminal {
            self.view().set_message(printable(&line));
            self.view().inc(1);
        }
    }

    pub fn show(&self, event: Event) {
        match event {
            _ if self.quiet.get() => {}
            Event::Began(what, steps) if self.is_terminal && steps > 0 => {
                let view = self.view();
                view.set_position(0);
                view.set_length(steps as u64);
                view.set_message(one_line(what));
            }
            Event::Progress(text) if self.is_terminal => self.view().set_prefix(one_line(&text)),
            Event::Progress(text)
                if self.last_progress.get().elapsed() > BETWEEN_PROGRESS_LINES =>
            {
                self.last_progress.set(Instant::now());
                self.say(None, &one_line(&text));
            }
            Event::Doing(text) if self.is_terminal => self.view().set_message(one_line(&text)),
            Event::Step(text) if self.is_terminal => self.step(one_line(&text), false),
            Event::Step(text) | Event::Doing(text) if !self.is_searching.get() => {
                self.say(None, &one_line(&text))
            }
            Event::Recorded(attempt) if self.is_terminal || !self.is_searching.get() => {
                self.step(describe(attempt), attempt.outcome == Outcome::Error)
            }
            Event::Probed(text) if !self.is_terminal => self.say(None, &one_line(&text)),
            Event::Note(text) => self.say(None, &text),
            Event::Warning(text) => self.say(Some(("warning", AnsiColor::Yellow)), &text),
            _ => {}
        }
    }
}
