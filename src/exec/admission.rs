//! How many jobs a site lets us have in its queue. That shows only when it refuses one.

use std::collections::HashMap;

use super::scheduler::{JobState, Limit, Listed};
use crate::model::{Error, Result};

/// A limit of the user's own may refuse this many times in a row while the user has no job in the queue.
const MOST_IDLE_REFUSALS: u32 = 8;

pub struct Admission {
    /// The most jobs to have in the queue. It falls to the number that the site has let in.
    pub most_jobs: usize,
    /// The limit that refused the latest submission, if one did.
    refused_by: Option<Limit>,
    /// How many polls in a row have found no job of the user's whose end could make room.
    idle_polls: u32,
}

impl Admission {
    pub fn new(most_jobs: usize) -> Self {
        Self {
            most_jobs,
            refused_by: None,
            idle_polls: 0,
        }
    }

    pub fn is_refused(&self) -> bool {
        self.refused_by.is_some()
    }

    pub fn note_refusal(&mut self, limit: Limit, jobs_in_queue: usize) {
        self.most_jobs = jobs_in_queue.max(1);
        self.refused_by = Some(limit);
    }

    pub fn end_refusal(&mut self) {
        self.refused_by = None;
        self.idle_polls = 0;
    }

    /// Fails if waiting cannot help: a limit on the user's own jobs goes on refusing, though they have none.
    pub fn check_refusal_can_end(&mut self, listing: &HashMap<String, Listed>) -> Result<()> {
        let Some(limit) = &self.refused_by else {
            return Ok(());
        };
        let is_live = |job: &Listed| !matches!(job.state, JobState::Ended { .. });
        if limit.is_shared || listing.values().any(is_live) {
            self.idle_polls = 0;
            return Ok(());
        }
        self.idle_polls += 1;
        if self.idle_polls < MOST_IDLE_REFUSALS {
            return Ok(());
        }
        let message = format!(
            "the queue refuses every job, though you have none in it: {}",
            limit.name
        );
        Err(Error::unfit(message)
            .hint("check the account, the partition and the QOS that it asks for"))
    }
}
