use clap::Args;

use crate::cli::{App, Exit, flags};
use crate::engine::doctor::{Check, Health, examine, report};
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
    /// Also run the quick kernels, and print one text to send to gpubisect's developers
    ///
    /// It has no secrets, and neither your name, your home folder nor this machine's name.
    #[arg(long)]
    report: bool,
}

impl Doctor {
    fn options(&self) -> Options {
        Options {
            command: "doctor",
            execution: Execution {
                launcher: self.launcher.clone(),
                ..Execution::default()
            },
            ..Options::default()
        }
    }

    pub fn run(self, app: &App) -> Result<Exit> {
        let home = app.home()?;
        let events = app.events();
        let suite = app.global.suite.as_deref();
        let mut checks = examine(&home, suite, self.arch.clone(), self.options(), &events)?;
        // A kernel that fails may show a bug of ROCm, which does not make the machine unfit.
        let is_broken = checks.iter().any(|check| check.status == Health::Broken);
        if self.report {
            checks = report(
                checks,
                &home,
                suite,
                self.arch.clone(),
                self.options(),
                &events,
            )?;
        }
        app.print(
            || Document::Examined { checks: &checks },
            || check_table(&checks),
        )?;
        Ok(if is_broken {
            Exit::Unfit
        } else {
            Exit::Success
        })
    }
}

/// A row for each check, and below it one for its cure.
fn check_table(checks: &[Check]) -> String {
    let mut rows = Vec::new();
    for check in checks {
        rows.push([
            check.status.to_string(),
            check.name.clone(),
            check.detail.clone(),
        ]);
        if let Some(cure) = &check.cure {
            rows.push([String::new(), String::new(), cure.clone()]);
        }
    }
    table(0, rows)
}
