//! `reduce`: a reducer proposes smaller texts, and our judge accepts those that keep the symptom and its cause.

use std::time::{Duration, Instant};

use camino::{Utf8Path, Utf8PathBuf};

use super::check::all_hold;
use super::conditionals::OnRelease;
use super::cvise::run_cvise;
use super::guards::{Chosen, choose_judge};
use super::inline::hoist_includes;
use super::judge::{Judge, keep_if_smallest, size_of_text};
use super::llvm_reduce::run_llvm_reduce;
use super::lowered::{lowered_judge, reduced_ir};
use super::narrowing::needed;
use super::outputs::claim_reduction;
use super::program::{Compiler, IR_FILE, Reproducer};
use super::script::Commands;
use super::symptom::Symptom;
use super::workbench::Workbench;
use crate::model::text::count;
use crate::model::{Error, Event, Result};
use crate::os::cores;
use crate::os::files::{children, find_program};
use crate::secrets;
use crate::workdir::output::OutputFolder;
use crate::workdir::remove;

const KEPT_CONDITIONALS: &str = "it needs its conditionals on the release, so those were left whole; see that \
                                 they are not the cause themselves";

const NO_TIME_TO_REDUCE: &str =
    "the checks before and after reducing took all the time; give a longer --max-time";

pub struct Reduction {
    pub test: String,
    pub file: Utf8PathBuf,
    pub lines_before: usize,
    pub lines: usize,
    /// How much of the text is left, leaving its spacing aside.
    pub percent_left: usize,
    pub text: String,
    pub seconds: f64,
    /// False if the time ran out first.
    pub is_finished: bool,
    /// The plain call of the compiler that builds it.
    pub command: String,
    pub notes: Vec<String>,
}

fn lines_in(text: &str) -> usize {
    text.lines().filter(|line| !line.trim().is_empty()).count()
}

fn percent_of(whole: &str, part: &str) -> usize {
    (100 * size_of_text(part)).div_ceil(size_of_text(whole).max(1))
}

/// How long a reduction may take, with all its checks.
pub struct TimeLimit {
    /// When the command began, since making the reproducer takes time too.
    pub began: Instant,
    pub most_seconds: Option<f64>,
}

/// Goes on from the smallest text so far. The result is written in `output`, or else in the work folder.
pub fn reduce(
    bench: &Workbench,
    output: Option<OutputFolder>,
    limit: TimeLimit,
    jobs: Option<usize>,
) -> Result<Reduction> {
    let origin = &bench.origin;
    // A reducer would take out the very work that is timed, as long as noise let it.
    if matches!(bench.symptom, Symptom::Slowdown { .. }) {
        return Err(Error::input("a measured time is too noisy to reduce a program by")
            .hint("`gpubisect report --bundle DIR` takes it as it is; or bisect a kernel's resource, such as --metric spills"));
    }
    let output = match output {
        Some(output) => output,
        None => claim_reduction(&bench.folder.join("reduced"), &origin.workspace.home.work)?,
    };
    let mut reducer = Reducer {
        bench,
        folder: bench.folder.join("reducing"),
        limit,
        seconds_for_last_checks: 0.0,
        jobs: jobs.unwrap_or_else(cores),
        notes: Vec::new(),
    };
    remove(&reducer.folder)?;
    let mut is_finished = match bench.original.compiler {
        Compiler::Hipcc => reducer.reduce_source(),
        Compiler::Clang | Compiler::Llc | Compiler::Opt => reducer.reduce_ir(),
    }?;
    remove(&reducer.folder)?;

    let mut reduced = bench.smallest()?;
    if is_finished {
        is_finished = reducer.drop_needless_includes(&mut reduced)?;
    }
    keep_if_smallest(&bench.accepted_folder(), &reduced.text)?;
    let ir = reduced_ir(bench, &reduced)?;
    remove(&bench.tools.good.scratch)?;
    let mut notes = reducer.notes;
    notes.extend(reduced.remove_secrets()?);
    output.write(|draft| {
        reduced.put_in(draft)?;
        ir.iter()
            .try_for_each(|ir| draft.put(IR_FILE, &*secrets::hide_known(ir)))
    })?;
    if let Some(ir) = &ir {
        let lines = count(lines_in(ir), "line");
        notes.push(format!(
            "{IR_FILE} beside it fails alike in {lines} of IR, and begins with its command"
        ));
    }
    if !reduced.others.is_empty() {
        let units = count(reduced.others.len(), "other unit");
        notes.push(format!("beside it, and not reduced: {units}"));
    }
    let commands = Commands::of(bench, &reduced);
    Ok(Reduction {
        test: origin.test.name.clone(),
        file: output.folder().join(reduced.main_file()),
        lines_before: lines_in(&bench.original.text),
        lines: lines_in(&reduced.text),
        percent_left: percent_of(&bench.original.text, &reduced.text),
        text: reduced.text.clone(),
        seconds: reducer.limit.began.elapsed().as_secs_f64(),
        is_finished,
        command: commands.plain_line(),
        notes,
    })
}

