use clap::Args;

use crate::cli::bisections::{Limits, chosen, conclude, go_on, reopen};
use crate::cli::{App, Exit, flags};
use crate::model::{Result, State, Verdict};

/// Continue a bisection that was interrupted or ran out of budget
#[derive(Args)]
#[command(after_help = "Example:\n  gpubisect resume 3 --max-time 8h")]
pub struct Resume {
    /// The bisection, by its number [default: this suite's latest]
    id: Option<i64>,
    /// Go on in the background, and return at once
    #[arg(long)]
    detach: bool,
    /// How many candidates to probe at once [default: as before]
    #[arg(long, short, value_name = "N", value_parser = flags::positive)]
    jobs: Option<u32>,
    #[command(flatten)]
    limits: Limits,
}

impl Resume {
    pub fn run(self, app: &App) -> Result<Exit> {
        let mut record = chosen(app, &app.store()?, self.id)?;
        let is_settled = record.state == State::Done
            && record
                .findings
                .iter()
                .all(|finding| finding.verdict() != Verdict::Inconclusive);
        if is_settled {
            return conclude(app, &record);
        }
        let execution = &mut record.request.execution;
        execution.jobs = self.jobs.map(|jobs| jobs as usize).or(execution.jobs);
        let events = app.events();
        let (home, session) = reopen(app, record, &events)?;
        go_on(app, &home, session, &self.limits, self.detach)
    }
}
