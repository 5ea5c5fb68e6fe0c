//! The bisections of a night: those that earlier nights left, then one for each new break.

use std::collections::BTreeMap;
use std::time::Instant;

use jiff::{SignedDuration, Timestamp};

use super::news::News;
use super::plan::Plan;
use crate::bisect::{self, Budget, Session};
use crate::compare::diff::differences;
use crate::compare::night::{Memory, series};
use crate::engine::Engine;
use crate::model::text::{short, some_of};
use crate::model::{
    Attempt, Bisection, Descent, Ends, ErrorKind, Execution, Request, Result, Selection, State,
    SuiteSource, Verdict,
};
use crate::rocm::Install;
use crate::why;

/// One bisection of the night.
struct Hunt {
    record: Bisection,
    /// In words, what has changed on the machine since its tests were good.
    machine_change: Option<String>,
}

/// The last good attempt of a broken test in the same configuration. For a test that has none, it is
/// the last good attempt of any test there.
fn last_good<'m>(memory: &'m Memory, bad: &Attempt) -> Option<&'m Attempt> {
    let past_by_test = memory.tests.get(&series(bad))?;
    let of_any_test = || {
        past_by_test
            .values()
            .filter_map(|past| past.last_good.as_ref())
            .max_by_key(|attempt| attempt.time)
    };
    past_by_test
        .get(&bad.test)
        .and_then(|past| past.last_good.as_ref())
        .or_else(of_any_test)
}

/// Says how the driver, the firmware or the install differs between two attempts, if any does.
fn machine_change(good: &Attempt, bad: &Attempt) -> Option<String> {
    let mut changes = Vec::new();
    for setting in differences(good, bad) {
        let name = match setting.name.as_str() {
            name @ ("driver" | "firmware") => name,
            "fingerprint" => "install's fingerprint",
            _ => continue,
        };
        let before = setting.before.as_deref().unwrap_or("unknown");
        let after = setting.after.as_deref().unwrap_or("unknown");
        changes.push(format!("the {name} changed from {before} to {after}"));
    }
    (!changes.is_empty()).then(|| changes.join(", and "))
}

/// All that a night's bisections are made from.
pub struct Hunts<'n, 'a> {
    pub engine: &'n Engine<'a>,
    pub plan: &'n Plan,
    /// What earlier nights showed.
    pub memory: &'n Memory,
    pub tonight: &'n [Attempt],
}

impl Hunts<'_, '_> {
    /// A request in an attempt's configuration, with its tests and its ends still to be filled in.
    fn request(&self, bad: &Attempt) -> Request {
        let options = &self.plan.options;
        let configuration = &bad.configuration;
        // Without a branch the working tree was tested, which is what a request with no commit means.
        let commit = match self.plan.branch {
            Some(_) => configuration.commit.clone(),
            None => None,
        };
        Request {
            selection: Selection {
                include_disabled: options.include_disabled,
                ..Selection::default()
            },
            ends: Ends {
                installs: Vec::from_iter(configuration.toolchain.install.clone()),
                commits: Vec::from_iter(commit),
                ..Ends::default()
            },
            arch: configuration.arch.clone(),
            variant: configuration.variant.clone(),
            descent: self.plan.why.then(Descent::default),
            execution: Execution {
                jobs: None,
                emulate: Some(configuration.is_emulated()),
                ..options.execution.clone()
            },
            ..Request::new(SuiteSource::File(
                self.engine.workspace.project.reference.clone(),
            ))
        }
    }

    /// The installs from the nearest older one that ran tonight up to that of an attempt.
    fn installs_up_to(&self, bad: &Attempt) -> Option<Vec<String>> {
        let all = &self.engine.installs().all;
        let ran_on = |attempt: &Attempt, install: &Install| {
            attempt.configuration.toolchain.install.as_ref() == Some(&install.name)
        };
        let ran_tonight =
            |install: &Install| self.tonight.iter().any(|attempt| ran_on(attempt, install));
        let bad_end = all.iter().position(|install| ran_on(bad, install))?;
        let good_end = all[..bad_end].iter().rposition(ran_tonight)?;
        let between = all[good_end..=bad_end].iter();
        Some(between.map(|install| install.name.clone()).collect())
    }

