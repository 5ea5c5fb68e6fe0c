//! Picks the attempts that tell how every test stands, in one pass through the table. Reading a test's
//! whole past jumps all over the file, which is too slow to do for each test of a large database.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, HashMap};

use jiff::Timestamp;
use rusqlite::params_from_iter;

use super::database::{Database, OrDatabase};
use super::filter::Filter;
use super::rows::Shared;
use crate::model::{Configuration, Result};

/// However old they are, this many of a test's newest attempts in each series are picked.
const NEWEST_KEPT: usize = 30;
/// Writers get their turn after each stretch of this many ids.
const STRETCH: i64 = 200_000;

/// What was picked of one test of one suite.
pub struct Recent {
    pub suite: String,
    pub test: String,
    pub ids: Vec<i64>,
    /// How many older attempts it has besides.
    pub left_out: usize,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Pick {
    time: i64,
    id: i64,
}

/// The picks of one test in one series.
#[derive(Default)]
struct Picks {
    oldest_on_top: BinaryHeap<Reverse<Pick>>,
    left_out: usize,
}

impl Picks {
    fn add(&mut self, pick: Pick, cutoff: i64) {
        self.oldest_on_top.push(Reverse(pick));
        let oldest = self.oldest_on_top.peek();
        if self.oldest_on_top.len() > NEWEST_KEPT
            && oldest.is_some_and(|oldest| oldest.0.time < cutoff)
        {
            self.oldest_on_top.pop();
            self.left_out += 1;
        }
    }
}

/// A bisection's probes count as a series apart, so that they crowd no other result out.
#[derive(PartialEq, Eq, Hash)]
struct Series {
    configuration: Configuration,
    is_of_probes: bool,
}

struct Pass<'a> {
    database: &'a Database,
    shared: &'a mut Shared,
    filter: &'a Filter,
    cutoff: i64,
    series_numbers: HashMap<Series, usize>,
    /// By the test's id, and then by the series' number.
    picks: HashMap<i64, BTreeMap<usize, Picks>>,
}

impl Pass<'_> {
    /// The number of the series of a run and a context. `None` if the filter turns either down.
    fn series(&mut self, run_id: i64, context_id: i64) -> rusqlite::Result<Option<usize>> {
        let run = self.shared.run(self.database, run_id)?;
        let context = self.shared.context(self.database, context_id)?;
        if !self
            .filter
            .admits(&run, &context.configuration, &context.conditions)
        {
            return Ok(None);
        }
        let series = Series {
            configuration: context.configuration.series(),
            is_of_probes: run.is_bisection(),
        };
        let next = self.series_numbers.len();
        Ok(Some(*self.series_numbers.entry(series).or_insert(next)))
    }

    /// Takes in one stretch of attempts, from after an id.
    fn read_stretch(&mut self, after: i64) -> rusqlite::Result<()> {
        let narrowing = self.filter.narrowing()?;
        let select = format!(
            "SELECT id, run_id, context_id, test_id, time FROM attempts WHERE id > ? AND id <= ?{}",
            narrowing.sql
        );
        let mut statement = self.database.connection.prepare_cached(&select)?;
        let bounds = [after.into(), (after + STRETCH).into()];
        let values = bounds.into_iter().chain(narrowing.values);
        let mut rows = statement.query(params_from_iter(values))?;
        let mut known_series = BTreeMap::new();
        while let Some(row) = rows.next()? {
            let (id, run_id, context_id, test_id, time) = row.try_into()?;
            let series = match known_series.get(&(run_id, context_id)) {
                Some(&known) => known,
                None => {
                    let series = self.series(run_id, context_id)?;
                    known_series.insert((run_id, context_id), series);
                    series
                }
            };
            if let Some(series) = series {
                let picks = self.picks.entry(test_id).or_default().entry(series);
                picks.or_default().add(Pick { time, id }, self.cutoff);
            }
        }
        Ok(())
    }
}

pub fn pick(
    database: &Database,
    shared: &mut Shared,
    filter: &Filter,
    cutoff: Timestamp,
) -> Result<Vec<Recent>> {
    let mut pass = Pass {
        database,
        shared,
        filter,
        cutoff: cutoff.as_millisecond(),
        series_numbers: HashMap::new(),
        picks: HashMap::new(),
    };
    let last_id = database.value("SELECT id FROM attempts ORDER BY id DESC LIMIT 1", [])?;
    for after in (0..last_id.unwrap_or(0)).step_by(STRETCH as usize) {
        pass.read_stretch(after).at(&database.path)?;
    }
    let select = "SELECT id, suite, name FROM tests ORDER BY name, suite";
    let mut tests = database.rows(select, [], |row| {
        let mut recent = Recent {
            suite: row.get("suite")?,
            test: row.get("name")?,
            ids: Vec::new(),
            left_out: 0,
        };
        let by_series = pass.picks.remove(&row.get("id")?).unwrap_or_default();
        for picks in by_series.into_values() {
            let ids = picks.oldest_on_top.iter().map(|pick| pick.0.id);
            recent.ids.extend(ids);
            recent.left_out += picks.left_out;
        }
        Ok(recent)
    })?;
    tests.retain(|test| !test.ids.is_empty());
    Ok(tests)
}
