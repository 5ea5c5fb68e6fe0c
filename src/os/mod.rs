//! What the layers above need of the system: files, locks, helper programs, and the guard.

pub mod changes;
pub mod files;
pub mod guard;
pub mod helper;
pub mod job_server;
pub mod lock;
pub mod sha256;
pub mod stamp;
pub mod variables;
pub mod walk;
pub mod watch;

/// How many cores this process may use.
pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// A name that no other run, night or bisection has, in any database.
pub fn new_uid() -> String {
    format!("{:032x}", fastrand::u128(..))
}
