//! The folders that gpubisect owns, and the only code that deletes or renames a file.
//!
//! A folder is ours if it holds our marker. There are two: the *work folder*, which has checkouts and
//! builds, and the folder of fetched releases. The work folder is divided into *shelves*. A process
//! that works in it holds a *lease*, which keeps others from trimming what it uses.

mod clearing;
mod drafts;
mod layout;
mod lease;
mod marker;
pub mod output;
mod removal;
mod room;
mod snapshot;
mod trim;

pub use clearing::{clear_output, make_way_for};
pub use drafts::{publish, replace, scratch_folder};
pub use layout::{Shelf, WorkFolder};
pub use lease::Lease;
pub use marker::mark;
pub use removal::{HALF_REMOVED, remove, remove_if_empty, remove_whole, rename};
pub use room::{complaint_of_no_room, lack_of_room, no_room};
pub use snapshot::Snapshot;
pub use trim::{Trimmed, size_of, trim};
