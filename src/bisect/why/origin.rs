//! What a reproducer is made from: a finding's two releases, its guilty unit, and the program that fails.

use std::rc::Rc;

use camino::Utf8PathBuf;

use super::{Staged, Stop, Subject};
use crate::bisect::Bisector;
use crate::evaluate::{Invocation, Link, Order, Prepared, Recording, Unit, recording};
use crate::model::{Axis, Error, Finding, RESOURCES, Result, Step, Test};
use crate::search::Demand;
use crate::workspace::Workspace;

pub struct Origin<'a> {
    pub workspace: Rc<Workspace<'a>>,
    pub finding: Finding,
    pub test: Test,
    pub good: Rc<Prepared<'a>>,
    pub bad: Rc<Prepared<'a>>,
}

/// The project as each release builds it.
pub struct GuiltyBuild {
    pub under_good: Recording,
    pub under_bad: Recording,
    /// The bad release's.
    pub checkout: Utf8PathBuf,
    pub guilty: Unit,
    /// The program that the test runs, and how. `None` where the change shows in the build.
    pub program: Option<(Link, Invocation)>,
}

impl Origin<'_> {
    pub fn is_flaky(&self) -> bool {
        self.finding
            .failing_row()
            .is_some_and(|row| row.failures > 0 && row.failures < row.runs)
    }
}

impl<'a> Bisector<'a> {
    /// The finding of a test. With none named, the first that has a unit, or else the first.
    pub fn origin(&mut self, test: Option<&str>) -> Result<Origin<'a>> {
        let mut findings = self.record.findings.clone();
        findings.retain(|finding| finding.verdict.blames() && finding.axis == Axis::Rocm);
        if let Some(test) = test {
            super::split_off(&mut findings, &test.to_string());
            findings.retain(|finding| finding.tests[0] == test);
        }
        let finding = findings
            .iter()
            .find(|finding| finding.cause(Step::Unit).is_some())
            .or(findings.first());
        let subject = finding.and_then(|finding| self.subject(finding)).ok_or_else(|| {
            Error::input(format!("bisection {} blames no release of ROCm for that", self.record.id))
                .hint("a reproducer tells two releases apart, so it needs a bisection across installs")
        })?;
        if subject
            .finding
            .metric
            .as_ref()
            .is_some_and(|metric| !RESOURCES.contains(&metric.name.as_str()))
        {
            return Err(
                Error::input("a measured metric is too noisy to judge a reproducer by")
                    .hint("bisect a kernel's resource, such as --metric spills"),
            );
        }
        let (good, bad) = self
            .policy()
            .healthy_and_sick(&subject.before, &subject.after);
        let evaluator = &mut self.engine.evaluator;
        let test = match self.engine.workspace.project.suite.test(&subject.test) {
            Some(declared) => declared.clone(),
            None => evaluator
                .list(vec![Order::single(good.clone(), &subject.test)])?
                .remove(0),
        };
        Ok(Origin {
            workspace: self.engine.workspace.clone(),
            good: evaluator.prepare(good)?,
            bad: evaluator.prepare(bad)?,
            finding: subject.finding,
            test,
        })
    }

    pub fn guilty_build(&mut self, origin: &Origin) -> Result<GuiltyBuild> {
        let cannot =
            |why: &str| Error::unfit(format!("{} has no reproducer: {why}", origin.test.name));
        let subject = self
            .subject(&origin.finding)
            .ok_or_else(|| cannot("its releases are gone"))?;
        self.record_guilty_build(&subject, origin)
            .map_err(|stop| match stop {
                Stop::Failed(error) => error,
                Stop::Impossible(why) => cannot(&why),
                Stop::OutOfBudget => cannot("the budget ran out"),
            })
    }

    fn record_guilty_build(&mut self, subject: &Subject, origin: &Origin) -> Staged<GuiltyBuild> {
        let [good, bad] = [&origin.good, &origin.bad]
            .map(|end| recording(&end.configuration, &end.configuration.toolchain));
        let under_good = self.recorded(subject, &good)?;
        let under_bad = self.recorded(subject, &bad)?;
        let tree = self
            .engine
            .evaluator
            .prepare(&bad)?
            .tree(Some(&origin.test), Demand::Clean);
        let program = if self.is_of_build(subject) {
            None
        } else {
            let found = self.engine.evaluator.prepare(&bad)?.failing_program(
                &tree,
                &origin.test,
                &under_bad,
            )?;
            Some(found.ok_or(Stop::Impossible(
                "the test runs no program that hipcc or CMake linked".into(),
            ))?)
        };
        let names = match (subject.culprits(Step::Unit), &under_bad.units[..]) {
            ([], [only]) => vec![only.name.clone()],
            // Where the compiler is not to blame, no unit is either, and any of the program's will do.
            ([], [first, ..]) if program.is_some() => {
                let link = program.iter().map(|(link, _)| link);
                let own = under_bad
                    .units
                    .iter()
                    .find(|unit| link.clone().any(|link| link.names(unit)));
                vec![own.unwrap_or(first).name.clone()]
            }
            ([], _) => self.search_units(subject)?.culprits,
            (guilty, _) => guilty.to_vec(),
        };
        let guilty = names.first().and_then(|name| under_bad.unit(name)).cloned();
        let guilty = guilty.ok_or(Stop::Impossible(
            "no unit is known to carry the change".into(),
        ))?;
        Ok(GuiltyBuild {
            under_good,
            under_bad,
            checkout: tree.checkout(),
            guilty,
            program,
        })
    }
}
