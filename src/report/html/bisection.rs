//! The page of one bisection.

use itertools::Itertools;
use maud::{Markup, html};

use super::parts::{log, table, test_links};
use super::{page, plots};
use crate::model::text::{count, number, short};
use crate::model::{Attempt, Axis, Bisection, Finding, Platform};
use crate::report::{causes, command_line, one_line, plain_log, story};

/// What was asked for, as names and values.
fn settings(bisection: &Bisection) -> Vec<(&'static str, String)> {
    let request = &bisection.request;
    let ends = |all: &[String]| {
        all.first()
            .into_iter()
            .chain(all.last())
            .map(|end| short(end))
            .dedup()
            .join(" to ")
    };
    let all = [
        ("Suite", bisection.suite.clone()),
        ("ROCm", ends(&request.ends.installs)),
        ("Commits", ends(&request.ends.commits)),
        ("Arch", request.arch.clone().unwrap_or_default()),
        ("Variant", request.variant.clone().unwrap_or_default()),
        (
            "Metric",
            story::metric_sought(&request.goal).unwrap_or_default(),
        ),
        ("Pattern", request.goal.pattern().unwrap_or("").to_string()),
    ];
    all.into_iter()
        .filter(|(_, value)| !value.is_empty())
        .collect()
}

fn chain(finding: &Finding) -> Markup {
    let rows = html! {
        @for link in causes::chain(finding) {
            tr { th { (link.label) } td.name { code { (one_line(&link.answer)) } } td { (link.cost) } }
        }
    };
    html! {
        @if !finding.why.is_empty() { (table(&["Why", "", "Cost"], rows)) }
        @if let Some(diff) = causes::diff(finding) { pre { (plain_log(diff)) } }
    }
}

fn kernels(finding: &Finding) -> Markup {
    let rows = html! {
        @for shift in &finding.kernels {
            tr {
                td.name { code { (one_line(shift.kernel.as_deref().unwrap_or(""))) } }
                td { (number(shift.before)) }
                td { (number(shift.after)) }
            }
        }
    };
    html! { @if !finding.kernels.is_empty() { (table(&["Kernel", "Before", "After"], rows)) } }
}

fn probes(finding: &Finding) -> Markup {
    let rows = html! {
        @for row in story::rows(finding) {
            tr {
                td { (short(&row.candidate)) }
                td {
                    span class={ "badge " (plots::probe_code(finding, row)) } {
                        (story::tally(row)) @if row.untestable { ", untestable" }
                    }
                }
                td.name {
                    (one_line(row.subject.as_deref().unwrap_or(""))) " "
                    code { (one_line(row.signature.as_deref().unwrap_or(""))) }
                }
            }
        }
    };
    let candidate = if finding.axis == Axis::Rocm {
        "ROCm"
    } else {
        "Commit"
    };
    let result = finding
        .metric
        .as_ref()
        .map_or("Result", |metric| &metric.name);
    html! { (plots::probes(finding)) (table(&[candidate, result, "Detail"], rows)) }
}

/// `failing` has, for each finding, the attempt that shows the failure.
pub fn bisection(bisection: &Bisection, failing: &[Option<Attempt>]) -> String {
    let title = format!("Bisection {}", bisection.id);
    let cost = format!(
        "{}, {}",
        count(bisection.builds as usize, "build"),
        count(bisection.runs as usize, "run")
    );
    let body = html! {
        h1 { (title) small { (bisection.started.strftime("%Y-%m-%d %H:%M")) ", " (bisection.state) ", " (cost) } }
        table { @for (name, value) in settings(bisection) { tr { th { (name) } td.name { (one_line(&value)) } } } }
        @for (finding, attempt) in bisection.findings.iter().zip(failing) {
            @let tests = finding.tests.iter().map(|test| (bisection.suite.as_str(), test.as_str())).collect_vec();
            h2 { (one_line(&story::headline(finding))) }
            p { "Tests: " (test_links(&tests, 30, "../")) }
            p { "To reproduce: " code { (one_line(&command_line::reproduce(&bisection.request, finding))) } }
            @if finding.platform == Some(Platform::Emulator) {
                p { "To confirm on a GPU: " code { (one_line(&command_line::confirm_on_gpu(&bisection.request, finding))) } }
            }
            (chain(finding))
            (kernels(finding))
            (probes(finding))
            ul { @for remark in story::remarks(finding) { li { (one_line(&remark)) } } }
            @if let Some(attempt) = attempt.as_ref().filter(|attempt| attempt.failure.is_some()) { (log(attempt)) }
        }
    };
    page(&title, "../", body)
}
