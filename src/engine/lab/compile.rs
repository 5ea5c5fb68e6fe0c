//! Our own calls of hipcc, for `kernel:` and the device probe.

use camino::Utf8Path;

use super::stand::Role;
use super::{Lab, Stand};
use crate::engine::cache::Tree;
use crate::engine::source::commands;
use crate::exec::Launch;
use crate::model::text::shell_line;
use crate::model::{Action, Needs, Test, digest};

/// Given a folder and a hipcc command, precompiles for the host and for the device. It never fails:
/// the folder is then gone, and kernels are compiled without it.
const PRECOMPILE: &str = r#"folder=$1; shift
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

impl Lab<'_> {
    /// A call of the install's own hipcc, for the stand's arch.
    pub(super) fn hipcc(&self, stand: &Stand, launch: Launch, arguments: &[&str]) -> Launch {
        let program = stand.builder.as_ref().map_or("hipcc".into(), |active| active.hipcc.clone());
        let first = [program, format!("--offload-arch={}", stand.config.arch)];
        let arguments = first.into_iter().chain(arguments.iter().map(|word| word.to_string())).collect();
        Launch { script: r#"exec "$@""#.into(), arguments, ..launch }
    }

    pub(super) fn kernel_key(&self, test: &Test) -> Option<String> {
        let (recipe, Action::Kernel(path)) = (&test.recipe, &test.recipe.action) else { return None };
        let (unlinked, inputs) = (recipe.needs == Some(Needs::Build), self.inputs(commands(recipe)));
        Some(digest(&(path, &recipe.flags, &recipe.env, &recipe.build, &recipe.precompile, unlinked, inputs)))
    }

    /// The same for all kernels that can share a precompiled header.
    pub(super) fn header_key(&self, test: &Test) -> Option<String> {
        let recipe = &test.recipe;
        let header = recipe.precompile.as_ref().filter(|_| matches!(recipe.action, Action::Kernel(_)))?;
        let inputs = self.inputs([shell_line([header].into_iter().chain(&recipe.flags))]);
        Some(digest(&(header, &recipe.flags, &recipe.env, &recipe.build, inputs)))
    }

    /// A path from the suite's folder, as a command in the checkout names it.
    fn reach(&self, path: &str) -> String {
        match self.source.in_checkout(Utf8Path::new(path)) {
            Some(_) => path.to_string(),
            None => self.project.folder.join(path).to_string(),
        }
    }

    /// hipcc with these words and then the test's flags.
    fn compile(&self, stand: &Stand, tree: &Tree, test: &Test, words: &[&str]) -> Launch {
        let flags = test.recipe.flags.iter().flat_map(|flags| flags.split_whitespace());
        let words: Vec<&str> = words.iter().copied().chain(flags).collect();
        self.hipcc(stand, self.launch_in(stand, Role::Build, Some(test), tree), &words)
    }

    /// Hands a call of hipcc to one of the scripts above.
    fn around(&self, script: &str, tree: &Tree, test: &Test, mut launch: Launch) -> Launch {
        if let Some(key) = self.header_key(test) {
            launch.arguments.insert(0, tree.output(&key).to_string());
            launch.script = script.into();
        }
        launch
    }

    pub(super) fn header_launch(&self, stand: &Stand, tree: &Tree, test: &Test) -> Option<Launch> {
        let header = self.reach(test.recipe.precompile.as_ref()?);
        Some(self.around(PRECOMPILE, tree, test, self.compile(stand, tree, test, &["-include", &header])))
    }

    pub(super) fn kernel_launch(&self, stand: &Stand, tree: &Tree, test: &Test) -> Option<Launch> {
        let Action::Kernel(path) = &test.recipe.action else { return None };
        let (source, output) = (self.reach(path), tree.output(&self.kernel_key(test)?).to_string());
        let mut words = vec![source.as_str(), "-o", &output];
        words.extend((test.recipe.needs == Some(Needs::Build)).then_some("-c"));
        Some(self.around(WITH_PRECOMPILED, tree, test, self.compile(stand, tree, test, &words)))
    }
}
