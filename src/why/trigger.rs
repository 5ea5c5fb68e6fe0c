//! Tells a commit that causes a failure from one that only triggers it under some releases of ROCm.

use itertools::Itertools;

use super::asking::{Likeness, likeness};
use super::stop::Staged;
use super::subject::Subject;
use crate::bisect::Prober;
use crate::model::text::{shell_line, short};
use crate::model::{Axis, Configuration, Toolchain};

/// What a guilty commit does under other releases.
pub enum Elsewhere {
    /// It passes under one, so it only triggers the failure. This says where, and how to find the release.
    Passes(String),
    /// This says under which it fails too.
    Fails(String),
    Unknown,
}

/// Tries the commit under the oldest and the newest of `others`, which are sorted.
pub fn under_other_releases(
    prober: &mut Prober,
    subject: &Subject,
    others: &[Toolchain],
) -> Staged<Elsewhere> {
    let held = &subject.after.toolchain;
    let mut failing = Vec::new();
    for other in others.first().into_iter().chain(others.last()).dedup() {
        let configuration = Configuration {
            toolchain: other.clone(),
            ..subject.after.clone()
        };
        match likeness(prober, subject, configuration)? {
            Likeness::Good => {
                return Ok(Elsewhere::Passes(format!(
                    "this commit passes under ROCm {other}, so it only triggers the failure under {held}; \
                     `{}` finds the release",
                    command_that_finds_release(subject, other)
                )));
            }
            Likeness::Bad => failing.push(other),
            Likeness::Unknown(_) => {}
        }
    }
    if failing.is_empty() {
        return Ok(Elsewhere::Unknown);
    }
    Ok(Elsewhere::Fails(format!(
        "this commit fails under ROCm {} too",
        failing.iter().join(" and ")
    )))
}

/// The command that bisects the releases at the guilty commit, from `passing` to the one that the hunt held.
fn command_that_finds_release(subject: &Subject, passing: &Toolchain) -> String {
    let finding = &subject.finding;
    let held = &subject.after.toolchain;
    let mut words = ["gpubisect", "start"].map(String::from).to_vec();
    words.extend(["--good".into(), format!("rocm:{passing}")]);
    words.extend(["--bad".into(), format!("rocm:{held}")]);
    if passing > held {
        words.push("--find-fix".into());
    }
    let mut values = finding.held.clone();
    if let Some(culprit) = finding.suspects().first() {
        values.insert(finding.axis.clone(), culprit.clone());
    }
    for (axis, value) in &values {
        match axis {
            Axis::Rocm => {}
            Axis::Commit => words.extend(["--commit".into(), short(value).into()]),
            Axis::Declared(_) => words.extend(["--set".into(), axis.as_end(short(value))]),
        }
    }
    shell_line(words)
}
