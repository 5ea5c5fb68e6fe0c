//! The real binary, on pretend installs. These need only git and a C compiler.
#![allow(clippy::unwrap_used)]

mod apart;
mod axes;
mod axis_hunts;
mod bundles;
mod checkouts;
mod commits;
#[path = "../common/mod.rs"]
mod common;
mod compatibility;
mod current;
mod decoys;
mod devices;
mod docs;
mod emulator;
mod evidence;
mod experiments;
mod faults;
mod fetching;
mod format_2;
mod gate;
mod hunts;
mod installs;
mod json;
mod known;
mod layouts;
mod metrics;
mod neighbours;
mod nightly;
mod outputs;
mod projects;
mod reading;
mod references;
mod releases;
mod results;
mod running;
mod scenarios;
mod secrets;
mod site;
mod snapshots;
mod structure;
mod why;
mod work_folder;
