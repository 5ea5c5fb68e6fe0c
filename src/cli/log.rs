//! The log of decisions, which `GPUBISECT_LOG=debug` prints to standard error.

use tracing::level_filters::LevelFilter;
use tracing_subscriber::fmt::time::uptime;

use crate::model::{Error, Result};

const VARIABLE: &str = "GPUBISECT_LOG";

/// Starts the log if the environment asks for it.
pub fn start() -> Result<()> {
    let Some(value) = std::env::var_os(VARIABLE) else {
        return Ok(());
    };
    let value = value.to_string_lossy();
    let level: LevelFilter = value.parse().map_err(|_| {
        Error::input(format!("{VARIABLE} is '{value}', which is not a level"))
            .hint(format!("set {VARIABLE}=debug, or unset it"))
    })?;
    tracing_subscriber::fmt()
        .with_max_level(level)
        .with_timer(uptime())
        .with_writer(std::io::stderr)
        // A failure to write to standard error cannot be reported there.
        .log_internal_errors(false)
        .init();
    Ok(())
}
