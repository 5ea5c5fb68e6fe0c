//! A failure of LLVM on HIP source, as IR and a call of llc or opt. That compiles in a fraction of the time,
//! so it is reduced much sooner, and it is the form in which LLVM's developers want a report.

use camino::Utf8PathBuf;

use super::cause::SameCause;
use super::check::Check;
use super::judge::Judge;
use super::pass_code::ir_of;
use super::program::{Compiler, Reproducer};
use super::run::quoted;
use super::symptom::{Failing, Symptom};
use super::workbench::{Workbench, accepted_texts};
use crate::model::{CompileSide, Ending, Result, base_arch};
use crate::signature::position_of;

fn accepted_folder(bench: &Workbench) -> Utf8PathBuf {
    bench.folder.join("accepted-ir")
}

/// The judge of the IR that the bad release makes for the device. `None` unless its llc or opt fails on that
/// as its clang does on the source. The good release has no say, since it may be too old to read that IR.
pub fn lowered_judge(bench: &Workbench, source: &Reproducer) -> Result<Option<Judge>> {
    let Symptom::BuildFailure(in_clang) = &bench.symptom else {
        return Ok(None);
    };
    if !source.is_plain_source() {
        return Ok(None);
    }
    let clang = &bench.tools.bad;
    let mut compiler = Compiler::Llc;
    let mut ir = ir_of(clang, source, CompileSide::Device, true)?;
    // Without optimised IR, it is the optimiser that fails.
    if ir.is_none() {
        compiler = Compiler::Opt;
        ir = ir_of(clang, source, CompileSide::Device, false)?;
    }
    let Some(ir) = ir else {
        return Ok(None);
    };
    let level = source
        .options
        .iter()
        .find(|option| ["-O0", "-O1", "-O2", "-O3"].contains(&option.as_str()));
    let arch = base_arch(bench.origin.bad.configuration.arch_name());
    let options = vec![
        level.map_or("-O2".into(), String::clone),
        format!("-mcpu={arch}"),
    ];
    let reproducer = Reproducer::of_one_file(compiler, ir, options);
    // A release without LLVM's tools still has its source reduced.
    let Ok(tools) = clang.with_compiler(compiler) else {
        return Ok(None);
    };
    let check = Check::showing(&tools, &[], false);
    let seen = check.build(&reproducer)?.seen;
    // The two programs word one failure a little differently.
    let is_same = match in_clang.ending {
        Ending::Timeout => seen.ending == Ending::Timeout,
        _ => !seen.was_built && position_of(&in_clang.signature, &seen.log).is_some(),
    };
    let Some(failing) = Failing::of(&seen) else {
        return Ok(None);
    };
    if !is_same || (in_clang.pass.is_some() && in_clang.pass != failing.pass) {
        return Ok(None);
    }
    let mut judge = Judge {
        reproducer,
        symptom: Symptom::BuildFailure(failing),
        checks: vec![check],
        same_cause: SameCause::default(),
        kept_texts: Vec::new(),
        preamble: String::new(),
        accepted: accepted_folder(bench),
    };
    if let Some(text) = smallest_text(&judge)? {
        judge.reproducer.text = text;
    }
    Ok(Some(judge))
}

/// The smallest IR that a judge accepted, and that still fails.
fn smallest_text(judge: &Judge) -> Result<Option<String>> {
    for text in accepted_texts(&judge.accepted)? {
        if judge.checks[0].holds(&judge.reproducer.with_text(text.clone()), &judge.symptom)? {
            return Ok(Some(text));
        }
    }
    Ok(None)
}

/// The smallest IR so far, with the command that fails on it in its first line. `None` if none was reduced.
pub fn reduced_ir(bench: &Workbench, source: &Reproducer) -> Result<Option<String>> {
    if !accepted_folder(bench).exists() {
        return Ok(None);
    }
    let Some(Judge { reproducer, .. }) = lowered_judge(bench, source)? else {
        return Ok(None);
    };
    let options = Vec::from_iter(reproducer.options.iter().map(|option| quoted(option)));
    let command = format!(
        "{} {} {}",
        reproducer.compiler.name(),
        options.join(" "),
        reproducer.main_file()
    );
    let body = reproducer
        .text
        .lines()
        .filter(|line| !line.starts_with("; ModuleID"));
    let body: String = body.flat_map(|line| [line, "\n"]).collect();
    Ok(Some(format!("; {command} -o /dev/null\n{body}")))
}
