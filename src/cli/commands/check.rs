use clap::Args;
use serde_json::json;

use crate::cli::App;
use crate::cli::flags::{Configurations, Tests};
use crate::engine::sweep::{check_files, check_selection};
use crate::engine::{Lab, Options};
use crate::model::text::count;
use crate::model::{Result, Selection, Test};
use crate::report::{json, text};
use crate::suite::select;

/// Validate a suite, or one of AMD's catalogue files, and list its tests
#[derive(Args)]
pub struct Check {
    #[command(flatten)]
    tests: Tests,
    /// Build, so that the tests of `discover:` can be listed too
    #[arg(long)]
    build: bool,
    #[command(flatten)]
    configurations: Configurations,
}

fn row(test: &Test) -> [String; 4] {
    let list = |label: &str, items: Vec<String>| {
        if items.is_empty() { String::new() } else { format!("{label}{}", items.join(",")) }
    };
    let levels = test.levels.iter().map(ToString::to_string).collect();
    let limits = [
        list("disabled: ", test.disabled.clone()),
        list("unsupported: ", test.unsupported.clone()),
        list("ROCm ", Vec::from_iter(test.rocm.as_ref().map(ToString::to_string))),
    ];
    let limits: Vec<String> = limits.into_iter().filter(|text| !text.is_empty()).collect();
    [test.name.clone(), list("level ", levels), list("", test.tags.clone()), limits.join("; ")]
}

impl Check {
    pub fn run(self, app: &App) -> Result<()> {
        let (home, events) = (app.home()?, app.events());
        let project = app.project(&home)?;
        check_files(&project, &events)?;
        let (suite, selection) = (project.suite.clone(), self.tests.selection());
        let mut tests = suite.tests.clone();
        if self.build {
            let installs = home.installs(Some(&suite.site), &events);
            let mut lab = Lab::open(
                &home,
                project,
                installs,
                Options { command: "check", ..Options::default() },
                &events,
            )?;
            let configs = lab.configs(&self.configurations.matrix())?;
            tests = lab.discover(&configs)?;
        } else {
            tests.extend(suite.catalog.tests().filter(|test| suite.test(&test.name).is_none()));
        }
        let is_partial = !self.build && !suite.discover.is_empty();
        if selection != Selection::default() && !is_partial {
            check_selection(&tests, &selection)?;
        }
        let tests = select(tests, &selection);
        let disabled = tests.iter().filter(|test| !test.disabled.is_empty()).count();
        let more = if is_partial { "; --build lists those that are discovered" } else { "" };
        app.print(
            || json!({"suite": suite.name, "tests": tests.iter().map(json::test).collect::<Vec<_>>(), "warnings": suite.warnings}),
            || format!("{}{}: {}, {disabled} with `disabled`{more}\n", text::table(0, tests.iter().map(row)), suite.name, count(tests.len(), "test")),
        )
    }
}
