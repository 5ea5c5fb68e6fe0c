//! From a row of `attempts` to an attempt, with what it refers to.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use jiff::Timestamp;
use rusqlite::{Connection, Row};
use strum::VariantArray;

use super::secrecy::Markers;
use super::{Filter, StoredContext, damaged, from_json};
use crate::model::{
    Attempt, Axis, AxisCommit, CommitSpan, Conditions, Configuration, Failure, Kernel, Outcome, Run,
};

/// The caches of shared rows are emptied when one of them has this many.
const MOST_CACHED: usize = 50_000;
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

/// The rows that attempts share, each read once.
#[derive(Default)]
pub struct Shared {
    markers: Markers,
    runs: HashMap<i64, Arc<Run>>,
    tests: HashMap<i64, (String, Vec<String>)>,
    contexts: HashMap<i64, (Arc<Configuration>, Arc<Conditions>)>,
    failures: HashMap<i64, Failure>,
    kernels: HashMap<i64, Arc<Vec<Kernel>>>,
}

fn cached<T: Clone>(
    connection: &Connection,
    cache: &mut HashMap<i64, T>,
    (select, id): (&str, i64),
    read: impl FnOnce(&Row) -> rusqlite::Result<T>,
) -> rusqlite::Result<T> {
    if let Some(value) = cache.get(&id) {
        return Ok(value.clone());
    }
    if cache.len() >= MOST_CACHED {
        cache.clear();
    }
    let value = connection.prepare_cached(select)?.query_row([id], read)?;
    cache.insert(id, value.clone());
    Ok(value)
}

pub fn time(millis: i64) -> rusqlite::Result<Timestamp> {
    Timestamp::from_millisecond(millis).map_err(damaged)
}

fn json<T: serde::de::DeserializeOwned>(
    row: &Row,
    column: &str,
    markers: Markers,
) -> rusqlite::Result<T> {
    from_json(&markers.json(row.get(column)?))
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

impl Shared {
    pub fn new(markers: Markers) -> Self {
        Self {
            markers,
            ..Self::default()
        }
    }

    pub fn context(
        &mut self,
        db: &Connection,
        id: i64,
    ) -> rusqlite::Result<(Arc<Configuration>, Arc<Conditions>)> {
        cached(
            db,
            &mut self.contexts,
            ("SELECT json FROM contexts WHERE id = ?", id),
            |row| {
                let (configuration, conditions) =
                    json::<StoredContext>(row, "json", self.markers)?.into_parts();
                Ok((Arc::new(configuration), Arc::new(conditions)))
            },
        )
    }

    pub fn run(&mut self, db: &Connection, id: i64) -> rusqlite::Result<Arc<Run>> {
        let select = "SELECT r.uid, command, r.suite, started, owner,
                json ->> '$.request.commits[0]' AS old_end, json ->> '$.request.commits[1]' AS new_end,
                json -> '$.request.axes' AS axes
            FROM runs r LEFT JOIN bisections b ON b.uid = owner WHERE r.id = ?";
        cached(db, &mut self.runs, (select, id), |row| {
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

    fn test(&mut self, db: &Connection, id: i64) -> rusqlite::Result<(String, Vec<String>)> {
        let select = "SELECT name, within FROM tests WHERE id = ?";
        cached(db, &mut self.tests, (select, id), |row| {
            let name = self.markers.text(row.get("name")?);
            Ok((name, json(row, "within", self.markers)?))
        })
    }

    fn failure(&mut self, db: &Connection, id: i64) -> rusqlite::Result<Failure> {
        cached(
            db,
            &mut self.failures,
            ("SELECT kind, text FROM signatures WHERE id = ?", id),
            |row| {
                Ok(Failure {
                    kind: row.get::<_, String>("kind")?.parse().map_err(damaged)?,
                    signature: row.get("text")?,
                })
            },
        )
    }

    fn kernels(&mut self, db: &Connection, id: i64) -> rusqlite::Result<Arc<Vec<Kernel>>> {
        if self.kernels.len() >= MOST_KERNEL_SETS {
            self.kernels.clear();
        }
        cached(
            db,
            &mut self.kernels,
            ("SELECT json FROM kernel_sets WHERE id = ?", id),
            |row| json(row, "json", self.markers),
        )
    }

    /// The attempt in a row and the id of its log, unless the filter turns down its run or context.
    pub fn attempt(
        &mut self,
        db: &Connection,
        row: &Row,
        columns: &Columns,
        filter: &Filter,
    ) -> rusqlite::Result<Option<(Attempt, Option<i64>)>> {
        let run = self.run(db, row.get(columns.run_id)?)?;
        let (configuration, conditions) = self.context(db, row.get(columns.context_id)?)?;
        if !filter.admits(&configuration, &conditions) || !filter.admits_run(&run) {
            return Ok(None);
        }
        let (test, within) = self.test(db, row.get(columns.test_id)?)?;
        let number = |column| row.get::<_, Option<i64>>(column);
        let outcome = Outcome::VARIANTS.get(row.get::<_, u32>(columns.outcome)? as usize);
        let measures = row
            .get::<_, Option<String>>(columns.measures)?
            .map(|text| from_json(&text));
        let attempt = Attempt {
            id: row.get(columns.id)?,
            run,
            seq: row.get(columns.seq)?,
            test,
            within,
            inferred_from: None,
            configuration,
            conditions,
            outcome: *outcome.ok_or_else(|| damaged("an unknown outcome"))?,
            failure: number(columns.signature_id)?
                .map(|id| self.failure(db, id))
                .transpose()?,
            time: time(row.get(columns.time)?)?,
            seconds: number(columns.micros)?.map(|micros| micros as f64 / 1e6),
            build_seconds: number(columns.build_millis)?.map(|millis| millis as f64 / 1e3),
            max_rss: number(columns.max_rss_kib)?,
            measures: measures.transpose()?.unwrap_or_default(),
            kernels: number(columns.kernels_id)?
                .map(|id| self.kernels(db, id))
                .transpose()?,
            evidence_key: number(columns.basis)?,
            round: number(columns.round)?,
            withdrawn: number(columns.withdrawn)?,
            log: None,
        };
        Ok(Some((attempt, number(columns.log_id)?)))
    }
}
