//! The commits that touch a guilty pass between the two compilers, where a clone of LLVM is at hand.

use itertools::Itertools;

use super::sources::span_at_hand;
use super::subject::Subject;
use crate::engine::Engine;
use crate::model::{Cause, Result, Suspect};
use crate::rocm::Active;
use crate::rocm::components::COMPILER;
use crate::vcs::{commits_touching, files_mentioning};

/// The folders of LLVM that hold the passes which make code for an AMD GPU.
const PASS_FILES: [&str; 4] = [
    "llvm/lib/Target/AMDGPU/*.cpp",
    "llvm/lib/Transforms/*.cpp",
    "llvm/lib/CodeGen/*.cpp",
    "llvm/lib/Analysis/*.cpp",
];

/// The texts by which the file of a pass is known. LLVM prints a pass's long name, the name of its class, or
/// the short name that the file gives for debugging.
fn marks_of(pass: &str) -> [String; 3] {
    let short_name = format!("DEBUG_TYPE \"{pass}\"");
    let long_name = if pass.contains(' ') {
        format!("\"{pass}\"")
    } else {
        short_name.clone()
    };
    [long_name, format!("{pass}::run("), short_name]
}

/// Oldest first. It is empty where there is no clone.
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
    // A pass may be in only one of the two compilers.
    let mut files = Vec::new();
    for commit in span.old.iter().chain([&span.new]) {
        files.extend(files_mentioning(
            &span.repo,
            commit,
            &marks_of(pass),
            &PASS_FILES,
        ));
    }
    if files.is_empty() || span.old.is_none() {
        return Ok(Vec::new());
    }
    let files = files.into_iter().unique().collect_vec();
    let commits = commits_touching(&span.repo, span.old.as_deref(), &span.new, &files)?;
    let suspects = commits.into_iter().map(|commit| Suspect {
        subject: span.repo.subject(&commit).unwrap_or_default(),
        commit,
    });
    Ok(suspects.collect())
}
