//! How a reproducer is compiled and run under one toolchain: as a stranger would, with that ROCm and with
//! none of the variables that the user's shell or the suite sets.

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::program::Compiler;
use crate::evaluate::{Prepared, Role, variables_in};
use crate::exec::{Launch, Report, run_one};
use crate::model::{End, Error, OrUnfit, Result, Test};
use crate::os::files::read_if_there;
use crate::os::variables;
use crate::rocm::Active;
use crate::workdir::scratch_folder;

/// These say where ROCm is, which GPU is ours, and where temporary files go, so they stay as they are.
pub const KEPT_VARIABLES: [&str; 8] = [
    "PATH",
    "LD_LIBRARY_PATH",
    "ROCM_PATH",
    "HIP_PATH",
    "HIP_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES",
    "CUDA_VISIBLE_DEVICES",
    "TMPDIR",
];

#[derive(Clone, Serialize, Deserialize)]
pub struct Tools {
    pub end: End,
    pub hipcc: String,
    /// The launch of a compile. Its arguments so far are the compiler, and for hipcc the option that names the arch.
    pub compile: Launch,
    pub run: Launch,
    /// A folder for temporary files, which compiles and runs can both reach.
    pub scratch: Utf8PathBuf,
}

/// The tools of a finding's two ends.
pub struct BothTools {
    pub good: Tools,
    pub bad: Tools,
}

/// A launch without the user's variables. They are taken away inside the launcher and the sandbox, which may need them.
fn with_bare_environment(mut launch: Launch, end: &Prepared, install: Option<&Active>) -> Launch {
    let mut names: BTreeSet<String> = launch.env.keys().cloned().collect();
    names.extend(variables::current().into_keys());
    names.retain(|name| {
        let is_of_rocm = install.is_some_and(|install| install.env.contains_key(name));
        let is_of_emulator = name == "LD_PRELOAD" && end.configuration.is_emulated();
        !is_of_rocm && !is_of_emulator && !KEPT_VARIABLES.contains(&name.as_str())
    });
    launch.wrapper.push("env".into());
    launch
        .wrapper
        .extend(names.iter().map(|name| format!("-u{name}")));
    launch
}

/// Runs shell text in a folder, in the way of a launch. The text is given the launch's arguments, and then `words`.
pub fn run_in(
    launch: &Launch,
    folder: &Utf8Path,
    script: &str,
    words: &[String],
) -> Result<Report> {
    run_one(&Launch {
        script: format!("cd \"$1\" || exit 127\nshift\n{script}"),
        arguments: [&[folder.to_string()], &launch.arguments[..], words].concat(),
        ..launch.clone()
    })
}

impl Tools {
    /// `folder` is the reproducer's own.
    pub fn of(end: End, prepared: &Prepared, test: &Test, folder: &Utf8Path) -> Self {
        let compile = prepared.hipcc(prepared.launch_at(folder, Role::Build), &[]);
        let run = prepared.launch_like(test, folder);
        Self {
            end,
            hipcc: compile.arguments[0].clone(),
            compile: with_bare_environment(compile, prepared, prepared.builder.as_ref()),
            run: with_bare_environment(run, prepared, prepared.runner.as_ref()),
            scratch: folder.join("scratch"),
        }
    }

    /// Calls the compiler in a folder.
    pub fn compile_in(&self, folder: &Utf8Path, words: &[String]) -> Result<Report> {
        run_in(&self.compile, folder, r#"exec "$@""#, words)
    }

    /// The path of one of LLVM's programs, as commands see it.
    pub fn llvm_program(&self, name: &str) -> Result<String> {
        let scratch = scratch_folder(&self.scratch)?;
        let launch = Launch {
            arguments: vec![self.hipcc.clone(), format!("-print-prog-name={name}")],
            ..self.compile.clone()
        };
        let script = r#"command -v "$("$@" 2>/dev/null)" >path"#;
        run_in(&launch, scratch.path(), script, &[])?;
        let printed = read_if_there(&scratch.path().join("path"))?.unwrap_or_default();
        let path = String::from_utf8_lossy(&printed).trim().to_string();
        if path.is_empty() {
            return Err(Error::unfit(format!(
                "there is no {name} beside the clang of {}",
                self.hipcc
            ))
            .hint("install LLVM's tools for that release, such as AMD's package rocm-llvm-dev"));
        }
        Ok(path)
    }

    /// The same tools with one of LLVM's programs in the place of hipcc.
    pub fn with_compiler(&self, compiler: Compiler) -> Result<Self> {
        let mut tools = self.clone();
        if compiler != Compiler::Hipcc {
            tools.compile.arguments = vec![self.llvm_program(compiler.name())?];
        }
        Ok(tools)
    }

    /// The names of the variables that a program still has when it runs with these tools.
    pub fn given_variables(&self) -> Result<BTreeSet<String>> {
        let scratch = scratch_folder(&self.scratch)?;
        let file = scratch.path().join("variables");
        run_in(
            &self.run,
            scratch.path(),
            "cat /proc/self/environ >variables",
            &[],
        )?;
        let environ = std::fs::read(&file).or_unfit("read", &file)?;
        Ok(variables_in(&environ).into_keys().collect())
    }
}

impl BothTools {
    pub fn with_compiler(&self, compiler: Compiler) -> Result<Self> {
        Ok(Self {
            good: self.good.with_compiler(compiler)?,
            bad: self.bad.with_compiler(compiler)?,
        })
    }
}
