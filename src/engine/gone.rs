//! Notes that a test which was not well is no longer in the suite. No run would ever mend it otherwise, and it
//! would be broken "now" for good. The same goes for the placeholder of a build that works again.

use std::collections::HashSet;
use std::sync::Arc;

use super::Engine;
use crate::compare::group_by;
use crate::compare::now::Course;
use crate::compare::recency::is_of_followed_branch;
use crate::model::{
    Attempt, Conditions, Configuration, Failure, GONE, Kind, Outcome, Result, Run, is_placeholder,
};
use crate::os::new_uid;
use crate::store::Filter;
use crate::{query, secrets};

/// `attempts` are those of a run of the whole suite. Each test that is gone gets a skip.
pub fn record_gone_tests(engine: &Engine, attempts: &[Attempt]) -> Result<()> {
    let store = engine.store();
    let filter = Filter {
        suite: Some(engine.workspace.run.suite.clone()),
        ..Filter::default()
    };
    // A night compares itself with its own attempts alone, so these skips belong to none.
    let run = Arc::new(Run {
        uid: new_uid(),
        owner: None,
        ..Run::clone(&engine.workspace.run)
    });
    let stored_names = store.test_names(filter.suite.as_deref())?;
    let mut skips = Vec::new();
    for whole in group_by(attempts, |attempt| attempt.configuration.on_any_platform()).values() {
        let has_listed_all = !whole.iter().any(|attempt| is_placeholder(&attempt.test));
        if !has_listed_all {
            continue;
        }
        let Some(sample) = whole.iter().find(|attempt| attempt.was_built()) else {
            continue;
        };
        let present: HashSet<_> = whole
            .iter()
            .map(|attempt| secrets::hide(&attempt.test))
            .collect();
        let mut absent = stored_names.clone();
        absent.retain(|name| !present.contains(&secrets::hide(name)));
        for test in query::recent(store, &absent, &filter)? {
            let past = query::recent_history(store, &test, &filter)?.attempts;
            for last in ailments_beside(sample, &past) {
                skips.push(skip_of(last, sample, &run));
            }
        }
    }
    if skips.is_empty() {
        return Ok(());
    }
    store.write(|writer| {
        for (seq, skip) in (1..).zip(&mut skips) {
            skip.seq = seq;
            writer.add(skip)?;
        }
        Ok(())
    })
}

/// Of one test's `past`, the attempts that show it to be unwell now on the release and the target of `sample`.
/// A `sample` from another branch does not overrule those of the followed one. An imported test need never have been in the suite, and is left alone.
fn ailments_beside<'a>(sample: &Attempt, past: &'a [Attempt]) -> Vec<&'a Attempt> {
    let place = sample.configuration.series().on_any_platform();
    let mut ailments = Vec::new();
    for (series, attempts) in group_by(past, |attempt| attempt.configuration.series()) {
        let Some(course) = Course::of(&attempts) else {
            continue;
        };
        let now = course.now.representative;
        if series.on_any_platform() == place
            && (now.outcome.is_failure() || now.outcome == Outcome::Error)
            && !now.run.is_import()
            && (is_of_followed_branch(sample) || !course.is_of_followed_branch())
        {
            ailments.push(now);
        }
    }
    ailments
}

fn skip_of(last: &Attempt, sample: &Attempt, run: &Arc<Run>) -> Attempt {
    let configuration = Arc::new(Configuration {
        platform: last.configuration.platform,
        ..Configuration::clone(&sample.configuration)
    });
    Attempt {
        failure: Some(Failure::new(Kind::Setup, GONE)),
        conditions: Arc::new(Conditions {
            branch_place: sample.conditions.branch_place,
            ..Conditions::default()
        }),
        ..Attempt::new(
            run.clone(),
            &last.test,
            configuration,
            Outcome::Skip,
            sample.time,
        )
    }
}
