//! Turns orders into evaluations, and records nothing.
//!
//! An *order* asks for some tests in one configuration. The [`preparer`] makes the configuration concrete, and
//! the order's tests are [`plan`]ned. The [`build`]er does the [`steps`] that they wait for, in cached trees.
//! The [`run`]ner runs them and has their output [`judge`]d. An *evaluation* is the attempt that comes of this,
//! with how far it can be trusted. The [`Evaluator`] drives it all.
//!
//! A few more words are used throughout. An *assignment* is an order whose configuration is prepared, and a
//! *wave* is the assignments that are built and run side by side. The *shared build* is the suite's `build` or
//! `cmake`, which serves all tests, and a test's *own build* is the `build` of its entry in the suite.

mod absences;
mod activation;
mod apart;
mod artifacts;
mod attempts;
mod branch;
mod build;
mod checkout;
mod clashes;
mod cmake_builds;
mod compile;
mod devices;
mod earlier_builds;
mod emulation;
mod environment;
mod evaluator;
mod expenses;
mod foreign;
mod gcc_commands;
mod hygiene;
mod incremental;
mod ingredients;
mod invocation;
mod judge;
mod keep_going;
mod keys;
mod listing;
mod one_install;
mod order;
mod output_check;
mod partial;
mod plan;
mod platform;
mod prepared;
mod preparer;
mod references;
mod role;
mod room;
mod run;
mod run_rules;
mod steps;
mod support_library;
mod tasks;
mod turns;
mod witnesses;

pub use artifacts::{kernels_in, read_artifact};
pub use compile::PRECOMPILE;
pub use earlier_builds::{EarlierBuilds, recording};
pub use evaluator::Evaluator;
pub use invocation::{Invocation, Rehearsal, STDERR_FILE, STDOUT_FILE, variables_in};
pub use judge::measure;
pub use order::{BUILD_TEST, Evaluation, Order, Wanted};
pub use prepared::Prepared;
pub use role::Role;
