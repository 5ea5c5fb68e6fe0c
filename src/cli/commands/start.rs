use camino::{Utf8Path, Utf8PathBuf};
use clap::Args;

use crate::axes::{ImplyingWords, imply};
use crate::bisect::{self, Session, ends};
use crate::cli::bisections::{Limits, Permissions, go_on};
use crate::cli::flags::{self, Tests, Where};
use crate::cli::{App, Exit};
use crate::model::text::shell_line;
use crate::model::{
    AxisSetting, BareCommand, Ends, Error, Goal, Request, Result, Rigor, SuiteSource, Threshold,
};
use crate::os::files::{current_folder, resolved};
use crate::project::{Project, nearest};
use crate::secrets;
use crate::suite::{ContainerEngine, seconds, valid_pattern};
use crate::toolchain::releases::installs_for;

/// Find where a test broke: bisect ROCm installs, commits, packages or images
///
/// It runs unattended. With no test named, it hunts every test that regressed between the ends. An end is an
/// install (5.3 is the newest 5.3.x), a nightly's date, a git revision, or NAME=VALUE of an axis that the suite
/// declares. Write rocm:5.7 or git:5.7 where both an install and a revision match.
///
/// An end may also be a Python package as NAME==VERSION, a frozen list or an environment as pip:PATH, or a
/// container image as image:NAME:TAG.
#[derive(Args)]
#[command(after_help = "\
Examples:
  gpubisect start --good 5.3 --bad 5.7
  gpubisect start --good v1.0 --bad HEAD test_react
  gpubisect start --good 5.3 --bad latest --build make -- ./app input
  gpubisect start --good 5.3 --good v1.0 --bad 5.7 --bad HEAD
  gpubisect start --good block=32 --bad block=1024
  gpubisect start --good triton==3.1.0 --bad triton==3.5.1 -- python kernel.py
  gpubisect start --good pip:old.txt --bad pip:.venv -- python train.py
  gpubisect start --good 5.2 --bad 5.7 --metric vgprs")]
#[command(mut_args = only_usual_in_short_help)]
pub struct Start {
    /// Where it works. Give the flag once for each thing that changed, such as ROCm and the commit
    #[arg(long, required = true, value_name = "END")]
    good: Vec<String>,
    /// Where it fails
    #[arg(long, required = true, value_name = "END")]
    bad: Vec<String>,
    #[command(flatten)]
    tests: Tests,
    /// The test, in place of a suite. A single word is shell text
    #[arg(last = true, value_name = "CMD", conflicts_with_all = ["names", "tags", "levels"])]
    command: Vec<String>,
    /// The install to hold still while commits vary, or none
    #[arg(long, value_name = "VERSION")]
    rocm: Option<String>,
    /// The commit to hold still while installs vary [default: the working tree]
    #[arg(long, value_name = "REV")]
    commit: Option<String>,
    /// One of the suite's axes, to hold still at a value [default: its last value]
    #[arg(long = "set", value_name = "NAME=VALUE")]
    settings: Vec<AxisSetting>,
    /// The GPU arch to build for, such as gfx90a [default: the GPU's]
    #[arg(long, value_parser = flags::arch)]
    arch: Option<String>,
    /// One of the suite's variants
    #[arg(long, value_name = "NAME")]
    variant: Option<String>,

