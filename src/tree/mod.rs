//! Trees. A tree is a checkout of the source, together with what was built in it.

pub mod cache;
pub mod installed;
pub mod source;
mod step;

pub use cache::{State, Tree};
pub use step::BuildStep;
