//! The stages below a finding in words, the same in the terminal, in Markdown and in HTML.

use super::running;
use crate::codeobj::short_name;
use crate::model::text::{clip, count, short, some_of};
use crate::model::{
    Cause, Commits, CompilePhase, Details, End, Finding, Part, PassDetails, Proof, Step, TakenBack,
    Verdict,
};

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

fn answer(finding: &Finding, cause: &Cause) -> String {
    let culprits = cause.culprits();
    let named = match &cause.details {
        Details::Submodule(details)
        | Details::RocmCommit(details)
        | Details::PackageCommit(details) => commits(culprits, details),
        Details::Launch(details) => running::launch(culprits, details),
        Details::Setting { slowdown } => running::setting(culprits, *slowdown),
        Details::Pass(details) => pass(finding, culprits, details),
        Details::Component | Details::Package { .. } | Details::Library => some_of(culprits, 6),
        Details::Version { package, sides } => {
            let earlier = sides.as_ref().and_then(|sides| sides.before.get(package));
            let earlier = earlier.map_or(String::new(), |earlier| format!(", after {earlier}"));
            format!("{package} {}{earlier}", some_of(culprits, 6))
        }
        Details::File { .. } | Details::Unit => some_of(culprits, 2),
    };
    match cause.verdict() {
        Verdict::Culprit => named,
        Verdict::Range => format!("among: {named}"),
        Verdict::NoChange if cause.step() == Step::Pass => {
            "none, since the compile ends before any".into()
        }
        Verdict::NoChange if cause.step().is_aside() => "none".into(),
        Verdict::NoChange => "the change is not there".into(),
        _ if cause.builds == 0 && cause.probes.is_empty() => "not searched".into(),
        _ => "not found".into(),
    }
}

fn pass(finding: &Finding, names: &[String], details: &PassDetails) -> String {
    let mut text = some_of(names, 3);
    if let Some(function) = &details.function {
        text += &format!(" on {}", short_name(function, 90));
    }
    let mut places = Vec::from_iter(details.side.map(|side| side.to_string()));
    match details.phase {
        Some(CompilePhase::Link) => places.push("at the link".into()),
        Some(CompilePhase::Jit) => places.push("in the JIT".into()),
        _ => {}
    }
    if !places.is_empty() {
        text += &format!(" ({})", places.join(", "));
    }
    if details.found_under == Some(End::Good) {
        format!("the good compiler averts it with {text}")
    } else if finding.is_fix() {
        format!("before the fix, it appears at {text}")
    } else {
        format!("first appears at {text}")
    }
}

/// The lines that follow a pass: what else is known of the fault, and what can be done about it.
fn links_below_pass(finding: &Finding, details: &PassDetails) -> Vec<Link> {
    let mut links = Vec::new();
    let mut add = |label: &str, answer: Option<String>| {
        links.extend(answer.map(|answer| Link {
            label: label.into(),
            answer,
            taken_back: String::new(),
            cost: String::new(),
        }));
    };
    add("fails in", details.fails_in.clone());
    add("source", details.source.clone());
    let part = details.part.map(|part| match part {
        Part::FrontEnd => "front end, headers or device libraries".into(),
        part => part.to_string().replace('-', " "),
    });
    add(
        "part",
        part.map(|part| format!("the change comes with the newer compiler's {part}")),
    );
    let suspects = details
        .suspects
        .iter()
        .map(|suspect| format!("{} {}", short(&suspect.commit), clip(&suspect.subject, 60)));
    add(
        "suspects",
        (!details.suspects.is_empty()).then(|| some_of(suspects, 2)),
    );
    let units = some_of(
        finding
            .cause(Step::Unit)
            .iter()
            .flat_map(|cause| cause.culprits()),
        3,
    );
    let place = match details.phase {
        Some(CompilePhase::Link) => format!("{units} and the link"),
        _ => units,
    };
    let flags = details
        .workaround
        .as_ref()
        .map(|workaround| workaround.flags.join(" "));
    add(
        "workaround",
        flags.map(|flags| format!("{flags} on {place} passes")),
    );
    links
}

fn commits(ids: &[String], details: &Commits) -> String {
    let subjects = details.subjects.iter().map(|subject| clip(subject, 60));
    let commits = ids
        .iter()
        .zip(subjects)
        .map(|(id, subject)| format!("{} {subject}", short(id)));
    let Some(repository) = details.repository.as_deref() else {
        return some_of(commits, 2);
    };
    let name = repository
        .trim_end_matches(".git")
        .rsplit('/')
        .next()
        .unwrap_or(repository);
    format!("{} (in {name})", some_of(commits, 2))
}

fn taken_back(finding: &Finding, cause: &Cause) -> &'static str {
    // A pass is taken back from the bad release. All else is taken back from the newer one, which may be the fix.
    let is_of_fix = finding.is_fix() && cause.step() != Step::Pass;
    match cause.proof().and_then(Proof::taken_back) {
        None => "",
        Some(TakenBack::Cures) if is_of_fix => "without it, it fails again",
        Some(TakenBack::DoesNotCure) if is_of_fix => "without it, it is still good",
        Some(TakenBack::Cures) if finding.is_fix() => "skipping it cures",
        Some(TakenBack::Cures) => "taking it back cures",
        Some(TakenBack::DoesNotCure) => "taking it back does not cure",
        Some(TakenBack::Untestable) => "could not be taken back",
    }
}

/// A line for each stage, and some more below a pass.
pub fn chain(finding: &Finding) -> Vec<Link> {
    let link = |cause: &Cause| Link {
        label: cause.step().to_string(),
        answer: answer(finding, cause),
        taken_back: taken_back(finding, cause).into(),
        cost: count(cause.builds as usize, "build"),
    };
    let mut links = Vec::new();
    for cause in finding.why() {
        links.push(link(cause));
        if let Details::Launch(details) = &cause.details {
            let lines = running::sides(details).into_iter();
            links.extend(lines.map(|(label, answer)| Link {
                label: label.into(),
                answer,
                taken_back: String::new(),
                cost: String::new(),
            }));
        }
        if let Some(details) = cause.pass_details() {
            links.extend(links_below_pass(finding, details));
        }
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
