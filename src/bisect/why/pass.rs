//! The stage below a unit: the compiler's pass at which the change first appears.

use super::unit::Units;
use super::{Staged, Stop, Subject};
use crate::bisect::Bisector;
use crate::codeobj::readable;
use crate::evaluate::recording;
use crate::formats::passes::{Pass, passes};
use crate::model::{Cause, CompileSide, Configuration, Kind, Platform, Step, Verdict};
use crate::search::{Candidate, Line};

/// The flags that stop one half of a compile after so many optional passes. With `None`, all run and are listed.
pub fn limit_flags(side: Option<CompileSide>, limit: Option<usize>) -> Vec<String> {
    let option = format!(
        "-opt-bisect-limit={}",
        limit.map_or("-1".into(), |limit| limit.to_string())
    );
    match side {
        Some(side) => vec![format!("-Xarch_{side}"), format!("-mllvm={option}")],
        None => vec!["-mllvm".into(), option],
    }
}

/// A configuration in which one unit has further flags.
pub(super) fn with_flags(
    mut configuration: Configuration,
    unit: &str,
    flags: Vec<String>,
) -> Configuration {
    configuration
        .units
        .get_or_insert_default()
        .flags
        .insert(unit.to_string(), flags);
    configuration
}

impl Bisector<'_> {
    pub(super) fn search_passes(&mut self, subject: &Subject) -> Staged<Cause> {
        let guilty = subject.culprits(Step::Unit);
        let units = self.units_for_passes(subject)?;
        let base = units.as_ref().map_or(
            recording(&subject.after, &subject.after.toolchain),
            |units| units.isolating(guilty),
        );
        let is_on_host =
            subject.finding.platform == Some(Platform::Host) && !self.is_of_build(subject);
        let mut sides = [Some(CompileSide::Device), Some(CompileSide::Host), None];
        if is_on_host {
            sides.swap(0, 1);
        }
        let mut cause = Cause::undone(
            Step::Pass,
            "the change is there even when no optional pass runs",
        );
        let mut was_listed = false;
        for side in sides {
            // Before clang 17, and outside HIP, one limit holds for the whole compile.
            if side.is_none() && was_listed {
                break;
            }
            let limited = |limit| with_flags(base.clone(), &guilty[0], limit_flags(side, limit));
            let Some(last) = self.passes_run(subject, &limited(None), &guilty[0])?.pop() else {
                continue;
            };
            was_listed = true;
            if let Some(found) = self.search_limits(subject, &limited, last.number)? {
                cause = found;
                cause.compiler.side = side.filter(|_| cause.verdict.blames());
                break;
            }
        }
        if !was_listed {
            return Err(Stop::Impossible(
                "the compiler lists no passes for this unit".into(),
            ));
        }
        if !self.record.request.ends.find_fix {
            cause.compiler.workaround =
                self.find_workaround(subject, guilty, cause.compiler.side)?;
            cause.compiler.sanitizer_objects = self.sanitizer_objects(subject, guilty)?;
            if cause.compiler.sanitizer_objects {
                cause.notes.push(
                    "under the good release, UndefinedBehaviorSanitizer stops this unit's host code".into(),
                );
            }
        }
        Ok(cause)
    }

    /// `None` for a crash of the compiler, which needs no other unit.
    fn units_for_passes(&mut self, subject: &Subject) -> Staged<Option<Units>> {
        let is_crash = subject.finding.kind == Some(Kind::CompilerCrash);
        (!is_crash).then(|| self.units(subject)).transpose()
    }

    fn passes_run(
        &mut self,
        subject: &Subject,
        configuration: &Configuration,
        unit: &str,
    ) -> Staged<Vec<Pass>> {
        let recorded = self.recorded(subject, configuration)?;
        Ok(recorded
            .unit(unit)
            .map_or(Vec::new(), |unit| passes(&unit.log()).collect()))
    }

    /// Searches the limits from none of the passes to all `total`. `None` if the change does not lie among them.
    fn search_limits(
        &mut self,
        subject: &Subject,
        limited: &dyn Fn(Option<usize>) -> Configuration,
        total: usize,
    ) -> Staged<Option<Cause>> {
        // The older release comes first, since a low limit may give code that does not build or run.
        let limit_of = |candidate: Candidate| candidate.0 - 1;
        let dimension = |candidate: Candidate| match candidate.0 {
            0 => subject.before.clone(),
            _ => limited(Some(limit_of(candidate)).filter(|&limit| limit < total)),
        };
        let line = Line::chain((0..=total + 1).map(Candidate).collect());
        let mut stage = self.stage_below(subject, &dimension, (line.old_end(), line.new_end()))?;
        if self.has_changed(&mut stage, Candidate(1))? == Some(true) {
            return Ok(None);
        }
        let answer = self.change_on(&mut stage, &line)?;
        if !answer.verdict.blames() || answer.after == Candidate(1) {
            return Ok(None);
        }
        let unit = &subject.culprits(Step::Unit)[0];
        let mut suspects = self.passes_run(subject, &dimension(answer.after), unit)?;
        suspects.retain(|pass| answer.suspects.contains(&Candidate(pass.number + 1)));
        let mut cause = Cause::new(
            Step::Pass,
            answer.verdict,
            suspects.iter().map(|pass| pass.name.clone()).collect(),
        );
        cause.confidence = answer.confidence;
        cause.compiler.limit = Some(limit_of(answer.after));
        cause.compiler.function = suspects
            .last()
            .and_then(|pass| pass.function.as_deref())
            .map(readable);
        if answer.verdict == Verdict::Range {
            cause
                .notes
                .push("the limits between these passes give code that cannot be tested".into());
        }
        Ok(Some(cause))
    }
}
