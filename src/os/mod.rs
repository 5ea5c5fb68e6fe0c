//! What the layers above need of the system: files, locks, helper programs, and the guard.

pub mod files;
pub mod guard;
pub mod helper;
pub mod inventory;
pub mod lock;
pub mod snapshot;
pub mod walk;

/// How many cores this process may use.
pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}
