//! Reads what the compiler shim recorded of a build: its translation units and its links, and the
//! programs that its test compiled while it ran.

use std::fs;

use camino::{Utf8Path, Utf8PathBuf};

use super::host_compilers::{self, Command, Compile};
use crate::model::{CompileSide, Part, Result};
use crate::os::files::{children, entries, name, tidy};
use crate::tree::Tree;

/// The name of the record of what a test compiled.
pub const JIT: &str = "jit";

/// How the options begin that leave the making of one half's code to the link.
const CODE_AT_LINK: [(&str, CompileSide); 3] = [
    ("-fgpu-rdc", CompileSide::Device),
    ("-foffload-lto", CompileSide::Device),
    ("-flto", CompileSide::Host),
];

/// The program that compiles a unit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tool {
    Clang,
    Llc,
    Opt,
}

/// One compile of one source.
#[derive(Clone, Debug)]
pub struct Unit {
    /// The path of its source, from the top of the checkout.
    pub name: String,
    /// The folder in which it was compiled.
    pub folder: Utf8PathBuf,
    /// Its object, or the program if one command compiled and linked it.
    pub output: Utf8PathBuf,
    pub tool: Tool,
    /// All that the tool was given, apart from the files.
    pub options: Vec<String>,
    /// Whether its compile failed, or had not ended when the build did.
    pub has_failed: bool,
    /// The folder in which the shim recorded it.
    pub record: Utf8PathBuf,
}

#[derive(Clone, Debug)]
pub struct Link {
    pub folder: Utf8PathBuf,
    pub output: Utf8PathBuf,
    pub words: Vec<String>,
    pub has_failed: bool,
    pub record: Utf8PathBuf,
}

/// A source that hipRTC or comgr compiled while a test ran.
#[derive(Clone, Debug)]
pub struct JitProgram {
    pub name: String,
    pub text: String,
}

/// What the system's C++ compiler did in a build.
#[derive(Default)]
pub struct HostRecording {
    units: Vec<Unit>,
    links: Vec<Link>,
}

impl HostRecording {
    fn add(
        &mut self,
        record: &Utf8Path,
        folder: &Utf8Path,
        words: Vec<String>,
        checkout: &Utf8Path,
    ) {
        let Command {
            compiles,
            options,
            program,
        } = Command::read(&words, folder);
        for Compile { source, output } in compiles {
            self.units.push(Unit {
                name: source.strip_prefix(checkout).unwrap_or(&source).to_string(),
                folder: folder.into(),
                output,
                tool: Tool::Clang,
                options: options.clone(),
                has_failed: false,
                record: record.into(),
            });
        }
        self.links.extend(program.map(|output| Link {
            folder: folder.into(),
            output,
            words,
            has_failed: false,
            record: record.into(),
        }));
    }
}

#[derive(Default)]
pub struct Recording {
    /// They are sorted by name. A source that was compiled twice is here twice.
    pub units: Vec<Unit>,
    pub links: Vec<Link>,
    pub of_host: HostRecording,
    /// The record of what the test compiled in its last run. It is there only if the rules asked for one.
    pub jit: Option<Utf8PathBuf>,
    /// Whether the build failed, so that compiles may be missing.
    pub is_cut_short: bool,
}

/// Reads one field of a record, which is a folder with a file for each field.
fn field(record: &Utf8Path, name: &str) -> Option<String> {
    Some(String::from_utf8_lossy(&fs::read(record.join(name)).ok()?).into_owned())
}

impl Recording {
    /// Reads the shared build's records, and those of the steps that only this test has.
    pub fn read(tree: &Tree, test: &str) -> Result<Self> {
        let mut recording = Self::default();
        for record in entries(&tree.units())? {
            if name(&record) == JIT {
                recording.jit = Some(record);
                continue;
            }
            let text = |name| field(&record, name).unwrap_or_default();
            if !["", test].contains(&text("test").as_str()) {
                continue;
            }
            let folder = Utf8PathBuf::from(text("folder"));
            let output = tidy(&folder.join(text("output")));
            let words = text("words")
                .split('\0')
                .filter(|word| !word.is_empty())
                .map(String::from)
                .collect();
            if text("tool") == host_compilers::TOOL {
                recording
                    .of_host
                    .add(&record, &folder, words, &tree.checkout());
                continue;
            }
            let has_failed = record.join("failed").exists();
            let tool = match text("tool").as_str() {
                "llc" => Tool::Llc,
                "opt" => Tool::Opt,
                _ => Tool::Clang,
            };
            match field(&record, "unit") {
                None => recording.links.push(Link {
                    folder,
                    output,
                    words,
                    has_failed,
                    record,
                }),
                Some(name) => recording.units.push(Unit {
                    name,
                    folder,
                    output,
                    tool,
                    options: words,
                    has_failed,
                    record,
                }),
            }
        }
        recording
            .units
            .sort_by(|a, b| (&a.name, &a.output).cmp(&(&b.name, &b.output)));
        Ok(recording)
    }

