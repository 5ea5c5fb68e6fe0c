//! What a search can conclude, and what a conclusion that blames must come with.

use super::words;

words! {
    Verdict {
        Culprit = "culprit",
        /// Untestable candidates hide the culprit.
        Range = "range",
        NotReproduced = "not-reproduced",
        NoChange = "no-change",
        Inconclusive = "inconclusive",
    }
}

impl Verdict {
    pub fn blames(self) -> bool {
        matches!(self, Self::Culprit | Self::Range)
    }
}

words! {
    /// What the bad end does once the culprit is taken out of it.
    TakenBack {
        Cures = "cures",
        DoesNotCure = "does-not-cure",
        Untestable = "untestable",
    }
}

/// How a culprit was tested. Nothing can blame without one, and only the ledger of a bisection makes one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Proof {
    is_range: bool,
    confidence: Option<f64>,
    taken_back: Option<TakenBack>,
}

impl Proof {
    /// `None` for a verdict that does not blame. `clippy.toml` keeps this to the ledger, and to the
    /// reading of what a ledger has stored.
    pub fn new(
        verdict: Verdict,
        confidence: Option<f64>,
        taken_back: Option<TakenBack>,
    ) -> Option<Self> {
        verdict.blames().then_some(Self {
            is_range: verdict == Verdict::Range,
            confidence,
            taken_back,
        })
    }

    pub fn verdict(self) -> Verdict {
        if self.is_range {
            Verdict::Range
        } else {
            Verdict::Culprit
        }
    }

    pub fn confidence(self) -> Option<f64> {
        self.confidence
    }

    /// `None` where taking the culprit back has no meaning, or was not asked for.
    pub fn taken_back(self) -> Option<TakenBack> {
        self.taken_back
    }

    /// The proof for suspects that were tested only as one, so that some of them may be innocent.
    pub fn widened_to_range(self) -> Self {
        Self {
            is_range: true,
            ..self
        }
    }

    /// The proof for some of the culprits that were taken back together. A cure by all need not be one by these.
    pub fn narrowed_to_a_part(self) -> Self {
        let taken_back = match self.taken_back {
            Some(TakenBack::Cures) => Some(TakenBack::Untestable),
            other => other,
        };
        Self { taken_back, ..self }
    }

    /// What holds of two tests that blame the same culprit.
    pub fn shared_with(self, other: Self) -> Self {
        let confidence = self
            .confidence
            .zip(other.confidence)
            .map(|(first, second)| first.min(second));
        Self { confidence, ..self }
    }
}
