//! Picks the attempts that tell how every test stands, in one pass through the table. Reading a test's
//! whole past jumps all over the file, which is too slow to do for each test of a large database.
//!
//! What was picked is kept in a file, so the next pass reads only the attempts that were stored since.

use std::cmp::Reverse;
use std::collections::hash_map::Entry;
use std::collections::{BinaryHeap, HashMap};

use camino::Utf8Path;
use jiff::Timestamp;
use rusqlite::{OptionalExtension, Row, params_from_iter};
use serde::{Deserialize, Serialize};

use super::{Filter, OrDatabase, Store};
use crate::model::{OrUnfit, Result, digest};
use crate::os::files::write;
use crate::workdir::replace;

/// However old they are, so many of a test's newest attempts in each configuration are picked.
const NEWEST_KEPT: usize = 30;
/// Writers get their turn after each stretch of so many ids.
const STRETCH: i64 = 200_000;

/// One test of one suite.
pub struct Recent {
    pub suite: String,
    pub test: String,
    pub ids: Vec<i64>,
    /// How many older attempts it has besides.
    pub left_out: usize,
}

/// The attempts of one test in one series, as times and ids, with the oldest on top.
#[derive(Default, Serialize, Deserialize)]
struct Newest {
    series: usize,
    kept: BinaryHeap<Reverse<(i64, i64)>>,
    left_out: usize,
}

impl Newest {
    fn drop_older_than(&mut self, cutoff: i64) {
        while self.kept.len() > NEWEST_KEPT
            && self
                .kept
                .peek()
                .is_some_and(|Reverse((time, _))| *time < cutoff)
        {
            self.kept.pop();
            self.left_out += 1;
        }
    }
}

/// What a pass through the table has picked.
#[derive(Default, Serialize, Deserialize)]
struct Picks {
    /// The pass went up to this attempt, while the table had this [`Store::stamp`].
    last_id: i64,
    stamp: String,
    cutoff: i64,
    /// The number of each series, by its digest. A bisection's probes are a series apart, so that they
    /// crowd nothing out.
    series: HashMap<String, usize>,
    by_test: HashMap<i64, Vec<Newest>>,
}

impl Picks {
    fn read(file: &Utf8Path) -> Option<Self> {
        rmp_serde::from_slice(&std::fs::read(file).ok()?).ok()
    }

    fn write(&self, file: &Utf8Path) -> Result<()> {
        replace(file, |draft| {
            write(draft, rmp_serde::to_vec(self).or_unfit("write", file)?)
        })
    }

    /// The number of the series of a run and a context. `None` if the filter turns either down.
    fn series_of(
        &mut self,
        store: &Store,
        filter: &Filter,
        ids: (i64, i64),
    ) -> rusqlite::Result<Option<usize>> {
        let mut shared = store.shared.borrow_mut();
        let run = shared.run(&store.connection, ids.0)?;
        let (configuration, conditions) = shared.context(&store.connection, ids.1)?;
        let is_wanted = filter.admits_run(&run) && filter.admits(&configuration, &conditions);
        let next = self.series.len();
        let series = digest(&(configuration.series(), run.is_bisection()));
        Ok(is_wanted.then(|| *self.series.entry(series).or_insert(next)))
    }

    fn add(&mut self, test: i64, series: usize, time: i64, id: i64) {
        let of_test = self.by_test.entry(test).or_default();
        let at = of_test
            .iter()
            .position(|own| own.series == series)
            .unwrap_or(of_test.len());
        if at == of_test.len() {
            of_test.push(Newest {
                series,
                ..Newest::default()
            });
        }
        of_test[at].kept.push(Reverse((time, id)));
        of_test[at].drop_older_than(self.cutoff);
    }

