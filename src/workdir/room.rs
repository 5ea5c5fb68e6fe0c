//! Tells a full disk, or a quota that is used up, from any other failure.

use std::io::{ErrorKind, Write};

use super::layout::{Shelf, WorkFolder};
use crate::model::Error;

/// A command that failed with less room than this left may have failed for lack of it.
const LEAST_ROOM: usize = 256 << 10;

/// The words in which a command says that it had no room.
pub fn complaint_of_no_room(log: &str) -> Option<&'static str> {
    ["No space left on device", "Disk quota exceeded"]
        .into_iter()
        .find(|words| log.contains(words))
}

/// Writes a trial file in the work folder, and gives the system's words if there is no room for it.
/// Only writing shows a quota, and on NFS only writing through to the server does.
pub fn lack_of_room(work: &WorkFolder) -> Option<String> {
    // Random bytes take their room even where the file system compresses.
    let mut bytes = vec![0; LEAST_ROOM];
    fastrand::fill(&mut bytes);
    let written = camino_tempfile::tempfile_in(work.shelf(Shelf::Scratch))
        .and_then(|mut file| file.write_all(&bytes).and_then(|()| file.sync_data()));
    let error = written.err()?;
    matches!(
        error.kind(),
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded
    )
    .then(|| error.to_string())
}

/// The error that stops a command. `what` ran out of room, and `why` has the system's words.
pub fn no_room(work: &WorkFolder, what: &str, why: &str) -> Error {
    Error::unfit(format!("{what} ran out of disk space: {why}"))
        .detail("nothing was concluded from that, and nothing of it is cached")
        .hint(format!(
            "make room, as with `gpubisect gc --builds 0`, or name another work folder than {} with --work-dir",
            work.top()
        ))
}
