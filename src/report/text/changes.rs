//! What changed, between two nights or two configurations.

use super::table;
use crate::compare::diff::{Diff, KernelPair};
use crate::model::text::{clip, count};
use crate::model::{Change, Happened, RESOURCES};
use crate::report::json::KernelDiff;
use crate::report::story;

/// More of one sort than this are counted and not listed.
const MOST_LISTED: usize = 40;

pub fn changes(changes: &[Change]) -> String {
    let mut text = String::new();
    for sort in changes.chunk_by(|a, b| a.change == b.change) {
        let mut sort: Vec<&Change> = sort.iter().collect();
        sort.sort_by_key(|change| change.signature.is_none());
        let row = |change: &&Change| {
            let log = change
                .id
                .filter(|_| change.signature.is_some() && change.change != Happened::Vanished);
            [
                change.test.clone(),
                story::place(change),
                clip(&story::detail(change), 90).into(),
                log.map_or(String::new(), |id| format!("gpubisect show {id}")),
            ]
        };
        text += &format!(
            "{} ({})\n{}",
            sort[0].change,
            sort.len(),
            table(2, sort.iter().take(MOST_LISTED).map(row))
        );
        if sort.len() > MOST_LISTED {
            text += &format!(
                "  and {} more; --json has them all\n",
                sort.len() - MOST_LISTED
            );
        }
        text += "\n";
    }
    text
}

fn kernel_row(pair: &KernelPair) -> Vec<String> {
    let resource = |name: &str| match [&pair.before, &pair.after].map(|side| {
        side.as_ref()
            .and_then(|all| all.get(name))
            .map_or("-".into(), u64::to_string)
    }) {
        [before, after] if before == after => before,
        [before, after] => format!("{before} > {after}"),
    };
    [pair.test.clone(), clip(&pair.kernel, 50).into()]
        .into_iter()
        .chain(RESOURCES.map(resource))
        .collect()
}

pub fn diff(diff: &Diff, before: &str, after: &str) -> String {
    let mut text = format!(
        "{before} to {after}: {} compared, {}\n\n",
        count(diff.compared, "test"),
        count(diff.changes.len(), "change")
    );
    text += &changes(&diff.changes);
    if !diff.environment.is_empty() {
        let side = |value: &Option<String>| value.clone().unwrap_or("-".into());
        let rows = diff.environment.iter().map(|setting| {
            [
                setting.name.clone(),
                side(&setting.before),
                side(&setting.after),
            ]
        });
        text += &format!("environment\n{}\n", table(2, rows));
    }
    if !diff.kernels.is_empty() {
        let header = ["test", "kernel"]
            .into_iter()
            .chain(RESOURCES)
            .map(String::from)
            .collect();
        text += &format!(
            "kernels\n{}\n",
            table(
                2,
                [header]
                    .into_iter()
                    .chain(diff.kernels.iter().take(MOST_LISTED).map(kernel_row))
            )
        );
        if diff.kernels.len() > MOST_LISTED {
            text += &format!(
                "  the worst come first; --json has the other {}\n",
                diff.kernels.len() - MOST_LISTED
            );
        }
    }
    text
}

pub fn unified(names: (&str, &str), before: &str, after: &str) -> String {
    let diff = similar::TextDiff::configure()
        .timeout(std::time::Duration::from_secs(5))
        .diff_lines(before, after);
    diff.unified_diff().header(names.0, names.1).to_string()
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
        .filter(|own| !own.diff.is_empty())
        .map(|own| format!("\n{}", own.diff));
    diffs.iter().map(summary).chain(changes).collect()
}
