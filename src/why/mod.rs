//! The stages below a finding, from the release or the commit towards the cause.
//!
//! [`descent`] picks each stage from the finding alone, and gathers what the stage must know of the
//! installs. A stage is then a function of a prober and a [`subject`]. It keeps no state, and is resumed
//! by running it again over the stored attempts.

mod asking;
mod code_objects;
mod component;
mod component_differences;
mod declarations;
mod descent;
mod failing_pass;
mod failing_units;
mod guilty_build;
mod guilty_kernel;
mod header_changes;
mod header_clues;
mod headers;
mod inspection;
mod ir;
mod isolate;
mod jit;
mod launch;
mod launch_reading;
mod limit_line;
mod llvm_options;
mod origin;
mod package_origin;
mod packages;
mod parts;
mod pass;
mod pass_search;
mod pipeline;
mod recordings;
mod rocm_commit;
mod running;
#[cfg(test)]
mod running_tests;
mod sets;
mod setting;
mod sources;
mod stop;
mod subject;
mod submodule;
mod suspects;
#[cfg(test)]
mod tests;
mod timeline;
mod trigger;
mod unit;
mod workaround;

pub use descent::{ask_why, pursue};
pub use guilty_build::{GuiltyBuild, MOST_RUNS_OF_A_FLAKE, guilty_build};
pub use origin::{Origin, origin};
pub use package_origin::{PackageOrigin, package_origin};
pub use pipeline::{JIT_VARIABLES, SPARING_THE_RUNTIME, clang_flags, limit_option, link_flags};
pub use workaround::SANITIZER;
