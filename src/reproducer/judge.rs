//! Says whether a text still tells the good toolchain from the bad. The reducer asks thousands of times,
//! each time in a process of its own, so all that the judge needs is in one file and nothing is recorded.

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::symptom::{Observation, Symptom};
use super::{MAIN_FILE, Reproducer};
use crate::evaluate::{PRECOMPILE, kernels_in};
use crate::exec::{Launch, Report, Status, run_one};
use crate::model::{Ending, Error, OrUnfit, Result, digest};
use crate::os::files::{children, create_folder, name, read_json, write};
use crate::workdir::output::Draft;
use crate::workdir::{publish, scratch_folder};

/// A failure that does not always strike gets this many runs.
const MOST_RUNS_OF_A_FLAKE: u32 = 20;

/// How to compile and to run under one toolchain.
#[derive(Clone, Serialize, Deserialize)]
pub struct Tools {
    /// Its arguments begin with hipcc and the arch.
    pub compile: Launch,
    pub run: Launch,
    /// A folder that both can reach.
    pub scratch: Utf8PathBuf,
}

/// One compile, and perhaps a run, that must go in a certain way.
#[derive(Clone, Serialize, Deserialize)]
pub struct Check {
    pub tools: Tools,
    /// These come after the reproducer's own options.
    flags: Vec<String>,
    must_show_symptom: bool,
    pub is_flaky: bool,
    /// What was compiled once, so that a candidate need not be: the flags that bring in the headers,
    /// and the objects of the other units.
    prepared: Option<(Vec<String>, Vec<String>)>,
}

/// A launch that does some words in a folder.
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

impl Reproducer {
    /// Writes its sources and its inputs into a folder.
    pub(super) fn write_in(&self, folder: &Utf8Path) -> Result<()> {
        write(&folder.join(MAIN_FILE), &self.text)?;
        for (file, text) in &self.others {
            write(&folder.join(file), text)?;
        }
        for (file, source) in &self.inputs {
            std::fs::copy(source, folder.join(file)).or_unfit("copy", source)?;
        }
        Ok(())
    }

    /// Adds its sources and its inputs to an output.
    pub(super) fn put_in(&self, draft: &Draft) -> Result<()> {
        draft.put(MAIN_FILE, &self.text)?;
        for (file, text) in &self.others {
            draft.put(file, text)?;
        }
        for (file, source) in &self.inputs {
            draft.put(file, std::fs::read(source).or_unfit("read", source)?)?;
        }
        Ok(())
    }

    /// What hipcc is given after the arch. `others` are the other units, as sources or as objects.
    pub(super) fn compile_words(&self, flags: &[String], others: &[String]) -> Vec<String> {
        let mut words = [&self.options, flags, others].concat();
        words.push(MAIN_FILE.into());
        if self.arguments.is_some()
            && !flags
                .iter()
                .any(|flag| flag == "-fsyntax-only" || flag == "-S")
        {
            words.extend(self.libraries.clone());
            words.extend(["-o", "repro"].map(String::from));
        } else {
            words.extend(["-c", "-o", "repro.o"].map(String::from));
        }
        words
    }

    pub(super) fn other_files(&self) -> Vec<String> {
        self.others.iter().map(|(file, _)| file.clone()).collect()
    }
}

impl Check {
    pub fn showing(tools: &Tools, flags: &[&str]) -> Self {
        Self {
            must_show_symptom: true,
            ..Self::clean(tools, flags)
        }
    }

    pub fn clean(tools: &Tools, flags: &[&str]) -> Self {
        let flags = flags.iter().map(|flag| flag.to_string()).collect();
        Self {
            tools: tools.clone(),
            flags,
            must_show_symptom: false,
            is_flaky: false,
            prepared: None,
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
        let objects = reproducer
            .other_files()
            .into_iter()
            .map(|file| folder.join(file).with_extension("o"));
        let objects: Vec<String> = objects
            .filter(|_| !self.only_parses())
            .map(String::from)
            .collect();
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
        self.prepared = Some((
            include.iter().map(|word| word.to_string()).collect(),
            objects,
        ));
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
        let others = if self.only_parses() {
            Vec::new()
        } else {
            reproducer.other_files()
        };
        let (include, others) = self.prepared.clone().unwrap_or((Vec::new(), others));
        let words = reproducer.compile_words(&[self.flags.clone(), include].concat(), &others);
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
        let Some(arguments) = reproducer
            .arguments
            .as_ref()
            .filter(|_| folder.join("repro").exists())
        else {
            return Ok(seen);
        };
        for _ in 0..if self.is_flaky {
            MOST_RUNS_OF_A_FLAKE
        } else {
            1
        } {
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

/// All that a process needs in order to judge one of the reducer's candidates.
#[derive(Serialize, Deserialize)]
pub struct Judge {
    pub(super) reproducer: Reproducer,
    pub symptom: Symptom,
    pub checks: Vec<Check>,
    /// The text in front of each candidate, which the checks have precompiled.
    pub preamble: String,
    pub accepted: Utf8PathBuf,
}

/// How large a text is, whatever its layout.
pub fn size_of_text(text: &str) -> usize {
    text.chars().filter(|c| !c.is_whitespace()).count()
}

/// Keeps an accepted text, if it is the smallest so far. Of two that differ only in layout, the later wins.
pub fn keep_if_smallest(folder: &Utf8Path, text: &str) -> Result<()> {
    let size = size_of_text(text);
    let lateness = i64::MAX - jiff::Timestamp::now().as_microsecond();
    let file = folder.join(format!("{size:012}-{lateness}.hip"));
    create_folder(folder)?;
    let is_smaller = |other: &Utf8PathBuf| other.is_file() && name(other) < name(&file);
    if children(folder).iter().any(is_smaller) {
        return Ok(());
    }
    publish(&file, |draft| write(draft, text))
}

/// The reducer's test: whether the candidate in a file is one to go on with.
pub fn judge_candidate(judge_file: &Utf8Path, candidate: &Utf8Path) -> Result<bool> {
    let judge: Judge =
        read_json(judge_file).ok_or_else(|| Error::unreadable(judge_file, "it is no judge"))?;
    let bytes = std::fs::read(candidate).or_unfit("read", candidate)?;
    let reproducer = Reproducer {
        text: String::from_utf8_lossy(&bytes).into_owned(),
        ..judge.reproducer
    };
    if !passes(&judge.checks, &reproducer, &judge.symptom)? {
        return Ok(false);
    }
    keep_if_smallest(&judge.accepted, &(judge.preamble + &reproducer.text))?;
    Ok(true)
}
