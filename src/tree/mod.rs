//! Checkouts of the source, and what was built in them.

pub mod cache;
pub mod source;
