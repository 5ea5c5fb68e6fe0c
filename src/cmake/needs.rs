//! Which targets a test needs.

use std::collections::BTreeSet;

use camino::Utf8Path;

use super::codemodel::{Codemodel, Kind, Target};
use super::ctest_files::DeclaredTests;

/// Works out the targets that tests need. Each answer is `None` where that cannot be known.
pub struct Needs<'n> {
    pub codemodel: &'n Codemodel,
    pub tests: &'n DeclaredTests,
}

impl Needs<'_> {
    /// The targets that one of CTest's tests needs, with those of its fixtures.
    pub fn of_ctest(&self, name: &str) -> Option<BTreeSet<String>> {
        let mut targets = BTreeSet::new();
        for test in self.tests.with_fixtures(self.tests.by_name.get(name)?) {
            let folder = test.working_folder();
            if !is_builtin_tool(&test.words) {
                targets.extend(self.of_command(&test.words, &folder)?);
            }
            let mut named: Vec<&str> = test.words.iter().map(String::as_str).collect();
            for property in ["REQUIRED_FILES", "ENVIRONMENT"] {
                named.extend(test.list(property));
            }
            targets.extend(self.makers(named, &folder));
        }
        Some(targets)
    }

    /// The targets that a command needs when it runs in a folder. They are known only if it starts one of the
    /// project's programs, perhaps behind a launcher such as `mpirun`. A script of the project may start anything.
    pub fn of_command(&self, words: &[String], folder: &Utf8Path) -> Option<BTreeSet<String>> {
        let is_program = |word: &String| {
            let maker = self.codemodel.maker_of(&folder.join(word));
            maker.is_some_and(|target| target.kind == Kind::Executable)
        };
        let launcher = &words[..words.iter().position(is_program)?];
        let is_script = |word: &String| {
            let file = folder.join(word);
            let folders = &self.codemodel.folders;
            let is_ours = file.starts_with(&folders.source) || file.starts_with(&folders.build);
            is_ours && file.is_file()
        };
        if launcher.iter().any(is_script) {
            return None;
        }
        Some(self.makers(words.iter().map(String::as_str).collect(), folder))
    }

    /// The targets that make a file which one of some words names, alone or as in `--input=FILE`.
    fn makers(&self, words: Vec<&str>, folder: &Utf8Path) -> BTreeSet<String> {
        let parts = words.iter().flat_map(|word| word.split(['=', ':']));
        let paths = parts.chain(words.iter().copied());
        let targets = paths.filter_map(|path| self.codemodel.maker_of(&folder.join(path)));
        targets.map(|target| target.name.clone()).collect()
    }

    /// The targets that some test needs and a plain build leaves out, as it does those with `EXCLUDE_FROM_ALL`.
    pub fn beyond_plain_build(&self) -> BTreeSet<String> {
        let names = self.tests.by_name.keys();
        let mut needed: BTreeSet<String> = names
            .filter_map(|name| self.of_ctest(name))
            .flatten()
            .collect();
        for target in self.codemodel.in_plain_build() {
            needed.remove(&target.name);
        }
        needed
    }

    /// The targets of a plain build that any test may use without saying so: plugins, and custom targets, which
    /// often make or copy data. One that has no command only gathers others.
    pub fn unstated(&self) -> BTreeSet<String> {
        let may_be_used = |target: &&Target| match target.kind {
            Kind::ModuleLibrary => true,
            Kind::Utility => !target.sources.is_empty(),
            Kind::Executable | Kind::Other => false,
        };
        let targets = self.codemodel.in_plain_build().into_iter();
        targets
            .filter(may_be_used)
            .map(|target| target.name.clone())
            .collect()
    }
}

/// Whether a command is one of `cmake -E`'s, which fixtures use to copy and remove files.
fn is_builtin_tool(words: &[String]) -> bool {
    const STARTING_OTHERS: [&str; 3] = ["env", "chdir", "time"];
    matches!(words, [cmake, option, tool, ..]
        if cmake.ends_with("cmake") && option == "-E" && !STARTING_OTHERS.contains(&tool.as_str()))
}
