//! The page of failures by signature. Those that are live come first.

use std::collections::{BTreeMap, HashSet};

use itertools::Itertools;
use maud::{Markup, html};

use super::frame::Edition;
use super::links::{TestName, TestPages};
use super::parts::{self, cards, cut_note};
use crate::compare::current::Current;
use crate::compare::groups::Group;
use crate::model::text::{count, some_of};
use crate::report::{health, one_line};

const MOST_GROUPS: usize = 500;
/// A signature shows so many rows before it folds the rest away.
const FIRST_ROWS: usize = 5;

/// One row for the tests that have failed in just the same places.
fn tests_by_place(group: &Group, pages: &TestPages) -> Markup {
    let mut by_places = BTreeMap::<_, Vec<TestName>>::new();
    for ((suite, test), places) in &group.places {
        by_places
            .entry(places)
            .or_default()
            .push(TestName { suite, test });
    }
    let rows = by_places.iter().map(|(places, tests)| {
        html! {
            tr {
                td.name { (pages.links(tests, 10, "")) }
                td.wraps data-label="On" { (parts::places(places.iter())) }
            }
        }
    });
    let rows = rows.collect_vec();
    let table = |rows: &[Markup]| cards(&["Tests", "Where"], html! { @for row in rows { (row) } });
    let (first, rest) = rows.split_at(FIRST_ROWS.min(rows.len()));
    html! {
        (table(first))
        @if !rest.is_empty() { details { summary { "and " (count(rest.len(), "more row")) } (table(rest)) } }
    }
}

pub fn failures(
    groups: &[Group],
    current: &Current,
    pages: &TestPages,
    edition: &Edition,
) -> String {
    let live: HashSet<_> = current
        .ailing
        .iter()
        .map(|ailing| (ailing.kind, ailing.signature.as_ref()))
        .collect();
    let is_live = |group: &Group| live.contains(&(Some(group.kind), Some(&group.signature)));
    let body = html! {
        h1 { "Failures" small { (count(groups.len(), "signature")) } }
        @for group in groups.iter().sorted_by_key(|group| !is_live(group)).take(MOST_GROUPS) {
            section {
                h2 {
                    span.badge.f[is_live(group)] { (group.kind) } " " code { (one_line(&group.signature)) }
                    small { @if is_live(group) { "live" } @else { "not broken now" } }
                }
                p {
                    (count(group.count, "time"))
                    " from " (group.first.strftime("%Y-%m-%d")) " to " (group.last.strftime("%Y-%m-%d"))
                    @if !group.hosts.is_empty() { "; hosts " (one_line(&some_of(&group.hosts, 6))) }
                }
                @for note in health::suspicions(group) { p { strong { "Note: " (note) "." } } }
                (tests_by_place(group, pages))
            }
        }
        (cut_note(MOST_GROUPS, groups.len(), "gpubisect failures"))
    };
    edition.page("Failures", "", body)
}
