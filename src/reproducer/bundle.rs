//! `report --bundle`: a folder that a stranger can run with ROCm alone. Nothing in it names a place on
//! this machine or a secret, and its script has been run under both toolchains as it stands.

use super::check::Check;
use super::judge::size_of_text;
use super::lowered::reduced_ir;
use super::pass_code::Code;
use super::program::{IR_FILE, Reproducer};
use super::run::quoted;
use super::script::Commands;
use super::sending::{ISSUE_FILE, REPRODUCED, SCRIPT_FILE, without_folders};
use super::symptom::Symptom;
use super::tools::{Tools, run_in};
use super::workbench::Workbench;
use crate::evaluate::Prepared;
use crate::exec::{Launch, Status};
use crate::model::text::shell_line;
use crate::model::{Ending, Error, Finding, Result};
use crate::os::files::write_program;
use crate::secrets;
use crate::why::{MOST_RUNS_OF_A_FLAKE, Origin};
use crate::workdir::output::OutputFolder;
use crate::workdir::scratch_folder;

/// One toolchain, and what the script printed under it.
pub struct BundleEnd {
    pub release: String,
    pub provenance: Option<String>,
    pub output: String,
}

impl BundleEnd {
    fn to_text(&self) -> String {
        let provenance = match &self.provenance {
            Some(provenance) => format!(" ({provenance})"),
            None => String::new(),
        };
        format!("ROCm {}{provenance}\n\n{}", self.release, self.output)
    }
}

/// What went into a bundle, for its issue text and for the user.
pub struct Bundle {
    pub finding: Finding,
    pub good: BundleEnd,
    pub bad: BundleEnd,
    pub main_file: &'static str,
    pub source: String,
    pub is_reduced: bool,
    /// The user's files whose text may be inside.
    pub sources: Vec<String>,
    pub command: String,
    /// Whether a program is run, and not only built.
    pub runs_program: bool,
    /// What was seen to cure the reproducer itself: flags for its command, or a variable for its run.
    pub workaround: Option<String>,
    pub code: Code,
    /// The IR on which llc or opt fails alike.
    pub reduced_ir: Option<String>,
    pub system: String,
    pub processor: String,
}

/// The value of the first line of a system file that begins with `key`. The file is read as a release's compiler
/// sees it, since a root or an image is a system of its own.
fn system_value(tools: &Tools, file: &str, key: &str) -> Result<String> {
    let scratch = scratch_folder(&tools.scratch)?;
    let command = shell_line(["grep", "-m1", &format!("^{key}"), file]);
    let text = run_in(&tools.compile, scratch.path(), &command, &[])?.log;
    let value = text.lines().find_map(|line| line.strip_prefix(key));
    let value = value.map(|value| value.trim_matches([' ', '\t', ':', '=', '"']));
    Ok(value.unwrap_or("unknown").to_string())
}

/// A text without the secrets that are known, and with names in place of this machine's folders.
fn public(origin: &Origin, text: &str) -> String {
    let workspace = &origin.workspace;
    let installs = [&origin.good, &origin.bad]
        .into_iter()
        .filter_map(|end| end.builder.as_ref());
    let mut folders: Vec<_> = installs
        .map(|install| (install.files.clone(), "$ROCM_PATH"))
        .collect();
    folders.push((workspace.source.root.clone(), "$PROJECT"));
    without_folders(&secrets::hide_known(text), workspace, folders)
}

