//! Values in; text, JSON, JUnit, CSV, Markdown or HTML out. Names, logs and commit messages are
//! only ever text in each of them.

mod causes;
pub mod ci;
mod command_line;
mod excerpt;
pub mod html;
mod issue;
pub mod json;
pub mod markdown;
mod remarks;
mod story;
pub mod text;

use std::collections::BTreeMap;

pub use issue::issue;

use crate::compare::{Cell, group_by};
use crate::model::Attempt;
use crate::model::text::without_escapes;

/// Text that cannot steer a terminal: each control character is spelled out.
pub fn printable(text: &str) -> String {
    let is_hostile = |c: char| {
        (c.is_control() && c != '\n' && c != '\t')
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if is_hostile(c) {
            safe.extend(c.escape_default())
        } else {
            safe.push(c)
        }
    }
    safe
}

/// The same, and on one line.
pub fn one_line(text: &str) -> String {
    printable(text).replace('\n', "\\n").replace('\t', " ")
}

/// A log without its colours and carriage returns.
pub fn plain_log(log: &str) -> String {
    printable(&without_escapes(
        &log.replace("\r\n", "\n").replace('\r', "\n"),
    ))
}

/// Tests against configurations, each named by what varies between them.
pub struct Grid<'a> {
    pub columns: Vec<String>,
    /// Those of each column.
    pub attempts: Vec<Vec<&'a Attempt>>,
    pub rows: Vec<(&'a str, Vec<Option<Cell<'a>>>)>,
}

impl<'a> Grid<'a> {
    pub fn of(attempts: &'a [Attempt]) -> Self {
        let parts = |attempt: &Attempt| {
            let configuration = &attempt.configuration;
            [
                configuration.toolchain.install.clone(),
                configuration.revision(),
                configuration.arch.clone(),
                configuration.variant.clone(),
            ]
        };
        let mut commits = BTreeMap::new();
        for attempt in attempts {
            commits
                .entry(&attempt.configuration.commit)
                .or_insert(attempt.time);
        }
        let columns = group_by(attempts, |attempt| {
            let configuration = &attempt.configuration;
            let commit = (
                commits[&configuration.commit],
                configuration.innermost_commit(),
            );
            (
                &configuration.arch,
                &configuration.variant,
                commit,
                &configuration.toolchain,
            )
        });
        let columns: Vec<Vec<&Attempt>> = columns.into_values().collect();
        let named: Vec<_> = columns.iter().map(|column| parts(column[0])).collect();
        let varies = |part: usize| {
            named.iter().any(|own| own[part] != named[0][part]) || (named.len() == 1 && part == 0)
        };
        let label = |own: &[Option<String>; 4]| {
            let shown: Vec<&str> = (0..4)
                .filter(|&part| varies(part))
                .filter_map(|part| own[part].as_deref())
                .collect();
            if shown.is_empty() {
                "plain".to_string()
            } else {
                shown.join(" ")
            }
        };
        let mut rows = BTreeMap::new();
        for (at, column) in columns.iter().enumerate() {
            for (test, attempts) in
                group_by(column.iter().copied(), |attempt| attempt.test.as_str())
            {
                rows.entry(test)
                    .or_insert_with(|| vec![None; columns.len()])[at] = Cell::of(attempts);
            }
        }
        Self {
            columns: named.iter().map(label).collect(),
            rows: rows.into_iter().collect(),
            attempts: columns,
        }
    }
}
