//! Finds the first form of a reproducer that shows a finding's failure, and the least that its program needs.

use camino::Utf8Path;
use serde::{Deserialize, Serialize};

use super::check::{Built, Check, MOST_FILE_BYTES};
use super::gather::Gatherer;
use super::objection::objectionable_line;
use super::program::{OtherUnit, Reproducer, SOURCE_FILE};
use super::run::{Run, Timing};
use super::surroundings::{Surroundings, pared_down};
use super::symptom::{Observation, Symptom};
use super::tools::BothTools;
use crate::evaluate::Invocation;
use crate::model::text::some_of;
use crate::model::{Error, Result};
use crate::why::{GuiltyBuild, Origin};

#[derive(Serialize, Deserialize)]
pub struct StandAlone {
    pub reproducer: Reproducer,
    pub symptom: Symptom,
}

/// One form of the reproducer, built under both releases.
struct BuiltForm<'t, 'a> {
    build: &'t GuiltyBuild,
    origin: &'t Origin<'a>,
    form: Reproducer,
    good: Check,
    bad: Check,
    built_good: Built,
    built_bad: Built,
}

/// What a form did under each release.
struct BothSeen {
    good: Observation,
    bad: Observation,
}

/// A reproducer that shows the failure, or else what the form did instead.
type Tried = std::result::Result<StandAlone, Box<BothSeen>>;

/// Tries each form of the reproducer, until one shows the failure. `folder` is the reproducer's own.
pub fn stand_alone(
    build: &GuiltyBuild,
    origin: &Origin,
    tools: &BothTools,
    folder: &Utf8Path,
) -> Result<StandAlone> {
    let mut runs = Vec::new();
    let mut large_files = Vec::new();
    if let Some(invocation) = &build.program {
        let surroundings = Surroundings {
            invocation,
            top: &build.files,
            given_variables: tools.bad.given_variables()?,
            shelf: folder.join("inputs"),
        };
        runs = surroundings.runs()?;
        large_files.extend(surroundings.large_files().into_iter().map(String::from));
    }
    let mut error = Error::unfit(format!(
        "{} does not stand alone: it shows no such failure outside its project",
        build.guilty.name
    ));
    let mut last_miss = None;
    for form in (Gatherer { build, origin }).forms()? {
        let tools = tools.with_compiler(form.compiler)?;
        let good = Check::clean(&tools.good, &[]);
        let bad = Check::showing(&tools.bad, &[], origin.is_flaky());
        let built = BuiltForm {
            built_good: good.build(&form)?,
            built_bad: bad.build(&form)?,
            build,
            origin,
            form,
            good,
            bad,
        };
        match built.first_showing(&runs)? {
            Ok(found) => return Ok(found),
            Err(miss) => last_miss = Some(miss),
        }
    }
    if let Some(miss) = last_miss {
        error = explained(error, origin, &miss);
    }
    if !large_files.is_empty() {
        let limit = MOST_FILE_BYTES >> 20;
        error = error.detail(format!(
            "left out for being over {limit} MiB: {}",
            some_of(large_files, 4)
        ));
    }
    Err(error
        .hint("a reproducer is the units of one program, run once; write a test that is just that"))
}

fn explained(mut error: Error, origin: &Origin, miss: &BothSeen) -> Error {
    for (end, seen) in [(&origin.good, &miss.good), (&origin.bad, &miss.bad)] {
        let line = seen.log.lines().find(|line| line.contains("error"));
        let line = line.or(seen.log.lines().last());
        let line = line.unwrap_or(if seen.succeeded() {
            "it succeeds"
        } else {
            "it fails with no output"
        });
        error = error.detail(format!("ROCm {}: {line}", end.configuration.toolchain));
    }
    if !miss.bad.outputs.is_empty() {
        error = error.detail(
            "the test objects to no steady line of the text that the program prints or writes",
        );
    }
    error
}

