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

    pub fn good(&self) -> &Configuration {
        if self.finding.is_fix() {
            &self.after
        } else {
            &self.before
        }
    }

    pub fn bad(&self) -> &Configuration {
        if self.finding.is_fix() {
            &self.before
        } else {
            &self.after
        }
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

    /// Whether an end is the side before the change.
    pub fn is_older(&self, end: End) -> bool {
        (end == End::Bad) == self.finding.is_fix()
    }

    /// A compile may also fail while a test runs, and that is not this.
    pub fn fails_to_build(&self) -> bool {
        let row = self.finding.failing_row();
        self.finding.metric.is_none() && row.is_some_and(|row| row.outcome == Outcome::BuildFail)
    }

    /// The stored attempt that shows the failure.
    fn failing_attempt(&self) -> Option<i64> {
        self.finding.failing_row()?.attempt
    }

    /// That attempt's log, which is empty if there is none.
    pub fn failing_log(&self, lab: &dyn Lab) -> Result<String> {
        match self.failing_attempt() {
            Some(attempt) => lab.log_of(attempt),
            None => Ok(String::new()),
        }
    }

    /// What a stage above found.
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
        let kernel = self
            .finding
            .metric
            .as_ref()
            .and_then(|metric| metric.kernel.clone());
        // Most mixes of two releases' headers have errors of their own, so there any may come first.
        let blames_headers = self.finding.blames_component(HEADERS);
        Sought {
            tests: vec![self.test.clone()],
            target: match first_target {
                Target::AnyFailure | Target::SameSignature => Target::SameKind,
                target => target,
            },
            is_named: true,
            signature: self.finding.signature.clone(),
            shown_by: self.failing_attempt().filter(|_| !blames_headers),
            good_end: self.good().clone(),
            kernels: HashMap::from_iter(kernel.map(|kernel| (self.test.clone(), kernel))),
        }
    }
}

/// Gives a test a finding of its own, unless it is the first of one and so is the test that is followed.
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
