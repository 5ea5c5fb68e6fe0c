use clap::Args;

use crate::cli::App;
use crate::cli::filters::Filters;
use crate::cli::output::Out;
use crate::import::transfer::export;
use crate::model::Result;
use crate::store::Logs;

/// Print results and bisections as JSON Lines, which `import` merges into another database
#[derive(Args)]
#[command(after_help = "Example:\n  gpubisect export --since 7d > week.jsonl")]
pub struct Export {
    /// Leave the logs out
    #[arg(long)]
    no_logs: bool,
    #[command(flatten)]
    filters: Filters,
}

impl Export {
    pub fn run(self, app: &App) -> Result<()> {
        let store = app.store()?;
        let mut out = Out::new();
        let logs = if self.no_logs {
            Logs::Without
        } else {
            Logs::With
        };
        export(&store, &self.filters.filter(app, &store)?, logs, |line| {
            out.json(&(line + "\n"))
        })?;
        out.finish()
    }
}
