//! Compiles and runs a reproducer under one toolchain, and says whether that went as it must.

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::program::Reproducer;
use super::symptom::{Observation, Symptom};
use crate::evaluate::{PRECOMPILE, kernels_in};
use crate::exec::{Launch, Report, Status, run_one};
use crate::model::{Ending, Error, Result, digest};
use crate::os::files::write;
use crate::workdir::scratch_folder;

/// A failure that does not always strike gets this many runs.
pub const MOST_RUNS_OF_A_FLAKE: u32 = 20;

/// How to compile and to run under one toolchain.
#[derive(Clone, Serialize, Deserialize)]
pub struct Tools {
    /// Its arguments begin with hipcc and the arch.
    pub compile: Launch,
    pub run: Launch,
    /// A folder that both can reach.
    pub scratch: Utf8PathBuf,
}

/// The tools of a finding's two ends.
pub struct BothTools {
    pub good: Tools,
    pub bad: Tools,
}

/// One compile, and perhaps a run, that must go in a certain way.
#[derive(Clone, Serialize, Deserialize)]
pub struct Check {
    pub tools: Tools,
    /// These come after the reproducer's own options.
    flags: Vec<String>,
    must_show_symptom: bool,
    pub is_flaky: bool,
    precompiled: Option<Precompiled>,
}

/// What was compiled once, so that it need not be compiled again for each candidate.
#[derive(Clone, Serialize, Deserialize)]
struct Precompiled {
    /// The flags that bring in the headers.
    header_flags: Vec<String>,
    /// The objects of the other units.
    objects: Vec<String>,
}

/// The same launch in another folder, with `words` after its own arguments.
pub fn in_folder(
    launch: &Launch,
    folder: &Utf8Path,
    words: impl IntoIterator<Item = String>,
) -> Launch {
    let arguments = [folder.to_string()]
        .into_iter()
        .chain(launch.arguments.clone())
        .chain(words)
        .collect();
    Launch {
        script: r#"cd "$1" && shift && exec "$@""#.into(),
        arguments,
        ..launch.clone()
    }
}

fn ending_of(report: &Report) -> Result<Ending> {
    match report.status {
        Status::Ended(ending) => Ok(ending),
        _ => Err(Error::unfit("the reproducer's command did not start").detail(&report.log)),
    }
}

impl Check {
    /// A check that the symptom shows.
    pub fn showing(tools: &Tools, flags: &[&str]) -> Self {
        Self {
            must_show_symptom: true,
            ..Self::clean(tools, flags)
        }
    }

    /// A check that all goes well.
    pub fn clean(tools: &Tools, flags: &[&str]) -> Self {
        let flags = flags.iter().map(|flag| flag.to_string()).collect();
        Self {
            tools: tools.clone(),
            flags,
            must_show_symptom: false,
            is_flaky: false,
            precompiled: None,
        }
    }

    fn only_parses(&self) -> bool {
        self.flags.iter().any(|flag| flag == "-fsyntax-only")
    }

    /// Precompiles `preamble`, which each candidate is then taken to begin with, and the other units.
    pub fn prepare(
        &mut self,
        reproducer: &Reproducer,
        preamble: &str,
        shelf: &Utf8Path,
    ) -> Result<()> {
        // How far a compile goes makes no difference to its headers.
        let is_mode = |flag: &&String| *flag == "-fsyntax-only" || flag.starts_with("--cuda-");
        let flags: Vec<String> = self
            .flags
            .iter()
            .filter(|flag| !is_mode(flag))
            .cloned()
            .collect();
        let options = [&reproducer.options[..], &flags].concat();
        let folder = shelf.join(digest(&(&self.tools.compile, &options, preamble)));
        let header = folder.join("preamble.h");
        let precompiled = folder.join("precompiled");
        let mut objects = Vec::new();
        if !self.only_parses() {
            let object = |file: String| folder.join(file).with_extension("o").into_string();
            objects.extend(reproducer.other_files().into_iter().map(object));
        }
        if !header.exists() {
            write(&header, preamble)?;
            reproducer.write_in(&folder)?;
            let mut launch = self.tools.compile.clone();
            launch.script = PRECOMPILE.into();
            launch.arguments.insert(0, precompiled.to_string());
            launch.arguments.extend(
                options
                    .iter()
                    .cloned()
                    .chain(["-include".into(), header.to_string()]),
            );
            run_one(&launch)?;
            for file in reproducer.other_files() {
                let words = options.iter().cloned().chain(["-c".into(), file]);
                run_one(&in_folder(&self.tools.compile, &folder, words))?;
            }
        }
        let include: &[&str] = if precompiled.exists() {
            &["-Xclang", "-include-pch", "-Xclang", precompiled.as_str()]
        } else {
            &["-include", header.as_str()]
        };
        self.precompiled = Some(Precompiled {
            header_flags: include.iter().map(|word| word.to_string()).collect(),
            objects,
        });
        Ok(())
    }

    /// Compiles a reproducer, and runs it until `is_enough` or the runs that it is allowed are used up.
    pub fn observe(
        &self,
        reproducer: &Reproducer,
        is_enough: impl Fn(&Observation) -> bool,
    ) -> Result<Observation> {
        let scratch = scratch_folder(&self.tools.scratch)?;
        let folder = scratch.path();
        reproducer.write_in(folder)?;
        let words = match &self.precompiled {
            Some(precompiled) => {
                let flags = [&self.flags[..], &precompiled.header_flags].concat();
                reproducer.compile_words(&flags, &precompiled.objects)
            }
            None if self.only_parses() => reproducer.compile_words(&self.flags, &[]),
            None => reproducer.compile_words(&self.flags, &reproducer.other_files()),
        };
        let report = run_one(&in_folder(&self.tools.compile, folder, words))?;
        let object = folder.join("repro.o");
        let mut kernels = kernels_in(&[object], "").unwrap_or_default();
        kernels.retain(|kernel| {
            reproducer
                .kernel
                .as_ref()
                .is_none_or(|name| kernel.is_named(name))
        });
        let mut seen = Observation {
            was_built: report.succeeded(),
            ending: ending_of(&report)?,
            seconds: report.seconds,
            kernels,
            log: report.log,
        };
        let Some(arguments) = &reproducer.arguments else {
            return Ok(seen);
        };
        if !folder.join("repro").exists() {
            return Ok(seen);
        }
        let most_runs = if self.is_flaky {
            MOST_RUNS_OF_A_FLAKE
        } else {
            1
        };
        for _ in 0..most_runs {
            let words = ["./repro".to_string()].into_iter().chain(arguments.clone());
            let report = run_one(&in_folder(&self.tools.run, folder, words))?;
            seen = Observation {
                ending: ending_of(&report)?,
                seconds: report.seconds,
                log: report.log,
                ..seen
            };
            if is_enough(&seen) {
                break;
            }
        }
        Ok(seen)
    }
}

/// Whether every check goes as it must. They are done in their order, so the likeliest to fail goes first.
pub fn passes(checks: &[Check], reproducer: &Reproducer, symptom: &Symptom) -> Result<bool> {
    for check in checks {
        let seen = check.observe(reproducer, |seen| symptom.shows_in(seen))?;
        let holds = if check.must_show_symptom {
            symptom.shows_in(&seen)
        } else {
            symptom.is_absent_from(&seen)
        };
        if !holds {
            return Ok(false);
        }
    }
    Ok(true)
}
