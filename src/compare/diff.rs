//! Two sets of attempts side by side: two releases, two commits or two runs.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::{Cell, group_by, latest, target};
use crate::model::stats::{median, rank_excess};
use crate::model::{Attempt, Change, Happened, Kernel, RESOURCES, Shift, digest};

/// For each test and resource, so many kernels count as changes, the worst first. `kernels` has them all.
const MOST_KERNELS: usize = 3;

/// One kernel's resources on either side, in the order of [`RESOURCES`].
#[derive(Serialize)]
pub struct KernelPair {
    pub test: String,
    pub kernel: String,
    pub before: Option<BTreeMap<&'static str, u64>>,
    pub after: Option<BTreeMap<&'static str, u64>>,
    pub same_code: bool,
}

#[derive(Serialize)]
pub struct Setting {
    pub name: String,
    pub before: Option<String>,
    pub after: Option<String>,
}

#[derive(Default, Serialize)]
pub struct Diff {
    pub changes: Vec<Change>,
    /// How many tests are on both sides.
    pub compared: usize,
    pub environment: Vec<Setting>,
    pub kernels: Vec<KernelPair>,
    /// The attempts whose logs are worth comparing.
    #[serde(skip)]
    pub representative: Vec<(i64, i64)>,
}

/// An attempt's configuration and conditions as names and values, without what is unknown.
pub fn settings(attempt: &Attempt) -> Vec<(String, String)> {
    let configuration = &attempt.configuration;
    let conditions = &attempt.conditions;
    let uncommitted = if configuration.dirty {
        ", with uncommitted changes"
    } else {
        ""
    };
    let named = [
        (
            "rocm",
            configuration
                .toolchain
                .install
                .as_ref()
                .map(|_| configuration.toolchain.to_string()),
        ),
        ("fingerprint", conditions.fingerprint.clone()),
        ("provenance", conditions.provenance.clone()),
        (
            "runtime",
            configuration.runtime.as_ref().map(ToString::to_string),
        ),
        (
            "units",
            configuration.units.as_ref().map(ToString::to_string),
        ),
        (
            "commit",
            configuration
                .innermost_commit()
                .map(|id| format!("{id}{uncommitted}")),
        ),
        ("arch", configuration.arch.clone()),
        ("variant", configuration.variant.clone()),
        ("host", conditions.host.clone()),
        ("device", conditions.device.clone()),
        ("driver", conditions.driver.clone()),
        ("firmware", conditions.firmware.clone()),
        ("launcher", conditions.launcher.clone()),
        ("emulator", conditions.emulator.clone()),
        (
            "libraries",
            Some(conditions.libraries.join(" ")).filter(|list| !list.is_empty()),
        ),
    ];
    let known = named
        .into_iter()
        .filter_map(|(name, value)| Some((name.to_string(), value?)));
    known.chain(conditions.environment.clone()).collect()
}

pub fn differences(before: &Attempt, after: &Attempt) -> Vec<Setting> {
    let [before, after] = [before, after].map(|attempt| BTreeMap::from_iter(settings(attempt)));
    let names: BTreeSet<&String> = before.keys().chain(after.keys()).collect();
    let setting = |name: &String| Setting {
        name: name.clone(),
        before: before.get(name).cloned(),
        after: after.get(name).cloned(),
    };
    names
        .into_iter()
        .map(setting)
        .filter(|setting| setting.before != setting.after)
        .collect()
}

/// A measured metric counts only beyond its noise. A resource counts for each kernel whose amount differs.
fn shifts(before: &[&Attempt], after: &[&Attempt], kernel: Option<&str>) -> Vec<Shift> {
    let values = |attempts: &[&Attempt], name: &str| -> Vec<f64> {
        attempts
            .iter()
            .filter_map(|attempt| Some(attempt.measure(name, kernel)?.value))
            .collect()
    };
    let of_metric = |name: &str| {
        if RESOURCES.contains(&name) {
            let pair = before.last().zip(after.last());
            let all = pair.map_or(Vec::new(), |(before, after)| {
                after.kernel_shifts_since(before, name, kernel)
            });
            return all.into_iter().take(MOST_KERNELS).collect();
        }
        let (old, new) = (values(before, name), values(after, name));
        let (before, after) = (median(&old), median(&new));
        let is_clear =
            rank_excess(&old, &new).abs() > 2.5 && (after - before).abs() > 0.02 * before.abs();
        Vec::from_iter(is_clear.then(|| Shift {
            name: name.to_string(),
            before,
            after,
            kernel: None,
        }))
    };
    let names: BTreeSet<&str> = after
        .iter()
        .flat_map(|attempt| attempt.metrics(kernel).into_keys())
        .collect();
    names
        .into_iter()
        .filter(|name| !["build_seconds", "code_size", "sgprs"].contains(name))
        .flat_map(of_metric)
        .collect()
}

