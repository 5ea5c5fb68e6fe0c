//! A suite once it has been read and checked.

use std::collections::{BTreeMap, HashMap};

use camino::Utf8Path;
use serde::Serialize;

use super::axes::DeclaredAxis;
use super::catalog::Catalog;
use super::cmake::Cmake;
use super::raw::RawTest;
use super::select::is_meant;
use super::site::{NightlySettings, Site};
use crate::model::{Action, Collection, Error, Framework, KnownIssue, Result, SignatureRule, Test};

/// In seconds, where the suite gives none.
const TEST_TIMEOUT: f64 = 600.0;
const BUILD_TIMEOUT: f64 = 24.0 * 3600.0;

/// A named way of building and running every test.
#[derive(Clone, Debug, Serialize)]
pub struct Variant {
    pub name: String,
    pub env: BTreeMap<String, String>,
    pub flags: Vec<String>,
}

/// One entry of `discover:`.
#[derive(Clone, Debug)]
pub struct Discover {
    pub collection: Collection,
    /// What is put in front of each case's name.
    pub prefix: String,
    /// The settings that each of its tests starts from.
    pub template: Test,
    /// Whether it is the one that `cmake` brings, which may have no tests.
    pub is_implied: bool,
}

/// An entry of `tests:` that changes the discovered tests which its name matches.
#[derive(Clone)]
pub(super) struct Adjustment {
    pub glob: String,
    pub settings: RawTest,
}

#[derive(Clone, Default)]
pub struct Suite {
    pub name: String,
    pub source: Option<String>,
    pub copy: Vec<String>,
    /// Files and folders that the build reads, beyond the checkout and the install.
    pub inputs: Vec<String>,
    /// Variables that change neither a build nor a run. A star ends a prefix.
    pub ignore_env: Vec<String>,
    /// Shell text that builds. With `cmake`, it only configures.
    pub build: Option<String>,
    pub cmake: Option<Cmake>,
    /// Whether hunts steer by incremental builds, if the suite says.
    pub incremental: Option<bool>,
    pub build_timeout: f64,
    pub env: BTreeMap<String, String>,
    pub flags: Vec<String>,
    pub variants: Vec<Variant>,
    pub axes: Vec<DeclaredAxis>,
    pub tests: Vec<Test>,
    pub discover: Vec<Discover>,
    pub catalog_path: Option<String>,
    pub catalog: Catalog,
    pub signatures: Vec<SignatureRule>,
    pub known_issues: Vec<KnownIssue>,
    pub allow_libraries: Vec<String>,
    pub site: Site,
    pub nightly: NightlySettings,
    pub warnings: Vec<String>,
    /// The index in `tests` of each name.
    positions: HashMap<String, usize>,
    /// What every test starts from.
    pub(super) defaults: Test,
    pub(super) adjustments: Vec<Adjustment>,
}

impl Suite {
    pub fn empty(name: &str) -> Self {
        let mut suite = Self {
            name: name.to_string(),
            build_timeout: BUILD_TIMEOUT,
            ..Self::default()
        };
        suite.defaults.recipe.timeout = TEST_TIMEOUT;
        suite
    }

    /// The suite of `start -- CMD`, whose one test is named after the command.
    pub fn of_command(name: &str, command: Option<&str>, timeout: Option<f64>) -> Self {
        let mut suite = Self::empty(name);
        if let Some(command) = command {
            let mut test = Test {
                name: command.to_string(),
                ..suite.defaults.clone()
            };
            test.recipe.action = Action::Run(command.to_string());
            test.recipe.timeout = timeout.unwrap_or(TEST_TIMEOUT);
            suite.add(test);
        }
        suite
    }

    pub(super) fn add(&mut self, test: Test) {
        self.positions.insert(test.name.clone(), self.tests.len());
        self.tests.push(test);
    }

    pub(super) fn test_mut(&mut self, name: &str) -> Option<&mut Test> {
        self.tests.get_mut(*self.positions.get(name)?)
    }

    /// Lays a catalogue's settings over the declared tests, and keeps it for those that are discovered.
    pub fn adopt(&mut self, catalog: Catalog) {
        for test in &mut self.tests {
            catalog.apply(&test.name.clone(), test);
        }
        self.catalog = catalog;
    }

    /// A declared test, by its exact name.
    pub fn test(&self, name: &str) -> Option<&Test> {
        self.tests.get(*self.positions.get(name)?)
    }

    /// What the suite says of a name without a build: its declared test, or what each framework would
    /// make of it.
    pub fn described(&self, name: &str) -> Vec<Test> {
        if let Some(declared) = self.test(name) {
            return vec![declared.clone()];
        }
        let as_case = |discover: &Discover| {
            let case = name.strip_prefix(&discover.prefix)?;
            Some(self.discovered(discover, case))
        };
        self.discover.iter().filter_map(as_case).collect()
    }

    /// Whether any of the user's commands builds in a checkout.
    pub fn has_builds(&self) -> bool {
        self.build.is_some() || self.tests.iter().any(|test| test.recipe.build.is_some())
    }

    /// The entry of `discover` for the tests of the build folder of `cmake`.
    pub fn cmakes_tests(&self) -> Option<&Discover> {
        let folder = Utf8Path::new(&self.cmake.as_ref()?.folder);
        self.discover.iter().find(|entry| {
            let target = entry.collection.target.trim_start_matches("./");
            entry.collection.framework == Framework::Ctest && Utf8Path::new(target) == folder
        })
    }

    /// Whether any test, declared or discovered, may compare its output with a reference.
    pub fn has_comparisons(&self) -> bool {
        self.tests.iter().any(|test| test.recipe.compare.is_some())
            || self
                .adjustments
                .iter()
                .any(|entry| entry.settings.compare.is_some())
    }

    /// The name and the value of each variable under any `env:`.
    pub fn all_variables(&self) -> impl Iterator<Item = (String, String)> {
        let mut all = vec![&self.env];
        all.extend(self.variants.iter().map(|variant| &variant.env));
        all.extend(self.tests.iter().map(|test| &test.recipe.env));
        all.extend(self.discover.iter().map(|entry| &entry.template.recipe.env));
        all.extend(self.adjustments.iter().map(|entry| &entry.settings.env));
        all.into_iter().flat_map(BTreeMap::clone)
    }

    /// The variant of this name. The error lists those that there are.
    pub fn variant(&self, name: &str) -> Result<&Variant> {
        if let Some(found) = self.variants.iter().find(|variant| variant.name == name) {
            return Ok(found);
        }
        let names: Vec<&str> = self
            .variants
            .iter()
            .map(|variant| variant.name.as_str())
            .collect();
        let listed = if names.is_empty() {
            "none".into()
        } else {
            names.join(", ")
        };
        Err(Error::input(format!("the suite has no variant `{name}`"))
            .detail(format!("variants: {listed}"))
            .suggest(name, names))
    }

    /// The test for a case that a framework listed, with the catalogue's and the suite's settings.
    pub fn discovered(&self, discover: &Discover, case: &str) -> Test {
        let mut test = Test {
            name: format!("{}{case}", discover.prefix),
            ..discover.template.clone()
        };
        test.recipe.action = Action::Case(discover.collection.clone(), case.to_string());
        self.catalog.apply(case, &mut test);
        for Adjustment { glob, settings } in &self.adjustments {
            if is_meant(glob, &test.name) {
                settings.clone().apply(&mut test);
            }
        }
        test
    }
}
