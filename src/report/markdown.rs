//! Markdown for a bug report. Whatever came from a test or a commit stands in code spans and blocks.

use std::fmt::Write;

use super::excerpt::Excerpt;
use super::grid::{Grid, Row};
use super::safe_text::is_web_address;
use super::{causes, command_line, one_line, story};
use crate::compare::diff::settings;
use crate::model::text::{number, short};
use crate::model::{Attempt, Bisection, Finding, Platform, ProbeRow, Shift};
use crate::report::remarks;

/// More backticks than the text has in a row.
fn fence(text: &str, least: usize) -> String {
    "`".repeat(
        text.split(|c| c != '`')
            .map(|run| run.len() + 1)
            .fold(least, usize::max),
    )
}

pub(super) fn code(text: &str) -> String {
    let fence = fence(text, 1);
    let text = one_line(text);
    let pad = if fence.len() > 1 { " " } else { "" };
    if text.is_empty() {
        text
    } else {
        format!("{fence}{pad}{text}{pad}{fence}")
    }
}

pub(super) fn block(language: &str, text: &str) -> String {
    let fence = fence(text, 3);
    format!("{fence}{language}\n{}\n{fence}\n\n", text.trim_end())
}

/// A sentence that holds names, with nothing in it left for Markdown to act on.
pub(super) fn prose(text: &str) -> String {
    let is_markup = |c: char| "\\`*_[]<>|~#&@!$".contains(c);
    one_line(text)
        .chars()
        .flat_map(|c| is_markup(c).then_some('\\').into_iter().chain([c]))
        .collect()
}

/// An address as a link, if it is one of the web, and else as code.
pub(super) fn address(text: &str) -> String {
    if is_web_address(text) {
        return format!("<{}>", one_line(text));
    }
    code(text)
}

pub(super) fn table(header: &[String], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let line = |cells: &[String]| {
        format!(
            "| {} |\n",
            cells
                .iter()
                .map(|cell| cell.replace('|', "\\|"))
                .collect::<Vec<_>>()
                .join(" | ")
        )
    };
    let body: String = rows.into_iter().map(|row| line(&row)).collect();
    format!("{}{}|\n{body}\n", line(header), "|---".repeat(header.len()))
}

fn environment(attempt: &Attempt) -> String {
    let rows = settings(attempt)
        .into_iter()
        .map(|(name, value)| vec![code(&name), code(&value)]);
    table(&["Environment".into(), String::new()], rows)
}

/// The first error with its notes and its command, or else the end of the log.
fn error(attempt: &Attempt) -> String {
    let excerpt = Excerpt::of(attempt);
    if excerpt.lines.is_empty() {
        return String::new();
    }
    let heading = if excerpt.telling.is_some() {
        "The error"
    } else {
        "The end of the log"
    };
    let command = excerpt.command.as_ref().map_or(String::new(), |command| {
        format!("Its command:\n\n{}", block("sh", command))
    });
    format!("{heading}:\n\n{}{command}", block("text", &excerpt.text()))
}

/// The kernels that got worse at a metric's step, the worst first.
fn kernels(finding: &Finding) -> String {
    let (Some(metric), [_, ..]) = (&finding.metric, finding.kernels()) else {
        return String::new();
    };
    let header = [
        "Kernel".into(),
        format!("{} before", code(&metric.name)),
        "after".into(),
    ];
    let row = |shift: &Shift| {
        vec![
            code(shift.kernel.as_deref().unwrap_or("")),
            number(shift.before),
            number(shift.after),
        ]
    };
    table(&header, finding.kernels().iter().map(row))
}

/// The table of evidence of one stage. `heading` names its candidates.
fn evidence<'r>(
    finding: &Finding,
    heading: &str,
    rows: impl Iterator<Item = &'r ProbeRow>,
) -> String {
    let cells = |row: &ProbeRow| {
        let details = [&row.subject, &row.signature].into_iter().flatten();
        vec![
            code(short(&row.candidate)),
            story::tally(finding, row) + if row.untestable { " (untestable)" } else { "" },
            details
                .map(|detail| code(detail))
                .collect::<Vec<_>>()
                .join(" "),
        ]
    };
    table(&[heading, "Result", "Detail"].map(prose), rows.map(cells))
}

/// `failing` has, for each finding, the attempt that shows the failure.
pub fn bisection(bisection: &Bisection, failing: &[Option<Attempt>]) -> String {
    let mut text = String::new();
    for (finding, attempt) in bisection.findings.iter().zip(failing) {
        let _ = write!(text, "## {}\n\n", prose(&story::headline(finding)));
        if finding.metric.is_none() {
            text.extend(attempt.iter().map(error));
        }
        text += &kernels(finding);
        if !finding.why().is_empty() {
            let links = causes::chain(finding)
                .into_iter()
                .map(|link| vec![link.label, code(&link.answer), link.taken_back]);
            text += &table(&["Cause".into(), String::new(), "Tested".into()], links);
            text.extend(causes::diff(finding).map(|diff| block("diff", &super::printable(diff))));
        }
        text += &evidence(finding, finding.axis.heading(), finding.rows());
        for cause in finding
            .why()
            .iter()
            .filter(|cause| !cause.probes.is_empty())
        {
            let heading = format!("Tried for the {}", cause.step());
            text += &evidence(finding, &heading, cause.probes.iter());
        }
        if let Some(signature) = &finding.signature {
            text += &format!("Signature: {}\n\n", code(signature));
        }
        text.extend(
            remarks::remarks(finding)
                .iter()
                .map(|remark| format!("- {}\n", prose(remark))),
        );
        let _ = write!(
            text,
            "\nTo reproduce:\n\n{}",
            block(
                "sh",
                &super::printable(&command_line::reproduce(&bisection.request, finding))
            )
        );
        if finding.platform == Some(Platform::Emulator) {
            let command =
                super::printable(&command_line::confirm_on_gpu(&bisection.request, finding));
            let _ = write!(
                text,
                "This was seen on AMD's emulator. To confirm it on a GPU:\n\n{}",
                block("sh", &command)
            );
        }
        text.extend(attempt.iter().map(environment));
    }
    text + &format!("Found by gpubisect {}.\n", env!("CARGO_PKG_VERSION"))
}

/// Tests against configurations. `failing` has an attempt, with its log, for each signature.
pub fn results(attempts: &[Attempt], failing: &[Attempt]) -> String {
    let grid = Grid::of(attempts);
    let header: Vec<String> = ["Test".to_string()]
        .into_iter()
        .chain(grid.headings().map(|heading| code(&heading)))
        .collect();
    let row = |Row { test, cells }: &Row| {
        [code(test)]
            .into_iter()
            .chain(
                cells
                    .iter()
                    .map(|cell| cell.map(|cell| cell.label()).unwrap_or_default()),
            )
            .collect()
    };
    let mut text = table(&header, grid.rows.iter().map(row));
    for attempt in failing {
        let command = command_line::rerun(attempt);
        let _ = write!(
            text,
            "### {}\n\nSignature: {}\n\n",
            code(&attempt.test),
            code(attempt.signature().unwrap_or(""))
        );
        text += &error(attempt);
        if !attempt.run.is_import() {
            let _ = write!(
                text,
                "To reproduce:\n\n{}",
                block("sh", &super::printable(&command))
            );
        }
        text += &environment(attempt);
    }
    text
}
