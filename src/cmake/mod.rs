//! What CMake says of a configured build folder: its targets, its tests, the targets that a test needs, and the
//! files that those read.

mod codemodel;
mod command;
mod ctest_files;
mod language;
mod mentions;
mod needs;
mod reads;
mod text;

pub use codemodel::Codemodel;
pub use command::{CoreShare, build_command};
pub use ctest_files::DeclaredTests;
pub use mentions::unbuilt_file_named_by;
pub use needs::Needs;
pub use reads::files_read;
