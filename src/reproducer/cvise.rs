//! Runs C-Vise, which proposes smaller source texts to our judge.

use camino::Utf8Path;

use super::judge::{Judge, has_finished};
use crate::exec::{Launch, run_one};
use crate::model::text::shell_line;
use crate::model::{OrUnfit, Result};
use crate::os::files::{create_folder, own_program, write, write_json, write_program};
use crate::workdir::scratch_folder;

/// Which of C-Vise's passes run, and in what order. Its own list spends most of its time on names.
const PASSES: &str = include_str!("passes.json");
const CANDIDATE: &str = "candidate.cpp";

/// Says whether the reducer came to its end before the time did.
pub fn run_cvise(
    cvise: &Utf8Path,
    judge: &Judge,
    folder: &Utf8Path,
    seconds: f64,
    jobs: usize,
) -> Result<bool> {
    let judge_file = folder.join("judge.json");
    // The judge must run the user's commands as they are, so secrets are not hidden in this file. Its folder is private.
    write_json(&judge_file, judge)?;
    write(&folder.join(CANDIDATE), &judge.reproducer.text)?;
    write(&folder.join("passes.json"), PASSES)?;
    let test = shell_line([
        own_program()?.as_str(),
        "judge",
        judge_file.as_str(),
        CANDIDATE,
    ]);
    write_program(&folder.join("judge"), &format!("#!/bin/sh\nexec {test}\n"))?;
    create_folder(&folder.join("tmp"))?;
    // C-Vise makes a socket in its TMPDIR, and a socket's path has at most 107 bytes.
    let short = scratch_folder(Utf8Path::new("/tmp"))?;
    let temporary = short.path().join("tmp");
    std::os::unix::fs::symlink(folder.join("tmp"), &temporary)
        .or_unfit("write in", short.path())?;
    let jobs = jobs.to_string();
    let words = [
        cvise.as_str(),
        "--n",
        &jobs,
        "--tidy",
        "--skip-key-off",
        "--pass-group-file",
        "passes.json",
    ];
    let launch = Launch {
        script: r#"exec "$@""#.into(),
        arguments: words
            .into_iter()
            .chain(["./judge", CANDIDATE])
            .map(String::from)
            .collect(),
        cwd: folder.to_path_buf(),
        env: [("TMPDIR".to_string(), Some(temporary.into_string()))].into(),
        timeout: seconds,
        ..Launch::default()
    };
    let report = run_one(&launch)?;
    has_finished("C-Vise", &report)
}
