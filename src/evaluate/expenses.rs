//! What the project's builds have cost so far, from which a search tells how many to make at once.

use super::tasks::{PendingStep, StepKind};
use crate::exec::Report;
use crate::search::{BuildCost, BuildCosts};

#[derive(Default)]
struct Total {
    builds: u32,
    sum: BuildCost,
}

impl Total {
    fn mean(&self) -> Option<BuildCost> {
        (self.builds > 0).then(|| BuildCost {
            seconds: self.sum.seconds / f64::from(self.builds),
            cpu_seconds: self.sum.cpu_seconds / f64::from(self.builds),
        })
    }
}

#[derive(Default)]
pub struct Expenses {
    from_nothing: Total,
    incremental: Total,
}

impl Expenses {
    pub fn add(&mut self, step: &PendingStep, report: &Report) {
        if !step.kind.is_the_projects() {
            return;
        }
        let total = if step.is_incremental {
            &mut self.incremental
        } else {
            &mut self.from_nothing
        };
        total.builds += u32::from(step.kind != StepKind::Configure);
        total.sum.seconds += report.seconds;
        total.sum.cpu_seconds += report.cpu_seconds;
    }

    /// `None` until a build from nothing has been timed.
    pub fn costs(&self) -> Option<BuildCosts> {
        Some(BuildCosts {
            from_nothing: self.from_nothing.mean()?,
            incremental: self.incremental.mean(),
        })
    }
}
