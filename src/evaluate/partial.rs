//! Partial builds. With `cmake`, a tree's shared build makes only the targets of the tests that were wanted there.
//! A tree notes those tests as its *scope*, and is built further when more are wanted.

use std::collections::{BTreeSet, HashMap, HashSet};

use camino::{Utf8Path, Utf8PathBuf};

use super::order::Order;
use super::prepared::Prepared;
use super::steps::SHARED;
use crate::cmake::{Codemodel, DeclaredTests, Needs, files_read, unbuilt_file_named_by};
use crate::model::{Action, BUILD_TEST, Result, Test};
use crate::os::files::{read_json, write_json};
use crate::suite::{Cmake, Suite, meant};
use crate::tree::Tree;
use crate::workdir::remove;

/// CMake's name for what a plain build makes.
const EVERYTHING: &str = "all";

/// The names or globs of some tests. `None` stands for all.
type Scope = Option<BTreeSet<String>>;

fn scope_file(tree: &Tree) -> Utf8PathBuf {
    tree.output("scope")
}

fn scope_of(tree: &Tree) -> Scope {
    read_json(&scope_file(tree))
}

pub fn is_partial(tree: &Tree) -> bool {
    scope_file(tree).exists()
}

/// What the shared build of a configured tree is to make.
pub struct Goal {
    pub codemodel: Option<Codemodel>,
    pub targets: BTreeSet<String>,
    /// Whether it serves one test alone. Any error in the build is then that test's.
    pub is_for_one_test: bool,
    /// Whether everything is built only because a test is not known until its program is there.
    pub awaits_discovery: bool,
}

impl Goal {
    pub fn is_everything(&self) -> bool {
        self.targets.contains(EVERYTHING)
    }

    /// How many units it compiles from nothing. `None` if that is not known.
    pub fn units(&self) -> Option<usize> {
        let codemodel = self.codemodel.as_ref()?;
        Some(codemodel.units_of(&self.targets_in(codemodel)))
    }

    fn targets_in(&self, codemodel: &Codemodel) -> BTreeSet<String> {
        if self.is_everything() {
            return codemodel.names();
        }
        self.targets.clone()
    }

    /// The files that went into it, once it is built.
    pub fn files_read(&self) -> Option<BTreeSet<Utf8PathBuf>> {
        let codemodel = self.codemodel.as_ref()?;
        files_read(codemodel, &self.targets_in(codemodel))
    }

    /// The name of a file that it leaves out, and that its code speaks of.
    pub fn unbuilt_file_in_code(&self) -> Option<String> {
        unbuilt_file_named_by(self.codemodel.as_ref()?, &self.targets)
    }
}

/// What this process has learnt of the targets that tests need.
#[derive(Clone, Default)]
pub struct PartialBuilds {
    /// The targets of tests that were found in a built tree, and that an unbuilt one may not declare yet.
    seen_targets: HashMap<String, BTreeSet<String>>,
    /// The tests that were wanted, and whose targets have not been seen yet.
    unseen: BTreeSet<String>,
    /// The tests that may have missed a file in a partial build.
    pub needing_everything: HashSet<String>,
}

impl PartialBuilds {
    /// The scope that an order needs.
    fn wanted_by(&self, order: &Order) -> Scope {
        let names = &order.builds_for;
        let needs_everything =
            |name: &String| name == BUILD_TEST || self.needing_everything.contains(name);
        let is_partial = !names.is_empty() && !names.iter().any(needs_everything);
        is_partial.then(|| names.iter().cloned().collect())
    }

    /// Whether a tree's shared build is done, and has left out something that an order may need.
    pub fn falls_short(&self, tree: &Tree, order: &Order) -> bool {
        let Some(scope) = scope_of(tree) else {
            return false;
        };
        let wanted = self.wanted_by(order);
        tree.record(SHARED).exists() && wanted.is_none_or(|wanted| !wanted.is_subset(&scope))
    }

    /// Adds an order's tests to the scope of a tree whose shared build is still to be done.
    pub fn widen(&self, tree: &Tree, order: &Order) -> Result<()> {
        let Some(mut scope) = self.wanted_by(order) else {
            return make_whole(tree);
        };
        scope.extend(scope_of(tree).into_iter().flatten());
        write_json(&scope_file(tree), &scope)
    }

    /// The goal for the scope of a configured tree.
    pub fn goal(&self, suite: &Suite, cmake: &Cmake, prepared: &Prepared, tree: &Tree) -> Goal {
        self.goal_for(suite, cmake, &prepared.working_folder(tree), scope_of(tree))
    }

