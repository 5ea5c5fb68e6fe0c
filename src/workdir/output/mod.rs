//! The one rule for every file or folder that the user names as an output.
//!
//! An output is *claimed* before any work is done. The claim is refused if writing would replace
//! anything that gpubisect did not write in the same form. The output is then made as a draft beside
//! its place, and moved there only once it is whole.

mod file;
mod folder;
mod place;

pub use file::{FileForm, OutputFile};
pub use folder::{Draft, FolderForm, OutputFolder};
pub use place::{Seal, start_of};
