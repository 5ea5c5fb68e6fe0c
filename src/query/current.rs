//! How every test stands now, read without going through each test's whole past.

use jiff::{SignedDuration, Timestamp};

use super::history::history;
use crate::compare::current::{Current, is_ailing};
use crate::compare::support::{Support, SupportTallies};
use crate::model::{Attempt, Result};
use crate::store::{Filter, Logs, Recent, Store};

/// How things stand is judged by the attempts of this many days, and by the newest of each series.
pub const RECENT_DAYS: i64 = 30;

/// An earlier time, or the earliest that there is.
pub fn days_before(time: Timestamp, days: i64) -> Timestamp {
    time.checked_sub(SignedDuration::from_hours(24 * days))
        .unwrap_or(Timestamp::MIN)
}

/// The time from which "recent" counts back.
pub fn latest_time(store: &Store, filter: &Filter) -> Result<Timestamp> {
    Ok(filter.until.or(store.latest_time()?).unwrap_or_default())
}

/// Those of `tests`, which are sorted, that have results, once for each suite that has them.
pub fn recent(store: &Store, tests: &[String], filter: &Filter) -> Result<Vec<Recent>> {
    let cutoff = match filter.run {
        // The store picks without regard to runs, so it is told to pick everything, however old the wanted run is.
        Some(_) => Timestamp::MIN,
        None => days_before(latest_time(store, filter)?, RECENT_DAYS),
    };
    store.recent(tests, filter, cutoff)
}

pub struct RecentHistory {
    /// Oldest first.
    pub attempts: Vec<Attempt>,
    /// Whether there are older ones besides.
    pub has_older: bool,
}

impl RecentHistory {
    /// Whether more of the past must be read. An ailment may have begun among the attempts that were
    /// left out, and a member of a set has passes that are stored under the set's name.
    fn needs_whole_past(&self) -> bool {
        let is_in_a_set = self
            .attempts
            .iter()
            .any(|attempt| !attempt.within.is_empty());
        is_in_a_set || (self.has_older && is_ailing(&self.attempts))
    }
}

/// A test's recent attempts, or its whole past where those do not say enough.
pub fn recent_history(store: &Store, recent: &Recent, filter: &Filter) -> Result<RecentHistory> {
    let filter = Filter {
        suite: Some(recent.suite.clone()),
        ..filter.clone()
    };
    if filter.run.is_none() {
        let picked = Filter {
            ids: recent.ids.clone(),
            ..filter.clone()
        };
        let attempts = store.attempts(&picked, Logs::Without)?;
        let of_picked = RecentHistory {
            attempts,
            has_older: recent.has_older,
        };
        if !of_picked.needs_whole_past() {
            return Ok(of_picked);
        }
    }
    Ok(RecentHistory {
        attempts: history(store, &recent.test, &filter)?,
        has_older: false,
    })
}

/// What is broken now among `tests`, which are sorted.
pub fn current(store: &Store, tests: &[String], filter: &Filter) -> Result<Current> {
    let bisections = store.bisections(None)?;
    let mut current = Current::default();
    for test in recent(store, tests, filter)? {
        let history = recent_history(store, &test, filter)?;
        if !history.attempts.is_empty() {
            current.add(&history.attempts, &bisections);
        }
    }
    Ok(current.finish())
}

/// On which releases and archs `tests`, which are sorted, work now.
pub fn support(store: &Store, tests: &[String], filter: &Filter) -> Result<Support> {
    let mut tallies = SupportTallies::default();
    for test in recent(store, tests, filter)? {
        tallies.add(&recent_history(store, &test, filter)?.attempts);
    }
    Ok(tallies.finish())
}
