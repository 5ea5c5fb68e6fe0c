//! Text as it is written in the new suite.

/// A string as YAML reads it back.
pub fn quoted(text: &str) -> String {
    let is_plain = text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '.')
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c));
    if is_plain && !text.eq_ignore_ascii_case("null") {
        return text.to_string();
    }
    serde_json::Value::from(text).to_string()
}
