use clap::Args;

use crate::cli::{App, Exit, flags};
use crate::engine::doctor::{Check, Health, examine};
use crate::model::{Execution, Result};
use crate::report::json::Document;
use crate::report::text::table;
use crate::workspace::Options;

/// Say what this machine has and lacks, and try the device probe under each install
#[derive(Args)]
#[command(after_help = "Example:\n  gpubisect doctor --launcher 'srun -n1'")]
pub struct Doctor {
    /// [default: the GPU's]
    #[arg(long, value_parser = flags::arch)]
    arch: Option<String>,
    /// Shell text to put in front of the probe, such as "srun -n1"
    #[arg(long, value_name = "PREFIX")]
    launcher: Option<String>,
}

impl Doctor {
    pub fn run(self, app: &App) -> Result<Exit> {
        let options = Options {
            command: "doctor",
            execution: Execution {
                launcher: self.launcher,
                ..Execution::default()
            },
            ..Options::default()
        };
        let checks = examine(
            &app.home()?,
            app.global.suite.as_deref(),
            self.arch,
            options,
            &app.events(),
        )?;
        let rows = |check: &Check| {
            let cure = check
                .cure
                .clone()
                .map(|cure| [String::new(), String::new(), cure]);
            [[
                check.status.to_string(),
                check.name.clone(),
                check.detail.clone(),
            ]]
            .into_iter()
            .chain(cure)
        };
        app.print(
            || Document::Examined { checks: &checks },
            || table(0, checks.iter().flat_map(rows)),
        )?;
        Ok(
            if checks.iter().any(|check| check.status == Health::Broken) {
                Exit::Unfit
            } else {
                Exit::Success
            },
        )
    }
}
