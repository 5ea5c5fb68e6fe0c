//! Reads the files of a build folder as text.

use camino::Utf8Path;

/// The text of a file, in which bytes that are not UTF-8 are replaced. It is empty if the file cannot be read.
pub fn text_of(file: &Utf8Path) -> String {
    String::from_utf8_lossy(&std::fs::read(file).unwrap_or_default()).into_owned()
}
