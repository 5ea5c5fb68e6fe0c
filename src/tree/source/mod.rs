//! What goes into a tree besides its commit. The user's files are copied aside once, at the start,
//! so that they may go on working while a hunt runs.

mod contents;
mod copier;
mod fixed;
mod layer;
mod litter;
mod named;
mod neighbours;
mod plan;
mod prefixes;
mod redirect;

pub use contents::Source;
pub use fixed::no_copy;
pub use litter::is_build_product;
pub use named::{BUILD_FILES, Named, Scope, commands};
pub use prefixes::Prefixes;
pub use redirect::Redirections;
