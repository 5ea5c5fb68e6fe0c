//! The page of one test of one suite.

use itertools::Itertools;
use maud::{Markup, html};

use super::frame::{Edition, log_anchor};
use super::kernels::kernel_table;
use super::parts::{badge, bisection_list, cards, cut_note, log, table, turns};
use super::plots;
use crate::compare::history::{History, ReleaseRow, moment, release};
use crate::compare::trends::Samples;
use crate::compare::{Cell, target};
use crate::model::{Attempt, Bisection};
use crate::report::one_line;

const MOST_LINES: usize = 60;
/// The command that shows what a page leaves out.
const THE_REST: &str = "gpubisect history TEST --json";

pub struct TestPage<'a> {
    pub suite: &'a str,
    pub name: &'a str,
    pub attempts: &'a [Attempt],
    /// Whether there are older attempts, which were not read.
    pub has_older: bool,
    pub history: &'a History<'a>,
    /// Each failure that is live, and the latest others, with their logs.
    pub logged: &'a [Attempt],
    /// The bisections that have a finding about the test.
    pub bisections: &'a [&'a Bisection],
}

/// "A to B", or "A" where the two are the same.
fn span(ends: [String; 2]) -> String {
    ends.into_iter().dedup().join(" to ")
}

impl TestPage<'_> {
    fn releases(&self) -> Markup {
        let rows = html! {
            @for ReleaseRow { release, cells } in &self.history.rows {
                tr { th { (release) } @for cell in cells { td { @if let Some(cell) = cell { (badge(cell)) } @else { span.note { "never tested" } } } } }
            }
        };
        table(
            &[vec!["ROCm".to_string()], self.history.columns.clone()].concat(),
            rows,
        )
    }

    /// The latest attempt before `newest`, on its release and its target, whose kernels were others.
    fn before_kernels_changed(&self, newest: &Attempt) -> Option<&Attempt> {
        self.attempts.iter().rfind(|attempt| {
            attempt.time < newest.time
                && attempt.kernels.is_some()
                && attempt.kernels != newest.kernels
                && attempt.configuration.series() == newest.configuration.series()
                && !attempt.run.is_bisection()
        })
    }

    fn kernels(&self) -> Markup {
        html! {
            @for (at, column) in self.history.columns.iter().enumerate() {
                @let newest = self.history.rows.iter().filter_map(|row| Some(row.cells[at]?.representative));
                @let attempts = newest.filter(|attempt| attempt.kernels.is_some()).collect_vec();
                @if !attempts.is_empty() {
                    h2 { "Kernels" small { (one_line(column)) } }
                    (kernel_table(&attempts, release))
                }
                @if let Some(&newest) = attempts.last() && let Some(earlier) = self.before_kernels_changed(newest) {
                    h2 { "The latest change of the kernels" small { (one_line(column)) } }
                    (kernel_table(&[earlier, newest], moment))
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
                    td data-label="ROCm" { (release(attempt)) }
                    td data-label="Commit" { (span(ends.map(|end| end.configuration.revisions()))) }
                    td data-label="Target" { (target(attempt)) }
                    td { (badge(&stretch[stretch.len() - 1])) @if attempt.run.is_bisection() { small { "probe" } } }
                    td data-label="Runs" { (stretch.iter().map(Cell::results).sum::<usize>()) }
                    td.name { code { (one_line(attempt.signature().unwrap_or(""))) } }
                }
            }
        };
        html! {
            (cards(&["Time", "ROCm", "Commit", "Target", "Result", "Runs", "Signature"], rows))
            (cut_note(MOST_LINES, stretches.len(), THE_REST))
        }
    }

    pub fn to_html(&self, edition: &Edition) -> String {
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
            @for split in &self.history.machines {
                p { "On " (split.rocm.as_deref().unwrap_or("")) " " (split.target) ", " (split) "." }
            }
            @if !all_turns.is_empty() {
                h2 { "Changes" }
                (turns(&all_turns[all_turns.len().saturating_sub(MOST_LINES)..], "../"))
                (cut_note(MOST_LINES, all_turns.len(), THE_REST))
            }
            @if !self.bisections.is_empty() {
                h2 { "Bisections" }
                (bisection_list(self.bisections, |finding| finding.has_test(self.name), "../"))
            }
            @for attempt in self.logged {
                h2 id=(log_anchor(attempt.kind(), attempt.signature())) {
                    "Log of result " (attempt.id)
                    small { (attempt.outcome) ", " (moment(attempt)) ", " (target(attempt)) }
                }
                (log(attempt))
            }
            (self.kernels())
            (self.plots())
            h2 { "Timeline" }
            (self.timeline())
        };
        edition.page(self.name, "../", body)
    }
}
