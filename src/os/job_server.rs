//! A job server of GNU make's kind: a named pipe that holds one byte for each core that is free.

use std::fs::File;
use std::io::Write;

use camino::Utf8Path;
use rustix::fs::{CWD, Mode, mkfifoat};

use crate::model::{OrUnfit, Result};

/// It serves for as long as it is held.
pub struct JobServer {
    _pipe: File,
}

impl JobServer {
    /// Each build has one job without asking, so `free_cores` counts those beyond.
    pub fn open(path: &Utf8Path, free_cores: usize) -> Result<Self> {
        let open = || {
            mkfifoat(CWD, path.as_std_path(), Mode::RUSR | Mode::WUSR)?;
            let mut pipe = File::options().read(true).write(true).open(path)?;
            pipe.write_all(&vec![b'+'; free_cores])?;
            std::io::Result::Ok(pipe)
        };
        Ok(Self {
            _pipe: open().or_unfit("write", path)?,
        })
    }
}
