//! Trees. A tree is a checkout of the source, together with what was built in it.

mod folder;
pub mod installed;
pub mod source;
mod step;

pub use folder::{CHECKOUT, Installer, REMOVED_IN_USE, State, Tree, listed_headers};
pub use step::BuildStep;
