//! The bundle of a finding between two Python environments, in words: its bug report, and what was written.

use camino::Utf8Path;
use itertools::Itertools;

use super::markdown::{block, code, prose};
use super::{one_line, plain_log, story};
use crate::model::PinnedSides;
use crate::model::text::some_of;
use crate::reproducer::PackageBundle;

const MOST_OUTPUT_LINES: usize = 60;

pub fn issue(bundle: &PackageBundle) -> String {
    let origin = bundle.origin;
    let finding = &origin.finding;
    let what = story::symptom(finding);
    let mut text = format!(
        "### Problem Description\n\nThe attached test behaves as expected with the packages of `good.txt`, \
         and not with those of `bad.txt`: {}.\n\nFrom the one to the other:\n\n",
        prose(&what)
    );
    let sides = PinnedSides {
        before: origin.good.clone(),
        after: origin.bad.clone(),
    };
    for name in sides.differing() {
        text += &format!("- {}\n", code(&sides.describe(&name)));
    }
    let output = plain_log(&bundle.output);
    let output = output.lines().take(MOST_OUTPUT_LINES).join("\n");
    text += &format!(
        "\n### Steps to Reproduce\n\nRun `./reproduce.sh`, which needs uv. It printed:\n\n{}### Additional Information\n\n",
        block("text", &output)
    );
    for note in &finding.notes {
        text += &format!("- {}\n", prose(note));
    }
    text + &format!("- Found by gpubisect {}.\n", env!("CARGO_PKG_VERSION"))
}

pub fn written(bundle: &PackageBundle, folder: &Utf8Path) -> String {
    let mut text =
        format!("wrote {folder}; its reproduce.sh was run, and tells good.txt from bad.txt\n");
    if !bundle.sources.is_empty() {
        let sources = one_line(&some_of(&bundle.sources, 30));
        text += &format!("  it holds the whole of your {sources}\n");
    }
    text + &format!("next: read it, and file {}\n", folder.join("ISSUE.md"))
}
