use clap::Args;

use crate::cli::App;
use crate::cli::filters::Filters;
use crate::model::text::count;
use crate::model::{Error, Result};
use crate::report::json::Document;
use crate::store::Filter;

#[derive(Args)]
#[command(after_help = "\
Examples:
  gpubisect withdraw --host node17 --since 2026-03-01
  gpubisect restore --host node17")]
pub struct Withdraw {
    /// Results, by their numbers
    #[arg(value_name = "ID")]
    ids: Vec<i64>,
    #[command(flatten)]
    filters: Filters,
}

impl Withdraw {
    pub fn run(self, app: &App, withdraw: bool) -> Result<()> {
        if self.ids.is_empty() && self.filters.is_empty() {
            return Err(Error::input("say which results")
                .hint("give their numbers, or a filter such as --host or --run"));
        }
        let store = app.store()?;
        let changed = store.set_withdrawn(
            &Filter {
                ids: self.ids,
                ..self.filters.filter(app, &store)?
            },
            withdraw,
        )?;
        let verb = if withdraw { "withdrew" } else { "restored" };
        app.print(
            || Document::Withdrawn { changed },
            || format!("{verb} {}\n", count(changed, "result")),
        )
    }
}
