//! The bisections of a night: those that earlier nights left, then one for each new break.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::{News, Night};
use crate::bisect::{self, Bisector, Budget};
use crate::compare::diff::{Setting, differences};
use crate::compare::night::{Memory, series};
use crate::model::text::{short, some_of};
use crate::model::{
    Attempt, Bisection, Descent, Ends, ErrorKind, Execution, Happened, Request, Result, Selection,
    State, SuiteSource, Verdict,
};
use crate::rocm::Install;

const BISECT_TIME: f64 = 3600.0;

/// A bisection, and what besides the source has changed since its tests were good.
struct Hunt {
    record: Bisection,
    moved: Option<String>,
}

/// The test's own last good attempt in that place, else the latest of any test there.
fn last_good<'m>(memory: &'m Memory, bad: &Attempt) -> Option<&'m Attempt> {
    let known = memory.tests.get(&series(bad))?;
    let any = || {
        known
            .values()
            .filter_map(|past| past.last_good.as_ref())
            .max_by_key(|attempt| attempt.time)
    };
    known
        .get(&bad.test)
        .and_then(|past| past.last_good.as_ref())
        .or_else(any)
}

fn moved_between(good: &Attempt, bad: &Attempt) -> Option<String> {
    let told = |Setting {
                    name,
                    before,
                    after,
                }| {
        let name = match name.as_str() {
            "driver" | "firmware" => &name,
            "fingerprint" => "install's fingerprint",
            _ => return None,
        };
        let [before, after] = [before, after].map(|value| value.unwrap_or("unknown".into()));
        Some(format!("the {name} changed from {before} to {after}"))
    };
    let moved: Vec<String> = differences(good, bad)
        .into_iter()
        .filter_map(told)
        .collect();
    (!moved.is_empty()).then(|| moved.join(", and "))
}

