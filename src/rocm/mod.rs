//! ROCm on this machine: finding installs, activating and mixing them, and the GPUs that are here.
//!
//! An *install* is one ROCm that can be used. A *prefix* is a folder such as `/opt/rocm`, and a *root* is a
//! whole file system with a ROCm in it. To *activate* an install is to work out the environment and the
//! sandbox in which it is the only ROCm that a command can find.

mod activate;
mod active;
mod boundary;
mod clang;
pub mod components;
pub mod debian;
mod declared;
mod discover;
mod emulator;
mod environment;
mod fingerprint;
mod homes;
mod install;
mod installs;
pub mod lacks;
mod layout;
mod locate;
mod machine;
mod mix;
mod modules;
mod names;
pub mod nvidia;
mod origins;
mod provenance;
pub mod published;
pub mod releases;
pub mod root_prefix;
mod sandbox;
pub mod settings;
mod steering;
pub mod support;

pub use activate::activate;
pub use active::Active;
pub use boundary::Boundary;
pub use clang::Clang;
pub use discover::Shelves;
pub use emulator::{Emulator, GETTING_THE_EMULATOR};
pub use install::{Fetch, Install, Location, Missing, in_the_way};
pub use installs::{GETTING_ONE, Installs};
pub use machine::{arch_or_usual, machine};
pub use mix::Mix;
pub use modules::ModuleSystem;
pub use names::END_OF_PATH;
pub use origins::Origins;
