//! Reaches the guilty pass in a reproducer, whether that runs in a compile, in a link, in a JIT or in llc.
//!
//! A reproducer runs other passes than its unit did, and each smaller text others again. So the pass is known
//! by its name and its function, and never by its number.

use serde::{Deserialize, Serialize};

use super::check::Check;
use super::narrowing::first_where;
use super::program::{Compiler, PROGRAM_FILE, Reproducer};
use super::symptom::Symptom;
use super::tools::{BothTools, run_in};
use crate::codeobj::readable;
use crate::formats::passes::{Pass, passes};
use crate::model::{Cause, CompilePhase, CompileSide, End, Result, without_parameters};
use crate::os::files::read_if_there;
use crate::why::{JIT_VARIABLES, SPARING_THE_RUNTIME, clang_flags, limit_option, link_flags};
use crate::workdir::scratch_folder;

/// The way by which options reach the LLVM that runs the pass.
#[derive(Clone, Serialize, Deserialize)]
enum Route {
    Compile(Option<CompileSide>),
    Link(CompileSide),
    IrTool,
    /// They go into the variable of this name.
    Jit(String),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct GuiltyPass {
    /// The plain check under the release in which the pass was found.
    pub check: Check,
    route: Route,
    pub names: Vec<String>,
    /// The function that the pass runs on. It is named without its parameters, since reducing may take those away.
    function: Option<String>,
}

impl GuiltyPass {
    /// `None` unless a cause blames a pass, and LLVM lists its passes for this reproducer.
    pub fn of(
        cause: &Cause,
        reproducer: &Reproducer,
        tools: &BothTools,
        is_flaky: bool,
    ) -> Result<Option<Self>> {
        let Some(details) = cause
            .pass_details()
            .filter(|_| !cause.culprits().is_empty())
        else {
            return Ok(None);
        };
        let routes = match details.phase {
            _ if matches!(reproducer.compiler, Compiler::Llc | Compiler::Opt) => {
                vec![Route::IrTool]
            }
            Some(CompilePhase::Jit) => JIT_VARIABLES.map(|name| Route::Jit(name.into())).to_vec(),
            Some(CompilePhase::Link) => {
                vec![Route::Link(details.side.unwrap_or(CompileSide::Device))]
            }
            Some(CompilePhase::Compile) | None => {
                vec![Route::Compile(details.side), Route::Compile(None)]
            }
        };
        let tools = if details.found_under == Some(End::Good) {
            &tools.good
        } else {
            &tools.bad
        };
        for route in routes {
            let pass = Self {
                check: Check::showing(tools, &[], is_flaky),
                route,
                names: cause.culprits().to_vec(),
                function: details
                    .function
                    .as_deref()
                    .map(|name| without_parameters(name).to_string()),
            };
            if !pass.listed(reproducer, "-m1 '^BISECT: '")?.is_empty() {
                return Ok(Some(pass));
            }
        }
        Ok(None)
    }

    /// A check in which clang's flags go wherever the guilty code is made.
    pub fn with_flags(&self, mut check: Check, flags: Vec<String>) -> Check {
        match &self.route {
            Route::Jit(variable) => check
                .variables
                .extend([(variable.clone(), flags.join(" "))]),
            _ => check.flags.extend(flags),
        }
        check
    }

    fn with_options(&self, options: &[String]) -> Check {
        let flags = options.iter().flat_map(|option| match &self.route {
            Route::Compile(side) => clang_flags(*side, option),
            Route::Link(side) => link_flags(*side, option),
            Route::IrTool => vec![option.clone()],
            Route::Jit(_) => clang_flags(None, option),
        });
        let mut check = self.with_flags(self.check.clone(), flags.collect());
        if matches!(self.route, Route::Jit(_)) {
            // With its cache on, comgr might not compile at all.
            let variables = SPARING_THE_RUNTIME
                .into_iter()
                .chain([("AMD_COMGR_CACHE", "0")]);
            check
                .variables
                .extend(variables.map(|(name, value)| (name.into(), value.into())));
        }
        check
    }

