//! The product's words, as types. Every other module uses these, and they use only `secrets`.

mod attempt;
mod axis;
mod axis_values;
mod bisection;
mod branch;
mod capture;
mod cause;
mod change;
mod comparison;
mod configuration;
mod digest;
mod doubts;
mod error;
mod event;
mod execution;
mod finding;
mod finding_json;
#[cfg(test)]
pub mod fuzz;
mod kernel;
mod known;
mod launches;
mod outcome;
mod packages;
mod probe_row;
mod process;
mod proof;
mod request;
mod run_rules;
mod scalar;
mod selector;
pub mod stats;
mod test;
pub mod text;
mod toolchain;
mod unit_rules;
pub mod values;
mod version;

pub use attempt::{Attempt, CommitSpan, Conditions, Measure, Run, Ticket};
pub use axis::Axis;
pub use axis_values::{
    ALL_VALUES, AxisCommit, AxisSetting, AxisValues, ValueOrder, axis_variable, check_axis_name,
    describe_axes, short_value,
};
pub use bisection::{Bisection, Mark, Marked, Phase, State};
pub use branch::{BranchPlace, OnBranch};
pub use capture::{Capture, Keep};
pub use cause::{
    Cause, Commits, CompilePhase, CompileSide, Details, End, Found, Part, PassDetails, Step,
    Suspect, Workaround,
};
pub use change::{Change, Happened};
pub use comparison::{Comparison, NOT_COMPARED, Reference, References, Tolerance};
pub use configuration::{Configuration, NONE, Pin, Platform};
pub use digest::{digest, short_key};
pub use doubts::Doubts;
pub use error::{Error, ErrorKind, OrUnfit, Result};
pub use event::{Event, Events};
pub use execution::{Execution, Executor, SlurmSettings};
pub use finding::{Blame, Boundary, Conclusion, Finding, LaterStep, Side};
pub use kernel::{Better, Kernel, RESOURCES, Shift, without_parameters, without_version_tags};
pub use known::{KnownIssue, KnownIssues, utc_day};
pub use launches::{KernelUse, LaunchDetails, Launched, Launches, Mishap, Unfinished};
pub use outcome::{Failure, GONE, Kind, Outcome, Said, is_alike};
pub use packages::{
    ENVIRONMENT_AXIS, Frozen, IMAGE_AXIS, IMAGE_PREFIX, ImpliedAxes, ImpliedImages, ImpliedPackage,
    PIP_PREFIX, PackageMix, PackageSource, PinnedSides, Pins, TagOrder,
};
pub use probe_row::{ProbeRow, Transition};
pub use process::{Device, Ending, EnvChanges, Machine, USUAL_ARCH, base_arch, is_nvidia, runs_on};
pub use proof::{Proof, TakenBack, Verdict};
pub use request::{
    BareCommand, Descent, Ends, Goal, Request, Rigor, Selection, SubmoduleRange, SuiteSource,
    Threshold,
};
pub use run_rules::{PRELOAD, RunRules};
pub use scalar::Scalar;
pub use selector::{ReleaseSelector, ReleaseTerm};
pub use test::{
    Action, BUILD_TEST, Collection, EVERYWHERE, Framework, MetricRule, Needs, Recipe,
    SignatureRule, Targets, Test, is_placeholder, requirement,
};
pub use toolchain::{Overlay, Revision, Toolchain};
pub use unit_rules::{Split, UnitRules};
pub use version::Version;

/// Declares an enum whose variants have one fixed name in JSON, SQL, YAML and the terminal. A name is read in
/// any letter case.
macro_rules! words {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $word:literal,)+ }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[derive(serde::Serialize, schemars::JsonSchema)]
        #[derive(strum::Display, strum::EnumString, strum::IntoStaticStr, strum::VariantArray, strum::VariantNames)]
        #[strum(ascii_case_insensitive)]
        pub enum $name {
            $($(#[$doc])* #[serde(rename = $word)] #[strum(serialize = $word)] $variant,)+
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
                let word = <String as serde::Deserialize>::deserialize(deserializer)?;
                word.parse().map_err(|_| serde::de::Error::unknown_variant(&word, &[$($word),+]))
            }
        }

        impl $name {
            #[allow(dead_code)]
            pub fn word(self) -> &'static str {
                self.into()
            }
        }
    };
}
pub(crate) use words;
