//! How tests stand now in words, the same in the terminal, in Markdown and in HTML.

use itertools::Itertools;

use super::story::failure;
use crate::compare::branches::PassedOver;
use crate::compare::current::{Ailing, Ailment, Current, Since};
use crate::compare::groups::Group;
use crate::model::Axis;
use crate::model::text::count;

/// Why a signature points at the machine, if it does.
pub fn suspicions(group: &Group) -> impl Iterator<Item = String> {
    let wanders = "it wanders over unrelated tests, which points at the machine or the runtime";
    let keeps = |host| {
        format!(
            "it keeps to one host, {host}, while these tests pass on others: suspect that machine"
        )
    };
    group
        .wanders
        .then(|| wanders.to_string())
        .into_iter()
        .chain(group.only_on.as_ref().map(keeps))
}

/// How many tests are broken now, in one line.
pub fn summary(current: &Current) -> String {
    let all = count(current.tests, "test");
    let broken = match current.count(Ailment::Failing) {
        0 if current.count_known() > 0 => format!("nothing new is broken now, among {all}"),
        0 => format!("nothing is known to be broken now, among {all}"),
        broken => format!("broken now: {broken} of {all}"),
    };
    let others = [
        ("only errors lately", current.count(Ailment::Error)),
        ("flaky", current.count(Ailment::Flaky)),
        ("known issues", current.count_known()),
    ];
    let others = others.into_iter().filter(|(_, tests)| *tests > 0);
    [broken]
        .into_iter()
        .chain(others.map(|(label, tests)| format!("{label}: {tests}")))
        .join("; ")
}

/// Says so if the latest results of some tests do not count for "now".
pub fn passed_over(passed_over: PassedOver) -> Option<String> {
    if passed_over.tests == 0 {
        return None;
    }
    Some(format!(
        "not counted: the latest results of {} ({} failing), which are of uncommitted or untracked files, \
         or of another branch than the followed one",
        count(passed_over.tests, "test"),
        passed_over.failing
    ))
}

/// "wrong result", "flaky crash" or "error".
pub fn ailment(ailing: &Ailing) -> String {
    let expected = match ailing.known_issue {
        Some(_) => "known ",
        None if ailing.expected => "expected ",
        None => "",
    };
    match ailing.state {
        Ailment::Failing => format!("{expected}{}", failure(ailing.kind)),
        Ailment::Flaky => format!("{expected}flaky {}", failure(ailing.kind)),
        Ailment::Error => "error".into(),
    }
}

pub fn since(since: &Since) -> String {
    let day = since.time.strftime("%Y-%m-%d");
    let commit = since.commit.iter().map(|id| Axis::Commit.describe(id));
    let axes = since
        .axes
        .iter()
        .map(|(name, value)| Axis::Declared(name.clone()).describe(value));
    let moved = commit.chain(axes).join(" and ");
    match (&since.rocm, since.bisection) {
        _ if since.from_the_start => format!("from its first result, on {day}"),
        _ if since.is_only_dated() => format!("since {day}"),
        (Some(release), _) => format!("since ROCm {release}"),
        (None, Some(id)) => format!("since {moved} (bisection {id})"),
        (None, None) => format!("since {day}, by {moved}"),
    }
}
