//! Suites and site settings: their text in, checked values out.

mod axes;
mod catalog;
mod components;
mod parse;
mod raw;
mod schema;
mod select;
mod shapes;
mod site;
#[cfg(test)]
mod tests;
mod values;
mod yaml;

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

pub use axes::{AxisKeys, DeclaredAxis};
pub use catalog::{Catalog, is_group};
pub use components::{DeclaredComponents, is_url};
pub use parse::includes;
use raw::RawTest;
use regex::Regex;
pub use schema::schema;
use select::is_meant;
pub use select::{check_selection, meant, select};
use serde::Serialize;
pub use site::{ContainerEngine, Declared, Mirrors, NightlySettings, Site};
use values::TargetList;
pub use values::{bytes, seconds, seconds_or_zero, valid_pattern};
pub use yaml::{File, MOST_BYTES};

use crate::model::text::pattern;
use crate::model::{Action, Collection, Error, Result, SignatureRule, Test, requirement};

const TEST_TIMEOUT: f64 = 600.0;
const BUILD_TIMEOUT: f64 = 24.0 * 3600.0;

#[derive(Clone, Debug, Serialize)]
pub struct Variant {
    pub name: String,
    pub env: BTreeMap<String, String>,
    pub flags: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Discover {
    pub collection: Collection,
    pub prefix: String,
    pub template: Test,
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
    pub build: Option<String>,
    pub incremental: bool,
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
    pub allow_libraries: Vec<String>,
    pub site: Site,
    pub nightly: NightlySettings,
    pub warnings: Vec<String>,
    positions: HashMap<String, usize>,
    /// What every test starts from.
    defaults: Test,
    /// Settings for discovered tests, by name or glob.
    settings: Vec<(String, RawTest)>,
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
            suite.positions.insert(test.name.clone(), 0);
            suite.tests.push(test);
        }
        suite
    }

    /// A declared test, by its exact name.
    pub fn test(&self, name: &str) -> Option<&Test> {
        self.tests.get(*self.positions.get(name)?)
    }

    /// What the suite says of a name without a build: its declared test, or what each framework would
    /// make of it.
    pub fn described(&self, name: &str) -> Vec<Test> {
        let case = |discover: &Discover| {
            Some(self.discovered(discover, name.strip_prefix(&discover.prefix)?))
        };
        self.test(name).map_or_else(
            || self.discover.iter().filter_map(case).collect(),
            |test| vec![test.clone()],
        )
    }

    /// The name and the value of each variable under any `env:`.
    pub fn all_variables(&self) -> impl Iterator<Item = (String, String)> {
        let tests = self
            .tests
            .iter()
            .chain(self.discover.iter().map(|discover| &discover.template));
        let of_tests = tests
            .map(|test| &test.recipe.env)
            .chain(self.settings.iter().map(|(_, raw)| &raw.env));
        [&self.env]
            .into_iter()
            .chain(self.variants.iter().map(|variant| &variant.env))
            .chain(of_tests)
            .flat_map(BTreeMap::clone)
    }

    pub fn variant(&self, name: &str) -> Result<&Variant> {
        let names = || self.variants.iter().map(|variant| variant.name.as_str());
        self.variants
            .iter()
            .find(|variant| variant.name == name)
            .ok_or_else(|| {
                let declared = if self.variants.is_empty() {
                    "none".into()
                } else {
                    names().collect::<Vec<_>>().join(", ")
                };
                Error::input(format!("the suite has no variant `{name}`"))
                    .detail(format!("variants: {declared}"))
                    .suggest(name, names())
            })
    }

    /// The test for a case that a framework listed, with the catalogue's and the suite's settings.
    pub fn discovered(&self, discover: &Discover, case: &str) -> Test {
        let mut test = Test {
            name: format!("{}{case}", discover.prefix),
            ..discover.template.clone()
        };
        test.recipe.action = Action::Case(discover.collection.clone(), case.to_string());
        self.catalog.apply(case, &mut test);
        for (glob, settings) in &self.settings {
            if is_meant(glob, &test.name) {
                settings.clone().apply(&mut test);
            }
        }
        test
    }
}

static TARGET: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^(?:all|asan|emulator|amd_wsl|(?:amd|nvidia)_(?:linux|windows)",
        r"|(?:linux_|windows_|emulator_)?(?:gfx[0-9a-f]{3,4}|gfx[0-9-]+generic|sm_[0-9]+)(?::\w+[+-])*)$",
    ))
});

/// A warning for each target that can never match.
fn unknown_targets<'a, const N: usize>(
    lists: [&'a TargetList; N],
    variants: &'a [Variant],
) -> impl Iterator<Item = String> {
    let known = |token: &str| {
        TARGET.is_match(token)
            || variants.iter().any(|variant| variant.name == token)
            || token
                .strip_prefix("rocm ")
                .is_some_and(|wanted| requirement(wanted).is_ok())
    };
    let unknown = lists
        .into_iter()
        .flat_map(|list| &list.0)
        .filter(move |token| !known(token));
    unknown.map(|token| format!("unknown target `{token}`, which matches nothing"))
}
