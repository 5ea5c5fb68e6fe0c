//! A console log belongs to the first framework that recognises one of its lines. The output of
//! a framework that runs inside another is then only the outer test's log.

use std::io::BufRead;
use std::sync::LazyLock;

use regex::Regex;

use super::console::Console;
use super::lines::each_line;
use super::record::{DIED, Record, Sink, TIMED_OUT};
use super::{catch2, ctest, gtest, julia, lit, pytest};
use crate::model::text::pattern;

/// A CI service says this when it stops a job, and the test that was running has then not crashed.
static TIME_LIMIT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"has timed out after \d|exceeded the maximum execution time|The operation was canceled|execution took longer than",
        r"|Timeout has been exceeded|Cancelling nested steps due to timeout|DUE TO TIME LIMIT|^\++ Timeout \++$",
    ))
});
/// A reader that has found this many records is given the log, even if no line was unmistakably its own.
const MOST_UNCLAIMED: usize = 10_000;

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

/// Whether a line begins as those do that `ctest -V` passes on from a test.
fn is_passed_on(line: &str) -> bool {
    line.split_once(": ")
        .is_some_and(|(number, _)| number.parse::<u32>().is_ok())
}

pub fn read(input: impl BufRead, sink: Sink) -> Result<Option<&'static str>, String> {
    let mut contenders = vec![
        contender::<ctest::Reader>("CTest console"),
        contender::<lit::Reader>("lit console"),
        contender::<gtest::Reader>("GoogleTest console"),
        contender::<pytest::Reader>("pytest console"),
        contender::<catch2::Reader>("Catch2 console"),
        contender::<julia::Reader>("Julia summary"),
    ];
    let mut was_stopped = false;
    each_line(input, |line| {
        was_stopped |= TIME_LIMIT.is_match(line);
        let claims = |contender: &mut Contender| {
            (contender.reader.line(line, &mut contender.records) && !is_passed_on(line))
                || contender.records.len() > MOST_UNCLAIMED
        };
        if let Some(owner) = contenders.iter_mut().position(claims) {
            contenders.swap(0, owner);
            contenders.truncate(1);
        }
        match &mut contenders[..] {
            [owner] => owner.records.drain(..).try_for_each(&mut *sink),
            _ => Ok(()),
        }
    })?;
    let is_claimed = contenders.len() == 1;
    if !is_claimed {
        // Julia's reader, the last, makes a record of any fault in any log, so it counts only by a claim.
        contenders.pop();
    }
    for Contender {
        name,
        mut reader,
        mut records,
    } in contenders
    {
        let finished = records.len();
        reader.end(&mut records);
        for unfinished in records[finished..]
            .iter_mut()
            .filter(|record| was_stopped && record.said == DIED)
        {
            unfinished.said = TIMED_OUT;
        }
        if is_claimed || !records.is_empty() {
            records.into_iter().try_for_each(sink)?;
            return Ok(Some(name));
        }
    }
    Ok(None)
}
