//! Our own calls of hipcc, for `kernel:`, and the headers that the compiler says that they read.

use camino::{Utf8Path, Utf8PathBuf};
use itertools::Itertools;

use super::prepared::{Prepared, Role};
use crate::exec::Launch;
use crate::model::{Action, EnvChanges, Needs, Test};
use crate::os::stamp::{Stamp, Stamps};
use crate::rocm::Origins;
use crate::tree::{Tree, listed_headers};

/// Given a folder and a hipcc command, precompiles for the host and for the device. It never fails:
/// the folder is then gone, and kernels are compiled without it.
pub const PRECOMPILE: &str = r#"folder=$1; shift
mkdir -p "$folder" && : >"$folder.hip"
for side in host device; do
    "$@" "$folder.hip" --cuda-$side-only -S -Xclang -emit-pch -o "$folder/$side" || rm -rf "$folder" &
done
wait"#;

/// Given that folder, in which clang finds the half that fits, and a hipcc command. Only a plain
/// compile may fail a test, so one that fails with the folder is done again.
const WITH_PRECOMPILED: &str = r#"folder=$1; shift
if [ -d "$folder" ] && log=$("$@" -Xclang -include-pch -Xclang "$folder" 2>&1); then
    printf %s "$log"
else
    exec "$@"
fi"#;

/// Has clang add each header that it opens to a file, for the host and for the device alike.
pub fn list_headers_in(file: &Utf8Path, env: &mut EnvChanges) {
    env.insert("CC_PRINT_HEADERS".into(), Some("1".into()));
    env.insert("CC_PRINT_HEADERS_FILE".into(), Some(file.to_string()));
}

/// The listed headers that no key covers, as they are now. A relative path lies in the checkout.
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

impl Prepared<'_> {
    /// A path from the suite's folder, as a command in the checkout names it.
    fn reach(&self, path: &str) -> String {
        match self.workspace.source.in_checkout(Utf8Path::new(path)) {
            Some(_) => path.to_string(),
            None => self.workspace.project.folder.join(path).to_string(),
        }
    }

    /// hipcc with these words and then the test's flags, for the step of this key.
    fn compile(&self, tree: &Tree, test: &Test, key: &str, words: &[&str]) -> Launch {
        let flags = test
            .recipe
            .flags
            .iter()
            .flat_map(|flags| flags.split_whitespace());
        let words: Vec<&str> = words.iter().copied().chain(flags).collect();
        self.hipcc(self.build_launch(tree, Some(test), Some(key)), &words)
    }

    /// A command that builds in a tree. With a key, the compiler lists the headers that it reads.
    pub(super) fn build_launch(
        &self,
        tree: &Tree,
        test: Option<&Test>,
        key: Option<&str>,
    ) -> Launch {
        let mut env = self.environment_in(tree, Role::Build, test);
        if self.builder.is_some() {
            // A project's own ccache cannot tell our toolchains and flags apart. The shim turns on its own.
            env.insert("CCACHE_DISABLE".into(), Some("1".into()));
        }
        if let Some(shim) = &self.shim {
            env.extend(shim.variables(self, tree, test));
        }
        if let Some(key) = key {
            list_headers_in(&tree.header_list(key), &mut env);
        }
        self.wrap_in(tree, Role::Build, test, env)
    }

    /// Hands a call of hipcc to one of the scripts above.
    fn around(&self, script: &str, tree: &Tree, test: &Test, mut launch: Launch) -> Launch {
        if let Some(key) = self.header_key(test) {
            launch.arguments.insert(0, tree.output(&key).to_string());
            launch.script = script.into();
        }
        launch
    }

    pub(super) fn header_launch(&self, tree: &Tree, test: &Test) -> Option<Launch> {
        let header = self.reach(test.recipe.precompile.as_ref()?);
        let launch = self.compile(tree, test, &self.header_key(test)?, &["-include", &header]);
        Some(self.around(PRECOMPILE, tree, test, launch))
    }

    pub(super) fn kernel_launch(&self, tree: &Tree, test: &Test) -> Option<Launch> {
        let Action::Kernel(path) = &test.recipe.action else {
            return None;
        };
        let key = self.kernel_key(test)?;
        let source = self.reach(path);
        let output = tree.output(&key);
        let mut words = vec![source.as_str(), "-o", output.as_str()];
        if test.recipe.needs == Some(Needs::Build) {
            words.push("-c");
        }
        Some(self.around(
            WITH_PRECOMPILED,
            tree,
            test,
            self.compile(tree, test, &key, &words),
        ))
    }
}
