//! `reduce`: C-Vise proposes smaller texts, and our judge accepts those that keep the symptom.

use std::time::{Duration, Instant};

use camino::{Utf8Path, Utf8PathBuf};
use itertools::Itertools;

use super::inline::hoist_includes;
use super::judge::{Check, Judge, keep_if_smallest, size_of_text};
use super::outputs::claim_reduction;
use super::symptom::Symptom;
use super::{Reproducer, Workbench};
use crate::exec::{Launch, Status, run_one};
use crate::model::text::{count, shell_line};
use crate::model::{Ending, Error, Event, Kind, OrUnfit, Result, Step};
use crate::os::cores;
use crate::os::files::{
    children, create_folder, find_program, own_program, write, write_json, write_program,
};
use crate::why::SANITIZER;
use crate::workdir::output::OutputFolder;
use crate::workdir::{remove, scratch_folder};

/// Which of C-Vise's passes run, and in what order. Its own list spends most of its time on names.
const PASSES: &str = include_str!("passes.json");
const CANDIDATE: &str = "candidate.cpp";

/// Under these and the sanitizer, a program that has drifted into undefined behaviour is refused, traps, or behaves otherwise.
const AGAINST_DRIFT: [&str; 6] = [
    "-O0",
    "-Werror=uninitialized",
    "-Werror=return-type",
    "-Werror=array-bounds",
    "-Werror=format",
    "-ftrivial-auto-var-init=pattern",
];
const UNSEEN_BY_GUARDS: &str = "the guards cannot see undefined behaviour in device code, races, aliasing, or \
                                reads past the end of allocated memory, so read the result before you send it";

pub struct Reduction {
    pub test: String,
    pub file: Utf8PathBuf,
    pub lines_before: usize,
    pub lines: usize,
    pub text: String,
    pub seconds: f64,
    /// False if the time ran out first.
    pub is_finished: bool,
    /// The plain call of hipcc that builds it.
    pub command: String,
    pub notes: Vec<String>,
}

fn lines_in(text: &str) -> usize {
    text.lines().filter(|line| !line.trim().is_empty()).count()
}

