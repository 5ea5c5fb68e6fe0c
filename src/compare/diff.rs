//! Two sets of attempts side by side: two releases, commits, runs, or values of an axis.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::cell::{Cell, group_by, latest, unmixed};
use super::history::release;
use super::metric_news::drop_repeated_kernel_changes;
use super::place::Target;
use crate::model::stats::{median, rank_excess};
use crate::model::{Attempt, Change, Happened, Kernel, RESOURCES, Shift, digest};

/// For each test and resource, this many kernels count as changes, the worst first.
const MOST_KERNELS: usize = 3;
/// For a measured metric to have changed, its two samples' ranks must be this many deviations apart.
const LEAST_RANK_EXCESS: f64 = 2.5;
/// Its median must also have moved by this share.
const LEAST_SHARE: f64 = 0.02;
/// These move with every change of the code, so they are no changes worth listing.
const RESTLESS_METRICS: [&str; 3] = ["build_seconds", "code_size", "sgprs"];

type Resources = BTreeMap<&'static str, u64>;

/// One kernel's resources on either side. A side that lacks the kernel has `None`.
#[derive(Serialize)]
pub struct KernelPair {
    pub test: String,
    pub kernel: String,
    pub before: Option<Resources>,
    pub after: Option<Resources>,
    pub same_code: bool,
}

/// One part of a configuration or of its conditions, on either side.
#[derive(Serialize)]
pub struct Setting {
    pub name: String,
    pub before: Option<String>,
    pub after: Option<String>,
}

/// The attempts that stand for one test on either side.
#[derive(Clone, Copy)]
pub struct AttemptPair {
    pub before: i64,
    pub after: i64,
}

#[derive(Default, Serialize)]
pub struct Diff {
    pub changes: Vec<Change>,
    /// How many tests are on both sides.
    pub compared: usize,
    /// What differs around the first test that is on both sides.
    pub environment: Vec<Setting>,
    pub kernels: Vec<KernelPair>,
    /// The attempts of that test, whose logs are worth comparing.
    #[serde(skip)]
    pub first_pair: Option<AttemptPair>,
}

/// An attempt's configuration and conditions as names and values, without what is unknown.
pub fn settings(attempt: &Attempt) -> Vec<(String, String)> {
    let configuration = &attempt.configuration;
    let conditions = &attempt.conditions;
    let mut settings = Vec::new();
    let mut add = |name: &str, value: Option<String>| {
        settings.extend(value.map(|value| (name.to_string(), value)));
    };
    if configuration.toolchain.install.is_some() {
        add("rocm", Some(configuration.toolchain.to_string()));
    }
    add("fingerprint", conditions.fingerprint.clone());
    add("provenance", conditions.provenance.clone());
    add(
        "runtime",
        configuration.runtime.as_ref().map(ToString::to_string),
    );
    add(
        "units",
        configuration.units.as_ref().map(ToString::to_string),
    );
    match configuration.innermost_commit() {
        Some(id) if configuration.dirty => {
            add("commit", Some(format!("{id}, with uncommitted changes")));
        }
        id => add("commit", id.cloned()),
    }
    add("arch", configuration.arch.clone());
    add("variant", configuration.variant.clone());
    for (name, value) in &configuration.axes {
        add(&format!("axis {name}"), Some(value.clone()));
    }
    add("host", conditions.host.clone());
    add("device", conditions.device.clone());
    add("driver", conditions.driver.clone());
    add("firmware", conditions.firmware.clone());
    add("launcher", conditions.launcher.clone());
    add("emulator", conditions.emulator.clone());
    if !conditions.libraries.is_empty() {
        add("libraries", Some(conditions.libraries.join(" ")));
    }
    settings.extend(conditions.environment.clone());
    settings
}

/// The [`settings`] in which two attempts differ.
pub fn differences(before: &Attempt, after: &Attempt) -> Vec<Setting> {
    let before = BTreeMap::from_iter(settings(before));
    let after = BTreeMap::from_iter(settings(after));
    let names: BTreeSet<&String> = before.keys().chain(after.keys()).collect();
    names
        .into_iter()
        .map(|name| Setting {
            name: name.clone(),
            before: before.get(name).cloned(),
            after: after.get(name).cloned(),
        })
        .filter(|setting| setting.before != setting.after)
        .collect()
}

