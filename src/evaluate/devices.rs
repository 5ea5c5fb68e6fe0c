//! The device probe: a small program that each toolchain compiles for itself, and that lists the GPUs that
//! work under it.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use camino::{Utf8Path, Utf8PathBuf};

use super::order::Assignment;
use super::prepared::Prepared;
use super::preparer::Preparer;
use super::role::Role;
use crate::exec::{Control, Launch, Report, Status, run_one};
use crate::model::{
    Configuration, Device, Ending, Error, ErrorKind, Needs, Overlay, Platform, Result, Test,
    Toolchain, digest,
};
use crate::os::files::{own_program, write};
use crate::project::built_in::support_file;
use crate::rocm::support;
use crate::toolchain::Toolchains;
use crate::tree::BuildStep;
use crate::workdir::{Shelf, publish};
use crate::workspace::Workspace;

const PROBE_TIMEOUT: f64 = 120.0;
/// The shell's exit code for a command that it cannot find.
const NOT_FOUND: i32 = 127;

#[derive(Clone, Copy, PartialEq)]
enum Probe {
    /// It has no kernel, so that one build serves every arch. The toolchain that runs the tests compiles it.
    Listing,
    /// It also runs a kernel and checks the result. It is compiled and run as a test is.
    WithKernel,
}

/// The probes that go with an assignment's tests.
#[derive(Default)]
pub struct Probes {
    /// Lists the GPUs on which the tests may run.
    pub listing: Option<Launch>,
    /// Shows whether a mix can run a kernel at all.
    pub control: Option<Control>,
    /// Says that the release is older than the GPU, so that it cannot even compile for it.
    pub too_old: Option<String>,
    /// Says that the release cannot start on the emulator.
    pub emulator_failure: Option<BuildStep>,
}

pub struct Devices<'a> {
    workspace: Rc<Workspace<'a>>,
    toolchains: Rc<Toolchains<'a>>,
    preparer: Rc<Preparer<'a>>,
    /// Each probe's program, or why it could not be compiled.
    programs: HashMap<Utf8PathBuf, Result<Utf8PathBuf>>,
    /// The toolchains that have a hipcc, which failed on the probe.
    rejecting: HashSet<Toolchain>,
    /// The toolchains under which the emulator has been seen to start a program that does nothing.
    emulating: HashSet<Toolchain>,
}

impl<'a> Devices<'a> {
    pub fn new(
        workspace: Rc<Workspace<'a>>,
        toolchains: Rc<Toolchains<'a>>,
        preparer: Rc<Preparer<'a>>,
    ) -> Self {
        Self {
            workspace,
            toolchains,
            preparer,
            programs: HashMap::new(),
            rejecting: HashSet::new(),
            emulating: HashSet::new(),
        }
    }

    /// The GPUs that work under a configuration. With no GPU, launcher or emulator, nothing is run.
    pub fn list(&mut self, configuration: &Configuration) -> Result<Vec<Device>> {
        let prepared = self.preparer.prepare(configuration)?;
        if !may_find_gpu(&prepared) {
            return Ok(Vec::new());
        }
        let Some(probe) = self.listing_probe(&prepared)? else {
            return Ok(Vec::new());
        };
        let found = self.workspace.dispatcher.worker.devices(&probe);
        found.map_err(|log| Error::unfit("the device probe found no working GPU").detail(log))
    }

    /// The probes that go with an assignment. There are none unless one of its tests may use a GPU.
    pub fn probes_for(&mut self, assignment: &Assignment) -> Result<Probes> {
        let prepared = &assignment.prepared;
        let mut tests = assignment.open_tests();
        if !may_find_gpu(prepared) || !tests.any(|planned| Role::of(&planned.test) == Role::Gpu) {
            return Ok(Probes::default());
        }
        let configuration = &prepared.configuration;
        if can_probe_afterwards(assignment) {
            return Ok(Probes {
                control: self.control(prepared)?,
                ..Probes::default()
            });
        }
        let listing = self.listing_probe(prepared)?;
        // A site may have taught an old release a new GPU, so one that compiles the probe is asked.
        let toolchain = configuration.running_toolchain();
        let too_old = match &toolchain.version {
            Some(release) if listing.is_none() || self.rejecting.contains(toolchain) => {
                support::predates(release, configuration.arch_name())
            }
            _ => None,
        };
        Ok(Probes {
            emulator_failure: self.emulator_failure(prepared)?,
            listing,
            too_old,
            control: self.control(prepared)?,
        })
    }

