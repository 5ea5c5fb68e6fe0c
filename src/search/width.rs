//! How many candidates to build at once on one machine.
//!
//! With `w` builds at once, a round cuts the suspects into `w + 1` parts. That pays where one build leaves cores
//! idle, as it does while it configures and links.

/// No more builds than this are made at once to narrow the suspects, since each takes a tree.
const MOST_BUILDS: usize = 15;
/// One more build at once must save this share of the time, and these seconds.
const LEAST_SHARE_SAVED: f64 = 0.1;
const LEAST_SECONDS_SAVED: f64 = 60.0;
/// The builds that test an answer are made one by one if each takes less than this many seconds.
const SHORT_BUILD: f64 = 5.0;

#[derive(Clone, Copy, Debug, Default)]
pub struct BuildCost {
    pub seconds: f64,
    pub cpu_seconds: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct BuildCosts {
    pub from_nothing: BuildCost,
    /// `None` where builds are not incremental, or none has been timed yet.
    pub incremental: Option<BuildCost>,
}

/// What is left of a search, and what it has to work with.
#[derive(Clone, Copy, Debug)]
pub struct Outlook {
    pub suspects: usize,
    pub cores: usize,
    pub costs: BuildCosts,
    /// The seconds of all the runs at one candidate. Candidates are run one after another.
    pub run_seconds: f64,
    /// How many incremental trees there are. Each further one begins with a build from nothing.
    pub trees: usize,
}

impl Outlook {
    /// How long a round of so many builds takes.
    pub fn seconds_of_round(&self, width: usize) -> f64 {
        let from_nothing = self.costs.from_nothing;
        let usual = self.costs.incremental.unwrap_or(from_nothing);
        let new_trees = width.saturating_sub(self.trees);
        let slowest = if new_trees > 0 { from_nothing } else { usual };
        let cpu_seconds = new_trees as f64 * from_nothing.cpu_seconds
            + (width - new_trees) as f64 * usual.cpu_seconds;
        let building = slowest.seconds.max(cpu_seconds / self.cores as f64);
        building + width as f64 * self.run_seconds
    }

    /// How long the rest of the search takes with so many builds at once.
    fn seconds_left(&self, width: usize) -> f64 {
        let rounds = (self.suspects.max(2) as f64).log(width as f64 + 1.0).ceil();
        let later = Self {
            trees: width,
            ..*self
        };
        self.seconds_of_round(width) + (rounds - 1.0) * later.seconds_of_round(width)
    }

    /// The number of builds at once with which the search is over soonest.
    pub fn best_width(&self) -> usize {
        let BuildCost {
            seconds,
            cpu_seconds,
        } = self.costs.from_nothing;
        // The builds that test an answer must all be made anyway, so as many go at once as the cores can take.
        if self.suspects <= 1 && seconds >= SHORT_BUILD {
            let fitting = (self.cores as f64 * seconds / cpu_seconds).round() as usize;
            return fitting.clamp(1, self.cores);
        }
        let mut best = 1;
        for width in 2..=MOST_BUILDS.min(self.cores) {
            let so_far = self.seconds_left(best);
            let saved = so_far - self.seconds_left(width);
            if saved >= LEAST_SECONDS_SAVED.max(LEAST_SHARE_SAVED * so_far) {
                best = width;
            }
        }
        best
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn several_builds_are_made_at_once_only_where_long_ones_leave_cores_idle() {
        let width = |cores, seconds, cpu_seconds| {
            let costs = BuildCosts {
                from_nothing: BuildCost {
                    seconds,
                    cpu_seconds,
                },
                incremental: None,
            };
            let outlook = Outlook {
                suspects: 1024,
                cores,
                costs,
                run_seconds: 1.0,
                trees: 1,
            };
            outlook.best_width()
        };
        assert!(width(64, 600.0, 2400.0) >= 7);
        assert_eq!(width(64, 600.0, 64.0 * 600.0), 1);
        assert_eq!(width(2, 600.0, 1200.0), 1);
        assert_eq!(width(64, 2.0, 2.0), 1);
    }
}
