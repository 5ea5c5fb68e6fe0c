//! How hard a search looks, and what looking costs.

#[derive(Clone, Copy, Debug)]
pub struct Policy {
    /// The probability that a culprit must reach before it is named.
    pub confidence: f64,
    /// The ends get twice this many runs each to show that they differ.
    pub tries: u32,
    /// The bad end gets this many runs to show its first failure.
    pub first_tries: u32,
    /// Whether a single run is taken at its word.
    pub deterministic: bool,
    /// Whether the old end fails and the new one passes.
    pub find_fix: bool,
    /// Whether a culprit is taken back from the new end, to see that this undoes the change.
    pub takes_back: bool,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            confidence: 0.99,
            tries: 60,
            first_tries: 60,
            deterministic: false,
            find_fix: false,
            takes_back: true,
        }
    }
}

impl Policy {
    /// Given what lies before the change and what lies after it, gives the good one and then the bad one.
    pub fn good_and_bad<T>(&self, before: T, after: T) -> (T, T) {
        if self.find_fix {
            (after, before)
        } else {
            (before, after)
        }
    }
}

/// What probing costs, in seconds or in any other one unit.
#[derive(Clone, Copy, Debug)]
pub struct Costs {
    pub build: f64,
    pub run: f64,
    /// The wait in a queue, which is paid once a round. It is zero where there is no queue.
    pub wait: f64,
}
