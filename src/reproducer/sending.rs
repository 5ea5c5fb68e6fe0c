//! What both kinds of bundle have in common: their script, and the hiding of this machine's folders.

use std::cmp::Reverse;

use camino::Utf8PathBuf;

use crate::os::files::home_folder;
use crate::why::MOST_RUNS_OF_A_FLAKE;
use crate::workspace::Workspace;

pub const SCRIPT_FILE: &str = "reproduce.sh";
pub const ISSUE_FILE: &str = "ISSUE.md";
/// The script's exit status where the failure is there.
pub const REPRODUCED: i32 = 1;

/// The resources that a script can read from a kernel's metadata, each with its key there. The others are worked out
/// from several.
pub const RESOURCE_KEYS: [(&str, &str); 6] = [
    ("vgprs", ".vgpr_count"),
    ("sgprs", ".sgpr_count"),
    ("scratch", ".private_segment_fixed_size"),
    ("spills", ".vgpr_spill_count"),
    ("sgpr_spills", ".sgpr_spill_count"),
    ("lds", ".group_segment_fixed_size"),
];

pub fn key_of_resource(resource: &str) -> Option<&'static str> {
    let (_, key) = RESOURCE_KEYS.iter().find(|(name, _)| *name == resource)?;
    Some(key)
}

/// How often a program is run before its failure counts as absent.
pub fn most_runs(is_flaky: bool) -> u32 {
    if is_flaky { MOST_RUNS_OF_A_FLAKE } else { 1 }
}

/// A text with names in place of the work folder, the home folder and some other `folders`, each given with its name.
pub fn without_folders(
    text: &str,
    workspace: &Workspace,
    mut folders: Vec<(Utf8PathBuf, &str)>,
) -> String {
    folders.push((workspace.home.work.top().into(), "$WORK"));
    folders.extend(home_folder().map(|home| (home, "$HOME")));
    folders.retain(|(folder, _)| folder != "/" && folder != "/usr");
    // A folder inside another must be replaced before that one is.
    folders.sort_by_key(|(folder, _)| Reverse(folder.as_str().len()));
    let mut text = text.to_string();
    for (folder, name) in folders {
        text = text.replace(folder.as_str(), name);
    }
    text
}