impl Night<'_> {
    /// A request in an attempt's configuration, with its tests and its ends still to be filled in.
    fn request(&self, bad: &Attempt) -> Request {
        let options = &self.plan.options;
        let configuration = &bad.configuration;
        Request {
            selection: Selection {
                include_disabled: options.include_disabled,
                ..Selection::default()
            },
            ends: Ends {
                installs: Vec::from_iter(configuration.toolchain.install.clone()),
                commits: self
                    .plan
                    .branch
                    .as_ref()
                    .and(configuration.commit.clone())
                    .into_iter()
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
    fn installs_up_to(&self, bad: &Attempt, tonight: &[Attempt]) -> Option<Vec<String>> {
        let all = &self.engine.installs().all;
        let is_of = |attempt: &Attempt, install: &Install| {
            attempt.configuration.toolchain.install.as_ref() == Some(&install.name)
        };
        let at = all.iter().position(|install| is_of(bad, install))?;
        let older = all[..at]
            .iter()
            .rposition(|install| tonight.iter().any(|attempt| is_of(attempt, install)))?;
        Some(
            all[older..=at]
                .iter()
                .map(|install| install.name.clone())
                .collect(),
        )
    }

    /// The commits of two attempts, if the second has any that the first lacks.
    fn commits_between(&self, good: &Attempt, bad: &Attempt) -> Option<Vec<String>> {
        let (old, new) = (
            good.configuration.commit.clone()?,
            bad.configuration.commit.clone()?,
        );
        let repo = self.engine.workspace.source.repo.as_ref()?;
        (repo.resolve(&old).is_some() && !repo.contains(&old, &new)).then(|| vec![old, new])
    }

    /// One hunt for the breaks between each pair of ends. A break that has no ends gets a note.
    fn new_hunts(&self, news: &mut News, memory: &Memory, tonight: &[Attempt]) -> Vec<Hunt> {
        let by_id: BTreeMap<i64, &Attempt> = tonight
            .iter()
            .map(|attempt| (attempt.id, attempt))
            .collect();
        let breaks = news
            .changes
            .iter()
            .filter(|change| change.change == Happened::Broke);
        let (mut hunts, mut unexplained) =
            (Vec::<Hunt>::new(), BTreeMap::<String, Vec<&str>>::new());
        for &bad in breaks.filter_map(|change| by_id.get(&change.id?)) {
            let (mut request, good) = (self.request(bad), last_good(memory, bad));
            let moved = good.and_then(|good| moved_between(good, bad));
            match good.map(|good| self.commits_between(good, bad)) {
                Some(Some(commits)) => request.ends.commits = commits,
                Some(None) => {
                    let why = match moved {
                        Some(moved) => moved + ", and the old good point now fails",
                        None => "there is no newer commit since the last good night".into(),
                    };
                    unexplained.entry(why).or_default().push(&bad.test);
                    continue;
                }
                None => match self.installs_up_to(bad, tonight) {
                    Some(installs) => request.ends.installs = installs,
                    None => continue,
                },
            }
            let at = hunts
                .iter()
                .position(|hunt| hunt.record.request == request)
                .unwrap_or(hunts.len());
            if at == hunts.len() {
                hunts.push(Hunt {
                    record: Bisection {
                        nightly: true,
                        ..bisect::begin(request, &news.suite)
                    },
                    moved,
                });
            }
            hunts[at].record.tests.push(bad.test.clone());
        }
        for (why, tests) in unexplained {
            news.notes.push(format!(
                "{}: {why}, so no commit is blamed",
                some_of(tests, 4)
            ));
        }
        for Hunt { record, .. } in &mut hunts {
            record.request.selection.names = record.tests.clone();
        }
        hunts
    }

    pub(super) fn bisect(
        &self,
        news: &mut News,
        memory: &Memory,
        tonight: &[Attempt],
    ) -> Result<()> {
        let time = Duration::from_secs_f64(self.plan.bisect_time.unwrap_or(BISECT_TIME));
        let mut new = self.new_hunts(news, memory, tonight);
        if time.is_zero() {
            return Ok(());
        }
        let mut open = self.engine.store().bisections(None)?;
        open.retain(|record| {
            record.nightly && record.state == State::Open && record.suite == news.suite
        });
        new.retain(|hunt| {
            open.iter()
                .all(|record| record.request != hunt.record.request)
        });
        let budget = Budget {
            builds: None,
            deadline: Some(Instant::now() + time),
        };
        let mut hunts = open
            .into_iter()
            .map(|record| Hunt {
                record,
                moved: None,
            })
            .chain(new);
        hunts.try_for_each(|hunt| self.pursue(hunt, budget, news))
    }

    fn pursue(
        &self,
        Hunt { mut record, moved }: Hunt,
        budget: Budget,
        news: &mut News,
    ) -> Result<()> {
        let (engine, tests) = (&self.engine, some_of(&record.tests, 4));
        let bisector = Bisector::open(
            record.clone(),
            &engine.workspace.home,
            engine.workspace.project.clone(),
            engine.installs().clone(),
            false,
            engine.workspace.events,
        );
        match bisector.and_then(|bisector| bisector.pursue(budget)) {
            Err(error) if error.kind == ErrorKind::Interrupted => return Err(error),
            Err(error) => {
                news.notes.push(format!("{tests}: the bisection stopped: {error}"));
                // Left for a person to resume, so that it is not news every night.
                (record.nightly, record.updated) = (false, Timestamp::now());
                engine.store().write(|writer| writer.save(&mut record))?;
            }
            Ok(mut done) if done.state == State::Done => {
                let cause = moved.unwrap_or("something outside the source changed".into());
                let old = done.request.ends.commits.first().map_or("", |commit| short(commit));
                let note = format!("the old good point {old} now fails too: {cause}, so no commit is blamed");
                for finding in done.findings.iter_mut().filter(|finding| finding.verdict == Verdict::NoChange)
                {
                    finding.notes = vec![note.clone()];
                }
                news.findings.extend(done.findings);
            }
            Ok(open) if record.id == 0 => news.notes.push(format!(
                "{tests}: bisection {} is unfinished, with {} candidates left; the next night continues it",
                open.id, open.candidates_left
            )),
            Ok(_) => {}
        }
        Ok(())
    }
}
