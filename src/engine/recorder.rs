//! Stores evaluations as attempts. Nothing is reported before it is stored.

use crate::evaluate::Evaluation;
use crate::model::{Event, Events, KnownIssues, Result};
use crate::store::Store;

pub struct Recorder<'a> {
    pub store: Store,
    known: KnownIssues,
    drops_passing_logs: bool,
    /// The place of the latest attempt in this process's run.
    sequence: i64,
    events: Events<'a>,
}

impl<'a> Recorder<'a> {
    pub fn new(
        store: Store,
        known: KnownIssues,
        drops_passing_logs: bool,
        events: Events<'a>,
    ) -> Self {
        Self {
            store,
            known,
            drops_passing_logs,
            sequence: 0,
            events,
        }
    }

    /// Gives the evaluations back with their ids, and without their logs.
    pub fn record(&mut self, mut batch: Vec<Evaluation>) -> Result<Vec<Evaluation>> {
        if batch.is_empty() {
            return Ok(batch);
        }
        for Evaluation { attempt, .. } in &mut batch {
            // An attempt from a queued job has its place in that job already.
            if attempt.seq == 0 {
                self.sequence += 1;
                attempt.seq = self.sequence;
            }
            self.known.mark(attempt);
            if self.drops_passing_logs && attempt.failure.is_none() {
                attempt.log = None;
            }
        }
        self.store.write(|writer| {
            batch
                .iter_mut()
                .try_for_each(|evaluation| writer.add(&mut evaluation.attempt).map(drop))
        })?;
        for Evaluation { attempt, .. } in &mut batch {
            (self.events)(Event::Recorded(attempt));
            attempt.log = None;
        }
        Ok(batch)
    }
}
