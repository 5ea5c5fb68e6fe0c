//! The bisections of a night: those that earlier nights left, then one for each new break.

use std::collections::BTreeMap;
use std::time::Instant;

use jiff::{SignedDuration, Timestamp};

use super::news::News;
use super::plan::Plan;
use crate::axes::Values;
use crate::bisect::{self, Budget, Session};
use crate::compare::diff::differences;
use crate::compare::night::{Memory, series};
use crate::engine::Engine;
use crate::model::text::{short, some_of};
use crate::model::{
    Attempt, Axis, AxisCommit, Bisection, Descent, Ends, ErrorKind, Execution, Request, Result,
    Selection, State, SuiteSource, Verdict,
};
use crate::rocm::Install;
use crate::store::revealed;
use crate::vcs::Repo;
use crate::why;

/// One bisection of the night.
struct Hunt {
    record: Bisection,
    /// In words, what besides the commits has changed since its tests were good.
    other_change: Option<String>,
}

/// Says what differs between two attempts that no search of commits can find: the driver, the firmware,
/// the install, uncommitted work, or the node.
fn other_change(good: &Attempt, bad: &Attempt) -> Option<String> {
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
    let nights = [(good, "on the last good night"), (bad, "tonight")];
    for (attempt, when) in nights {
        let configuration = &attempt.configuration;
        // A project that always has files outside git would be named every night.
        if configuration.dirty && good.configuration.dirty != bad.configuration.dirty {
            changes.push(format!("the project had uncommitted changes {when}"));
        }
        for (name, value) in &configuration.axes {
            if AxisCommit::is_dirty(value) {
                changes.push(format!("{name} had uncommitted changes {when}"));
            }
        }
    }
    // Nodes change all the time, so they are named only where nothing else is.
    if changes.is_empty()
        && let Some((before, after)) = good
            .conditions
            .host
            .as_ref()
            .zip(bad.conditions.host.as_ref())
        && before != after
    {
        changes.push(format!("the node changed from {before} to {after}"));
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
        // An axis that is left out of a request is at its working tree too.
        let mut axes = configuration.axes.clone();
        axes.retain(|_, value| !AxisCommit::is_dirty(value));
        Request {
            selection: Selection {
                include_disabled: options.include_disabled,
                ..Selection::default()
            },
            ends: Ends {
                installs: Vec::from_iter(configuration.toolchain.chosen_install().cloned()),
                commits: Vec::from_iter(commit),
                axes: axes
                    .into_iter()
                    .map(|(name, value)| (name, vec![value]))
                    .collect(),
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
            attempt.configuration.toolchain.chosen_install() == Some(&install.name)
        };
        let ran_tonight =
            |install: &Install| self.tonight.iter().any(|attempt| ran_on(attempt, install));
        let bad_end = all.iter().position(|install| ran_on(bad, install))?;
        let good_end = all[..bad_end].iter().rposition(ran_tonight)?;
        let between = all[good_end..=bad_end].iter();
        Some(between.map(|install| install.name.clone()).collect())
    }

    /// A good attempt of a broken test at an earlier value of one declared axis, from tonight or before.
    fn good_at_earlier_value(&self, bad: &Attempt) -> Option<&Attempt> {
        let earlier_series = self.engine.workspace.axes.earlier_than(&series(bad));
        earlier_series.iter().find_map(|earlier| {
            let is_good = |attempt: &&Attempt| {
                attempt.test == bad.test
                    && attempt.outcome.is_real()
                    && !attempt.outcome.is_failure()
                    && series(attempt) == *earlier
            };
            let of_tonight = self.tonight.iter().find(is_good);
            of_tonight.or_else(|| self.memory.last_good(earlier, &bad.test))
        })
    }

    /// Each axis along which a bad attempt is ahead of a good one, with the ends of a search between them.
    fn moved_axes(&self, good: &Attempt, bad: &Attempt) -> BTreeMap<Axis, Vec<String>> {
        let workspace = &self.engine.workspace;
        let mut moved = BTreeMap::new();
        let mut add_commits = |axis: Axis, repo: &Repo| {
            let ends = [good, bad].map(|end| end.configuration.commit_of(&axis));
            if let [Some(good), Some(bad)] = ends
                && repo.resolve(good).is_some()
                && !repo.contains(good, bad)
            {
                moved.insert(axis, vec![good.to_string(), bad.to_string()]);
            }
        };
        if let Some(repo) = &workspace.source.repo {
            add_commits(Axis::Commit, repo);
        }
        let mut ordered = Vec::new();
        for name in bad.configuration.axes.keys() {
            let axis = Axis::Declared(name.clone());
            match workspace.axes.named(name).map(|kind| kind.values()) {
                Ok(Values::Commits(repo)) => add_commits(axis, repo),
                Ok(Values::Ordered(values)) => {
                    let position = |end: &Attempt| {
                        let value = end.configuration.axes.get(name)?;
                        values.iter().position(|listed| listed == value)
                    };
                    if let (Some(good), Some(bad)) = (position(good), position(bad))
                        && good < bad
                    {
                        ordered.push((axis, values[good..=bad].to_vec()));
                    }
                }
                Err(_) => {}
            }
        }
        moved.extend(ordered);
        moved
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
            let mut good = self.memory.last_good(&series(bad), &bad.test);
            // Where nothing was ever good, the search is from an older install, or an earlier value.
            let installs = self.installs_up_to(bad);
            if good.is_none() && installs.is_none() {
                good = self.good_at_earlier_value(bad);
            }
            let other_change = good.and_then(|good| other_change(good, bad));
            if let Some(good) = good {
                let moved = self.moved_axes(good, bad);
                if moved.is_empty() {
                    let why = match other_change {
                        Some(change) => change + ", and the old good point now fails",
                        None => "there is no newer commit since the last good night".into(),
                    };
                    unexplained.entry(why).or_default().push(&bad.test);
                    continue;
                }
                for (axis, values) in moved {
                    request.ends.set(axis, values);
                }
            } else if let Some(installs) = installs {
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
                    other_change,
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