/// How a measured metric has moved, if that is beyond its noise.
fn measured_shift(metric: &str, before: &[&Attempt], after: &[&Attempt]) -> Option<Shift> {
    let values = |attempts: &[&Attempt]| -> Vec<f64> {
        let measures = attempts
            .iter()
            .filter_map(|attempt| attempt.measure(metric, None));
        measures.map(|measure| measure.value).collect()
    };
    let values_before = values(before);
    let values_after = values(after);
    let shift = Shift {
        name: metric.to_string(),
        before: median(&values_before),
        after: median(&values_after),
        kernel: None,
    };
    let is_beyond_noise = rank_excess(&values_before, &values_after).abs() > LEAST_RANK_EXCESS;
    let is_large = (shift.after - shift.before).abs() > LEAST_SHARE * shift.before.abs();
    (is_beyond_noise && is_large).then_some(shift)
}

/// The metrics of one test that have moved. A resource counts for each kernel whose amount differs.
fn shifts(before: &[&Attempt], after: &[&Attempt], kernels: Option<&str>) -> Vec<Shift> {
    let metrics: BTreeSet<&str> = after
        .iter()
        .flat_map(|attempt| attempt.metrics(kernels).into_keys())
        .filter(|name| !RESTLESS_METRICS.contains(name))
        .collect();
    let mut shifts = Vec::new();
    for metric in metrics {
        if !RESOURCES.contains(&metric) {
            shifts.extend(measured_shift(metric, before, after));
        } else if let (Some(before), Some(after)) = (before.last(), after.last()) {
            let of_kernels = after.kernel_shifts_since(before, metric, kernels);
            shifts.extend(of_kernels.into_iter().take(MOST_KERNELS));
        }
    }
    shifts
}

fn kernels_by_name<'k>(kernels: &'k [Kernel], glob: Option<&str>) -> BTreeMap<String, &'k Kernel> {
    kernels
        .iter()
        .filter(|kernel| !kernel.helper && glob.is_none_or(|glob| kernel.is_named(glob)))
        .map(|kernel| (kernel.stable_name().into_owned(), kernel))
        .collect()
}

fn resources_of(kernel: &Kernel) -> Resources {
    RESOURCES
        .into_iter()
        .filter_map(|name| Some((name, kernel.resource(name)?)))
        .collect()
}

fn kernel_pairs(before: &Attempt, after: &Attempt, glob: Option<&str>) -> Vec<KernelPair> {
    let (Some(kernels_before), Some(kernels_after)) = (&before.kernels, &after.kernels) else {
        return Vec::new();
    };
    let kernels_before = kernels_by_name(kernels_before, glob);
    let kernels_after = kernels_by_name(kernels_after, glob);
    let names: BTreeSet<&String> = kernels_before.keys().chain(kernels_after.keys()).collect();
    let pair = |name: &String| {
        let was = kernels_before.get(name).copied();
        let is = kernels_after.get(name).copied();
        KernelPair {
            test: after.test.clone(),
            kernel: name.clone(),
            before: was.map(resources_of),
            after: is.map(resources_of),
            same_code: was.map(|kernel| &kernel.code) == is.map(|kernel| &kernel.code),
        }
    };
    names.into_iter().map(pair).collect()
}

impl KernelPair {
    /// The most that any resource but the code's size got worse, as a share of its larger amount.
    fn worsening(&self) -> f64 {
        let (Some(before), Some(after)) = (&self.before, &self.after) else {
            return 0.0;
        };
        let share = |name: &str| {
            let shift = Shift {
                name: name.to_string(),
                before: *before.get(name)? as f64,
                after: *after.get(name)? as f64,
                kernel: None,
            };
            Some(shift.worsening() / shift.before.max(shift.after).max(1.0))
        };
        RESOURCES
            .into_iter()
            .filter(|name| *name != "code_size")
            .filter_map(share)
            .fold(0.0, f64::max)
    }
}

/// What the two sides were chosen by.
#[derive(Clone, Copy)]
pub enum Sides<'a> {
    /// At least one is a run, which may differ from the other side in anything.
    Runs,
    /// Values of this declared axis.
    Values(&'a str),
    ReleasesOrCommits,
}

impl Sides<'_> {
    /// Whether two results must agree in this part to be compared. Otherwise a change that the part has made
    /// would be blamed on the two sides.
    fn must_share(self, part: &Part) -> bool {
        match (self, part) {
            (Self::Values(compared), Part::Axis(name)) => name != compared,
            (Self::Values(_), Part::Machine | Part::Release) => true,
            (Self::ReleasesOrCommits, Part::Axis(_)) => true,
            _ => false,
        }
    }
}

