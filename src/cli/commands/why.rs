use clap::Args;

use crate::cli::bisections::{Limits, Permissions, blamed_tests, chosen, go_on, reopen};

use crate::cli::{App, Exit};
use crate::model::{Error, Result};
use crate::why::ask_why;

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
