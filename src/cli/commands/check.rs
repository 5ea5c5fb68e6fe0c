use clap::Args;

use crate::cli::App;
use crate::cli::flags::{Configurations, Tests};
use crate::engine::check::check;
use crate::model::text::count;
use crate::model::{Result, Test};
use crate::report::json::{self, Document};
use crate::report::text;

/// Validate a suite, or one of AMD's catalogue files, and list its tests
#[derive(Args)]
#[command(after_help = "Example:\n  gpubisect check --build --rocm 6.4")]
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
        if items.is_empty() {
            String::new()
        } else {
            format!("{label}{}", items.join(","))
        }
    };
    let levels = test.levels.iter().map(ToString::to_string).collect();
    let limits = [
        list("disabled: ", test.disabled.clone()),
        list("unsupported: ", test.unsupported.clone()),
        list(
            "ROCm ",
            Vec::from_iter(test.rocm.as_ref().map(ToString::to_string)),
        ),
    ];
    let limits: Vec<String> = limits.into_iter().filter(|text| !text.is_empty()).collect();
    [
        test.name.clone(),
        list("level ", levels),
        list("", test.tags.clone()),
        limits.join("; "),
    ]
}

impl Check {
    pub fn run(self, app: &App) -> Result<()> {
        let home = app.home()?;
        let events = app.events();
        let project = app.project(&home)?;
        let selector = self.build.then(|| self.configurations.selector());
        let suite = &project.suite;
        let tests = check(&home, &project, &self.tests.selection(), selector, &events)?;

        let disabled = tests
            .iter()
            .filter(|test| !test.disabled.is_empty())
            .count();
        let disabled = match disabled {
            0 => String::new(),
            some => format!(", {some} with `disabled`"),
        };
        let is_partial = !self.build && !suite.discover.is_empty();
        let more = if is_partial {
            "; --build lists those that are discovered"
        } else {
            ""
        };
        let total = format!(
            "{}: {}{disabled}{more}\n",
            suite.name,
            count(tests.len(), "test")
        );
        app.print(
            || Document::Checked {
                suite: &suite.name,
                tests: tests.iter().map(json::TestJson::of).collect(),
                warnings: &suite.warnings,
            },
            || text::table(0, tests.iter().map(row)) + &total,
        )
    }
}
