//! The stages below a finding in words, the same in the terminal, in Markdown and in HTML.

use itertools::Itertools;

use crate::codeobj::short_name;
use crate::model::text::{clip, count, short, some_of};
use crate::model::{Cause, Commits, Details, Finding, Proof, Step, TakenBack, Verdict};

const LIKELY_THE_CODE: &str =
    "this points at undefined behaviour, so the code is a likelier culprit than the compiler";

/// Whether an experiment told a fault in the user's code from one in the compiler.
pub fn suspects_the_code(finding: &Finding) -> bool {
    let Some(details) = finding.cause(Step::Pass).and_then(Cause::pass_details) else {
        return false;
    };
    let workaround = details.workaround.as_ref();
    details.sanitizer_objects
        || workaround.is_some_and(|workaround| workaround.suggests_undefined_behaviour)
}

/// One line of the chain: what is named, the answer, and what it cost.
pub struct Link {
    pub label: String,
    pub answer: String,
    /// What taking the culprit back did.
    pub taken_back: String,
    pub cost: String,
}

fn answer(cause: &Cause) -> String {
    let culprits = cause.culprits();
    let named = match &cause.details {
        Details::Submodule(details) | Details::RocmCommit(details) => commits(culprits, details),
        Details::Pass(details) => {
            let function = details
                .function
                .iter()
                .map(|function| format!(" on {}", short_name(function, 90)));
            let side = details.side.iter().map(|side| format!(" ({side})"));
            format!(
                "first appears at {}{}",
                some_of(culprits, 3),
                function.chain(side).join("")
            )
        }
        Details::Component => some_of(culprits, 6),
        Details::File { .. } | Details::Unit => some_of(culprits, 2),
    };
    match cause.verdict() {
        Verdict::Culprit => named,
        Verdict::Range => format!("among: {named}"),
        Verdict::NoChange => "the change is not there".into(),
        _ => "not found".into(),
    }
}

fn commits(ids: &[String], details: &Commits) -> String {
    let subjects = details.subjects.iter().map(|subject| clip(subject, 60));
    let commits = ids
        .iter()
        .zip(subjects)
        .map(|(id, subject)| format!("{} {subject}", short(id)));
    let repository = details.repository.as_deref().unwrap_or("");
    let name = repository
        .trim_end_matches(".git")
        .rsplit('/')
        .next()
        .unwrap_or(repository);
    format!("{} (in {name})", some_of(commits, 2))
}

fn taken_back(cause: &Cause) -> &'static str {
    match cause.proof().and_then(Proof::taken_back) {
        None => "",
        Some(TakenBack::Cures) => "taking it back cures",
        Some(TakenBack::DoesNotCure) => "taking it back does not cure",
        Some(TakenBack::Untestable) => "could not be taken back",
    }
}

/// A line for each stage, and one for the workaround.
pub fn chain(finding: &Finding) -> Vec<Link> {
    let link = |cause: &Cause| Link {
        label: cause.step().to_string(),
        answer: answer(cause),
        taken_back: taken_back(cause).into(),
        cost: count(cause.builds as usize, "build"),
    };
    let mut links = finding.why().iter().map(link).collect_vec();
    let pass = finding.cause(Step::Pass).and_then(Cause::pass_details);
    if let Some(workaround) = pass.and_then(|details| details.workaround.as_ref()) {
        let units = some_of(
            finding
                .cause(Step::Unit)
                .iter()
                .flat_map(|cause| cause.culprits()),
            3,
        );
        let answer = format!("{} on {units} passes", workaround.flags.join(" "));
        links.push(Link {
            label: "workaround".into(),
            answer,
            taken_back: String::new(),
            cost: String::new(),
        });
    }
    links
}

/// What the stages say besides their answers.
pub fn remarks(finding: &Finding) -> Vec<String> {
    let mut remarks = Vec::new();
    if !finding.why().is_empty() && finding.tests.len() > 1 {
        remarks.push(format!(
            "only {} was followed; `gpubisect why TEST` follows another",
            finding.tests[0]
        ));
    }
    for cause in finding.why() {
        remarks.extend(
            cause
                .notes
                .iter()
                .map(|note| format!("{}: {note}", cause.step())),
        );
    }
    if suspects_the_code(finding) {
        remarks.push(LIKELY_THE_CODE.into());
    }
    remarks
}

/// The lines of the guilty headers that differ.
pub fn diff(finding: &Finding) -> Option<&str> {
    match &finding.cause(Step::File)?.details {
        Details::File { diff } => diff.as_deref(),
        _ => None,
    }
}