struct Reducer<'r, 'a> {
    bench: &'r Workbench<'a>,
    /// Holds its temporary files.
    folder: Utf8PathBuf,
    limit: TimeLimit,
    /// The result is checked once more, which is taken to last as long as choosing its judges did.
    seconds_for_last_checks: f64,
    jobs: usize,
    notes: Vec<String>,
}

impl Reducer<'_, '_> {
    fn seconds_left(&self) -> f64 {
        let Some(most) = self.limit.most_seconds else {
            return f64::MAX;
        };
        most - self.limit.began.elapsed().as_secs_f64() - self.seconds_for_last_checks
    }

    /// Does a check that is repeated at the end, and sets the time aside for that.
    fn first_check<T>(&mut self, check: impl FnOnce() -> Result<T>) -> Result<T> {
        let began = Instant::now();
        let checked = check()?;
        self.seconds_for_last_checks += began.elapsed().as_secs_f64();
        Ok(checked)
    }

    /// Chooses the judge of the texts that are made from `start`. `None` if the time runs out before a reducer could begin.
    fn judge_of(&mut self, start: &Reproducer) -> Result<Option<Judge>> {
        let bench = self.bench;
        if self.seconds_left() > 0.0 {
            // What the cause needs is found only once, so its time is not set aside.
            bench.same_cause()?;
        }
        if self.seconds_left() > 0.0 {
            let folder = self.folder.clone();
            let Chosen { judge, notes } =
                self.first_check(|| choose_judge(bench, start, &folder))?;
            self.notes.extend(notes);
            if self.seconds_left() > 0.0 {
                return Ok(Some(judge));
            }
        }
        self.notes.push(NO_TIME_TO_REDUCE.into());
        Ok(None)
    }

    /// Runs llvm-reduce on a reproducer that is IR. Says whether it finished in time.
    fn reduce_ir(&mut self) -> Result<bool> {
        let bench = self.bench;
        let Some(judge) = self.judge_of(&bench.smallest()?)? else {
            return Ok(false);
        };
        let older = if bench.origin.finding.is_fix() {
            &bench.tools.bad
        } else {
            &bench.tools.good
        };
        let seconds = self.seconds_left();
        self.with_progress(&judge, |folder| {
            run_llvm_reduce(older, &judge, folder, seconds)
        })
    }

    /// Reduces the IR of a source where that fails alike, and then the source. Says whether it finished in time.
    fn reduce_source(&mut self) -> Result<bool> {
        let bench = self.bench;
        let cvise = find_program("cvise");
        let mut start = bench.smallest()?;
        let lowered = self.first_check(|| lowered_judge(bench, &start))?;
        if let Some(judge) = &lowered
            && self.seconds_left() > 0.0
        {
            // The source is to have its share of the time too.
            let seconds = self.seconds_left() / 2.0;
            let tools = &bench.tools.bad;
            self.with_progress(judge, |folder| {
                run_llvm_reduce(tools, judge, folder, seconds)
            })?;
        }
        let Some(cvise) = cvise else {
            if lowered.is_none() {
                return Err(Error::unfit("`reduce` needs C-Vise, which is not on PATH")
                    .hint("install the package cvise"));
            }
            self.notes
                .push("the source is whole, since C-Vise is not on PATH".into());
            return Ok(true);
        };
        let kept_texts = self.settle_conditionals(&mut start)?;
        let Some(mut judge) = self.judge_of(&start)? else {
            return Ok(false);
        };
        judge.kept_texts = kept_texts;
        self.drop_needless_units(&mut judge)?;
        let seconds = self.seconds_left();
        let jobs = self.jobs;
        self.with_progress(&judge, |folder| {
            run_cvise(&cvise, &judge, folder, seconds, jobs)
        })
    }