    /// The commits of two attempts, if the bad one has any that the good one lacks.
    fn commits_between(&self, good: &Attempt, bad: &Attempt) -> Option<Vec<String>> {
        let good = good.configuration.commit.clone()?;
        let bad = bad.configuration.commit.clone()?;
        let repo = self.engine.workspace.source.repo.as_ref()?;
        if repo.resolve(&good).is_none() || repo.contains(&good, &bad) {
            return None;
        }
        Some(vec![good, bad])
    }

    /// One hunt for all the breaks between each pair of ends. A break that has no ends gets a note.
    fn new_hunts(&self, news: &mut News) -> Vec<Hunt> {
        let by_id: BTreeMap<i64, &Attempt> = self
            .tonight
            .iter()
            .map(|attempt| (attempt.id, attempt))
            .collect();
        let mut hunts = Vec::<Hunt>::new();
        let mut unexplained = BTreeMap::<String, Vec<&str>>::new();
        for &bad in news.breaks().filter_map(|change| by_id.get(&change.id?)) {
            let mut request = self.request(bad);
            let good = last_good(self.memory, bad);
            let machine_change = good.and_then(|good| machine_change(good, bad));
            if let Some(good) = good {
                let Some(commits) = self.commits_between(good, bad) else {
                    let why = match machine_change {
                        Some(change) => change + ", and the old good point now fails",
                        None => "there is no newer commit since the last good night".into(),
                    };
                    unexplained.entry(why).or_default().push(&bad.test);
                    continue;
                };
                request.ends.commits = commits;
            } else if let Some(installs) = self.installs_up_to(bad) {
                // Nothing was ever good on this install, so it is compared with an older one.
                request.ends.installs = installs;
            } else {
                continue;
            }
            match hunts.iter_mut().find(|hunt| hunt.record.request == request) {
                Some(hunt) => hunt.record.tests.push(bad.test.clone()),
                None => hunts.push(Hunt {
                    record: Bisection {
                        nightly: true,
                        tests: vec![bad.test.clone()],
                        ..bisect::begin(request, &news.suite)
                    },
                    machine_change,
                }),
            }
        }
        for (why, tests) in unexplained {
            let tests = some_of(tests, 4);
            news.notes
                .push(format!("{tests}: {why}, so no commit is blamed"));
        }
        for Hunt { record, .. } in &mut hunts {
            record.request.selection.names = record.tests.clone();
        }
        hunts
    }

    /// Goes on with the hunts that earlier nights left, and then with the new ones, while there is time.
    pub fn pursue_all(&self, news: &mut News) -> Result<()> {
        let mut new_hunts = self.new_hunts(news);
        let time = self.plan.bisect_time();
        if time.is_zero() {
            return Ok(());
        }
        let mut unfinished = self.engine.store().bisections(None)?;
        unfinished.retain(|record| {
            record.nightly && record.state == State::Open && record.suite == news.suite
        });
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
            machine_change: None,
        });
        for hunt in earlier_hunts.chain(new_hunts) {
            self.pursue(hunt, budget, news)?;
        }
        Ok(())
    }

    fn pursue(&self, hunt: Hunt, budget: Budget, news: &mut News) -> Result<()> {
        let workspace = &self.engine.workspace;
        let tests = some_of(&hunt.record.tests, 4);
        let began_tonight = hunt.record.id == 0;
        let session = Session::open(
            hunt.record.clone(),
            &workspace.home,
            workspace.project.clone(),
            self.engine.installs().clone(),
            workspace.events,
        );
        match session.and_then(|session| why::pursue(session, budget)) {
            Err(error) if error.kind == ErrorKind::Interrupted => return Err(error),
            Err(error) => {
                let id = self.leave_to_a_person(hunt.record)?;
                news.notes.push(format!(
                    "{tests}: the bisection stopped: {error}; `gpubisect resume {id}` continues it"
                ));
            }
            Ok(mut done) if done.state == State::Done => {
                explain_failing_good_end(&mut done, hunt.machine_change);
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
        // The bisector has stored what it found before the error, and that must not be written over.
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
fn explain_failing_good_end(done: &mut Bisection, machine_change: Option<String>) {
    let cause = machine_change.unwrap_or("something outside the source changed".into());
    let commits = &done.request.ends.commits;
    let good_end = commits.first().map_or("", |commit| short(commit));
    let note =
        format!("the old good point {good_end} now fails too: {cause}, so no commit is blamed");
    for finding in &mut done.findings {
        if finding.verdict() == Verdict::NoChange {
            finding.notes = vec![note.clone()];
        }
    }
}
