//! The parts that several pages have.

use maud::{Markup, html};

use super::frame::{bisection_page, code, test_page};
use crate::compare::Cell;
use crate::compare::history::Turn;
use crate::model::{Attempt, Bisection, Finding};
use crate::report::excerpt::Excerpt;
use crate::report::safe_text::is_web_address;
use crate::report::{one_line, story};

pub fn badge(cell: &Cell) -> Markup {
    html! { span class={ "badge " (code(cell)) } { (cell.label()) @if code(cell) == "h" { " on the host" } } }
}

/// A table that scrolls sideways on a narrow screen.
pub fn table<T: AsRef<str>>(headings: &[T], rows: Markup) -> Markup {
    html! {
        div.wide {
            table {
                tr { @for name in headings { th { (one_line(name.as_ref())) } } }
                (rows)
            }
        }
    }
}

/// A table whose rows become paragraphs on a narrow screen. There, a cell's `data-label` stands before it.
pub fn cards<T: AsRef<str>>(headings: &[T], rows: Markup) -> Markup {
    html! { div.cards { (table(headings, rows)) } }
}

/// Releases with their targets. A line breaks between two of them, and not within one.
pub fn places<T: ToString>(places: impl Iterator<Item = T>) -> Markup {
    html! {
        @for (index, place) in places.enumerate() {
            @if index > 0 { ", " }
            span.place { (one_line(&place.to_string())) }
        }
    }
}

/// The address of a known issue, as a link if it is one of the web.
pub fn issue_link(address: &str) -> Markup {
    html! {
        @if is_web_address(address) { a href=(one_line(address)) { (one_line(address)) } } @else { (one_line(address)) }
    }
}

/// Says that a list is cut, if it is.
pub fn cut_note(shown: usize, all: usize, where_the_rest_is: &str) -> Markup {
    html! {
        @if all > shown {
            p.note { "These are " (shown) " of " (all) ". " code { (where_the_rest_is) } " has the rest." }
        }
    }
}

pub fn turns(turns: &[Turn], up: &str) -> Markup {
    let rows = html! {
        @for turn in turns {
            tr {
                td { span class={ "badge " (turn.change) } { (turn.change) } }
                td.name { a href={ (up) (test_page(&turn.suite, &turn.test)) } { (one_line(&turn.test)) } }
                td data-label="Suite" { (one_line(&turn.suite)) }
                td data-label="Target" { (one_line(&turn.target)) }
                td.wraps data-label="From" { (one_line(&turn.from)) }
                td.wraps data-label="To" { (one_line(&turn.to)) }
                td.name { code { (one_line(turn.signature.as_deref().unwrap_or(""))) } }
            }
        }
    };
    cards(
        &[
            "Change",
            "Test",
            "Suite",
            "Target",
            "From",
            "To",
            "Signature",
        ],
        rows,
    )
}

/// Each bisection that is unfinished or has a finding that `is_wanted`, with the first such finding.
pub fn bisection_list(
    bisections: &[&Bisection],
    is_wanted: impl Fn(&Finding) -> bool,
    up: &str,
) -> Markup {
    html! {
        ul {
            @for bisection in bisections.iter().rev() {
                @let findings: Vec<_> = bisection.findings.iter().filter(|finding| is_wanted(finding)).collect();
                li {
                    a href={ (up) (bisection_page(bisection.id)) } { "Bisection " (bisection.id) }
                    ": "
                    (one_line(&findings.first().map_or("unfinished".into(), |finding| story::headline(finding))))
                    @if findings.len() > 1 {
                        ", " a href={ (up) (bisection_page(bisection.id)) } { "and " (findings.len() - 1) " more" }
                    }
                    small { (bisection.started.strftime("%Y-%m-%d")) }
                }
            }
        }
    }
}

/// A whole log, with the line that tells of its failure marked.
pub fn log(attempt: &Attempt) -> Markup {
    let excerpt = Excerpt::of(attempt);
    html! {
        @if excerpt.lines.is_empty() {
            p.note { "No output is stored for it." }
        } @else {
            pre {
                @for (at, line) in excerpt.lines.iter().enumerate() {
                    @if excerpt.telling == Some(at) { mark { (line) } } @else { (line) }
                    "\n"
                }
            }
        }
    }
}