    /// Hunt the change from failing (--bad, the older) to passing
    #[arg(long, help_heading = "What to hunt")]
    find_fix: bool,
    /// Only a failure whose log or signature matches
    #[arg(long = "match", value_name = "REGEX", value_parser = valid_pattern, help_heading = "What to hunt")]
    pattern: Option<String>,
    /// Any failure, and not only the kinds seen at the bad end
    #[arg(long, help_heading = "What to hunt")]
    any_failure: bool,
    /// Where a metric got worse: seconds, vgprs, scratch, or one of the suite's
    #[arg(long, value_name = "NAME", help_heading = "What to hunt")]
    #[arg(conflicts_with_all = ["pattern", "any_failure"])]
    metric: Option<String>,
    /// The least change of the metric that counts: 5%, or an amount
    #[arg(
        long,
        value_name = "CHANGE",
        requires = "metric",
        help_heading = "What to hunt"
    )]
    threshold: Option<Threshold>,
    /// The kernels whose resources count [default: each]
    #[arg(
        long,
        value_name = "GLOB",
        requires = "metric",
        help_heading = "What to hunt"
    )]
    kernel: Option<String>,
    /// Go on from each finding to its cause, as `why` does
    #[arg(long, conflicts_with = "manual", help_heading = "What to hunt")]
    why: bool,
    #[command(flatten)]
    permissions: Permissions,
    /// Build under one release and run under the other, to blame the compiler or the runtime
    #[arg(long, help_heading = "What to hunt")]
    isolate: bool,
    /// Build each candidate, and wait for `gpubisect mark`
    #[arg(long, conflicts_with_all = ["metric", "isolate", "detach"], help_heading = "What to hunt")]
    manual: bool,

    /// How sure to be before blaming, from 0.5 to 0.999999
    #[arg(long, default_value = "0.99", value_parser = confidence, help_heading = "How hard to look")]
    confidence: f64,
    /// The most runs to reproduce a failure. Twice as many may be spent to tell the ends apart
    /// [default: 60, or 3 with no test named]
    #[arg(long, value_name = "N", value_parser = flags::positive, help_heading = "How hard to look")]
    tries: Option<u32>,
    /// Trust single runs, for a test that is never flaky
    #[arg(long, help_heading = "How hard to look")]
    deterministic: bool,
    /// Ignore stored results
    #[arg(long, help_heading = "How hard to look")]
    fresh: bool,
    /// Give the first answer, without confirming it by clean builds and a revert
    #[arg(long, conflicts_with = "rebuild", help_heading = "How hard to look")]
    trust_stored: bool,
    /// Ignore stored results and cached builds
    #[arg(long, help_heading = "How hard to look")]
    rebuild: bool,
    #[command(flatten)]
    limits: Limits,

    /// Follow only the first parent of each merge
    #[arg(long, help_heading = "Commits")]
    first_parent: bool,
    /// Look first at the commits that change this path
    #[arg(long = "path", value_name = "PATH", help_heading = "Commits")]
    paths: Vec<Utf8PathBuf>,
    /// Search the commits that this submodule gained between the ends, holding the rest at the newer end
    #[arg(long, value_name = "PATH", help_heading = "Commits")]
    submodule: Option<Utf8PathBuf>,
    /// Apply this patch at each step
    #[arg(long = "patch", value_name = "FILE", help_heading = "Commits")]
    patches: Vec<Utf8PathBuf>,
    /// Search with incremental builds, and confirm the answer with clean ones [default: true]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", help_heading = "Commits")]
    incremental: Option<bool>,

    /// Install this too where an end is NAME==VERSION: a requirement, or pip:PATH for all of an environment
    #[arg(
        long = "with-package",
        value_name = "REQUIREMENT",
        help_heading = "Packages and images"
    )]
    with_packages: Vec<String>,
    /// A version of Python, or the path of one [default: the active one]
    #[arg(long, value_name = "VERSION", help_heading = "Packages and images")]
    python: Option<String>,
    /// What runs the images: docker, podman, apptainer or singularity [default: by the image's name]
    #[arg(long, value_name = "NAME", value_parser = flags::word::<ContainerEngine>, help_heading = "Packages and images")]
    engine: Option<ContainerEngine>,

    /// Shell text that builds
    #[arg(long, value_name = "CMD", help_heading = "With no suite")]
    build: Option<String>,
    /// A file from the working tree, to lay over every commit
    #[arg(long, value_name = "PATH", help_heading = "With no suite")]
    copy: Vec<String>,
    /// The command's time limit [default: 10m]
    #[arg(long, value_name = "TIME", value_parser = seconds, help_heading = "With no suite")]
    timeout: Option<f64>,
    #[command(flatten)]
    place: Where,
}

/// `-h` shows these, and `--help` shows all.
const USUAL_FLAGS: [&str; 8] = [
    "good", "bad", "arch", "metric", "why", "fetch", "build", "max-time",
];

fn only_usual_in_short_help(argument: clap::Arg) -> clap::Arg {
    let is_unusual = argument
        .get_long()
        .is_some_and(|flag| !USUAL_FLAGS.contains(&flag));
    argument.hide_short_help(is_unusual)
}

/// A patch is copied and applied at every step, so a huge one is surely the wrong file.
fn check_size(patch: &Utf8Path) -> Result<()> {
    const MOST_MIB: u64 = 256;
    if patch
        .metadata()
        .is_ok_and(|about| about.len() > MOST_MIB << 20)
    {
        return Err(
            Error::unreadable(patch, format!("a patch may have {MOST_MIB} MiB"))
                .hint("name a file that `git diff` wrote"),
        );
    }
    Ok(())
}

fn confidence(text: &str) -> std::result::Result<f64, String> {
    text.parse()
        .ok()
        .filter(|level| (0.5..=0.999_999).contains(level))
        .ok_or("give a probability from 0.5 to 0.999999".into())
}

