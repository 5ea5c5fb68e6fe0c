//! Runs the bisections of a night, while there is time: those that earlier nights left, and then the new ones.

use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};

use super::hunts::Hunt;
use super::news::News;
use crate::bisect::{Budget, Session};
use crate::engine::Engine;
use crate::model::text::{short, some_of};
use crate::model::{Attempt, Bisection, ErrorKind, Result, State, Verdict};
use crate::store::revealed;
use crate::why;

pub struct Pursuit<'n, 'a> {
    pub engine: &'n Engine<'a>,
    pub tonight: &'n [Attempt],
}

impl Pursuit<'_, '_> {
    /// Adds to the news what the hunts find within `time`.
    pub fn pursue_all(
        &self,
        mut new_hunts: Vec<Hunt>,
        time: Duration,
        news: &mut News,
    ) -> Result<()> {
        if time.is_zero() {
            return Ok(());
        }
        let mut unfinished = self.engine.store().bisections(None)?;
        unfinished.retain(|record| {
            record.nightly && record.state == State::Open && record.suite == news.suite
        });
        unfinished.retain(|record| !self.fails_only_as_known(&record.tests));
        new_hunts.retain(|hunt| {
            unfinished
                .iter()
                .all(|record| record.request != hunt.record.request)
        });
        let budget = Budget {
            builds: None,
            deadline: Some(Instant::now() + time),
        };
        let earlier_hunts = unfinished.into_iter().map(|record| Hunt {
            record,
            other_change: None,
        });
        for hunt in earlier_hunts.chain(new_hunts) {
            self.pursue(hunt, budget, news)?;
        }
        Ok(())
    }

    /// Whether some tests failed tonight, and each failure is a known issue.
    fn fails_only_as_known(&self, tests: &[String]) -> bool {
        let mut failures = self
            .tonight
            .iter()
            .filter(|attempt| attempt.outcome.is_failure() && tests.contains(&attempt.test))
            .peekable();
        failures.peek().is_some() && failures.all(|attempt| attempt.known_issue().is_some())
    }

    fn pursue(&self, hunt: Hunt, budget: Budget, news: &mut News) -> Result<()> {
        let workspace = &self.engine.workspace;
        let tests = some_of(&hunt.record.tests, 4);
        let began_tonight = hunt.record.id == 0;
        let session = revealed(hunt.record.clone())?.whole().and_then(|record| {
            Session::open(
                record,
                &workspace.home,
                workspace.project.clone(),
                self.engine.installs().clone(),
                workspace.events,
            )
        });
        match session.and_then(|session| why::pursue(session, budget)) {
            Err(error) if error.kind == ErrorKind::Interrupted => return Err(error),
            Err(error) => {
                let id = self.leave_to_a_person(hunt.record)?;
                news.notes.push(format!(
                    "{tests}: the bisection stopped: {error}; `gpubisect resume {id}` continues it"
                ));
            }
            Ok(mut done) if done.state == State::Done => {
                explain_failing_good_end(&mut done, hunt.other_change);
                news.findings.extend(done.findings);
            }
            Ok(unfinished) if began_tonight => news.notes.push(format!(
                "{tests}: bisection {} is unfinished, with {} candidates left; \
                 the next night continues it",
                unfinished.id, unfinished.candidates_left
            )),
            Ok(_) => {}
        }
        Ok(())
    }

    /// Takes a bisection that stopped with an error off the nights' list, so that it is not news every
    /// night. Gives its id.
    fn leave_to_a_person(&self, as_it_began: Bisection) -> Result<i64> {
        let store = self.engine.store();
        // The session has stored what it found before the error, and that must not be written over.
        let mut all_stored = store.bisections(None)?.into_iter();
        let stored = all_stored.find(|stored| stored.uid == as_it_began.uid);
        let mut record = stored.unwrap_or(as_it_began);
        record.nightly = false;
        // Of two states of a bisection, the store keeps the later.
        record.updated = Timestamp::now().max(record.updated + SignedDuration::from_millis(1));
        store.write(|writer| writer.save(&mut record))?;
        Ok(record.id)
    }
}

/// A night's good end passed on an earlier night. If it fails now, the cause is outside the source.
fn explain_failing_good_end(done: &mut Bisection, other_change: Option<String>) {
    let cause = other_change.unwrap_or("something outside the source changed".into());
    for finding in &mut done.findings {
        if finding.verdict() == Verdict::NoChange {
            let values = done.request.ends.values_of(&finding.axis);
            let good_end = values.first().map_or("", |value| short(value));
            finding.notes = vec![format!(
                "the old good point {good_end} now fails too: {cause}, so no commit is blamed"
            )];
        }
    }
}
