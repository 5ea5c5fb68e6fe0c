//! Brings ROCm's releases to this machine: those that AMD publishes, Debian's, and those for which the user
//! has given a `fetch` command.
//!
//! The [`Catalog`] knows what is published. The [`Stock`] is the folder of what was fetched. The
//! [`Installer`] chooses a source for each version that the user asks to keep.

mod activation;
mod catalog;
mod client;
mod installer;
mod stock;

pub use activation::{activate, exec};
pub use catalog::{Available, Catalog, Maker, Wanted, installs_for};
pub use installer::Installer;
pub use stock::Stock;