    /// The links that made a program, and not a library.
    pub fn programs(&self) -> impl Iterator<Item = &Link> {
        self.links.iter().chain(&self.of_host.links).filter(|link| {
            !link
                .words
                .iter()
                .any(|word| word == "-shared" || word == "-r")
        })
    }

    /// Its units, and then those of the system's C++ compiler.
    pub fn all_units(&self) -> impl Iterator<Item = &Unit> {
        self.units.iter().chain(&self.of_host.units)
    }

    pub fn unit(&self, name: &str) -> Option<&Unit> {
        self.units.iter().find(|unit| unit.name == name)
    }

    /// What the test's last run printed on its standard error.
    pub fn jit_log(&self) -> String {
        let log = self.jit.as_ref().and_then(|record| field(record, "log"));
        log.unwrap_or_default()
    }

    /// The sources that comgr kept in the test's runs, by name. The runtime's own kernels are left out.
    pub fn jit_programs(&self) -> Vec<JitProgram> {
        let mut programs: Vec<JitProgram> = Vec::new();
        let compiles = self
            .jit
            .iter()
            .flat_map(|record| children(&record.join("files")));
        for file in compiles.flat_map(|compile| children(&compile.join("input"))) {
            let Ok(text) = fs::read_to_string(&file) else {
                continue;
            };
            let is_source = !text.contains('\0') && !text.contains("__amd_rocclr_");
            if is_source && programs.iter().all(|known| known.text != text) {
                programs.push(JitProgram {
                    name: name(&file).into(),
                    text,
                });
            }
        }
        programs.sort_by(|a, b| a.name.cmp(&b.name));
        programs
    }

    /// The option that leaves the making of one half's code to the link, or with `None` that of either half.
    pub fn option_for_code_at_link(&self, side: Option<CompileSide>) -> Option<&str> {
        let leaves_code = |option: &&String| {
            CODE_AT_LINK.iter().any(|&(stem, half)| {
                option.starts_with(stem) && side.is_none_or(|side| side == half)
            })
        };
        let mut options = self.units.iter().flat_map(|unit| &unit.options);
        options.find(leaves_code).map(String::as_str)
    }
}

impl Unit {
    /// What the compiler printed, the list of its passes included. An optimiser that ran by itself has a log of its own.
    pub fn log(&self) -> String {
        self.text("log")
    }

    pub fn optimiser_log(&self) -> String {
        self.text("optimiser-log")
    }

    /// The part in which a split compile failed.
    pub fn failed_part(&self) -> Option<Part> {
        self.text("failed").parse().ok()
    }

    /// What its source holds. That is empty if the build has removed it, or compiled it outside the checkout.
    pub fn source_text(&self) -> String {
        let mut tops = self.folder.ancestors();
        tops.find_map(|top| field(top, &self.name))
            .unwrap_or_default()
    }

    /// Its object, which only a build with no rule for single units keeps.
    pub fn object(&self) -> Vec<u8> {
        fs::read(self.record.join("object")).unwrap_or_default()
    }

    /// Of an inspected unit, the IR of one half, with the lines of its functions.
    pub fn located_ir(&self, side: CompileSide) -> String {
        self.text(&format!("{side}.ll"))
    }

    /// Of an inspected unit, the list of its LLVM's options with their descriptions.
    pub fn options_help(&self) -> String {
        self.text("options-help")
    }

    /// Of an inspected unit, the list of its LLVM's options with their values.
    pub fn options_values(&self) -> String {
        self.text("options-values")
    }

    fn text(&self, name: &str) -> String {
        field(&self.record, name).unwrap_or_default()
    }
}

impl Link {
    /// What the linker printed, the list of its passes included.
    pub fn log(&self) -> String {
        field(&self.record, "log").unwrap_or_default()
    }

    /// Whether it was given a unit itself, and not by way of a library.
    pub fn names(&self, unit: &Unit) -> bool {
        unit.output == self.output
            || self
                .words
                .iter()
                .any(|word| tidy(&self.folder.join(word)) == unit.output)
    }
}
