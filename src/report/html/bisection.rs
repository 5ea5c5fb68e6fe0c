//! The page of one bisection.

use itertools::Itertools;
use maud::{Markup, html};

use super::frame::Edition;
use super::links::{TestName, TestPages};
use super::parts::{bisection_list, log, table};
use super::plots;
use crate::model::text::{count, number, short};
use crate::model::{Attempt, Bisection, Finding, Platform, ProbeRow, State};
use crate::report::remarks;
use crate::report::{causes, command_line, one_line, plain_log, story};

/// What was asked for, as names and values.
fn settings(bisection: &Bisection) -> Vec<(String, String)> {
    let request = &bisection.request;
    let ends = |all: &[String]| {
        all.first()
            .into_iter()
            .chain(all.last())
            .map(|end| short(end))
            .dedup()
            .join(" to ")
    };
    let axes = request
        .ends
        .by_axis()
        .map(|(axis, values)| (axis.heading().to_string(), ends(values)));
    let others = [
        ("Suite", bisection.suite.clone()),
        ("Arch", request.arch.clone().unwrap_or_default()),
        ("Variant", request.variant.clone().unwrap_or_default()),
        (
            "Metric",
            story::metric_sought(&request.goal).unwrap_or_default(),
        ),
        ("Pattern", request.goal.pattern().unwrap_or("").to_string()),
    ];
    let mut all = others
        .map(|(name, value)| (name.to_string(), value))
        .to_vec();
    all.splice(1..1, axes);
    all.retain(|(_, value)| !value.is_empty());
    all
}

fn chain(finding: &Finding) -> Markup {
    let rows = html! {
        @for link in causes::chain(finding) {
            tr { th { (link.label) } td.name { code { (one_line(&link.answer)) } } td { (link.taken_back) } td { (link.cost) } }
        }
    };
    html! {
        @if !finding.why().is_empty() { (table(&["Why", "", "Tested", "Cost"], rows)) }
        @if let Some(diff) = causes::diff(finding) { pre { (plain_log(diff)) } }
    }
}

fn kernels(finding: &Finding) -> Markup {
    let rows = html! {
        @for shift in finding.kernels() {
            tr {
                td.name { code { (one_line(shift.kernel.as_deref().unwrap_or(""))) } }
                td { (number(shift.before)) }
                td { (number(shift.after)) }
            }
        }
    };
    html! { @if !finding.kernels().is_empty() { (table(&["Kernel", "Before", "After"], rows)) } }
}

/// The table of evidence of each stage below a finding, folded away.
fn stages(finding: &Finding) -> Markup {
    html! {
        @for cause in finding.why().iter().filter(|cause| !cause.probes.is_empty()) {
            details {
                summary { "Evidence for the " (cause.step()) }
                (evidence(finding, "Tried", cause.probes.iter()))
            }
        }
    }
}

fn evidence<'r>(
    finding: &Finding,
    heading: &str,
    rows: impl Iterator<Item = &'r ProbeRow>,
) -> Markup {
    let rows = html! {
        @for row in rows {
            tr {
                td { (one_line(short(&row.candidate))) }
                td {
                    span class={ "badge " (plots::probe_code(finding, row)) } {
                        (story::tally(finding, row)) @if row.untestable { ", untestable" }
                    }
                }
                td.name {
                    (one_line(row.subject.as_deref().unwrap_or(""))) " "
                    code { (one_line(row.signature.as_deref().unwrap_or(""))) }
                }
            }
        }
    };

    let result = finding
        .metric
        .as_ref()
        .map_or("Result", |metric| &metric.name);
    table(&[heading, result, "Detail"], rows)
}

/// `failing` has, for each finding, the attempt that shows the failure.
pub fn bisection(
    bisection: &Bisection,
    failing: &[Option<Attempt>],
    pages: &TestPages,
    edition: &Edition,
) -> String {
    let title = format!("Bisection {}", bisection.id);
    let cost = format!(
        "{}, {}",
        count(bisection.builds as usize, "build"),
        count(bisection.runs as usize, "run")
    );
    let body = html! {
        h1 { (title) small { (bisection.started.strftime("%Y-%m-%d %H:%M")) ", " (bisection.state) ", " (cost) } }
        table { @for (name, value) in settings(bisection) { tr { th { (name) } td.name { (one_line(&value)) } } } }
        @if bisection.state != State::Done { p { "Not finished: " (one_line(&bisection.progress())) } }
        @for note in &bisection.notes { p { strong { "Left out: " } (one_line(note)) } }
        @for (finding, attempt) in bisection.findings.iter().zip(failing) {
            @let tests = finding.tests.iter().map(|test| TestName { suite: &bisection.suite, test }).collect_vec();
            h2 { (one_line(&story::headline(finding))) }
            (pages.links(&tests, 30, "../"))
            p { "To reproduce: " code { (one_line(&command_line::reproduce(&bisection.request, finding))) } }
            @if finding.platform == Some(Platform::Emulator) {
                p { "To confirm on a GPU: " code { (one_line(&command_line::confirm_on_gpu(&bisection.request, finding))) } }
            }
            (chain(finding))
            (kernels(finding))
            (plots::probes(finding))
            (evidence(finding, finding.axis.heading(), finding.rows()))
            (stages(finding))
            ul { @for remark in remarks::remarks(finding) { li { (one_line(&remark)) } } }
            @if let Some(attempt) = attempt.as_ref().filter(|attempt| attempt.failure.is_some()) { (log(attempt)) }
        }
    };
    edition.page(&title, "../", body)
}

/// The page that lists every bisection.
pub fn bisections(all: &[&Bisection], edition: &Edition) -> String {
    let body = html! {
        h1 { "Bisections" }
        @if all.is_empty() { p { "None yet. " code { "gpubisect start" } " begins one." } }
        (bisection_list(all, |_| true, ""))
    };
    edition.page("Bisections", "", body)
}
