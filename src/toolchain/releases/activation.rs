//! Uses an install that may not be here yet.

use std::os::unix::process::CommandExt;
use std::process::Command;

use super::stock::Stock;
use crate::model::{Error, Events, Result, is_nvidia};
use crate::os::files::current_folder;
use crate::os::{guard, helper};
use crate::project::Home;
use crate::rocm::{self, Active, Install, Installs, arch_or_usual};
use crate::workdir::Shelf;

/// Activates one of `installs` for an arch, fetching it first if need be.
pub fn activate(
    home: &Home,
    install: &Install,
    installs: &Installs,
    arch: &str,
    events: Events,
) -> Result<Active> {
    Stock::of(home).fetch(install, events)?;
    let mut active = rocm::activate(install, &installs.all)?;
    rocm::root_prefix::show(&mut active, &home.work.shelf(Shelf::Toolchains))?;
    if is_nvidia(arch) {
        rocm::nvidia::activate(&active, &install.name, &home.work.shelf(Shelf::Nvidia))
    } else {
        Ok(active)
    }
}

/// Replaces this process with a command under an install. It returns only if that fails.
pub fn exec(
    home: &Home,
    install: &Install,
    installs: &Installs,
    arch: Option<&str>,
    command: &[String],
    events: Events,
) -> Result<()> {
    let arch = arch_or_usual(arch);
    let active = activate(home, install, installs, &arch, events)?;
    let mut env = active.env;
    env.insert("GPUBISECT_ROCM".into(), Some(install.version.to_string()));
    env.insert("GPUBISECT_ARCH".into(), Some(arch.clone()));
    env.insert("HCC_AMDGPU_TARGET".into(), Some(arch));
    let here = current_folder()?;
    let mut words = active.sandbox.wrapper(&here, &[&here], &env);
    words.extend_from_slice(command);
    let mut process = Command::new(&words[0]);
    helper::change_env(&mut process, &env);
    guard::finish();
    let error = process.args(&words[1..]).exec();
    Err(Error::input(format!("cannot run {}: {error}", words[0])))
}
