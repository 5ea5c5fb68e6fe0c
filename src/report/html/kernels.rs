//! What a test's kernels need of the GPU in each of several builds. The kernel that got worst comes first.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;
use maud::{Markup, html};

use super::parts::{cards, cut_note};
use crate::codeobj::short_name;

use crate::model::text::count;
use crate::model::{Attempt, Kernel, RESOURCES};
use crate::report::one_line;

/// The table shows so many kernels before it folds the rest away.
const FIRST_KERNELS: usize = 15;
/// Kernels that got no worse are listed only until the table has this many.
const MOST_KERNELS: usize = 100;
/// These cost speed by themselves, and the others only through them.
const GRAVE: [&str; 4] = ["scratch", "spills", "sgpr_spills", "occupancy"];

/// A resource whose amount differs from the one in the build before.
struct Change {
    resource: &'static str,
    before: u64,
    after: u64,
    is_worse: bool,
}

impl Change {
    fn between(before: &Kernel, after: &Kernel) -> Vec<Self> {
        let change = |resource| {
            Some(Self {
                resource,
                before: before.resource(resource)?,
                after: after.resource(resource)?,
                is_worse: after.cost(resource) > before.cost(resource),
            })
        };
        let all = RESOURCES.into_iter().filter_map(change);
        all.filter(|change| change.before != change.after).collect()
    }

    fn weight(&self) -> Weight {
        Weight {
            is_worse: self.is_worse,
            is_grave: GRAVE.contains(&self.resource),
            percent: self.before.abs_diff(self.after).saturating_mul(100) / self.before.max(1),
        }
    }
}

/// How much attention a change needs. The greater, the more.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Weight {
    is_worse: bool,
    is_grave: bool,
    percent: u64,
}

/// What the table says of one kernel in one build.
enum Entry<'a> {
    Absent,
    /// The oldest build that has the kernel.
    First(&'a Kernel),
    Later(Vec<Change>),
}

struct Row<'a> {
    name: String,
    entries: Vec<Entry<'a>>,
    /// That of its weightiest change.
    weight: Option<Weight>,
    /// The scratch and the registers that it needs in the newest build that has it.
    size: [u64; 2],
}

impl<'a> Row<'a> {
    fn of(name: String, in_each_build: &[Option<&'a Kernel>]) -> Self {
        let mut row = Self {
            name,
            entries: Vec::new(),
            weight: None,
            size: [0; 2],
        };
        let mut earlier = None;
        for &kernel in in_each_build {
            row.entries.push(match (earlier, kernel) {
                (_, None) => Entry::Absent,
                (None, Some(kernel)) => Entry::First(kernel),
                (Some(earlier), Some(kernel)) => {
                    let changes = Change::between(earlier, kernel);
                    row.weight = row.weight.max(changes.iter().map(Change::weight).max());
                    Entry::Later(changes)
                }
            });
            earlier = kernel.or(earlier);
        }
        row.size = earlier.map_or(row.size, |newest| [newest.scratch, newest.vgprs]);
        row
    }

    fn got_worse(&self) -> bool {
        self.weight.is_some_and(|weight| weight.is_worse)
    }

    fn to_html(&self, builds: &[String]) -> Markup {
        html! {
            tr {
                td.name { code { (one_line(&short_name(&self.name, 200))) } }
                @for (entry, build) in self.entries.iter().zip(builds) {
                    td.wraps data-label=(one_line(build)) {
                        @match entry {
                            Entry::Absent => span.note { "absent" },
                            Entry::First(kernel) => (needs(kernel)),
                            Entry::Later(changes) if changes.is_empty() => span.note { "same" },
                            Entry::Later(changes) => @for change in changes {
                                @let word = if change.is_worse { "worse" } else { "better" };
                                span class={ "badge " (word) } {
                                    (change.resource) " " (change.before) " → " (change.after) ", " (word)
                                } " "
                            },
                        }
                    }
                }
            }
        }
    }
}

/// The amount of each resource that a kernel needs at all.
fn needs(kernel: &Kernel) -> String {
    let needed = |name| match kernel.resource(name)? {
        0 => None,
        amount => Some(format!("{name}\u{a0}{amount}")),
    };
    RESOURCES.into_iter().filter_map(needed).join(", ")
}

/// `attempts` are one for each build, the oldest first, and `name` gives the heading of each.
pub fn kernel_table(attempts: &[&Attempt], name: fn(&Attempt) -> String) -> Markup {
    let mut by_name = BTreeMap::<String, Vec<Option<&Kernel>>>::new();
    for (column, attempt) in attempts.iter().enumerate() {
        let kernels = attempt.kernels.iter().flat_map(|kernels| kernels.iter());
        for kernel in kernels.filter(|kernel| !kernel.helper) {
            let row = by_name.entry(kernel.stable_name().into_owned());
            row.or_insert_with(|| vec![None; attempts.len()])[column] = Some(kernel);
        }
    }
    let mut rows = by_name
        .into_iter()
        .map(|(name, kernels)| Row::of(name, &kernels))
        .collect_vec();
    rows.sort_by_key(|row| Reverse((row.weight, row.size)));
    let all = rows.len();
    let worse = rows.iter().filter(|row| row.got_worse()).count();
    rows.truncate(worse.max(MOST_KERNELS));
    let mut headings = vec!["Kernel".to_string()];
    headings.extend(attempts.iter().map(|attempt| name(attempt)));
    let table_of = |rows: &[Row]| {
        cards(
            &headings,
            html! { @for row in rows { (row.to_html(&headings[1..])) } },
        )
    };
    let (first, rest) = rows.split_at(FIRST_KERNELS.min(rows.len()));
    html! {
        @if attempts.len() > 1 { p { (worse) " of " (count(all, "kernel")) " got worse." } }
        (table_of(first))
        @if !rest.is_empty() {
            details {
                summary { "and " (all - first.len()) " more" }
                (table_of(rest))
                (cut_note(rows.len(), all, "gpubisect diff A B --json"))
            }
        }
    }
}
