//! The bundle of a finding between two Python environments: the test's files, a list for each
//! environment, and a script that makes both and shows the difference. The script has been run as it stands.

use std::collections::{BTreeMap, BTreeSet};

use camino::{Utf8Path, Utf8PathBuf};
use itertools::Itertools;

use super::imports::{files_of_module, imported_files};
use super::sending::{
    ISSUE_FILE, REPRODUCED, RESOURCE_KEYS, SCRIPT_FILE, key_of_resource, most_runs, without_folders,
};
use super::tools::KEPT_VARIABLES;
use crate::exec::{Launch, Status, run_one};
use crate::model::text::{pattern, shell_line};
use crate::model::{Action, Ending, EnvChanges, Error, OrUnfit, Pins, Result, Test};
use crate::os::files::{name, write, write_program};
use crate::os::variables;
use crate::packages::{Uv, requirement_lines};
use crate::secrets;
use crate::why::{MOST_RUNS_OF_A_FLAKE, PackageOrigin};
use crate::workdir::output::OutputFolder;
use crate::workdir::{Shelf, scratch_folder};

const SCRIPT_BODY: &str = include_str!("environments.sh");
/// The seconds that the script gets to install both environments.
const TIME_TO_INSTALL: f64 = 4.0 * 3600.0;
/// A bundle is sent with a bug report, so none of its files may be larger.
const MOST_MIB: u64 = 16;

/// The variables by which uv finds its settings, reaches an index or a repository, and logs in there.
const VARIABLES_OF_UV: &str =
    "^(UV_.*|PIP_.*|HOME|XDG_.*|NETRC|SSL_.*|(?i:.*_proxy)|SSH_AUTH_SOCK|GIT_(SSH|SSL|ASKPASS).*)$";

/// What went into such a bundle, for its issue text and for the user.
pub struct PackageBundle<'b, 'a> {
    pub origin: &'b PackageOrigin<'a>,
    /// The user's files that are inside.
    pub sources: Vec<String>,
    /// What the script printed.
    pub output: String,
}

/// The user's files that a command needs, by their names in the bundle, and the command as it reads there.
struct Sources {
    files: BTreeMap<String, Utf8PathBuf>,
    command: String,
}

impl Sources {
    /// The files that the command names, and the modules beside them that those import.
    fn of(command: &str, folder: &Utf8Path) -> Result<Self> {
        let mut sources = Self {
            files: BTreeMap::new(),
            command: command.to_string(),
        };
        let words = shlex::split(command).unwrap_or_default();
        for (flag, module) in words.iter().tuple_windows() {
            if flag == "-m" && !module.contains('/') {
                let files = files_of_module(&format!("{module}.__main__"), Utf8PathBuf::new());
                sources.add_those_there(folder, &files)?;
            }
        }
        for word in words.iter().unique() {
            // pytest names one test as `FILE::TEST`.
            let path = word.split("::").next().unwrap_or(word);
            let file = folder.join(path);
            if file.starts_with(folder) && file.is_file() {
                let moved = format!("./{}", name(&file));
                sources.command = sources
                    .command
                    .replace(path, if path.contains('/') { &moved } else { path });
                sources.add(file.parent().unwrap_or(folder), Utf8Path::new(name(&file)))?;
            }
        }
        Ok(sources)
    }

    fn add_those_there(&mut self, top: &Utf8Path, paths: &[Utf8PathBuf]) -> Result<()> {
        let mut there = paths.iter().filter(|path| top.join(path).is_file());
        there.try_for_each(|path| self.add(top, path))
    }

    /// `path` leads to the file from `top`, where Python looks for modules, and is its name in the bundle.
    fn add(&mut self, top: &Utf8Path, path: &Utf8Path) -> Result<()> {
        let file = top.join(path);
        if let Some(known) = self.files.get(path.as_str()) {
            if *known == file {
                return Ok(());
            }
            let message = format!("a bundle cannot hold both {known} and {file}");
            return Err(Error::input(message).hint("rename one of them"));
        }
        if file.metadata().or_unfit("read", &file)?.len() > MOST_MIB << 20 {
            let why = format!("a file of a bundle may have {MOST_MIB} MiB");
            return Err(Error::unreadable(&file, why).hint("have the test make its own input"));
        }
        self.files.insert(path.to_string(), file.clone());
        let text = std::fs::read_to_string(&file).unwrap_or_default();
        self.add_those_there(top, &imported_files(path, &text))
    }
}

