use std::time::SystemTime;

use clap::Args;
use indicatif::HumanBytes;

use crate::cli::App;
use crate::engine::cache;
use crate::model::Result;
use crate::model::text::count;
use crate::report::json::Document;
use crate::suite::bytes;

/// Trim cached builds and old logs to a budget. Results are never removed
#[derive(Args)]
#[command(after_help = "Example:\n  gpubisect gc --builds 5G --logs 100M")]
pub struct Gc {
    /// How much of the builds to keep [default: the config's cache_budget, or 50G]
    #[arg(long, value_name = "SIZE", value_parser = bytes)]
    builds: Option<u64>,
    /// How much of the logs to keep
    #[arg(long, value_name = "SIZE", default_value = "1G", value_parser = bytes)]
    logs: u64,
}

impl Gc {
    pub fn run(self, app: &App) -> Result<()> {
        let home = app.home()?;
        let budget = self.builds.unwrap_or(home.cache_budget());
        let trimmed = cache::trim(&home.work, budget, SystemTime::now())?;
        let (logs, log_bytes) = app.store()?.trim_logs(self.logs)?;
        let cache::Trimmed { builds, bytes, bytes_kept } = trimmed;
        let fields =
            Document::Collected { builds, build_bytes: bytes, build_bytes_kept: bytes_kept, logs, log_bytes };
        let [builds, logs] = [(builds, "build", bytes), (logs, "log", log_bytes)]
            .map(|(number, noun, size)| format!("{} ({})", count(number, noun), HumanBytes(size)));
        app.print(
            || fields,
            || format!("removed {builds} and {logs}; {} of builds are kept\n", HumanBytes(bytes_kept)),
        )
    }
}
