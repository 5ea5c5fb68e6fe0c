//! The real binary, on pretend installs. These need only git and a C compiler.
#![allow(clippy::unwrap_used)]

mod commits;
#[path = "../common/mod.rs"]
mod common;
mod compatibility;
mod devices;
mod docs;
mod faults;
mod hunts;
mod installs;
mod metrics;
mod nightly;
mod releases;
mod results;
mod running;
mod snapshots;