    /// Takes in the attempts that were stored since the last pass.
    fn catch_up(&mut self, store: &Store, filter: &Filter, last_id: i64) -> rusqlite::Result<()> {
        let (conditions, values) = filter.conditions()?;
        let select = format!(
            "SELECT id, run_id, context_id, test_id, time FROM attempts WHERE id > ? AND id <= ?{conditions}"
        );
        let mut statement = store.connection.prepare(&select)?;
        let [id, run, context, test, time] = ["id", "run_id", "context_id", "test_id", "time"]
            .map(|name| statement.column_index(name));
        let [id, run, context, test, time] = [id?, run?, context?, test?, time?];
        for start in (self.last_id..last_id).step_by(STRETCH as usize) {
            let bounds = [start.into(), last_id.min(start + STRETCH).into()];
            let mut rows =
                statement.query(params_from_iter(bounds.into_iter().chain(values.clone())))?;
            let mut known_series = HashMap::new();
            while let Some(row) = rows.next()? {
                let ids = (row.get(run)?, row.get(context)?);
                let series = match known_series.entry(ids) {
                    Entry::Occupied(known) => *known.get(),
                    Entry::Vacant(new) => *new.insert(self.series_of(store, filter, ids)?),
                };
                if let Some(series) = series {
                    self.add(row.get(test)?, series, row.get(time)?, row.get(id)?);
                }
            }
        }
        self.last_id = last_id;
        Ok(())
    }
}

impl Store {
    /// For each test, in the order of their names: its attempts since `cutoff`, and its newest in each
    /// configuration. What was picked is kept in `folder`.
    pub fn recent(
        &self,
        filter: &Filter,
        cutoff: Timestamp,
        folder: &Utf8Path,
    ) -> Result<Vec<Recent>> {
        let picks = self.picks(filter, cutoff.as_millisecond(), folder)?;
        let mut statement = self
            .connection
            .prepare("SELECT id, suite, name FROM tests ORDER BY name, suite")
            .at(&self.path)?;
        let read = |row: &Row| {
            let all = picks.by_test.get(&row.get("id")?).into_iter().flatten();
            Ok(Recent {
                suite: row.get("suite")?,
                test: row.get("name")?,
                ids: all
                    .clone()
                    .flat_map(|newest| &newest.kept)
                    .map(|Reverse((_, id))| *id)
                    .collect(),
                left_out: all.map(|newest| newest.left_out).sum(),
            })
        };
        let mut tests: Vec<Recent> = statement
            .query_map([], read)
            .and_then(Iterator::collect)
            .at(&self.path)?;
        tests.retain(|test| !test.ids.is_empty());
        Ok(tests)
    }

    fn picks(&self, filter: &Filter, cutoff: i64, folder: &Utf8Path) -> Result<Picks> {
        let file = folder.join(digest(&(&self.path, format!("{filter:?}"))));
        let still_holds = |picks: &Picks| {
            picks.cutoff <= cutoff
                && self
                    .stamp(picks.last_id)
                    .is_ok_and(|now| now == picks.stamp)
        };
        let mut picks = Picks::read(&file).filter(still_holds).unwrap_or_default();
        let last_id = self.last_id()?;
        picks.stamp = self.stamp(last_id).at(&self.path)?;
        picks.cutoff = cutoff;
        picks
            .by_test
            .values_mut()
            .flatten()
            .for_each(|newest| newest.drop_older_than(cutoff));
        picks.catch_up(self, filter, last_id).at(&self.path)?;
        // A span of time is seldom asked for twice. A file that cannot be written only costs the next pass time.
        if filter.since.is_none() && filter.until.is_none() {
            let _ = picks.write(&file);
        }
        Ok(picks)
    }

    /// Changes whenever the attempts up to an id do. They are never deleted, so that means that some were
    /// withdrawn or restored, or that the file is now another database.
    fn stamp(&self, last_id: i64) -> rusqlite::Result<String> {
        let select = "SELECT format('%s %d ', uid, seq) || (
                SELECT format('%d %d %d', count(*), sum(id * sign(withdrawn)), max(abs(withdrawn)))
                FROM attempts WHERE withdrawn IS NOT NULL AND +id <= ?1) AS stamp
            FROM attempts a JOIN runs r ON r.id = run_id WHERE a.id = ?1";
        let stamp = self
            .connection
            .query_row(select, [last_id], |row| row.get("stamp"))
            .optional()?;
        Ok(stamp.unwrap_or_default())
    }
}
