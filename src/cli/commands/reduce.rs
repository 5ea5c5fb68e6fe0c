use std::time::Instant;

use camino::Utf8PathBuf;
use clap::Args;

use crate::cli::bisections::{chosen, one_test, reopen, workbench};
use crate::cli::{App, flags};
use crate::model::Result;
use crate::report::json::Document;
use crate::report::text;
use crate::reproducer::{TimeLimit, claim_reduction, reduce};
use crate::suite::seconds;

/// Shrink the guilty source while it still tells the good release from the bad
///
/// It follows `why`, and needs C-Vise. Your own files are never touched, and a second call goes on where the first stopped.
#[derive(Args)]
#[command(after_help = "\
Examples:
  gpubisect reduce
  gpubisect reduce test_react --max-time 30m --output small")]
pub struct Reduce {
    /// The test whose failure is to be kept [default: the first for which `why` found a source file]
    test: Option<String>,
    /// Write the result into this folder [default: one in the work folder]
    #[arg(long, value_name = "DIR")]
    output: Option<Utf8PathBuf>,
    /// The bisection, by its number [default: this suite's latest]
    #[arg(long, value_name = "ID")]
    bisection: Option<i64>,
    /// Stop after this long, with the smallest text so far: 30m, 8h
    #[arg(long, value_name = "TIME", value_parser = seconds)]
    max_time: Option<f64>,
    /// How many candidates to judge at once [default: one for each core]
    #[arg(long, short, value_name = "N", value_parser = flags::positive)]
    jobs: Option<u32>,
}

impl Reduce {
    pub fn run(self, app: &App) -> Result<()> {
        let limit = TimeLimit {
            began: Instant::now(),
            most_seconds: self.max_time,
        };
        let record = chosen(app, &app.store()?, self.bisection)?;
        let test = one_test(&record, self.test.as_slice())?;
        let events = app.events();
        let (home, mut session) = reopen(app, record, &events)?;
        let output = self
            .output
            .map(|folder| claim_reduction(&folder, &home.work));
        let output = output.transpose()?;
        let workbench = workbench(&mut session, test.as_deref())?;
        let jobs = self.jobs.map(|jobs| jobs as usize);
        let reduction = reduce(&workbench, output, limit, jobs)?;
        app.print(
            || Document::of_reduction(&reduction),
            || text::reduction(&reduction),
        )
    }
}
