use clap::Args;
use serde_json::json;

use crate::cli::App;
use crate::model::{Error, Result};
use crate::report::{json, text};

/// Show one attempt, with its environment and its log
#[derive(Args)]
#[command(after_help = "Example:\n  gpubisect show 14")]
pub struct Show {
    id: i64,
}

impl Show {
    pub fn run(self, app: &App) -> Result<()> {
        let store = app.store()?;
        let missing = || {
            Error::input(format!("there is no result {} in {}", self.id, store.path))
                .hint("`gpubisect history TEST` gives the numbers")
        };
        let attempt = store.attempt(self.id)?.ok_or_else(missing)?;
        let run = store.run_number(&attempt.run.uid)?;
        let mut fields = json::result(&attempt);
        (fields["run"], fields["log"], fields["kernels"]) =
            (json!(run), json!(attempt.log), json!(attempt.kernels));
        app.print(|| fields, || text::attempt(&attempt, run))
    }
}
