//! The page of one test of one suite.

use std::collections::BTreeMap;

use itertools::Itertools;
use maud::{Markup, html};

use super::frame::page;
use super::parts::{badge, bisection_list, cut_note, log, table, turns};
use super::plots;
use crate::codeobj::short_name;
use crate::compare::history::{History, ReleaseRow, release};
use crate::compare::target;
use crate::compare::trends::Samples;
use crate::model::{Attempt, Bisection, Kernel};
use crate::report::one_line;

const MOST_LINES: usize = 60;
const MOST_KERNELS: usize = 100;
const SHOWN_RESOURCES: [&str; 5] = ["vgprs", "scratch", "spills", "sgpr_spills", "occupancy"];
/// The command that shows what a page leaves out.
const THE_REST: &str = "gpubisect history TEST --json";

pub struct TestPage<'a> {
    pub suite: &'a str,
    pub name: &'a str,
    pub attempts: &'a [Attempt],
    /// How many older attempts were not read.
    pub has_older: bool,
    pub history: &'a History<'a>,
    /// The latest failures, with their logs.
    pub logged: &'a [Attempt],
    /// The bisections that have a finding about the test.
    pub bisections: &'a [&'a Bisection],
}

/// What each kernel needs in each of these attempts, which are one for each release. The kernels that differ come first.
fn kernel_table(attempts: &[&Attempt]) -> Markup {
    let mut by_name = BTreeMap::<String, Vec<Option<&Kernel>>>::new();
    for (at, attempt) in attempts.iter().enumerate() {
        for kernel in attempt
            .kernels
            .iter()
            .flat_map(|kernels| kernels.iter())
            .filter(|kernel| !kernel.helper)
        {
            by_name
                .entry(kernel.stable_name().into_owned())
                .or_insert_with(|| vec![None; attempts.len()])[at] = Some(kernel);
        }
    }
    let needs = |kernel: &Option<&Kernel>| {
        SHOWN_RESOURCES.map(|name| kernel.and_then(|kernel| kernel.resource(name)))
    };
    let ordered = by_name
        .iter()
        .sorted_by_key(|(_, kernels)| kernels.iter().map(needs).all_equal());
    let rows = html! {
        @for (name, kernels) in ordered.take(MOST_KERNELS) {
            tr {
                td.name { code { (one_line(&short_name(name, 200))) } }
                @for (at, kernel) in kernels.iter().enumerate() {
                    @let has_changed = at > 0 && needs(&kernels[at - 1]) != needs(kernel);
                    td.changed[has_changed] {
                        (needs(kernel).map(|amount| amount.map_or("-".into(), |amount| amount.to_string())).join(" / "))
                    }
                }
            }
        }
    };
    let headings = ["Kernel".to_string()]
        .into_iter()
        .chain(attempts.iter().map(|attempt| release(attempt)))
        .collect_vec();
    html! { (table(&headings, rows)) (cut_note(MOST_KERNELS, by_name.len(), "gpubisect diff A B --json")) }
}

/// "A to B", or "A" where the two are the same.
fn span(ends: [String; 2]) -> String {
    ends.into_iter().dedup().join(" to ")
}

impl TestPage<'_> {
    fn releases(&self) -> Markup {
        let rows = html! {
            @for ReleaseRow { release, cells } in &self.history.rows {
                tr { th { (release) } @for cell in cells { td { @if let Some(cell) = cell { (badge(cell)) } } } }
            }
        };
        table(
            &[vec!["ROCm".to_string()], self.history.columns.clone()].concat(),
            rows,
        )
    }

    fn kernels(&self) -> Markup {
        html! {
            @for (at, column) in self.history.columns.iter().enumerate() {
                @let newest = self.history.rows.iter().filter_map(|row| Some(row.cells[at]?.representative));
                @let attempts = newest.filter(|attempt| attempt.kernels.is_some()).collect_vec();
                @if !attempts.is_empty() {
                    h2 { "Kernels" small { (column) ": " (SHOWN_RESOURCES.join(" / ")) } }
                    (kernel_table(&attempts))
                }
            }
        }
    }

    fn plots(&self) -> Markup {
        let measured = self
            .attempts
            .iter()
            .rfind(|attempt| attempt.seconds.is_some() || attempt.kernels.is_some());
        let metrics = measured
            .map(|attempt| attempt.metrics(None))
            .unwrap_or_default();
        let by_target = Samples::by_target(self.attempts.iter());
        html! {
            div.plots {
                @for metric in metrics.into_keys() {
                    @for samples in &by_target { (plots::trends(metric, &samples.trend(metric, None))) }
                }
            }
        }
    }

    fn timeline(&self) -> Markup {
        let stretches = self.history.stretches();
        let rows = html! {
            @for stretch in stretches.iter().take(MOST_LINES) {
                @let ends = [stretch[0].representative, stretch[stretch.len() - 1].representative];
                @let attempt = ends[1];
                tr {
                    td { (span(ends.map(|end| end.time.strftime("%Y-%m-%d %H:%M").to_string()))) }
                    td { (release(attempt)) }
                    td { (span(ends.map(|end| end.configuration.revisions()))) }
                    td { (target(attempt)) }
                    td { (badge(&stretch[stretch.len() - 1])) @if attempt.run.is_bisection() { small { "probe" } } }
                    td { (stretch.len()) }
                    td.name { code { (one_line(attempt.signature().unwrap_or(""))) } }
                }
            }
        };
        html! {
            (table(&["Time", "ROCm", "Commit", "Target", "Result", "Runs", "Signature"], rows))
            (cut_note(MOST_LINES, stretches.len(), THE_REST))
        }
    }

    pub fn to_html(&self) -> String {
        let all_turns = &self.history.turns;
        let body = html! {
            h1 { (one_line(self.name)) small { "suite " (one_line(self.suite)) } }
            (self.releases())
            @if self.has_older {
                p.note { "This page leaves out older results. " code { (THE_REST) } " has them." }
            }
            @for flaky in &self.history.flakiness {
                p {
                    "Flaky on " (flaky.rocm.as_deref().unwrap_or("")) " " (flaky.target)
                    ": failed " (flaky.failures) " of " (flaky.runs) " runs."
                }
            }
            @if !all_turns.is_empty() {
                h2 { "Changes" }
                (turns(&all_turns[all_turns.len().saturating_sub(MOST_LINES)..], "../"))
                (cut_note(MOST_LINES, all_turns.len(), THE_REST))
            }
            (bisection_list(self.bisections, |finding| finding.tests.iter().any(|test| test == self.name), "../"))
            @for attempt in self.logged {
                h2 { "Log of result " (attempt.id) small { (attempt.outcome) " on " (release(attempt)) " " (target(attempt)) } }
                (log(attempt))
            }
            (self.kernels())
            (self.plots())
            h2 { "Timeline" }
            (self.timeline())
        };
        page(self.name, "../", body)
    }
}
