//! What outputs of one file and of a folder have in common.

use std::fs::File;
use std::io::Read;

use camino::Utf8Path;
use camino_tempfile::Utf8TempDir;

use crate::model::{Error, OrUnfit, Result, digest};

/// The names of drafts, and of the lists of what was written, begin with this.
pub const OUR_PREFIX: &str = ".gpubisect-";

/// A hidden folder on the same file system as `folder`, which need not exist yet. It goes when dropped.
pub fn draft_for(folder: &Utf8Path) -> Result<Utf8TempDir> {
    let nearest = folder.ancestors().find(|above| above.exists());
    camino_tempfile::Builder::new()
        .prefix(&format!("{OUR_PREFIX}draft-"))
        .tempdir_in(nearest.unwrap_or(folder))
        .map_err(|cause| {
            Error::input(format!("cannot write in {folder}: {}", cause.kind()))
                .hint("name another place")
        })
}

pub fn not_ours(path: &Utf8Path, noun: &str) -> Error {
    Error::input(format!(
        "{path} is there already, and is not {noun} as gpubisect wrote it"
    ))
    .hint("name another place, or remove it yourself")
}

/// The first bytes of a file, by which its form is recognised.
pub fn start_of(file: &Utf8Path) -> Result<String> {
    let mut start = Vec::new();
    File::open(file)
        .and_then(|opened| opened.take(512).read_to_end(&mut start))
        .or_unfit("read", file)?;
    Ok(String::from_utf8_lossy(&start).into_owned())
}

/// A last line that has the digest of all the text before it. It shows whether the user has edited
/// an output that is one file, and so has no list of digests.
#[derive(Clone, Copy)]
pub struct Seal {
    /// How a comment begins and ends in the file's format.
    pub comment_start: &'static str,
    pub comment_end: &'static str,
}

impl Seal {
    fn line_start(self) -> String {
        format!("{} written by gpubisect: ", self.comment_start)
    }

    pub fn put_on(self, text: &str) -> String {
        format!(
            "{text}{}{}{}\n",
            self.line_start(),
            digest(&text),
            self.comment_end
        )
    }

    /// Whether a file has a seal that no longer fits it. Earlier releases put none on.
    pub fn is_broken(self, file: &Utf8Path) -> Result<bool> {
        let bytes = std::fs::read(file).or_unfit("read", file)?;
        let text = String::from_utf8_lossy(&bytes);
        let seal = text.rfind(&self.line_start());
        Ok(seal.is_some_and(|start| self.put_on(&text[..start]) != text))
    }
}
