//! The page of failures by signature. Those that are live come first.

use std::collections::HashSet;

use itertools::Itertools;
use maud::html;

use super::frame::page;
use super::parts::{cut_note, test_links};
use crate::compare::current::Current;
use crate::compare::groups::Group;
use crate::model::text::{count, some_of};
use crate::report::{one_line, story};

const MOST_GROUPS: usize = 500;

pub fn failures(groups: &[Group], current: &Current) -> String {
    let live: HashSet<_> = current
        .ailing
        .iter()
        .map(|ailing| (ailing.kind, ailing.signature.as_ref()))
        .collect();
    let is_live = |group: &Group| live.contains(&(Some(group.kind), Some(&group.signature)));
    let body = html! {
        h1 { "Failures" small { (count(groups.len(), "signature")) } }
        @for group in groups.iter().sorted_by_key(|group| !is_live(group)).take(MOST_GROUPS) {
            @let tests = group.tests_by_suite.iter().map(|(suite, test)| (suite.as_str(), test.as_str())).collect_vec();
            section {
                h2 {
                    span.badge.f[is_live(group)] { (group.kind) } " " code { (one_line(&group.signature)) }
                    small { @if is_live(group) { "live" } @else { "no longer seen" } }
                }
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
                    @for (axis, values) in &group.axes { "; " (axis) " " (one_line(&some_of(values, 12))) }
                }
                @for note in story::suspicions(group) { p { strong { "Note: " (note) "." } } }
                p { (test_links(&tests, 30, "")) }
            }
        }
        (cut_note(MOST_GROUPS, groups.len(), "gpubisect failures"))
    };
    page("Failures", "", body)
}
