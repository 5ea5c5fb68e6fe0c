//! Stored bisections, and the attempts behind their findings.

use crate::model::{Attempt, Bisection, Error, Finding, Result};
use crate::store::Store;

/// The bisection with this number. With no number, the latest that `is_ours`.
pub fn bisection(
    store: &Store,
    id: Option<i64>,
    is_ours: impl Fn(&Bisection) -> bool,
) -> Result<Bisection> {
    let mut found = store.bisections(id)?;
    match id {
        Some(id) => found.pop().ok_or_else(|| {
            Error::input(format!("there is no bisection {id}"))
                .hint("`gpubisect status --all` lists them")
        }),
        None => found.into_iter().rfind(is_ours).ok_or_else(|| {
            Error::input("this suite has no bisection").hint(
                "`gpubisect start` begins one; `gpubisect status --all` lists those of other suites",
            )
        }),
    }
}

/// The attempt that shows a finding's failure, with its log.
pub fn failing(store: &Store, finding: &Finding) -> Result<Option<Attempt>> {
    match finding.failing_row().and_then(|row| row.attempt) {
        Some(id) => store.attempt(id),
        None => Ok(None),
    }
}
