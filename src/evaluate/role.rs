//! The role of a command, which decides its toolchain and what goes in front of it.

use crate::model::{Needs, Test};

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// It runs under the toolchain that builds.
    Build,
    /// It runs under the toolchain that runs, and has no use for a GPU.
    Host,
    /// It runs under the toolchain that runs, through the launcher or the emulator if there is one.
    Gpu,
}

impl Role {
    /// The role in which a test itself runs.
    pub fn of(test: &Test) -> Self {
        match test.recipe.needs {
            Some(Needs::Host | Needs::Build) => Self::Host,
            _ => Self::Gpu,
        }
    }
}
