use clap::{Args, ValueEnum};

use crate::bisect::manual;
use crate::cli::bisections::{Limits, chosen, go_on, reopen};
use crate::cli::{App, Exit};
use crate::model::{self, Result};

/// Judge a candidate by hand, and go on to the next
#[derive(Args)]
#[command(after_help = "\
Examples:
  gpubisect mark bad              The candidate that is waiting
  gpubisect mark skip 1a2b3c4     Any candidate, also in a bisection that runs itself
  gpubisect mark undo             Withdraw the last mark")]
pub struct Mark {
    /// What you saw. `skip` is for a candidate that cannot be judged
    verdict: Verdict,
    /// An install, a commit, or NAME=VALUE [default: the one that is waiting]
    candidate: Option<String>,
    /// The bisection, by its number [default: this suite's latest]
    #[arg(long, value_name = "ID")]
    bisection: Option<i64>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Verdict {
    Good,
    Bad,
    Skip,
    Undo,
}

impl Mark {
    pub fn run(self, app: &App) -> Result<Exit> {
        let mark = match self.verdict {
            Verdict::Good => Some(model::Mark::Good),
            Verdict::Bad => Some(model::Mark::Bad),
            Verdict::Skip => Some(model::Mark::Skip),
            Verdict::Undo => None,
        };
        let events = app.events();
        let record = chosen(app, &app.store()?, self.bisection)?;
        let (home, mut session) = reopen(app, record, &events)?;
        manual::mark(&mut session, mark, self.candidate.as_deref())?;
        go_on(app, &home, session, &Limits::default(), false)
    }
}