/// Fills `output`. `issue` words the text of the bug report.
pub fn bundle(
    bench: &Workbench,
    output: &OutputFolder,
    issue: impl Fn(&Bundle) -> String,
) -> Result<Bundle> {
    let origin = &bench.origin;
    let reduced = bench.smallest_reduced()?;
    let whole_size = size_of_text(&bench.original.text);
    let is_reduced = reduced
        .as_ref()
        .is_some_and(|reduced| size_of_text(&reduced.text) < whole_size);
    let mut reproducer = reduced.unwrap_or_else(|| bench.original.clone());
    for left_out in reproducer.remove_secrets()? {
        origin.workspace.warn(left_out);
    }
    reproducer.text = public(origin, &reproducer.text);
    for other in &mut reproducer.others {
        other.text = public(origin, &other.text);
    }
    let commands = Commands::of(bench, &reproducer);
    let script = public(
        origin,
        &commands.script(&symbols_of_kernel(bench, &reproducer)?),
    );
    let dry_run = DryRun {
        origin,
        reproducer: &reproducer,
        script: &script,
    };
    let bad_status = if commands.gives_verdict() {
        REPRODUCED
    } else {
        0
    };
    let good = dry_run.under(&origin.good, &bench.tools.good, 0)?;
    let bad = dry_run.under(&origin.bad, &bench.tools.bad, bad_status)?;
    let inputs = reproducer
        .inputs()
        .iter()
        .map(|input| input.original.clone());
    let bundle = Bundle {
        finding: origin.finding.clone(),
        command: public(origin, &commands.plain_line()),
        sources: reproducer.sources.iter().cloned().chain(inputs).collect(),
        source: reproducer.text.clone(),
        main_file: reproducer.main_file(),
        runs_program: reproducer.run.is_some(),
        workaround: bench.same_cause()?.workaround.as_ref().map(describe_change),
        code: Code::of(bench, &reproducer)?,
        reduced_ir: reduced_ir(bench, &reproducer)?,
        system: system_value(&bench.tools.bad, "/etc/os-release", "PRETTY_NAME")?,
        processor: system_value(&bench.tools.bad, "/proc/cpuinfo", "model name")?,
        is_reduced,
        good,
        bad,
    };
    output.write(|draft| {
        reproducer.put_in(draft)?;
        draft.put(SCRIPT_FILE, &script)?;
        draft.make_executable(SCRIPT_FILE)?;
        draft.put("good.txt", &*secrets::hide(&bundle.good.to_text()))?;
        draft.put("bad.txt", &*secrets::hide(&bundle.bad.to_text()))?;
        if let Some(ir) = &bundle.reduced_ir {
            draft.put(IR_FILE, public(origin, ir))?;
        }
        for file in bundle.code.files() {
            draft.put(&file.name, public(origin, &file.text))?;
        }
        draft.put(ISSUE_FILE, public(origin, &issue(&bundle)))
    })?;
    Ok(bundle)
}

/// What a check adds to the reproducer's own commands.
fn describe_change(check: &Check) -> String {
    let variables = check
        .variables
        .iter()
        .map(|(name, value)| format!("{name}={value}"));
    let words = Vec::from_iter(
        variables
            .chain(check.flags.clone())
            .map(|word| quoted(&word)),
    );
    words.join(" ")
}

/// The symbol, under each release, of the kernel whose resource is the symptom.
fn symbols_of_kernel(bench: &Workbench, reproducer: &Reproducer) -> Result<Vec<String>> {
    let mut symbols = Vec::new();
    if let Symptom::Resource { name, .. } = &bench.symptom {
        for tools in [&bench.tools.good, &bench.tools.bad] {
            let seen = Check::clean(tools, &[]).build(reproducer)?.seen;
            // What follows a dot is a hash of the file's path.
            let symbol = seen
                .worst_kernel(name)
                .and_then(|kernel| kernel.symbol.split('.').next());
            symbols.extend(symbol.map(String::from));
        }
    }
    symbols.dedup();
    Ok(symbols)
}

/// The bundle as a stranger will get it, to be tried before it is written: from another folder than its own,
/// and with no variables but those of the ROCm.
struct DryRun<'t, 'a> {
    origin: &'t Origin<'a>,
    reproducer: &'t Reproducer,
    script: &'t str,
}

impl DryRun<'_, '_> {
    /// Runs the script under one toolchain. It is an error unless it exits with the status that it should.
    fn under(&self, end: &Prepared, tools: &Tools, status: i32) -> Result<BundleEnd> {
        let scratch = scratch_folder(&tools.scratch)?;
        let folder = scratch.path().join("bundle");
        self.reproducer.write_in(&folder)?;
        write_program(&folder.join(SCRIPT_FILE), self.script)?;
        let runner = match self.reproducer.run {
            Some(_) => &tools.run,
            None => &tools.compile,
        };
        // The script ends a command that hangs, which takes as long as that command's own limit.
        let launch = Launch {
            arguments: Vec::new(),
            timeout: 2.0 * (tools.compile.timeout + tools.run.timeout),
            ..runner.clone()
        };
        let command = format!("HIPCC={} bundle/{SCRIPT_FILE}", shell_line([&tools.hipcc]));
        let run_script = || run_in(&launch, scratch.path(), &command, &[]);

        let wanted = Status::Ended(Ending::Exit(status));
        let mut retries = if self.origin.is_flaky() {
            MOST_RUNS_OF_A_FLAKE
        } else {
            0
        };
        let mut report = run_script()?;
        while report.status != wanted && retries > 0 {
            retries -= 1;
            report = run_script()?;
        }
        let release = end.configuration.toolchain.to_string();
        if report.status != wanted {
            return Err(Error::unfit(format!(
                "under ROCm {release}, the bundle's script does not show what was found"
            ))
            .detail(report.log));
        }
        let builder = end.builder.as_ref();
        Ok(BundleEnd {
            release,
            provenance: builder.and_then(|install| install.provenance()),
            output: public(self.origin, &report.log.replace(folder.as_str(), ".")),
        })
    }
}
