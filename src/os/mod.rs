//! What the layers above need of the system: files, locks, helper programs, and the guard.

pub mod files;
pub mod guard;
pub mod helper;
pub mod lock;
pub mod snapshot;
