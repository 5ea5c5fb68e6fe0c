//! Limits on one sitting of a bisection. They are checked between rounds, so nothing is cut off.

use std::time::Instant;

#[derive(Clone, Copy, Default)]
pub struct Budget {
    /// A fetch counts as a build.
    pub builds: Option<u32>,
    pub deadline: Option<Instant>,
}

impl Budget {
    /// What is left once so many builds have been made.
    pub fn after(self, builds_made: u32) -> Self {
        Self {
            builds: self.builds.map(|most| most.saturating_sub(builds_made)),
            ..self
        }
    }

    pub fn allows_runs(self) -> bool {
        self.deadline
            .is_none_or(|deadline| Instant::now() < deadline)
    }

    pub fn allows_a_build(self) -> bool {
        self.allows_runs() && self.builds != Some(0)
    }
}
