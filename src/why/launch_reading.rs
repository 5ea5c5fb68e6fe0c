//! What the recorded launches of the two ends say of a change.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use crate::codeobj::readable;
use crate::formats::launch_log::MOST_KERNELS;
use crate::model::stats::median;
use crate::model::text::{some_of, start_of_last_brackets};
use crate::model::{
    Attempt, Finding, Kernel, KernelUse, LaunchDetails, Launched, Launches, Mishap,
    without_parameters, without_version_tags,
};

/// The names of the kernels by which the runtime itself fills and copies memory begin with this.
const OF_THE_RUNTIME: &str = "__amd_rocclr_";
/// A launch hangs if it has taken this share of the run, and so many times as long as any of its kernel that ended.
const SHARE_OF_A_HANG: f64 = 0.1;
const LONGER_THAN_USUAL: u64 = 2;
/// A time has grown if it is greater at the bad end in this share of all pairs of runs.
const STEADILY: f64 = 0.9;
/// The slower kernels that are named make up this share of what all kernels' time has grown by.
const MOST_OF_THE_GROWTH: f64 = 0.8;
/// They must also explain this share of the test's own change.
const ENOUGH_OF_THE_CHANGE: f64 = 0.5;
/// A cause describes at most so many kernels on each side.
const MOST_DESCRIBED: usize = 20;

const NONE_LOGGED: &str = "no launch was logged: the test launches no kernel, or does so only from a graph, \
    or it clears its environment";

/// What is looked for among the launches.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Looking {
    Fault,
    Hang,
    Replacement,
    Slowdown,
}

pub enum Reading {
    Kernels {
        names: Vec<String>,
        /// Whether the launches do not tell which of them is guilty.
        is_one_of_them: bool,
        details: LaunchDetails,
    },
    /// The change is in no kernel, for this reason.
    NoKernel(String),
    /// The launches cannot tell, for this reason.
    Unknown(String),
}

/// A kernel's name for people, which is also the same under each release.
fn kernel_name(logged: &str) -> String {
    let demangled = readable(logged);
    let stable = without_version_tags(&demangled);
    let bare = without_parameters(&stable);
    bare.strip_prefix("void ").unwrap_or(bare).to_string()
}

/// Whether a symbol is that of the kernel with this name. Two demanglers may space one name differently.
pub fn is_symbol_of(name: &str, symbol: &str) -> bool {
    kernel_name(symbol).replace(' ', "") == name.replace(' ', "")
}

pub fn without_template_arguments(name: &str) -> &str {
    start_of_last_brackets(name, '<', '>').map_or(name, |start| &name[..start])
}

/// One recorded run.
struct Run<'a> {
    attempt: &'a Attempt,
    launches: &'a Launches,
    /// By the name under which the two ends are compared.
    kernels: BTreeMap<String, Launched>,
}

struct Runs<'a>(Vec<Run<'a>>);

impl<'a> Runs<'a> {
    fn new(attempts: &[&'a Attempt], name_of: impl Fn(&str) -> String) -> Self {
        let run = |attempt: &&'a Attempt| {
            let launches = attempt.conditions.launches.as_ref()?;
            let mut kernels = BTreeMap::<String, Launched>::new();
            for (logged, launched) in &launches.kernels {
                kernels.entry(name_of(logged)).or_default().add(launched);
            }
            Some(Run {
                attempt,
                launches,
                kernels,
            })
        };
        Self(attempts.iter().filter_map(run).collect())
    }

    fn names(&self) -> BTreeSet<&String> {
        self.0.iter().flat_map(|run| run.kernels.keys()).collect()
    }

    /// The kernels that every one of these runs launches, and none of `others`.
    fn only_here(&self, others: &Self) -> Vec<String> {
        let elsewhere = others.names();
        let mut names = self.names();
        names.retain(|name| !elsewhere.contains(name) && !name.starts_with(OF_THE_RUNTIME));
        names.retain(|name| self.0.iter().all(|run| run.kernels.contains_key(*name)));
        names.into_iter().cloned().collect()
    }

    /// For each run, the time that some kernels took together.
    fn seconds_of(&self, names: &[String]) -> Vec<f64> {
        let seconds = |run: &Run| {
            let launched = names.iter().filter_map(|name| run.kernels.get(name));
            launched.map(|launched| launched.micros as f64 / 1e6).sum()
        };
        self.0.iter().map(seconds).collect()
    }

    fn whole_seconds(&self) -> Vec<f64> {
        let seconds = self.0.iter().filter_map(|run| run.attempt.seconds);
        seconds.collect()
    }

