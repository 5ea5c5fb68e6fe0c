//! The change that the stages below one finding explain.

use std::collections::HashMap;

use crate::bisect::{Dimension, Lab, Session, Sought};
use crate::model::{Configuration, End, Finding, Outcome, RESOURCES, Result, Step, Version};
use crate::rocm::components::HEADERS;
use crate::search::Target;

pub struct Subject {
    pub finding: Finding,
    /// The one of its tests that is followed.
    pub test: String,
    /// The configuration without the change. For a fix, this is the one that fails.
    pub before: Configuration,
    pub after: Configuration,
}

impl Subject {
    /// `None` for a finding that blames nothing, or whose candidates are gone.
    pub fn of(session: &Session, finding: &Finding) -> Option<Self> {
        let boundary = finding.boundary()?;
        let grid = session.grid();
        let configuration = |value: &str| {
            let mut values = finding.held.clone();
            values.insert(finding.axis.clone(), value.to_string());
            Some(grid.configuration(grid.named(&values, &boundary.without)?))
        };
        Some(Self {
            finding: finding.clone(),
            test: finding.tests.first()?.clone(),
            before: configuration(&boundary.before)?,
            after: configuration(&boundary.after)?,
        })
    }

    /// Puts what belongs to the two sides of the change in the order good, bad.
    pub fn good_and_bad<T>(&self, (before, after): (T, T)) -> (T, T) {
        if self.finding.is_fix() {
            (after, before)
        } else {
            (before, after)
        }
    }

    pub fn good(&self) -> &Configuration {
        self.good_and_bad((&self.before, &self.after)).0
    }

    pub fn bad(&self) -> &Configuration {
        self.good_and_bad((&self.before, &self.after)).1
    }

    pub fn at(&self, end: End) -> &Configuration {
        match end {
            End::Good => self.good(),
            End::Bad => self.bad(),
        }
    }

    /// The releases before and after the change.
    pub fn releases(&self) -> [Option<&Version>; 2] {
        [&self.before, &self.after].map(|side| side.toolchain.version.as_ref())
    }

    /// The end that is the side before the change.
    pub fn older_end(&self) -> End {
        if self.finding.is_fix() {
            End::Bad
        } else {
            End::Good
        }
    }

    /// Whether an end is the side before the change.
    pub fn is_older(&self, end: End) -> bool {
        end == self.older_end()
    }

    /// The signature of the failure, which is empty if it has none.
    pub fn signature(&self) -> &str {
        self.finding.signature.as_deref().unwrap_or("")
    }

    /// The kernel whose resource changed, where that is what the finding is about.
    pub fn measured_kernel(&self) -> Option<&String> {
        self.finding.metric.as_ref()?.kernel.as_ref()
    }

    /// Adds a note to the finding, unless an earlier sitting has added it.
    pub fn add_note(&mut self, note: String) {
        if !self.finding.notes.contains(&note) {
            self.finding.notes.push(note);
        }
    }

    /// Whether the test's build fails at the bad end. A compile that fails while the test runs does not count.
    pub fn fails_to_build(&self) -> bool {
        let row = self.finding.failing_row();
        self.finding.metric.is_none() && row.is_some_and(|row| row.outcome == Outcome::BuildFail)
    }

    /// The stored attempt that shows the failure.
    fn failing_attempt(&self) -> Option<i64> {
        self.finding.failing_row()?.attempt
    }

    /// The log of the attempt that shows the failure. It is empty if there is no such attempt.
    pub fn failing_log(&self, lab: &dyn Lab) -> Result<String> {
        match self.failing_attempt() {
            Some(attempt) => lab.log_of(attempt),
            None => Ok(String::new()),
        }
    }

    /// The culprits that a stage above has named. There are none if that stage has not been run.
    pub fn culprits(&self, step: Step) -> &[String] {
        self.finding
            .cause(step)
            .map_or(&[], |cause| cause.culprits())
    }

    /// Whether the change shows in the build, before anything runs.
    pub fn is_of_build(&self) -> bool {
        match &self.finding.metric {
            Some(metric) => {
                metric.name == "build_seconds" || RESOURCES.contains(&metric.name.as_str())
            }
            None => self.fails_to_build(),
        }
    }

    /// What each stage below the finding looks for, given what the first stage did. A mix that fails in a
    /// new way says nothing, so only the finding's own failure counts.
    pub fn sought(&self, first_target: Target) -> Sought {
        // A mix may make another kernel the worst, and it is this one's change that is to be explained.
        let kernel = self.measured_kernel().cloned();
        // Most mixes of two releases' headers have further errors, which may come before the hunted one. So where
        // headers are to blame, any error may come first, and not only those of the failing attempt.
        let shown_by = if self.finding.blames_component(HEADERS) {
            None
        } else {
            self.failing_attempt()
        };
        Sought {
            tests: vec![self.test.clone()],
            target: match first_target {
                Target::AnyFailure | Target::SameSignature => Target::SameKind,
                target => target,
            },
            is_named: true,
            signature: self.finding.signature.clone(),
            shown_by,
            good_end: self.good().clone(),
            kernels: HashMap::from_iter(kernel.map(|kernel| (self.test.clone(), kernel))),
        }
    }
}

pub fn opposite(end: End) -> End {
    match end {
        End::Good => End::Bad,
        End::Bad => End::Good,
    }
}

/// Whether the test of a finding failed in some of its runs at the bad end, and not in all.
pub fn is_flaky(finding: &Finding) -> bool {
    let row = finding.failing_row();
    row.is_some_and(|row| row.failures > 0 && row.failures < row.runs)
}

/// Gives a test a finding of its own, so that the stages follow it. The first test of a finding is followed anyway,
/// and stays where it is.
pub fn split_off(findings: &mut Vec<Finding>, test: &String) {
    let is_follower = |finding: &Finding| finding.tests.iter().skip(1).any(|other| other == test);
    let Some(position) = findings.iter().position(is_follower) else {
        return;
    };
    let group = &mut findings[position];
    let mut alone = Finding {
        tests: vec![test.clone()],
        ..group.clone()
    };
    if let Some(boundary) = alone.boundary_mut() {
        boundary.why.clear();
    }
    alone.probes.retain(|row| row.test == *test);
    alone.signature = alone
        .failing_row()
        .and_then(|row| row.signature.clone())
        .or(alone.signature);
    group.tests.retain(|other| other != test);
    group.probes.retain(|row| row.test != *test);
    findings.insert(position + 1, alone);
}
