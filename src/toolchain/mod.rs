//! Makes toolchains ready for use. A *toolchain* is an install, with any overlays that a search lays on it.
//!
//! [`releases`] brings installs to this machine. An install with overlays is a *mix*. [`Toolchains`]
//! activates either, and the [`shim`] stands between a build and a toolchain's clang.

pub mod clang_options;
mod component_build;
mod mixes;
pub mod releases;
pub mod shim;
mod toolchains;

pub use toolchains::Toolchains;
