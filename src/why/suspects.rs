//! The commits that touch a guilty pass between the two compilers, where a clone of LLVM is at hand.

use itertools::Itertools;

use super::sources::span_at_hand;
use super::subject::Subject;
use crate::engine::Engine;
use crate::model::{Cause, Result, Suspect};
use crate::rocm::Active;
use crate::rocm::components::COMPILER;
use crate::vcs::{Repo, commits_touching, files_mentioning, text_at};

/// The folders of LLVM that hold the passes which make code for an AMD GPU.
const PASS_FILES: [&str; 4] = [
    "llvm/lib/Target/AMDGPU/*.cpp",
    "llvm/lib/Transforms/*.cpp",
    "llvm/lib/CodeGen/*.cpp",
    "llvm/lib/Analysis/*.cpp",
];

/// The files that give the class of each pass after its short name.
const REGISTRIES: [&str; 2] = [
    "llvm/lib/Passes/PassRegistry.def",
    "llvm/lib/Target/AMDGPU/AMDGPUPassRegistry.def",
];

/// The class that follows a pass's short name, as in `PASS("gvn", GVNPass())` or `PASS("gvn", "GVNPass", ...)`.
fn class_in(registry: &str, pass: &str) -> Option<String> {
    let (_, entry) = registry.split_once(&format!("\"{pass}\","))?;
    let mut words = entry.split(|letter: char| !letter.is_alphanumeric());
    words.find(|word| !word.is_empty()).map(String::from)
}

/// The files of a pass in one commit. LLVM prints a pass's long name, the name of its class, or its short name.
fn files_of(repo: &Repo, commit: &str, pass: &str) -> Vec<String> {
    let mut marks = vec![format!("DEBUG_TYPE \"{pass}\""), format!("{pass}::run(")];
    if pass.contains(' ') {
        marks.push(format!("\"{pass}\""));
    }
    let registries = REGISTRIES
        .iter()
        .filter_map(|path| text_at(repo, commit, path));
    let classes = registries.filter_map(|registry| class_in(&registry, pass));
    marks.extend(classes.map(|class| format!("{class}::run(")));
    files_mentioning(repo, commit, &marks, &PASS_FILES)
}

/// The commits between two installs that touch the files of a cause's pass, the oldest first. There are none unless
/// the cause names one pass and a clone is at hand.
pub fn suspects_of(
    engine: &Engine,
    subject: &Subject,
    installs: &[Active; 2],
    cause: &Cause,
) -> Result<Vec<Suspect>> {
    let [pass] = cause.culprits() else {
        return Ok(Vec::new());
    };
    let Some(span) = span_at_hand(engine, subject, installs, COMPILER)? else {
        return Ok(Vec::new());
    };
    match &span.old {
        Some(old) => commits_of_pass(&span.repo, old, &span.new, pass),
        None => Ok(Vec::new()),
    }
}

fn commits_of_pass(repo: &Repo, old: &str, new: &str, pass: &str) -> Result<Vec<Suspect>> {
    // A pass may be in only one of the two compilers.
    let files = [old, new].map(|commit| files_of(repo, commit, pass));
    let files = files.into_iter().flatten().unique().collect_vec();
    if files.is_empty() {
        return Ok(Vec::new());
    }
    let commits = commits_touching(repo, Some(old), new, &files)?;
    let suspects = commits.into_iter().map(|commit| Suspect {
        subject: repo.subject(&commit).unwrap_or_default(),
        commit,
    });
    Ok(suspects.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_name_leads_to_its_class_in_either_form_of_entry() {
        let registry = "PASS(\"tidy-up\", MopPass())\nPASS(\"tidy\",\n  SweepPass(*this))\n\
            PASS_WITH_PARAMS(\n  \"spin\", \"WhirlPass\", whirl)\n";
        assert_eq!(
            ["tidy", "spin", "up"].map(|pass| class_in(registry, pass)),
            [Some("SweepPass".into()), Some("WhirlPass".into()), None]
        );
    }
}
