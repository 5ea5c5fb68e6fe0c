//! Finds the line of a program's output that its test objects to. Many lines may differ between two releases,
//! such as a version or a time. So the test is replayed on the good output, with more and more of those lines
//! as they are in the bad.

use std::collections::BTreeSet;

use camino::Utf8Path;
use itertools::Itertools;

use super::narrowing::first_where;
use super::symptom::{Outputs, WrongLine};
use crate::evaluate::{Invocation, Rehearsal};
use crate::model::Result;
use crate::os::files::write;
use crate::vcs::diff::replacements;
use crate::workdir::scratch_folder;

/// A line of a file on both sides. One that a side lacks is `None` there.
struct LinePair<'o> {
    file: &'o str,
    good: Option<String>,
    bad: Option<String>,
}

/// Every line of both outputs, in the order of the files.
fn line_pairs<'o>(good: &'o Outputs, bad: &'o Outputs) -> Vec<LinePair<'o>> {
    let mut pairs = Vec::new();
    for file in BTreeSet::from_iter(good.keys().chain(bad.keys())) {
        let [good, bad] = [good, bad].map(|outputs| {
            let lines = outputs
                .get(file)
                .into_iter()
                .flat_map(|text| text.split('\n'));
            lines.map(String::from).collect_vec()
        });
        let mut pair_up = |good: &[String], bad: &[String]| {
            for both in good.iter().cloned().zip_longest(bad.iter().cloned()) {
                let (good, bad) = both.left_and_right();
                pairs.push(LinePair { file, good, bad });
            }
        };
        let mut next = 0;
        for changed in replacements(&good, &bad) {
            let unchanged = &good[next..changed.before.start];
            pair_up(unchanged, unchanged);
            next = changed.before.end;
            pair_up(&good[changed.before], &bad[changed.after]);
        }
        pair_up(&good[next..], &good[next..]);
    }
    pairs
}

/// The first line of the bad output at which the test fails. `None` unless the test passes on the good output and
/// fails on the bad, since it otherwise judges something else than this output.
pub fn objectionable_line(
    rehearsal: &Rehearsal,
    invocation: &Invocation,
    good: &Outputs,
    bad: &Outputs,
    shelf: &Utf8Path,
) -> Result<Option<WrongLine>> {
    let pairs = line_pairs(good, bad);
    // A folder with the output in which the first so many lines are the bad one's.
    let mixed = |count: usize| {
        let folder = scratch_folder(shelf)?;
        let by_file = pairs.iter().enumerate().chunk_by(|(_, pair)| pair.file);
        for (file, lines) in &by_file {
            let side = |(position, pair): (usize, &LinePair)| {
                if position < count {
                    pair.bad.clone()
                } else {
                    pair.good.clone()
                }
            };
            let lines = lines.filter_map(side).collect_vec();
            if !lines.is_empty() {
                write(&folder.path().join(file), lines.join("\n"))?;
            }
        }
        Result::Ok(folder)
    };
    let differing = pairs
        .iter()
        .positions(|pair| pair.good != pair.bad)
        .collect_vec();
    if !rehearsal.passes_with_reference(invocation, mixed(0)?.path())? {
        return Ok(None);
    }
    let first = first_where(differing.len(), |number| {
        let output = mixed(differing[number] + 1)?;
        Ok(!rehearsal.passes_with(invocation, output.path())?)
    })?;
    let Some(pair) = differing.get(first).map(|&position| &pairs[position]) else {
        return Ok(None);
    };
    // A script can only look for a line that the other side has nowhere in that file.
    let in_file = || pairs.iter().filter(|other| other.file == pair.file);
    let is_right_unique = in_file().all(|other| other.bad != pair.good);
    let is_wrong_unique = in_file().all(|other| other.good != pair.bad);
    let line = WrongLine {
        file: pair.file.to_string(),
        right: if is_right_unique {
            pair.good.clone()
        } else {
            None
        },
        wrong: if is_wrong_unique {
            pair.bad.clone()
        } else {
            None
        },
    };
    Ok((line.right.is_some() || line.wrong.is_some()).then_some(line))
}
