//! From how a process ended and what it printed, to an outcome, a kind and a signature.

mod hip;
mod table;
mod telling;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
pub use table::NO_GPU;
pub use telling::{alarming_lines, position_of};
use telling::{last_line, last_words, named_signal, reported_error, without_harmless};

use crate::model::text::{clip, pattern, without_escapes};
use crate::model::{Ending, Failure, Kind, Outcome, Said, SignatureRule};

#[derive(Clone)]
struct Rule {
    kind: Kind,
    pattern: Regex,
    signature: String,
}

fn compile(rows: &[table::Row]) -> Vec<Rule> {
    let rule = |&(kind, source, signature): &table::Row| Rule {
        kind,
        pattern: pattern(source),
        signature: signature.into(),
    };
    rows.iter().map(rule).collect()
}

static SURROUNDINGS: LazyLock<Vec<Rule>> = LazyLock::new(|| compile(table::SURROUNDINGS));
static BUILD: LazyLock<Vec<Rule>> = LazyLock::new(|| compile(table::BUILD));
static RUN: LazyLock<Vec<Rule>> = LazyLock::new(|| compile(table::RUN));
static MASKS: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
    table::MASKS
        .iter()
        .map(|&(source, mask)| (pattern(source), mask))
        .collect()
});

static NO_DEVICE_ZERO: LazyLock<Regex> = LazyLock::new(|| pattern(table::NO_DEVICE_ZERO));

/// The pattern of every built-in rule.
pub fn built_in_patterns() -> impl Iterator<Item = &'static str> {
    [table::SURROUNDINGS, table::BUILD, table::RUN]
        .into_iter()
        .flatten()
        .map(|(_, pattern, _)| *pattern)
}

/// A program that dies of another signal than SIGABRT has said why, if at all, in so many last lines.
const LAST_WORDS: usize = 3;
const SIGABRT: i32 = 6;

pub type Judged = (Outcome, Option<Failure>);

/// The built-in table, after a suite's own rules.
#[derive(Clone, Default)]
pub struct Signatures {
    own: Vec<Rule>,
    /// The alarming lines that the test prints when it passes too.
    harmless: BTreeSet<String>,
}

impl Signatures {
    /// The patterns were checked when the suite was read.
    pub fn new(rules: &[SignatureRule]) -> Self {
        let rule = |rule: &SignatureRule| {
            let signature = rule.signature.clone().unwrap_or("$0".into());
            Some(Rule {
                kind: rule.kind,
                pattern: Regex::new(&rule.pattern).ok()?,
                signature,
            })
        };
        Self {
            own: rules.iter().filter_map(rule).collect(),
            harmless: BTreeSet::new(),
        }
    }

    /// The same rules, for a test whose passing runs print these of [`alarming_lines`].
    pub fn ignoring(&self, harmless: BTreeSet<String>) -> Self {
        Self {
            own: self.own.clone(),
            harmless,
        }
    }

    /// The failure of a run that the most authoritative rule names.
    fn named_failure(&self, log: &str) -> Option<Failure> {
        let named = self.matches(log, false).next();
        let is_own = self.own.iter().any(|rule| rule.pattern.is_match(log));
        match named {
            Some(named) if is_own || named.kind != Kind::WrongResult => Some(named),
            words => hip::first_error(log).or(words),
        }
    }

