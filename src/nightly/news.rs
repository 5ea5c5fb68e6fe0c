//! What a night has to tell, and its delivery through the user's `notify` command.

use camino::Utf8PathBuf;
use serde::Serialize;

use crate::model::text::count;
use crate::model::{Change, Error, Finding, Happened, Result};
use crate::os::helper;
use crate::store::Store;

#[derive(Default, Serialize)]
pub struct News {
    pub suite: String,
    pub commit: Option<String>,
    pub changes: Vec<Change>,
    pub findings: Vec<Finding>,
    pub notes: Vec<String>,
    /// Why nothing could run, if that is so.
    pub error: Option<String>,
}

impl News {
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
            && self.findings.is_empty()
            && self.notes.is_empty()
            && self.error.is_none()
    }

    /// The breaks that no known issue covers.
    pub fn breaks(&self) -> impl Iterator<Item = &Change> {
        self.changes
            .iter()
            .filter(|change| change.change == Happened::Broke && change.known_issue.is_none())
    }
}

/// The user's command that takes the news on its standard input.
pub struct Notifier {
    pub command: String,
    /// Where it runs.
    pub folder: Utf8PathBuf,
}

impl Notifier {
    /// Offers the news of each night that is still undelivered, the oldest first. What the command
    /// refuses is kept for the next night, and does not hold up the news behind it.
    pub(super) fn deliver(&self, store: &Store, suite: &str) -> Result<()> {
        let mut refusals = Vec::new();
        for news in store.undelivered_news(suite)? {
            match self.offer(&news.json) {
                Ok(()) => store.write(|writer| writer.remove_undelivered_news(news.id))?,
                Err(error) => refusals.push(error),
            }
        }
        let nights = count(refusals.len(), "night");
        let kept = format!("the news of {nights} is kept, and the next night offers it again");
        refusals
            .pop()
            .map_or(Ok(()), |error: Error| Err(error.hint(kept)))
    }

    fn offer(&self, json: &str) -> Result<()> {
        let mut shell = helper::held_back("/bin/sh");
        shell
            .args(["-c", &self.command])
            .current_dir(&self.folder)
            .stdout(std::io::stderr());
        helper::printed("the notify command", helper::hand_over(&mut shell, json)).map(drop)
    }
}
