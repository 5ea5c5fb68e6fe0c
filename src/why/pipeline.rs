//! The passes that make one unit's code under one release, and the way to limit them.
//!
//! LLVM numbers its optional passes as they run, and skips those past `-opt-bisect-limit`. Where the shim can
//! split a compile, the optimiser and the back end each have a counter of their own.

use std::collections::BTreeMap;

use super::asking::{Likeness, likeness, unlike_subject};
use super::recordings::{recorded, through_shim};
use super::stop::Staged;
use super::subject::Subject;
use crate::bisect::Prober;
use crate::formats::passes::{Pass, passes};
use crate::model::{CompilePhase, CompileSide, Configuration, End, Split, Step};
use crate::toolchain::shim::{Link, Recording, Tool};

/// The variables that add options to the compiles of hipRTC, and to those of any other caller of comgr.
pub const JIT_VARIABLES: [&str; 2] = [
    "HIPRTC_COMPILE_OPTIONS_APPEND",
    "AMD_COMGR_DRIVER_OPTIONS_APPEND",
];

/// LLVM's limit stays in force in the whole process, in which the HIP runtime may go on to compile kernels of its
/// own. With their passes skipped it deadlocks. The first variable has it read the second, which lifts the limit.
pub const SPARING_THE_RUNTIME: [(&str, &str); 2] = [
    ("GPU_DUMP_BLIT_KERNELS", "1"),
    (
        "AMD_OCL_BUILD_OPTIONS_APPEND",
        "-Wb,-opt-bisect-limit=2147483647 -Wb,-opt-bisect-verbose=0",
    ),
];

/// With this option, a back end says which passes it begins and ends.
pub const TRACING: &str = "-debug-pass=Executions";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Counter {
    Optimiser,
    /// It counts all that follows a split compile's optimiser, and every pass of a compile that is not split.
    BackEnd,
}

/// After how many optional passes each counter stops. With `None`, all run.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Limits {
    pub optimiser: Option<usize>,
    pub back_end: Option<usize>,
    /// Whether instruction selection, and all that follows it, runs whatever the back end's limit is.
    pub spares_selection: bool,
}

impl Limits {
    pub fn with(mut self, counter: Counter, limit: Option<usize>) -> Self {
        match counter {
            Counter::Optimiser => self.optimiser = limit,
            Counter::BackEnd => self.back_end = limit,
        }
        self
    }
}

/// The option that has LLVM list its passes, and skip those past a limit. With `None` it only lists them.
pub fn limit_option(limit: Option<usize>) -> String {
    let limit = limit.map_or("-1".into(), |limit| limit.to_string());
    format!("-opt-bisect-limit={limit}")
}

/// The flags that give an option to the LLVM that compiles one half, or both.
pub fn clang_flags(side: Option<CompileSide>, option: &str) -> Vec<String> {
    match side {
        Some(side) => vec![format!("-Xarch_{side}"), format!("-mllvm={option}")],
        None => vec!["-mllvm".into(), option.into()],
    }
}

/// The flags that give an option to the LLVM that runs in one half's link.
pub fn link_flags(side: CompileSide, option: &str) -> Vec<String> {
    match side {
        // With more partitions, several threads would count passes at once.
        CompileSide::Device => [
            "-Xoffload-linker",
            "--lto-partitions=1",
            "-Xoffload-linker",
            &format!("-mllvm={option}"),
        ]
        .map(String::from)
        .to_vec(),
        CompileSide::Host => vec![format!("-Wl,-plugin-opt={option}")],
    }
}

/// What runs the passes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Maker {
    /// clang, split into its parts.
    Split(CompileSide),
    /// clang's optimiser, and then the link.
    Linked(CompileSide),
    /// clang as it is. Before clang 17, and outside HIP, one limit holds for the whole compile.
    Whole(Option<CompileSide>),
    /// llc or opt.
    IrTool,
    /// comgr, which is given options through this variable.
    Jit(&'static str),
}