    fn matches<'a>(&'a self, log: &'a str, of_build: bool) -> impl Iterator<Item = Failure> {
        let own = self
            .own
            .iter()
            .filter(move |rule| rule.kind.is_error() || rule.kind.is_of_build() == of_build);
        let rules =
            own.chain(SURROUNDINGS.iter())
                .chain(if of_build { BUILD.iter() } else { RUN.iter() });
        rules
            .filter(|rule| rule.pattern.is_match(log))
            .filter_map(|rule| {
                let mut signature = String::new();
                rule.pattern
                    .captures(log)?
                    .expand(&rule.signature, &mut signature);
                Some(Failure::new(rule.kind, normalise(&signature)))
            })
    }

    /// The failure that each line of a text names, if any, other than a test's own complaint.
    pub fn named_in(&self, text: &str) -> Vec<Failure> {
        let text = &without_harmless(text, &self.harmless);
        let rules = self
            .own
            .iter()
            .chain(SURROUNDINGS.iter())
            .chain(RUN.iter().filter(|rule| rule.kind != Kind::WrongResult));
        let line_start = |at: usize| text[..at].rfind('\n').map_or(0, |end| end + 1);
        let hits = rules.flat_map(|rule| {
            rule.pattern
                .find_iter(text)
                .take(50)
                .map(|found| line_start(found.start()))
        });
        let starts: BTreeSet<usize> = hits.collect();
        let named: Vec<Failure> = starts
            .into_iter()
            .filter_map(|start| self.matches(text[start..].lines().next()?, false).next())
            .collect();
        if named.is_empty() {
            Vec::from_iter(hip::first_error(text))
        } else {
            named
        }
    }

    /// Judges a plain command, for which exit codes 77, 125, 126 and 127 have their usual meaning.
    pub fn of_command(&self, ending: Ending, log: &str) -> Judged {
        match ending {
            Ending::Exit(0) => (Outcome::Pass, None),
            Ending::Exit(77 | 125) => (Outcome::Skip, None),
            Ending::Exit(126 | 127) => self.of_error(log),
            _ => self.of_failure(ending, log),
        }
    }

    /// Explains what a framework said.
    pub fn of_said(&self, said: Said, log: &str) -> Judged {
        match said {
            Said::Pass => (Outcome::Pass, None),
            Said::Skip => (Outcome::Skip, None),
            Said::Disabled => (Outcome::Disabled, None),
            Said::Error => self.of_error(log),
            Said::Failed(ending) => self.of_failure(ending, log),
        }
    }

    /// Explains something that could not run.
    pub fn of_error(&self, log: &str) -> Judged {
        let log = plain(log);
        let named = self
            .matches(&log, false)
            .find(|failure| failure.kind.is_error());
        let told = || {
            Failure::new(
                Kind::Setup,
                last_line(&log).unwrap_or("it could not start".into()),
            )
        };
        (Outcome::Error, Some(named.unwrap_or_else(told)))
    }

    /// Explains a run that is known not to have passed.
    pub fn of_failure(&self, ending: Ending, log: &str) -> Judged {
        let whole = plain(log);
        let log = without_harmless(&whole, &self.harmless);
        let signal = ending
            .signal()
            .filter(|&signal| signal != 0)
            .or(named_signal(&log))
            .or(ending.signal());
        let (outcome, kind, fallback) = match (ending, signal) {
            (Ending::Timeout, _) => (Outcome::Timeout, Kind::Hang, "timed out".to_string()),
            (_, Some(signal)) => {
                let reported = match signal {
                    SIGABRT | 0 => reported_error(&log),
                    _ => reported_error(&last_words(&log, LAST_WORDS)),
                };
                (
                    Outcome::Crash,
                    Kind::Signal,
                    reported.unwrap_or_else(|| signal_name(signal)),
                )
            }
            (_, None) => {
                // A line with a number may have had another number in it when the test passed.
                let has_number = |line: &&String| {
                    line.contains("<n>") || line.contains(|c: char| c.is_ascii_digit())
                };
                let constant = self
                    .harmless
                    .iter()
                    .filter(|line| !has_number(line))
                    .cloned()
                    .collect();
                let told = reported_error(&log)
                    .or_else(|| last_line(&without_harmless(&whole, &constant)));
                (
                    Outcome::Fail,
                    Kind::WrongResult,
                    told.unwrap_or("failed and printed nothing".into()),
                )
            }
        };
        match self.named_failure(&log) {
            Some(named) if named.kind.is_error() => (Outcome::Error, Some(named)),
            Some(named) if named.kind != Kind::WrongResult => (outcome, Some(named)),
            Some(named) if kind != Kind::Hang => (outcome, Some(Failure { kind, ..named })),
            _ => (outcome, Some(Failure::new(kind, fallback))),
        }
    }

    /// Whether any of the errors in a build's log has this signature. A compiler goes on after its first.
    pub fn has_build_error(&self, log: &str, signature: &str) -> bool {
        let has_signature = |text: &str| {
            let (_, failure) = self.of_build(Ending::Exit(1), text);
            failure.is_some_and(|failure| is_alike(signature, &failure.signature))
        };
        has_signature(log)
            || log
                .lines()
                .filter(|line| line.contains("error"))
                .any(has_signature)
    }

    /// Judges a build. One that was killed is an error, since it says nothing of the source.
    pub fn of_build(&self, ending: Ending, log: &str) -> Judged {
        let killed = |why: String| (Outcome::Error, Some(Failure::new(Kind::Machine, why)));
        match ending {
            Ending::Exit(0) => return (Outcome::Built, None),
            Ending::Exit(77 | 125 | 126 | 127) => return self.of_command(ending, log),
            Ending::Timeout => return killed("the build ran past build_timeout".into()),
            _ => {}
        }
        let log = plain(log);
        match (self.matches(&log, true).next(), ending.signal()) {
            (Some(named), _) if named.kind.is_error() => (Outcome::Error, Some(named)),
            (Some(named), _) if named.kind == Kind::CompilerCrash => {
                (Outcome::BuildFail, Some(named))
            }
            (_, Some(signal)) => killed(format!("the build died of {}", signal_name(signal))),
            (named, None) => {
                let told = || {
                    Failure::new(
                        Kind::BuildError,
                        last_line(&log).unwrap_or("the build failed".into()),
                    )
                };
                (Outcome::BuildFail, Some(named.unwrap_or_else(told)))
            }
        }
    }
}

