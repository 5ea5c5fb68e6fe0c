//! `report --bundle`: a folder that a stranger can run with ROCm alone. Nothing in it names a place on
//! this machine or a secret, and its script has been run under both toolchains as it stands.

use itertools::Itertools;

use super::judge::{Check, in_folder};
use super::script::{REPRODUCED, SCRIPT_FILE};
use super::symptom::Symptom;
use super::{MAIN_FILE, Reproducer, Workbench};
use crate::codeobj::readable;
use crate::evaluate::Prepared;
use crate::exec::{Launch, Status, run_one};
use crate::formats::passes::{Pass, passes};
use crate::model::{Cause, CompileSide, Ending, Error, Finding, Result, Step};
use crate::os::files::{home_folder, write_program};
use crate::why::limit_flags;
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

impl Workbench<'_> {
    /// Fills `output`. `issue` words the text of the bug report.
    pub fn bundle(
        &self,
        output: &OutputFolder,
        issue: impl Fn(&Bundle) -> String,
    ) -> Result<Bundle> {
        let (mut reproducer, is_reduced) = self.smallest()?;
        reproducer.text = self.public(&reproducer.text);
        reproducer
            .others
            .iter_mut()
            .for_each(|(_, text)| *text = self.public(text));
        let script = self.public(&self.script(&reproducer));
        let good = self.try_script(&self.origin.good, &reproducer, &script, false)?;
        let bad = self.try_script(&self.origin.bad, &reproducer, &script, true)?;
        let code = self.code_around_pass(&reproducer)?;
        let inputs = reproducer.inputs.iter().map(|(file, _)| file.clone());
        let bundle = Bundle {
            finding: self.origin.finding.clone(),
            command: self.public(&self.hipcc_line(&reproducer)),
            sources: reproducer.sources.iter().cloned().chain(inputs).collect(),
            source: reproducer.text.clone(),
            code_files: code.iter().map(|(file, _)| file.clone()).collect(),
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
            draft.put("good.txt", bundle.good.to_text())?;
            draft.put("bad.txt", bundle.bad.to_text())?;
            for (file, text) in &code {
                draft.put(file, self.public(text))?;
            }
            draft.put("ISSUE.md", self.public(&issue(&bundle)))
        })?;
        Ok(bundle)
    }

    /// A text without the secrets that are known, and without this machine's own folders.
    fn public(&self, text: &str) -> String {
        let workspace = &self.origin.workspace;
        let mut text = text.to_string();
        workspace.secrets.borrow().hide(&mut text);
        let installs = [&self.origin.good, &self.origin.bad]
            .into_iter()
            .filter_map(|end| end.builder.as_ref());
        let mut places: Vec<_> = installs
            .map(|install| (install.files.clone(), "$ROCM_PATH"))
            .collect();
        places.push((workspace.home.work.top().into(), "$WORK"));
        places.push((workspace.source.root.clone(), "$PROJECT"));
        places.extend(home_folder().map(|home| (home, "$HOME")));
        places.sort_by_key(|(place, _)| std::cmp::Reverse(place.as_str().len()));
        for (place, stand_in) in places
            .iter()
            .filter(|(place, _)| place != "/" && place != "/usr")
        {
            text = text.replace(place.as_str(), stand_in);
        }
        text
    }

    /// Runs the script on a copy of the bundle, and refuses to go on unless it says what it should.
    fn try_script(
        &self,
        end: &Prepared,
        reproducer: &Reproducer,
        script: &str,
        is_bad: bool,
    ) -> Result<BundleEnd> {
        let tools = &self.tools[usize::from(is_bad)];
        let scratch = scratch_folder(&tools.scratch)?;
        reproducer.write_in(scratch.path())?;
        write_program(&scratch.path().join(SCRIPT_FILE), script)?;
        let runner = if reproducer.arguments.is_some() {
            &tools.run
        } else {
            &tools.compile
        };
        let mut launch = Launch {
            arguments: Vec::new(),
            timeout: tools.compile.timeout,
            ..runner.clone()
        };
        launch
            .env
            .insert("HIPCC".into(), tools.compile.arguments.first().cloned());
        launch.env.insert("ARCH".into(), None);
        let launch = in_folder(&launch, scratch.path(), [format!("./{SCRIPT_FILE}")]);
        let has_verdict = !matches!(self.symptom, Symptom::Resource(..));
        let wanted = Status::Ended(Ending::Exit(if is_bad && has_verdict {
            REPRODUCED
        } else {
            0
        }));
        let mut report = run_one(&launch)?;
        for _ in 0..if self.origin.is_flaky() { 20 } else { 0 } {
            if report.status != wanted {
                report = run_one(&launch)?;
            }
        }
        let release = end.configuration.toolchain.to_string();
        if report.status != wanted {
            return Err(Error::unfit(format!(
                "under ROCm {release}, the bundle's script does not show what was found"
            ))
            .detail(report.log));
        }
        let provenance = end
            .builder
            .as_ref()
            .and_then(|install| install.provenance());
        Ok(BundleEnd {
            release,
            provenance,
            output: self.public(&report.log),
        })
    }

    /// The reproducer's own code just before and just after the pass at which its symptom appears.
    /// That is LLVM's IR, or the assembly if the pass works on machine code.
    fn code_around_pass(&self, reproducer: &Reproducer) -> Result<Vec<(String, String)>> {
        let Some(cause) = self
            .origin
            .finding
            .cause(Step::Pass)
            .filter(|cause| cause.proof().is_some())
        else {
            return Ok(Vec::new());
        };
        let side = cause.pass_details().and_then(|details| details.side);
        let Some(limit) = self.first_limit_with_symptom(reproducer, cause)? else {
            return Ok(Vec::new());
        };
        let half = format!("--cuda-{}-only", side.unwrap_or(CompileSide::Device));
        for (extension, form) in [("ll", Some("-emit-llvm")), ("s", None)] {
            let code_at = |limit: usize| {
                let scratch = scratch_folder(&self.tools[1].scratch)?;
                reproducer.write_in(scratch.path())?;
                let own = [
                    Some("-S"),
                    form,
                    Some(&half),
                    Some(MAIN_FILE),
                    Some("-o"),
                    Some("code"),
                ];
                let own = own.into_iter().flatten().map(String::from);
                let words = reproducer
                    .options
                    .iter()
                    .cloned()
                    .chain(limit_flags(side, Some(limit)))
                    .chain(own);
                run_one(&in_folder(&self.tools[1].compile, scratch.path(), words))?;
                Result::Ok(std::fs::read_to_string(scratch.path().join("code")).ok())
            };
            let (before, after) = (code_at(limit - 1)?, code_at(limit)?);
            let same_code = |code: &Option<String>| {
                // This symbol is a hash of the command line.
                code.iter()
                    .flat_map(|code| code.lines())
                    .filter(|line| !line.contains("__hip_"))
                    .map(String::from)
                    .collect::<Vec<_>>()
            };
            if same_code(&before) != same_code(&after) {
                let files = [("before", before), ("after", after)].into_iter();
                return Ok(files
                    .filter_map(|(name, code)| Some((format!("{name}.{extension}"), code?)))
                    .collect());
            }
        }
        Ok(Vec::new())
    }

    /// A reproducer has other passes than its unit had, so its own limit is searched for.
    fn first_limit_with_symptom(
        &self,
        reproducer: &Reproducer,
        cause: &Cause,
    ) -> Result<Option<usize>> {
        let side = cause.pass_details().and_then(|details| details.side);
        let shows = |limit: Option<usize>| {
            let flags = limit_flags(side, limit);
            let mut check = Check::showing(
                &self.tools[1],
                &flags.iter().map(String::as_str).collect::<Vec<_>>(),
            );
            check.is_flaky = self.origin.is_flaky();
            self.passes(&[check], reproducer)
        };
        let scratch = scratch_folder(&self.tools[1].scratch)?;
        reproducer.write_in(scratch.path())?;
        let words = reproducer
            .options
            .iter()
            .cloned()
            .chain(limit_flags(side, None));
        let listing = in_folder(
            &self.tools[1].compile,
            scratch.path(),
            words.chain(["-c".into(), MAIN_FILE.into()]),
        );
        let log = run_one(&listing)?.log;
        let Some(last) = passes(&log).map(|pass| pass.number).max() else {
            return Ok(None);
        };
        // The limits on either side of each run of the guilty pass on the guilty function are tried first.
        let is_guilty = |pass: &Pass| {
            cause.culprits().contains(&pass.name)
                && pass.function.as_deref().map(readable)
                    == cause
                        .pass_details()
                        .and_then(|details| details.function.clone())
        };
        let guilty = passes(&log).filter(is_guilty);
        let likely = guilty
            .flat_map(|pass| [pass.number.saturating_sub(1), pass.number])
            .collect_vec();
        // The limits that have not been told yet. Those below do not show the symptom, and those above do.
        let mut open = 0..last + 1;
        while !open.is_empty() {
            let inside = likely
                .iter()
                .filter(|limit| open.contains(limit))
                .collect_vec();
            let limit = inside
                .get(inside.len() / 2)
                .map_or(open.start.midpoint(open.end), |limit| **limit);
            if shows(Some(limit))? {
                open.end = limit;
            } else {
                open.start = limit + 1;
            }
        }
        Ok(Some(open.start).filter(|first| (1..=last).contains(first)))
    }
}
