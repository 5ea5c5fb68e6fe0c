//! Finds a secret by how it is written: after `--token`, as a URL's password, as a private key.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::names::{SHORTEST, is_credential, is_secret, is_setting};
use super::pattern::pattern;

/// Stands for a secret that no variable is known to hold.
const MARKER: &str = "$SECRET(hidden)";

/// A value, quoted or bare. One that begins with `$` is a variable's name, or is hidden already.
/// A quote may have a backslash before it, as it has in JSON.
const VALUE: &str = r#"(?:'(?<single>[^'$\n][^'\n]*)'|\\?"(?<double>[^"$\\\n][^"\\\n]*)\\?"|(?<bare>[0-9A-Za-z_+/.~@%!#^=-][0-9A-Za-z_+/.~@%!#^=:-]*))"#;
const NAME_END: &str = "(?i-u:token|secret|passw(?:or)?d|passphrase|sshpass|jwt|credentials?|key)";

/// A name and its value, as a command line, a shell, JSON, YAML, Python, CMake or a URL writes them.
static NAMED: LazyLock<Regex> = LazyLock::new(|| {
    let flag = format!("(?<flag>--[a-z_-]*{NAME_END}) +");
    let cmake_type = "(?::STRING)?";
    let assigned = format!(r#"(?<name>[0-9A-Za-z_-]*{NAME_END})(?:\\?["'])?{cmake_type} *[:=] *"#);
    pattern(&format!("(?:{flag}|{assigned}){VALUE}"))
});

/// A secret whose surroundings leave no doubt. The one group that matched is the secret.
static UNNAMED: LazyLock<Regex> = LazyLock::new(|| {
    let in_url = r#"[^\x00-\x20/@:$'"\\<>{}]"#;
    let quote = r#"(?:\\?["'])?"#;
    let shapes = [
        format!(r"://{in_url}*:((?:{in_url}|:){{8,}})@"),
        // A short password could be any word, so it is known together with its user.
        format!(r"://({in_url}*:{in_url}+)@"),
        r"https?://(?<user>[0-9A-Za-z_-]{8,})@".into(),
        // Whoever knows the last part of a webhook's address may post to it.
        r"https?://[0-9A-Za-z_./@-]*hook[0-9A-Za-z_./@-]*/(?<path>[0-9A-Za-z_-]{16,})".into(),
        format!(r"(?:^|[ \n])(?:-u|--user)[ =]?{quote}[0-9A-Za-z_.@-]+:((?:{in_url}|[@:/]){{8,}})"),
        format!(
            r"(?i-u:authorization{quote}[:=] *{quote}(?:bearer|basic|token) +)([0-9A-Za-z_+/.~=-]{{8,}})"
        ),
        r"(?:machine [!-~]+|default)[ \t\r\n]+login [!-~]+[ \t\r\n]+password ([!-#%-~][!-\[\]-~]*)"
            .into(),
        r"-----BEGIN [A-Z ]*PRIVATE KEY-----([0-9A-Za-z+/=\\ \r\n]{40,})".into(),
    ];
    pattern(&shapes.join("|"))
});

pub struct Found<'t> {
    pub place: Range<usize>,
    /// The name that it is given to, if that is written as a variable's.
    pub variable: Option<&'t str>,
}

/// The secrets of a text, in order. No two overlap.
pub fn find(text: &str) -> Vec<Found<'_>> {
    // Each shape has one of these words, which are far quicker to look for.
    static CUE: LazyLock<Regex> = LazyLock::new(|| {
        pattern("(?i-u)token|secret|pass[wp]|sshpass|jwt|credential|key|://|authorization|-u")
    });
    if text.len() < SHORTEST || !CUE.is_match(text) {
        return Vec::new();
    }
    let mut all = Vec::from_iter(NAMED.captures_iter(text).filter_map(named_secret));
    for found in UNNAMED.captures_iter(text) {
        // These two places hold a user's name or a page's as often as a secret.
        let doubtful = found.name("user").or(found.name("path"));
        if !doubtful.is_some_and(|group| is_setting(group.as_str())) {
            all.extend(found.iter().skip(1).flatten().map(|group| Found {
                place: group.range(),
                variable: None,
            }));
        }
    }
    all.sort_by_key(|found| found.place.start);
    all.dedup_by(|later, earlier| later.place.start < earlier.place.end);
    all
}

fn named_secret(found: Captures<'_>) -> Option<Found<'_>> {
    let name = found.name("flag").or(found.name("name"))?.as_str();
    let quoted = found.name("single").or(found.name("double"));
    let value = quoted.or(found.name("bare"))?;
    let is_variable = name
        .chars()
        .all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_');
    // Parsers and compilers speak of tokens too: `token = self.next`, `unexpected token: 'namespace'`.
    let is_lexical =
        name.eq_ignore_ascii_case("token") && !is_variable && is_setting(value.as_str());
    (is_argument_secret(name, value.as_str()) && !is_lexical).then(|| Found {
        place: value.range(),
        variable: is_variable.then_some(name),
    })
}

/// Whether the word after a flag or a name is a secret, and not the next flag or a setting.
pub fn is_argument_secret(name: &str, value: &str) -> bool {
    is_credential(name) && is_secret(name, value) && !value.starts_with(['-', '$'])
}

pub fn hide(text: &str) -> Cow<'_, str> {
    let mut hidden = Cow::Borrowed(text);
    for found in find(text).into_iter().rev() {
        hidden.to_mut().replace_range(found.place, MARKER);
    }
    hidden
}
