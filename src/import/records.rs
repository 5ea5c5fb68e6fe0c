//! Parses a result file on a second thread, while the first stores its records. Judging a record takes time too,
//! so the second thread does that whenever the first has fallen behind.

use std::io::BufRead;
use std::sync::mpsc::{self, TrySendError};
use std::thread;

use crate::formats::{self, Reading, Record};
use crate::model::Result;
use crate::signature::Judged;

const BATCH_BYTES: usize = 256 * 1024;
const WAITING_BATCHES: usize = 4;

/// Records in the file's order, and the judgements that have been made of them so far.
#[derive(Default)]
struct Batch {
    records: Vec<Record>,
    judgements: Vec<Judged>,
    bytes: usize,
}

impl Batch {
    fn judged(mut self, judge: impl Fn(&Record) -> Judged) -> Self {
        if self.judgements.is_empty() {
            self.judgements = self.records.iter().map(judge).collect();
        }
        self
    }
}

/// Hands each record to `take` with its judgement, in order. The inner result is the parser's: what
/// the file is, if its format is a known one.
pub fn each_record(
    input: impl BufRead + Send,
    judge: impl Fn(&Record) -> Judged + Sync,
    mut take: impl FnMut(Record, Judged) -> Result<()>,
) -> Result<std::result::Result<Option<Reading>, String>> {
    let judge = &judge;
    let (sender, receiver) = mpsc::sync_channel(WAITING_BATCHES);
    let send = move |batch: Batch| match sender.try_send(batch) {
        Err(TrySendError::Full(batch)) => sender
            .send(batch.judged(judge))
            .map_err(|error| error.to_string()),
        sent => sent.map_err(|error| error.to_string()),
    };
    let parse = move || {
        let mut batch = Batch::default();
        let format = formats::read(input, &mut |record| {
            batch.bytes += size_of::<Record>() + record.test.len() + record.log.len();
            batch.records.push(record);
            if batch.bytes < BATCH_BYTES {
                Ok(())
            } else {
                send(std::mem::take(&mut batch))
            }
        })?;
        send(batch).map(|()| format)
    };
    thread::scope(|scope| {
        let parser = scope.spawn(parse);
        for batch in receiver {
            let Batch {
                records,
                judgements,
                ..
            } = batch.judged(judge);
            for (record, judged) in records.into_iter().zip(judgements) {
                take(record, judged)?;
            }
        }
        Ok(parser.join().unwrap_or(Err("the parser stopped".into())))
    })
}
