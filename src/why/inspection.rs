//! What the bad release's compiler tells of the first guilty unit: where its functions are, and which options it has.

use super::ir::{Place, place_of};
use super::jit::jit_programs;
use super::llvm_options::LlvmOptions;
use super::recordings::{recorded, through_shim};
use super::stop::Staged;
use super::subject::Subject;
use crate::bisect::Prober;
use crate::codeobj::readable;
use crate::model::{CompileSide, Step};
use crate::os::files::tidy;
use crate::toolchain::shim::{JitProgram, Unit};

pub struct Inspection {
    pub options: LlvmOptions,
    /// `None` where the test compiles the code while it runs.
    unit: Option<Unit>,
    programs: Vec<JitProgram>,
}

impl Inspection {
    pub fn of(prober: &mut Prober, subject: &Subject) -> Staged<Self> {
        let name = &subject.culprits(Step::Unit)[0];
        let mut build = through_shim(subject.bad());
        if recorded(prober, subject, &build)?.unit(name).is_none() {
            return Ok(Self {
                options: LlvmOptions::default(),
                unit: None,
                programs: jit_programs(prober, subject)?,
            });
        }
        build.units.get_or_insert_default().inspected = Some(name.clone());
        let unit = recorded(prober, subject, &build)?.unit(name).cloned();
        let options = unit
            .as_ref()
            .map(|unit| LlvmOptions::read(&unit.options_help(), &unit.options_values()));
        Ok(Self {
            options: options.unwrap_or_default(),
            unit,
            programs: Vec::new(),
        })
    }

    /// Whether the test compiles the guilty code while it runs.
    pub fn is_of_jit(&self) -> bool {
        !self.programs.is_empty()
    }

    /// The file and the line at which a function is defined.
    pub fn source_of(&self, symbol: &str, side: Option<CompileSide>) -> Option<String> {
        let function = readable(symbol);
        let Some(unit) = &self.unit else {
            return self
                .programs
                .iter()
                .find_map(|program| first_mention(program, &function));
        };
        let mut sides = side
            .into_iter()
            .chain([CompileSide::Device, CompileSide::Host]);
        let place = sides.find_map(|side| {
            place_of(&unit.located_ir(side), |other| readable(other) == function)
        })?;
        match place {
            Place::InSource { file, line } => Some(format!("{}:{line}", tidy(&file))),
            Place::InIr { line } => unit
                .name
                .ends_with(".ll")
                .then(|| format!("{}:{line}", unit.name)),
        }
    }
}

/// The program's name and the line of a function's first mention in it. A function is declared before it is called,
/// so that is mostly its definition.
fn first_mention(program: &JitProgram, function: &str) -> Option<String> {
    let qualified = function.split(['(', '<']).next()?;
    let name = qualified.rsplit([' ', ':']).next()?;
    let mention = regex::Regex::new(&format!(r"\b{}\s*\(", regex::escape(name))).ok()?;
    let index = program
        .text
        .lines()
        .position(|line| mention.is_match(line))?;
    Some(format!("{}:{}", program.name, index + 1))
}
