//! Judges a run or a build by the rules, and by its log where no rule matches.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::recogniser::Recogniser;
use super::telling::{
    has_exception, last_line, last_words, named_signal, reported_error, without_harmless,
};
use super::{builds, table};
use crate::model::text::{pattern, without_escapes};
use crate::model::{Ending, Failure, Kind, Outcome, Said, SignatureRule, is_alike};

/// The signature of a build that ran out of time.
pub const PAST_BUILD_TIMEOUT: &str = "the build ran past build_timeout";

static NO_DEVICE_ZERO: LazyLock<Regex> = LazyLock::new(|| pattern(table::NO_DEVICE_ZERO));
static BUILD_GAVE_UP: LazyLock<Regex> = LazyLock::new(|| pattern(builds::GAVE_UP));

/// A program that dies of a signal other than SIGABRT did not choose to, so an error counts as the reason
/// only if it is among this many last lines.
const LAST_WORDS: usize = 3;
const SIGABRT: i32 = 6;

pub type Judged = (Outcome, Option<Failure>);

/// The built-in table, after a suite's own rules.
#[derive(Clone, Default)]
pub struct Signatures {
    recogniser: Recogniser,
    /// The alarming lines that the test prints when it passes too.
    harmless: BTreeSet<String>,
}

impl Signatures {
    pub fn new(rules: &[SignatureRule]) -> Self {
        Self {
            recogniser: Recogniser::new(rules),
            harmless: BTreeSet::new(),
        }
    }

    /// The same rules for one test. `harmless` has the lines that look like trouble, and that it prints when it
    /// passes too.
    pub fn ignoring(&self, harmless: BTreeSet<String>) -> Self {
        Self {
            recogniser: self.recogniser.clone(),
            harmless,
        }
    }

    /// The fault, or the trouble with the surroundings, that each line of a text names.
    pub fn faults_in(&self, text: &str) -> Vec<Failure> {
        self.recogniser
            .in_each_line(&without_harmless(text, &self.harmless))
    }

    /// Judges a log of which nobody says whether it is a build's or a run's, or how it ended. `None` if it
    /// shows no failure.
    pub fn of_bare_log(&self, log: &str) -> Option<Judged> {
        let log = without_harmless(&plain(log), &self.harmless);
        let named = self.recogniser.in_run(&log);
        let is_of_build = match &named {
            Some(named) => named.kind.is_of_build(),
            None => BUILD_GAVE_UP.is_match(&log),
        };
        if is_of_build && BUILD_GAVE_UP.is_match(&log) {
            Some(self.of_build(Ending::Exit(1), &log))
        } else if is_of_build {
            Some((Outcome::BuildFail, named))
        } else if named.is_some() || named_signal(&log).is_some() || has_exception(&log) {
            Some(self.of_failure(Ending::Exit(1), &log))
        } else {
            None
        }
    }

    /// Judges a plain command, for which exit codes 77, 125, 126 and 127 have their usual meaning.
    pub fn of_command(&self, ending: Ending, log: &str) -> Judged {
        match ending {
            Ending::Exit(0) => (Outcome::Pass, None),
            Ending::Exit(77 | 125) => {
                // The last thing that it printed is usually its reason for skipping.
                let reason = last_line(&plain(log));
                (
                    Outcome::Skip,
                    reason.map(|line| Failure::new(Kind::Setup, line)),
                )
            }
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
        let named = self.recogniser.trouble_in(&log);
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
        // This is the failure as it would be if no rule knew it.
        let (outcome, unnamed) = match (ending, signal) {
            (Ending::Timeout, _) => (Outcome::Timeout, Failure::new(Kind::Hang, "timed out")),
            (_, Some(signal)) => (Outcome::Crash, unnamed_crash(signal, &log)),
            (_, None) => (Outcome::Fail, self.unnamed_failure(&whole, &log)),
        };
        let kind = unnamed.kind;
        match self.recogniser.in_run(&log) {
            Some(named) if named.kind.is_error() => (Outcome::Error, Some(named)),
            // A program that went on after a compiler's error, and then hung, did not fail of that error.
            Some(named) if named.kind == Kind::BuildError && kind == Kind::Hang => {
                (outcome, Some(unnamed))
            }
            Some(named) if named.kind != Kind::WrongResult => (outcome, Some(named)),
            // A test's own complaint gives the words, but a signal still decides the kind.
            Some(named) if kind != Kind::Hang => (outcome, Some(Failure { kind, ..named })),
            _ => (outcome, Some(unnamed)),
        }
    }

    /// Explains a run that exited with a failure. `telling` is its `whole` log without the harmless lines.
    fn unnamed_failure(&self, whole: &str, telling: &str) -> Failure {
        let last_line = || {
            // A harmless line that has a number may have had another number when the test passed, so
            // it can still be the explanation.
            let mut constant = self.harmless.clone();
            constant.retain(|line| {
                !line.contains("<n>") && !line.contains(|c: char| c.is_ascii_digit())
            });
            last_line(&without_harmless(whole, &constant))
        };
        let signature = reported_error(telling).or_else(last_line);
        Failure::new(
            Kind::WrongResult,
            signature.unwrap_or("failed and printed nothing".into()),
        )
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

    /// Judges a build. One that was killed is an error, since it says nothing of the source. One that runs
    /// out of time has failed, since a compiler may hang.
    pub fn of_build(&self, ending: Ending, log: &str) -> Judged {
        let killed = |why: String| (Outcome::Error, Some(Failure::new(Kind::Machine, why)));
        match ending {
            Ending::Exit(0) => return (Outcome::Built, None),
            Ending::Exit(77 | 125 | 126 | 127) => return self.of_command(ending, log),
            Ending::Timeout => {
                return (
                    Outcome::BuildFail,
                    Some(Failure::new(Kind::BuildError, PAST_BUILD_TIMEOUT)),
                );
            }
            _ => {}
        }
        let log = plain(log);
        match (self.recogniser.in_build(&log), ending.signal()) {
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
    let (outcome, failure) = &judged;
    // Such words count only in the signature. Elsewhere they may come from a program that went on without a GPU.
    let says_so = failure
        .as_ref()
        .is_some_and(|failure| OWN_WORDS.is_match(&failure.signature));
    if outcome.is_failure() && (says_so || NO_DEVICE_ZERO.is_match(log)) {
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

/// Explains a run that died of a signal. Signal 0 stands for one that is not known.
fn unnamed_crash(signal: i32, log: &str) -> Failure {
    let reported = match signal {
        SIGABRT | 0 => reported_error(log),
        _ => reported_error(&last_words(log, LAST_WORDS)),
    };
    Failure::new(
        Kind::Signal,
        reported.unwrap_or_else(|| signal_name(signal)),
    )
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
