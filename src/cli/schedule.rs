//! This `nightly` command line, as cron or systemd should run it.
//!
//! Either starts a command in a nearly empty environment. So the schedule sets the variables that the
//! night is known to read, and a warning names the others that might matter.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::{App, Exit};
use crate::model::text::shell_line;
use crate::model::{EnvChanges, Error, Event, Result};
use crate::nightly::variables_mentioned;
use crate::os::files::{current_folder, own_program};
use crate::project::{Home, Project};
use crate::report::json::Document;
use crate::secrets;
use crate::workspace::variables::{affects_runs, in_force, is_listed};

/// gpubisect, the loader, the build tools and ROCm read these though no command mentions them.
const READ_UNMENTIONED: &str = "PATH GPUBISECT_ROCM_PATH XDG_DATA_HOME XDG_CACHE_HOME \
    XDG_CONFIG_HOME MODULEPATH SLURM_CONF SBATCH_* LD_LIBRARY_PATH LD_PRELOAD LIBRARY_PATH CPATH \
    PYTHONPATH PKG_CONFIG_PATH CMAKE_* CC CXX FC CFLAGS CXXFLAGS CPPFLAGS LDFLAGS MAKEFLAGS \
    ROCM_PATH HIP_* HIPCC_* HSA_* ROCR_* OMP_* CUDA_VISIBLE_DEVICES http_proxy https_proxy no_proxy \
    HTTP_PROXY HTTPS_PROXY NO_PROXY";
/// The scheduler sets these itself.
const SET_BY_SCHEDULER: [&str; 2] = ["HOME", "LOGNAME"];
/// Debian's cron refuses a longer command.
const LONGEST_CRON_COMMAND: usize = 998;

#[derive(Clone, Copy, PartialEq)]
pub enum Scheduler {
    Cron,
    Systemd,
}

/// The shell's variables, by what becomes of them.
#[derive(Default)]
struct Variables {
    /// `NAME=value`, for each that the schedule sets.
    carried: Vec<String>,
    /// The names of those that the night reads, but that are secret or have several lines.
    unprintable: Vec<String>,
    /// The names of those that nothing is known to read.
    left_out: Vec<String>,
}

fn holds_secret(text: &str) -> bool {
    secrets::hide(text) != text
}

impl Variables {
    fn sort_out(project: &Project, mentioned: &BTreeSet<String>) -> Self {
        let mut variables = Self::default();
        let is_ours_to_set = |name: &str| !SET_BY_SCHEDULER.contains(&name);
        for (name, value) in in_force(&EnvChanges::new(), is_ours_to_set) {
            let is_read =
                mentioned.contains(&name) || is_listed(READ_UNMENTIONED.split_whitespace(), &name);
            let is_secret = holds_secret(&format!("{name}={value}"));
            if is_read && (is_secret || value.contains('\n')) {
                variables.unprintable.push(name);
            } else if is_read {
                variables.carried.push(format!("{name}={value}"));
            } else if is_secret || affects_runs(&name, &project.suite) {
                variables.left_out.push(name);
            }
        }
        variables
    }

    fn warnings(&self, scheduler: Scheduler) -> Vec<String> {
        let place = match scheduler {
            Scheduler::Cron => "on a line of its own above it in the crontab",
            Scheduler::Systemd => "in a file that the service names with EnvironmentFile=",
        };
        let mut warnings = Vec::new();
        if !self.unprintable.is_empty() {
            warnings.push(format!(
                "the night needs {}, whose values are not printed; set each {place}",
                self.unprintable.join(", ")
            ));
        }
        if !self.left_out.is_empty() {
            warnings.push(format!(
                "the schedule leaves out {}; if a test reads one, set it {place}",
                self.left_out.join(", ")
            ));
        }
        warnings
    }
}

