//! Stand-ins for the C++ compilers that a build calls by itself, with neither hipcc nor CMake between.

use camino::{Utf8Path, Utf8PathBuf};

use super::host_compilers;
use crate::model::{EnvChanges, Result};
use crate::os::files::{name, write_program};
use crate::os::variables::value_after;
use crate::rocm::Active;

/// Cray's wrapper of the C++ compiler, which belongs to no install.
const CRAY_WRAPPER: &str = "CC";
const CLANGS: [&str; 2] = ["amdclang++", "clang++"];

/// The programs that compile IR, which have stand-ins only while units are recorded.
pub const IR_TOOLS: [&str; 2] = ["llc", "opt"];

/// A stand-in lies alone in its folder. It takes that off `PATH`, and gives the shim the compiler that it hid.
pub const SCRIPT: &str = r#"#!/bin/bash
PATH=${PATH//"${0%/*}:"/}
exec "${0%/*}/../../shim" "$(type -P "${0##*/}")" "$@"
"#;

#[derive(Clone)]
pub struct StandIns {
    /// The shim's folder.
    folder: Utf8PathBuf,
    /// The install's prefix. It is `None` where the compilers in it may be the system's own.
    prefix: Option<Utf8PathBuf>,
}

fn folder_of(shim: &Utf8Path, compiler: &str) -> Utf8PathBuf {
    shim.join("stand-ins").join(compiler)
}

impl StandIns {
    pub(super) fn write(shim: &Utf8Path) -> Result<()> {
        for compiler in CLANGS.into_iter().chain([CRAY_WRAPPER]).chain(IR_TOOLS) {
            write_program(&folder_of(shim, compiler).join(compiler), SCRIPT)?;
        }
        host_compilers::write(shim)
    }

    pub(super) fn of(shim: &Utf8Path, install: &Active) -> Self {
        Self {
            folder: shim.into(),
            prefix: install
                .has_prefix_to_itself()
                .then(|| install.prefix.clone()),
        }
    }

    /// The words that go in front of a build with this environment, inside its sandbox.
    pub fn wrapper(&self, env: &EnvChanges) -> Vec<String> {
        if !env.contains_key("GPUBISECT_UNITS") {
            return Vec::new();
        }
        host_compilers::wrapper(&self.folder)
    }

    /// Changes a build's environment so that it finds a stand-in wherever it would find the install's
    /// clang or Cray's wrapper. Any other compiler is left alone.
    pub fn put_in(&self, env: &mut EnvChanges) {
        if env.contains_key("GPUBISECT_UNITS") {
            let folders = IR_TOOLS.map(|tool| folder_of(&self.folder, tool).into_string());
            let path = format!("{}:{}", folders.join(":"), value_in(env, "PATH"));
            env.insert("PATH".into(), Some(path));
        }
        let Some(prefix) = &self.prefix else {
            return;
        };
        let is_of_install = |compiler: &Utf8Path| {
            let real = compiler.canonicalize_utf8();
            compiler.starts_with(prefix) || real.is_ok_and(|real| real.starts_with(prefix))
        };
        let mut path = value_in(env, "PATH");
        for compiler in CLANGS.into_iter().chain([CRAY_WRAPPER]) {
            let mut places = path
                .split(':')
                .map(|folder| Utf8Path::new(folder).join(compiler));
            let found = places.find(|place| place.is_file());
            if found.is_some_and(|found| compiler == CRAY_WRAPPER || is_of_install(&found)) {
                path = format!("{}:{path}", folder_of(&self.folder, compiler));
            }
        }
        env.insert("PATH".into(), Some(path));
        let named = Utf8PathBuf::from(value_in(env, "CXX"));
        if named.is_absolute() && CLANGS.contains(&name(&named)) && is_of_install(&named) {
            let stand_in = self.folder.join("llvm/bin/clang++");
            env.insert("CXX".into(), Some(stand_in.into()));
        }
    }
}

/// The value that a command sees, which is empty if the variable is not set.
fn value_in(env: &EnvChanges, variable: &str) -> String {
    value_after(env, variable).unwrap_or_default()
}
