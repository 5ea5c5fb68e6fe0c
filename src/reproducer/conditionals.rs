//! The user's own conditionals that the two releases decide differently, such as `#if HIP_VERSION_MAJOR >= 6`.
//! A reducer that may cut inside them soon finds a program that differs by those conditionals alone.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use itertools::Itertools;

use super::program::Reproducer;
use super::tools::{BothTools, Tools};
use crate::formats::c_source::{self, without_comments};
use crate::model::Result;
use crate::model::text::pattern;
use crate::os::files::read_if_there;
use crate::workdir::scratch_folder;

const MARK: &str = "gpubisect_branch_";

/// A directive with its continuation lines, or another line.
struct Piece {
    text: String,
    nesting: isize,
    /// Whether it is an `#if`, an `#elif` or an `#else`.
    opens_branch: bool,
}

/// One conditional, by the positions of its pieces.
struct Conditional {
    branches: Vec<usize>,
    end: usize,
}

impl Conditional {
    fn span(&self) -> RangeInclusive<usize> {
        self.branches[0]..=self.end
    }
}

/// The branches that one release takes, by their positions.
struct Taken {
    on_host: BTreeSet<usize>,
    on_device: BTreeSet<usize>,
}

impl Taken {
    /// The branch of a conditional that is taken on the host, and the one on the device.
    fn of(&self, conditional: &Conditional) -> [Option<usize>; 2] {
        [&self.on_host, &self.on_device].map(|taken| {
            conditional
                .branches
                .iter()
                .copied()
                .find(|branch| taken.contains(branch))
        })
    }
}

fn pieces(text: &str) -> Vec<Piece> {
    let alternative = pattern(r"^\s*#\s*el(?:if|se)");
    let mut pieces: Vec<Piece> = Vec::new();
    for line in c_source::lines(text) {
        match pieces.last_mut().filter(|last| last.text.ends_with("\\\n")) {
            Some(last) => last.text.extend([line.text, "\n"]),
            None => pieces.push(Piece {
                text: format!("{}\n", line.text),
                nesting: line.nesting(),
                opens_branch: line.nesting() > 0
                    || (line.directive.is_some() && alternative.is_match(line.text)),
            }),
        }
    }
    pieces
}

/// They are in the order in which they begin.
fn conditionals(pieces: &[Piece]) -> Vec<Conditional> {
    let mut open: Vec<Vec<usize>> = Vec::new();
    let mut closed = Vec::new();
    for (position, piece) in pieces.iter().enumerate() {
        if piece.nesting > 0 {
            open.push(vec![position]);
        } else if piece.nesting < 0 {
            closed.extend(open.pop().map(|branches| Conditional {
                branches,
                end: position,
            }));
        } else if piece.opens_branch
            && let Some(branches) = open.last_mut()
        {
            branches.push(position);
        }
    }
    closed.sort_by_key(|conditional| conditional.branches[0]);
    closed
}

/// Preprocesses a text with a mark in each branch. `None` if that fails.
fn taken_under(tools: &Tools, reproducer: &Reproducer, pieces: &[Piece]) -> Result<Option<Taken>> {
    let mut marked = String::new();
    for (position, piece) in pieces.iter().enumerate() {
        marked += &piece.text;
        if piece.opens_branch {
            marked += &format!("{MARK}{position}\n");
        }
    }
    let scratch = scratch_folder(&tools.scratch)?;
    reproducer.with_text(marked).write_in(scratch.path())?;
    let taken_on = |side: &str| {
        let more = [
            &format!("--cuda-{side}-only"),
            "-E",
            reproducer.main_file(),
            "-o",
            side,
        ]
        .map(String::from);
        tools.compile_in(scratch.path(), &[&reproducer.options[..], &more].concat())?;
        let output = read_if_there(&scratch.path().join(side))?;
        Result::Ok(output.map(|bytes| {
            let text = String::from_utf8_lossy(&bytes);
            let mark = pattern(&format!(r"{MARK}(\d+)"));
            mark.captures_iter(&text)
                .flat_map(|found| found[1].parse())
                .collect()
        }))
    };
    let both = taken_on("host")?.zip(taken_on("device")?);
    Ok(both.map(|(on_host, on_device)| Taken { on_host, on_device }))
}

