//! The log of decisions, which `GPUBISECT_LOG=debug` prints to standard error.

use std::io::{self, Write};

use tracing::level_filters::LevelFilter;
use tracing_subscriber::fmt::time::uptime;

use crate::model::{Error, Result};
use crate::report::printable;

const VARIABLE: &str = "GPUBISECT_LOG";

/// Standard error, for text that may hold secrets. The log hands it one whole line at a time.
struct PrintableStderr;

impl Write for PrintableStderr {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let text = printable(&String::from_utf8_lossy(line));
        io::stderr().write_all(text.as_bytes())?;
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stderr().flush()
    }
}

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
        .with_writer(|| PrintableStderr)
        // A failure to write to standard error cannot be reported there.
        .log_internal_errors(false)
        .init();
    Ok(())
}
