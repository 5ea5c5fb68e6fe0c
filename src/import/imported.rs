//! The count of what one file added to the database.

use std::collections::BTreeMap;
use std::sync::Arc;

use camino::Utf8PathBuf;

use crate::formats::Reading;
use crate::model::{Attempt, Configuration, Outcome, Result};
use crate::store::Writer;

#[derive(Default)]
pub struct Imported {
    pub file: Utf8PathBuf,
    pub reading: Reading,
    pub configuration: Option<Arc<Configuration>>,
    pub added: BTreeMap<Outcome, usize>,
    /// How many of its results were in the database already.
    pub known: usize,
    /// The first and the last id of what was added.
    pub span: Option<(i64, i64)>,
}

impl Imported {
    /// Stores an attempt, and counts it.
    pub(super) fn add(&mut self, writer: &mut Writer, mut attempt: Attempt) -> Result<()> {
        if writer.add(&mut attempt)? {
            *self.added.entry(attempt.outcome).or_default() += 1;
            let first = self.span.map_or(attempt.id, |(first, _)| first);
            self.span = Some((first, attempt.id));
        } else {
            self.known += 1;
        }
        Ok(())
    }
}
