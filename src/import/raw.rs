//! A log that is one test's own output, in no framework's format.

use std::sync::Arc;

use super::input::Input;
use crate::formats;
use crate::model::{Capture, Ending, Error, Failure, Keep, Outcome, Result};
use crate::signature::{Judged, Signatures, built_in_patterns};

/// A raw log gives at most this many different failures.
const MOST_FAILURES: usize = 20;

/// Each different failure that a raw log shows, or else the outcome that the user states.
pub fn read_raw(
    file: &Input,
    stated: Option<Outcome>,
    signatures: &Signatures,
) -> Result<(Vec<Judged>, String)> {
    let path = &file.name;
    let mut capture = Capture::default();
    capture.keep(|| Arc::new(Keep::new(built_in_patterns())));
    let mut failures = Vec::new();
    // The log may be of any size, so it is searched for failures a block at a time.
    let mut block = String::new();
    let mut scan = |block: &mut String| {
        for failure in signatures.faults_in(block) {
            if !failures.contains(&failure) && failures.len() < MOST_FAILURES {
                failures.push(failure);
            }
        }
        block.clear();
    };
    let take = |line: &str| {
        capture.push_line(line);
        block.extend([line, "\n"]);
        if block.len() > 1 << 20 {
            scan(&mut block);
        }
        Ok(())
    };
    formats::each_line(file.open()?, take).map_err(|why| Error::unreadable(path, why))?;
    scan(&mut block);
    let log = capture.finish();
    let bare = signatures.of_bare_log(&log);
    // What a program meets after its code failed to compile only follows from that.
    if let Some((Outcome::BuildFail, _)) = bare {
        failures.clear();
    }
    let judged = match stated {
        None | Some(Outcome::Fail | Outcome::Crash) if !failures.is_empty() => {
            let outcome = |failure: &Failure| {
                if failure.kind.is_error() {
                    Outcome::Error
                } else {
                    stated.unwrap_or(Outcome::Fail)
                }
            };
            failures
                .into_iter()
                .map(|failure| (outcome(&failure), Some(failure)))
                .collect()
        }
        None => {
            let unknown = Error::input(format!(
                "{path} shows no known failure, and that alone is not a pass"
            ));
            vec![bare.ok_or(unknown.hint(
                "say how it ended, with --outcome pass, fail, crash, timeout or build-fail",
            ))?]
        }
        Some(Outcome::Fail) => vec![signatures.of_failure(Ending::Exit(1), &log)],
        Some(Outcome::Crash) => vec![signatures.of_failure(Ending::Signal(0), &log)],
        Some(Outcome::Timeout) => vec![signatures.of_failure(Ending::Timeout, &log)],
        Some(Outcome::BuildFail) => vec![signatures.of_build(Ending::Exit(1), &log)],
        Some(Outcome::Error) => vec![signatures.of_error(&log)],
        Some(outcome) => vec![(outcome, None)],
    };
    Ok((judged, log))
}