    /// What LLVM prints while it lists its passes and has these further options, after a filter in shell.
    pub fn printed(
        &self,
        reproducer: &Reproducer,
        options: &[String],
        filter: &str,
    ) -> Result<String> {
        let check = self.with_options(&[&[limit_option(None)], options].concat());
        let scratch = scratch_folder(&check.tools.scratch)?;
        let folder = scratch.path();
        reproducer.write_in(folder)?;
        let words = check.compile_words(reproducer);
        let filtered = |command: &str| format!("({command}) 2>&1 | {filter} >printed");
        match (&self.route, &reproducer.run) {
            (Route::Jit(_), Some(run)) => {
                check.tools.compile_in(folder, &words)?;
                let mut run = check.adjusted(run);
                run.keeps_output = false;
                run_in(
                    &check.tools.run,
                    folder,
                    &filtered(&run.line("", PROGRAM_FILE)),
                    &[],
                )?
            }
            _ => run_in(&check.tools.compile, folder, &filtered(r#""$@""#), &words)?,
        };
        let printed = read_if_there(&folder.join("printed"))?.unwrap_or_default();
        Ok(String::from_utf8_lossy(&printed).into_owned())
    }

    /// The passes that LLVM lists, as far as grep selects them when it is given `selection`.
    fn listed(&self, reproducer: &Reproducer, selection: &str) -> Result<Vec<Pass>> {
        let printed = self.printed(reproducer, &[], &format!("grep -a {selection}"))?;
        Ok(passes(&printed).collect())
    }

    /// Every optional pass that runs on its function.
    pub fn on_function(&self, reproducer: &Reproducer) -> Result<Vec<Pass>> {
        let mut listed = self.listed(reproducer, "'^BISECT: '")?;
        listed.retain(|pass| {
            let function = pass.function.as_deref().map(readable);
            function.as_deref().map(without_parameters) == self.function.as_deref()
        });
        Ok(listed)
    }

    /// Each time that the pass runs on its function.
    pub fn runs(&self, reproducer: &Reproducer) -> Result<Vec<Pass>> {
        let mut runs = self.on_function(reproducer)?;
        runs.retain(|pass| self.names.contains(&pass.name));
        Ok(runs)
    }

    /// Whether the reproducer behaves as the pass makes it, or else as it does without the pass.
    fn behaves(
        &self,
        reproducer: &Reproducer,
        symptom: &Symptom,
        limit: usize,
        as_with_pass: bool,
    ) -> Result<bool> {
        let mut check = self.with_options(&[limit_option(Some(limit))]);
        // Under the bad release the pass brings the symptom about, and under the good one it averts it.
        check.must_show_symptom = as_with_pass == (check.tools.end == End::Bad);
        check.holds(reproducer, symptom)
    }

    /// Whether the symptom comes or goes at just this run of the pass.
    pub fn is_decided_at(
        &self,
        run: &Pass,
        reproducer: &Reproducer,
        symptom: &Symptom,
    ) -> Result<bool> {
        Ok(self.behaves(reproducer, symptom, run.number - 1, false)?
            && self.behaves(reproducer, symptom, run.number, true)?)
    }

    /// The position among its runs of the one at which the symptom comes or goes.
    pub fn deciding_run(
        &self,
        runs: &[Pass],
        reproducer: &Reproducer,
        symptom: &Symptom,
    ) -> Result<Option<usize>> {
        let first = first_where(runs.len(), |position| {
            self.behaves(reproducer, symptom, runs[position].number, true)
        })?;
        let Some(run) = runs.get(first) else {
            return Ok(None);
        };
        Ok(self
            .behaves(reproducer, symptom, run.number - 1, false)?
            .then_some(first))
    }
}