/// A text's conditionals on the release.
pub struct OnRelease {
    pieces: Vec<Piece>,
    conditionals: Vec<Conditional>,
    /// Under the bad release, and under the good.
    taken: [Taken; 2],
}

impl OnRelease {
    /// `None` if the reproducer's main file has none.
    pub fn find(reproducer: &Reproducer, tools: &BothTools) -> Result<Option<Self>> {
        let pieces = pieces(&reproducer.text);
        let mut conditionals = conditionals(&pieces);
        if conditionals.is_empty() {
            return Ok(None);
        }
        let under_bad = taken_under(&tools.bad, reproducer, &pieces)?;
        let Some((bad, good)) = under_bad.zip(taken_under(&tools.good, reproducer, &pieces)?)
        else {
            return Ok(None);
        };
        conditionals.retain(|conditional| bad.of(conditional) != good.of(conditional));
        Ok((!conditionals.is_empty()).then_some(Self {
            pieces,
            conditionals,
            taken: [bad, good],
        }))
    }

    /// The text with these conditionals decided as the bad release does, and as the good one does.
    pub fn decided_texts(&self) -> [String; 2] {
        self.taken.each_ref().map(|taken| self.decided(taken))
    }

    fn decided(&self, taken: &Taken) -> String {
        let mut texts = self
            .pieces
            .iter()
            .map(|piece| piece.text.as_str())
            .collect_vec();
        // The outer ones come last, and may take away the whole of an inner one.
        for conditional in self.conditionals.iter().rev() {
            let [on_host, on_device] = taken.of(conditional);
            let bounds = conditional
                .branches
                .iter()
                .copied()
                .chain([conditional.end]);
            let mut ending = "";
            for (branch, next) in bounds.tuple_windows() {
                let is_on = |side: Option<usize>| side == Some(branch);
                texts[branch] = match (is_on(on_host), is_on(on_device), ending) {
                    (false, false, _) => {
                        texts[branch..next].fill("");
                        continue;
                    }
                    (true, true, _) => "",
                    (true, false, "") => "#ifndef __HIP_DEVICE_COMPILE__\n",
                    (false, true, "") => "#ifdef __HIP_DEVICE_COMPILE__\n",
                    _ => "#else\n",
                };
                if on_host != on_device {
                    ending = "#endif\n";
                }
            }
            texts[conditional.end] = ending;
        }
        texts.concat()
    }

    /// The text of each, without its spacing and its comments.
    pub fn bare_texts(&self) -> Vec<String> {
        let text = |conditional: &Conditional| {
            let pieces = self.pieces[conditional.span()].iter();
            bare(&pieces.map(|piece| &piece.text).join(""))
        };
        self.conditionals.iter().map(text).collect()
    }
}

/// A text without its spacing and its comments.
pub fn bare(text: &str) -> String {
    without_comments(text).split_whitespace().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_conditional_is_decided_for_the_host_and_the_device_apart() {
        let pieces = pieces("a\n#if NEW && \\\n DEVICE\nb\n#elif NEW\nc\n#else\nd\n#endif\ne\n");
        let taken = |on_host, on_device| Taken {
            on_host: [on_host].into(),
            on_device: [on_device].into(),
        };
        let found = OnRelease {
            conditionals: conditionals(&pieces),
            pieces,
            taken: [taken(3, 1), taken(5, 5)],
        };
        assert_eq!(
            found.decided_texts(),
            [
                "a\n#ifdef __HIP_DEVICE_COMPILE__\nb\n#else\nc\n#endif\ne\n",
                "a\nd\ne\n"
            ]
        );
    }
}
