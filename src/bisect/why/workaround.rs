//! Looks for the narrowest flag on the guilty units that makes the real test behave under the newer release.

use super::pass::with_flags;
use super::{Staged, Subject};
use crate::bisect::Bisector;
use crate::evaluate::{Order, recording};
use crate::model::{CompileSide, Workaround};

/// Each of these gives a meaning to code that has none in C++. They come first, so that such code is known.
const AGAINST_UNDEFINED_BEHAVIOUR: [&str; 5] = [
    "-fno-strict-aliasing",
    "-fwrapv",
    "-fno-delete-null-pointer-checks",
    "-fno-finite-loops",
    "-ftrivial-auto-var-init=zero",
];
/// From the narrowest to the widest.
const AGAINST_OPTIMISATIONS: [&str; 5] = [
    "-ffp-contract=off",
    "-fno-slp-vectorize",
    "-fno-vectorize",
    "-fno-unroll-loops",
    "-fno-inline-functions",
];
/// With these, host code traps on undefined behaviour, and needs no sanitizer's library.
pub const SANITIZER: [&str; 4] = [
    "-Xarch_host",
    "-fsanitize=undefined",
    "-Xarch_host",
    "-fsanitize-trap=undefined",
];

const LEVELS: [&str; 3] = ["-O2", "-O1", "-O0"];

impl Bisector<'_> {
    /// Whether the sanitizer stops the test under the older release, where it otherwise passes.
    pub(super) fn sanitizer_objects(
        &mut self,
        subject: &Subject,
        units: &[String],
    ) -> Staged<bool> {
        if self.is_of_build(subject) || subject.finding.metric.is_some() {
            return Ok(false);
        }
        let flags = SANITIZER.map(String::from).to_vec();
        let plain = recording(&subject.before, &subject.before.toolchain);
        self.recorded(subject, &plain)?;
        let tried = units
            .iter()
            .fold(plain, |tried, unit| with_flags(tried, unit, flags.clone()));
        let evaluations = self
            .engine
            .execute(vec![Order::single(tried, &subject.test)])?;
        let has_trapped =
            |signature: &str| signature.contains("SIGILL") || signature.contains("SIGTRAP");
        Ok(evaluations
            .iter()
            .any(|evaluation| evaluation.attempt.signature().is_some_and(has_trapped)))
    }

    pub(super) fn find_workaround(
        &mut self,
        subject: &Subject,
        units: &[String],
        side: Option<CompileSide>,
    ) -> Staged<Option<Workaround>> {
        // What is wrong in the code cannot explain a crash of the compiler, or a metric.
        let may_be_undefined = !self.is_of_build(subject) && subject.finding.metric.is_none();
        let alone = |flag: &&str| vec![flag.to_string()];
        let level = |level: &&str| {
            side.iter()
                .map(|side| format!("-Xarch_{side}"))
                .chain(alone(level))
                .collect()
        };
        let undefined = AGAINST_UNDEFINED_BEHAVIOUR
            .iter()
            .filter(|_| may_be_undefined)
            .map(|flag| (alone(flag), true));
        let others = AGAINST_OPTIMISATIONS
            .iter()
            .map(alone)
            .chain(LEVELS.iter().map(level));
        for (flags, suggests_undefined_behaviour) in
            undefined.chain(others.map(|flags| (flags, false)))
        {
            let plain = recording(&subject.after, &subject.after.toolchain);
            let tried = units
                .iter()
                .fold(plain, |tried, unit| with_flags(tried, unit, flags.clone()));
            if self.behaves_as_after(subject, tried)? == Some(false) {
                return Ok(Some(Workaround {
                    flags,
                    suggests_undefined_behaviour,
                }));
            }
        }
        Ok(None)
    }
}
