//! The tests that a build folder's `CTestTestfile.cmake` files declare. CTest's own list will not do here, since
//! it leaves out the command of a test whose program has not been built.

use std::collections::{HashMap, HashSet};

use camino::{Utf8Path, Utf8PathBuf};
use indexmap::IndexMap;
use itertools::Itertools;

use super::language::commands;
use super::text::text_of;

const FILE: &str = "CTestTestfile.cmake";

#[derive(Default)]
pub struct DeclaredTest {
    /// The program and its arguments.
    pub words: Vec<String>,
    properties: HashMap<String, String>,
    /// The build folder of the `CMakeLists.txt` that added it.
    folder: Utf8PathBuf,
}

impl DeclaredTest {
    /// The items of a property that is a list.
    pub fn list(&self, property: &str) -> Vec<&str> {
        let value = self.properties.get(property).map_or("", String::as_str);
        value.split(';').filter(|item| !item.is_empty()).collect()
    }

    pub fn working_folder(&self) -> Utf8PathBuf {
        let named = self.properties.get("WORKING_DIRECTORY");
        self.folder.join(named.map_or("", String::as_str))
    }
}

#[derive(Default)]
pub struct DeclaredTests {
    pub by_name: IndexMap<String, DeclaredTest>,
    /// Whether a file includes another, which may declare more tests once their program is built. That is how
    /// `gtest_discover_tests` and `catch_discover_tests` work.
    pub may_grow: bool,
    read_files: HashSet<Utf8PathBuf>,
}

impl DeclaredTests {
    pub fn read(build_folder: &Utf8Path) -> Self {
        let mut tests = Self::default();
        tests.read_file(&build_folder.join(FILE), build_folder);
        tests
    }

    /// Adds the tests of a file, and of those that it leads to. Both branches of an `if` are read, which only adds
    /// tests that nobody asks for.
    fn read_file(&mut self, file: &Utf8Path, folder: &Utf8Path) {
        let Ok(real) = file.canonicalize_utf8() else {
            return;
        };
        if !self.read_files.insert(real) {
            return;
        }
        for command in commands(&text_of(file)) {
            match (command.name.as_str(), &command.arguments[..]) {
                ("add_test", [name, words @ ..]) => {
                    let test = DeclaredTest {
                        words: words.to_vec(),
                        folder: folder.into(),
                        ..DeclaredTest::default()
                    };
                    self.by_name.entry(name.clone()).or_insert(test);
                }
                ("set_tests_properties", arguments) => self.set_properties(arguments),
                ("subdirs" | "add_subdirectory", [inner, ..]) => {
                    let inner = folder.join(inner);
                    self.read_file(&inner.join(FILE), &inner);
                }
                ("include", [included, ..]) => {
                    self.may_grow = true;
                    self.read_file(&folder.join(included), folder);
                }
                _ => {}
            }
        }
    }

    fn set_properties(&mut self, arguments: &[String]) {
        let mut parts = arguments.splitn(2, |word| word == "PROPERTIES");
        let Some((names, pairs)) = parts.next_tuple() else {
            return;
        };
        for name in names {
            if let Some(test) = self.by_name.get_mut(name) {
                test.properties.extend(pairs.iter().cloned().tuples());
            }
        }
    }

    /// A test with all that CTest runs along with it: those that set up and clean up its fixtures, and theirs.
    pub fn with_fixtures<'t>(&'t self, test: &'t DeclaredTest) -> Vec<&'t DeclaredTest> {
        let mut tests = vec![test];
        let mut waiting = test.list("FIXTURES_REQUIRED");
        let mut seen = HashSet::new();
        while let Some(fixture) = waiting.pop() {
            if !seen.insert(fixture) {
                continue;
            }
            for other in self.by_name.values() {
                let served = [other.list("FIXTURES_SETUP"), other.list("FIXTURES_CLEANUP")];
                if served.concat().contains(&fixture) {
                    waiting.extend(other.list("FIXTURES_REQUIRED"));
                    tests.push(other);
                }
            }
        }
        tests
    }
}
