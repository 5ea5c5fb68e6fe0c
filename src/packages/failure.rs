//! What a failure of uv means: a fault of the packages, or one of the index or the disk that says nothing of them.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use crate::model::text::pattern;
use crate::model::{Error, ErrorKind};
use crate::workdir::{WorkFolder, complaint_of_no_room, no_room};

/// The words in which uv says that an index refused it.
const REFUSALS: [&str; 3] = ["401 Unauthorized", "403 Forbidden", "Missing credentials"];
/// The words in which uv says that it could not talk to an index, or read a folder of wheels.
const OUTAGES: [&str; 6] = [
    "Failed to fetch",
    "Failed to download `",
    "error sending request",
    "network timeout",
    "network was disabled",
    "Failed to read `--find-links`",
];

/// Its group is the first reason that uv gives where the packages do not resolve.
static REASON: LazyLock<Regex> = LazyLock::new(|| {
    let start = "No solution found.*?(?:cause:|╰─▶) (?:Because )?";
    pattern(&format!(
        "{start}(.+?)(?: and you require|, we can conclude|$)"
    ))
});

pub fn outage(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Outage, message)
}

/// Reads what uv printed as it failed. An error of the kind `Unfit` is the fault of the packages that were asked for.
pub fn failure_in(log: &str, work: &WorkFolder) -> Error {
    let text = log.split_whitespace().join(" ");
    if let Some(why) = complaint_of_no_room(&text) {
        return Error {
            kind: ErrorKind::Outage,
            ..no_room(work, "uv", why)
        };
    }
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
    if says(&REFUSALS) {
        return outage("the package index wants a password, or refuses the one that it got")
            .detail(log)
            .hint("give it in ~/.netrc, or in the index's address in UV_INDEX or PIP_INDEX_URL");
    }
    if says(&OUTAGES) {
        return outage("the package index cannot be reached")
            .detail(log)
            .hint("check the network, and the index in uv's or pip's settings");
    }
    match REASON.captures(&text) {
        Some(found) => Error::unfit(found[1].replace("===", "==")).hint(text.clone()),
        None => Error::unfit("uv failed").detail(log),
    }
}
