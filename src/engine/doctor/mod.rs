//! What this machine has and lacks, each with its cure.

mod check;
mod report;

use camino::Utf8Path;
pub use check::{Check, Health};
use itertools::Itertools;
pub use report::report;

use super::Engine;
use crate::axes::GETTING_SKOPEO;
use crate::model::{
    BareCommand, Configuration, Error, ErrorKind, Events, Executor, Result, SuiteSource, Toolchain,
};
use crate::os::files::{expand_home, find_program};
use crate::packages::{GETTING_UV, find_uv};
use crate::project::{Home, Project};
use crate::rocm::{
    self, Emulator, GETTING_ONE, GETTING_THE_EMULATOR, Install, ModuleSystem, support,
};
use crate::store::Store;
use crate::suite::Site;
use crate::workdir::{Lease, Shelf, WorkFolder, scratch_folder};
use crate::workspace::Options;

fn program(name: &str, cure: &str) -> Result<String> {
    find_program(name)
        .map(String::from)
        .ok_or_else(|| Error::unfit("not on PATH").hint(cure))
}

/// The programs that only some work needs.
fn tools() -> impl Iterator<Item = Check> {
    let none_found = |cure| Error::unfit("none found").hint(cure);
    let uv = find_uv().map(String::from);
    let modules = ModuleSystem::find().map(|system| system.program.clone());
    let tools = [
        ("git", program("git", "install git, to test a repository")),
        (
            "bubblewrap",
            program(
                "bwrap",
                "install bubblewrap, for Debian's builds and other roots",
            ),
        ),
        (
            "mmdebstrap",
            program("mmdebstrap", "install mmdebstrap, for Debian's builds"),
        ),
        (
            "gpgv",
            program(
                "gpgv",
                "install gpgv, or on RHEL gnupg2, for AMD's packages",
            ),
        ),
        ("uv", uv.ok_or(none_found(GETTING_UV))),
        ("skopeo", program("skopeo", GETTING_SKOPEO)),
        (
            "modules",
            modules.ok_or(none_found("only installs that are modules need one")),
        ),
        ("Slurm", program("sbatch", "only --executor slurm needs it")),
    ];
    tools
        .into_iter()
        .map(|(name, found)| Check::of(name, found, Health::Missing))
}

fn gpus() -> Check {
    let machine = rocm::machine();
    if machine.archs.is_empty() {
        let cure = "without the emulator, kernels are only compiled here; --launcher or --executor slurm reaches a GPU elsewhere";
        return Check::of(
            "GPU",
            Err(Error::unfit("none found").hint(cure)),
            Health::Missing,
        );
    }
    // Neither NVIDIA's GPUs nor those that WSL lends have this device.
    let needs_kfd = machine
        .driver
        .as_ref()
        .is_some_and(|driver| driver.starts_with("amdgpu"));
    if needs_kfd
        && let Err(error) = std::fs::File::options()
            .read(true)
            .write(true)
            .open("/dev/kfd")
    {
        let cure =
            "join the group that owns it, usually render; a container needs --device /dev/kfd";
        return Check::broken(
            "GPU",
            Error::unfit(format!("cannot open /dev/kfd: {error}")).hint(cure),
        );
    }
    let parts = [
        Some(machine.archs.join(", ")),
        machine.driver,
        machine.firmware,
    ];
    Check::ok("GPU", parts.into_iter().flatten().join("; "))
}

fn emulator(site: &Site, installs: &[Install]) -> Check {
    let describe = |found: Option<Emulator>| {
        let emulator = found.ok_or(Error::unfit("none found").hint(GETTING_THE_EMULATOR))?;
        Ok(format!(
            "{} in {}, for {}",
            emulator.version,
            emulator.prefix(),
            emulator.archs().join(", ")
        ))
    };
    let found = Emulator::find(
        site.emulator.as_deref().map(expand_home).as_deref(),
        installs,
    );
    Check::of(
        "emulator",
        found.and_then(describe),
        if site.emulator.is_some() {
            Health::Broken
        } else {
            Health::Missing
        },
    )
}

fn database(home: &Home) -> Result<String> {
    let store = Store::open_existing(&home.database)?;
    store.check_writable()?;
    match store.damage()?.or(home.lock_warning()) {
        Some(trouble) => Err(Error::unfit(trouble).hint("name another with --db")),
        None => Ok(home.database.to_string()),
    }
}

