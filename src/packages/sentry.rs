//! Keeps a command from testing the user's own packages in place of an environment's.
//!
//! A program that the environment lacks, such as `pytest`, is still found on the user's `PATH`, and runs under the
//! user's Python. That is harmless for a tool such as Meson. So the *sentry*, a module that each Python loads at its
//! start, vetoes the command only when another Python than the environment's asks for one of its packages.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::symlink;

use camino::Utf8Path;

use super::interpreter::PYTHON_NAME;
use crate::model::text::pattern;
use crate::model::{OrUnfit, Result};
use crate::os::files::{children, create_folder, name, write, write_program};

const MODULE: &str = include_str!("sentry.py");
const STAND_IN: &str = include_str!("stand_in.bash");
pub(super) const SCRIPTS: [&str; 2] = [MODULE, STAND_IN];

/// The sentry's folder in an environment.
const FOLDER: &str = "sentry";
/// A script names its interpreter within this many bytes.
const HEAD_BYTES: u64 = 512;

/// Which of a command's Pythons load the sentry.
#[derive(Clone, Copy)]
pub enum Watched {
    Every,
    /// Only those that are started through the user's `PATH`. This is for builds, in which uv makes environments of
    /// its own that rightly have their own copies of packages such as setuptools.
    OnPath,
}

/// The names of the programs on the user's `PATH` that may start a Python: interpreters, scripts, and pyenv's shims.
fn users_python_programs() -> BTreeSet<String> {
    let interpreter = pattern(PYTHON_NAME);
    let script = pattern(r"(?is)\A#!.*(?:python|pyenv)");
    let is_script = |program: &Utf8Path| {
        let mut head = Vec::new();
        let read =
            File::open(program).and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut head));
        read.is_ok() && script.is_match(&String::from_utf8_lossy(&head))
    };
    let path = std::env::var("PATH").unwrap_or_default();
    let programs = path.split(':').flat_map(|folder| children(folder.into()));
    programs
        .filter(|program| program.is_file())
        .filter(|program| interpreter.is_match(name(program)) || is_script(program))
        .map(|program| name(&program).to_string())
        .collect()
}

/// Puts the sentry into an environment, with a stand-in for each of the user's Python programs that it lacks.
pub(super) fn post_in(environment: &Utf8Path) -> Result<()> {
    let folder = environment.join(FOLDER);
    write(&folder.join("site/sitecustomize.py"), MODULE)?;
    write_program(&folder.join("stand-in"), STAND_IN)?;
    create_folder(&folder.join("bin"))?;
    for program in users_python_programs() {
        if !environment.join("bin").join(&program).exists() {
            symlink("../stand-in", folder.join("bin").join(program))
                .or_unfit("write in", &folder)?;
        }
    }
    Ok(())
}

/// The words that run a command under the sentry. They go right in front of it and after its launcher, so that a
/// launcher which is written in Python is not watched.
pub fn wrapper(environment: &Utf8Path, watched: Watched) -> Vec<String> {
    let python_path = match watched {
        Watched::Every => r#"export PYTHONPATH="$0/site${PYTHONPATH:+:$PYTHONPATH}"; "#,
        Watched::OnPath => "",
    };
    let script = format!(r#"{python_path}PATH=$0/bin:$PATH; exec "$@""#);
    let folder = environment.join(FOLDER).into_string();
    vec!["/bin/sh".into(), "-c".into(), script, folder]
}
