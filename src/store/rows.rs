//! From a row of `attempts` to an attempt, with what it refers to.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use rusqlite::Row;
use strum::VariantArray;

use super::context::Context;
use super::database::{Database, damaged, from_json, time};
use super::filter::Filter;
use crate::model::{Attempt, Axis, AxisCommit, CommitSpan, Failure, Kernel, Outcome, Run};

/// A cache of shared rows is emptied when it has this many.
const MOST_CACHED: usize = 50_000;
/// The same for sets of kernels, which are large.
const MOST_KERNEL_SETS: usize = 500;

/// Declares the columns that are read, so that each is looked up by name once and not in every row.
macro_rules! columns {
    ($($name:ident),+) => {
        pub struct Columns {
            $(pub $name: usize,)+
        }

        impl Columns {
            pub fn of(statement: &rusqlite::Statement) -> rusqlite::Result<Self> {
                Ok(Self { $($name: statement.column_index(stringify!($name))?,)+ })
            }
        }
    };
}

columns!(
    id,
    run_id,
    seq,
    test_id,
    context_id,
    outcome,
    signature_id,
    time,
    micros,
    build_millis,
    max_rss_kib,
    measures,
    kernels_id,
    basis,
    round,
    withdrawn,
    log_id,
    position
);

#[derive(Clone)]
struct TestRow {
    name: String,
    within: Vec<String>,
}

/// The rows of one table that have been read, by their ids.
struct Cache<T>(HashMap<i64, T>);

impl<T> Default for Cache<T> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<T: Clone> Cache<T> {
    /// The value of the row with this id. If it has not been read yet, `select` finds it and `read`
    /// makes the value.
    fn get(
        &mut self,
        database: &Database,
        select: &str,
        id: i64,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> rusqlite::Result<T> {
        if let Some(value) = self.0.get(&id) {
            return Ok(value.clone());
        }
        self.keep_below(MOST_CACHED);
        let mut statement = database.connection.prepare_cached(select)?;
        let value = statement.query_row([id], read)?;
        self.0.insert(id, value.clone());
        Ok(value)
    }

    fn keep_below(&mut self, most: usize) {
        if self.0.len() >= most {
            self.0.clear();
        }
    }
}

/// The ends of each repository that a run's bisection searched.
fn searched_commits(row: &Row) -> rusqlite::Result<BTreeMap<Axis, CommitSpan>> {
    let mut spans = BTreeMap::new();
    if let (Some(old), Some(new)) = (row.get("old_end")?, row.get("new_end")?) {
        spans.insert(Axis::Commit, CommitSpan { old, new });
    }
    let declared: Option<String> = row.get("axes")?;
    let declared: BTreeMap<String, Vec<String>> = from_json(declared.as_deref().unwrap_or("{}"))?;
    for (name, values) in declared {
        if let Ok([old, new]) = <[String; 2]>::try_from(values)
            && AxisCommit::parse(&new).is_some()
        {
            spans.insert(Axis::Declared(name), CommitSpan { old, new });
        }
    }
    Ok(spans)
}

/// The rows that attempts share, each read once.
#[derive(Default)]
pub struct Shared {
    runs: Cache<Arc<Run>>,
    tests: Cache<TestRow>,
    contexts: Cache<Context>,
    failures: Cache<Failure>,
    kernels: Cache<Arc<Vec<Kernel>>>,
}

impl Shared {
    pub fn context(&mut self, database: &Database, id: i64) -> rusqlite::Result<Context> {
        let select = "SELECT json FROM contexts WHERE id = ?";
        self.contexts
            .get(database, select, id, |row| Context::read(database, row))
    }

    pub fn run(&mut self, database: &Database, id: i64) -> rusqlite::Result<Arc<Run>> {
        let select = "SELECT r.uid, command, r.suite, started, owner,
                json ->> '$.request.commits[0]' AS old_end, json ->> '$.request.commits[1]' AS new_end,
                json -> '$.request.axes' AS axes
            FROM runs r LEFT JOIN bisections b ON b.uid = owner WHERE r.id = ?";
        self.runs.get(database, select, id, |row| {
            Ok(Arc::new(Run {
                uid: row.get("uid")?,
                command: row.get("command")?,
                suite: row.get("suite")?,
                started: time(row.get("started")?)?,
                owner: row.get("owner")?,
                ends: searched_commits(row)?,
            }))
        })
    }

    fn test(&mut self, database: &Database, id: i64) -> rusqlite::Result<TestRow> {
        let select = "SELECT name, within FROM tests WHERE id = ?";
        self.tests.get(database, select, id, |row| {
            Ok(TestRow {
                name: database.markers.text(row.get("name")?),
                within: database.json(row, "within")?,
            })
        })
    }

    fn failure(&mut self, database: &Database, id: i64) -> rusqlite::Result<Failure> {
        let select = "SELECT kind, text FROM signatures WHERE id = ?";
        self.failures.get(database, select, id, |row| {
            let kind: String = row.get("kind")?;
            Ok(Failure {
                kind: kind.parse().map_err(damaged)?,
                signature: row.get("text")?,
            })
        })
    }

    fn kernels(&mut self, database: &Database, id: i64) -> rusqlite::Result<Arc<Vec<Kernel>>> {
        self.kernels.keep_below(MOST_KERNEL_SETS);
        let select = "SELECT json FROM kernel_sets WHERE id = ?";
        self.kernels
            .get(database, select, id, |row| database.json(row, "json"))
    }

    /// The attempt in a row, without its log. `None` if the filter turns down its run or its context.
    pub fn attempt(
        &mut self,
        database: &Database,
        row: &Row,
        columns: &Columns,
        filter: &Filter,
    ) -> rusqlite::Result<Option<Attempt>> {
        let run = self.run(database, row.get(columns.run_id)?)?;
        let context = self.context(database, row.get(columns.context_id)?)?;
        if !filter.admits(&run, &context) {
            return Ok(None);
        }
        let number = |column| row.get::<_, Option<i64>>(column);
        let test = self.test(database, row.get(columns.test_id)?)?;
        let outcome: u32 = row.get(columns.outcome)?;
        let Some(&outcome) = Outcome::VARIANTS.get(outcome as usize) else {
            return Err(damaged("an unknown outcome"));
        };
        let measures = match row.get::<_, Option<String>>(columns.measures)? {
            Some(text) => from_json(&text)?,
            None => BTreeMap::new(),
        };
        let failure = number(columns.signature_id)?.map(|id| self.failure(database, id));
        let kernels = number(columns.kernels_id)?.map(|id| self.kernels(database, id));
        Ok(Some(Attempt {
            id: row.get(columns.id)?,
            run,
            seq: row.get(columns.seq)?,
            test: test.name,
            within: test.within,
            inferred_from: None,
            configuration: context.configuration,
            conditions: context.conditions,
            outcome,
            failure: failure.transpose()?,
            time: time(row.get(columns.time)?)?,
            seconds: number(columns.micros)?.map(|micros| micros as f64 / 1e6),
            build_seconds: number(columns.build_millis)?.map(|millis| millis as f64 / 1e3),
            max_rss: number(columns.max_rss_kib)?,
            measures,
            kernels: kernels.transpose()?,
            evidence_key: number(columns.basis)?,
            round: number(columns.round)?,
            withdrawn: number(columns.withdrawn)?,
            log: None,
        }))
    }
}
