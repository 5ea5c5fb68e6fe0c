//! What is broken now, on one screen.

use itertools::Itertools;

use crate::compare::current::{Ailing, Ailment, Current};
use crate::model::text::{clip, count, some_of};
use crate::report::{health, next, one_line};

const MOST_GROUPS: usize = 10;

/// One entry, for the tests and places that fail in one way. `suite` is given where there are several.
fn group(members: &[&Ailing], suite: Option<&str>) -> String {
    let first = members[0];
    let signature = clip(first.signature.as_deref().unwrap_or(""), 90);
    let tests = members
        .iter()
        .map(|member| clip(&member.test, 40))
        .unique()
        .collect_vec();
    let mut how_many = count(tests.len(), "test");
    if let Some(suite) = suite {
        how_many += &format!(" of {suite}");
    }
    let places = some_of(members.iter().map(|member| &member.place).unique(), 4);
    let since = health::since(&first.since);
    let mut lines = vec![
        format!("{}: {signature}", health::ailment(first)),
        format!("  {how_many}: {}", some_of(tests, 3)),
        format!("  on {places}, {since}    log: gpubisect show {}", first.id),
    ];
    lines.extend(
        first
            .known_issue
            .iter()
            .map(|issue| format!("  issue: {issue}")),
    );
    lines.iter().map(|line| one_line(line)).join("\n") + "\n\n"
}

pub fn current(current: &Current) -> String {
    let groups = current.groups();
    let has_several_suites = !current
        .ailing
        .iter()
        .map(|ailing| &ailing.suite)
        .all_equal();
    let mut text = format!("{}\n", health::summary(current));
    if let Some(note) = health::passed_over(current.passed_over) {
        text += &format!("{note}\n");
    }
    if groups.is_empty() {
        return text;
    }
    text += "\n";
    for members in groups.iter().take(MOST_GROUPS) {
        text += &group(members, has_several_suites.then_some(&members[0].suite));
    }
    if groups.len() > MOST_GROUPS {
        text += &format!(
            "and {} more; --json and `report --html` have them all\n",
            groups.len() - MOST_GROUPS
        );
    }
    // An error speaks of the machine, and every other ailment of its test.
    let of_a_test = groups
        .iter()
        .find(|members| members[0].state != Ailment::Error);
    let command = match of_a_test {
        Some(members) => next::history_of(&members[0].test),
        None => "gpubisect doctor".into(),
    };
    text + &next::line(&command)
}