    /// What these runs show of one kernel. `None` if no run launched it.
    fn use_of(&self, name: &String) -> Option<KernelUse> {
        let run = self.0.iter().find(|run| run.kernels.contains_key(name))?;
        let launched = &run.kernels[name];
        let is_timed =
            !run.attempt.configuration.is_emulated() && run.launches.unfinished.is_empty();
        let is_its_code = |kernel: &&Kernel| !kernel.helper && is_symbol_of(name, &kernel.name);
        let built = run
            .attempt
            .kernels
            .iter()
            .flat_map(|kernels| kernels.iter());
        let code = built.filter(is_its_code).exactly_one().ok();
        Some(KernelUse {
            kernel: name.clone(),
            launches: launched.count,
            seconds: is_timed.then(|| median(&self.seconds_of(std::slice::from_ref(name)))),
            scratch: launched.scratch.or(code.map(|code| code.scratch)),
            lds: launched.lds.or(code.map(|code| code.lds)),
            vgprs: code.map(|code| code.vgprs),
            spills: code.map(|code| code.spills),
        })
    }
}

fn has_grown(good: &[f64], bad: &[f64]) -> bool {
    let pairs = good.iter().cartesian_product(bad);
    let greater = pairs.filter(|(good, bad)| bad > good).count();
    greater > 0 && greater as f64 >= STEADILY * (good.len() * bad.len()) as f64
}

fn has_mangled_names(attempts: &[&Attempt]) -> bool {
    let launches = attempts
        .iter()
        .flat_map(|attempt| &attempt.conditions.launches);
    let mut names = launches.flat_map(|launches| launches.kernels.keys());
    names.any(|name| name.starts_with("_Z"))
}

/// The recorded runs at the two ends of a finding.
pub struct Ends<'a> {
    finding: &'a Finding,
    good: Runs<'a>,
    bad: Runs<'a>,
    /// Where only one release demangles its log, template arguments are spelled in two ways. They are then left out.
    ignores_templates: bool,
}

fn compared_name(logged: &str, ignores_templates: bool) -> String {
    let name = kernel_name(logged);
    if ignores_templates {
        return without_template_arguments(&name).into();
    }
    name
}

impl<'a> Ends<'a> {
    pub fn new(finding: &'a Finding, good: &[&'a Attempt], bad: &[&'a Attempt]) -> Self {
        let ignores_templates = has_mangled_names(good) != has_mangled_names(bad);
        let name_of = |logged: &str| compared_name(logged, ignores_templates);
        Self {
            finding,
            good: Runs::new(good, name_of),
            bad: Runs::new(bad, name_of),
            ignores_templates,
        }
    }

    pub fn read(&self, looking: Looking) -> Reading {
        if self.good.names().is_empty() || self.bad.0.is_empty() {
            return Reading::Unknown(NONE_LOGGED.into());
        }
        let mut runs = self.good.0.iter().chain(&self.bad.0);
        let is_complete = !runs.any(|run| run.launches.has_more);
        match looking {
            Looking::Fault => self.unfinished(Mishap::Faults),
            Looking::Hang => self.unfinished(Mishap::Hangs),
            _ if !is_complete => Reading::Unknown(format!(
                "the test launches over {MOST_KERNELS} different kernels, which are too many to compare"
            )),
            Looking::Replacement => self.replacement(),
            Looking::Slowdown => self.slowdown(),
        }
    }

    /// Describes some kernels of the bad end. If one of them is new there, those that are gone are described too.
    fn details(&self, mishap: Mishap, names: &[String]) -> LaunchDetails {
        let at_good_end = self.good.names();
        let mut described = names.to_vec();
        if names.iter().any(|name| !at_good_end.contains(name)) {
            described.extend(self.good.only_here(&self.bad));
        }
        let uses = |runs: &Runs| {
            let uses = described.iter().filter_map(|name| runs.use_of(name));
            uses.take(MOST_DESCRIBED).collect()
        };
        let (before, after) = if self.finding.is_fix() {
            (&self.bad, &self.good)
        } else {
            (&self.good, &self.bad)
        };
        LaunchDetails {
            mishap: Some(mishap),
            before: uses(before),
            after: uses(after),
        }
    }

