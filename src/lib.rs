//! gpubisect finds the ROCm release or the commit at which a HIP test began to fail.
//!
//! The interface is the command line, its JSON and its database views. The library is only the
//! program's body: [`main`].

mod axes;
mod bisect;
mod cli;
mod cmake;
mod codeobj;
mod compare;
mod engine;
mod evaluate;
mod exec;
mod formats;
mod import;
mod model;
mod nightly;
mod os;
mod packages;
mod project;
mod query;
mod report;
mod reproducer;
mod rocm;
mod search;
mod secrets;
mod signature;
mod store;
mod suite;
mod toolchain;
mod tree;
mod vcs;
mod why;
mod workdir;
mod workspace;

pub use cli::main;
