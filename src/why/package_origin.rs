//! What the bundle of a finding between two Python environments is made from.

use std::rc::Rc;

use super::subject::{Subject, is_flaky, split_off};
use crate::bisect::Session;
use crate::model::{Cause, Error, Finding, PinnedSides, Pins, Result, Test};
use crate::packages::Uv;
use crate::workspace::Workspace;

pub struct PackageOrigin<'a> {
    pub workspace: Rc<Workspace<'a>>,
    pub uv: Rc<Uv>,
    pub finding: Finding,
    pub test: Test,
    pub variant: Option<String>,
    pub is_flaky: bool,
    /// The two environments that are most alike, of those between which the test was seen to change.
    pub good: Pins,
    pub bad: Pins,
}

/// The finding of a test, or else the first. `None` if none of them is between two environments.
pub fn package_origin<'a>(
    session: &Session<'a>,
    test: Option<&str>,
) -> Result<Option<PackageOrigin<'a>>> {
    let workspace = session.engine().workspace.clone();
    let mut findings = session.record().findings.clone();
    if let Some(test) = test {
        split_off(&mut findings, &test.to_string());
        findings.retain(|finding| finding.tests[0] == test);
    }
    let mut subjects = findings
        .iter()
        .filter_map(|finding| Subject::of(session, finding));
    let subject = subjects.find(|subject| super::packages::are_below(session, subject));
    let Some((subject, installer)) = subject.zip(workspace.axes.installer()) else {
        return Ok(None);
    };
    let pins_of = |side| -> Result<Pins> {
        let environment = workspace.axes.python_environment(side)?;
        Ok(environment
            .map(|environment| environment.pins)
            .unwrap_or_default())
    };
    let mut causes = subject.finding.why().iter().rev();
    let sides = match causes.find_map(Cause::pinned_sides) {
        Some(narrowest) => narrowest.clone(),
        None => PinnedSides {
            before: pins_of(&subject.before)?,
            after: pins_of(&subject.after)?,
        },
    };
    let (good, bad) = session.rules().good_and_bad(sides.before, sides.after);
    let Some(test) = workspace.project.suite.test(&subject.test) else {
        return Err(
            Error::input(format!("{} has no command of its own", subject.test))
                .hint("hunt it with its command after `--`, and bundle that"),
        );
    };
    Ok(Some(PackageOrigin {
        is_flaky: is_flaky(&subject.finding),
        uv: installer.uv.clone(),
        test: test.clone(),
        variant: subject.after.variant,
        finding: subject.finding,
        workspace: workspace.clone(),
        good,
        bad,
    }))
}
