//! Reads the JSON that the program prints into forms that are short to compare.

use serde_json::Value;

pub fn items(list: &Value) -> &[Value] {
    list.as_array()
        .unwrap_or_else(|| panic!("{list} is not a list"))
}

/// The values of some fields of an object, as one line. Both the names in `fields` and the values
/// in the line have spaces between them.
pub fn row(item: &Value, fields: &str) -> String {
    let text = |value: &Value| value.as_str().map_or(value.to_string(), String::from);
    let values: Vec<String> = fields.split(' ').map(|field| text(&item[field])).collect();
    values.join(" ")
}

/// The [`row`] of each item of a list, sorted.
pub fn rows(list: &Value, fields: &str) -> Vec<String> {
    let mut rows: Vec<String> = items(list).iter().map(|item| row(item, fields)).collect();
    rows.sort();
    rows
}

/// The finding of a report, which must have exactly one.
#[track_caller]
pub fn finding(report: &Value) -> &Value {
    assert_eq!(items(&report["findings"]).len(), 1, "{report:#}");
    &report["findings"][0]
}

/// The [`row`] of each cause below a report's only finding, in the order in which `why` found them.
#[track_caller]
pub fn cause_rows(report: &Value, fields: &str) -> Vec<String> {
    let causes = items(&finding(report)["why"]);
    causes.iter().map(|cause| row(cause, fields)).collect()
}
