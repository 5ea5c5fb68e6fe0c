//! The command that builds targets in a configured folder.

use std::collections::BTreeSet;

use camino::Utf8PathBuf;

use super::codemodel::Codemodel;
use crate::formats::frameworks::Shell;

/// This script is given the build folder, a job server's pipe, a number of jobs, and more words for CMake. The second
/// and the third are empty for a build that has the machine to itself. Most versions of Ninja cannot use a job server.
const BUILD: &str = r#"folder=$1 server=$2 jobs=$3; shift 3
if [ "$server" ] && [ -e "$folder/Makefile" ]; then
    exec 8<>"$server"
    export MAKEFLAGS="-j --jobserver-auth=8,8"
    unset CMAKE_BUILD_PARALLEL_LEVEL
else
    export CMAKE_BUILD_PARALLEL_LEVEL="${jobs:-${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}}"
fi
exec cmake --build "$folder" "$@""#;

/// How a build shares the machine's cores with others that run beside it.
pub struct CoreShare {
    /// The pipe of their job server.
    pub server: Utf8PathBuf,
    /// Its even share, for a build that cannot use the server.
    pub jobs: usize,
}

/// Builds some targets, and goes on after an error.
pub fn build_command(
    folder: &str,
    codemodel: Option<&Codemodel>,
    targets: &BTreeSet<String>,
    share: Option<&CoreShare>,
) -> Shell {
    if targets.is_empty() {
        return Shell {
            script: "true".into(),
            arguments: Vec::new(),
        };
    }
    let mut arguments = vec![
        folder.to_string(),
        share.map_or(String::new(), |share| share.server.to_string()),
        share.map_or(String::new(), |share| share.jobs.to_string()),
        "--target".into(),
    ];
    arguments.extend(targets.iter().cloned());
    let for_the_tool: &[&str] = match codemodel {
        // Ninja would otherwise delete each list of dependencies once it has read it.
        Some(codemodel) if codemodel.uses_ninja => &["--", "-k", "0", "-d", "keepdepfile"],
        Some(_) => &["--", "-k"],
        None => &[],
    };
    arguments.extend(for_the_tool.iter().map(|word| word.to_string()));
    Shell {
        script: BUILD.into(),
        arguments,
    }
}
