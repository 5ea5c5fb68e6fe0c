//! Compiles and runs a reproducer under one toolchain, and says whether that went as it must.

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};
use camino_tempfile::Utf8TempDir;
use serde::{Deserialize, Serialize};

use super::program::{PROGRAM_FILE, Reproducer, only_parses};
use super::run::{Run, TIMED_RUNS};
use super::sending::most_runs;
use super::symptom::{Observation, Outputs, Symptom};
use super::tools::{Tools, run_in};
use crate::evaluate::{PRECOMPILE, kernels_in};
use crate::exec::{Report, Status};
use crate::model::{Ending, Error, OrUnfit, Result, digest};
use crate::os::files::{files_below, tidy, write};
use crate::workdir::scratch_folder;

/// A larger input or output is left out, since a reproducer is meant to be sent.
pub const MOST_FILE_BYTES: u64 = 16 << 20;

/// One compile, and perhaps a run, that must go in a certain way.
#[derive(Clone, Serialize, Deserialize)]
pub struct Check {
    pub tools: Tools,
    /// The flags that come after the reproducer's own options.
    pub flags: Vec<String>,
    /// The variables that are set when the program runs.
    pub variables: BTreeMap<String, String>,
    pub must_show_symptom: bool,
    pub is_flaky: bool,
    /// The flags that bring in the headers that were precompiled.
    header_flags: Vec<String>,
    /// The objects of the other units that were compiled beforehand, by their sources.
    objects: BTreeMap<String, String>,
}

/// A reproducer that was compiled, and can be run in several ways.
pub struct Built {
    folder: Utf8TempDir,
    pub seen: Observation,
}

fn ending_of(report: &Report) -> Result<Ending> {
    match report.status {
        Status::Ended(ending) => Ok(ending),
        _ => Err(Error::unfit("the reproducer's command did not start").detail(&report.log)),
    }
}

fn without_pass_list(log: &str) -> String {
    log.split_inclusive('\n')
        .filter(|line| !line.starts_with("BISECT: "))
        .collect()
}

impl Check {
    /// A check that the symptom shows.
    pub fn showing(tools: &Tools, flags: &[&str], is_flaky: bool) -> Self {
        Self {
            must_show_symptom: true,
            is_flaky,
            ..Self::clean(tools, flags)
        }
    }

    /// A check that all goes well.
    pub fn clean(tools: &Tools, flags: &[&str]) -> Self {
        Self {
            tools: tools.clone(),
            flags: flags.iter().map(|flag| flag.to_string()).collect(),
            variables: BTreeMap::new(),
            must_show_symptom: false,
            is_flaky: false,
            header_flags: Vec::new(),
            objects: BTreeMap::new(),
        }
    }

    /// Precompiles the other units, and `preamble`, which each candidate is then taken to begin with.
    pub fn prepare(
        &mut self,
        reproducer: &Reproducer,
        preamble: &str,
        shelf: &Utf8Path,
    ) -> Result<()> {
        // Flags that only stop a compile early are left out, so that all checks share one precompiled header.
        let is_mode = |flag: &&String| *flag == "-fsyntax-only" || flag.starts_with("--cuda-");
        let mut options = reproducer.options.clone();
        options.extend(self.flags.iter().filter(|flag| !is_mode(flag)).cloned());
        let folder = shelf.join(digest(&(&self.tools.compile, &options)));
        for other in &reproducer.others {
            let object = folder.join(&other.file).with_extension("o");
            if !only_parses(&self.flags) && !object.exists() {
                write(&folder.join(&other.file), &other.text)?;
                let words = [&options[..], &["-c".into(), other.file.clone()]].concat();
                self.tools.compile_in(&folder, &words)?;
            }
            self.objects
                .insert(other.file.clone(), object.into_string());
        }
        if preamble.is_empty() {
            return Ok(());
        }
        let precompiled = folder.join(digest(&preamble));
        let header = precompiled.with_extension("h");
        if !header.exists() {
            write(&header, preamble)?;
            let mut launch = self.tools.compile.clone();
            launch.arguments.insert(0, precompiled.to_string());
            options.extend(["-include".into(), header.to_string()]);
            run_in(&launch, &folder, PRECOMPILE, &options)?;
        }
        let include: &[&str] = if precompiled.exists() {
            &["-Xclang", "-include-pch", "-Xclang", precompiled.as_str()]
        } else {
            &["-include", header.as_str()]
        };
        self.header_flags = include.iter().map(|word| word.to_string()).collect();
        Ok(())
    }

    pub fn compile_words(&self, reproducer: &Reproducer) -> Vec<String> {
        let mut others = Vec::new();
        if !only_parses(&self.flags) {
            let compiled = |file: String| self.objects.get(&file).cloned().unwrap_or(file);
            others.extend(reproducer.other_files().into_iter().map(compiled));
        }
        let flags = [&self.flags[..], &self.header_flags].concat();
        reproducer.compile_words(self.tools.end, &flags, &others)
    }

