//! The stages below a finding in words, the same in the terminal, in Markdown and in HTML.

use itertools::Itertools;

use crate::model::text::{clip, count, short, some_of};
use crate::model::{Cause, Finding, Step, Verdict};

const LIKELY_THE_CODE: &str =
    "this points at undefined behaviour, so the code is a likelier culprit than the compiler";

/// Whether a flag that gives undefined code a meaning cured it, or the sanitizer objects to it.
pub fn suspects_the_code(finding: &Finding) -> bool {
    finding.cause(Step::Pass).is_some_and(|cause| {
        let workaround = cause.compiler.workaround.as_ref();
        cause.compiler.sanitizer_objects
            || workaround.is_some_and(|workaround| workaround.suggests_undefined_behaviour)
    })
}

/// One line of the chain: what is named, the answer, and what it cost.
pub struct Link {
    pub label: String,
    pub answer: String,
    pub cost: String,
}

fn answer(cause: &Cause) -> String {
    let named = match cause.step {
        Step::Submodule | Step::RocmCommit => commits(cause),
        Step::Pass => {
            let function = cause
                .compiler
                .function
                .iter()
                .map(|function| format!(" on {}", clip(function, 90)));
            let side = cause.compiler.side.iter().map(|side| format!(" ({side})"));
            format!(
                "first appears at {}{}",
                some_of(&cause.culprits, 3),
                function.chain(side).join("")
            )
        }
        Step::Component => some_of(&cause.culprits, 6),
        _ => some_of(&cause.culprits, 2),
    };
    match cause.verdict {
        Verdict::Culprit => named,
        Verdict::Range => format!("among: {named}"),
        Verdict::NoChange => "the change is not there".into(),
        _ => "not found".into(),
    }
}

fn commits(cause: &Cause) -> String {
    let subjects = cause
        .source
        .subjects
        .iter()
        .map(|subject| clip(subject, 60));
    let commits = cause
        .culprits
        .iter()
        .zip(subjects)
        .map(|(id, subject)| format!("{} {subject}", short(id)));
    let repository = cause.source.repository.as_deref().unwrap_or("");
    let name = repository
        .trim_end_matches(".git")
        .rsplit('/')
        .next()
        .unwrap_or(repository);
    format!("{} (in {name})", some_of(commits, 2))
}

/// A line for each stage, and one for the workaround.
pub fn chain(finding: &Finding) -> Vec<Link> {
    let link = |cause: &Cause| Link {
        label: cause.step.to_string(),
        answer: answer(cause),
        cost: count(cause.builds as usize, "build"),
    };
    let mut links = finding.why.iter().map(link).collect_vec();
    if let Some(workaround) = finding
        .cause(Step::Pass)
        .and_then(|cause| cause.compiler.workaround.as_ref())
    {
        let units = some_of(
            finding
                .cause(Step::Unit)
                .iter()
                .flat_map(|cause| &cause.culprits),
            3,
        );
        let answer = format!("{} on {units} passes", workaround.flags.join(" "));
        links.push(Link {
            label: "workaround".into(),
            answer,
            cost: String::new(),
        });
    }
    links
}

/// What the stages say besides their answers.
pub fn remarks(finding: &Finding) -> Vec<String> {
    let mut remarks = Vec::new();
    if !finding.why.is_empty() && finding.tests.len() > 1 {
        remarks.push(format!(
            "only {} was followed; `gpubisect why TEST` follows another",
            finding.tests[0]
        ));
    }
    for cause in &finding.why {
        remarks.extend(
            cause
                .notes
                .iter()
                .map(|note| format!("{}: {note}", cause.step)),
        );
    }
    if suspects_the_code(finding) {
        remarks.push(LIKELY_THE_CODE.into());
    }
    remarks
}

/// The lines of the guilty headers that differ.
pub fn diff(finding: &Finding) -> Option<&str> {
    finding.cause(Step::File)?.source.diff.as_deref()
}
