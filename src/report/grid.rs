//! Tests against configurations, for the terminal and for Markdown.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use crate::compare::{AxisOrders, Cell, Target, group_by};
use crate::model::{Attempt, Configuration, short_value};

pub struct Column<'a> {
    /// The parts of its configuration that are not the same in every column.
    pub heading: String,
    pub attempts: Vec<&'a Attempt>,
}

pub struct Row<'a> {
    pub test: &'a str,
    /// One for each column.
    pub cells: Vec<Option<Cell<'a>>>,
}

pub struct Grid<'a> {
    pub columns: Vec<Column<'a>>,
    pub rows: Vec<Row<'a>>,
}

impl<'a> Grid<'a> {
    pub fn of(attempts: &'a [Attempt]) -> Self {
        let columns = in_columns(attempts);
        let mut cells_by_test = BTreeMap::<&str, Vec<Option<Cell>>>::new();
        for (index, column) in columns.iter().enumerate() {
            for (test, attempts) in group_by(column.clone(), |attempt| attempt.test.as_str()) {
                let entry = cells_by_test.entry(test);
                entry.or_insert_with(|| vec![None; columns.len()])[index] = Cell::of(attempts);
            }
        }
        let configurations = columns.iter().map(|column| &*column[0].configuration);
        let headings = headings(&configurations.collect_vec());
        Self {
            columns: std::iter::zip(headings, columns)
                .map(|(heading, attempts)| Column { heading, attempts })
                .collect(),
            rows: cells_by_test
                .into_iter()
                .map(|(test, cells)| Row { test, cells })
                .collect(),
        }
    }

    pub fn headings(&self) -> impl Iterator<Item = String> {
        self.columns.iter().map(|column| column.heading.clone())
    }
}

/// The attempts of each configuration: by target, then by commits, and then by release.
fn in_columns(attempts: &[Attempt]) -> Vec<Vec<&Attempt>> {
    // Commits have no order that is known here, so they come in the order in which they were run.
    let commits = |attempt: &Attempt| {
        let configuration = &attempt.configuration;
        let of_axes = configuration.moving_axes();
        (configuration.innermost_commit().cloned(), of_axes)
    };
    let mut first_times = BTreeMap::new();
    for attempt in attempts {
        first_times.entry(commits(attempt)).or_insert(attempt.time);
    }
    let orders = AxisOrders::of(attempts);
    let columns = group_by(attempts, |attempt| {
        let configuration = &attempt.configuration;
        // A host test shares the column of the emulated tests beside it.
        let target = orders.sort_key(attempt, Target::of(&configuration.on_any_platform()));
        let commits = commits(attempt);
        (
            target,
            first_times[&commits],
            commits,
            &configuration.toolchain,
        )
    });
    columns.into_values().collect()
}

/// Names each configuration by the parts in which they differ. A lone one is named by its release.
fn headings(configurations: &[&Configuration]) -> Vec<String> {
    let axes: BTreeSet<&String> = configurations
        .iter()
        .flat_map(|configuration| configuration.axes.keys())
        .collect();
    let parts_of = |configuration: &&Configuration| {
        let mut parts = vec![
            configuration.toolchain.install.clone(),
            configuration.revision(),
            configuration.arch.clone(),
            configuration.variant.clone(),
        ];
        for name in &axes {
            let value = configuration.axes.get(*name);
            parts.push(value.map(|value| format!("{name}={}", short_value(value))));
        }
        parts
    };
    let all_parts = configurations.iter().map(parts_of).collect_vec();
    let is_shown = |index: usize| match &all_parts[..] {
        [_] => index == 0,
        _ => !all_parts.iter().map(|parts| &parts[index]).all_equal(),
    };
    let heading = |parts: &Vec<Option<String>>| {
        let shown = (0..parts.len()).filter(|&index| is_shown(index));
        let words = shown.filter_map(|index| parts[index].as_ref()).join(" ");
        if words.is_empty() {
            "plain".to_string()
        } else {
            words
        }
    };
    all_parts.iter().map(heading).collect()
}
