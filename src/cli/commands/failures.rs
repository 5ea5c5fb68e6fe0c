use clap::Args;

use crate::cli::App;
use crate::cli::filters::Filters;
use crate::model::Result;
use crate::query;
use crate::report::json::Document;
use crate::report::text;

/// Group failures by their error line: which tests, releases, archs and hosts, and since when
#[derive(Args)]
#[command(after_help = "\
Examples:
  gpubisect failures --current
  gpubisect failures --since 7d --arch gfx942")]
pub struct Failures {
    /// Exact names, or else globs [default: all]
    #[arg(value_name = "TEST")]
    tests: Vec<String>,
    /// Only what is broken now, at the newest tested commit of the main branch or the suite's nightly branch
    #[arg(long)]
    current: bool,
    #[command(flatten)]
    filters: Filters,
}

impl Failures {
    pub fn run(self, app: &App) -> Result<()> {
        let store = app.store()?;
        let mut filter = self.filters.filter(app, &store)?;
        if self.current {
            filter.known = Some(app.known_issues()?);
            let tests = query::tests_meant(&store, &self.tests, filter.suite.as_deref())?;
            let current = query::current(&store, &tests, &filter)?;
            return app.print(|| Document::Current(&current), || text::current(&current));
        }
        let tests = (!self.tests.is_empty())
            .then(|| query::tests_meant(&store, &self.tests, filter.suite.as_deref()))
            .transpose()?;
        let groups = query::failures(&store, &filter, tests.as_deref())?;
        app.print(
            || Document::Failures { groups: &groups },
            || text::failures(&groups),
        )
    }
}
