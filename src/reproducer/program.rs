//! The reproducer itself: its sources, its inputs, and how it is compiled and run.

use camino::Utf8Path;
use serde::{Deserialize, Serialize};

use super::run::{Input, Run};
use crate::model::{End, OrUnfit, Result};
use crate::os::files::write;
use crate::secrets;
use crate::workdir::output::Draft;

/// The file that holds the guilty code, as HIP source and as LLVM's IR.
pub const SOURCE_FILE: &str = "repro.hip";
pub const IR_FILE: &str = "repro.ll";
pub const PROGRAM_FILE: &str = "repro";

/// The program that compiles a reproducer.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Compiler {
    Hipcc,
    /// Clang is given IR here, as llc and opt are.
    Clang,
    Llc,
    Opt,
}

impl Compiler {
    pub fn name(self) -> &'static str {
        match self {
            Self::Hipcc => "hipcc",
            Self::Clang => "clang",
            Self::Llc => "llc",
            Self::Opt => "opt",
        }
    }
}

/// A unit of the program that could not be joined to the guilty one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OtherUnit {
    pub file: String,
    pub text: String,
}

/// What a program is linked with. A release may have moved some functions into a library of their own.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Linking {
    pub under_good: Vec<String>,
    pub under_bad: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reproducer {
    pub compiler: Compiler,
    /// The guilty code, which is the contents of the main file.
    pub text: String,
    /// Whether the program reads the main file and compiles it while it runs.
    pub is_compiled_at_run_time: bool,
    pub others: Vec<OtherUnit>,
    /// The compiler's options, which come in front of the files.
    pub options: Vec<String>,
    /// `None` where the symptom shows before the link.
    pub linking: Option<Linking>,
    /// `None` where the symptom shows in the build, so that nothing is run.
    pub run: Option<Run>,
    /// The kernel whose resource is the symptom. It is named without its parameters, since reducing may
    /// take those away.
    pub kernel: Option<String>,
    /// The user's files whose text went into it, as paths from the top of the checkout.
    pub sources: Vec<String>,
}

impl Reproducer {
    /// One file, which is only compiled.
    pub fn of_one_file(compiler: Compiler, text: String, options: Vec<String>) -> Self {
        Self {
            compiler,
            text,
            is_compiled_at_run_time: false,
            others: Vec::new(),
            options,
            linking: None,
            run: None,
            kernel: None,
            sources: Vec::new(),
        }
    }

    /// The same reproducer, with another text in its main file.
    pub fn with_text(&self, text: String) -> Self {
        Self {
            text,
            ..self.clone()
        }
    }

    pub fn with_run(&self, run: Run) -> Self {
        Self {
            run: Some(run),
            ..self.clone()
        }
    }

    /// Whether hipcc compiles the main file.
    pub fn is_plain_source(&self) -> bool {
        self.compiler == Compiler::Hipcc && !self.is_compiled_at_run_time
    }

    pub fn main_file(&self) -> &'static str {
        match self.compiler {
            Compiler::Hipcc => SOURCE_FILE,
            Compiler::Clang | Compiler::Llc | Compiler::Opt => IR_FILE,
        }
    }

    /// The file that its build makes.
    pub fn product(&self) -> &'static str {
        match (self.compiler, &self.linking) {
            (Compiler::Hipcc, Some(_)) => PROGRAM_FILE,
            (Compiler::Hipcc, None) | (Compiler::Clang, _) => "repro.o",
            (Compiler::Llc | Compiler::Opt, _) => "repro.out",
        }
    }

    pub fn inputs(&self) -> &[Input] {
        self.run.as_ref().map_or(&[], |run| &run.inputs)
    }

    fn each_file(&self, mut take: impl FnMut(&str, &[u8]) -> Result<()>) -> Result<()> {
        take(self.main_file(), self.text.as_bytes())?;
        for other in &self.others {
            take(&other.file, other.text.as_bytes())?;
        }
        for Input { file, copy, .. } in self.inputs() {
            if file != self.main_file() {
                take(file, &std::fs::read(copy).or_unfit("read", copy)?)?;
            }
        }
        Ok(())
    }

    /// Writes its sources and its inputs into a folder of ours.
    pub fn write_in(&self, folder: &Utf8Path) -> Result<()> {
        self.each_file(|file, contents| write(&folder.join(file), contents))
    }

    /// Adds its sources and its inputs to an output.
    pub fn put_in(&self, draft: &Draft) -> Result<()> {
        self.each_file(|file, contents| draft.put(file, contents))
    }

    /// Hides the secrets in its sources and its commands. Gives a sentence on each input that is left out.
    pub fn remove_secrets(&mut self) -> Result<Vec<String>> {
        // Source text may well look like a secret, so only those that are known are hidden in it.
        let sources = self.others.iter_mut().map(|other| &mut other.text);
        for text in sources.chain([&mut self.text]) {
            *text = secrets::hide_known(text).into_owned();
        }
        for word in &mut self.options {
            *word = secrets::hide(word).into_owned();
        }
        self.run
            .as_mut()
            .map_or(Ok(Vec::new()), Run::remove_secrets)
    }

    /// What the compiler is given under one release. `others` are the other units, as sources or as objects.
    pub fn compile_words(&self, end: End, flags: &[String], others: &[String]) -> Vec<String> {
        let mut words = [&self.options, flags, others].concat();
        if !self.is_compiled_at_run_time {
            words.push(self.main_file().into());
        }
        match &self.linking {
            _ if matches!(self.compiler, Compiler::Llc | Compiler::Opt) => {}
            Some(linking) if !only_parses(flags) => words.extend_from_slice(match end {
                End::Good => &linking.under_good,
                End::Bad => &linking.under_bad,
            }),
            _ => words.push("-c".into()),
        }
        words.extend(["-o", self.product()].map(String::from));
        words
    }

    pub fn other_files(&self) -> Vec<String> {
        self.others.iter().map(|other| other.file.clone()).collect()
    }
}

pub fn only_parses(flags: &[String]) -> bool {
    flags.iter().any(|flag| flag == "-fsyntax-only")
}
