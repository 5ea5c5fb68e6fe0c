//! Tells whether a file that a compiler or the loader opened is the one that a mix holds.

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Origins {
    /// The folder of the mix.
    pub(super) mix: Utf8PathBuf,
    /// The folders of the installs that it was mixed from.
    pub(super) installs: Vec<Utf8PathBuf>,
}

impl Origins {
    /// Whether a path reaches around the mix, to a file of one install that the mix replaces or lacks.
    pub fn is_stray(&self, path: &Utf8Path) -> bool {
        if path.starts_with(&self.mix) {
            return false;
        }
        let Ok(real) = path.canonicalize_utf8() else {
            return false;
        };
        let mut installs = self.installs.iter();
        let Some(below) = installs.find_map(|install| real.strip_prefix(install).ok()) else {
            return false;
        };
        let in_mix = self.mix.join(below).canonicalize_utf8();
        !in_mix.is_ok_and(|file| file == real)
    }
}
