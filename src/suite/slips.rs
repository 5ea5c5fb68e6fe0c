//! The usual slips in a suite or a config: the YAML parser's complaint in plain words, and the right form.

use strum::VariantNames;

use crate::model::{Error, Kind, Outcome};

/// A piece of the parser's complaint about a value of the wrong shape, and what is said in its place.
const WRONG_SHAPES: [(&str, &str); 5] = [
    (
        "expected mapping start",
        "keys are expected here, as in `{key: value}`",
    ),
    (
        "expected sequence start",
        "a list is expected here, with `- ` in front of each item",
    ),
    (
        "expected string scalar",
        "one text is expected here, and not a list or keys",
    ),
    ("invalid boolean", "`true` or `false` is expected here"),
    ("expected u32", "a whole number is expected here"),
];

/// A key, and a value that it may have.
const EXAMPLES: [(&str, &str); 14] = [
    ("tests", "{NAME: {run: COMMAND}}"),
    ("discover", "[{ctest: build}]"),
    ("cmake", "{options: [-DNAME=VALUE]}"),
    ("env", "{NAME: VALUE}"),
    ("axes", "{NAME: {values: [1, 2]}}"),
    ("variants", "{NAME: {flags: [-O1]}}"),
    ("compare", "{files: [out.txt], rtol: 1e-9}"),
    ("metrics", "{NAME: {pattern: 'rate: (\\S+)'}}"),
    ("known_issues", "[{signature: TEXT, issue: ADDRESS}]"),
    ("signatures", "[{pattern: REGEX, kind: wrong-result}]"),
    ("installs", "[{path: /opt/rocm}]"),
    ("settings", "{NAME: {value: 1}}"),
    ("nightly", "{branch: origin/main}"),
    ("slurm", "{partition: NAME}"),
];

/// What to say in place of a complaint about a value's shape. `None` for any other complaint.
pub(super) fn wrong_shape(complaint: &str) -> Option<String> {
    if let Some(key) = complaint.strip_prefix("missing field ") {
        return Some(format!("the key {key} is missing"));
    }
    let (_, plain) = WRONG_SHAPES
        .iter()
        .find(|(piece, _)| complaint.contains(piece))?;
    Some(plain.to_string())
}

/// An example of the innermost key that has one, among the keys that enclose the last of these lines.
pub(super) fn example_around(lines: &[&str]) -> Option<String> {
    let mut depth_inside = usize::MAX;
    for line in lines.iter().rev() {
        let text = line.trim_start_matches([' ', '-']);
        let depth = line.len() - text.len();
        if text.is_empty() || text.starts_with('#') || depth >= depth_inside {
            continue;
        }
        depth_inside = depth;
        let key = text.split(':').next()?;
        if let Some((_, value)) = EXAMPLES.iter().find(|(known, _)| *known == key) {
            return Some(format!("for example, `{key}: {value}`"));
        }
    }
    None
}

/// Adds to the error about an unknown key or value the one that was meant, or else all that are `known`.
pub(super) fn with_known_words(error: Error, what: &str, word: &str, known: &[&str]) -> Error {
    // Reports print an outcome where a suite takes a kind.
    if known == Kind::VARIANTS
        && let Some(kind) = word.parse().ok().and_then(Outcome::usual_kind)
    {
        return error
            .hint(format!(
                "`{word}` is an outcome, whose usual kind is `{kind}`"
            ))
            .hint(format!("the kinds are {}", known.join(", ")));
    }
    let error = error.suggest(word, known.iter().copied());
    if error.hints.is_empty() {
        return error.hint(format!("the {what}s here are {}", known.join(", ")));
    }
    error
}

/// Adds a hint for each slip that shows in the line at fault, which has lost its indentation.
pub(super) fn with_slips_of_line(mut error: Error, line: &str) -> Error {
    if line.starts_with('\t') {
        error = error.hint("YAML is indented with spaces, not tabs");
    }
    if line.contains('\u{a0}') {
        error = error.hint(
            "this line has a no-break space, as text copied from a page often does; retype it",
        );
    }
    if error.message.contains("escape") && line.contains('"') {
        error = error.hint("a backslash stands for itself only between single quotes");
    }
    if line.starts_with("```") {
        error = error.hint("remove the Markdown fence around the YAML");
    }
    error
}
