//! The stage that finds a way out for today: the fewest variables that cure the bad end, and the good release's
//! library where that cures it when it is preloaded.

use itertools::Itertools;

use super::asking::{Likeness, cause_between, likeness};
use super::stop::{Staged, Stop};
use super::subject::Subject;
use crate::bisect::{MadeBy, Prober};
use crate::evaluate::Order;
use crate::model::stats::median;
use crate::model::text::count;
use crate::model::{
    Cause, Configuration, Details, Found, Outcome, PRELOAD, Platform, RunRules, Step, Verdict,
};
use crate::search::Demand;

/// Nothing reads this variable, so setting it must change nothing.
const CONTROL: &str = "GPUBISECT_CONTROL";
/// The cost of a cure is that of the median of at least so many runs.
const TIMED_RUNS: usize = 5;
/// A flaky failure may only have been made rarer by variables that slow its test down by this factor.
const HIDES_A_RACE: f64 = 1.25;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Variable {
    pub name: String,
    pub value: String,
    pub component: Option<String>,
    pub source: Option<String>,
}

/// What may cure the subject's bad end.
pub struct Remedies {
    /// The likeliest come first, and those of one component are together.
    pub variables: Vec<Variable>,
    /// The value of `LD_PRELOAD` that brings in the good release's version of the guilty library.
    pub library: Option<String>,
}

fn with_variables(end: &Configuration, variables: &[Variable]) -> Configuration {
    let pair = |variable: &Variable| (variable.name.clone(), variable.value.clone());
    Configuration {
        run_rules: RunRules {
            variables: variables.iter().map(pair).collect(),
            ..RunRules::default()
        },
        ..end.clone()
    }
}

fn single(name: &str, value: &str) -> [Variable; 1] {
    [Variable {
        name: name.into(),
        value: value.into(),
        ..Variable::default()
    }]
}

/// One end with only the variable that nothing reads.
fn control(end: &Configuration) -> Configuration {
    with_variables(end, &single(CONTROL, "1"))
}

struct CureSearch<'t, 'p> {
    prober: &'t mut Prober<'p>,
    subject: &'t Subject,
}

impl CureSearch<'_, '_> {
    fn likeness_with(&mut self, variables: &[Variable]) -> Staged<Likeness> {
        let configuration = with_variables(self.subject.bad(), variables);
        likeness(self.prober, self.subject, configuration)
    }

    fn cures(&mut self, variables: &[Variable]) -> Staged<bool> {
        Ok(self.likeness_with(variables)? == Likeness::Good)
    }

