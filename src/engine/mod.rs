//! The only orchestration: runs, bisections, nights and the build cache. It prints nothing, and
//! tells what it is doing through events.

pub mod bisect;
mod built_in;
pub mod cache;
pub mod check;
pub mod doctor;
mod home;
pub mod import;
pub mod init;
mod installs;
mod isa;
mod lab;
pub mod nightly;
mod project;
pub mod query;
pub mod revisions;
mod source;
pub mod sweep;
pub mod transfer;
mod yaml;

pub use home::Home;
pub use lab::{Config, Execution, Lab, Options, work_as_batch_job};
pub use project::{Project, nearest};

use crate::model::Attempt;

pub enum Event<'a> {
    /// A stretch of work begins, with this many steps.
    Began(&'a str, usize),
    /// A build, a checkout or a fetch has ended.
    Step(String),
    /// An attempt is in the database.
    Recorded(&'a Attempt),
    Ended,
    Note(String),
    Warning(String),
}

pub type Events<'a> = &'a dyn Fn(Event);

fn new_uid() -> String {
    format!("{:032x}", fastrand::u128(..))
}