    /// Decides the conditionals on the release in one way for both releases. Where the reproducer needs
    /// them, it gives their texts, which must then stay as they are.
    fn settle_conditionals(&mut self, reproducer: &mut Reproducer) -> Result<Vec<String>> {
        if !reproducer.is_plain_source() || self.seconds_left() <= 0.0 {
            return Ok(Vec::new());
        }
        let Some(conditionals) = OnRelease::find(reproducer, &self.bench.tools)? else {
            return Ok(Vec::new());
        };
        for text in conditionals.decided_texts() {
            let decided = reproducer.with_text(text);
            if self.bench.is_faithful(&decided)? {
                keep_if_smallest(&self.bench.accepted_folder(), &decided.text)?;
                *reproducer = decided;
                return Ok(Vec::new());
            }
        }
        self.notes.push(KEPT_CONDITIONALS.into());
        Ok(conditionals.bare_texts())
    }

    /// Takes away the other units that the symptom does not need. The judge has their objects, so each try costs only
    /// the main file's compile and a link.
    fn drop_needless_units(&self, judge: &mut Judge) -> Result<()> {
        let with_only = |files: &[String]| {
            let mut fewer = judge.reproducer.clone();
            fewer.others.retain(|other| files.contains(&other.file));
            fewer
        };
        let files = needed(&judge.reproducer.other_files(), |files| {
            let fewer = with_only(files);
            Ok(self.seconds_left() > 0.0
                && all_hold(&judge.checks, &fewer, &judge.symptom)?
                && judge.same_cause.holds(&fewer, &judge.symptom)?)
        })?;
        judge.reproducer = with_only(&files);
        self.bench.keep_units_of(&judge.reproducer)?;
        keep_if_smallest(
            &judge.accepted,
            &format!("{}{}", judge.preamble, judge.reproducer.text),
        )
    }

    /// The precompiled `#include`s were out of the reducer's reach, so each is tried here. Says whether the time
    /// was enough for all.
    fn drop_needless_includes(&self, reproducer: &mut Reproducer) -> Result<bool> {
        let preamble = hoist_includes(&reproducer.text).preamble;
        for include in preamble.lines().rev() {
            if self.seconds_left() <= 0.0 {
                return Ok(false);
            }
            let text = reproducer.text.replacen(&format!("{include}\n"), "", 1);
            let shorter = reproducer.with_text(text);
            if self.bench.is_faithful(&shorter)? {
                *reproducer = shorter;
            }
        }
        Ok(true)
    }

    /// Gives a reducer a folder, and tells how far it is. It joins and splits lines as it goes, so that is
    /// told as a share of the characters.
    fn with_progress(
        &self,
        judge: &Judge,
        run: impl FnOnce(&Utf8Path) -> Result<bool> + Send,
    ) -> Result<bool> {
        let folder = self.folder.join(judge.reproducer.compiler.name());
        let whole = format!("{}{}", judge.preamble, judge.reproducer.text);
        let ended = std::thread::scope(|scope| {
            let reducer = scope.spawn(|| run(&folder));
            while !reducer.is_finished() {
                let mut accepted = children(&judge.accepted).into_iter();
                let smallest = accepted.find_map(|file| std::fs::read_to_string(file).ok());
                let left = smallest.map_or(100, |text| percent_of(&whole, &text));
                let main_file = judge.reproducer.main_file();
                (self.bench.origin.workspace.events)(Event::Progress(format!(
                    "reducing: {left}% of {main_file} is left"
                )));
                std::thread::sleep(Duration::from_millis(250));
            }
            reducer
                .join()
                .unwrap_or_else(|_| Err(Error::unfit("the reducer's thread stopped")))
        });
        ended
            .map_err(|error| error.hint("`gpubisect reduce` goes on from the smallest text so far"))
    }
}
