use clap::Args;

use crate::cli::App;
use crate::model::{Error, Result};
use crate::report::json::Document;
use crate::report::{json, text};

/// Show one result, with its environment and its log
#[derive(Args)]
#[command(after_help = "Example:\n  gpubisect show 14")]
pub struct Show {
    /// Its number, as `run`, `history` and `failures` give it
    id: i64,
}

impl Show {
    pub fn run(self, app: &App) -> Result<()> {
        let store = app.store()?;
        let missing = || {
            Error::input(format!(
                "there is no result {} in {}",
                self.id,
                store.path()
            ))
            .hint("`gpubisect history TEST` gives the numbers")
        };
        let attempt = store.attempt(self.id)?.ok_or_else(missing)?;
        let run = store.run_number(&attempt.run.uid)?;
        let result = Box::new(json::ResultJson::of(&attempt));
        let fields = Document::Shown {
            result,
            run,
            log: attempt.log.as_deref(),
            kernels: attempt.kernels.as_deref(),
        };
        app.print(|| fields, || text::attempt(&attempt, run))
    }
}