    /// The goal for some tests, in the working folder of a configured tree.
    pub fn goal_for(&self, suite: &Suite, cmake: &Cmake, folder: &Utf8Path, scope: Scope) -> Goal {
        let build_folder = folder.join(&cmake.folder);
        let mut goal = Goal {
            codemodel: Codemodel::read(&build_folder),
            targets: BTreeSet::from([EVERYTHING.to_string()]),
            is_for_one_test: false,
            awaits_discovery: false,
        };
        let Some(codemodel) = &goal.codemodel else {
            goal.targets.extend(cmake.targets.clone());
            return goal;
        };
        let tests = DeclaredTests::read(&build_folder);
        let finder = Finder {
            suite,
            folder,
            needs: Needs {
                codemodel,
                tests: &tests,
            },
            seen_targets: &self.seen_targets,
        };
        // Another framework cannot list its tests until its program is built.
        let has_other_framework = suite.discover.len() > 1;
        if let Some(scope) = scope
            && !has_other_framework
        {
            let names = finder.names_in(&scope);
            goal.awaits_discovery = names.is_none();
            if let Some(names) = names
                && let Some(targets) = finder.targets_of(&names)
            {
                goal.is_for_one_test = names.len() == 1;
                goal.targets = targets;
            }
        }
        let exists = |target: &&String| *target == EVERYTHING || codemodel.has_target(target);
        goal.targets
            .extend(cmake.targets.iter().filter(exists).cloned());
        if goal.targets.contains(EVERYTHING) {
            goal.is_for_one_test = false;
            goal.targets.extend(finder.needs.beyond_plain_build());
        }
        goal
    }

    /// Notes that the targets of an order's tests are worth learning.
    pub fn note_wanted(&mut self, order: &Order) {
        let is_new = |name: &&String| !self.seen_targets.contains_key(*name);
        self.unseen
            .extend(order.builds_for.iter().filter(is_new).cloned());
    }

    /// Notes the targets of the wanted tests that a build folder declares.
    pub fn learn(&mut self, suite: &Suite, build_folder: &Utf8Path) {
        let Some(discover) = suite.cmakes_tests() else {
            return;
        };
        if self.unseen.is_empty() {
            return;
        }
        let tests = DeclaredTests::read(build_folder);
        if !tests.may_grow {
            return;
        }
        let Some(codemodel) = Codemodel::read(build_folder) else {
            return;
        };
        let needs = Needs {
            codemodel: &codemodel,
            tests: &tests,
        };
        for name in std::mem::take(&mut self.unseen) {
            let case = name.strip_prefix(&discover.prefix);
            if let Some(targets) = case.and_then(|case| needs.of_ctest(case)) {
                self.seen_targets.insert(name, targets);
            } else {
                self.unseen.insert(name);
            }
        }
    }
}

/// Notes that a tree's shared build makes everything.
pub fn make_whole(tree: &Tree) -> Result<()> {
    remove(&scope_file(tree))
}

/// Finds the tests of a scope in one configured tree, and their targets.
struct Finder<'f> {
    suite: &'f Suite,
    /// Where the suite's commands run.
    folder: &'f Utf8Path,
    needs: Needs<'f>,
    seen_targets: &'f HashMap<String, BTreeSet<String>>,
}

impl Finder<'_> {
    fn prefix(&self) -> &str {
        self.suite.cmakes_tests().map_or("", |entry| &entry.prefix)
    }

    /// The tests that a scope means. `None` if the build may yet declare one of them.
    fn names_in(&self, scope: &BTreeSet<String>) -> Option<BTreeSet<String>> {
        let cases = self.needs.tests.by_name.keys();
        let mut known: Vec<String> = cases
            .map(|case| format!("{}{case}", self.prefix()))
            .collect();
        known.extend(self.suite.tests.iter().map(|test| test.name.clone()));
        known.extend(self.seen_targets.keys().cloned());
        let known: Vec<&str> = known.iter().map(String::as_str).collect();
        let mut names = BTreeSet::new();
        for typed in scope {
            if self.needs.tests.may_grow && !known.contains(&typed.as_str()) {
                return None;
            }
            let found = meant(typed, &known).unwrap_or_default();
            names.extend(found.into_iter().map(String::from));
        }
        Some(names)
    }

    /// The targets that some tests need. `None` if the needs of one of them cannot be known.
    fn targets_of(&self, names: &BTreeSet<String>) -> Option<BTreeSet<String>> {
        let mut targets = BTreeSet::new();
        for name in names {
            let case = name.strip_prefix(self.prefix()).unwrap_or(name);
            targets.extend(match self.suite.test(name) {
                Some(test) => self.of_declared(test)?,
                None if self.needs.tests.by_name.contains_key(case) => self.needs.of_ctest(case)?,
                None => self.seen_targets.get(name)?.clone(),
            });
        }
        // The program in which a test was seen at another commit may have been renamed.
        if !targets
            .iter()
            .all(|target| self.needs.codemodel.has_target(target))
        {
            return None;
        }
        if !targets.is_empty() {
            targets.extend(self.needs.unstated());
        }
        Some(targets)
    }

    /// The targets that a test of the suite's own file needs. They are known only for a plain
    /// command, which says what it runs.
    fn of_declared(&self, test: &Test) -> Option<BTreeSet<String>> {
        let Action::Run(command) = &test.recipe.action else {
            return None;
        };
        let is_plain = !command.trim().contains([';', '&', '|', '`', '(', '\n']);
        if !is_plain || test.recipe.has_own_steps() || !test.recipe.artifacts.is_empty() {
            return None;
        }
        self.needs.of_command(&shlex::split(command)?, self.folder)
    }
}
