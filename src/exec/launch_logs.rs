//! The folder in which the runtime writes a log for each process of a run.

use std::fs::File;
use std::io::BufReader;
use std::time::SystemTime;

use camino::Utf8Path;

use crate::formats::each_line;
use crate::formats::launch_log::LaunchTally;
use crate::model::{Launches, Result};
use crate::os::files::{children, create_folder};
use crate::workdir::remove;

/// Makes the folder, with nothing in it that a killed run has left.
pub fn prepare(folder: &Utf8Path) -> Result<()> {
    remove(folder)?;
    create_folder(folder)
}

/// Reads the logs of a run that has just ended, and removes them. `None` if one cannot be read to its end.
pub fn collect(folder: &Utf8Path) -> Option<Launches> {
    let launches = tally(folder, SystemTime::now());
    let _ = remove(folder);
    launches
}

fn tally(folder: &Utf8Path, ended: SystemTime) -> Option<Launches> {
    let mut tally = LaunchTally::default();
    for path in children(folder) {
        let file = File::open(path).ok()?;
        let last_written = file.metadata().and_then(|about| about.modified()).ok()?;
        let read = |line: &str| {
            tally.read(line);
            Ok(())
        };
        each_line(BufReader::new(file), read).ok()?;
        let silence = ended.duration_since(last_written).unwrap_or_default();
        tally.end_process(silence.as_micros() as u64);
    }
    Some(tally.finish())
}
