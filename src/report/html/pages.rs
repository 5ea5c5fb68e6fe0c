//! The site's pages.

use maud::{Markup, html};

use super::{bisection_page, code, page, plots, test_page};
use crate::compare::groups::Group;
use crate::compare::history::{History, Turn, release, trends};
use crate::compare::{Cell, target};
use crate::model::text::{count, short, some_of};
use crate::model::{Attempt, Bisection};
use crate::report::{causes, command_line, one_line, plain_log, story};

const TIMELINE: usize = 60;
const MOST_GROUPS: usize = 500;

fn badge(cell: &Cell) -> Markup {
    html! { span class={ "badge " (code(cell)) } { (cell.label()) } }
}

fn headings(names: &[&str]) -> Markup {
    html! { tr { @for name in names { th { (name) } } } }
}

/// Each option is a value and its label.
fn menu(label: &str, id: &str, options: &[(&str, &str)]) -> Markup {
    html! {
        label {
            (label) " "
            select id=(id) { @for (value, label) in options { option value=(value) { (label) } } }
        }
    }
}

fn turns(turns: &[Turn], up: &str) -> Markup {
    html! {
        table {
            (headings(&["Change", "Test", "Target", "From", "To", "Signature"]))
            @for turn in turns {
                tr {
                    td { span class={ "badge " (turn.change) } { (turn.change) } }
                    td { a href={ (up) (test_page(&turn.test)) } { (one_line(&turn.test)) } }
                    td { (turn.target) } td { (turn.from) } td { (turn.to) }
                    td { code { (one_line(turn.signature.as_deref().unwrap_or(""))) } }
                }
            }
        }
    }
}

fn bisection_list(bisections: &[Bisection], up: &str) -> Markup {
    html! {
        @if !bisections.is_empty() {
            h2 { "Bisections" }
            ul {
                @for bisection in bisections.iter().rev() {
                    li {
                        a href={ (up) (bisection_page(bisection.id)) } { "Bisection " (bisection.id) } ": "
                        (one_line(&bisection.findings.first().map_or("unfinished".into(), story::headline)))
                        @if bisection.findings.len() > 1 { ", and " (bisection.findings.len() - 1) " more" }
                    }
                }
            }
        }
    }
}

