//! The secrets that this process knows of, and the one way in which they are hidden.
//!
//! A secret is *learnt* where the process meets it: in a variable, a file or the command line. To *hide*
//! it is to put a *marker* in its place, such as `$HF_TOKEN(hidden)`. A process that knows the same
//! variable can *reveal* the marker again, so a search judges the text as it was, while the database
//! and every output hold only the marker.
//!
//! What is known belongs to the whole process, as its environment does, so that no writer can be
//! handed an incomplete list.

mod known;
mod names;
mod pattern;
mod shapes;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::sync::{LazyLock, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use known::Known;
pub use known::variables_needed;
pub use names::is_credential;
use regex::{Captures, Regex};

pub use pattern::pattern;

static KNOWN: LazyLock<RwLock<Known>> = LazyLock::new(RwLock::default);

fn known() -> RwLockReadGuard<'static, Known> {
    KNOWN.read().unwrap_or_else(PoisonError::into_inner)
}

fn known_mut() -> RwLockWriteGuard<'static, Known> {
    KNOWN.write().unwrap_or_else(PoisonError::into_inner)
}

/// Learns the secrets among some variables, which are given as names and values.
pub fn learn_variables(variables: impl IntoIterator<Item = (String, String)>) {
    for (name, value) in variables {
        known_mut().learn_variable(&name, &value);
    }
}

/// Learns the secrets that are written out in a suite or a config, such as a password in a URL.
/// One that the text gives to no variable is known as `variable`.
pub fn learn_text(variable: &str, text: &str) {
    known_mut().learn_text(variable, text);
}

/// Learns the secrets that are written out on the command line, and that no variable holds.
pub fn learn_arguments(arguments: &[String]) {
    known_mut().learn_arguments(arguments);
}

/// The variables through which another gpubisect learns what [`learn_arguments`] has learnt.
pub fn variables_of_arguments() -> Vec<(String, String)> {
    known().variables_of_arguments()
}

/// Forgets each secret whose value has turned out to be public.
pub fn forget(is_public: impl Fn(&str) -> bool) {
    known_mut().forget(is_public);
}

/// Hides the secrets that are known. [`reveal`] undoes it.
pub fn hide_known(text: &str) -> Cow<'_, str> {
    known().hide(text)
}

/// Hides the secrets that are known, and then whatever is written like a secret.
///
/// Colour codes may lie in the middle of a secret, so a text that holds one loses its colours.
pub fn hide(text: &str) -> Cow<'_, str> {
    static COLOUR: LazyLock<Regex> = LazyLock::new(|| pattern(r"\x1b\[[0-9;]*[mK]"));
    if text.contains('\x1b')
        && let Cow::Owned(hidden) = hide_as_written(&COLOUR.replace_all(text, ""))
    {
        return hidden.into();
    }
    hide_as_written(text)
}

fn hide_as_written(text: &str) -> Cow<'_, str> {
    match hide_known(text) {
        Cow::Borrowed(text) => shapes::hide(text),
        Cow::Owned(text) => shapes::hide(&text).into_owned().into(),
    }
}

/// Puts back each secret that is known. Any other marker stays.
pub fn reveal(text: &str) -> Cow<'_, str> {
    known().reveal(text)
}

/// [`hide`], for the strings of a JSON text.
pub fn hide_in_json(json: &str) -> Cow<'_, str> {
    change_strings(json, hide)
}

/// [`hide_known`], for the strings of a JSON text.
pub fn hide_known_in_json(json: &str) -> Cow<'_, str> {
    change_strings(json, hide_known)
}

/// [`reveal`], for the strings of a JSON text. A signature is made from hidden text, so it stays
/// hidden: otherwise a stored one would differ from that of the same failure today.
pub fn reveal_in_json(json: &str) -> Cow<'_, str> {
    static SIGNATURE: LazyLock<Regex> =
        LazyLock::new(|| pattern(&format!(r#""signature":{JSON_STRING}"#)));
    if matches!(reveal(json), Cow::Borrowed(_)) {
        return json.into();
    }
    let mut revealed = String::new();
    let mut done = 0;
    for signature in SIGNATURE.find_iter(json) {
        revealed += &change_strings(&json[done..signature.start()], reveal);
        revealed += signature.as_str();
        done = signature.end();
    }
    revealed += &change_strings(&json[done..], reveal);
    revealed.into()
}

const JSON_STRING: &str = r#""(?:[^"\\]|\\.)*""#;

/// Changes the text of each string in some JSON, and leaves its numbers and its structure alone.
///
/// A string that is one lower-case word stays too. It is a key or a word of ours, such as `disabled`,
/// and the JSON could not be read without it.
fn change_strings<'a>(json: &'a str, change: fn(&str) -> Cow<'_, str>) -> Cow<'a, str> {
    static STRING: LazyLock<Regex> = LazyLock::new(|| pattern(JSON_STRING));
    // Without an escape, each string is spelled in the JSON as it is, so one look at the whole will do.
    if !json.contains('\\') && matches!(change(json), Cow::Borrowed(_)) {
        return json.into();
    }
    STRING.replace_all(json, |found: &Captures| {
        let text: String = serde_json::from_str(&found[0]).unwrap_or_default();
        let is_word = text
            .chars()
            .all(|c| c.is_ascii_lowercase() || c == '-' || c == '_');
        match change(&text) {
            Cow::Owned(changed) if !is_word => serde_json::Value::String(changed).to_string(),
            _ => found[0].to_string(),
        }
    })
}
