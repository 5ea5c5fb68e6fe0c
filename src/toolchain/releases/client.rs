//! The HTTP client for releases, with its progress shown.

use camino::Utf8PathBuf;
use indicatif::HumanBytes;

use crate::model::{Event, Events, Result};
use crate::os::guard::catch_signals;
use crate::project::Home;
use crate::rocm::published::Http;

/// The folder that keeps the partial downloads of this name, so that they can be continued.
pub fn downloads(home: &Home, name: &str) -> Utf8PathBuf {
    home.rocm.join(".downloads").join(name)
}

/// Does some work with a client whose partial downloads lie in `folder`.
pub fn with_client<T>(
    folder: Utf8PathBuf,
    events: Events,
    work: impl FnOnce(&Http) -> Result<T>,
) -> Result<T> {
    catch_signals();
    let show_progress = |file: &str, received: u64, total: Option<u64>| {
        let mut text = format!("downloading {file}: {}", HumanBytes(received));
        if let Some(total) = total {
            text += &format!(" of {}", HumanBytes(total));
        }
        events(Event::Progress(text));
    };
    work(&Http::new(folder, &show_progress))
}
