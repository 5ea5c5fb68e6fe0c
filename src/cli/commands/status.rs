use clap::Args;

use crate::cli::App;
use crate::cli::bisections::{chosen, is_default};
use crate::model::{Result, State};
use crate::report::json::Document;
use crate::report::{json, text};

/// Show a bisection's findings, or what is left of it and the expected time
#[derive(Args)]
#[command(after_help = "Example:\n  gpubisect status --all")]
pub struct Status {
    /// The bisection, by its number [default: this suite's latest]
    id: Option<i64>,
    /// List every bisection
    #[arg(long, conflicts_with = "id")]
    all: bool,
}

impl Status {
    pub fn run(self, app: &App) -> Result<()> {
        let store = app.store()?;
        if self.all {
            let all = store.bisections(None)?;
            return app.print(
                || Document::Bisections {
                    bisections: all
                        .iter()
                        .map(|bisection| json::BisectionJson::of(bisection, None))
                        .collect(),
                },
                || text::bisections(&all),
            );
        }
        let bisection = chosen(app, &store, self.id)?;
        let is_running = bisection.state == State::Open && app.home()?.is_locked(&bisection.uid);
        let fields = Document::Bisection(json::BisectionJson::of(&bisection, Some(is_running)));
        let situation = || text::Situation {
            is_running,
            is_default: is_default(app, &bisection),
        };
        app.print(|| fields, || text::bisection(&bisection, situation()))
    }
}
