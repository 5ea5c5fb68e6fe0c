//! Picks the attempts that tell how every test stands, in one pass through the table. Reading a test's
//! whole past jumps all over the file, which is too slow to do for each test of a large database.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use jiff::Timestamp;
use rusqlite::{Row, params_from_iter};

use super::{Filter, OrDatabase, Store};
use crate::model::{Configuration, Result};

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

/// The attempts of one test in one configuration, as times and ids, with the oldest on top.
#[derive(Default)]
struct Newest {
    kept: BinaryHeap<Reverse<(i64, i64)>>,
    left_out: usize,
}

impl Newest {
    fn add(&mut self, time: i64, id: i64, cutoff: i64) {
        self.kept.push(Reverse((time, id)));
        if self.kept.len() > NEWEST_KEPT
            && self.kept.peek().is_some_and(|Reverse((oldest, _))| *oldest < cutoff)
        {
            self.kept.pop();
            self.left_out += 1;
        }
    }
}

/// Numbers each series. A bisection's probes are a series apart, so that they crowd nothing out.
#[derive(Default)]
struct SeriesNumbers {
    by_series: HashMap<(Configuration, bool), usize>,
    /// The latest run and context that were asked about, which the next attempt most likely shares.
    latest: Option<((i64, i64), Option<usize>)>,
}

impl SeriesNumbers {
    /// `None` if the filter turns the run or the context down.
    fn of(&mut self, store: &Store, filter: &Filter, ids: (i64, i64)) -> rusqlite::Result<Option<usize>> {
        if let Some((_, number)) = self.latest.filter(|(latest, _)| *latest == ids) {
            return Ok(number);
        }
        let mut shared = store.shared.borrow_mut();
        let run = shared.run(&store.connection, ids.0)?;
        let (configuration, conditions) = shared.context(&store.connection, ids.1)?;
        let is_wanted = filter.admits_run(&run) && filter.admits(&configuration, &conditions);
        let next = self.by_series.len();
        let series = (configuration.series(), run.is_bisection());
        let number = is_wanted.then(|| *self.by_series.entry(series).or_insert(next));
        self.latest = Some((ids, number));
        Ok(number)
    }
}

impl Store {
    /// For each test, in the order of their names: its attempts since `cutoff`, and its newest in each configuration.
    pub fn recent(&self, filter: &Filter, cutoff: Timestamp) -> Result<Vec<Recent>> {
        let last_id = self.last_id()?;
        let picked = self.pick(filter, cutoff.as_millisecond(), last_id).at(&self.path)?;
        let mut statement = self
            .connection
            .prepare("SELECT id, suite, name FROM tests ORDER BY name, suite")
            .at(&self.path)?;
        let read = |row: &Row| {
            let all = picked.get(&row.get("id")?).into_iter().flatten().map(|(_, newest)| newest);
            Ok(Recent {
                suite: row.get("suite")?,
                test: row.get("name")?,
                ids: all.clone().flat_map(|newest| &newest.kept).map(|Reverse((_, id))| *id).collect(),
                left_out: all.map(|newest| newest.left_out).sum(),
            })
        };
        let mut tests: Vec<Recent> =
            statement.query_map([], read).and_then(Iterator::collect).at(&self.path)?;
        tests.retain(|test| !test.ids.is_empty());
        Ok(tests)
    }

    /// By the id of a test, what was picked in each of its series.
    fn pick(
        &self,
        filter: &Filter,
        cutoff: i64,
        last_id: i64,
    ) -> rusqlite::Result<HashMap<i64, Vec<(usize, Newest)>>> {
        let (conditions, values) = filter.conditions()?;
        let select = format!(
            "SELECT id, run_id, context_id, test_id, time FROM attempts WHERE id > ? AND id <= ?{conditions}"
        );
        let mut statement = self.connection.prepare(&select)?;
        let [id, run, context, test, time] =
            ["id", "run_id", "context_id", "test_id", "time"].map(|name| statement.column_index(name));
        let [id, run, context, test, time] = [id?, run?, context?, test?, time?];
        let mut numbers = SeriesNumbers::default();
        let mut picked = HashMap::<i64, Vec<(usize, Newest)>>::new();
        for start in (0..last_id).step_by(STRETCH as usize) {
            let bounds = [start.into(), (start + STRETCH).into()];
            let mut rows = statement.query(params_from_iter(bounds.into_iter().chain(values.clone())))?;
            while let Some(row) = rows.next()? {
                let Some(series) = numbers.of(self, filter, (row.get(run)?, row.get(context)?))? else {
                    continue;
                };
                let of_test = picked.entry(row.get(test)?).or_default();
                let at = of_test.iter().position(|(own, _)| *own == series).unwrap_or(of_test.len());
                if at == of_test.len() {
                    of_test.push((series, Newest::default()));
                }
                of_test[at].1.add(row.get(time)?, row.get(id)?, cutoff);
            }
        }
        Ok(picked)
    }
}
