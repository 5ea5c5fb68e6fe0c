//! Our own calls of hipcc, for `kernel:`, and the headers that the compiler says that they read.

use camino::{Utf8Path, Utf8PathBuf};
use itertools::Itertools;

use super::order::Planned;
use super::prepared::Prepared;
use super::role::Role;
use crate::exec::Launch;
use crate::model::{Action, EnvChanges, Needs};
use crate::os::stamp::{Stamp, Stamps};
use crate::rocm::Origins;
use crate::tree::{Tree, listed_headers};
use crate::workspace::Workspace;

/// This script is given a folder and a hipcc command, and precompiles for the host and for the device. It always
/// exits 0. After a failure the folder is gone, and kernels are compiled without it.
pub const PRECOMPILE: &str = r#"folder=$1; shift
mkdir -p "$folder" && : >"$folder.hip"
for side in host device; do
    "$@" "$folder.hip" --cuda-$side-only -S -Xclang -emit-pch -o "$folder/$side" || rm -rf "$folder" &
done
wait"#;

/// This script is given that folder, in which clang finds the half that fits, and a hipcc command. Only a plain
/// compile may fail a test, so one that fails with the folder is done again.
const WITH_PRECOMPILED: &str = r#"folder=$1; shift
if [ -d "$folder" ] && log=$("$@" -Xclang -include-pch -Xclang "$folder" 2>&1); then
    printf %s "$log"
else
    exec "$@"
fi"#;

/// Stamps the listed headers that no key covers, which are those outside the `covered` folders. A
/// relative path lies in the checkout, and so is covered.
pub fn outside_headers(lists: &[Utf8PathBuf], covered: &[Utf8PathBuf]) -> Stamps {
    let headers = lists.iter().flat_map(|list| listed_headers(list)).unique();
    let outside = headers.filter(|header| {
        header.is_absolute() && !covered.iter().any(|folder| header.starts_with(folder))
    });
    outside
        .filter_map(|header| Some((header.to_string(), Stamp::of(&header)?)))
        .collect()
}

/// A listed header that shows that the compiler reached around a mixed toolchain.
pub fn stray_header(lists: &[Utf8PathBuf], origins: &Origins) -> Option<Utf8PathBuf> {
    lists
        .iter()
        .flat_map(|list| listed_headers(list))
        .find(|header| header.is_absolute() && origins.is_stray(header))
}

/// The compile of a test's precompiled header. `None` if it has none.
pub fn header_launch(
    workspace: &Workspace,
    prepared: &Prepared,
    tree: &Tree,
    planned: &Planned,
) -> Option<Launch> {
    let key = planned.keys.header.as_ref()?;
    let header = reach(workspace, planned.test.recipe.precompile.as_ref()?);
    let mut launch = hipcc(prepared, tree, planned, key, &["-include", &header]);
    hand_to(PRECOMPILE, &tree.output(key), &mut launch);
    Some(launch)
}

/// The compile of a test's kernel. `None` if it has none.
pub fn kernel_launch(
    workspace: &Workspace,
    prepared: &Prepared,
    tree: &Tree,
    planned: &Planned,
) -> Option<Launch> {
    let recipe = &planned.test.recipe;
    let Action::Kernel(path) = &recipe.action else {
        return None;
    };
    let key = planned.keys.kernel.as_ref()?;
    let source = reach(workspace, path);
    let output = tree.output(key);
    let mut words = vec![source.as_str(), "-o", output.as_str()];
    if recipe.needs == Some(Needs::Build) {
        words.push("-c");
    }
    let mut launch = hipcc(prepared, tree, planned, key, &words);
    if let Some(header) = &planned.keys.header {
        hand_to(WITH_PRECOMPILED, &tree.output(header), &mut launch);
    }
    Some(launch)
}

/// The variables with which clang adds each header that it opens to a file, for the host and the device alike.
pub fn listing_headers_in(list: &Utf8Path) -> EnvChanges {
    EnvChanges::from([
        ("CC_PRINT_HEADERS".into(), Some("1".into())),
        ("CC_PRINT_HEADERS_FILE".into(), Some(list.to_string())),
    ])
}

/// A command that builds in a tree, for a test or for all, with some more variables.
pub fn build_launch(
    prepared: &Prepared,
    tree: &Tree,
    test: Option<&Planned>,
    more: EnvChanges,
) -> Launch {
    let mut variables = prepared.shim_variables(tree, test.map(|planned| &planned.keys));
    variables.extend(more);
    prepared.launch_in(
        tree,
        Role::Build,
        test.map(|planned| &planned.test),
        variables,
    )
}

/// A call of hipcc with these words and then the test's flags, for the step of this key.
fn hipcc(prepared: &Prepared, tree: &Tree, planned: &Planned, key: &str, words: &[&str]) -> Launch {
    let mut words = words.to_vec();
    for flags in &planned.test.recipe.flags {
        words.extend(flags.split_whitespace());
    }
    let variables = listing_headers_in(&tree.header_list(key));
    let launch = build_launch(prepared, tree, Some(planned), variables);
    prepared.hipcc(launch, &words)
}

/// Puts [`PRECOMPILE`] or [`WITH_PRECOMPILED`] in front of a call of hipcc. `folder` is that of the
/// precompiled header.
fn hand_to(script: &str, folder: &Utf8Path, launch: &mut Launch) {
    launch.script = script.into();
    launch.arguments.insert(0, folder.to_string());
}

/// A path from the suite's folder, as a command in the checkout names it.
fn reach(workspace: &Workspace, path: &str) -> String {
    match workspace.source.in_checkout(Utf8Path::new(path)) {
        Some(_) => path.to_string(),
        None => workspace.project.folder.join(path).to_string(),
    }
}
