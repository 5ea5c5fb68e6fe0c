//! What `reduce` and `report --bundle` made.

use camino::Utf8Path;

use crate::model::text::{count, duration, some_of};
use crate::report::{causes, one_line};
use crate::reproducer::{Bundle, Reduction};

/// A result of up to so many lines is shown.
const MOST_SHOWN: usize = 24;

pub fn reduction(reduction: &Reduction) -> String {
    let Reduction {
        test,
        file,
        percent_left,
        lines,
        command,
        ..
    } = reduction;
    let took = duration(reduction.seconds);
    let mut text = format!(
        "{}: after {took}, {percent_left}% of the text is left, in {}\n\n",
        one_line(test),
        count(*lines, "line")
    );
    if *lines <= MOST_SHOWN {
        let shown = reduction
            .text
            .lines()
            .filter(|line| !line.trim().is_empty());
        text.extend(shown.map(|line| format!("    {line}\n")));
        text += "\n";
    }
    text += &format!("  file: {file}\n  build: {}\n", one_line(command));
    text.extend(reduction.notes.iter().map(|note| format!("  {note}\n")));
    let more = if reduction.is_finished {
        ""
    } else {
        "the time ran out; to go on: gpubisect reduce; "
    };
    text + &format!("\n{more}to send: gpubisect report --bundle DIR\n")
}

pub fn bundle(bundle: &Bundle, folder: &Utf8Path) -> String {
    let sources = one_line(&some_of(&bundle.sources, 30));
    let contents = if bundle.is_reduced {
        format!(
            "it holds {}, reduced from your {sources}",
            count(bundle.source.lines().count(), "line")
        )
    } else {
        format!("it holds the whole of your {sources}; `gpubisect reduce` makes it smaller")
    };
    let mut text = format!(
        "wrote {folder}; its reproduce.sh was run, and tells ROCm {} from {}\n  {contents}\n",
        bundle.good.release, bundle.bad.release
    );
    if causes::suspects_the_code(&bundle.finding) {
        text += "  the code is a likelier culprit than the compiler, so look for undefined behaviour before you send it\n";
    }
    text + &format!("next: read it, and file {}\n", folder.join("ISSUE.md"))
}
