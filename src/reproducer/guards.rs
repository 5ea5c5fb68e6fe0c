//! Chooses the checks by which the reducer's candidates are judged.
//!
//! Two checks see the symptom and its absence. For a wrong result there are *guards* too: checks that
//! keep the program from drifting into undefined behaviour, which would give a wrong result of its own.

use camino::Utf8Path;
use itertools::Itertools;

use super::check::Check;
use super::inline::{Split, hoist_includes};
use super::judge::Judge;
use super::program::Reproducer;
use super::symptom::Symptom;
use super::workbench::Workbench;
use crate::model::{Error, Kind, Result, Step};
use crate::why::SANITIZER;

/// Under these and the sanitizer, a program that has drifted into undefined behaviour is refused, traps, or behaves otherwise.
const AGAINST_DRIFT: [&str; 6] = [
    "-O0",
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
    // A macro in front of an `#include` may matter to it, and then nothing can be precompiled.
    let unsplit = Split {
        preamble: String::new(),
        body: start.text.clone(),
    };
    for Split { preamble, body } in [hoist_includes(&start.text), unsplit] {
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

struct Guard {
    /// The first of these that the original passes is used.
    choices: Vec<Check>,
    /// What to say if it passes none.
    note_if_unusable: &'static str,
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
        let Some(showing) = self.first_passing(self.ways_to_show())? else {
            return Ok(None);
        };
        let Some(clean) = self.first_passing(self.ways_to_be_clean())? else {
            return Ok(None);
        };
        let mut checks = vec![showing, clean];
        let mut notes = Vec::new();
        if self.reproducer.arguments.is_some() {
            // Most candidates do not even parse, and that is the quickest thing to find out.
            let parses = Check::clean(
                &self.bench.tools.bad,
                &["-fsyntax-only", "--cuda-host-only"],
            );
            checks.splice(..0, self.first_passing(vec![parses])?);
            for guard in self.guards() {
                match self.first_passing(guard.choices)? {
                    Some(check) => checks.push(check),
                    None => notes.push(guard.note_if_unusable.to_string()),
                }
            }
            self.limit_run_times(&mut checks)?;
            notes.push(UNSEEN_BY_GUARDS.into());
        }
        let judge = Judge {
            reproducer: self.reproducer,
            symptom: self.bench.symptom.clone(),
            checks,
            preamble: self.preamble,
            accepted: self.bench.accepted_folder(),
        };
        Ok(Some(Chosen { judge, notes }))
    }

    fn first_passing(&self, choices: Vec<Check>) -> Result<Option<Check>> {
        for mut check in choices {
            check.prepare(&self.reproducer, &self.preamble, self.folder)?;
            if self
                .bench
                .passes(std::slice::from_ref(&check), &self.reproducer)?
            {
                return Ok(Some(check));
            }
        }
        Ok(None)
    }

    /// Whether the symptom is an error of the compiler's front end, which parsing alone shows.
    fn is_build_error(&self) -> bool {
        matches!(self.bench.symptom, Symptom::BuildFailure(_))
            && self.bench.origin.finding.kind == Some(Kind::BuildError)
    }

    /// The ways to see the symptom under the bad toolchain, the quickest first.
    fn ways_to_show(&self) -> Vec<Check> {
        let ways: &[&[&str]] = match self.bench.symptom {
            _ if self.is_build_error() => &[
                &["-fsyntax-only", "--cuda-host-only"],
                &["-fsyntax-only", "--cuda-device-only"],
                &[],
            ],
            Symptom::BuildFailure(_) => &[&["--cuda-device-only"], &["--cuda-host-only"], &[]],
            _ => &[&[]],
        };
        ways.iter().map(|flags| self.bench.showing(flags)).collect()
    }

    /// The ways to see that all is well under the good toolchain, the quickest first.
    fn ways_to_be_clean(&self) -> Vec<Check> {
        let good = &self.bench.tools.good;
        let mut ways = Vec::new();
        if self.is_build_error() {
            ways.push(Check::clean(good, &["-fsyntax-only"]));
        }
        ways.push(Check::clean(good, &[]));
        ways
    }

    fn guards(&self) -> Vec<Guard> {
        let tools = &self.bench.tools;
        let strict = [&AGAINST_DRIFT[..], &SANITIZER].concat();
        let mut guards = vec![Guard {
            choices: vec![
                Check::clean(&tools.bad, &strict),
                Check::clean(&tools.good, &strict),
            ],
            note_if_unusable: "the original fails at -O0 under the sanitizer, so that was no guard",
        }];
        let pass = self.bench.origin.finding.cause(Step::Pass);
        if let Some(workaround) = pass.and_then(|cause| cause.pass_details()?.workaround.as_ref()) {
            let flags = workaround.flags.iter().map(String::as_str).collect_vec();
            guards.push(Guard {
                choices: vec![Check::clean(&tools.bad, &flags)],
                note_if_unusable: "the workaround does not cure it outside its project",
            });
        }
        guards
    }

    /// Many candidates never end, so each gets only a few times what the original takes.
    fn limit_run_times(&self, checks: &mut [Check]) -> Result<()> {
        let Some(slowest) = checks.last() else {
            return Ok(());
        };
        let limit = 2.0 + 5.0 * slowest.observe(&self.reproducer, |_| true)?.seconds;
        for check in checks {
            check.tools.run.timeout = check.tools.run.timeout.min(limit);
        }
        Ok(())
    }
}
