//! The first stage, over the installs and commits between the ends that the user named.

use std::rc::Rc;

use super::grid::Grid;
use super::stage::{Dimension, Stage, Standing};
use super::{Bisector, manual};
use crate::evaluate::BUILD_TEST;
use crate::model::{Error, Outcome, Result, Selection, Test, Verdict, is_placeholder};
use crate::search::{Answer, Candidate, Space};
use crate::suite::{check_selection, select};

impl Bisector<'_> {
    /// Makes the findings. Says whether every test's search has ended.
    pub(super) fn run_first_stage(&mut self) -> Result<bool> {
        if self.record.tests.is_empty() {
            self.record.tests = self.resolve_tests()?;
        }
        let mut saves_good_end = self.may_save_good_end();
        loop {
            let grid = self.grid.clone();
            let mut stage =
                self.stage(&*grid, grid.space.ends(), self.record.tests.clone(), None)?;
            self.apply_marks(&mut stage);
            let standings = self.settle(&mut stage, &|search| match &grid.space {
                Space::Single(route) if saves_good_end => search.newer_half_first(route),
                space => search.search_space(space),
            })?;
            let next = standings.iter().find_map(Standing::plan);
            if self.record.request.is_manual()
                && let Some(plan) = next
            {
                if self.present(plan.probes[0].at)? {
                    return Ok(false);
                }
                continue;
            }
            let is_done = next.is_none();
            let answers = || standings.iter().flat_map(settled_answers);
            if !answers().any(|answer| answer.verdict.blames()) {
                self.check_ends(&stage)?;
                self.check_kernels(&stage)?;
            }
            if self.follow_moved_kernels(
                &stage,
                &standings.iter().map(settled_answers).collect::<Vec<_>>(),
            ) {
                continue;
            }
            if is_done && answers().all(|answer| answer.verdict == Verdict::NotReproduced) {
                // Only the good end can tell whether the two were named the wrong way round.
                if std::mem::take(&mut saves_good_end) || self.try_spare_end()? {
                    continue;
                }
            }
            self.write_findings(&stage, standings);
            return Ok(is_done);
        }
    }

    /// Whether the good end can wait until it is needed. Where both ends are built at once, that gains no time.
    fn may_save_good_end(&self) -> bool {
        let request = &self.record.request;
        let hunts_failure =
            request.goal.metric().is_none() && !request.ends.find_fix && !request.is_manual();
        hunts_failure && self.builds_by_turns(&self.grid.configuration(self.grid.space.ends().1))
    }

    /// Moves the bad end to another install that `--bad` matches, if there is one.
    fn try_spare_end(&mut self) -> Result<bool> {
        let ends = &mut self.record.request.ends;
        if ends.spare_bad.is_empty() {
            return Ok(false);
        }
        let spare = ends.spare_bad.remove(0);
        self.engine.workspace.note(format!(
            "nothing fails at the bad end, so trying ROCm {spare}, which --bad matches too"
        ));
        ends.installs.truncate(
            ends.installs
                .iter()
                .position(|name| *name == spare)
                .unwrap_or(0)
                + 1,
        );
        let base = self.grid.configuration(self.grid.space.ends().0);
        self.grid = Rc::new(Grid::new(&self.engine, ends, &[], base)?);
        Ok(true)
    }

    /// The end at which the tests pass, and the one at which they fail.
    pub(super) fn healthy_and_sick_ends(&self) -> (Candidate, Candidate) {
        let (old, new) = self.grid.space.ends();
        self.policy().healthy_and_sick(old, new)
    }

    fn resolve_tests(&mut self) -> Result<Vec<String>> {
        if self.record.request.is_manual() {
            return Ok(vec![manual::TEST.to_string()]);
        }
        let selection = self.record.request.selection.clone();
        let suite = &self.engine.workspace.project.suite;
        let mut tests = suite.tests.clone();
        if !suite.discover.is_empty() {
            tests = self.discover_at_ends(&selection)?;
        }
        let names: Vec<String> = select(tests, &selection)
            .into_iter()
            .map(|test| test.name)
            .collect();
        let choices = [names, selection.names, vec![BUILD_TEST.to_string()]];
        Ok(choices
            .into_iter()
            .find(|names| !names.is_empty())
            .unwrap_or_default())
    }

    /// The tests of the sick end, and those of the healthy end too where the first may lack one that matters.
    fn discover_at_ends(&mut self, selection: &Selection) -> Result<Vec<Test>> {
        let (healthy, sick) = self.healthy_and_sick_ends();
        let ends = [sick, healthy].map(|end| self.grid.configuration(end));
        if self.may_save_good_end() {
            let tests = self.engine.discover(&ends[..1])?;
            let is_listed =
                !tests.is_empty() && tests.iter().all(|test| !is_placeholder(&test.name));
            let is_whole = is_listed && self.engine.evaluator.has_whole_build(&ends[0]);
            if is_whole && check_selection(&tests, selection).is_ok() {
                return Ok(tests);
            }
        }
        self.engine.check_discovered(&ends, selection)
    }

    /// An end that gives only `error` means that the machine or the install is unfit.
    fn check_ends(&self, stage: &Stage) -> Result<()> {
        for end in <[Candidate; 2]>::from(self.healthy_and_sick_ends()) {
            let attempts = || {
                stage
                    .evidence
                    .by_test
                    .values()
                    .flat_map(|evidence| evidence.at(end))
            };
            if attempts().any(|attempt| attempt.outcome.is_real()) {
                continue;
            }
            if let Some(error) = attempts()
                .filter(|attempt| attempt.outcome == Outcome::Error)
                .min_by_key(|attempt| attempt.id)
            {
                let name = self.grid.describe(end);
                return Err(Error::unfit(format!(
                    "{name} gives only errors, so nothing can be concluded"
                ))
                .detail(error.signature().unwrap_or(""))
                .hint(format!("`gpubisect show {}` has the log", error.id)));
            }
        }
        Ok(())
    }
}

fn settled_answers(standing: &Standing<Vec<Answer>>) -> &[Answer] {
    if let Standing::Settled(answers, _) = standing {
        answers
    } else {
        &[]
    }
}
