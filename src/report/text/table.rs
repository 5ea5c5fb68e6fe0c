//! Text in columns.

use comfy_table::{Table, presets};

use crate::report::one_line;

/// Columns set two spaces apart, with `indent` spaces in front of each row.
pub fn table<Row: IntoIterator<Item = String>>(
    indent: usize,
    rows: impl IntoIterator<Item = Row>,
) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    for row in rows {
        let cells: Vec<String> = row.into_iter().map(|cell| one_line(&cell)).collect();
        table.add_row(cells);
    }
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    table
        .lines()
        .map(|line| format!("{:indent$}{}\n", "", line.trim_end()))
        .collect()
}