impl Workbench<'_> {
    /// Goes on from the smallest text so far. The result is written in `output`, or else in the work folder.
    pub fn reduce(
        &self,
        output: Option<OutputFolder>,
        most_seconds: Option<f64>,
        jobs: Option<usize>,
    ) -> Result<Reduction> {
        let began = Instant::now();
        let missing = || {
            Error::unfit("`reduce` needs C-Vise, which is not on PATH")
                .hint("install the package cvise")
        };
        let cvise = find_program("cvise").ok_or_else(missing)?;
        let work = &self.origin.workspace.home.work;
        let output = match output {
            Some(output) => output,
            None => claim_reduction(&self.folder.join("reduced"), work)?,
        };
        let folder = self.folder.join("reducing");
        remove(&folder)?;
        let (start, _) = self.smallest()?;
        let (judge, mut notes) = self.judge_for(&start, &folder)?;
        let seconds_left =
            most_seconds.map_or(f64::MAX, |most| most - began.elapsed().as_secs_f64());
        let is_finished = self.run_reducer(
            &cvise,
            &judge,
            &folder,
            seconds_left,
            jobs.unwrap_or_else(cores),
        )?;
        remove(&folder)?;
        remove(&self.tools[0].scratch)?;

        let (smallest, _) = self.smallest()?;
        let reduced = self.without_needless_includes(smallest)?;
        keep_if_smallest(&self.accepted_folder(), &reduced.text)?;
        output.write(|draft| reduced.put_in(draft))?;
        let file = output.folder().join(super::MAIN_FILE);
        if !reduced.others.is_empty() {
            notes.push(format!(
                "its {} could not be joined to it, and lie beside it whole",
                count(reduced.others.len(), "other unit")
            ));
        }
        Ok(Reduction {
            test: self.origin.test.name.clone(),
            file,
            lines_before: lines_in(&self.original.text),
            lines: lines_in(&reduced.text),
            text: reduced.text.clone(),
            seconds: began.elapsed().as_secs_f64(),
            is_finished,
            command: self.hipcc_line(&reduced),
            notes,
        })
    }

    /// The quickest checks that `start` passes, with notes on the guards among them.
    fn judge_for(&self, start: &Reproducer, folder: &Utf8Path) -> Result<(Judge, Vec<String>)> {
        // A macro in front of an `#include` may matter to it, and then nothing can be precompiled.
        for (preamble, text) in [
            hoist_includes(&start.text),
            (String::new(), start.text.clone()),
        ] {
            let reproducer = Reproducer {
                text,
                ..start.clone()
            };
            let first_passing = |choices: Vec<Check>| {
                for mut check in choices {
                    check.prepare(&reproducer, &preamble, folder)?;
                    if self.passes(std::slice::from_ref(&check), &reproducer)? {
                        return Ok(Some(check));
                    }
                }
                Result::Ok(None)
            };
            let [showing, clean] = self.main_choices();
            let Some(showing) = first_passing(showing)? else {
                continue;
            };
            let Some(clean) = first_passing(clean)? else {
                continue;
            };
            let mut checks = vec![showing, clean];
            let mut notes = Vec::new();
            if start.arguments.is_some() {
                let parses = Check::clean(&self.tools[1], &["-fsyntax-only", "--cuda-host-only"]);
                checks.splice(..0, first_passing(vec![parses])?);
                for (guard, without) in self.guards() {
                    match first_passing(guard)? {
                        Some(check) => checks.push(check),
                        None => notes.push(without.to_string()),
                    }
                }
                self.limit_run_times(&mut checks, &reproducer)?;
                notes.push(UNSEEN_BY_GUARDS.into());
            }
            let symptom = self.symptom.clone();
            return Ok((
                Judge {
                    reproducer,
                    symptom,
                    checks,
                    preamble,
                    accepted: self.accepted_folder(),
                },
                notes,
            ));
        }
        Err(
            Error::unfit("the reproducer no longer tells the two releases apart")
                .hint("if an install has changed, begin again with `gpubisect start`"),
        )
    }

    /// The ways to see the symptom under the bad toolchain and its absence under the good, the quickest first.
    fn main_choices(&self) -> [Vec<Check>; 2] {
        let [good, bad] = &self.tools;
        let (showing, clean): (&[&[&str]], &[&[&str]]) =
            match (&self.symptom, self.origin.finding.kind) {
                (Symptom::BuildFailure(_), Some(Kind::BuildError)) => (
                    &[
                        &["-fsyntax-only", "--cuda-host-only"],
                        &["-fsyntax-only", "--cuda-device-only"],
                        &[],
                    ],
                    &[&["-fsyntax-only"], &[]],
                ),
                (Symptom::BuildFailure(_), _) => (
                    &[&["--cuda-device-only"], &["--cuda-host-only"], &[]],
                    &[&[]],
                ),
                _ => (&[&[]], &[&[]]),
            };
        let mut showing = showing
            .iter()
            .map(|flags| Check::showing(bad, flags))
            .collect_vec();
        showing
            .iter_mut()
            .for_each(|check| check.is_flaky = self.origin.is_flaky());
        [
            showing,
            clean
                .iter()
                .map(|flags| Check::clean(good, flags))
                .collect(),
        ]
    }

    /// What keeps a wrong result the same wrong result. Each guard has its choices, and what to say if the
    /// original passes none of them.
    fn guards(&self) -> Vec<(Vec<Check>, &'static str)> {
        let [good, bad] = &self.tools;
        let flags = [&AGAINST_DRIFT[..], &SANITIZER].concat();
        let strict = vec![Check::clean(bad, &flags), Check::clean(good, &flags)];
        let mut guards = vec![(
            strict,
            "the original fails at -O0 under the sanitizer, so that was no guard",
        )];
        let pass = self.origin.finding.cause(Step::Pass);
        if let Some(workaround) = pass.and_then(|cause| cause.pass_details()?.workaround.as_ref()) {
            let flags = workaround.flags.iter().map(String::as_str).collect_vec();
            guards.push((
                vec![Check::clean(bad, &flags)],
                "the workaround does not cure it outside its project",
            ));
        }
        guards
    }

    /// Many candidates never end, so each gets only a few times what the original takes.
    fn limit_run_times(&self, checks: &mut [Check], reproducer: &Reproducer) -> Result<()> {
        let usual = checks
            .last()
            .map(|check| check.observe(reproducer, |_| true))
            .transpose()?;
        let limit = 2.0 + 5.0 * usual.map_or(0.0, |seen| seen.seconds);
        checks
            .iter_mut()
            .for_each(|check| check.tools.run.timeout = check.tools.run.timeout.min(limit));
        Ok(())
    }

    /// Says whether the reducer came to its end before the time did.
    fn run_reducer(
        &self,
        cvise: &Utf8Path,
        judge: &Judge,
        folder: &Utf8Path,
        seconds: f64,
        jobs: usize,
    ) -> Result<bool> {
        let judge_file = folder.join("judge.json");
        write_json(&judge_file, judge)?;
        write(&folder.join(CANDIDATE), &judge.reproducer.text)?;
        write(&folder.join("passes.json"), PASSES)?;
        let test = shell_line([
            own_program()?.as_str(),
            "judge",
            judge_file.as_str(),
            CANDIDATE,
        ]);
        write_program(&folder.join("judge"), &format!("#!/bin/sh\nexec {test}\n"))?;
        create_folder(&folder.join("tmp"))?;
        // C-Vise makes a socket in its TMPDIR, and a socket's path has at most 107 bytes.
        let short = scratch_folder(Utf8Path::new("/tmp"))?;
        let temporary = short.path().join("tmp");
        std::os::unix::fs::symlink(folder.join("tmp"), &temporary)
            .or_unfit("write in", short.path())?;
        let jobs = jobs.to_string();
        let words = [
            cvise.as_str(),
            "--n",
            &jobs,
            "--tidy",
            "--skip-key-off",
            "--pass-group-file",
            "passes.json",
        ];
        let launch = Launch {
            script: r#"exec "$@""#.into(),
            arguments: words
                .into_iter()
                .chain(["./judge", CANDIDATE])
                .map(String::from)
                .collect(),
            cwd: folder.to_path_buf(),
            env: [("TMPDIR".to_string(), Some(temporary.into_string()))].into(),
            timeout: seconds,
            ..Launch::default()
        };
        let report = std::thread::scope(|scope| {
            let reducer = scope.spawn(|| run_one(&launch));
            self.tell_progress(|| reducer.is_finished());
            reducer
                .join()
                .unwrap_or_else(|_| Err(Error::unfit("the reducer's thread stopped")))
        });
        let report = report.map_err(|error| {
            error.hint("`gpubisect reduce` goes on from the smallest text so far")
        })?;
        match report.status {
            Status::Ended(Ending::Exit(0)) => Ok(true),
            Status::Ended(Ending::Timeout) => Ok(false),
            _ => Err(Error::unfit("C-Vise failed").detail(report.log.lines().tail(12).join("\n"))),
        }
    }

    /// The reducer joins and splits lines as it goes, so progress is told as a share of the characters.
    fn tell_progress(&self, is_over: impl Fn() -> bool) {
        let whole = size_of_text(&self.original.text).max(1);
        while !is_over() {
            let smallest = children(&self.accepted_folder())
                .into_iter()
                .find_map(|file| std::fs::read_to_string(file).ok());
            let left = (100 * smallest.map_or(whole, |text| size_of_text(&text))).div_ceil(whole);
            (self.origin.workspace.events)(Event::Progress(format!(
                "reducing: {left}% of the text is left"
            )));
            std::thread::sleep(Duration::from_millis(250));
        }
    }

    /// The precompiled `#include`s were out of the reducer's reach, so each is tried here.
    fn without_needless_includes(&self, mut reproducer: Reproducer) -> Result<Reproducer> {
        let (preamble, _) = hoist_includes(&reproducer.text);
        for include in preamble.lines().rev() {
            let text = reproducer.text.replacen(&format!("{include}\n"), "", 1);
            let shorter = Reproducer {
                text,
                ..reproducer.clone()
            };
            if self.passes(&self.plain_checks(), &shorter)? {
                reproducer = shorter;
            }
        }
        Ok(reproducer)
    }
}