    /// A group that cures. It is looked for in smaller groups where one variable may have hidden another's cure: by
    /// breaking the test in a new way, or by making it slower.
    fn curing_group(&mut self, group: &[Variable]) -> Staged<Option<Vec<Variable>>> {
        match self.likeness_with(group)? {
            Likeness::Good => return Ok(Some(group.to_vec())),
            Likeness::Bad if self.subject.finding.metric.is_none() => return Ok(None),
            _ if group.len() == 1 => return Ok(None),
            _ => {}
        }
        let mut parts = group
            .chunk_by(|a, b| a.component == b.component)
            .collect_vec();
        if parts.len() == 1 {
            parts = group.chunks(1).collect();
        }
        for part in parts {
            if let Some(found) = self.curing_group(part)? {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// The fewest of `group` that cure together with `kept`, given that all of it does.
    fn fewest(&mut self, kept: &[Variable], group: &[Variable]) -> Staged<Vec<Variable>> {
        if group.len() == 1 {
            return Ok(group.to_vec());
        }
        let (first, second) = group.split_at(group.len() / 2);
        for half in [first, second] {
            if self.cures(&[kept, half].concat())? {
                return self.fewest(kept, half);
            }
        }
        let of_first = self.fewest(&[kept, second].concat(), first)?;
        let of_second = self.fewest(&[kept, &of_first].concat(), second)?;
        Ok([of_first, of_second].concat())
    }

    /// The times of this bisection's passes in a configuration, and the number of all its runs there.
    fn stored_times(&self, configuration: &Configuration) -> Staged<(Vec<f64>, usize)> {
        let wanted = configuration.on_any_platform();
        let mut runs = self
            .prober
            .lab
            .stored(&self.subject.test, MadeBy::ThisBisection)?;
        runs.retain(|run| run.configuration.on_any_platform() == wanted);
        let passes = runs.iter().filter(|run| run.outcome == Outcome::Pass);
        Ok((passes.filter_map(|run| run.seconds).collect(), runs.len()))
    }

    /// How many times as long the test takes when it is cured as it does at the good end. `None` on the emulator.
    fn slowdown(&mut self, cured: &Configuration) -> Staged<Option<f64>> {
        if self.subject.finding.platform == Some(Platform::Emulator) {
            return Ok(None);
        }
        let good = control(self.subject.good());
        for wanted in 1..=TIMED_RUNS {
            for configuration in [&good, cured] {
                let (_, runs) = self.stored_times(configuration)?;
                if runs >= wanted {
                    continue;
                }
                let lab = &mut *self.prober.lab;
                let budget = lab.budget_left();
                if !budget.allows_runs()
                    || !(lab.is_built_clean(configuration, &self.subject.test)
                        || budget.allows_a_build())
                {
                    return Err(Stop::OutOfBudget);
                }
                lab.evaluate(vec![Order {
                    demand: Demand::Clean,
                    isolates_runs: true,
                    ..Order::single(configuration.clone(), &self.subject.test)
                }])?;
            }
        }
        let (cured_times, _) = self.stored_times(cured)?;
        let (good_times, _) = self.stored_times(&good)?;
        let ratio = median(&cured_times) / median(&good_times);
        Ok(ratio.is_finite().then_some(ratio))
    }

    /// The cause that names some variables as the cure, once the ledger has tested them against the control.
    fn tested(&mut self, variables: &[Variable]) -> Staged<Cause> {
        let bad = self.subject.bad();
        let cured = with_variables(bad, variables);
        let slowdown = self.slowdown(&cured)?;
        let names = cured.run_rules.assignments();
        let mut sides = [cured, control(bad)];
        if self.subject.finding.is_fix() {
            sides.reverse();
        }
        let details = Details::Setting { slowdown };
        cause_between(
            self.prober,
            self.subject,
            sides,
            |answer| answer,
            details,
            names,
        )
    }

    /// Why variables that make the test pass may only hide a race, if they may.
    fn doubt_about(&mut self, variables: &[Variable]) -> Staged<Option<String>> {
        let subject = self.subject;
        if subject.finding.metric.is_some() {
            return Ok(None);
        }
        if likeness(self.prober, subject, subject.bad().recording_launches())? == Likeness::Good {
            return Ok(Some("so does waiting for each launch".into()));
        }
        let row = subject.finding.failing_row();
        let is_flaky = row.is_some_and(|row| row.failures < row.runs);
        if !is_flaky {
            return Ok(None);
        }
        let slowdown = self.slowdown(&with_variables(subject.bad(), variables))?;
        let too_slow = slowdown.filter(|&ratio| ratio >= HIDES_A_RACE);
        Ok(too_slow.map(|ratio| {
            format!("the failure is flaky, and the test then takes {ratio:.1} times as long")
        }))
    }

    /// Looks for a cure among some variables, and narrows it to the fewest.
    fn cause_among(&mut self, variables: &[Variable]) -> Staged<Cause> {
        let Some(group) = self.curing_group(variables)? else {
            let tried = count(variables.len(), "variable");
            let note =
                format!("{tried} did not cure it when set together; `settings:` adds others");
            return Ok(Cause::new(Step::Setting, Found::NotThere).noting(note));
        };
        let cure = self.fewest(&[], &group)?;
        if let Some(doubt) = self.doubt_about(&cure)? {
            let line = with_variables(self.subject.bad(), &cure).run_rules;
            let why = format!("{line} makes it pass, but {doubt}, so this may only hide a race");
            return Ok(Cause::undone(Step::Setting, why));
        }
        let mut cause = self.tested(&cure)?;
        for Variable { name, source, .. } in &cure {
            cause.notes.extend(
                source
                    .as_ref()
                    .map(|source| format!("for {name}, see {source}")),
            );
        }
        Ok(cause)
    }
}

/// A cause for the variables, and then one for the library if that cures.
pub fn search_settings(
    prober: &mut Prober,
    subject: &Subject,
    remedies: &Remedies,
) -> Staged<Vec<Cause>> {
    if likeness(prober, subject, control(subject.bad()))? != Likeness::Bad {
        return Err(Stop::Impossible(
            "a variable that nothing reads changes what the test does, so no cure can be believed"
                .into(),
        ));
    }
    let mut search = CureSearch { prober, subject };
    let mut causes = vec![search.cause_among(&remedies.variables)?];
    if let Some(library) = &remedies.library {
        let preloading = single(PRELOAD, library);
        if search.cures(&preloading)? {
            let cause = search.tested(&preloading)?;
            if cause.verdict() == Verdict::Culprit {
                causes.push(cause);
            }
        }
    }
    Ok(causes)
}