/// The arguments that were given, with the suite and the database named and without the flag to print.
fn arguments(home: &Home, project: &Project) -> Vec<String> {
    let given = std::env::args_os().skip(1);
    let given = given.map(|word| word.to_string_lossy().into_owned());
    let given = given
        .filter(|word| !word.starts_with("--print-"))
        .collect_vec();
    let mut arguments = Vec::new();
    for (flag, path) in [("--suite", &project.reference), ("--db", &home.database)] {
        if !given
            .iter()
            .any(|word| word.split('=').next() == Some(flag))
        {
            arguments.push(format!("{flag}={path}"));
        }
    }
    arguments.extend(given);
    arguments
}

/// The shell text that the site's settings and the command line add to the suite's.
fn other_commands(home: &Home, project: &Project, arguments: &[String]) -> Vec<String> {
    let site = project.suite.site.clone().over(home.site.clone());
    let mut texts = arguments.to_vec();
    texts.extend(project.suite.nightly.notify.clone());
    texts.extend(site.launcher);
    for install in site.installs {
        texts.extend(
            [install.setup, install.fetch, install.launcher]
                .into_iter()
                .flatten(),
        );
        texts.extend(install.env.into_values());
    }
    texts
}

fn crontab_line(folder: &str, words: &[String]) -> String {
    let command = format!("cd {} && {}", shell_line([folder]), shell_line(words));
    // To cron, a bare % ends the command.
    format!("0 2 * * * {}\n", command.replace('%', "\\%"))
}

fn systemd_units(folder: &str, words: &[String]) -> String {
    let quote = |word: &String| {
        let escaped = word
            .replace('\\', "\\\\")
            .replace('"', "\\\"")
            .replace('%', "%%")
            .replace('$', "$$");
        format!("\"{escaped}\"")
    };
    let folder = folder.replace('%', "%%");
    let command = words.iter().map(quote).join(" ");
    format!(
        "# ~/.config/systemd/user/gpubisect.service\n[Unit]\nDescription=gpubisect nightly\n\n\
         [Service]\nType=oneshot\nWorkingDirectory={folder}\nExecStart={command}\n\n\
         # ~/.config/systemd/user/gpubisect.timer\n[Unit]\nDescription=gpubisect nightly\n\n\
         [Timer]\nOnCalendar=*-*-* 02:00\nPersistent=true\n\n[Install]\nWantedBy=timers.target\n\n\
         # Then: systemctl --user enable --now gpubisect.timer\n"
    )
}

pub fn print(app: &App, home: &Home, project: &Project, scheduler: Scheduler) -> Result<Exit> {
    let folder = current_folder()?.into_string();
    let arguments = arguments(home, project);
    if folder.contains('\n') || arguments.iter().any(|word| word.contains('\n')) {
        return Err(Error::input("a schedule cannot hold a line break")
            .hint("move that command into a script"));
    }
    if holds_secret(&arguments.join(" ")) {
        return Err(Error::input("a schedule cannot hold a secret")
            .hint("write its $NAME in single quotes, so that it is read each night"));
    }
    let mentioned = variables_mentioned(project, other_commands(home, project, &arguments));
    let variables = Variables::sort_out(project, &mentioned);
    let mut warnings = variables.warnings(scheduler);

    let mut words = vec!["/usr/bin/env".to_string()];
    words.extend(variables.carried);
    words.push(own_program()?.into_string());
    words.extend(arguments);
    let schedule = match scheduler {
        Scheduler::Cron => crontab_line(&folder, &words),
        Scheduler::Systemd => systemd_units(&folder, &words),
    };
    if scheduler == Scheduler::Cron && schedule.len() > LONGEST_CRON_COMMAND {
        warnings.push("some crons refuse so long a line; put its command in a script".into());
    }
    for warning in warnings {
        app.console.show(Event::Warning(warning));
    }
    app.print(
        || Document::Schedule {
            schedule: &schedule,
        },
        || schedule.clone(),
    )?;
    Ok(Exit::Success)
}
