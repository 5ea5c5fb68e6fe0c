//! A kernel's machine code as text, by the install's own disassembler.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use super::Engine;
use super::selector::Selector;
use crate::evaluate::{Order, Role, Wanted, read_artifact};
use crate::exec::{Launch, run_one};
use crate::model::text::pattern;
use crate::model::{
    AxisSetting, Configuration, Error, OrUnfit, Outcome, Result, Selection, base_arch,
};
use crate::os::files::write;

use crate::store::{Filter, Logs};
use crate::suite::select;
use crate::workdir::{Shelf, scratch_folder};
use crate::{codeobj, query};

/// Addresses, encodings and the offsets of branches, all of which move when anything does.
static POSITION: LazyLock<Regex> = LazyLock::new(|| pattern(r"\s*//.*$"));
static BRANCH: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(s_c?branch\w*) \d+$"));

fn without_addresses(listing: &str) -> String {
    let instructions = listing.lines().filter(|line| line.starts_with(['\t', ' ']));
    let plain = instructions.map(|line| {
        BRANCH
            .replace(POSITION.replace(line, "").trim(), "$1 <target>")
            .into_owned()
            + "\n"
    });
    plain
        .filter(|line| !line.starts_with("s_code_end") && !line.starts_with("..."))
        .collect()
}

/// What to build for one side of a comparison: that of `run:N`, a release, a commit, or an axis's value.
pub fn configuration_of_side(
    engine: &mut Engine,
    word: &str,
    mut selector: Selector,
    filter: &Filter,
) -> Result<Configuration> {
    let install = word.trim_start_matches("rocm:");
    if word.starts_with("run:") {
        let of_run = query::side(engine.store(), word, filter, &engine.workspace.axes)?;
        let attempts = engine.store().attempts(&of_run, Logs::Without)?;
        let first = attempts
            .first()
            .ok_or_else(|| Error::input(format!("there are no results for {word}")))?;
        return Ok(first.configuration.on_any_platform());
    }
    if let Ok(setting) = word.parse::<AxisSetting>() {
        selector.settings.retain(|other| other.axis != setting.axis);
        selector.settings.push(setting);
    } else if install != word
        || engine.workspace.source.repo.is_none()
        || !engine.installs().matching(install).is_empty()
    {
        selector.releases = Some(install.parse().map_err(Error::input)?);
    } else {
        selector.commits = vec![word.trim_start_matches("git:").to_string()];
    }
    Ok(selector.configurations(engine)?.remove(0).on_any_platform())
}

/// The disassembly of each kernel that `glob` names in the selected tests, by its name.
pub fn disassemble(
    engine: &mut Engine,
    configuration: &Configuration,
    selection: &Selection,
    glob: &str,
) -> Result<BTreeMap<String, String>> {
    let tests = select(
        engine.discover(std::slice::from_ref(configuration))?,
        selection,
    );
    let named = tests.iter().map(|test| (test.name.clone(), 1)).collect();
    let steps = engine.evaluator.build(vec![Order::new(
        configuration.clone(),
        Wanted::Named(named),
    )])?;
    if let Some(failure) = steps
        .into_iter()
        .find(|step| step.outcome == Outcome::BuildFail)
        .and_then(|step| step.failure)
    {
        engine.workspace.warn(format!(
            "on {configuration}, a test does not build: {}",
            failure.signature
        ));
    }
    let prepared = engine.evaluator.prepare(configuration)?;
    let arch = base_arch(configuration.arch_name());
    let mut found = BTreeMap::new();
    let mut files = Vec::new();
    for test in tests {
        files.extend(engine.evaluator.artifacts(configuration, &test)?);
    }
    for file in files.into_iter().filter(|file| file.exists()) {
        let mut take = |image: &[u8]| {
            for kernel in codeobj::kernels_of(image)? {
                if kernel.is_named(glob) && base_arch(&kernel.arch) == arch {
                    found.insert(kernel.name, (kernel.symbol, image.to_vec()));
                }
            }
            Ok(())
        };
        let read =
            read_artifact(&file).and_then(|bytes| codeobj::each_code_object(&bytes, &mut take));
        read.map_err(|why| Error::unreadable(&file, why))?;
    }
    let tool = prepared
        .builder
        .as_ref()
        .and_then(|active| active.tool("llvm-objdump"))
        .unwrap_or("llvm-objdump".into());
    let scratch = scratch_folder(&engine.workspace.home.work.shelf(Shelf::Scratch))?;
    let disassemble = |(name, (symbol, image)): (String, (String, Vec<u8>))| {
        write(&scratch.path().join("code"), image)?;
        let report = run_one(&Launch {
            script: r#"exec "$1" --disassemble-symbols="$2" --mcpu="$3" code >listing"#.into(),
            arguments: vec![tool.clone(), symbol, arch.into()],
            ..prepared.launch_at(scratch.path(), Role::Build)
        })?;
        if !report.succeeded() {
            return Err(
                Error::unfit(format!("{tool} failed on {configuration}")).detail(report.log)
            );
        }
        let listing = std::fs::read_to_string(scratch.path().join("listing"))
            .or_unfit("read in", scratch.path())?;
        Ok((name, without_addresses(&listing)))
    };
    found.into_iter().map(disassemble).collect()
}
