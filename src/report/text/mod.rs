//! For the terminal. A result leads with the answer, then the evidence.

mod bisection;
mod changes;
mod current;
mod history;
mod reproducer;
mod results;

pub use bisection::{bisection, bisections, findings};
pub use changes::{changes, diff, disassembly, unified};
use comfy_table::{Table, presets};
pub use current::current;
pub use history::{failures, history, trend};
pub use reproducer::{bundle, reduction};
pub use results::{attempt, outcomes, run};

use super::one_line;
use crate::model::Error;

/// Columns set two spaces apart, indented by `indent`.
pub fn table<R: IntoIterator<Item = String>>(
    indent: usize,
    rows: impl IntoIterator<Item = R>,
) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    table.add_rows(rows.into_iter().map(|row| {
        row.into_iter()
            .map(|cell| one_line(&cell))
            .collect::<Vec<_>>()
    }));
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    table
        .lines()
        .map(|line| format!("{:indent$}{}\n", "", line.trim_end()))
        .collect()
}

/// An error after its label.
pub fn error(error: &Error) -> String {
    let details = error.details.iter().map(|line| format!("  {line}\n"));
    let hints = error.hints.iter().map(|hint| format!("  hint: {hint}\n"));
    [format!("{}\n", error.message)]
        .into_iter()
        .chain(details)
        .chain(hints)
        .collect()
}
