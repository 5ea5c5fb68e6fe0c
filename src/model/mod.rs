//! The product's words, as types.

mod attempt;
mod bisection;
mod change;
mod digest;
mod error;
mod finding;
mod outcome;
mod process;
pub mod stats;
mod test;
pub mod text;
mod version;

pub use attempt::{Attempt, Better, Context, Kernel, Measure, NONE, RESOURCES, Run};
pub use bisection::{Bisection, Inside, Mark, Marked, Request, Selection, State, Threshold};
pub use change::{Change, Happened};
pub use digest::{digest, short_key};
pub use error::{Error, ErrorKind, OrUnfit, Result};
pub use finding::{Axis, Blame, Finding, LaterStep, ProbeRow, Shift, Side, Verdict};
pub use outcome::{Failure, Kind, Outcome, Said};
pub use process::{Capture, Device, Ending, EnvChanges, Machine, USUAL_ARCH, base_arch, is_nvidia};
pub use test::{
    Action, Collection, EVERYWHERE, Framework, MetricRule, Needs, Recipe, SignatureRule, Targets, Test,
    is_placeholder, requirement,
};
pub use version::Version;

/// Declares an enum whose variants have one fixed name in JSON, SQL, YAML and the terminal.
macro_rules! words {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $word:literal,)+ }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[derive(strum::Display, strum::EnumString, strum::IntoStaticStr, strum::VariantArray, strum::VariantNames)]
        pub enum $name {
            $($(#[$doc])* #[serde(rename = $word)] #[strum(serialize = $word)] $variant,)+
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
