//! The experiments by which `why` found a cause, as checks that a smaller reproducer must still pass.

use camino::Utf8Path;
use serde::{Deserialize, Serialize};

use super::check::{Check, all_hold};
use super::passes::GuiltyPass;
use super::program::Reproducer;
use super::symptom::Symptom;
use super::tools::{BothTools, Tools};
use crate::model::{End, Result, Step};
use crate::why::Origin;

/// The checks that a reduced reproducer fails for the same cause. Each was seen to hold of the whole reproducer.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SameCause {
    /// The guilty component or header still carries the change.
    mix: Option<Check>,
    pub workaround: Option<Check>,
    pub pass: Option<GuiltyPass>,
    /// The position among the pass's runs of the one at which the symptom comes or goes.
    pub deciding_run: Option<usize>,
    /// A sentence for the user on each part of the cause that could not be made a check.
    pub notes: Vec<String>,
}

/// A check that the variables which cure the test also cure a reproducer. `None` where none were found.
fn with_curing_variables(origin: &Origin, tools: &Tools) -> Option<Check> {
    let assignments = origin.finding.cause(Step::Setting)?.culprits();
    let mut check = Check::clean(tools, &[]);
    let pairs = assignments.iter().filter_map(|text| text.split_once('='));
    check.variables = pairs
        .map(|(name, value)| (name.into(), value.into()))
        .collect();
    (!check.variables.is_empty()).then_some(check)
}

impl SameCause {
    /// `folder` is the reproducer's own.
    pub fn of(
        origin: &Origin,
        tools: &BothTools,
        reproducer: &Reproducer,
        symptom: &Symptom,
        folder: &Utf8Path,
    ) -> Result<Self> {
        let mut same = Self::default();
        for mix in &origin.mixes {
            let tools = Tools::of(mix.base, &mix.prepared, &origin.test, folder)
                .with_compiler(reproducer.compiler)?;
            let check = match mix.base {
                End::Good => Check::showing(&tools, &[], origin.is_flaky()),
                End::Bad => Check::clean(&tools, &[]),
            };
            if check.holds(reproducer, symptom)? {
                same.mix = Some(check);
                break;
            }
        }
        if same.mix.is_none() && !origin.mixes.is_empty() {
            same.notes.push("the guilty component could not be swapped outside the project, so the cause may be another here".into());
        }
        if let Some(check) = with_curing_variables(origin, &tools.bad)
            && check.holds(reproducer, symptom)?
        {
            same.workaround = Some(check);
        }
        let Some(cause) = origin.finding.cause(Step::Pass) else {
            return Ok(same);
        };
        same.pass = GuiltyPass::of(cause, reproducer, tools, origin.is_flaky())?;
        if let Some(pass) = &same.pass {
            same.deciding_run = pass.deciding_run(&pass.runs(reproducer)?, reproducer, symptom)?;
        }
        let details = cause.pass_details();
        if let Some(workaround) = details.and_then(|details| details.workaround.as_ref()) {
            let mut check = Check::clean(&tools.bad, &[]);
            match &same.pass {
                Some(pass) => check = pass.with_flags(check, workaround.flags.clone()),
                None => check.flags = workaround.flags.clone(),
            }
            if check.holds(reproducer, symptom)? {
                same.workaround = Some(check);
            } else {
                same.notes
                    .push("the workaround does not cure it outside its project".into());
            }
        }
        // Where the guilty pass is the one that fails, the symptom keeps it.
        let fails_in = details.and_then(|details| details.fails_in.as_ref());
        let needs_limit = cause.culprits().iter().any(|name| Some(name) != fails_in);
        if same.deciding_run.is_none() && needs_limit {
            let kept = match symptom {
                Symptom::BuildFailure(failing) if failing.pass.is_some() => {
                    "only the pass that it fails in was kept"
                }
                _ if same.workaround.is_some() => "only the workaround was kept",
                _ => "it may not be the cause here",
            };
            same.notes.push(format!("a plain limit on the compiler's passes does not single out the guilty one, so {kept}"));
        }
        Ok(same)
    }

    /// Every check, so that each can be given what it precompiles.
    pub fn checks_mut(&mut self) -> impl Iterator<Item = &mut Check> {
        let of_pass = self.pass.as_mut().map(|pass| &mut pass.check);
        self.mix
            .iter_mut()
            .chain(&mut self.workaround)
            .chain(of_pass)
    }

    pub fn holds(&self, reproducer: &Reproducer, symptom: &Symptom) -> Result<bool> {
        let checks = Vec::from_iter(self.mix.iter().chain(&self.workaround).cloned());
        if !all_hold(&checks, reproducer, symptom)? {
            return Ok(false);
        }
        let Some((pass, position)) = self.pass.as_ref().zip(self.deciding_run) else {
            return Ok(true);
        };
        match pass.runs(reproducer)?.get(position) {
            Some(run) => pass.is_decided_at(run, reproducer, symptom),
            None => Ok(false),
        }
    }
}
