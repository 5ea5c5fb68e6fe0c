//! Works out which bisections a night's breaks call for, and between which ends.

use std::collections::BTreeMap;

use super::news::News;
use super::plan::Plan;
use crate::axes::Values;
use crate::bisect;
use crate::compare::diff::differences;
use crate::compare::night::{Memory, series};
use crate::engine::Engine;
use crate::model::text::some_of;
use crate::model::{
    Attempt, Axis, AxisCommit, Bisection, Descent, Ends, Execution, Request, Selection, SuiteSource,
};
use crate::rocm::Install;

use crate::vcs::Repo;

/// One bisection of the night.
pub struct Hunt {
    pub record: Bisection,
    /// In words, what besides the commits has changed since its tests were good.
    pub other_change: Option<String>,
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
    pub fn of_breaks(&self, news: &mut News) -> Vec<Hunt> {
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
}
