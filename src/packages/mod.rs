//! Python's packages and environments.
//!
//! A *pin* is a package at one version, and an *environment* is a folder in which a list of pins is
//! installed. uv asks the index, resolves and installs. The [`Installer`] keeps what it has resolved, so
//! that one request always gives the same pins.

mod bundled;
mod copy;
mod environment;
mod failure;
mod frozen;
mod index;
mod installed;
mod installer;
mod interpreter;
mod origin;
mod requirement;
pub mod sentry;
mod uv;

pub use bundled::bundled_libraries;
pub use environment::PythonEnvironment;
pub use frozen::{read_frozen, settle_markers};
pub use installed::{Distribution, Distributions, distributions_in, read_distributions};
pub use installer::Installer;
pub use interpreter::foreign_python;
pub use origin::{Origin, llvm_of_triton};
pub use requirement::{Requirement, parse_version, requirement_lines};
pub use uv::{GETTING_UV, Uv, find_uv, unknown_package};