    /// The error to give each GPU test if the release cannot start on the emulator, since their
    /// runs then say nothing of them.
    fn emulator_failure(&mut self, prepared: &Prepared) -> Result<Option<BuildStep>> {
        if prepared.emulation.is_none() {
            return Ok(None);
        }
        let worker = &self.workspace.clone().dispatcher.worker;
        let probe = self.listing_probe(prepared)?;
        let log = probe.and_then(|probe| worker.devices(&probe).err());
        Ok(log.map(|log| unfit_on_emulator(prepared, log)))
    }

    /// The error to record in place of a run on the emulator, if the emulator itself does not work
    /// under that release.
    ///
    /// After a test that loaded HIP, the device probe is asked. After one that failed without
    /// loading HIP, it is enough to see that the emulator starts a program that does nothing, which
    /// is much quicker.
    pub fn emulator_failure_behind(
        &mut self,
        prepared: &Prepared,
        test: &Test,
        report: &Report,
    ) -> Result<Option<BuildStep>> {
        if prepared.emulation.is_none() || Role::of(test) != Role::Gpu {
            return Ok(None);
        }
        if report.runtime_libraries().next().is_some() {
            return self.emulator_failure(prepared);
        }
        let toolchain = prepared.configuration.running_toolchain();
        if report.succeeded() || self.emulating.contains(toolchain) {
            return Ok(None);
        }
        let empty_run = run_one(&self.launch(prepared, Utf8Path::new("true")))?;
        if !empty_run.succeeded() {
            return Ok(Some(unfit_on_emulator(prepared, empty_run.log)));
        }
        self.emulating.insert(toolchain.clone());
        Ok(None)
    }

    /// Compiles the probe that lists a configuration's GPUs, and gives its path.
    pub fn compile_listing_probe(&mut self, configuration: &Configuration) -> Result<Utf8PathBuf> {
        self.program(configuration, Probe::Listing)
    }

    /// The command that lists a configuration's GPUs. Where the toolchain cannot compile the probe,
    /// this is a `gpubisect-probe` beside our own program, or else a command that fails with the
    /// compiler's error. `None` if there is neither such a program nor a compiler.
    fn listing_probe(&mut self, prepared: &Prepared) -> Result<Option<Launch>> {
        let known_before = self.programs.len();
        let error = match self.program(&prepared.configuration, Probe::Listing) {
            Ok(program) => return Ok(Some(self.launch(prepared, &program))),
            Err(error) if error.kind == ErrorKind::Interrupted => return Err(error),
            Err(error) => error,
        };
        if let Ok(gpubisect) = own_program()
            && let beside_us = gpubisect.with_file_name("gpubisect-probe")
            && beside_us.exists()
        {
            return Ok(Some(self.launch(prepared, &beside_us)));
        }
        if self
            .rejecting
            .contains(prepared.configuration.running_toolchain())
        {
            return Ok(Some(self.failing_probe(error)));
        }
        let is_first_try = self.programs.len() > known_before;
        // Many mixes compile nothing at all. That is no fault of the machine, and their control tells of it.
        let toolchain = prepared.configuration.running_toolchain();
        if is_first_try && toolchain.overlays.is_empty() {
            self.workspace.warn(format!(
                "{error}, so its GPUs are neither chosen nor checked; see `gpubisect doctor`"
            ));
        }
        Ok(None)
    }

    /// The probes that show whether a mix can run a kernel where its installs can. `None` where a
    /// configuration has one plain install.
    fn control(&mut self, prepared: &Prepared) -> Result<Option<Control>> {
        let configuration = &prepared.configuration;
        if configuration.runtime.is_none() && configuration.toolchain.overlays.is_empty() {
            return Ok(None);
        }
        let mut plain = Vec::new();
        for toolchain in self.installs_in(configuration)? {
            let unmixed = self.preparer.prepare(&Configuration {
                toolchain,
                runtime: None,
                units: None,
                ..configuration.clone()
            })?;
            plain.push(self.kernel_probe(&unmixed)?);
        }
        Ok(Some(Control {
            mixed: self.kernel_probe(prepared)?,
            plain,
        }))
    }

    /// The installs from which a configuration's toolchains are put together, each as it is.
    fn installs_in(&self, configuration: &Configuration) -> Result<Vec<Toolchain>> {
        let mut names = Vec::new();
        for toolchain in [&configuration.toolchain, configuration.running_toolchain()] {
            names.extend(&toolchain.install);
            for overlay in &toolchain.overlays {
                if let Overlay::Component { from, .. }
                | Overlay::Headers { from, .. }
                | Overlay::Declarations { from, .. } = overlay
                {
                    names.push(from);
                }
            }
        }
        names.sort();
        names.dedup();
        let plain = |name: &String| Ok(self.toolchains.install(name)?.toolchain());
        names.into_iter().map(plain).collect()
    }

