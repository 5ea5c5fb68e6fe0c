//! The real binary on real components: ROCm 5.2.3 and 5.7.1, test frameworks, module systems,
//! uv, Apptainer and Chromium. `scripts/test` installs them, and a missing one fails its test.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod apt;
mod browser;
mod bundles;
mod causes;
mod ci;
mod cmake;
#[path = "../common/mod.rs"]
mod common;
mod disks;
mod frameworks;
mod packages;
mod rocm;
mod shim;
mod sites;
