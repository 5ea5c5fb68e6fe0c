//! Tells a secret from a setting, by a variable's name and its value.

use std::sync::LazyLock;

use regex::Regex;

use super::pattern::pattern;

/// A shorter value may turn up in any text by chance.
pub const SHORTEST: usize = 8;

/// The words after which `KEY` means a credential, and not what a table is sorted by.
const KINDS_OF_KEY: &str =
    "API ACCESS APP AUTH DEPLOY ENCRYPTION LICENCE LICENSE MASTER PRIVATE SIGNING SSH";
/// Words that are in the names of secrets and of settings alike, beside `KEY` and `TOKEN`.
const DOUBTFUL_WORDS: &str = "AUTH DSN HOOK PASS PAT PWD WEBHOOK";

/// Whether a name leaves no doubt that it is a secret's, as `HF_TOKEN` and `--api-key` do.
pub fn is_credential(name: &str) -> bool {
    let name = name.to_uppercase().replace(['_', '-'], "");
    let is_kind_of_key = |kind| name.contains(&format!("{kind}KEY"));
    name.ends_with("TOKEN")
        || [
            "SECRET",
            "PASSW",
            "PASSPHRASE",
            "SSHPASS",
            "CREDENTIAL",
            "JWT",
        ]
        .iter()
        .any(|word| name.contains(word))
        || (name.contains("KEY") && KINDS_OF_KEY.split(' ').any(is_kind_of_key))
}

/// Whether a name may be a secret's or a setting's, as `MAPS_KEY` and `NUM_KEYS` are.
fn is_doubtful(name: &str) -> bool {
    let name = name.to_uppercase();
    let is_doubtful_word = |word| DOUBTFUL_WORDS.split(' ').any(|listed| listed == word);
    name.contains("KEY") || name.contains("TOKEN") || name.split('_').any(is_doubtful_word)
}

/// Whether a value is a number, or is made of words as `std::uint64_t` and `InstCombinePass` are. What a
/// machine draws at random mixes its cases and digits far more.
pub fn is_setting(value: &str) -> bool {
    const LONGEST: usize = 48;
    static WORDS: LazyLock<Regex> = LazyLock::new(|| {
        let word = "(?:[A-Z]?[a-z]{1,14}|[A-Z]{1,5})(?:[A-Z][a-z]{2,14})*[0-9]{0,3}";
        let size = "[0-9]{1,4}[A-Za-z]?";
        pattern(&format!("^{word}(?:[-_./,: <>]+(?:{word}|{size}))*>*$"))
    });
    let is_number = |part: &str| part.len() <= 20 && part.parse::<f64>().is_ok();
    let may_be_words = value.len() <= LONGEST
        && value.contains(|c: char| c.is_ascii_lowercase())
        && !value.contains("://");
    value.split(',').all(is_number) || (may_be_words && WORDS.is_match(value))
}

/// Whether a value says where a secret is kept. A key in base64 may begin with a slash too, but not
/// with a lower-case folder.
fn is_path(value: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "._-".contains(c);
    match value.strip_prefix('/') {
        Some(rest) => rest.chars().take_while(|&c| c != '/').all(is_plain),
        None => ["~/", "./", "../"]
            .iter()
            .any(|start| value.starts_with(start)),
    }
}

pub fn is_secret(name: &str, value: &str) -> bool {
    value.len() >= SHORTEST
        && !is_path(value)
        && (is_credential(name) || (is_doubtful(name) && !is_setting(value)))
}
