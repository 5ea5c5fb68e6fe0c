//! Looks for the narrowest flag on the guilty units that makes the real test behave under the newer
//! release, and for signs that the fault is in the user's own code.

use super::asking::{Likeness, likeness};
use super::llvm_options::LlvmOptions;
use super::pipeline::{Maker, jit_variables};
use super::recordings::{recorded, through_shim};
use super::stop::{Staged, Stop};
use super::subject::Subject;
use crate::bisect::Prober;
use crate::evaluate::Order;
use crate::model::{CompilePhase, Configuration, End, PassDetails, Step, Workaround};

/// At most so many settings of the guilty pass's own options are tried.
const MOST_SETTINGS: usize = 12;
/// Each of these gives a meaning to code that has none in C++. They are tried first, since a cure by one of them
/// points at the user's code.
const AGAINST_UNDEFINED_BEHAVIOUR: [&str; 5] = [
    "-fno-strict-aliasing",
    "-fwrapv",
    "-fno-delete-null-pointer-checks",
    "-fno-finite-loops",
    "-ftrivial-auto-var-init=zero",
];
/// Each of these turns off one kind of optimisation. They go from the narrowest to the widest.
const AGAINST_OPTIMISATIONS: [&str; 5] = [
    "-ffp-contract=off",
    "-fno-slp-vectorize",
    "-fno-vectorize",
    "-fno-unroll-loops",
    "-fno-inline-functions",
];
const LEVELS: [&str; 3] = ["-O2", "-O1", "-O0"];
/// These move the code about without giving it a meaning. A compiler's bug may hide behind any such change.
const UNRELATED: [&str; 2] = ["-ffp-contract=off", "-fno-unroll-loops"];
/// With these, host code traps on undefined behaviour, and needs no sanitizer's library.
pub const SANITIZER: [&str; 4] = [
    "-Xarch_host",
    "-fsanitize=undefined",
    "-Xarch_host",
    "-fsanitize-trap=undefined",
];

/// A configuration in which some units have further flags.
fn with_flags(
    mut configuration: Configuration,
    units: &[String],
    flags: &[String],
) -> Configuration {
    let rules = configuration.units.get_or_insert_default();
    rules
        .flags
        .extend(units.iter().map(|unit| (unit.clone(), flags.to_vec())));
    configuration
}

/// Whether the sanitizer stops the test under the older release, where it otherwise passes.
pub fn sanitizer_objects(prober: &mut Prober, subject: &Subject) -> Staged<bool> {
    if subject.is_of_build() || subject.finding.metric.is_some() {
        return Ok(false);
    }
    let plain = through_shim(&subject.before);
    recorded(prober, subject, &plain)?;
    if !prober.lab.budget_left().allows_a_build() {
        return Err(Stop::OutOfBudget);
    }
    let sanitized = with_flags(
        plain,
        &subject.culprits(Step::Unit)[..1],
        &SANITIZER.map(String::from),
    );
    let evaluations = prober
        .lab
        .evaluate(vec![Order::single(sanitized, &subject.test)])?;
    let has_trapped =
        |signature: &str| signature.contains("SIGILL") || signature.contains("SIGTRAP");
    Ok(evaluations
        .iter()
        .any(|evaluation| evaluation.attempt.signature().is_some_and(has_trapped)))
}

/// What is known of the fault that a workaround is sought for.
pub struct Fault<'p> {
    pub maker: Option<Maker>,
    pub pass: Option<&'p str>,
    /// The mangled name of the function that the pass works on.
    pub symbol: Option<&'p str>,
    pub details: &'p PassDetails,
    pub options: &'p LlvmOptions,
}

impl Fault<'_> {
    /// The bad release's build, with flags wherever the guilty code is made.
    fn build_with(&self, subject: &Subject, flags: &[String]) -> Configuration {
        let mut build = through_shim(subject.bad());
        let rules = build.units.get_or_insert_default();
        if let Some(Maker::Jit(variable)) = self.maker {
            rules.jit = Some(jit_variables(variable, flags));
            return build;
        }
        if self.details.phase == Some(CompilePhase::Link) {
            rules.link_flags = flags.to_vec();
        }
        with_flags(build, subject.culprits(Step::Unit), flags)
    }

    /// The words that give options to LLVM.
    fn for_llvm(&self, options: &[String]) -> Vec<String> {
        if self.maker == Some(Maker::IrTool) {
            return options.to_vec();
        }
        let pairs = options
            .iter()
            .map(|option| ["-mllvm".to_string(), option.clone()]);
        pairs.flatten().collect()
    }

    /// What follows from the guilty pass: its own options, turning it off, and an attribute on its function.
    fn derived_from_pass(&self) -> Vec<Vec<String>> {
        let Some(pass) = self.pass else {
            return Vec::new();
        };
        let does_harm = self.details.found_under == Some(End::Bad);
        let mut settings = self.options.settings_of(pass);
        settings.retain(|setting| does_harm || !setting.contains("disable"));
        settings.truncate(MOST_SETTINGS);
        if does_harm && self.options.has("opt-disable") {
            settings.push(format!("-opt-disable={pass}"));
        }
        let mut choices: Vec<Vec<String>> =
            settings.into_iter().map(|setting| vec![setting]).collect();
        // llc gives no attribute to a function.
        if does_harm
            && self.maker != Some(Maker::IrTool)
            && let Some(symbol) = self.symbol
        {
            let attribute = |name: &str| format!("-force-attribute={symbol}:{name}");
            choices.push(vec![attribute("noinline")]);
            choices.push(vec![attribute("noinline"), attribute("optnone")]);
        }
        choices
            .iter()
            .map(|options| self.for_llvm(options))
            .collect()
    }

    fn general_flags(&self) -> Vec<Vec<String>> {
        let is_clang = self.maker != Some(Maker::IrTool);
        let mut choices = Vec::new();
        if is_clang {
            choices.extend(AGAINST_OPTIMISATIONS.map(|flag| vec![flag.to_string()]));
        }
        for level in LEVELS {
            let mut flags = Vec::new();
            if let Some(Maker::Split(side) | Maker::Whole(Some(side))) = self.maker {
                flags.push(format!("-Xarch_{side}"));
            }
            flags.push(level.into());
            choices.push(flags);
        }
        choices
    }
}

/// The first flags with which the bad release behaves as the good one. `None` if none of those that are tried does
/// that.
pub fn find_workaround(
    prober: &mut Prober,
    subject: &Subject,
    fault: &Fault,
) -> Staged<Option<Workaround>> {
    let mut under = |flags: &[String]| likeness(prober, subject, fault.build_with(subject, flags));
    // What is wrong in the code cannot explain a failure of the compiler, or a metric.
    let is_compilers_failure = subject.finding.kind.is_some_and(|kind| kind.is_of_build());
    if !is_compilers_failure
        && subject.finding.metric.is_none()
        && fault.maker != Some(Maker::IrTool)
    {
        for flag in AGAINST_UNDEFINED_BEHAVIOUR {
            let flags = vec![flag.to_string()];
            if under(&flags)? != Likeness::Good {
                continue;
            }
            let suggests_undefined_behaviour =
                under(&UNRELATED.map(String::from))? == Likeness::Bad;
            return Ok(Some(Workaround {
                flags,
                suggests_undefined_behaviour,
            }));
        }
    }
    for flags in [fault.derived_from_pass(), fault.general_flags()].concat() {
        if under(&flags)? == Likeness::Good {
            return Ok(Some(Workaround {
                flags,
                suggests_undefined_behaviour: false,
            }));
        }
    }
    Ok(None)
}
