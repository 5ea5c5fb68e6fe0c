use clap::Args;

use crate::cli::{App, Exit, flags};
use crate::engine::doctor::{Check, Health, examine, report};
use crate::model::text::some_of;
use crate::model::{Execution, Result};
use crate::project::Home;
use crate::report::json::Document;
use crate::report::text::table;
use crate::suite::Site;
use crate::workspace::Options;

/// Say what this machine has and lacks, and try a small HIP program under each install
#[derive(Args)]
#[command(after_help = "Example:\n  gpubisect doctor --launcher 'srun -n1'")]
pub struct Doctor {
    /// The GPU arch to build the probe for [default: the GPU's]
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
        let mut checks = Vec::new();
        let home = match app.home() {
            Ok(home) => home,
            // A config that cannot be used is one more finding, and must not hide the others.
            Err(error) => {
                checks.push(Check::broken("config", error));
                let global = &app.global;
                Home::with_site(
                    global.db.as_deref(),
                    global.work_dir.as_deref(),
                    Site::default(),
                )?
            }
        };
        let events = app.events();
        let suite = app.global.suite.as_deref();
        checks.extend(examine(
            &home,
            suite,
            self.arch.clone(),
            self.options(),
            &events,
        )?);
        // A kernel that fails may show a bug of ROCm, which does not make the machine unfit.
        let broken = checks.iter().filter(|check| check.status == Health::Broken);
        let broken: Vec<String> = broken.map(|check| check.name.clone()).collect();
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
        let mut text = check_table(&checks);
        if !self.report {
            text += &format!("\n{}\n", verdict(&broken));
        }
        app.print(|| Document::Examined { checks: &checks }, || text)?;
        Ok(if broken.is_empty() {
            Exit::Success
        } else {
            Exit::Unfit
        })
    }
}

/// `broken` has the names of the checks that are.
fn verdict(broken: &[String]) -> String {
    if broken.is_empty() {
        return "nothing is broken; next: gpubisect run".into();
    }
    format!(
        "broken: {}; to ask for help: gpubisect doctor --report",
        some_of(broken, 6)
    )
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
