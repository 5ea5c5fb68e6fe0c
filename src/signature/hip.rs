//! HIP's errors, known by their names and by the text that `hipGetErrorString` gives, in anybody's wording.

use std::sync::LazyLock;

use regex::Regex;

use super::masks::normalise;
use crate::model::text::pattern;
use crate::model::{Failure, Kind};

/// The errors that are the failure of a call. Those of a fault or a broken install are in the table.
const ERRORS: [(&str, &str); 22] = [
    ("hipErrorInvalidValue", "invalid argument"),
    ("hipErrorOutOfMemory", "out of memory"),
    ("hipErrorNotInitialized", "initialization error"),
    (
        "hipErrorInvalidConfiguration",
        "invalid configuration argument",
    ),
    ("hipErrorInvalidPitchValue", "invalid pitch argument"),
    ("hipErrorInvalidSymbol", "invalid device symbol"),
    ("hipErrorInvalidDevicePointer", "invalid device pointer"),
    (
        "hipErrorInvalidMemcpyDirection",
        "invalid copy direction for memcpy",
    ),
    ("hipErrorInvalidDevice", "invalid device ordinal"),
    ("hipErrorInvalidContext", "invalid device context"),
    ("hipErrorInvalidHandle", "invalid resource handle"),
    (
        "hipErrorIllegalState",
        "the operation cannot be performed in the present state",
    ),
    ("hipErrorNotFound", "named symbol not found"),
    ("hipErrorNotReady", "device not ready"),
    (
        "hipErrorLaunchOutOfResources",
        "too many resources requested for launch",
    ),
    (
        "hipErrorLaunchTimeOut",
        "the launch timed out and was terminated",
    ),
    (
        "hipErrorPeerAccessAlreadyEnabled",
        "peer access is already enabled",
    ),
    ("hipErrorContextIsDestroyed", "context is destroyed"),
    (
        "hipErrorCooperativeLaunchTooLarge",
        "too many blocks in cooperative launch",
    ),
    ("hipErrorNotSupported", "operation not supported"),
    (
        "hipErrorStreamCaptureUnsupported",
        "operation not permitted when stream is capturing",
    ),
    ("hipErrorUnknown", "unknown error"),
];
/// The words around an error's text are looked at for this many lines.
const NEARBY: usize = 3;

static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bhipError[A-Z]\w+"));
static COMPLAINT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)error|fail|assert|exception|returned|encountered|code"));
static UNLISTED: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bHIP error: .+"));
/// Other programs say "out of memory" too, so something nearby must speak of the GPU.
static OF_THE_GPU: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\bhip[A-Z]|HIP|\b(?i:hip|rocm|cuda|gpu)"));

/// Any error's name or text. One search for this spares most lines all the others.
static MENTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        "hipError|HIP error: |{}",
        ERRORS.map(|(_, text)| text).join("|")
    ))
});

/// The first error of a HIP call that a log reports.
pub fn first_error(log: &str) -> Option<Failure> {
    if !MENTION.is_match(log) {
        return None;
    }
    let lines: Vec<&str> = log.lines().collect();
    let mut mentioning = (0..lines.len()).filter(|&index| MENTION.is_match(lines[index]));
    let signature = mentioning.find_map(|index| {
        let nearby = index.saturating_sub(NEARBY)..lines.len().min(index + NEARBY + 1);
        reported_in(lines[index], &lines[nearby])
    })?;
    Some(Failure::new(Kind::HsaError, signature))
}

/// The error that a line reports, if it does more than mention one.
fn reported_in(line: &str, nearby: &[&str]) -> Option<String> {
    let complains = COMPLAINT.is_match(&NAME.replace_all(line, ""));
    // A line with both a name and a text may name the error that was expected, so the text comes first.
    if complains
        && let Some((name, text)) = ERRORS.iter().find(|(_, text)| line.contains(text))
        && nearby.iter().any(|line| OF_THE_GPU.is_match(line))
    {
        return Some(format!("{name}: {text}"));
    }
    if let Some(name) = NAME.find(line).map(|found| found.as_str())
        && (complains || line.trim() == name)
    {
        return Some(match ERRORS.iter().find(|(listed, _)| *listed == name) {
            Some((_, text)) => format!("{name}: {text}"),
            None => name.to_string(),
        });
    }
    Some(normalise(UNLISTED.find(line)?.as_str()))
}