    /// The kernels that were running when every failing run ended.
    fn unfinished(&self, mishap: Mishap) -> Reading {
        if self
            .good
            .0
            .iter()
            .any(|run| !run.launches.unfinished.is_empty())
        {
            return Reading::Unknown(
                "runs that pass leave launches unfinished too, so the log cannot tell".into(),
            );
        }
        let running_at_end = |run: &Run| {
            let mut unfinished = run.launches.unfinished.iter().collect_vec();
            // A loop on the host that never ends is stopped during some launch too, but that one has only just begun.
            if mishap == Mishap::Hangs {
                unfinished.retain(|launch| {
                    let launched = run.launches.kernels.get(&launch.kernel);
                    let usual = launched.map_or(0, |launched| launched.longest_micros);
                    let least = SHARE_OF_A_HANG * run.attempt.seconds.unwrap_or(0.0) * 1e6;
                    launch.micros as f64 >= least && launch.micros / LONGER_THAN_USUAL > usual
                });
            }
            BTreeSet::from_iter(unfinished.into_iter().map(|launch| launch.kernel.clone()))
        };
        let by_run = self.bad.0.iter().map(running_at_end).collect_vec();
        let ever: BTreeSet<&String> = by_run.iter().flatten().collect();
        if ever.is_empty() {
            return Reading::NoKernel("the test fails between its kernels, and not in one".into());
        }
        let is_in_all = |logged: &&&String| by_run.iter().all(|run| run.contains(**logged));
        let always = ever.iter().filter(is_in_all).collect_vec();
        if always.is_empty() {
            let names = some_of(ever.iter().map(|logged| kernel_name(logged)), 4);
            return Reading::Unknown(format!(
                "no one kernel was running at every failure; at some it was {names}"
            ));
        }
        let compared = always
            .iter()
            .map(|logged| compared_name(logged, self.ignores_templates));
        Reading::Kernels {
            names: always.iter().map(|logged| kernel_name(logged)).collect(),
            is_one_of_them: always.len() > 1,
            details: self.details(mishap, &compared.unique().collect_vec()),
        }
    }

    fn replacement(&self) -> Reading {
        let new = self.bad.only_here(&self.good);
        if new.is_empty() || self.good.only_here(&self.bad).is_empty() {
            return Reading::NoKernel("no kernel is launched in the place of another".into());
        }
        Reading::Kernels {
            details: self.details(Mishap::Replaces, &new),
            is_one_of_them: new.len() > 1,
            names: new,
        }
    }

    fn growth(&self, names: &[String]) -> f64 {
        median(&self.bad.seconds_of(names)) - median(&self.good.seconds_of(names))
    }

    fn have_grown(&self, names: &[String]) -> bool {
        has_grown(&self.good.seconds_of(names), &self.bad.seconds_of(names))
    }

    /// The fewest kernels that make up most of the growth of all kernels' time, the one that grew most first.
    fn slower_kernels(&self) -> Vec<String> {
        let all = &self.good.names() | &self.bad.names();
        let all = all.into_iter().cloned().collect_vec();
        let wanted = MOST_OF_THE_GROWTH * self.growth(&all);
        let mut growths = Vec::new();
        for name in all.chunks(1).filter(|name| self.have_grown(name)) {
            growths.push((self.growth(name), name[0].clone()));
        }
        growths.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut names = Vec::new();
        let mut explained = 0.0;
        for (growth, name) in growths {
            if explained >= wanted {
                break;
            }
            explained += growth;
            names.push(name);
        }
        names
    }

    /// Whether some kernels have grown by enough to be the test's slowdown. They must have done so against the
    /// time of a whole run, where that grew steadily, and in proportion to the metric, which may time only a part.
    fn explain_slowdown(&self, names: &[String]) -> bool {
        let Some(metric) = &self.finding.metric else {
            return false;
        };
        let growth = self.growth(names);
        let [good, bad] = [&self.good, &self.bad].map(Runs::whole_seconds);
        let explains_run = !has_grown(&good, &bad)
            || growth >= ENOUGH_OF_THE_CHANGE * (median(&bad) - median(&good));
        let metrics_change =
            (metric.after - metric.before).abs() / metric.before.abs().max(metric.after.abs());
        let kernels_change = growth / median(&self.bad.seconds_of(names));
        self.have_grown(names)
            && explains_run
            && kernels_change >= ENOUGH_OF_THE_CHANGE * metrics_change
    }

    fn slowdown(&self) -> Reading {
        let names = self.slower_kernels();
        // A kernel that took another's place costs only the difference.
        let counted = [&names[..], &self.good.only_here(&self.bad)].concat();
        if names.is_empty() || !self.explain_slowdown(&counted) {
            return Reading::NoKernel(
                "the time of its kernels does not account for the change".into(),
            );
        }
        let at_good_end = self.good.names();
        let are_all_new = names.iter().all(|name| !at_good_end.contains(name));
        let mishap = if are_all_new && counted.len() > names.len() {
            Mishap::Replaces
        } else {
            Mishap::Slower
        };
        Reading::Kernels {
            details: self.details(mishap, &names),
            is_one_of_them: false,
            names,
        }
    }
}
