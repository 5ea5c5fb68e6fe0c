//! The reproducer's code just before and just after the pass at which its symptom appears.

use std::cell::RefCell;

use itertools::Itertools;

use super::check::in_folder;
use super::program::{MAIN_FILE, Reproducer};
use super::workbench::Workbench;
use crate::codeobj::readable;
use crate::exec::run_one;
use crate::formats::passes::{Pass, passes};
use crate::model::{Cause, CompileSide, Result, Step};
use crate::os::files::read_if_there;
use crate::why::limit_flags;
use crate::workdir::scratch_folder;

pub struct CodeFile {
    pub name: String,
    pub text: String,
}

/// Gives LLVM's IR on either side of the pass, or the assembly if the pass works on machine code. It
/// gives nothing if the finding blames no pass.
pub fn code_around_pass(bench: &Workbench, reproducer: &Reproducer) -> Result<Vec<CodeFile>> {
    let cause = bench.origin.finding.cause(Step::Pass);
    let Some(cause) = cause.filter(|cause| cause.proof().is_some()) else {
        return Ok(Vec::new());
    };
    let compiler = LimitedCompiler {
        bench,
        reproducer,
        side: cause.pass_details().and_then(|details| details.side),
    };
    let Some(limit) = compiler.first_limit_with_symptom(cause)? else {
        return Ok(Vec::new());
    };
    for (extension, flags) in [("ll", &["-S", "-emit-llvm"][..]), ("s", &["-S"])] {
        let before = compiler.code(limit - 1, flags)?;
        let after = compiler.code(limit, flags)?;
        if !is_same_code(&before, &after) {
            let file = |(stem, text)| CodeFile {
                name: format!("{stem}.{extension}"),
                text,
            };
            let mut files = Vec::from([("before", before), ("after", after)].map(file));
            files.retain(|file| !file.text.is_empty());
            return Ok(files);
        }
    }
    Ok(Vec::new())
}

fn is_same_code(first: &str, second: &str) -> bool {
    // One such symbol is a hash of the command line, and so always differs.
    let is_code = |line: &&str| !line.contains("__hip_");
    first
        .lines()
        .filter(is_code)
        .eq(second.lines().filter(is_code))
}

/// The bad toolchain's compiler, which runs its optional passes only up to a limit.
struct LimitedCompiler<'b, 'a> {
    bench: &'b Workbench<'a>,
    reproducer: &'b Reproducer,
    side: Option<CompileSide>,
}

/// What one compile printed and wrote. Its output is empty if it failed.
struct Compiled {
    log: String,
    output: Vec<u8>,
}

impl LimitedCompiler<'_, '_> {
    fn compile(&self, limit: Option<usize>, flags: &[&str]) -> Result<Compiled> {
        let tools = &self.bench.tools.bad;
        let scratch = scratch_folder(&tools.scratch)?;
        self.reproducer.write_in(scratch.path())?;
        let mut words = self.reproducer.options.clone();
        words.extend(limit_flags(self.side, limit));
        words.extend(flags.iter().map(|flag| flag.to_string()));
        words.extend([MAIN_FILE, "-o", "output"].map(String::from));
        let report = run_one(&in_folder(&tools.compile, scratch.path(), words))?;
        Ok(Compiled {
            log: report.log,
            output: read_if_there(&scratch.path().join("output"))?.unwrap_or_default(),
        })
    }

    fn code(&self, limit: usize, flags: &[&str]) -> Result<String> {
        let side = format!("--cuda-{}-only", self.side.unwrap_or(CompileSide::Device));
        let compiled = self.compile(Some(limit), &[flags, &[&side]].concat())?;
        Ok(String::from_utf8_lossy(&compiled.output).into_owned())
    }

    fn shows_symptom(&self, limit: usize) -> Result<bool> {
        let flags = limit_flags(self.side, Some(limit));
        let check = self
            .bench
            .showing(&flags.iter().map(String::as_str).collect_vec());
        self.bench.passes(&[check], self.reproducer)
    }

    /// The position of the first of some rising limits at which the symptom shows.
    fn first_showing(&self, limits: &[usize]) -> Result<usize> {
        let failure = RefCell::new(Ok(()));
        let position = limits.partition_point(|&limit| {
            let shows = self.shows_symptom(limit);
            shows
                .map_err(|error| failure.replace(Err(error)))
                .is_ok_and(|shows| !shows)
        });
        failure.into_inner().map(|()| position)
    }

    /// A reproducer runs other passes than its unit did, so the limit that `why` found does not hold for it.
    fn first_limit_with_symptom(&self, cause: &Cause) -> Result<Option<usize>> {
        let log = self.compile(None, &["-c"])?.log;
        let Some(last) = passes(&log).map(|pass| pass.number).max() else {
            return Ok(None);
        };
        let function = cause
            .pass_details()
            .and_then(|details| details.function.clone());
        let is_guilty = |pass: &Pass| {
            cause.culprits().contains(&pass.name)
                && pass.function.as_deref().map(readable) == function
        };
        // The limits on either side of each run of the guilty pass are searched first. Nearly always they
        // leave nothing between them.
        let likely = passes(&log)
            .filter(is_guilty)
            .flat_map(|pass| [pass.number.saturating_sub(1), pass.number]);
        let likely = likely.sorted().dedup().collect_vec();
        let (clean, showing) = likely.split_at(self.first_showing(&likely)?);
        let lowest = clean.last().map_or(0, |limit| limit + 1);
        let highest = showing.first().copied().unwrap_or(last + 1);
        let first = lowest + self.first_showing(&(lowest..highest).collect_vec())?;
        Ok((1..=last).contains(&first).then_some(first))
    }
}