    fn kernel_probe(&mut self, prepared: &Prepared) -> Result<Launch> {
        match self.program(&prepared.configuration, Probe::WithKernel) {
            Ok(program) => Ok(self.launch(prepared, &program)),
            Err(error) if error.kind == ErrorKind::Interrupted => Err(error),
            Err(error) => Ok(self.failing_probe(error)),
        }
    }

    /// Stands for a probe that could not be compiled. It says why, and finds no GPU.
    fn failing_probe(&self, error: Error) -> Launch {
        Launch {
            script: r#"printf '%s\n' "$@"; exit 1"#.into(),
            arguments: [vec![error.message], error.details].concat(),
            cwd: self.workspace.home.work.top().into(),
            timeout: PROBE_TIMEOUT,
            ..Launch::default()
        }
    }

    fn launch(&self, prepared: &Prepared, program: &Utf8Path) -> Launch {
        let mut launch = prepared.launch_at(self.workspace.home.work.top(), Role::Gpu);
        // The worker runs equal probes only once, so they must not differ by their commit.
        launch.env.remove("GPUBISECT_COMMIT");
        Launch {
            script: r#"exec "$1""#.into(),
            arguments: vec![program.to_string()],
            timeout: PROBE_TIMEOUT,
            ..launch
        }
    }

    /// Compiles a probe for a configuration, unless that was done before. The variant's flags are left out.
    fn program(&mut self, configuration: &Configuration, probe: Probe) -> Result<Utf8PathBuf> {
        let toolchain = match probe {
            Probe::Listing => configuration.running_toolchain(),
            Probe::WithKernel => &configuration.toolchain,
        };
        let compiling = self.preparer.prepare(&Configuration {
            toolchain: toolchain.clone(),
            runtime: None,
            variant: None,
            units: None,
            platform: Platform::Gpu,
            ..configuration.clone()
        })?;
        let source = support_file("probe.hip");
        let arch = (probe == Probe::WithKernel).then(|| configuration.arch_name());
        let key = digest(&(&compiling.conditions.fingerprint, source, arch));
        let program = self.workspace.home.work.shelf(Shelf::Probes).join(key);
        let compiled = self.programs.entry(program.clone()).or_insert_with(|| {
            let make = |draft: &Utf8Path| {
                let report = compile(&compiling, source, probe, draft)?;
                if report.succeeded() && draft.exists() {
                    return Ok(());
                }
                if probe == Probe::Listing && was_rejected(&report) {
                    self.rejecting.insert(toolchain.clone());
                }
                let message = format!("ROCm {toolchain} cannot compile the device probe");
                Err(Error::unfit(message).detail(report.log))
            };
            publish(&program, make).map(|()| program)
        });
        compiled.clone()
    }
}

/// Whether the listing probe can wait until a test has loaded HIP. On the emulator it takes seconds
/// and has no GPU to choose, so it waits, unless a test says that it needs a GPU or the release may
/// be too old for the arch.
fn can_probe_afterwards(assignment: &Assignment) -> bool {
    let configuration = &assignment.prepared.configuration;
    let release = configuration.running_toolchain().version.as_ref();
    let mut needs = assignment.open_tests().map(|it| it.test.recipe.needs);
    configuration.is_emulated()
        && needs.all(|needs| needs != Some(Needs::Gpu))
        && release.is_none_or(|it| support::predates(it, configuration.arch_name()).is_none())
}

/// Whether there was a compiler, and it failed.
fn was_rejected(compile: &Report) -> bool {
    match compile.status {
        Status::Ended(ending) => !matches!(ending, Ending::Exit(0 | NOT_FOUND)),
        _ => false,
    }
}

fn unfit_on_emulator(prepared: &Prepared, log: String) -> BuildStep {
    let toolchain = prepared.configuration.running_toolchain();
    let error = Error::unfit(format!("ROCm {toolchain} does not work on the emulator"));
    BuildStep {
        log,
        ..BuildStep::of_error(&error)
    }
}

fn may_find_gpu(prepared: &Prepared) -> bool {
    prepared.runner.is_some() && (prepared.may_reach_gpu || prepared.configuration.is_emulated())
}

/// Makes the program `draft`, which lies alone in a folder.
fn compile(prepared: &Prepared, source: &[u8], probe: Probe, draft: &Utf8Path) -> Result<Report> {
    let folder = draft.parent().unwrap_or(draft);
    write(&folder.join("probe.hip"), source)?;
    let mut arguments = vec!["probe.hip", "-o", draft.as_str()];
    if probe == Probe::WithKernel {
        arguments.push("-DWITH_KERNEL");
    }
    run_one(&prepared.hipcc(prepared.launch_at(folder, Role::Build), &arguments))
}
