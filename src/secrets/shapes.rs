//! Finds a secret by how it is written: after `--token`, as a URL's password, as a private key.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::names::{SHORTEST, is_credential, is_secret};
use super::pattern::pattern;

/// Stands for a secret that no variable is known to hold.
const MARKER: &str = "$SECRET(hidden)";

/// A value, quoted or bare. One that begins with `$` is a variable's name, or is hidden already.
/// A quote may have a backslash before it, as it has in JSON.
const VALUE: &str = r#"(?:'([^'$\n][^'\n]*)'|\\?"([^"$\\\n]+)\\?"|([0-9A-Za-z_+/.~@%!#^=:-]+))"#;
const NAME_END: &str = "(?:token|secret|passw(?:or)?d|passphrase|credentials?|key)";

/// A name and its value. The first group that matched is the name, and the second is the value.
static NAMED: LazyLock<Regex> = LazyLock::new(|| {
    let flag = format!(r"(--[a-z_-]*{NAME_END})(?:=| +)");
    let variable = format!(r"([A-Z0-9_]*{})=", NAME_END.to_uppercase());
    let query = format!(r"[?&]([a-z_]*{NAME_END})=");
    let header = format!(r"(?i:([a-z-]+-{NAME_END}): +)");
    pattern(&format!("(?:{flag}|{variable}|{query}|{header}){VALUE}"))
});

/// A secret whose surroundings leave no doubt. The one group that matched is the secret.
static UNNAMED: LazyLock<Regex> = LazyLock::new(|| {
    let in_url = r#"[^\x00-\x20/@:$'"\\<>{}]"#;
    let shapes = [
        format!(r"://{in_url}*:((?:{in_url}|:){{8,}})@"),
        // A short password could be any word, so it is known together with its user.
        format!(r"://({in_url}*:{in_url}+)@"),
        r"https?://([0-9A-Za-z_-]{20,})@".into(),
        r"(?i:authorization: *(?:bearer|basic|token) +)([0-9A-Za-z_+/.~=-]{8,})".into(),
        r"-----BEGIN [A-Z ]*PRIVATE KEY-----([0-9A-Za-z+/=\\ \r\n]{40,})".into(),
    ];
    pattern(&shapes.join("|"))
});

/// Where the secrets of a text are, in order. No two places overlap.
pub fn find(text: &str) -> Vec<Range<usize>> {
    // Each shape has one of these words, which are far quicker to look for.
    static CUE: LazyLock<Regex> =
        LazyLock::new(|| pattern("(?i-u)token|secret|pass[wp]|credential|key|://|authorization"));
    let mut places = Vec::new();
    if text.len() < SHORTEST || !CUE.is_match(text) {
        return places;
    }
    for found in NAMED.captures_iter(text) {
        let mut groups = found.iter().skip(1).flatten();
        if let (Some(name), Some(value)) = (groups.next(), groups.next())
            && is_argument_secret(name.as_str(), value.as_str())
        {
            places.push(value.range());
        }
    }
    for found in UNNAMED.captures_iter(text) {
        places.extend(found.iter().skip(1).flatten().map(|group| group.range()));
    }
    places.sort_by_key(|place| place.start);
    places.dedup_by(|later, earlier| later.start < earlier.end);
    places
}

/// Whether the word after a flag or a name is a secret, and not the next flag or a setting.
pub fn is_argument_secret(name: &str, value: &str) -> bool {
    is_credential(name) && is_secret(name, value) && !value.starts_with(['-', '$'])
}

pub fn hide(text: &str) -> Cow<'_, str> {
    let mut hidden = Cow::Borrowed(text);
    for place in find(text).into_iter().rev() {
        hidden.to_mut().replace_range(place, MARKER);
    }
    hidden
}
