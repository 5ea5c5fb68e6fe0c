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
    let builds = attempts.iter().map(|attempt| Build {
        name: name(attempt),
        kernels: attempt.kernels.as_ref().map_or(&[], |kernels| kernels),
    });
    table_of_builds(&builds.collect_vec())
}

struct Build<'a> {
    name: String,
    kernels: &'a [Kernel],
}

fn table_of_builds(builds: &[Build]) -> Markup {
    let mut by_name = BTreeMap::<String, Vec<Option<&Kernel>>>::new();
    for (column, build) in builds.iter().enumerate() {
        for kernel in build.kernels.iter().filter(|kernel| !kernel.helper) {
            let row = by_name.entry(kernel.stable_name().into_owned());
            row.or_insert_with(|| vec![None; builds.len()])[column] = Some(kernel);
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
    headings.extend(builds.iter().map(|build| build.name.clone()));
    let table_of = |rows: &[Row]| {
        cards(
            &headings,
            html! { @for row in rows { (row.to_html(&headings[1..])) } },
        )
    };
    let (first, rest) = rows.split_at(FIRST_KERNELS.min(rows.len()));
    html! {
        @if builds.len() > 1 { p { (worse) " of " (count(all, "kernel")) " got worse." } }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kernel_that_got_worst_leads_whatever_its_name() {
        let kernel = |number| Kernel {
            name: format!("k{number:03}"),
            symbol: String::new(),
            arch: "gfx942".into(),
            helper: false,
            vgprs: 32,
            sgprs: 16,
            scratch: 0,
            spills: 0,
            lds: 0,
            code_size: 100,
            code: String::new(),
            sgpr_spills: None,
            occupancy: Some(4),
        };
        let before = (0..300).map(kernel).collect_vec();
        let mut after = before.clone();
        after
            .iter_mut()
            .for_each(|kernel| kernel.occupancy = Some(8));
        after[298].vgprs = 128;
        after[299].occupancy = Some(3);
        let build = |kernels| Build {
            name: String::new(),
            kernels,
        };
        let page = table_of_builds(&[build(&before), build(&after)]).into_string();
        let in_order = [
            "2 of 300 kernels got worse",
            "k299",
            r#"worse">occupancy 4 → 3, worse"#,
            "k298",
            "vgprs 32 → 128, worse",
            r#"better">occupancy 4 → 8, better"#,
            "k000",
        ];
        assert!(
            in_order
                .map(|text| page.find(text).expect(text))
                .is_sorted()
        );
    }
}
