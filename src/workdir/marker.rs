//! The file that says that a folder is ours.

use camino::Utf8Path;

use crate::model::Result;
use crate::os::files::write;

const MARKER: &str = ".gpubisect-owned";
const TEXT: &str = "gpubisect made this folder, and deletes what it no longer needs in it. \
                    Keep nothing of your own here.\n";

pub fn is_marked(folder: &Utf8Path) -> bool {
    folder.join(MARKER).is_file()
}

/// Marks a folder as ours, and creates it if it is missing. The caller knows that it is not the user's.
pub fn mark(folder: &Utf8Path) -> Result<()> {
    if is_marked(folder) {
        return Ok(());
    }
    write(&folder.join(MARKER), TEXT)
}
