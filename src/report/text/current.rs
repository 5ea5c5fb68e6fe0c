//! What is broken now, on one screen.

use itertools::Itertools;

use crate::compare::current::{Ailing, Ailment, Current};
use crate::model::text::{clip, count, some_of};
use crate::report::{one_line, story};

const MOST_GROUPS: usize = 10;

fn group(members: &[&Ailing], names_suite: bool) -> String {
    let first = members[0];
    let tests = members
        .iter()
        .map(|own| clip(&own.test, 40))
        .unique()
        .collect_vec();
    let suite = if names_suite {
        format!(" of {}", first.suite)
    } else {
        String::new()
    };
    let places = some_of(members.iter().map(|own| &own.place).unique(), 4);
    let lines = [
        format!(
            "{}: {}",
            story::ailment(first),
            clip(first.signature.as_deref().unwrap_or(""), 90)
        ),
        format!(
            "  {}{suite}: {}",
            count(tests.len(), "test"),
            some_of(tests, 3)
        ),
        format!(
            "  on {places}, {}    log: gpubisect show {}",
            story::since(&first.since),
            first.id
        ),
    ];
    lines
        .iter()
        .map(|line| one_line(line) + "\n")
        .collect::<String>()
        + "\n"
}

pub fn current(current: &Current) -> String {
    let groups = current.groups();
    let names_suite = !current.ailing.iter().map(|own| &own.suite).all_equal();
    let mut text = format!("{}\n", story::health(current));
    if groups.is_empty() {
        return text;
    }
    text += "\n";
    text.extend(
        groups
            .iter()
            .take(MOST_GROUPS)
            .map(|members| group(members, names_suite)),
    );
    if groups.len() > MOST_GROUPS {
        text += &format!(
            "and {} more; --json and `report --html` have them all\n",
            groups.len() - MOST_GROUPS
        );
    }
    let next = if current.count(Ailment::Failing) > 0 {
        "gpubisect history TEST"
    } else {
        "gpubisect doctor"
    };
    text + &format!("next: {next}\n")
}
