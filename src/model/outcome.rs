//! What one attempt showed.

use serde::{Deserialize, Serialize};

use super::{Ending, words};

words! {
    /// An observation. Whether it was expected, new or flaky is judged when reading.
    ///
    /// The order of the variants gives their codes in the database.
    Outcome {
        Pass = "pass",
        /// Exited non-zero.
        Fail = "fail",
        /// Died of a signal.
        Crash = "crash",
        Timeout = "timeout",
        BuildFail = "build-fail",
        /// Compiled, with no GPU to run on.
        Built = "built",
        Skip = "skip",
        Disabled = "disabled",
        /// Says nothing about the test.
        Error = "error",
    }
}

impl Outcome {
    pub fn is_failure(self) -> bool {
        matches!(
            self,
            Self::Fail | Self::Crash | Self::Timeout | Self::BuildFail
        )
    }

    /// The kind that a failure with this outcome has, unless its log shows another.
    pub fn usual_kind(self) -> Option<Kind> {
        match self {
            Self::Fail => Some(Kind::WrongResult),
            Self::Crash => Some(Kind::Signal),
            Self::Timeout => Some(Kind::Hang),
            Self::BuildFail => Some(Kind::BuildError),
            _ => None,
        }
    }

    /// Whether it says anything about the test.
    pub fn is_real(self) -> bool {
        !matches!(self, Self::Skip | Self::Disabled | Self::Error)
    }
}

words! {
    /// A failure's family.
    Kind {
        BuildError = "build-error",
        CompilerCrash = "compiler-crash",
        WrongResult = "wrong-result",
        GpuFault = "gpu-fault",
        HsaError = "hsa-error",
        Sanitizer = "sanitizer",
        Signal = "signal",
        Hang = "hang",
        Setup = "setup",
        Machine = "machine",
    }
}

impl Kind {
    pub fn is_of_build(self) -> bool {
        matches!(self, Self::BuildError | Self::CompilerCrash)
    }

    /// Whether it speaks of the surroundings and not of the test.
    pub fn is_error(self) -> bool {
        matches!(self, Self::Setup | Self::Machine)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Failure {
    pub kind: Kind,
    /// The telling line, without what varies between occurrences.
    pub signature: String,
}

impl Failure {
    pub fn new(kind: Kind, signature: impl Into<String>) -> Self {
        Self {
            kind,
            signature: signature.into(),
        }
    }

    /// Whether the two are one failure, though their signatures may differ in numbers. The digits of a name,
    /// such as `gemm_f16`, are no number.
    pub fn is_like(&self, other: &Self) -> bool {
        self == other
            || (self.kind == other.kind
                && is_alike(&self.signature, &other.signature)
                && self.names().eq(other.names()))
    }

    /// The words of its signature that are no numbers, up to what a compiler suggests.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        without_suggestion(&self.signature)
            .split("<n>")
            .flat_map(|part| part.split(|letter: char| !letter.is_alphanumeric() && letter != '_'))
            .filter(|word| word.starts_with(|first: char| !first.is_ascii_digit()))
    }
}

/// A compiler's error without its guess at what was meant, which changes with the code around it.
fn without_suggestion(signature: &str) -> &str {
    signature
        .split("; did you mean")
        .next()
        .unwrap_or(signature)
}

/// Whether two signatures tell of one failure: they differ at most in their numbers, and in what a
/// compiler suggests.
pub fn is_alike(first: &str, second: &str) -> bool {
    let words = |signature: &str| -> String {
        let stem = without_suggestion(signature).replace("<n>", "");
        stem.chars()
            .filter(|c| !c.is_ascii_digit() && !"+-.".contains(*c))
            .collect()
    };
    words(first) == words(second)
}

/// The signature of the skip that says that a test has left its suite.
pub const GONE: &str = "it is no longer in the suite";

/// What a framework said of a test, before the failure is explained.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Said {
    Pass,
    Skip,
    Disabled,
    /// The test did not run, though it should have.
    Error,
    Failed(Ending),
}
