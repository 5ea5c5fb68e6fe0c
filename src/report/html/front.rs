//! The front page: what is broken now, what changed lately, and the heat map.

use itertools::Itertools;
use maud::{Markup, html};

use super::frame::{Edition, bisection_page, log_anchor, test_page};
use super::links::{TestName, TestPages};
use super::parts::{bisection_list, cards, cut_note, issue_link, places, turns};
use crate::compare::current::{Ailing, Ailment, Current};
use crate::compare::history::Turn;
use crate::model::Bisection;
use crate::model::text::count;
use crate::report::{health, one_line};

/// The front page shows so many changes before it folds the rest away, and so many bisections.
const FIRST_CHANGES: usize = 8;
const LATEST_BISECTIONS: usize = 5;

/// Each option is a value and its label.
fn menu(label: &str, id: &str, options: &[(&str, &str)]) -> Markup {
    html! {
        label {
            (label) " "
            select id=(id) name=(id) { @for (value, label) in options { option value=(value) { (label) } } }
        }
    }
}

/// One row for the tests and places that fail in one way, since one time.
fn broken_row(members: &[&Ailing], pages: &TestPages) -> Markup {
    let first = members[0];
    let tests = members
        .iter()
        .map(|member| TestName {
            suite: &member.suite,
            test: &member.test,
        })
        .sorted()
        .dedup()
        .collect_vec();
    let style = match first.state {
        Ailment::Failing if first.known_issue.is_some() => "k",
        Ailment::Failing => "f",
        Ailment::Flaky => "k",
        Ailment::Error => "e",
    };
    let since = one_line(&health::since(&first.since)).to_string();
    let places = places(members.iter().map(|member| &member.place).unique());
    let log = log_anchor(first.kind, first.signature.as_deref());
    html! {
        tr {
            td { span class={ "badge " (style) } { (health::ailment(first)) } }
            td.wraps { @if let Some(id) = first.since.bisection { a href=(bisection_page(id)) { (since) } } @else { (since) } }
            td.name { (pages.links(&tests, 3, "")) }
            td data-label="Suite" { (one_line(&first.suite)) }
            td.wraps data-label="On" { (places) }
            td.name {
                a href={ (test_page(&first.suite, &first.test)) "#" (log) } {
                    code { (one_line(first.signature.as_deref().unwrap_or(""))) }
                }
                @if let Some(issue) = &first.known_issue { " " (issue_link(issue)) }
            }
        }
    }
}

pub struct FrontPage<'a> {
    pub current: &'a Current,
    /// The latest changes.
    pub lately: &'a [Turn],
    /// How many changes there are in all.
    pub all_turns: usize,
    pub bisections: &'a [&'a Bisection],
    pub pages: &'a TestPages,
}

impl FrontPage<'_> {
    fn broken(&self) -> Markup {
        let rows =
            html! { @for members in self.current.groups() { (broken_row(&members, self.pages)) } };
        html! {
            h2 #now { "Broken now" }
            p #health { (health::summary(self.current)) }
            @if let Some(note) = health::passed_over(self.current.passed_over) { p.note { (note) } }
            @if !self.current.ailing.is_empty() {
                div #broken { (cards(&["What", "Since", "Tests", "Suite", "Where", "Signature"], rows)) }
            }
        }
    }

    fn changes(&self) -> Markup {
        let (first, rest) = self.lately.split_at(FIRST_CHANGES.min(self.lately.len()));
        html! {
            h2 #changes { "What changed lately" }
            @if first.is_empty() { p { "Nothing." } } @else { (turns(first, "")) }
            @if !rest.is_empty() {
                details {
                    summary { "and " (self.all_turns - first.len()) " more" }
                    (turns(rest, ""))
                    (cut_note(self.lately.len(), self.all_turns, "gpubisect history TEST"))
                }
            }
        }
    }

    fn latest_bisections(&self) -> Markup {
        let older = self.bisections.len().saturating_sub(LATEST_BISECTIONS);
        html! {
            @if !self.bisections.is_empty() {
                h2 { "Latest bisections" }
                (bisection_list(&self.bisections[older..], |_| true, ""))
                @if older > 0 { p { a href="bisections.html" { "and " (older) " more" } } }
            }
        }
    }

    pub fn to_html(&self, edition: &Edition) -> String {
        let body = html! {
            h1 { "Results" small { (count(self.current.tests, "test")) } }
            p.links {
                a href="#now" { "Broken now" } " "
                a href="#changes" { "What changed" } " "
                a href="#tests" { "Search all tests" }
            }
            (self.broken())
            (self.latest_bisections())
            (self.changes())
            section #tests { (heat_map()) }
        };
        edition.page("Results", "", body)
    }
}

fn heat_map() -> Markup {
    html! {
        h2 { "All tests" }
        form #filters {
            label { "Search " input #search name="search" type="search" placeholder="name or glob"; }
            (menu("Against", "axis", &[("", "releases"), ("nights", "nights")]))
            (menu("Suite", "suite", &[("", "all")]))
            (menu("Target", "target", &[("", "all")]))
            (menu("Show", "show", &[("", "all"), ("fc", "failing"), ("k", "flaky"), ("e", "errors")]))
        }
        p #legend {}
        div.wide { table #map {} }
        p { span #shown {} " " button #more type="button" { "Show more" } }
        noscript { "The heat map needs JavaScript." }
        script src="data.js" {}
        script src="map.js" {}
    }
}
