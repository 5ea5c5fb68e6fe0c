//! Makes a reproducer from the units and the links that the compiler shim recorded.

use camino::{Utf8Path, Utf8PathBuf};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::check::{BothTools, Check};
use super::inline::Inliner;
use super::options;
use super::program::{Input, OtherUnit, Reproducer};
use super::symptom::Symptom;
use crate::evaluate::Invocation;
use crate::model::{Error, Result, without_parameters};
use crate::os::files::{files_below, name};
use crate::toolchain::shim::{Link, Unit};
use crate::why::{GuiltyBuild, Origin};

/// A larger input is left out, since a reproducer is meant to be sent.
const MOST_INPUT_BYTES: u64 = 1 << 20;

#[derive(Serialize, Deserialize)]
pub struct StandAlone {
    pub reproducer: Reproducer,
    pub symptom: Symptom,
}

/// The first form of the reproducer that shows the finding's failure, with the symptom that it shows.
pub fn stand_alone(build: &GuiltyBuild, origin: &Origin, tools: &BothTools) -> Result<StandAlone> {
    let mut last_logs = [String::new(), String::new()];
    for reproducer in forms(build, origin)? {
        let good = Check::clean(&tools.good, &[]).observe(&reproducer, |_| true)?;
        let mut showing = Check::showing(&tools.bad, &[]);
        showing.is_flaky = origin.is_flaky();
        let bad = showing.observe(&reproducer, |seen| seen.ending != good.ending)?;
        if let Some(symptom) = Symptom::between(&good, &bad, &origin.finding) {
            return Ok(StandAlone {
                reproducer,
                symptom,
            });
        }
        last_logs = [good.log, bad.log];
    }
    let mut error = Error::unfit(format!(
        "{} does not show the failure outside its project",
        build.guilty.name
    ));
    for (end, log) in [&origin.good, &origin.bad].into_iter().zip(last_logs) {
        let line = log
            .lines()
            .find(|line| line.contains("error"))
            .or(log.lines().last());
        error = error.detail(format!(
            "ROCm {}: {}",
            end.configuration.toolchain,
            line.unwrap_or("no output")
        ));
    }
    Err(error
        .hint("a reproducer is the units that clang compiled for one program, run once with its arguments"))
}

/// The ways to lay the reproducer out, the handiest first: all units in one file, or each in its own.
fn forms(build: &GuiltyBuild, origin: &Origin) -> Result<Vec<Reproducer>> {
    let guilty = &build.guilty;
    let rocm = origin
        .bad
        .builder
        .as_ref()
        .map_or(Utf8Path::new("/usr"), |install| &install.prefix);
    let inline = |units: &[&Unit]| {
        let mut inliner = Inliner::default();
        for unit in units {
            let folders = options::users_folders(unit, rocm);
            for file in options::forced_headers(unit)
                .into_iter()
                .chain([build.checkout.join(&unit.name)])
            {
                inliner.add(&file, &folders)?;
            }
        }
        Result::Ok(inliner)
    };
    let name_in_checkout = |file: &Utf8PathBuf| {
        file.strip_prefix(&build.checkout)
            .map_or(name(file), Utf8Path::as_str)
            .to_string()
    };
    let alone = inline(&[guilty])?;
    let kernel = origin
        .finding
        .metric
        .as_ref()
        .and_then(|metric| metric.kernel.as_deref());
    let mut separate = Reproducer {
        sources: alone.files.iter().map(name_in_checkout).collect(),
        text: alone.text,
        others: Vec::new(),
        options: options::portable(guilty, build.under_good.unit(&guilty.name)),
        libraries: Vec::new(),
        arguments: None,
        kernel: kernel.map(|name| without_parameters(name).to_string()),
        inputs: Vec::new(),
    };
    let Some(invocation @ Invocation { link, .. }) = &build.program else {
        return Ok(vec![separate]);
    };

    let files = files_below(&build.checkout);
    let built_libraries = files
        .iter()
        .filter_map(|file| options::library_name(file.as_str()))
        .map(String::from)
        .collect_vec();
    separate.libraries = options::libraries(link, &built_libraries);
    take_arguments(&mut separate, invocation);
    let mut others = units_of(link, build, &built_libraries);
    others.retain(|unit| unit.name != guilty.name);
    if others.is_empty() {
        return Ok(vec![separate]);
    }
    let whole = inline(&[&[guilty], &others[..]].concat())?;
    separate.sources = whole.files.iter().map(name_in_checkout).collect();
    let joined = Reproducer {
        text: whole.text,
        ..separate.clone()
    };
    for (at, unit) in others.iter().enumerate() {
        let stem = Utf8Path::new(&unit.name).file_stem().unwrap_or("unit");
        separate.others.push(OtherUnit {
            file: format!("unit{}_{stem}.hip", at + 1),
            text: inline(&[unit])?.text,
        });
    }
    Ok(vec![joined, separate])
}

/// The units in a program. A unit that no program's link names is taken to be in one of the project's
/// libraries, and so counts if this program links any of those.
fn units_of<'b>(link: &Link, build: &'b GuiltyBuild, built_libraries: &[String]) -> Vec<&'b Unit> {
    let mut libraries = link
        .words
        .iter()
        .filter_map(|word| options::library_name(word));
    let has_built_library = libraries.any(|name| built_libraries.iter().any(|built| built == name));
    let recorded = &build.under_bad;
    let is_in_library = |unit: &Unit| !recorded.programs().any(|program| program.names(unit));
    let units = recorded
        .units
        .iter()
        .filter(|unit| link.names(unit) || (has_built_library && is_in_library(unit)));
    units.unique_by(|unit| &unit.name).collect()
}

/// Copies an invocation's arguments. One that names a small file brings that file along.
fn take_arguments(reproducer: &mut Reproducer, invocation: &Invocation) {
    let mut arguments = Vec::new();
    for word in &invocation.arguments {
        let file = invocation.folder.join(word);
        if file
            .metadata()
            .is_ok_and(|about| about.is_file() && about.len() <= MOST_INPUT_BYTES)
        {
            let copy = format!("input{}_{}", reproducer.inputs.len() + 1, name(&file));
            arguments.push(copy.clone());
            reproducer.inputs.push(Input {
                file: copy,
                original: file,
            });
        } else {
            arguments.push(word.clone());
        }
    }
    reproducer.arguments = Some(arguments);
}
