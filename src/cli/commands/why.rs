use clap::Args;

use super::resume::{Limits, chosen, go_on, reopen};
use crate::bisect::Session;
use crate::cli::{App, Exit};
use crate::model::{Bisection, Descent, Error, Result};
use crate::reproducer::Workbench;
use crate::suite::meant;
use crate::why::{ask_why, guilty_build, origin};

/// Go on from a bisection's findings to their causes
///
/// Where a release of ROCm is to blame, it finds the component, then the header or your source file, and
/// then ROCm's own commit or the compiler's pass. It also names the guilty kernel, and a variable that
/// cures the failure, where there is one.
///
/// Where a Python environment is to blame, it finds the package and its version. Where a commit moves a
/// submodule, it finds the commit in that submodule.
#[derive(Args)]
#[command(after_help = "\
Examples:
  gpubisect why
  gpubisect why test_react --bisection 3")]
pub struct Why {
    /// Exact names, or else globs [default: the first test of each finding]
    #[arg(value_name = "TEST")]
    tests: Vec<String>,
    /// The bisection, by its number [default: this suite's latest]
    #[arg(long, value_name = "ID")]
    bisection: Option<i64>,
    #[command(flatten)]
    permissions: Permissions,
    /// Go on in the background, and return at once
    #[arg(long)]
    detach: bool,
    #[command(flatten)]
    limits: Limits,
}

/// What the stages below a finding may do that is too costly to do unasked.
#[derive(Args)]
pub struct Permissions {
    /// Clone a component's repository, where the search of its commits needs one
    #[arg(long, hide_short_help = true)]
    clone: bool,
    /// Build components as large as LLVM at each commit that is tried
    #[arg(long, hide_short_help = true)]
    build_large: bool,
}

impl Permissions {
    pub fn descent(&self, tests: Vec<String>) -> Descent {
        Descent {
            tests,
            clone: self.clone,
            build_large: self.build_large,
        }
    }
}

/// The tests that some words mean, among those that a bisection blames something for.
pub fn blamed_tests(bisection: &Bisection, words: &[String]) -> Result<Vec<String>> {
    let findings = bisection.findings.iter().filter(|finding| finding.blames());
    let names: Vec<&str> = findings
        .flat_map(|finding| &finding.tests)
        .map(String::as_str)
        .collect();
    if names.is_empty() {
        return Err(Error::input(format!(
            "bisection {} blames nothing, so there is nothing to explain",
            bisection.id
        ))
        .hint("`gpubisect status` shows what it found"));
    }
    let found = words
        .iter()
        .map(|word| meant(word, &names))
        .collect::<Result<Vec<_>>>()?;
    Ok(found.concat().into_iter().map(String::from).collect())
}

/// The reproducer of a test's finding, or else of the first finding that blames a release.
pub fn workbench<'a>(session: &mut Session<'a>, test: Option<&str>) -> Result<Workbench<'a>> {
    Workbench::open(origin(session, test)?, |origin| {
        guilty_build(session, origin)
    })
}

impl Why {
    pub fn run(self, app: &App) -> Result<Exit> {
        let record = chosen(app, &app.store()?, self.bisection)?;
        if record.request.is_manual() {
            return Err(Error::input(format!(
                "bisection {} was judged by hand, and `why` needs a test to run",
                record.id
            ))
            .hint(
                "begin another with a command that tells good from bad: gpubisect start ... -- CMD",
            ));
        }
        let descent = self
            .permissions
            .descent(blamed_tests(&record, &self.tests)?);
        let events = app.events();
        let (home, mut session) = reopen(app, record, &events)?;
        ask_why(&mut session, descent)?;
        go_on(app, &home, session, &self.limits, self.detach)
    }
}
