//! Runs a release's llvm-reduce, which proposes smaller IR to our judge.
//!
//! It runs in that release's sandbox, from which the other release is out of reach. So its test only asks
//! this process, through two named pipes.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};

use camino::Utf8Path;
use rustix::fs::{CWD, Mode, mkfifoat};

use super::judge::{Judge, has_finished};
use super::tools::{Tools, run_in};
use crate::exec::Launch;
use crate::model::text::shell_line;
use crate::model::{Error, OrUnfit, Result};
use crate::os::files::{write, write_program};

/// This is given the path of llvm-reduce. Its candidates must lie where this process can read them.
const REDUCE: &str = r#"TMPDIR=$PWD exec "$1" --test="$PWD/judge" --in-place candidate.ll"#;

/// Makes a named pipe. It is opened for both directions, so that neither end waits for the other to open it.
fn named_pipe(path: &Utf8Path) -> Result<File> {
    let made = mkfifoat(CWD, path.as_std_path(), Mode::RUSR | Mode::WUSR);
    made.map_err(std::io::Error::from)
        .or_unfit("create", path)?;
    File::options()
        .read(true)
        .write(true)
        .open(path)
        .or_unfit("open", path)
}

/// Reads a path from each line of `questions`, and answers with an exit status, until it reads an empty line. After
/// an error of the judge, it refuses every later candidate.
fn answer(judge: &Judge, questions: &File, mut answers: &File, folder: &Utf8Path) -> Result<()> {
    let mut judged = Ok(true);
    for path in BufReader::new(questions)
        .lines()
        .map_while(|line| line.ok().filter(|path| !path.is_empty()))
    {
        judged = judged.and_then(|_| judge.accepts(&folder.join(path)));
        let status = i32::from(!matches!(judged, Ok(true)));
        answers
            .write_all(format!("{status}\n").as_bytes())
            .or_unfit("write in", folder)?;
    }
    judged.map(drop)
}

/// Says whether the reducer came to its end before the time did. `tools` are those of the older release, whose
/// IR both can read.
pub fn run_llvm_reduce(
    tools: &Tools,
    judge: &Judge,
    folder: &Utf8Path,
    seconds: f64,
) -> Result<bool> {
    let launch = Launch {
        arguments: vec![tools.llvm_program("llvm-reduce")?],
        timeout: seconds,
        ..tools.compile.clone()
    };
    write(&folder.join("candidate.ll"), &judge.reproducer.text)?;
    let test = format!(
        "#!/bin/sh\ncd {} || exit\necho \"$1\" >questions\nread -r status <answers\nexit \"$status\"\n",
        shell_line([folder])
    );
    write_program(&folder.join("judge"), &test)?;
    let questions = named_pipe(&folder.join("questions"))?;
    let answers = named_pipe(&folder.join("answers"))?;
    let report = std::thread::scope(|scope| {
        let reducer = scope.spawn(|| {
            let report = run_in(&launch, folder, REDUCE, &[]);
            (&questions).write_all(b"\n").or_unfit("write in", folder)?;
            report
        });
        answer(judge, &questions, &answers, folder)?;
        reducer
            .join()
            .unwrap_or_else(|_| Err(Error::unfit("the reducer's thread stopped")))
    })?;
    has_finished("llvm-reduce", &report)
}