    /// A run with this check's variables.
    pub fn adjusted(&self, run: &Run) -> Run {
        let mut run = run.clone();
        run.variables.extend(self.variables.clone());
        run
    }

    pub fn build(&self, reproducer: &Reproducer) -> Result<Built> {
        let folder = scratch_folder(&self.tools.scratch)?;
        reproducer.write_in(folder.path())?;
        let report = self
            .tools
            .compile_in(folder.path(), &self.compile_words(reproducer))?;
        let product = folder.path().join(reproducer.product());
        let mut kernels = kernels_in(&[product], "").unwrap_or_default();
        if let Some(name) = &reproducer.kernel {
            kernels.retain(|kernel| kernel.is_named(name));
        }
        let seen = Observation {
            was_built: report.succeeded(),
            ending: ending_of(&report)?,
            seconds: report.seconds,
            kernels,
            log: without_pass_list(&report.log),
            outputs: Outputs::new(),
        };
        Ok(Built { folder, seen })
    }

    /// Runs a program, perhaps several times, and gives the run that counts. That is the median of a timed program, and
    /// of any other the first run that `is_enough`, or else the last.
    pub fn run(
        &self,
        built: &Built,
        reproducer: &Reproducer,
        is_enough: impl Fn(&Observation) -> bool,
    ) -> Result<Observation> {
        let Some(timing) = reproducer.run.as_ref().and_then(|run| run.timing.as_ref()) else {
            return self.run_until(built, reproducer, is_enough);
        };
        let runs = (0..TIMED_RUNS).map(|_| self.run_until(built, reproducer, |_| true));
        let mut runs = runs.collect::<Result<Vec<_>>>()?;
        let cost = |seen: &Observation| seen.cost(timing).unwrap_or(f64::INFINITY);
        runs.sort_by(|a, b| cost(a).total_cmp(&cost(b)));
        Ok(runs.swap_remove(TIMED_RUNS / 2))
    }

    /// Runs a program until `is_enough`, or until the runs that it is allowed are used up. Each run has
    /// a folder of its own.
    fn run_until(
        &self,
        built: &Built,
        reproducer: &Reproducer,
        is_enough: impl Fn(&Observation) -> bool,
    ) -> Result<Observation> {
        let mut seen = built.seen.clone();
        let program = built.folder.path().join(PROGRAM_FILE);
        let Some(run) = reproducer.run.as_ref().filter(|_| program.exists()) else {
            return Ok(seen);
        };
        for _ in 0..most_runs(self.is_flaky) {
            let scratch = scratch_folder(&self.tools.scratch)?;
            let folder = scratch.path();
            reproducer.write_in(folder)?;
            std::fs::hard_link(&program, folder.join(PROGRAM_FILE)).or_unfit("write in", folder)?;
            let files_before = files_below(folder);
            let report = run_in(
                &self.tools.run,
                folder,
                &self.adjusted(run).line("exec", PROGRAM_FILE),
                &[],
            )?;
            seen.ending = ending_of(&report)?;
            seen.seconds = report.seconds;
            seen.log = without_pass_list(&report.log);
            if run.keeps_output {
                let working_folder = tidy(&folder.join(run.folder()));
                let mut written = files_below(&working_folder);
                written.retain(|file| !files_before.contains(file));
                seen.outputs = texts_of(&written, &working_folder);
            }
            if is_enough(&seen) {
                break;
            }
        }
        Ok(seen)
    }

    /// Whether it goes as it must, for a reproducer that is built already.
    pub fn holds_of(
        &self,
        built: &Built,
        reproducer: &Reproducer,
        symptom: &Symptom,
    ) -> Result<bool> {
        let seen = self.run(built, reproducer, |seen| symptom.shows_in(seen))?;
        Ok(if self.must_show_symptom {
            symptom.shows_in(&seen)
        } else {
            symptom.is_absent_from(&seen)
        })
    }

    pub fn holds(&self, reproducer: &Reproducer, symptom: &Symptom) -> Result<bool> {
        self.holds_of(&self.build(reproducer)?, reproducer, symptom)
    }
}

/// Those of some files that are text and not too large, by their paths from a folder.
fn texts_of(files: &[Utf8PathBuf], folder: &Utf8Path) -> Outputs {
    let mut outputs = Outputs::new();
    for file in files {
        if file
            .metadata()
            .is_ok_and(|about| about.is_file() && about.len() <= MOST_FILE_BYTES)
            && let Ok(text) = std::fs::read_to_string(file)
            && let Ok(path) = file.strip_prefix(folder)
        {
            outputs.insert(path.to_string(), text);
        }
    }
    outputs
}

/// Whether every check goes as it must. They are done in their order, so the likeliest to fail goes first.
pub fn all_hold(checks: &[Check], reproducer: &Reproducer, symptom: &Symptom) -> Result<bool> {
    for check in checks {
        if !check.holds(reproducer, symptom)? {
            return Ok(false);
        }
    }
    Ok(true)
}
