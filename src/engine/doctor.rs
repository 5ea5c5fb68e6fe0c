//! What this machine has and lacks, each with its cure.

use camino::Utf8Path;
use itertools::Itertools;
use serde::Serialize;

use super::Engine;
use crate::model::{
    BareCommand, Configuration, Error, ErrorKind, Events, Executor, Result, SuiteSource, Toolchain,
    is_nvidia, words,
};
use crate::os::files::expand_home;
use crate::project::{Home, Project};
use crate::rocm::{self, Emulator, GETTING_ONE, GETTING_THE_EMULATOR, Install, ModuleSystem};
use crate::store::Store;
use crate::suite::Site;
use crate::workdir::{Lease, Shelf, WorkFolder, scratch_folder};
use crate::workspace::Options;

words! {
    Health {
        Ok = "ok",
        /// Something optional is absent.
        Missing = "missing",
        Broken = "broken",
    }
}

#[derive(Serialize)]
pub struct Check {
    pub name: String,
    pub status: Health,
    pub detail: String,
    pub cure: Option<String>,
}

fn check(name: &str, found: Result<String>, otherwise: Health) -> Check {
    match found {
        Ok(detail) => Check {
            name: name.into(),
            status: Health::Ok,
            detail,
            cure: None,
        },
        Err(error) => {
            let cause = error
                .details
                .iter()
                .find(|line| line.contains("error"))
                .or(error.details.last());
            let detail = cause.map_or(error.message.clone(), |cause| format!("{error}: {cause}"));
            Check {
                name: name.into(),
                status: otherwise,
                detail,
                cure: error.hints.into_iter().next(),
            }
        }
    }
}

fn program(name: &str, cure: &str) -> Result<String> {
    which::which(name)
        .map(|path| path.display().to_string())
        .map_err(|_| Error::unfit("not on PATH").hint(cure))
}

fn gpus() -> Check {
    let machine = rocm::machine();
    if machine.archs.is_empty() {
        let cure = "kernels are only compiled here; --launcher or --executor slurm reaches a GPU elsewhere";
        return check(
            "GPU",
            Err(Error::unfit("none found").hint(cure)),
            Health::Missing,
        );
    }
    let parts = [
        Some(machine.archs.join(", ")),
        machine.driver,
        machine.firmware,
    ];
    let is_amd = !is_nvidia(&machine.archs[0]);
    let opened = std::fs::File::options()
        .read(true)
        .write(true)
        .open("/dev/kfd")
        .err()
        .filter(|_| is_amd);
    let refused = opened.map(|error| {
        Error::unfit(format!("cannot open /dev/kfd: {error}")).hint(
            "join the group that owns it, usually render; a container needs --device /dev/kfd",
        )
    });
    check(
        "GPU",
        refused.map_or(
            Ok(parts.into_iter().flatten().collect::<Vec<_>>().join("; ")),
            Err,
        ),
        Health::Broken,
    )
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
    check(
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
        Error::unfit(format!("{}: {why}", folder)).hint("name another with --work-dir")
    };
    Lease::take(work)?;
    let space = rustix::fs::statvfs(folder.as_std_path()).map_err(|error| unusable(&error))?;
    let free = (space.f_bavail * space.f_frsize) >> 20;
    if free < 100 {
        Err(unusable(&"the disk is full"))
    } else {
        Ok(format!("{}, with {} GiB free", folder, free >> 10))
    }
}

fn under(engine: &mut Engine, install: &Install, arch: &str) -> Result<String> {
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
    let cure = "it needs hipcc and HIP's headers; on a node without them, build gpubisect with --features hip-sys";
    engine
        .evaluator
        .compile_probe(&configuration)
        .map_err(|error| error.hint(cure))?;
    let devices = engine
        .evaluator
        .devices(&configuration)
        .map_err(|error| error.hint("this release may not support this GPU or its driver"))?;
    let found = if devices.is_empty() {
        "no GPU to run it on".into()
    } else {
        devices
            .iter()
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join("; ")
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
    let modules = ModuleSystem::find()
        .map(|system| system.program.clone())
        .ok_or(Error::unfit("none found").hint("only installs that are modules need one"));
    let work = work_folder(&home.work);
    let can_build = work.is_ok();
    let mut checks = vec![
        check("suite", named.map_err(Error::clone), Health::Broken),
        check("database", database(home), Health::Broken),
        check("work folder", work, Health::Broken),
        check(
            "git",
            program("git", "install git, to test a repository"),
            Health::Missing,
        ),
        check(
            "bubblewrap",
            program("bwrap", "install bubblewrap, for `rocm install` and roots"),
            Health::Missing,
        ),
        check(
            "mmdebstrap",
            program("mmdebstrap", "install mmdebstrap, for `rocm install`"),
            Health::Missing,
        ),
        check("modules", modules, Health::Missing),
        check(
            "Slurm",
            program("sbatch", "only --executor slurm needs it"),
            Health::Missing,
        ),
        gpus(),
    ];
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
        checks.push(check(
            "ROCm",
            Err(Error::unfit("no install found").hint(GETTING_ONE)),
            Health::Missing,
        ));
    }
    if !can_build {
        return Ok(checks);
    }
    // An empty suite in a scratch folder, so that a broken suite or database hides nothing else.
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
    let arch = arch.map_or_else(|| engine.evaluator.usual_arch(&toolchains), Ok)?;
    for install in &installs.all {
        match under(&mut engine, install, &arch) {
            Err(error) if error.kind == ErrorKind::Interrupted => return Err(error),
            found => checks.push(check(
                &format!("ROCm {}", install.name),
                found,
                Health::Broken,
            )),
        }
    }
    Ok(checks)
}
