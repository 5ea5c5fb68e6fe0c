//! What a reproducer is made from: a finding, its test, its two releases, and the mixes that have its culprits.

use std::rc::Rc;

use super::subject::{Subject, is_flaky, opposite, split_off};
use crate::bisect::Session;
use crate::evaluate::{Order, Prepared};
use crate::model::{Axis, Configuration, End, Error, Finding, Overlay, Result, Step, Test};
use crate::rocm::components::{COMPILER, OTHER};
use crate::workspace::Workspace;

pub struct Origin<'a> {
    pub workspace: Rc<Workspace<'a>>,
    /// The uid of the finding's bisection.
    pub bisection: String,
    pub finding: Finding,
    pub test: Test,
    pub good: Rc<Prepared>,
    pub bad: Rc<Prepared>,
    /// Empty unless `why` blamed headers or a component other than the compiler. The narrowest comes first.
    pub mixes: Vec<CulpritsMix>,
}

/// One release with the other's version of what was blamed, which should make it behave as that other does.
pub struct CulpritsMix {
    pub base: End,
    pub prepared: Rc<Prepared>,
}

impl Origin<'_> {
    pub fn is_flaky(&self) -> bool {
        is_flaky(&self.finding)
    }
}

/// The origin of a test's finding. If no test is named, it is that of the first finding that has been through the
/// stage `unit`, or else of the first finding.
pub fn origin<'a>(session: &mut Session<'a>, test: Option<&str>) -> Result<Origin<'a>> {
    let mut findings = session.record().findings.clone();
    findings.retain(|finding| finding.blames() && finding.axis == Axis::Rocm);
    if let Some(test) = test {
        split_off(&mut findings, &test.to_string());
        findings.retain(|finding| finding.tests[0] == test);
    }
    let with_unit = findings
        .iter()
        .find(|finding| finding.cause(Step::Unit).is_some());
    let Some(subject) = with_unit
        .or(findings.first())
        .and_then(|finding| Subject::of(session, finding))
    else {
        let message = format!(
            "bisection {} blames no release of ROCm for that",
            session.record().id
        );
        return Err(Error::input(message).hint(
            "a reproducer tells two releases apart, so it needs a bisection across installs",
        ));
    };
    let metric = subject.finding.metric.as_ref();
    if let Some(name @ ("max_rss" | "build_seconds")) = metric.map(|metric| metric.name.as_str()) {
        return Err(
            Error::input(format!("a change of {name} has no reproducer"))
                .hint("bisect `seconds`, a metric that the test prints, or a kernel's resource"),
        );
    }
    let bisection = session.record().uid.clone();
    let engine = session.engine_mut();
    let test = match engine.workspace.project.suite.test(&subject.test) {
        Some(declared) => declared.clone(),
        None => engine
            .evaluator
            .list(vec![Order::single(subject.good().clone(), &subject.test)])?
            .remove(0),
    };
    let mut mixes = Vec::new();
    for step in [Step::File, Step::Component] {
        for base in [End::Bad, End::Good] {
            if let Some(mix) = with_others_culprits(&subject, step, base) {
                let prepared = engine.evaluator.prepare(&mix)?;
                mixes.push(CulpritsMix { base, prepared });
            }
        }
    }
    Ok(Origin {
        mixes,
        workspace: engine.workspace.clone(),
        good: engine.evaluator.prepare(subject.good())?,
        bad: engine.evaluator.prepare(subject.bad())?,
        finding: subject.finding,
        bisection,
        test,
    })
}

/// The release at `base`, with the other release's version of what a stage blamed. `None` where the stage blamed
/// nothing, or blamed what cannot be laid over another release.
fn with_others_culprits(subject: &Subject, step: Step, base: End) -> Option<Configuration> {
    let culprits = subject.culprits(step);
    if culprits.is_empty()
        || culprits
            .iter()
            .any(|name| name == COMPILER || name == OTHER)
    {
        return None;
    }
    let from = subject.at(opposite(base)).install_name();
    let component = |name: &String| Overlay::Component {
        name: name.clone(),
        from: from.clone(),
    };
    let overlays = match step {
        Step::File => vec![Overlay::Headers {
            paths: culprits.to_vec(),
            from,
        }],
        _ => culprits.iter().map(component).collect(),
    };
    let install = subject.at(base);
    Some(Configuration {
        toolchain: install.toolchain.with_overlays(overlays),
        ..install.clone()
    })
}
