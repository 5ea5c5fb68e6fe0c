//! Chooses the checks by which the reducer's candidates are judged.
//!
//! Two checks see the symptom and its absence, and others that its cause is the same. For a wrong result there
//! are *guards* too: checks that keep the program from drifting into undefined behaviour, which would give a
//! wrong result of its own.

use camino::Utf8Path;

use super::check::Check;
use super::inline::{Split, hoist_includes};
use super::judge::Judge;
use super::program::{Reproducer, only_parses};
use super::symptom::Symptom;
use super::workbench::Workbench;
use crate::model::{Ending, Error, Kind, Result};
use crate::why::SANITIZER;

/// Under these and the sanitizer, a program that has drifted into undefined behaviour is refused, traps, or
/// behaves otherwise.
const AGAINST_DRIFT: [&str; 5] = [
    "-Werror=uninitialized",
    "-Werror=return-type",
    "-Werror=array-bounds",
    "-Werror=format",
    "-ftrivial-auto-var-init=pattern",
];
const UNSEEN_BY_GUARDS: &str = "the guards cannot see undefined behaviour in device code, races, aliasing, or \
                                reads past the end of allocated memory, so read the result before you send it";

pub struct Chosen {
    pub judge: Judge,
    /// What the user must know of the guards.
    pub notes: Vec<String>,
}

/// The quickest checks that `start` passes. What they precompile goes into `folder`.
pub fn choose_judge(bench: &Workbench, start: &Reproducer, folder: &Utf8Path) -> Result<Chosen> {
    let mut splits = Vec::new();
    if start.is_plain_source() {
        splits.push(hoist_includes(&start.text));
    }
    // A macro in front of an `#include` may matter to it, and then nothing can be precompiled.
    splits.push(Split {
        preamble: String::new(),
        body: start.text.clone(),
    });
    for Split { preamble, body } in splits {
        let chooser = Chooser {
            bench,
            reproducer: start.with_text(body),
            preamble,
            folder,
        };
        if let Some(chosen) = chooser.choose()? {
            return Ok(chosen);
        }
    }
    Err(
        Error::unfit("the reproducer no longer tells the two releases apart")
            .hint("if an install has changed, begin again with `gpubisect start`"),
    )
}

struct Chooser<'c, 'a> {
    bench: &'c Workbench<'a>,
    /// Its text lacks the preamble.
    reproducer: Reproducer,
    preamble: String,
    folder: &'c Utf8Path,
}

impl Chooser<'_, '_> {
    fn choose(self) -> Result<Option<Chosen>> {
        let Some(showing) = self.first_holding(self.ways_to_show())? else {
            return Ok(None);
        };
        // Where the bad toolchain fails already in parsing, it is enough that the good one parses.
        let stage: &[&str] = if only_parses(&showing.flags) {
            &["-fsyntax-only"]
        } else {
            &[]
        };
        let Some(clean) = self.first_holding(vec![Check::clean(&self.bench.tools.good, stage)])?
        else {
            return Ok(None);
        };
        let mut same_cause = self.bench.same_cause()?.clone();
        for check in same_cause.checks_mut() {
            check.prepare(&self.reproducer, &self.preamble, self.folder)?;
        }
        if !same_cause.holds(&self.reproducer, &self.bench.symptom)? {
            return Ok(None);
        }
        let mut notes = same_cause.notes.clone();
        let mut checks = vec![showing, clean.clone()];
        if self.reproducer.run.is_some() {
            notes.push(UNSEEN_BY_GUARDS.into());
        }
        if self.reproducer.run.is_some() && self.reproducer.is_plain_source() {
            // Most candidates do not even parse, and that is the quickest thing to find out.
            let parses = Check::clean(
                &self.bench.tools.bad,
                &["-fsyntax-only", "--cuda-host-only"],
            );
            checks.splice(..0, self.first_holding(vec![parses])?);
            match self.first_holding(self.guards())? {
                Some(guard) => checks.push(guard),
                None => notes
                    .push("the original fails under the sanitizer, so that could not guard against undefined behaviour".into()),
            }
        }
        // Many candidates never end, so each gets only a few times what the original takes.
        let built = clean.build(&self.reproducer)?;
        let run_seconds = clean.run(&built, &self.reproducer, |_| true)?.seconds;
        for check in checks.iter_mut().chain(same_cause.checks_mut()) {
            let tools = &mut check.tools;
            tools.run.timeout = tools.run.timeout.min(2.0 + 10.0 * run_seconds);
            if self.compile_hangs() {
                tools.compile.timeout = tools.compile.timeout.min(2.0 + 10.0 * built.seen.seconds);
            }
        }
        let judge = Judge {
            reproducer: self.reproducer,
            symptom: self.bench.symptom.clone(),
            checks,
            same_cause,
            kept_texts: Vec::new(),
            preamble: self.preamble,
            accepted: self.bench.accepted_folder(),
        };
        Ok(Some(Chosen { judge, notes }))
    }

    fn first_holding(&self, choices: Vec<Check>) -> Result<Option<Check>> {
        for mut check in choices {
            check.prepare(&self.reproducer, &self.preamble, self.folder)?;
            if check.holds(&self.reproducer, &self.bench.symptom)? {
                return Ok(Some(check));
            }
        }
        Ok(None)
    }

    fn compile_hangs(&self) -> bool {
        matches!(&self.bench.symptom, Symptom::BuildFailure(failing) if failing.ending == Ending::Timeout)
    }

    /// Whether the symptom is in the compile of one source, so that half of that compile may show it.
    fn shows_in_compile(&self) -> bool {
        matches!(self.bench.symptom, Symptom::BuildFailure(_))
            && self.reproducer.is_plain_source()
            && self.reproducer.linking.is_none()
    }

    /// Whether the symptom may be an error of the compiler's front end, which parsing alone shows.
    fn may_show_in_parsing(&self) -> bool {
        self.shows_in_compile()
            && !self.compile_hangs()
            && self.bench.origin.finding.kind == Some(Kind::BuildError)
    }

    /// The ways to see the symptom under the bad toolchain, the quickest first.
    fn ways_to_show(&self) -> Vec<Check> {
        let mut ways: Vec<&[&str]> = Vec::new();
        if self.may_show_in_parsing() {
            ways.push(&["-fsyntax-only", "--cuda-host-only"]);
            ways.push(&["-fsyntax-only", "--cuda-device-only"]);
        }
        if self.shows_in_compile() {
            ways.push(&["--cuda-device-only"]);
            ways.push(&["--cuda-host-only"]);
        }
        ways.push(&[]);
        ways.iter().map(|flags| self.bench.showing(flags)).collect()
    }

    /// The guards to try, of which the first that the original passes is used. Most faults go at -O0, and some occur only there.
    fn guards(&self) -> Vec<Check> {
        let tools = &self.bench.tools;
        let strict = |level| [&[level], &AGAINST_DRIFT[..], &SANITIZER].concat();
        vec![
            Check::clean(&tools.bad, &strict("-O0")),
            Check::clean(&tools.good, &strict("-O0")),
            Check::clean(&tools.bad, &strict("-O2")),
            Check::clean(&tools.good, &strict("-O2")),
        ]
    }
}
