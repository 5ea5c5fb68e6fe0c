//! The command that builds targets in a configured folder.

use std::collections::BTreeSet;

use camino::Utf8PathBuf;

use super::codemodel::Codemodel;
use crate::formats::frameworks::Shell;
use crate::os::files::tidy;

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

const ALL_AT_ONCE: &str = "gpubisect-targets";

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
    let rule = codemodel.and_then(|codemodel| rule_for_all_at_once(codemodel, targets));
    match rule {
        Some(_) => arguments.push(ALL_AT_ONCE.into()),
        None => arguments.extend(targets.iter().cloned()),
    }
    let for_the_tool: &[&str] = match codemodel {
        // Ninja would otherwise delete each list of dependencies once it has read it.
        Some(codemodel) if codemodel.uses_ninja => &["--", "-k", "0", "-d", "keepdepfile"],
        Some(_) => &["--", "-k"],
        None => &[],
    };
    arguments.extend(for_the_tool.iter().map(|word| word.to_string()));
    arguments.extend(rule.map(|rule| format!("--eval={rule}")));
    Shell {
        script: BUILD.into(),
        arguments,
    }
}

/// CMake's top Makefile builds the targets that it is given one after another. This rule builds them side by side,
/// as `all` does. `None` where there is no need, or a name would have to be quoted.
fn rule_for_all_at_once(codemodel: &Codemodel, names: &BTreeSet<String>) -> Option<String> {
    if codemodel.uses_ninja || names.len() < 2 {
        return None;
    }
    let is_plain = |letter: char| letter.is_alphanumeric() || "/._+-".contains(letter);
    let mut rule = format!("{ALL_AT_ONCE}: ; @$(MAKE) -s -f CMakeFiles/Makefile2");
    for name in names {
        let target = codemodel.targets.iter().find(|it| it.name == *name)?;
        let goal = tidy(
            &target
                .paths
                .build
                .join(format!("CMakeFiles/{name}.dir/all")),
        );
        if !goal.as_str().chars().all(is_plain) {
            return None;
        }
        rule += &format!(" {goal}");
    }
    Some(rule)
}