fn work_folder(work: &WorkFolder) -> Result<String> {
    let folder = work.top();
    let unusable = |why: &dyn std::fmt::Display| {
        Error::unfit(format!("{folder}: {why}")).hint("name another with --work-dir")
    };
    Lease::take(work)?;
    let space = rustix::fs::statvfs(folder.as_std_path()).map_err(|error| unusable(&error))?;
    let free_mib = (space.f_bavail * space.f_frsize) >> 20;
    if free_mib < 100 {
        Err(unusable(&"the disk is full"))
    } else {
        Ok(format!("{folder}, with {} GiB free", free_mib >> 10))
    }
}

/// Compiles the device probe under an install and runs it, and says what it found.
fn try_probe(engine: &mut Engine, install: &Install, arch: &str) -> Result<String> {
    if install.missing().is_some() {
        return Ok("not fetched yet".into());
    }
    let toolchain = install.toolchain();
    let platform = engine
        .evaluator
        .platform(arch, std::slice::from_ref(&toolchain))?;
    let configuration = Configuration {
        toolchain,
        arch: Some(arch.into()),
        platform,
        ..Configuration::default()
    };
    engine.evaluator.prepare(&configuration)?;
    let usual_cure = "it needs hipcc and HIP's headers; on a node without them, build gpubisect with --features hip-sys";
    let cure = support::predates(&install.version, arch).unwrap_or(usual_cure.into());
    engine
        .evaluator
        .compile_probe(&configuration)
        .map_err(|error| error.hint(cure))?;
    let likely_cause = support::predates(&install.version, arch)
        .or_else(|| support::outside_window(&install.version, &rocm::machine()))
        .unwrap_or("this release may not support this GPU or its driver".into());
    let devices = engine
        .evaluator
        .devices(&configuration)
        .map_err(|error| error.hint(likely_cause))?;
    let found = if devices.is_empty() {
        "no GPU to run it on".into()
    } else {
        devices.iter().join("; ")
    };
    let emulated = if configuration.is_emulated() {
        ", emulated"
    } else {
        ""
    };
    Ok(format!("compiles the probe for {arch}; {found}{emulated}"))
}

pub fn examine(
    home: &Home,
    suite: Option<&Utf8Path>,
    arch: Option<String>,
    options: Options,
    events: Events,
) -> Result<Vec<Check>> {
    let project = Project::own(suite, home, events);
    let named = project.as_ref().map(|project| {
        project
            .as_ref()
            .map_or("none here, so the built-in one is used".into(), |project| {
                project.reference.to_string()
            })
    });

    let work = work_folder(&home.work);
    let can_build = work.is_ok();
    let mut checks = vec![
        Check::of("suite", named.map_err(Error::clone), Health::Broken),
        Check::of("database", database(home), Health::Broken),
        Check::of("work folder", work, Health::Broken),
    ];
    checks.extend(tools());
    checks.push(gpus());
    let site = project
        .ok()
        .flatten()
        .map(|project| project.suite.site)
        .unwrap_or_default();
    let installs = home.installs(Some(&site), events);
    checks.push(emulator(
        &site.clone().over(home.site.clone()),
        &installs.all,
    ));
    if installs.all.is_empty() {
        checks.push(Check::of(
            "ROCm",
            Err(Error::unfit("no install found").hint(GETTING_ONE)),
            Health::Missing,
        ));
    }
    if !can_build {
        return Ok(checks);
    }
    // The probe runs in an empty suite with a database of its own, so that it works even if the user's are broken.
    let scratch = scratch_folder(&home.work.shelf(Shelf::Scratch))?;
    let home = Home {
        database: scratch.path().join("results.db"),
        ..home.clone()
    };
    let mut project = Project::open(
        &SuiteSource::Command(BareCommand {
            folder: scratch.path().into(),
            ..BareCommand::default()
        }),
        &home,
        events,
    )?;
    project.suite.site = Site {
        executor: Some(Executor::Local),
        ..site
    };
    let mut engine = Engine::with_installs(&home, project, installs.clone(), options, &|_| ())?;
    let toolchains: Vec<Toolchain> = installs.all.iter().map(Install::toolchain).collect();
    for (index, install) in installs.all.iter().enumerate() {
        // The older installs are left out, so that one which is too old for the emulator keeps no other from it.
        let arch = match &arch {
            Some(arch) => arch.clone(),
            None => engine.evaluator.usual_arch(&toolchains[index..])?,
        };
        match try_probe(&mut engine, install, &arch) {
            Err(error) if error.kind == ErrorKind::Interrupted => return Err(error),
            found => checks.push(Check::of(
                &format!("ROCm {}", install.name),
                found,
                Health::Broken,
            )),
        }
    }
    Ok(checks)
}