impl Maker {
    /// The ways to reach one half of a unit, the best first.
    pub fn of(seen: &Recording, unit: &str, side: Option<CompileSide>) -> Vec<Self> {
        match (seen.unit(unit).map(|unit| unit.tool), side) {
            (Some(Tool::Clang), Some(side))
                if seen.option_for_code_at_link(Some(side)).is_some() =>
            {
                vec![Self::Linked(side)]
            }
            (Some(Tool::Clang), Some(side)) => vec![Self::Split(side), Self::Whole(Some(side))],
            (Some(Tool::Clang), None) => vec![Self::Whole(None)],
            (Some(Tool::Llc | Tool::Opt), Some(CompileSide::Device)) => vec![Self::IrTool],
            (None, Some(CompileSide::Device)) => JIT_VARIABLES.map(Self::Jit).to_vec(),
            _ => Vec::new(),
        }
    }

    pub fn side(self) -> Option<CompileSide> {
        match self {
            Self::Split(side) | Self::Linked(side) => Some(side),
            Self::Whole(side) => side,
            Self::IrTool | Self::Jit(_) => Some(CompileSide::Device),
        }
    }

    pub fn has_two_counters(self) -> bool {
        matches!(self, Self::Split(_) | Self::Linked(_))
    }

    pub fn phase(self, counter: Counter) -> CompilePhase {
        match (self, counter) {
            (Self::Jit(_), _) => CompilePhase::Jit,
            (Self::Linked(_), Counter::BackEnd) => CompilePhase::Link,
            _ => CompilePhase::Compile,
        }
    }
}

/// The variables with which a JIT gets some more flags while the test runs.
pub fn jit_variables(variable: &str, flags: &[String]) -> BTreeMap<String, String> {
    BTreeMap::from([(variable.to_string(), flags.join(" "))])
}

#[derive(Clone)]
pub struct Pipeline {
    /// The release that it is of.
    pub end: End,
    pub unit: String,
    pub maker: Maker,
    /// That release's build, with no limit.
    pub build: Configuration,
}

/// A pipeline that can be searched, or why there is none.
pub enum Reach {
    Reached(Box<Pipeline>),
    /// Listing the passes changes what the test does, as this says.
    Disturbed(String),
    NoPasses,
}

impl Pipeline {
    /// The pipeline of one half of the first guilty unit. Its control is the limit that lets every pass run.
    pub fn reach(
        prober: &mut Prober,
        subject: &Subject,
        end: End,
        side: Option<CompileSide>,
    ) -> Staged<Reach> {
        let unit = &subject.culprits(Step::Unit)[0];
        let release = subject.at(end);
        let seen = recorded(prober, subject, &through_shim(release))?;
        let build = build_with_one_culprit(prober, subject, end, &seen)?;
        let mut reach = Reach::NoPasses;
        for maker in Maker::of(&seen, unit, side) {
            let pipeline = Self {
                end,
                unit: unit.clone(),
                maker,
                build: build.clone(),
            };
            // A half with no function, as in a program with no kernel, has nothing to search.
            let mut has_function = |counter| -> Staged<bool> {
                let passes = pipeline.passes(prober, subject, Limits::default(), counter)?;
                Ok(passes.iter().any(|pass| pass.function.is_some()))
            };
            if !has_function(Counter::Optimiser)? && !has_function(Counter::BackEnd)? {
                continue;
            }
            let unlimited = pipeline.limited(Limits::default());
            let unlike = if subject.is_older(end) {
                unlike_subject(prober, subject, unlimited, subject.after.clone())?
            } else {
                unlike_subject(prober, subject, subject.before.clone(), unlimited)?
            };
            match unlike {
                None => return Ok(Reach::Reached(Box::new(pipeline))),
                Some(why) => reach = Reach::Disturbed(why),
            }
        }
        Ok(reach)
    }

    /// The build in which each counter lists its passes, and stops at its limit.
    pub fn limited(&self, limits: Limits) -> Configuration {
        let mut build = self.with_options(
            &limit_option(limits.optimiser),
            &limit_option(limits.back_end),
        );
        let rules = build.units.get_or_insert_default();
        if let Some(split) = &mut rules.split {
            split.spares_selection = limits.spares_selection;
        }
        // Where only the link is limited, the unit's object can be used again.
        if matches!(self.maker, Maker::Linked(_))
            && limits.optimiser.is_none()
            && limits.back_end.is_some()
        {
            rules.split = None;
        }
        build
    }