/// One thing besides their name in which the attempts of a side may differ.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    /// The arch, the variant, and whether it is emulated.
    Machine,
    Release,
    Suite,
    Axis(String),
}

impl Part {
    fn value_in(&self, attempt: &Attempt) -> Option<String> {
        match self {
            Self::Machine => Some(Target::of(&attempt.configuration).machine),
            Self::Release => Some(release(attempt)),
            Self::Suite => Some(attempt.run.suite.clone()),
            Self::Axis(name) => attempt.configuration.axes.get(name).cloned(),
        }
    }

    /// The parts that must be equal for two attempts to be compared: those that the sides must share,
    /// and those that vary within a side and have a value in common between the sides.
    fn for_pairing(before: &[Attempt], after: &[Attempt], sides: Sides) -> BTreeSet<Self> {
        let mut parts = BTreeSet::from([Self::Machine, Self::Release, Self::Suite]);
        for attempt in before.iter().chain(after) {
            let names = attempt.configuration.steady_axes().into_keys();
            parts.extend(names.map(Self::Axis));
        }
        parts.retain(|part| {
            let values = |side: &[Attempt]| -> BTreeSet<Option<String>> {
                side.iter().map(|attempt| part.value_in(attempt)).collect()
            };
            let values_before = values(before);
            let values_after = values(after);
            let varies = values_before.len() > 1 || values_after.len() > 1;
            let is_on_both_sides = values_before.iter().any(Option::is_some)
                && values_after.iter().any(Option::is_some);
            (sides.must_share(part) && is_on_both_sides)
                || (varies && !values_before.is_disjoint(&values_after))
        });
        parts
    }
}

impl Diff {
    /// Tests are paired by name, and by whatever else varies within a side. `kernels` is a glob.
    pub fn of(before: &[Attempt], after: &[Attempt], sides: Sides, kernels: Option<&str>) -> Self {
        let parts = Part::for_pairing(before, after, sides);
        let key = |attempt: &Attempt| {
            let values: Vec<_> = parts.iter().map(|part| part.value_in(attempt)).collect();
            let is_emulated = attempt.configuration.is_emulated();
            (attempt.test.clone(), is_emulated, values)
        };
        let before = group_by(unmixed(before), key);
        let after = group_by(unmixed(after), key);
        let mut diff = Self::default();
        let mut listed_programs = BTreeSet::new();
        for key in BTreeSet::from_iter(before.keys().chain(after.keys())) {
            let was = latest(before.get(key).map_or(&[], Vec::as_slice));
            let is = latest(after.get(key).map_or(&[], Vec::as_slice));
            let Some(pair) = diff.compare_test(&was, &is, kernels) else {
                continue;
            };
            // Tests of one program have the same kernels, which are listed once.
            let programs = pair.map(|attempt| attempt.kernels.as_ref().map(digest));
            if listed_programs.insert(programs) {
                diff.kernels.extend(kernel_pairs(pair[0], pair[1], kernels));
            }
        }
        diff.changes.sort_by_key(|change| change.change);
        drop_repeated_kernel_changes(&mut diff.changes);
        diff.kernels
            .sort_by(|a, b| b.worsening().total_cmp(&a.worsening()));
        diff
    }

    /// Adds one test's changes. If both sides have the test, gives the attempts that stand for them.
    fn compare_test<'a>(
        &mut self,
        was: &[&'a Attempt],
        is: &[&'a Attempt],
        kernels: Option<&str>,
    ) -> Option<[&'a Attempt; 2]> {
        let before = Cell::of(was.iter().copied());
        let Some(after) = Cell::of(is.iter().copied()) else {
            let change = Change::shown_by(Happened::Vanished, before?.representative);
            self.changes.push(change);
            return None;
        };
        let shown = after.representative;
        let Some(before) = before else {
            self.changes.push(Change::shown_by(Happened::New, shown));
            return None;
        };
        if self.compared == 0 {
            self.environment = differences(before.representative, shown);
            self.first_pair = Some(AttemptPair {
                before: before.representative.id,
                after: shown.id,
            });
        }
        self.compared += 1;
        if let Some(change) = after.change_from(&before) {
            self.changes.push(Change::shown_by(change, shown));
        }
        for shift in shifts(was, is, kernels) {
            self.changes.push(Change::of_metric(shift, shown));
        }
        Some([before.representative, shown])
    }
}
