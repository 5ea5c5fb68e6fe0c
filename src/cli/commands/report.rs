use camino::{Utf8Path, Utf8PathBuf};
use clap::{Args, ValueEnum};

use crate::cli::bisections::{chosen, one_test, reopen, workbench};
use crate::cli::filters::Filters;
use crate::cli::output::Out;
use crate::cli::{App, junit, site};
use crate::model::{Attempt, Bisection, Error, Result};
use crate::query;
use crate::report::json::Document;
use crate::report::{ci, issue, markdown, package_bundle, support, text};
use crate::reproducer::{bundle, bundle_environments, claim_bundle};
use crate::store::{Filter, Logs, Store};
use crate::why::package_origin;

/// A Markdown report shows the logs of this many different failures.
const MOST_LOGS: usize = 10;

/// Write a bug report, a reproducer to send, JUnit or CSV for CI, or a site to browse
///
/// With nothing chosen, Markdown tells of this suite's latest bisection, or else the latest run;
/// JUnit has the latest run; CSV and the site have everything.
#[derive(Args)]
#[command(after_help = "\
Examples:
  gpubisect report --bisection 1
  gpubisect report Unit_complex_mul
  gpubisect report --format junit > results.xml
  gpubisect report --bundle for-amd
  gpubisect report --support
  gpubisect report --html site")]
pub struct Report {
    /// Exact names, or else globs
    #[arg(value_name = "TEST")]
    tests: Vec<String>,
    /// Only this bisection: its findings in Markdown, and its results in JUnit or CSV
    #[arg(long, value_name = "ID")]
    bisection: Option<i64>,
    /// What to print
    #[arg(long, default_value = "markdown")]
    format: Format,
    /// Write a static site into this folder
    #[arg(long, value_name = "DIR", conflicts_with_all = ["format", "bisection"])]
    html: Option<Utf8PathBuf>,
    /// Write a reproducer that needs only ROCm or uv, with the text of an issue, into a folder of its own
    #[arg(long, value_name = "DIR", conflicts_with_all = ["format", "html"])]
    bundle: Option<Utf8PathBuf>,
    /// Print releases against archs, as Markdown: what works now, what is broken, and what was never tested
    #[arg(long, conflicts_with_all = ["format", "html", "bundle", "bisection"])]
    support: bool,
    #[command(flatten)]
    filters: Filters,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Markdown,
    Junit,
    Csv,
}

fn of_bisection(store: &Store, bisection: &Bisection) -> Result<String> {
    if bisection.findings.is_empty() {
        return Err(
            Error::input(format!("bisection {} has no findings yet", bisection.id))
                .hint("`gpubisect status` shows how far it is"),
        );
    }
    let failing = bisection
        .findings
        .iter()
        .map(|finding| query::failing(store, finding));
    Ok(markdown::bisection(
        bisection,
        &failing.collect::<Result<Vec<_>>>()?,
    ))
}

fn of_results(store: &Store, attempts: &[Attempt]) -> Result<String> {
    let failures = attempts
        .iter()
        .filter(|attempt| attempt.outcome.is_failure());
    Ok(markdown::results(
        attempts,
        &query::with_logs(store, failures, MOST_LOGS)?,
    ))
}

impl Report {
    fn write_bundle(&self, app: &App, folder: &Utf8Path) -> Result<()> {
        let output = claim_bundle(folder)?;
        let record = chosen(app, &app.store()?, self.bisection)?;
        let test = one_test(&record, &self.tests)?;
        let events = app.events();
        let (_, mut session) = reopen(app, record, &events)?;
        if let Some(origin) = package_origin(&session, test.as_deref())? {
            let bundle = bundle_environments(&origin, &output, package_bundle::issue)?;
            return app.print(
                || Document::Bundled {
                    bundle: folder,
                    reduced: false,
                    sources: &bundle.sources,
                },
                || package_bundle::written(&bundle, folder),
            );
        }
        let bundle = bundle(&workbench(&mut session, test.as_deref())?, &output, issue)?;
        app.print(
            || Document::Bundled {
                bundle: folder,
                reduced: bundle.is_reduced,
                sources: &bundle.sources,
            },
            || text::bundle(&bundle, folder),
        )
    }

    pub fn run(self, app: &App) -> Result<()> {
        if let Some(folder) = &self.bundle {
            return self.write_bundle(app, folder);
        }
        let store = app.store()?;
        let mut filter = self.filters.filter(app, &store)?;
        let bisection = self
            .bisection
            .map(|id| chosen(app, &store, Some(id)))
            .transpose()?;
        let tests = query::tests_meant(&store, &self.tests, filter.suite.as_deref())?;
        if self.support || self.html.is_some() {
            filter.known = Some(app.known_issues()?);
        }
        if self.support {
            let table = query::support(&store, &tests, &filter)?;
            return app.print(|| Document::Support(&table), || support::support(&table));
        }
        if let Some(folder) = &self.html {
            let scope = site::Scope {
                patterns: &self.tests,
                tests: &tests,
                filter: &filter,
            };
            let index = site::write(&store, &scope, folder)?;
            return app.print(
                || Document::Site { index: &index },
                || format!("wrote {index}\n"),
            );
        }
        let is_unchosen = self.tests.is_empty() && self.filters.is_empty() && bisection.is_none();
        filter.owner = bisection.as_ref().map(|bisection| bisection.uid.clone());
        if is_unchosen && self.format != Format::Csv {
            filter.run = store.latest_run(filter.suite.as_deref())?;
        }
        let of_test = |test: &String| Filter {
            test: Some(test.clone()),
            ..filter.clone()
        };
        let filters = if self.tests.is_empty() {
            vec![filter.clone()]
        } else {
            tests.iter().map(of_test).collect()
        };
        if self.format == Format::Markdown {
            let latest = || {
                chosen(app, &store, None)
                    .ok()
                    .filter(|latest| is_unchosen && !latest.findings.is_empty())
            };
            let text = match bisection.or_else(latest) {
                Some(bisection) => of_bisection(&store, &bisection)?,
                None => of_results(&store, &query::latest(&store, &tests, &filter)?)?,
            };
            return app.print(|| Document::Markdown { markdown: &text }, || text.clone());
        }
        let mut out = Out::new();
        if self.format == Format::Junit {
            junit::write(&store, &filters, &mut |text| out.markup(text))?;
        } else {
            out.markup(ci::CSV_HEADER)?;
            filters.iter().try_for_each(|filter| {
                store.each(filter, Logs::Without, |attempt| {
                    out.markup(&ci::csv_row(&attempt))
                })
            })?;
        }
        out.finish()
    }
}