fn kernel_pairs(before: &Attempt, after: &Attempt, glob: Option<&str>) -> Vec<KernelPair> {
    let (Some(old), Some(new)) = (&before.kernels, &after.kernels) else {
        return Vec::new();
    };
    let wanted = |kernel: &&Kernel| !kernel.helper && glob.is_none_or(|glob| kernel.is_named(glob));
    let [old, new] = [old, new].map(|kernels| {
        BTreeMap::from_iter(
            kernels
                .iter()
                .filter(wanted)
                .map(|kernel| (kernel.stable_name().into_owned(), kernel)),
        )
    });
    let pair = |name: &String| {
        let [was, is] = [&old, &new].map(|kernels| kernels.get(name));
        let resources = |kernel: &&Kernel| {
            RESOURCES
                .into_iter()
                .filter_map(|name| Some((name, kernel.resource(name)?)))
                .collect()
        };
        let same_code = was.map(|kernel| &kernel.code) == is.map(|kernel| &kernel.code);
        KernelPair {
            test: after.test.clone(),
            kernel: name.to_string(),
            before: was.map(resources),
            after: is.map(resources),
            same_code,
        }
    };
    old.keys()
        .chain(new.keys())
        .collect::<BTreeSet<_>>()
        .into_iter()
        .map(pair)
        .collect()
}

impl KernelPair {
    /// The most that any resource but its size grew, as a share of what it now is.
    fn worsening(&self) -> f64 {
        let (Some(before), Some(after)) = (&self.before, &self.after) else {
            return 0.0;
        };
        let of = |name: &&str| {
            let shift = Shift {
                name: name.to_string(),
                before: *before.get(name)? as f64,
                after: *after.get(name)? as f64,
                kernel: None,
            };
            Some(shift.worsening() / shift.before.max(shift.after).max(1.0))
        };
        RESOURCES
            .iter()
            .filter(|name| **name != "code_size")
            .filter_map(of)
            .fold(0.0, f64::max)
    }
}

impl Diff {
    /// Tests are paired by name, and by whatever else varies within a side.
    pub fn of(before: &[Attempt], after: &[Attempt], kernel: Option<&str>) -> Self {
        let varies = |part: fn(&Attempt) -> String| {
            [before, after]
                .iter()
                .any(|side| side.iter().any(|attempt| part(attempt) != part(&side[0])))
        };
        let parts: [fn(&Attempt) -> String; 3] = [target, super::history::release, |attempt| {
            attempt.run.suite.clone()
        }];
        let shared = |part: &fn(&Attempt) -> String| {
            let old: BTreeSet<String> = before.iter().map(part).collect();
            varies(*part) && after.iter().any(|attempt| old.contains(&part(attempt)))
        };
        let parts: Vec<_> = parts.into_iter().filter(shared).collect();
        let key = |attempt: &Attempt| {
            (
                attempt.test.clone(),
                attempt.configuration.is_emulated(),
                parts.iter().map(|part| part(attempt)).collect::<Vec<_>>(),
            )
        };
        let [old, new] = [before, after].map(|side| {
            group_by(
                side.iter()
                    .filter(|attempt| !attempt.configuration.is_mixed()),
                key,
            )
        });
        let mut diff = Self::default();
        let mut compared_programs = BTreeSet::new();
        for key in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
            let [was, is] = [&old, &new].map(|side| {
                side.get(key)
                    .map(|attempts| latest(attempts))
                    .unwrap_or_default()
            });
            match (Cell::of(was.clone()), Cell::of(is.clone())) {
                (Some(before), Some(after)) => {
                    if diff.compared == 0 {
                        diff.environment = differences(before.representative, after.representative);
                    }
                    diff.compared += 1;
                    diff.representative
                        .push((before.representative.id, after.representative.id));
                    diff.changes.extend(
                        after
                            .change_from(&before)
                            .map(|change| Change::shown_by(change, after.representative)),
                    );
                    let moved = |shift| Change {
                        metric: Some(shift),
                        ..Change::shown_by(Happened::Metric, after.representative)
                    };
                    diff.changes
                        .extend(shifts(&was, &is, kernel).into_iter().map(moved));
                    // Tests of one program have the same kernels, which are listed once.
                    let programs = [&before, &after]
                        .map(|cell| cell.representative.kernels.as_ref().map(digest));
                    if compared_programs.insert(programs) {
                        diff.kernels.extend(kernel_pairs(
                            before.representative,
                            after.representative,
                            kernel,
                        ));
                    }
                }
                (Some(before), None) => diff
                    .changes
                    .push(Change::shown_by(Happened::Vanished, before.representative)),
                (_, after) => diff.changes.extend(
                    after.map(|after| Change::shown_by(Happened::New, after.representative)),
                ),
            }
        }
        diff.changes.sort_by_key(|change| change.change);
        diff.changes = super::once_for_each_kernel(diff.changes);
        diff.kernels
            .sort_by(|a, b| b.worsening().total_cmp(&a.worsening()));
        diff
    }
}