/// Refuses a file that holds a known secret, or anything that is written like one.
fn check_has_no_secret(file: &Utf8Path, text: &str) -> Result<()> {
    // In Python, `API_KEY = os.environ[...]` and `pad_token = model.eos_token` only say where a value comes from.
    let computed = pattern(r"(?m)^[ \t]*[\w.]+ *= *[A-Za-z_]\w*[.(\[]");
    let written = match file.extension() {
        Some("py") => computed.replace_all(text, ""),
        _ => text.into(),
    };
    for (shown, hidden) in [
        (text, secrets::hide_known(text)),
        (&*written, secrets::hide(&written)),
    ] {
        if shown != hidden {
            let lines = shown.lines().zip(hidden.lines());
            let line = 1 + lines.take_while(|(shown, hidden)| shown == hidden).count();
            let message = format!("{file}:{line} holds a secret, so it cannot be bundled");
            return Err(
                Error::input(message).hint("take the secret out: a bundle is for others to read")
            );
        }
    }
    Ok(())
}

/// A text without secrets, and with names in place of this machine's folders.
fn public(origin: &PackageOrigin, text: &str) -> String {
    let workspace = &origin.workspace;
    let project = (workspace.project.folder.clone(), "$PROJECT");
    without_folders(&secrets::hide(text), workspace, vec![project])
}

/// The key of the finding's resource in the assembly that Triton keeps. It is empty where the finding is a failure.
fn resource_key(origin: &PackageOrigin) -> Result<&'static str> {
    let Some(metric) = &origin.finding.metric else {
        return Ok("");
    };
    key_of_resource(&metric.name).ok_or_else(|| {
        let known = RESOURCE_KEYS.iter().map(|(name, _)| name).join(", ");
        Error::input(format!("a bundle cannot show a change of {}", metric.name))
            .hint(format!("bisect a failure, or one of {known}"))
    })
}

fn script(origin: &PackageOrigin, command: &str, uv: &Uv) -> Result<String> {
    let Test { recipe, .. } = &origin.test;
    let suite = &origin.workspace.project.suite;
    let mut variables = suite.env.clone();
    if let Some(variant) = &origin.variant {
        variables.extend(suite.variant(variant)?.env.clone());
    }
    variables.extend(recipe.env.clone());
    if let Some(arch) = &origin.finding.arch {
        variables.insert("GPUBISECT_ARCH".into(), arch.clone());
    }
    let settings = [
        ("command", command.to_string()),
        ("python", uv.python_version()?),
        ("seconds", recipe.timeout.to_string()),
        ("runs", most_runs(origin.is_flaky).to_string()),
        ("resource", resource_key(origin)?.to_string()),
    ];
    let settings = settings.map(|(name, value)| format!("{name}={}\n", shell_line([value])));
    let exports = variables.iter();
    let exports = exports.map(|(name, value)| format!("export {name}={}\n", shell_line([value])));
    let settings: String = settings.into_iter().chain(exports).collect();
    let text = SCRIPT_BODY.replace("# SETTINGS\n", &settings);
    Ok(secrets::hide_known(&text).into_owned())
}

fn list(pins: &Pins, uv: &Uv) -> String {
    let lines = [uv.options_of_lists(), &requirement_lines(pins, "===")].concat();
    lines.iter().map(|line| format!("{line}\n")).collect()
}

/// Takes away each of the user's variables, but for those that select the ROCm and the GPU, and those that uv needs.
fn bare_variables(uv: &Uv) -> EnvChanges {
    let of_uv = pattern(VARIABLES_OF_UV);
    let options = uv.options().concat();
    let is_kept = |name: &str| {
        KEPT_VARIABLES.contains(&name)
            || of_uv.is_match(name)
            || options.contains(&format!("${{{name}}}"))
    };
    let names = variables::current().into_keys();
    let unwanted = names.filter(|name| !is_kept(name));
    unwanted
        .map(|name| (name, None))
        .chain(uv.variables())
        .collect()
}

