//! The table of supported releases in words, and as Markdown, which reads well in a terminal too.

use super::markdown::{self, code};
use super::{health, story};
use crate::compare::support::{Obstacle, Place, Support, Supported};
use crate::model::text::{clip, count, some_of};

/// For each place, this many of its obstacles are told.
pub(super) const MOST_OBSTACLES: usize = 5;

pub(super) fn release_name(place: &Place) -> &str {
    place.rocm.as_deref().unwrap_or("no ROCm")
}

pub(super) fn arch_name(arch: &Option<String>) -> &str {
    arch.as_deref().unwrap_or("any arch")
}

/// "works on the emulator", "broken" or "never tested".
pub(super) fn verdict(place: &Place) -> String {
    let counts = &place.counts;
    let how = if counts.passed_on_emulator > 0 {
        " on the emulator"
    } else if counts.passed_on_gpu == 0 && counts.passed_on_host > 0 {
        " on the host alone"
    } else {
        ""
    };
    match place.state {
        Supported::Works => format!("works{how}"),
        Supported::KnownIssues if counts.passed() == 0 => "only known issues".into(),
        Supported::KnownIssues => format!("works{how} but for known issues"),
        Supported::Broken => "broken".into(),
        Supported::Untested if place.time.is_none() => "never tested".into(),
        Supported::Untested if counts.flaky > 0 => "not shown to work".into(),
        Supported::Untested => "not tested on a GPU".into(),
    }
}

/// "10 of 14 pass, 1 failing, 3 not run, on 2026-03-01", where the table has 14 tests. Nothing for a place
/// without results.
pub(super) fn counts(place: &Place, tests: usize) -> Option<String> {
    let day = place.time?.strftime("%Y-%m-%d");
    let counts = &place.counts;
    let mut text = format!("{} of {tests} pass", counts.passed());
    let others = [
        (counts.failing, "failing"),
        (counts.flaky, "flaky"),
        (counts.not_run, "not run"),
    ];
    for (number, label) in others {
        if number > 0 {
            text += &format!(", {number} {label}");
        }
    }
    Some(format!("{text}, on {day}"))
}

/// "known crash with asan".
pub(super) fn sort_of(obstacle: &Obstacle) -> String {
    let mut words = story::failure(obstacle.kind).to_string();
    if obstacle.known_issue.is_some() {
        words.insert_str(0, "known ");
    } else if obstacle.expected {
        words.insert_str(0, "expected ");
    }
    if !obstacle.only_with.is_empty() {
        words += &format!(" with {}", some_of(&obstacle.only_with, 3));
    }
    words
}

fn obstacle_line(obstacle: &Obstacle) -> String {
    let mut line = format!(
        "  - {} in {}: {}",
        markdown::prose(&sort_of(obstacle)),
        some_of(obstacle.tests.iter().map(|test| code(test)), 3),
        code(&clip(obstacle.signature.as_deref().unwrap_or(""), 150))
    );
    if let Some(issue) = &obstacle.known_issue {
        line += &format!(" ({})", markdown::address(issue));
    }
    line + "\n"
}

pub fn support(support: &Support) -> String {
    if support.places.is_empty() {
        return "There are no such results.\n".into();
    }
    let mut header = vec!["ROCm".to_string()];
    header.extend(
        support
            .archs
            .iter()
            .map(|arch| markdown::prose(arch_name(arch))),
    );
    let cell = |place: &Place| match counts(place, support.tests) {
        Some(counts) => format!("{} ({counts})", verdict(place)),
        None => verdict(place),
    };
    let row = |places: &[Place]| {
        let name = markdown::prose(release_name(&places[0]));
        [name].into_iter().chain(places.iter().map(cell)).collect()
    };
    let mut text = markdown::table(&header, support.rows().map(row));
    text.extend(health::passed_over(support.passed_over).map(|note| note + "\n\n"));
    for place in support
        .places
        .iter()
        .filter(|place| !place.obstacles.is_empty())
    {
        let name = format!("{} on {}", release_name(place), arch_name(&place.arch));
        text += &format!("- {}\n", markdown::prose(&name));
        text.extend(
            place
                .obstacles
                .iter()
                .take(MOST_OBSTACLES)
                .map(obstacle_line),
        );
        if place.obstacles.len() > MOST_OBSTACLES {
            let more = count(place.obstacles.len() - MOST_OBSTACLES, "more failure");
            text += &format!("  - and {more}\n");
        }
    }
    text
}
