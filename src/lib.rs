//! gpubisect finds the ROCm release or the commit at which a HIP test began to fail.
//!
//! The interface is the command line, its JSON and its database views. The library is only the
//! program's body: [`main`].

mod cli;
mod codeobj;
mod compare;
mod engine;
mod exec;
mod formats;
mod model;
mod os;
mod report;
mod rocm;
mod search;
mod signature;
mod store;
mod suite;
mod vcs;

pub use cli::main;