/// Runs the script from another folder than its own, with this machine's index, and gives what it printed.
fn try_out(origin: &PackageOrigin, uv: &Uv, files: &BTreeMap<String, Vec<u8>>) -> Result<String> {
    let scratch = scratch_folder(&uv.work.shelf(Shelf::Scratch))?;
    let folder = scratch.path().join("bundle");
    for (name, contents) in files {
        match str::from_utf8(contents) {
            Ok(text) if text.starts_with("#!") => write_program(&folder.join(name), text)?,
            _ => write(&folder.join(name), contents)?,
        }
    }
    let mut env = bare_variables(uv);
    env.insert("UV".into(), Some(uv.program.to_string()));
    env.insert("PYTHON".into(), Some(uv.python.to_string()));
    env.insert("TMPDIR".into(), Some(scratch.path().to_string()));
    let _cache = uv.hold_cache()?;
    let runs = f64::from(2 * MOST_RUNS_OF_A_FLAKE);
    let mut arguments = vec![folder.join(SCRIPT_FILE).into_string()];
    let options = uv.options().iter();
    arguments.extend(
        options
            .filter(|option| !uv.options_of_lists().contains(option))
            .cloned(),
    );
    let report = run_one(&Launch {
        script: r#"exec "$@""#.into(),
        arguments,
        // uv finds the project's settings from here.
        cwd: origin.workspace.project.folder.clone(),
        timeout: TIME_TO_INSTALL + runs * origin.test.recipe.timeout,
        env,
        ..Launch::default()
    })?;
    if report.status != Status::Ended(Ending::Exit(REPRODUCED)) {
        return Err(Error::unfit("the bundle's script does not show what was found")
            .detail(report.log)
            .hint("a bundle has only the files that the command names, and the modules beside them")
            .hint("it runs without your variables; if the test needs one, hunt with it in the command, as in `-- 'NAME=VALUE python test.py'`"));
    }
    let log = report.log.replace(folder.as_str(), ".");
    Ok(public(
        origin,
        &log.replace(scratch.path().as_str(), "$TMPDIR"),
    ))
}

/// Fills `output`. `issue` words the text of the bug report.
pub fn bundle_environments<'b, 'a>(
    origin: &'b PackageOrigin<'a>,
    output: &OutputFolder,
    issue: impl Fn(&PackageBundle) -> String,
) -> Result<PackageBundle<'b, 'a>> {
    let (Action::Run(command) | Action::Unframed(command)) = &origin.test.recipe.action else {
        return Err(
            Error::input(format!("{} has no command of its own", origin.test.name))
                .hint("hunt it with its command after `--`, and bundle that"),
        );
    };
    let workspace = &origin.workspace;
    let uv = &origin.uv;
    let build = workspace.project.suite.build.iter();
    let steps = build.chain(&origin.test.recipe.build).chain([command]);
    let command = steps.map(|step| step.trim()).join(" &&\n");
    let sources = Sources::of(&command, &workspace.project.folder)?;

    let mut files = BTreeMap::new();
    for (name, file) in &sources.files {
        let bytes = std::fs::read(file).or_unfit("read", file)?;
        check_has_no_secret(file, &String::from_utf8_lossy(&bytes))?;
        files.insert(name.clone(), bytes);
    }
    let ours = [
        (SCRIPT_FILE, script(origin, &sources.command, uv)?),
        ("good.txt", list(&origin.good, uv)),
        ("bad.txt", list(&origin.bad, uv)),
    ];
    let our_names = BTreeSet::from_iter(ours.iter().map(|(name, _)| *name).chain([ISSUE_FILE]));
    if let Some(taken) = files.keys().find(|name| our_names.contains(name.as_str())) {
        let message = format!("the test's {taken} has the name of a file of the bundle's own");
        return Err(Error::input(message).hint("rename it"));
    }
    files.extend(ours.map(|(name, text)| (name.to_string(), text.into_bytes())));

    let bundle = PackageBundle {
        output: try_out(origin, uv, &files)?,
        sources: sources.files.into_keys().collect(),
        origin,
    };
    output.write(|draft| {
        for (name, contents) in &files {
            draft.put(name, contents)?;
            if contents.starts_with(b"#!") {
                draft.make_executable(name)?;
            }
        }
        draft.put(ISSUE_FILE, public(origin, &issue(&bundle)))
    })?;
    Ok(bundle)
}
