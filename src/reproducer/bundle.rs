//! `report --bundle`: a folder that a stranger can run with ROCm alone. Nothing in it names a place on
//! this machine or a secret, and its script has been run under both toolchains as it stands.

use std::cmp::Reverse;

use super::check::{MOST_RUNS_OF_A_FLAKE, Tools, in_folder};
use super::pass_code::code_around_pass;
use super::program::Reproducer;
use super::script::{Commands, REPRODUCED, SCRIPT_FILE};
use super::symptom::Symptom;
use super::workbench::Workbench;
use crate::evaluate::Prepared;
use crate::exec::{Launch, Status, run_one};
use crate::model::{Ending, Error, Finding, Result};
use crate::os::files::{home_folder, write_program};
use crate::secrets;
use crate::why::Origin;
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
    pub source: String,
    pub is_reduced: bool,
    /// The user's files whose text may be inside.
    pub sources: Vec<String>,
    pub command: String,
    /// The files that hold the code before and after the guilty pass.
    pub code_files: Vec<String>,
    pub system: String,
    pub processor: String,
}

/// The value of the first line of a system file that begins with `key`.
fn system_value(file: &str, key: &str) -> String {
    let text = std::fs::read_to_string(file).unwrap_or_default();
    let value = text.lines().find_map(|line| line.strip_prefix(key));
    value
        .map_or("unknown", |value| {
            value.trim_matches([' ', '\t', ':', '=', '"'])
        })
        .to_string()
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
    folders.push((workspace.home.work.top().into(), "$WORK"));
    folders.push((workspace.source.root.clone(), "$PROJECT"));
    folders.extend(home_folder().map(|home| (home, "$HOME")));
    folders.retain(|(folder, _)| folder != "/" && folder != "/usr");
    // A folder inside another must be replaced before that one is.
    folders.sort_by_key(|(folder, _)| Reverse(folder.as_str().len()));
    let mut text = secrets::hide_known(text).into_owned();
    for (folder, name) in folders {
        text = text.replace(folder.as_str(), name);
    }
    text
}

/// Fills `output`. `issue` words the text of the bug report.
pub fn bundle(
    bench: &Workbench,
    output: &OutputFolder,
    issue: impl Fn(&Bundle) -> String,
) -> Result<Bundle> {
    let origin = &bench.origin;
    let reduced = bench.smallest_reduced()?;
    let is_reduced = reduced.is_some();
    let mut reproducer = reduced.unwrap_or_else(|| bench.original.clone());
    for left_out in reproducer.remove_secrets()? {
        origin.workspace.warn(left_out);
    }
    reproducer.text = public(origin, &reproducer.text);
    for other in &mut reproducer.others {
        other.text = public(origin, &other.text);
    }
    let commands = Commands {
        reproducer: &reproducer,
        symptom: &bench.symptom,
        arch: origin.bad.configuration.arch_name(),
    };
    let script = public(origin, &commands.script());
    let trial = Trial {
        origin,
        reproducer: &reproducer,
        script: &script,
    };
    // For a resource, the script only prints figures.
    let bad_status = match bench.symptom {
        Symptom::Resource { .. } => 0,
        _ => REPRODUCED,
    };
    let good = trial.run(&origin.good, &bench.tools.good, 0)?;
    let bad = trial.run(&origin.bad, &bench.tools.bad, bad_status)?;
    let code = code_around_pass(bench, &reproducer)?;
    let inputs = reproducer.inputs.iter().map(|input| input.file.clone());
    let bundle = Bundle {
        finding: origin.finding.clone(),
        command: public(origin, &commands.hipcc_line()),
        sources: reproducer.sources.iter().cloned().chain(inputs).collect(),
        source: reproducer.text.clone(),
        code_files: code.iter().map(|file| file.name.clone()).collect(),
        system: system_value("/etc/os-release", "PRETTY_NAME"),
        processor: system_value("/proc/cpuinfo", "model name"),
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
        for file in &code {
            draft.put(&file.name, public(origin, &file.text))?;
        }
        draft.put("ISSUE.md", public(origin, &issue(&bundle)))
    })?;
    Ok(bundle)
}

/// The bundle as a stranger will get it, to be tried before it is written.
struct Trial<'t, 'a> {
    origin: &'t Origin<'a>,
    reproducer: &'t Reproducer,
    script: &'t str,
}

impl Trial<'_, '_> {
    /// Runs the script under one toolchain. It is an error unless it exits with the status that it should.
    fn run(&self, end: &Prepared, tools: &Tools, status: i32) -> Result<BundleEnd> {
        let scratch = scratch_folder(&tools.scratch)?;
        self.reproducer.write_in(scratch.path())?;
        write_program(&scratch.path().join(SCRIPT_FILE), self.script)?;
        let runner = match self.reproducer.arguments {
            Some(_) => &tools.run,
            None => &tools.compile,
        };
        let mut launch = Launch {
            arguments: Vec::new(),
            timeout: tools.compile.timeout,
            ..runner.clone()
        };
        let hipcc = tools.compile.arguments.first().cloned();
        launch.env.insert("HIPCC".into(), hipcc);
        launch.env.insert("ARCH".into(), None);
        let launch = in_folder(&launch, scratch.path(), [format!("./{SCRIPT_FILE}")]);

        let wanted = Status::Ended(Ending::Exit(status));
        let mut retries = if self.origin.is_flaky() {
            MOST_RUNS_OF_A_FLAKE
        } else {
            0
        };
        let mut report = run_one(&launch)?;
        while report.status != wanted && retries > 0 {
            retries -= 1;
            report = run_one(&launch)?;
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
            output: public(self.origin, &report.log),
        })
    }
}
