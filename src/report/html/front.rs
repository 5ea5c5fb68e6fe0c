//! The front page: what is broken now, what changed lately, and the heat map.

use itertools::Itertools;
use maud::{Markup, html};

use super::frame::{bisection_page, page, test_page};
use super::parts::{bisection_list, cut_note, table, test_links, turns};
use crate::compare::current::{Ailing, Ailment, Current};
use crate::compare::history::Turn;
use crate::model::Bisection;
use crate::model::text::{count, some_of};
use crate::report::{one_line, story};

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
fn broken_row(members: &[&Ailing]) -> Markup {
    let first = members[0];
    let tests = members
        .iter()
        .map(|member| (member.suite.as_str(), member.test.as_str()))
        .unique()
        .collect_vec();
    let style = match first.state {
        Ailment::Failing => "f",
        Ailment::Flaky => "k",
        Ailment::Error => "e",
    };
    let since = story::since(&first.since);
    html! {
        tr {
            td { span class={ "badge " (style) } { (story::ailment(first)) } }
            td { (tests.len()) }
            td.name { (test_links(&tests, 5, "")) }
            td { (one_line(&first.suite)) }
            td.name { (some_of(members.iter().map(|member| &member.place).unique(), 6)) }
            td.name { @if let Some(id) = first.since.bisection { a href=(bisection_page(id)) { (since) } } @else { (since) } }
            td.name {
                a href={ (test_page(&first.suite, &first.test)) "#error-" (first.id) } {
                    code { (one_line(first.signature.as_deref().unwrap_or(""))) }
                }
            }
        }
    }
}

/// `lately` has the latest changes, and `all_turns` says how many there are in all.
pub fn index(
    current: &Current,
    lately: &[Turn],
    all_turns: usize,
    bisections: &[Bisection],
) -> String {
    let broken = html! { @for members in current.groups() { (broken_row(&members)) } };
    let body = html! {
        h1 { "Results" small { (count(current.tests, "test")) } }
        h2 { "Broken now" }
        p #health { (story::health(current)) }
        @if !current.ailing.is_empty() {
            div.scroll.tall #broken { (table(&["What", "Count", "Tests", "Suite", "Where", "Since", "Signature"], broken)) }
        }
        h2 { "What changed lately" }
        @if lately.is_empty() { p { "Nothing." } } @else { div.scroll { (turns(lately, "")) } }
        (cut_note(lately.len(), all_turns, "gpubisect history TEST"))
        h2 { "Heat map" }
        form #filters {
            label { "Search " input #search name="search" type="search" placeholder="test name"; }
            (menu("Against", "axis", &[("", "releases"), ("nights", "nights")]))
            (menu("Suite", "suite", &[("", "all")]))
            (menu("Target", "target", &[("", "all")]))
            (menu("Show", "show", &[("", "all"), ("fc", "failing"), ("k", "flaky"), ("e", "errors")]))
        }
        p #legend {}
        div.wide { table #map {} }
        p { span #shown {} " " button #more type="button" { "Show more" } }
        noscript { "The heat map needs JavaScript." }
        (bisection_list(&bisections.iter().collect_vec(), |_| true, ""))
        script src="data.js" {}
        script src="map.js" {}
    };
    page("Results", "", body)
}
