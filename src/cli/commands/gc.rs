use clap::Args;
use indicatif::HumanBytes;

use crate::cli::App;
use crate::model::Result;
use crate::model::text::count;
use crate::report::json::Document;
use crate::suite::bytes;
use crate::toolchain::releases::Stock;
use crate::workdir::{Lease, trim};

/// Trim cached builds, fetched releases and old logs to a budget. Results are never removed
#[derive(Args)]
#[command(after_help = "Example:\n  gpubisect gc --builds 5G --logs 100M")]
pub struct Gc {
    /// How much of the builds to keep [default: the config's cache_budget, or 50G]
    #[arg(long, value_name = "SIZE", value_parser = bytes)]
    builds: Option<u64>,
    /// How much of the releases that searches fetched to keep [default: the config's fetch_budget, or 60G]
    #[arg(long, value_name = "SIZE", value_parser = bytes)]
    releases: Option<u64>,
    /// How much of the logs to keep
    #[arg(long, value_name = "SIZE", default_value = "1G", value_parser = bytes)]
    logs: u64,
}

impl Gc {
    pub fn run(self, app: &App) -> Result<()> {
        let home = app.home()?;
        let builds = trim(
            &Lease::take(&home.work)?,
            self.builds.unwrap_or(home.cache_budget()),
        )?;
        let stock = Stock::of(&home);
        let releases = stock.trim(self.releases.unwrap_or(stock.budget()))?;
        let logs = app.store()?.trim_logs(self.logs)?;
        let fields = Document::Collected {
            builds: builds.removed,
            build_bytes: builds.bytes,
            build_bytes_kept: builds.bytes_kept,
            releases: releases.removed,
            release_bytes: releases.bytes,
            logs: logs.count,
            log_bytes: logs.bytes,
        };
        let amount =
            |number, noun, bytes| format!("{} ({})", count(number, noun), HumanBytes(bytes));
        let text = format!(
            "removed {}, {} and {}; {} of builds are kept\n",
            amount(builds.removed, "build", builds.bytes),
            amount(releases.removed, "release", releases.bytes),
            amount(logs.count, "log", logs.bytes),
            HumanBytes(builds.bytes_kept)
        );
        app.print(|| fields, || text)
    }
}