pub fn index(tests: usize, lately: &[Turn], bisections: &[Bisection]) -> String {
    let body = html! {
        h1 { "Results" small { (count(tests, "test")) } }
        h2 { "What changed lately" }
        @if lately.is_empty() { p { "Nothing." } } @else { div.scroll { (turns(lately, "")) } }
        h2 { "Heat map" }
        form #filters {
            label { "Search " input #search type="search" placeholder="test name"; }
            (menu("Against", "axis", &[("releases", "releases"), ("nights", "nights")]))
            (menu("Target", "target", &[("", "all")]))
            (menu("Show", "show", &[("", "all"), ("fc", "failing"), ("k", "flaky"), ("e", "errors")]))
        }
        p #legend {}
        div.wide { table #map {} }
        p { span #shown {} " " button #more type="button" { "Show more" } }
        noscript { "The heat map needs JavaScript." }
        (bisection_list(bisections, ""))
        script src="data.js" {}
        script src="map.js" {}
    };
    page("Results", "", body)
}

/// `logged` has the latest failures, with their logs.
pub fn test(
    name: &str,
    attempts: &[Attempt],
    history: &History,
    logged: &[Attempt],
    bisections: &[Bisection],
) -> String {
    let metrics = attempts
        .iter()
        .rfind(|attempt| attempt.seconds.is_some() || attempt.kernels.is_some())
        .map(|attempt| attempt.metrics(None));
    let body = html! {
        h1 { (one_line(name)) }
        table {
            tr { th { "ROCm" } @for column in &history.columns { th { (column) } } }
            @for (release, cells) in &history.rows {
                tr {
                    th { (release) }
                    @for cell in cells { td { @if let Some(cell) = cell { (badge(cell)) } } }
                }
            }
        }
        @for flaky in &history.flakiness {
            p {
                "Flaky on " (flaky.rocm.as_deref().unwrap_or("")) " " (flaky.target)
                ": failed " (flaky.failures) " of " (flaky.runs) " runs."
            }
        }
        @if !history.turns.is_empty() {
            h2 { "Changes" }
            (turns(&history.turns[history.turns.len().saturating_sub(TIMELINE)..], "../"))
        }
        (bisection_list(bisections, "../"))
        div.plots {
            @for metric in metrics.unwrap_or_default().into_keys() {
                @let trends = trends(attempts, metric, None);
                @for (target, points) in trends.iter().filter(|(_, points)| points.len() > 1) {
                    (plots::trend(&format!("{metric} ({target})"), points))
                }
            }
        }
        @for attempt in logged {
            h2 {
                "Log of result " (attempt.id)
                small { (attempt.outcome) " on " (release(attempt)) " " (target(attempt)) }
            }
            pre { (plain_log(attempt.log.as_deref().unwrap_or(""))) }
        }
        h2 { "Timeline" }
        table {
            (headings(&["Time", "ROCm", "Commit", "Target", "Result", "Signature"]))
            @for cell in history.timeline.iter().rev().take(TIMELINE) {
                @let attempt = cell.representative;
                tr {
                    td { (attempt.time.strftime("%Y-%m-%d %H:%M")) } td { (release(attempt)) }
                    td { (attempt.configuration.revision().unwrap_or_default()) }
                    td { (target(attempt)) } td { (badge(cell)) }
                    td { code { (one_line(attempt.signature().unwrap_or(""))) } }
                }
            }
        }
    };
    page(name, "../", body)
}

pub fn failures(groups: &[Group]) -> String {
    let body = html! {
        h1 { "Failures" small { (count(groups.len(), "signature")) } }
        @for group in groups.iter().take(MOST_GROUPS) {
            section {
                h2 { span.badge.f { (group.kind) } " " code { (one_line(&group.signature)) } }
                p {
                    (count(group.count, "time"))
                    " from " (group.first.strftime("%Y-%m-%d")) " to " (group.last.strftime("%Y-%m-%d"))
                    @for (what, list) in [
                        ("ROCm", some_of(&group.releases, 12)),
                        ("archs", some_of(&group.archs, 12)),
                        ("hosts", some_of(&group.hosts, 6)),
                    ] {
                        @if !list.is_empty() { "; " (what) " " (list) }
                    }
                }
                @for note in story::suspicions(group) { p { strong { "Note: " (note) "." } } }
                p.links {
                    @for test in group.tests.iter().take(30) {
                        a href=(test_page(test)) { (one_line(test)) } " "
                    }
                    @if group.tests.len() > 30 { "and " (group.tests.len() - 30) " more" }
                }
            }
        }
    };
    page("Failures", "", body)
}

pub fn bisection(bisection: &Bisection) -> String {
    let title = format!("Bisection {}", bisection.id);
    let (builds, runs) = (count(bisection.builds as usize, "build"), count(bisection.runs as usize, "run"));
    let body = html! {
        h1 { (title) small { (bisection.started.strftime("%Y-%m-%d")) ", " (bisection.state) ", " (builds) ", " (runs) } }
        @for finding in &bisection.findings {
            h2 { (one_line(&story::headline(finding))) }
                        p { "To reproduce: " code { (one_line(&command_line::reproduce(&bisection.request, finding))) } }
            @if !finding.why.is_empty() {
                table {
                    @for link in causes::chain(finding) {
                        tr { th { (link.label) } td { code { (one_line(&link.answer)) } } td { (link.cost) } }
                    }
                }
            }
            @if let Some(diff) = causes::diff(finding) { pre { (plain_log(diff)) } }
            (plots::probes(finding))
            table {
                (headings(&["Candidate", "Result", "Detail"]))
                @for row in story::rows(finding) {
                    tr {
                        td { (short(&row.candidate)) }
                        td {
                            span class={ "badge " (plots::probe_code(row)) } {
                                (story::tally(row)) @if row.untestable { ", untestable" }
                            }
                        }
                        td {
                            (one_line(row.subject.as_deref().unwrap_or(""))) " "
                            code { (one_line(row.signature.as_deref().unwrap_or(""))) }
                        }
                    }
                }
            }
            ul { @for remark in story::remarks(finding) { li { (one_line(&remark)) } } }
        }
    };
    page(&title, "../", body)
}