/// Judges again a run that loaded HIP and was given no GPU.
pub fn without_gpu(judged: Judged, log: &str) -> Judged {
    static OWN_WORDS: LazyLock<Regex> = LazyLock::new(|| pattern(table::NO_DEVICE_IN_OWN_WORDS));
    // Elsewhere in the log, such words may come from a program that went on without a GPU.
    let says_so = judged
        .1
        .as_ref()
        .is_some_and(|failure| OWN_WORDS.is_match(&failure.signature));
    if judged.0.is_failure() && (says_so || NO_DEVICE_ZERO.is_match(log)) {
        return (
            Outcome::Error,
            Some(Failure::new(Kind::Machine, table::NO_GPU)),
        );
    }
    judged
}

/// Whether a failure of the setup may be a release's own doing, as when it drops a GPU or a library.
pub fn may_be_the_releases(failure: &Failure) -> bool {
    static LACKS: LazyLock<Regex> = LazyLock::new(|| pattern(table::OF_A_RELEASE));
    failure.kind == Kind::Setup && LACKS.is_match(&failure.signature)
}

/// Whether two signatures tell of one failure: they differ at most in their numbers, and in what a
/// compiler suggests.
pub fn is_alike(first: &str, second: &str) -> bool {
    let words = |signature: &str| -> String {
        let stem = signature
            .split("; did you mean")
            .next()
            .unwrap_or(signature)
            .replace("<n>", "");
        stem.chars()
            .filter(|c| !c.is_ascii_digit() && !"+-.".contains(*c))
            .collect()
    };
    words(first) == words(second)
}

fn plain(log: &str) -> String {
    without_escapes(log).replace("\r\n", "\n")
}

fn signal_name(signal: i32) -> String {
    let unnamed = if signal == 0 {
        "it died without a result".into()
    } else {
        format!("signal {signal}")
    };
    signal_hook::low_level::signal_name(signal).map_or(unnamed, String::from)
}

/// A line without its addresses, pids, paths, line numbers and other numbers that vary.
/// Its secrets are hidden as it is clipped, before the masks could change them beyond recognition.
pub fn normalise(line: &str) -> String {
    let mut text = clip(line, 1000).into_owned();
    for (pattern, mask) in MASKS.iter() {
        text = pattern.replace_all(&text, *mask).into_owned();
    }
    clip(text.trim(), 200).into_owned()
}
