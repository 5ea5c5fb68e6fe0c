//! Runs the `git` program.

use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};

use crate::model::{Error, Result};
use crate::os::helper;

/// These would point git at the repository of whoever started us, as in a hook.
pub const GIT_VARIABLES: [&str; 9] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_PREFIX",
    "GIT_CONFIG",
    "GIT_OBJECT_DIRECTORY",
    "GIT_QUARANTINE_PATH",
    "GIT_SHALLOW_FILE",
];

/// With these, git starts no hook, daemon or housekeeping.
const SETTINGS: [&str; 4] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "gc.auto=0",
    "maintenance.auto=false",
];

/// One call of git.
pub struct Git {
    command: Command,
    folder: Utf8PathBuf,
}

impl Git {
    pub fn in_folder(folder: &Utf8Path) -> Self {
        let mut command = Command::new("git");
        for name in GIT_VARIABLES {
            command.env_remove(name);
        }
        command
            .env("GIT_OPTIONAL_LOCKS", "0")
            .env("GIT_TERMINAL_PROMPT", "0")
            .current_dir(folder);
        let git = Self {
            command,
            folder: folder.into(),
        };
        SETTINGS.into_iter().fold(git, Self::setting)
    }

    /// Adds a setting of the form `name=value`.
    pub fn setting(mut self, setting: &str) -> Self {
        self.command.args(["-c", setting]);
        self
    }

    pub fn variable(mut self, name: &str, path: &Utf8Path) -> Self {
        self.command.env(name, path);
        self
    }

    /// Runs git, which must succeed, and gives what it printed.
    pub fn run(mut self, arguments: &[&str]) -> Result<String> {
        let verb = arguments.iter().find(|word| !word.starts_with('-'));
        let what = format!("git {} in {}", verb.unwrap_or(&""), self.folder);
        let printed = helper::printed(&what, helper::run(self.command.args(arguments)))?;
        String::from_utf8(printed).map_err(|_| {
            Error::input(format!("a file name in {} is not UTF-8", self.folder))
                .hint("rename it, or have git ignore it")
        })
    }
}
