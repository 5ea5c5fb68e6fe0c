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

    /// Of two things, the one that belongs to the toolchain under which a command in this role runs.
    pub(super) fn choose<T>(self, of_builder: T, of_runner: T) -> T {
        match self {
            Self::Build => of_builder,
            Self::Host | Self::Gpu => of_runner,
        }
    }
}
