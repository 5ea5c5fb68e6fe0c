//! Stored attempts as a JUnit report.

use crate::model::Result;
use crate::report::ci;
use crate::store::{Filter, Logs, Store};

/// Hands over the report a piece at a time. Its totals come first, so the attempts are read twice.
pub fn write(
    store: &Store,
    filters: &[Filter],
    write: &mut dyn FnMut(&str) -> Result<()>,
) -> Result<()> {
    let mut counts = ci::Counts::default();
    for filter in filters {
        store.each(filter, Logs::Without, |attempt| {
            counts.add(&attempt);
            Ok(())
        })?;
    }
    write(&counts.junit_start())?;
    filters.iter().try_for_each(|filter| {
        store.each(filter, Logs::With, |attempt| {
            write(&ci::junit_case(&attempt))
        })
    })?;
    write(ci::JUNIT_END)
}
