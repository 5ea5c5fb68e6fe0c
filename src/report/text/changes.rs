//! What changed, between two nights or two configurations.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::table;
use crate::codeobj::short_name;
use crate::compare::diff::{Diff, KernelPair, Setting};
use crate::model::text::{clip, count};
use crate::model::{Change, Happened, Platform, RESOURCES, describe_axes};
use crate::report::json::KernelDiff;
use crate::report::story;

/// More of one sort than this are counted and not listed.
const MOST_LISTED: usize = 40;

/// Where a change happened.
fn place(change: &Change) -> String {
    let parts = [&change.rocm, &change.arch, &change.variant];
    let mut words: Vec<String> = parts.into_iter().flatten().cloned().collect();
    if change.platform == Platform::Emulator {
        words.push("emulated".into());
    }
    if !change.axes.is_empty() {
        words.push(describe_axes(&change.axes));
    }
    words.join(" ")
}

/// What a change consists of.
fn detail(change: &Change) -> String {
    match (&change.metric, change.outcome, &change.signature) {
        (Some(metric), ..) => story::shift(metric),
        (_, _, Some(signature)) if change.known_issue.is_some() => format!("known: {signature}"),
        (_, Some(outcome), Some(signature)) => format!("{outcome}: {signature}"),
        (_, Some(outcome), None) if change.change == Happened::New => outcome.to_string(),
        _ => String::new(),
    }
}

fn change_row(change: &Change) -> [String; 4] {
    // Only a failure has a signature, and only a failure's log is worth a look.
    let log = match (change.id, &change.signature) {
        (Some(id), Some(_)) => format!("gpubisect show {id}"),
        _ => String::new(),
    };
    [
        change.test.clone(),
        place(change),
        clip(&detail(change), 90).into(),
        log,
    ]
}

/// A section for each sort of change, with the failures first. `changes` are in the order of their sorts.
pub fn changes(changes: &[Change]) -> String {
    let mut text = String::new();
    for of_sort in changes.chunk_by(|a, b| a.change == b.change) {
        let listed = of_sort
            .iter()
            .sorted_by_key(|change| change.signature.is_none());
        text += &format!("{} ({})\n", of_sort[0].change, of_sort.len());
        text += &table(2, listed.take(MOST_LISTED).map(change_row));
        if of_sort.len() > MOST_LISTED {
            let more = of_sort.len() - MOST_LISTED;
            text += &format!("  and {more} more; --json has them all\n");
        }
        text += "\n";
    }
    text
}

fn kernel_row(pair: &KernelPair) -> Vec<String> {
    let mut row = vec![pair.test.clone(), short_name(&pair.kernel, 50)];
    for resource in RESOURCES {
        let amount = |side: Option<&BTreeMap<&str, u64>>| {
            let amount = side.and_then(|amounts| amounts.get(resource));
            amount.map_or("-".into(), u64::to_string)
        };
        let before = amount(pair.before.as_ref());
        let after = amount(pair.after.as_ref());
        row.push(if before == after {
            before
        } else {
            format!("{before} > {after}")
        });
    }
    row
}

fn kernel_section(kernels: &[KernelPair]) -> String {
    let headings = ["test", "kernel"].into_iter().chain(RESOURCES);
    let mut rows = vec![headings.map(String::from).collect()];
    rows.extend(kernels.iter().take(MOST_LISTED).map(kernel_row));
    let mut text = format!("kernels\n{}\n", table(2, rows));
    if kernels.len() > MOST_LISTED {
        let more = kernels.len() - MOST_LISTED;
        text += &format!("  the worst come first; --json has the other {more}\n");
    }
    text
}

fn setting_row(setting: &Setting) -> [String; 3] {
    let side = |value: &Option<String>| value.clone().unwrap_or("-".into());
    [
        setting.name.clone(),
        side(&setting.before),
        side(&setting.after),
    ]
}

/// `before` and `after` are the words by which the user named the two sides.
pub fn diff(diff: &Diff, before: &str, after: &str) -> String {
    let mut text = format!(
        "{before} to {after}: {} compared, {}\n\n",
        count(diff.compared, "test"),
        count(diff.changes.len(), "change")
    );
    text += &changes(&diff.changes);
    if !diff.environment.is_empty() {
        let rows = diff.environment.iter().map(setting_row);
        text += &format!("environment\n{}\n", table(2, rows));
    }
    if !diff.kernels.is_empty() {
        text += &kernel_section(&diff.kernels);
    }
    text
}

/// A summary of each kernel's change, and then the changes themselves.
pub fn disassembly(diffs: &[KernelDiff]) -> String {
    let summary = |KernelDiff { kernel, diff }: &KernelDiff| {
        // The two lines that name the sides begin like changed lines.
        let lines = |mark: char| {
            diff.lines()
                .skip(2)
                .filter(|line| line.starts_with(mark))
                .count()
        };
        if diff.is_empty() {
            return format!("{kernel}: the same instructions\n");
        }
        format!(
            "{kernel}: {} removed and {} added\n",
            count(lines('-'), "instruction"),
            lines('+')
        )
    };
    let changes = diffs
        .iter()
        .filter(|kernel| !kernel.diff.is_empty())
        .map(|kernel| format!("\n{}", kernel.diff));
    diffs.iter().map(summary).chain(changes).collect()
}
