//! Finds the frameworks' consoles in a log.
//!
//! The first framework that recognises a line owns the log until its closing summary. So the output of a
//! framework that runs inside another is only the outer test's log, and one that runs afterwards is read too.

use std::io::BufRead;
use std::sync::LazyLock;

use regex::Regex;

use super::console::{Console, Line, passed_on};
use super::lines::each_line;
use super::record::{DIED, Record, Sink, TIMED_OUT};
use super::totals::{Reading, Totals};
use super::{catch2, ctest, gtest, julia, lit, pytest};
use crate::model::text::pattern;

/// A CI service says this when it stops a job, and the test that was running has then not crashed.
static TIME_LIMIT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"has timed out after \d|exceeded the maximum execution time|The operation was canceled|execution took longer than",
        r"|Timeout has been exceeded|Cancelling nested steps due to timeout|DUE TO TIME LIMIT|^\++ Timeout \++$",
    ))
});
/// One framework's reader, with the records that it has found while no reader has claimed the log.
struct Contender {
    name: &'static str,
    reader: Box<dyn Console>,
    records: Vec<Record>,
}

fn contender<C: Console + Default + 'static>(name: &'static str) -> Contender {
    Contender {
        name,
        reader: Box::<C>::default(),
        records: Vec::new(),
    }
}

const JULIA: &str = "Julia summary";

fn all_contenders() -> Vec<Contender> {
    vec![
        contender::<ctest::Reader>("CTest console"),
        contender::<lit::Reader>("lit console"),
        contender::<gtest::Reader>("GoogleTest console"),
        contender::<pytest::Reader>("pytest console"),
        contender::<catch2::Reader>("Catch2 console"),
        contender::<julia::Reader>(JULIA),
    ]
}

/// Whether any framework recognises a line of a text.
pub fn is_console(text: &str) -> bool {
    !text.trim().is_empty() && matches!(read(text.as_bytes(), &mut |_| Ok(())), Ok(Some(_)))
}

struct Log<'a> {
    sink: Sink<'a>,
    /// The framework that recognised a line last.
    owner: Option<Contender>,
    /// The others. There are none while the owner's run goes on.
    rivals: Vec<Contender>,
    formats: Vec<&'static str>,
    stated: Totals,
    /// Whether a CI service has stopped the job.
    was_stopped: bool,
}

impl Log<'_> {
    fn line(&mut self, text: &str) -> Result<(), String> {
        self.was_stopped |= TIME_LIMIT.is_match(text);
        let mut line = Line::Unknown;
        if let Some(owner) = &mut self.owner {
            line = owner.reader.line(text, &mut owner.records);
        }
        if line == Line::Unknown {
            line = self.offer_to_rivals(text)?;
        }
        let Some(owner) = &mut self.owner else {
            return Ok(());
        };
        match line {
            Line::Unknown => {}
            Line::InRun => self.rivals.clear(),
            Line::Closing(totals) => {
                self.stated.add(totals);
                self.rivals = all_contenders();
                self.rivals.retain(|rival| rival.name != owner.name);
            }
        }
        owner.records.drain(..).try_for_each(&mut *self.sink)
    }

    /// The first rival that recognises the line becomes the owner.
    fn offer_to_rivals(&mut self, text: &str) -> Result<Line, String> {
        for (index, rival) in self.rivals.iter_mut().enumerate() {
            let line = rival.reader.line(text, &mut rival.records);
            if passed_on(text).is_some() {
                rival.records.clear();
            } else if line != Line::Unknown {
                let winner = self.rivals.remove(index);
                self.hand_over(Some(winner))?;
                return Ok(line);
            }
        }
        Ok(Line::Unknown)
    }

    /// Takes what the owner still holds, and puts another in its place.
    fn hand_over(&mut self, next: Option<Contender>) -> Result<(), String> {
        let Some(mut owner) = std::mem::replace(&mut self.owner, next) else {
            return Ok(());
        };
        if !self.formats.contains(&owner.name) {
            self.formats.push(owner.name);
        }
        owner.reader.end(&mut owner.records);
        for mut record in owner.records {
            if self.was_stopped && record.said == DIED {
                record.said = TIMED_OUT;
            }
            (self.sink)(record)?;
        }
        Ok(())
    }

    /// A log that ends in the middle of a run may have a test of a framework that never recognised a line.
    fn end(&mut self) -> Result<(), String> {
        let mut rivals = std::mem::take(&mut self.rivals);
        // Julia's reader makes a record of any fault in any log.
        rivals.retain(|rival| rival.name != JULIA);
        for mut rival in rivals {
            rival.reader.end(&mut rival.records);
            if !rival.records.is_empty() {
                self.hand_over(Some(rival))?;
                break;
            }
        }
        self.hand_over(None)
    }
}

pub fn read(input: impl BufRead, sink: Sink) -> Result<Option<Reading>, String> {
    let mut log = Log {
        sink,
        owner: None,
        rivals: all_contenders(),
        formats: Vec::new(),
        stated: Totals::default(),
        was_stopped: false,
    };
    each_line(input, |line| log.line(line))?;
    log.end()?;
    if log.formats.is_empty() {
        return Ok(None);
    }
    Ok(Some(Reading {
        format: log.formats.join(" and "),
        stated: log.stated,
        ..Reading::default()
    }))
}
