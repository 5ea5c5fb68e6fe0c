//! The real binary under real Slurm, cron and Podman, which need root. See `scripts/test --all`.
#![allow(clippy::unwrap_used, clippy::expect_used)]

#[path = "../common/mod.rs"]
mod common;
mod cron;
mod images;
mod podman;
mod site;
mod slurm;
