//! The stages below a finding, from the release or the commit towards the cause.
//!
//! [`descent`] picks each stage from the finding alone, and gathers what the stage must know of the
//! installs. A stage is then a function of a prober and a [`subject`]. It keeps no state, and is resumed
//! by running it again over the stored attempts.

mod asking;
mod component;
mod declarations;
mod descent;
mod header_changes;
mod header_clues;
mod headers;
mod isolate;
mod origin;
mod pass;
mod rocm_commit;
mod sets;
mod sources;
mod stop;
mod subject;
mod submodule;
#[cfg(test)]
mod tests;
mod timeline;
mod trigger;
mod unit;
mod workaround;

pub use descent::{ask_why, pursue};
pub use origin::{GuiltyBuild, Origin, guilty_build, origin};
pub use pass::limit_flags;
pub use workaround::SANITIZER;