    /// The build in which the optimiser lists its passes, and the back end says which it begins and ends.
    pub fn traced(&self) -> Configuration {
        self.with_options(&limit_option(None), TRACING)
    }

    /// The build in which the optimiser lists its passes, and stops at the first that leaves invalid IR.
    pub fn verified(&self) -> Configuration {
        let mut build = self.limited(Limits::default());
        let flags = ["-Xclang", "-llvm-verify-each"].map(String::from);
        let rules = build.units.get_or_insert_default();
        rules.flags.insert(self.unit.clone(), flags.to_vec());
        build
    }

    /// The build that gives one option to the optimiser's LLVM and another to the back end's. A maker that has only
    /// one counter gets only the second.
    fn with_options(&self, optimiser: &str, back_end: &str) -> Configuration {
        let mut build = self.build.clone();
        let rules = build.units.get_or_insert_default();
        let unit = self.unit.clone();
        let split = |side| Split {
            optimiser_options: vec![optimiser.into()],
            ..Split::new(std::slice::from_ref(&unit), side)
        };
        match self.maker {
            Maker::Split(side) => {
                rules.split = Some(Split {
                    back_end_options: vec![back_end.into()],
                    ..split(side)
                });
            }
            Maker::Linked(side) => {
                rules.split = Some(split(side));
                rules.link_flags = link_flags(side, back_end);
            }
            Maker::Whole(side) => rules.flags.extend([(unit, clang_flags(side, back_end))]),
            Maker::IrTool => rules.flags.extend([(unit, vec![back_end.into()])]),
            Maker::Jit(variable) => {
                let mut variables = jit_variables(variable, &clang_flags(None, back_end));
                variables
                    .extend(SPARING_THE_RUNTIME.map(|(name, value)| (name.into(), value.into())));
                rules.jit = Some(variables);
            }
        }
        build
    }

    /// The passes that one counter sees under some limits.
    pub fn passes(
        &self,
        prober: &mut Prober,
        subject: &Subject,
        limits: Limits,
        counter: Counter,
    ) -> Staged<Vec<Pass>> {
        let seen = recorded(prober, subject, &self.limited(limits))?;
        Ok(passes(&self.log(&seen, counter)).collect())
    }

    /// What was printed while one counter's passes ran.
    pub fn log(&self, seen: &Recording, counter: Counter) -> String {
        let unit = seen.unit(&self.unit);
        let log = match (self.maker, counter) {
            (_, Counter::Optimiser) => unit.map(|unit| unit.optimiser_log()),
            (Maker::Jit(_), _) => Some(seen.jit_log()),
            (Maker::Linked(_), _) => {
                // A unit may come by way of a library, and then the link that did the most work is taken.
                let rank = |link: &&Link| {
                    (
                        link.has_failed,
                        unit.is_some_and(|unit| link.names(unit)),
                        link.log().len(),
                    )
                };
                seen.links.iter().max_by_key(rank).map(Link::log)
            }
            _ => unit.map(|unit| unit.log()),
        };
        log.unwrap_or_default()
    }
}

/// One release's build, for the search of the first guilty unit's passes. The other guilty units would bring the
/// failure about whatever limit the first has. So the good release's objects are taken for them, provided that the
/// test still fails then.
fn build_with_one_culprit(
    prober: &mut Prober,
    subject: &Subject,
    end: End,
    seen: &Recording,
) -> Staged<Configuration> {
    let release = subject.at(end);
    let whole = through_shim(release);
    let others = &subject.culprits(Step::Unit)[1..];
    let can_borrow = others.iter().all(|unit| seen.unit(unit).is_some())
        && seen.option_for_code_at_link(None).is_none();
    if end == End::Good || others.is_empty() || !can_borrow {
        return Ok(whole);
    }
    let good = subject.good();
    recorded(prober, subject, &through_shim(good))?;
    let mut alone = whole.clone();
    let rules = alone.units.get_or_insert_default();
    rules.borrowed = others.to_vec();
    rules.lender = Some(good.toolchain.clone());
    Ok(match likeness(prober, subject, alone.clone())? {
        Likeness::Bad => alone,
        _ => whole,
    })
}
