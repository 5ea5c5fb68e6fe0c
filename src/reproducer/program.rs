//! The reproducer itself: its sources, its inputs, and how it is compiled and run.

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use crate::model::{OrUnfit, Result};
use crate::os::files::write;
use crate::secrets;
use crate::workdir::output::Draft;

/// The file that holds the guilty code.
pub const MAIN_FILE: &str = "repro.hip";

/// A unit of the program that could not be joined to the guilty one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OtherUnit {
    pub file: String,
    pub text: String,
}

/// A file that one of the program's arguments names.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Input {
    /// Its name beside the reproducer.
    pub file: String,
    pub original: Utf8PathBuf,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reproducer {
    /// The contents of [`MAIN_FILE`].
    pub text: String,
    pub others: Vec<OtherUnit>,
    /// For hipcc, in front of the files.
    pub options: Vec<String>,
    /// For hipcc, after the files.
    pub libraries: Vec<String>,
    /// `None` where the symptom shows in the compile, so that nothing is run.
    pub arguments: Option<Vec<String>>,
    /// The kernel whose resource is the symptom. It is named without its parameters, since reducing may
    /// take those away.
    pub kernel: Option<String>,
    pub inputs: Vec<Input>,
    /// The user's files whose text went into it, as paths from the top of the checkout.
    pub sources: Vec<String>,
}

impl Reproducer {
    /// The same reproducer, with another text in its main file.
    pub fn with_text(&self, text: String) -> Self {
        Self {
            text,
            ..self.clone()
        }
    }

    fn each_file(&self, mut take: impl FnMut(&str, &[u8]) -> Result<()>) -> Result<()> {
        take(MAIN_FILE, self.text.as_bytes())?;
        for other in &self.others {
            take(&other.file, other.text.as_bytes())?;
        }
        for Input { file, original } in &self.inputs {
            take(file, &std::fs::read(original).or_unfit("read", original)?)?;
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

    /// Hides the secrets in its sources and its commands. An input may be of any format and so cannot be
    /// edited: one that holds a secret is left out. Gives a sentence on each such input.
    pub fn remove_secrets(&mut self) -> Result<Vec<String>> {
        // Source text may well look like a secret, so only those that are known are hidden in it.
        let sources = self.others.iter_mut().map(|other| &mut other.text);
        for text in sources.chain([&mut self.text]) {
            *text = secrets::hide_known(text).into_owned();
        }
        let arguments = self.arguments.iter_mut().flatten();
        for word in self.options.iter_mut().chain(arguments) {
            *word = secrets::hide(word).into_owned();
        }
        let mut left_out = Vec::new();
        for input in std::mem::take(&mut self.inputs) {
            let bytes = std::fs::read(&input.original).or_unfit("read", &input.original)?;
            let text = String::from_utf8_lossy(&bytes);
            if secrets::hide(&text) == text {
                self.inputs.push(input);
            } else {
                let Input { file, original } = input;
                left_out.push(format!(
                    "{original} holds a secret, so its copy {file} is left out"
                ));
            }
        }
        Ok(left_out)
    }

    /// What hipcc is given after the arch. `others` are the other units, as sources or as objects.
    pub fn compile_words(&self, flags: &[String], others: &[String]) -> Vec<String> {
        let mut words = [&self.options, flags, others].concat();
        words.push(MAIN_FILE.into());
        let stops_early = flags
            .iter()
            .any(|flag| flag == "-fsyntax-only" || flag == "-S");
        if self.arguments.is_some() && !stops_early {
            words.extend(self.libraries.clone());
            words.extend(["-o", "repro"].map(String::from));
        } else {
            words.extend(["-c", "-o", "repro.o"].map(String::from));
        }
        words
    }

    pub fn other_files(&self) -> Vec<String> {
        self.others.iter().map(|other| other.file.clone()).collect()
    }
}