/// One word of a command, as shell text. A word that holds a secret is put in single quotes, the one
/// way of quoting in which the secret is found again.
fn quoted(word: &str) -> String {
    if secrets::hide_known(word) == word {
        return shell_line([word]);
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}

impl Start {
    /// Whether the command line stands in for a suite.
    fn is_bare(&self, app: &App) -> Result<bool> {
        let has_suite = app.global.suite.is_some();
        let bare = !self.command.is_empty()
            || (self.manual && !has_suite && (self.build.is_some() || nearest()?.is_none()));
        if bare && has_suite {
            return Err(Error::input("give either --suite or a command after `--`"));
        }
        if !bare && (self.build.is_some() || !self.copy.is_empty() || self.timeout.is_some()) {
            return Err(
                Error::input("--build, --copy and --timeout go with a command")
                    .hint("end the line with `-- CMD`, or set them in the suite"),
            );
        }
        if self.manual && self.good.len() > 1 {
            return Err(Error::input("--manual follows one axis at a time"));
        }
        if self.submodule.is_some() && self.good.len() > 1 {
            return Err(Error::input("--submodule searches commits only")
                .hint("hold ROCm still with --rocm"));
        }
        Ok(bare)
    }

    fn bare_command(&self) -> Result<BareCommand> {
        Ok(BareCommand {
            folder: current_folder()?,
            test: match &self.command[..] {
                [] => None,
                // One word is shell text, unless it is a file, whose name may need quoting.
                [text] if !Utf8Path::new(text).is_file() => Some(text.clone()),
                words => Some(
                    words
                        .iter()
                        .map(|word| quoted(word))
                        .collect::<Vec<_>>()
                        .join(" "),
                ),
            },
            build: self.build.clone(),
            copy: self.copy.clone(),
            timeout: self.timeout,
        })
    }

    fn goal(&self) -> Goal {
        match self.metric.clone() {
            _ if self.manual => Goal::Judgement,
            Some(name) => Goal::Metric {
                name,
                threshold: self.threshold,
                kernel: self.kernel.clone(),
            },
            None => Goal::Failure {
                pattern: self.pattern.clone(),
                of_any_kind: self.any_failure,
            },
        }
    }

    /// All that was asked for, with the ends still to be resolved.
    fn request(&self, suite: SuiteSource) -> Result<Request> {
        let absolute = |paths: &[Utf8PathBuf]| {
            paths
                .iter()
                .map(|path| resolved(path))
                .collect::<Result<Vec<_>>>()
        };
        Ok(Request {
            selection: self.tests.selection(),
            ends: Ends {
                first_parent: self.first_parent,
                paths: absolute(&self.paths)?,
                find_fix: self.find_fix,
                ..Ends::default()
            },
            arch: self.arch.clone(),
            variant: self.variant.clone(),
            patches: absolute(&self.patches)?,
            goal: self.goal(),
            rigor: Rigor {
                confidence: self.confidence,
                tries: self.tries,
                deterministic: self.deterministic,
                fresh: self.fresh || self.rebuild,
                rebuild: self.rebuild,
                trust_stored: self.trust_stored,
                incremental: self.incremental,
            },
            isolate: self.isolate,
            descent: self.why.then(|| self.permissions.descent(Vec::new())),
            execution: self.place.execution(),
            ..Request::new(suite)
        })
    }

    pub fn run(self, app: &App) -> Result<Exit> {
        self.patches
            .iter()
            .try_for_each(|patch| check_size(patch))?;
        let home = app.home()?;
        let events = app.events();
        let (mut project, source) = if self.is_bare(app)? {
            let source = SuiteSource::Command(self.bare_command()?);
            (Project::open(&source, &home, &events)?, source)
        } else {
            let project = app.project(&home)?;
            let source = SuiteSource::File(project.reference.clone());
            (project, source)
        };
        let mut request = Request {
            work_dir: Some(home.work.top().into()),
            ..self.request(source)?
        };
        let implying = ImplyingWords {
            good: &self.good,
            bad: &self.bad,
            with: &self.with_packages,
            python: self.python.as_deref(),
            engine: self.engine,
        };
        project.implied = imply(&implying, &project, &events)?;
        request.ends.implied = project.implied.clone();
        // Nothing lies between two environments, so the first stage only shows that they differ.
        if !project.implied.environments.is_empty() && !self.manual {
            request.descent = Some(self.permissions.descent(Vec::new()));
        }
        let installs = installs_for(
            &home,
            &project,
            &request.execution,
            request.arch.as_deref(),
            &events,
        )?;
        let words = ends::Words {
            good: &self.good,
            bad: &self.bad,
            rocm: self.rocm.as_deref(),
            commit: self.commit.as_deref(),
            settings: &self.settings,
            submodule: self.submodule.as_deref(),
        };
        ends::resolve(&mut request, &words, &project, &installs, &events)?;
        let record = bisect::begin(request, &project.suite.name);
        let session = Session::open(record, &home, project, installs, &events)?;
        go_on(app, &home, session, &self.limits, self.place.detach)
    }
}
