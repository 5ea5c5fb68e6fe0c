//! The page that says which releases are supported on which archs.

use itertools::Itertools;
use maud::{Markup, html};

use super::frame::{Edition, log_anchor, test_page};
use super::links::{TestName, TestPages};
use super::parts::{cards, issue_link};
use crate::compare::support::{Obstacle, Place, Support, Supported};
use crate::report::support::{arch_name, counts, release_name, sort_of, verdict};
use crate::report::{health, one_line};

/// The style of a place. What was never tested has no colour at all.
fn style(place: &Place) -> &'static str {
    match place.state {
        Supported::Works if place.counts.passed_on_device() == 0 => "badge h",
        Supported::Works => "badge p",
        Supported::KnownIssues => "badge k",
        Supported::Broken => "badge f",
        Supported::Untested => "note",
    }
}

fn anchor(place: &Place) -> String {
    one_line(&format!(
        "{}-{}",
        release_name(place),
        arch_name(&place.arch)
    ))
    .replace(' ', "-")
}

fn cell(place: &Place, tests: usize) -> Markup {
    let verdict = html! { span class=(style(place)) { (verdict(place)) } };
    html! {
        td.name data-label=(one_line(arch_name(&place.arch))) {
            @if place.obstacles.is_empty() { (verdict) } @else { a href={ "#" (anchor(place)) } { (verdict) } }
            @if let Some(counts) = counts(place, tests) { div.note { (counts) } }
        }
    }
}

fn obstacle_item(obstacle: &Obstacle, pages: &TestPages) -> Markup {
    let suite = &obstacle.suite;
    let tests = obstacle.tests.iter().map(|test| TestName { suite, test });
    let tests = tests.collect_vec();
    let signature = obstacle.signature.as_deref();
    let log = log_anchor(obstacle.kind, signature);
    html! {
        li {
            (one_line(&sort_of(obstacle))) " in " (pages.links(&tests, 3, "")) " "
            a href={ (test_page(suite, tests[0].test)) "#" (log) } { code { (one_line(signature.unwrap_or(""))) } }
            @if let Some(issue) = &obstacle.known_issue { " " (issue_link(issue)) }
        }
    }
}

pub fn support(support: &Support, pages: &TestPages, edition: &Edition) -> String {
    let mut headings = vec!["ROCm"];
    headings.extend(support.archs.iter().map(arch_name));
    let rows = html! {
        @for places in support.rows() {
            tr {
                th { (one_line(release_name(&places[0]))) }
                @for place in places { (cell(place, support.tests)) }
            }
        }
    };
    let body = html! {
        h1 { "Supported releases" }
        (cards(&headings, rows))
        @if let Some(note) = health::passed_over(support.passed_over) { p.note { (note) } }
        @for place in support.places.iter().filter(|place| !place.obstacles.is_empty()) {
            h2 id=(anchor(place)) { (one_line(release_name(place))) " on " (one_line(arch_name(&place.arch))) }
            ul { @for obstacle in &place.obstacles { (obstacle_item(obstacle, pages)) } }
        }
    };
    edition.page("Supported releases", "", body)
}