impl BuiltForm<'_, '_> {
    /// Tries each way to run the program, until one shows the failure. `runs` is empty where the failure shows in the build.
    fn first_showing(&self, runs: &[Run]) -> Result<Tried> {
        let mut miss = Box::new(BothSeen {
            good: self.built_good.seen.clone(),
            bad: self.built_bad.seen.clone(),
        });
        let Some(invocation) = &self.build.program else {
            let symptom = Symptom::between(&miss.good, &miss.bad, &self.origin.finding);
            let reproducer = self.form.clone();
            return Ok(symptom
                .map(|symptom| StandAlone {
                    reproducer,
                    symptom,
                })
                .ok_or(miss));
        };
        // A program that succeeds while its test fails is judged by its output.
        let metric = self.origin.finding.metric.as_ref();
        let keeps_output = metric.is_none() && invocation.test_has_failed && !invocation.has_failed;
        let timing = metric.and_then(|metric| Timing::of(metric, &self.origin.test));
        for run in runs {
            let run = Run {
                keeps_output,
                timing: timing.clone(),
                ..run.clone()
            };
            let reproducer = self.form.with_run(run.clone());
            let good = self.good.run(&self.built_good, &reproducer, |_| true)?;
            let differs =
                |seen: &Observation| seen.ending != good.ending || seen.outputs != good.outputs;
            let bad = self.bad.run(&self.built_bad, &reproducer, differs)?;
            miss = Box::new(BothSeen { good, bad });
            let symptom = if keeps_output {
                self.wrong_output(invocation, &reproducer, &miss)?
            } else if let Some(timing) = &timing {
                Symptom::slowdown(&miss.good, &miss.bad, timing, &self.origin.finding)
            } else {
                Symptom::between(&miss.good, &miss.bad, &self.origin.finding)
            };
            if let Some(symptom) = symptom {
                let run = pared_down(&run, |run| {
                    self.tells_apart(&self.form.with_run(run), &symptom)
                })?;
                let reproducer = with_jit_source_first(self.form.with_run(run), self.build);
                return Ok(Ok(StandAlone {
                    reproducer,
                    symptom,
                }));
            }
        }
        Ok(Err(miss))
    }

    fn tells_apart(&self, reproducer: &Reproducer, symptom: &Symptom) -> Result<bool> {
        Ok(self.bad.holds_of(&self.built_bad, reproducer, symptom)?
            && self.good.holds_of(&self.built_good, reproducer, symptom)?)
    }

    fn wrong_output(
        &self,
        invocation: &Invocation,
        reproducer: &Reproducer,
        seen: &BothSeen,
    ) -> Result<Option<Symptom>> {
        let BothSeen { good, bad } = seen;
        if !good.succeeded() || !bad.succeeded() {
            return Ok(None);
        }
        let shelf = &self.bad.tools.scratch;
        let found = objectionable_line(
            &self.build.rehearsal,
            invocation,
            &good.outputs,
            &bad.outputs,
            shelf,
        )?;
        let Some(mut line) = found else {
            return Ok(None);
        };
        let symptom = Symptom::Output(line.clone());
        if self.tells_apart(reproducer, &symptom)? {
            return Ok(Some(symptom));
        }
        // The wrong value may be another in each run.
        line.wrong = None;
        let has_right_line = line.right.is_some();
        let symptom = Symptom::Output(line);
        Ok((has_right_line && self.tells_apart(reproducer, &symptom)?).then_some(symptom))
    }
}

/// Where one of the inputs is what the program compiles while it runs, that is the guilty code. It becomes
/// the main file, and the program another unit.
fn with_jit_source_first(mut reproducer: Reproducer, build: &GuiltyBuild) -> Reproducer {
    let Some(run) = &mut reproducer.run else {
        return reproducer;
    };
    for input in &mut run.inputs {
        let text = std::fs::read_to_string(&input.copy).unwrap_or_default();
        if build
            .jit_programs
            .iter()
            .all(|program| program.text.trim() != text.trim())
        {
            continue;
        }
        for argument in run.arguments.iter_mut().filter(|word| **word == input.file) {
            *argument = SOURCE_FILE.into();
        }
        input.file = SOURCE_FILE.into();
        let host = std::mem::replace(&mut reproducer.text, text);
        reproducer.others.insert(
            0,
            OtherUnit {
                file: "unit0_host.hip".into(),
                text: host,
            },
        );
        reproducer.is_compiled_at_run_time = true;
        break;
    }
    reproducer
}
