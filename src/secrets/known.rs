//! A set of secrets, each with the markers that stand for it.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::{LazyLock, OnceLock};

use aho_corasick::{AhoCorasick, MatchKind};
use itertools::Itertools;
use regex::{Captures, Regex};

use super::names::{SHORTEST, is_secret};
use super::pattern::pattern;
use super::shapes;

/// With a number after it, this names a secret that was written out on the command line.
const OF_ARGUMENT: &str = "GPUBISECT_SECRET_";

const MARKER_END: &str = "(hidden";
static MARKER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\$([0-9A-Za-z_]+)\(hidden(?::[0-9a-z]+)*\)"));

/// The variables that the markers in a text stand for.
pub fn variables_needed(text: &str) -> BTreeSet<String> {
    let markers = MARKER.captures_iter(text);
    markers.map(|marker| marker[1].to_string()).collect()
}

/// A URL's password as the program that is given the URL sees it.
fn percent_decoded(text: &str) -> String {
    let mut pieces = text.split('%');
    let mut bytes = Vec::from(pieces.next().unwrap_or(""));
    for piece in pieces {
        match piece.get(..2).map(|digits| u8::from_str_radix(digits, 16)) {
            Some(Ok(byte)) => bytes.extend([&[byte], &piece.as_bytes()[2..]].concat()),
            _ => bytes.extend(format!("%{piece}").bytes()),
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// One way in which a secret may be written.
struct Spelling {
    text: String,
    marker: String,
}

struct Secret {
    name: String,
    value: String,
    spellings: Vec<Spelling>,
}

impl Secret {
    /// `earlier` counts the other values that are known under this name.
    fn new(name: &str, value: &str, earlier: usize) -> Self {
        let whole = value.trim();
        let in_quotes = whole.replace('\'', r"'\''");
        let in_json = |text: &str| {
            let string = serde_json::Value::from(text).to_string();
            string[1..string.len() - 1].to_string()
        };
        let in_url = |byte: u8| match byte {
            b'-' | b'.' | b'_' | b'~' => char::from(byte).to_string(),
            _ if byte.is_ascii_alphanumeric() => char::from(byte).to_string(),
            _ => format!("%{byte:02X}"),
        };
        let mut forms = vec![
            (String::new(), whole.to_string()),
            (":quoted".into(), in_quotes.clone()),
            (":json".into(), in_json(whole)),
            (":quoted:json".into(), in_json(&in_quotes)),
            (":decoded".into(), percent_decoded(whole)),
            (":url".into(), whole.bytes().map(in_url).collect()),
        ];
        // A program may print a key of several lines with a prefix on each, or only in part.
        for (index, line) in whole.lines().map(str::trim).enumerate() {
            if line.len() >= SHORTEST && !line.starts_with("-----") {
                forms.push((format!(":line{}", index + 1), line.to_string()));
            }
        }
        let number = match earlier {
            0 => String::new(),
            _ => format!(":{}", earlier + 1),
        };
        let spell = |(form, text)| Spelling {
            text,
            marker: format!("${name}{MARKER_END}{number}{form})"),
        };
        let forms = forms.into_iter().unique_by(|(_, text)| text.clone());
        Self {
            name: name.to_string(),
            value: value.to_string(),
            spellings: forms.map(spell).collect(),
        }
    }
}

/// Finds every spelling in one pass over a text.
struct Finder {
    /// `None` only past two thousand million bytes of secrets.
    automaton: Option<AhoCorasick>,
    /// The marker for each of the automaton's patterns.
    markers: Vec<String>,
}

#[derive(Default)]
pub struct Known {
    secrets: Vec<Secret>,
    /// It is made when it is first needed, and again after each change.
    finder: OnceLock<Finder>,
}

impl Known {
    fn add(&mut self, name: &str, value: &str) {
        let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let namesakes = || self.secrets.iter().filter(|secret| secret.name == name);
        if value.trim().is_empty() || namesakes().any(|secret| secret.value == value) {
            return;
        }
        let secret = Secret::new(&name, value, namesakes().count());
        self.secrets.push(secret);
        self.finder.take();
    }

    fn has_value(&self, value: &str) -> bool {
        self.secrets.iter().any(|secret| secret.value == value)
    }

    pub fn learn_variable(&mut self, name: &str, value: &str) {
        if name.starts_with(OF_ARGUMENT) || is_secret(name, value.trim()) {
            self.add(name, value);
        } else if value.contains(['@', '=', ' ']) {
            self.learn_text(name, value);
        }
    }

    /// A secret that the text gives to no variable is known by `name`.
    pub fn learn_text(&mut self, name: &str, text: &str) {
        for found in shapes::find(text) {
            let value = &text[found.place];
            if !self.has_value(value) {
                self.add(found.variable.unwrap_or(name), value);
            }
        }
    }

    pub fn learn_arguments(&mut self, arguments: &[String]) {
        let mut values = Vec::new();
        for (flag, value) in arguments.iter().tuple_windows() {
            let is_flag = flag.starts_with("--") && !flag.contains(['=', ' ']);
            if is_flag && shapes::is_argument_secret(flag, value) {
                values.push(value.as_str());
            }
        }
        // A flag and its value may be one argument or two.
        let pairs = arguments.windows(2).filter(|pair| pair[0].starts_with('-'));
        let pairs = pairs.map(|pair| pair.join(" ")).collect_vec();
        for text in arguments.iter().chain(&pairs) {
            let found = shapes::find(text).into_iter();
            values.extend(found.map(|found| &text[found.place]));
        }
        for value in values {
            let mut names = (1..).map(|number| format!("{OF_ARGUMENT}{number}"));
            let is_free = |name: &String| self.secrets.iter().all(|secret| secret.name != *name);
            let is_known = self
                .secrets
                .iter()
                .any(|secret| secret.value.contains(value));
            if let Some(name) = names.find(is_free)
                && !is_known
            {
                self.add(&name, value);
            }
        }
    }

    pub fn variables_of_arguments(&self) -> Vec<(String, String)> {
        self.secrets
            .iter()
            .filter(|secret| secret.name.starts_with(OF_ARGUMENT))
            .map(|secret| (secret.name.clone(), secret.value.clone()))
            .collect()
    }

    pub fn forget(&mut self, is_public: impl Fn(&str) -> bool) {
        self.secrets.retain(|secret| !is_public(&secret.value));
        self.finder.take();
    }

    fn spellings(&self) -> impl Iterator<Item = &Spelling> {
        self.secrets.iter().flat_map(|secret| &secret.spellings)
    }

    fn finder(&self) -> &Finder {
        self.finder.get_or_init(|| {
            let spellings = self.spellings().unique_by(|spelling| &spelling.text);
            let mut patterns = Vec::new();
            let mut markers = Vec::new();
            for Spelling { text, marker } in spellings {
                // A marker stands for itself, so that hiding a text twice is hiding it once.
                patterns.extend([text, marker]);
                markers.extend([marker.clone(), marker.clone()]);
            }
            let automaton = AhoCorasick::builder()
                .match_kind(MatchKind::LeftmostLongest)
                .build(patterns);
            Finder {
                automaton: automaton.ok(),
                markers,
            }
        })
    }

    pub fn hide<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if self.secrets.is_empty() {
            return text.into();
        }
        let finder = self.finder();
        if text.len()
            < finder
                .automaton
                .as_ref()
                .map_or(0, AhoCorasick::min_pattern_len)
        {
            return text.into();
        }
        let mut hidden = String::new();
        let mut done = 0;
        let automatons = finder.automaton.iter();
        for found in automatons.flat_map(|automaton| automaton.find_iter(text)) {
            let marker = &finder.markers[found.pattern().as_usize()];
            let before = &text[..found.start()];
            let spelling = &text[found.range()];
            let after = &text[found.end()..];
            if spelling != marker && !is_coincidence(before, spelling, after) {
                hidden.extend([&before[done..], marker]);
                done = found.end();
            }
        }
        if done == 0 {
            return text.into();
        }
        (hidden + &text[done..]).into()
    }

    pub fn reveal<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if !text.contains(MARKER_END) {
            return text.into();
        }
        MARKER.replace_all(text, |marker: &Captures| {
            let spelling = self
                .spellings()
                .find(|spelling| spelling.marker == marker[0]);
            spelling.map_or(marker[0].to_string(), |spelling| spelling.text.clone())
        })
    }
}

/// Whether a secret that is short, a number or a plain word was only found inside something longer, such
/// as a commit's id or a test's name.
fn is_coincidence(before: &str, spelling: &str, after: &str) -> bool {
    const SHORTEST_UNIQUE_NUMBER: usize = 20;
    const LONGEST_PLAIN_WORD: usize = 14;
    if spelling.len() <= LONGEST_PLAIN_WORD && spelling.chars().all(|c| c.is_ascii_alphabetic()) {
        let is_in_name = |c: char| c.is_alphanumeric() || c == '_' || c == '-';
        return before.ends_with(is_in_name) || after.starts_with(is_in_name);
    }
    let is_number = spelling.chars().all(|c| c.is_ascii_hexdigit());
    let is_common =
        spelling.len() < SHORTEST || (is_number && spelling.len() < SHORTEST_UNIQUE_NUMBER);
    let is_fraction = before
        .strip_suffix('.')
        .is_some_and(|whole| whole.ends_with(|c: char| c.is_ascii_digit()));
    let is_inside = is_fraction
        || before.ends_with(|c: char| c.is_ascii_hexdigit())
        || after.starts_with(|c: char| c.is_ascii_hexdigit());
    is_common && is_inside
}
