//! `reduce`: C-Vise proposes smaller texts, and our judge accepts those that keep the symptom.

use std::time::{Duration, Instant};

use camino::{Utf8Path, Utf8PathBuf};
use itertools::Itertools;

use super::guards::{Chosen, choose_judge};
use super::inline::hoist_includes;
use super::judge::{Judge, keep_if_smallest, size_of_text};
use super::outputs::claim_reduction;
use super::program::{MAIN_FILE, Reproducer};
use super::script::Commands;
use super::workbench::Workbench;
use crate::exec::{Launch, Status, run_one};
use crate::model::text::{count, shell_line};
use crate::model::{Ending, Error, Event, OrUnfit, Result};
use crate::os::cores;
use crate::os::files::{
    children, create_folder, find_program, own_program, write, write_json, write_program,
};
use crate::workdir::output::OutputFolder;
use crate::workdir::{remove, scratch_folder};

/// Which of C-Vise's passes run, and in what order. Its own list spends most of its time on names.
const PASSES: &str = include_str!("passes.json");
const CANDIDATE: &str = "candidate.cpp";

pub struct Reduction {
    pub test: String,
    pub file: Utf8PathBuf,
    pub lines_before: usize,
    pub lines: usize,
    pub text: String,
    pub seconds: f64,
    /// False if the time ran out first.
    pub is_finished: bool,
    /// The plain call of hipcc that builds it.
    pub command: String,
    pub notes: Vec<String>,
}

fn lines_in(text: &str) -> usize {
    text.lines().filter(|line| !line.trim().is_empty()).count()
}

/// Goes on from the smallest text so far. The result is written in `output`, or else in the work folder.
pub fn reduce(
    bench: &Workbench,
    output: Option<OutputFolder>,
    most_seconds: Option<f64>,
    jobs: Option<usize>,
) -> Result<Reduction> {
    let began = Instant::now();
    let Some(cvise) = find_program("cvise") else {
        return Err(Error::unfit("`reduce` needs C-Vise, which is not on PATH")
            .hint("install the package cvise"));
    };
    let origin = &bench.origin;
    let output = match output {
        Some(output) => output,
        None => claim_reduction(&bench.folder.join("reduced"), &origin.workspace.home.work)?,
    };
    let folder = bench.folder.join("reducing");
    remove(&folder)?;
    let Chosen { judge, mut notes } = choose_judge(bench, &bench.smallest()?, &folder)?;
    let seconds_left = most_seconds.map_or(f64::MAX, |most| most - began.elapsed().as_secs_f64());
    let jobs = jobs.unwrap_or_else(cores);
    let is_finished = run_reducer(bench, &cvise, &judge, &folder, seconds_left, jobs)?;
    remove(&folder)?;
    remove(&bench.tools.good.scratch)?;

    let mut reduced = without_needless_includes(bench, bench.smallest()?)?;
    keep_if_smallest(&bench.accepted_folder(), &reduced.text)?;
    notes.extend(reduced.remove_secrets()?);
    output.write(|draft| reduced.put_in(draft))?;
    if !reduced.others.is_empty() {
        notes.push(format!(
            "its {} could not be joined to it, and lie beside it whole",
            count(reduced.others.len(), "other unit")
        ));
    }
    let commands = Commands {
        reproducer: &reduced,
        symptom: &bench.symptom,
        arch: origin.bad.configuration.arch_name(),
    };
    Ok(Reduction {
        test: origin.test.name.clone(),
        file: output.folder().join(MAIN_FILE),
        lines_before: lines_in(&bench.original.text),
        lines: lines_in(&reduced.text),
        text: reduced.text.clone(),
        seconds: began.elapsed().as_secs_f64(),
        is_finished,
        command: commands.hipcc_line(),
        notes,
    })
}

/// Says whether the reducer came to its end before the time did.
fn run_reducer(
    bench: &Workbench,
    cvise: &Utf8Path,
    judge: &Judge,
    folder: &Utf8Path,
    seconds: f64,
    jobs: usize,
) -> Result<bool> {
    let judge_file = folder.join("judge.json");
    // The judge runs with the user's commands as they are, so this private file keeps them so.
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
    let report = std::thread::scope(|scope| {
        let reducer = scope.spawn(|| run_one(&launch));
        tell_progress(bench, || reducer.is_finished());
        reducer
            .join()
            .unwrap_or_else(|_| Err(Error::unfit("the reducer's thread stopped")))
    });
    let report = report
        .map_err(|error| error.hint("`gpubisect reduce` goes on from the smallest text so far"))?;
    match report.status {
        Status::Ended(Ending::Exit(0)) => Ok(true),
        Status::Ended(Ending::Timeout) => Ok(false),
        _ => Err(Error::unfit("C-Vise failed").detail(report.log.lines().tail(12).join("\n"))),
    }
}

/// The reducer joins and splits lines as it goes, so progress is told as a share of the characters.
fn tell_progress(bench: &Workbench, is_over: impl Fn() -> bool) {
    let whole = size_of_text(&bench.original.text).max(1);
    while !is_over() {
        let smallest = children(&bench.accepted_folder())
            .into_iter()
            .find_map(|file| std::fs::read_to_string(file).ok());
        let left = (100 * smallest.map_or(whole, |text| size_of_text(&text))).div_ceil(whole);
        (bench.origin.workspace.events)(Event::Progress(format!(
            "reducing: {left}% of the text is left"
        )));
        std::thread::sleep(Duration::from_millis(250));
    }
}

/// The precompiled `#include`s were out of the reducer's reach, so each is tried here.
fn without_needless_includes(bench: &Workbench, mut reproducer: Reproducer) -> Result<Reproducer> {
    let preamble = hoist_includes(&reproducer.text).preamble;
    for include in preamble.lines().rev() {
        let shorter =
            reproducer.with_text(reproducer.text.replacen(&format!("{include}\n"), "", 1));
        if bench.tells_apart(&shorter)? {
            reproducer = shorter;
        }
    }
    Ok(reproducer)
}
