use clap::Args;

use crate::cli::flags::{Configurations, Tests, Where};
use crate::cli::schedule::{self, Scheduler};
use crate::cli::{App, Exit, detach, output};
use crate::model::text::short;
use crate::model::{Error, Result};
use crate::nightly::{News, Night, Notifier, Plan};
use crate::report::json::Document;
use crate::report::{next, one_line, text};
use crate::suite::seconds_or_zero;

/// For cron: run everything, report only what changed, and bisect what broke
///
/// By default it covers every install that is present and every variant. It prints nothing and
/// exits 0 when nothing changed, exits 1 when something broke, and 3 when nothing could run.
#[derive(Args)]
#[command(after_help = "\
Examples:
  gpubisect nightly --branch origin/main
  gpubisect nightly --branch origin/main --print-cron")]
pub struct Nightly {
    #[command(flatten)]
    tests: Tests,
    #[command(flatten)]
    configurations: Configurations,
    /// Fetch this branch, and test its tip in place of the working tree
    #[arg(long, value_name = "REMOTE/BRANCH", conflicts_with = "commits")]
    branch: Option<String>,
    /// How long to bisect tonight, or 0 for not at all [default: 1h]
    #[arg(long, value_name = "TIME", value_parser = seconds_or_zero)]
    bisect_time: Option<f64>,
    /// Follow each break to its cause, as `why` does
    #[arg(long)]
    why: bool,
    /// Take tonight's outputs as the references of `compare`, after a change that was meant
    #[arg(long, conflicts_with_all = ["print_cron", "print_systemd"])]
    new_references: bool,
    /// Shell text that gets the news, as JSON, on its input
    #[arg(long, value_name = "CMD")]
    notify: Option<String>,
    /// Show progress even when not on a terminal
    #[arg(long)]
    verbose: bool,
    /// Print a crontab line that runs this command, and run nothing
    #[arg(long)]
    print_cron: bool,
    /// Print a systemd service and timer that run this command, and run nothing
    #[arg(long, conflicts_with = "print_cron")]
    print_systemd: bool,
    #[command(flatten)]
    place: Where,
}

fn message(news: &News) -> String {
    if news.changes.is_empty() && news.findings.is_empty() && news.notes.is_empty() {
        return String::new();
    }
    let at = news
        .commit
        .as_deref()
        .map_or(String::new(), |commit| format!(" at {}", short(commit)));
    let notes: String = news
        .notes
        .iter()
        .map(|note| one_line(note) + "\n")
        .collect();
    let next = news.breaks().next().map_or(String::new(), |change| {
        next::line(&next::history_of(&change.test))
    });
    format!(
        "{}{at}\n\n{}{}{notes}{next}",
        news.suite,
        text::changes(&news.changes),
        text::findings(&news.findings)
    )
}

impl Nightly {
    pub fn run(self, app: &App) -> Result<Exit> {
        let is_for_a_schedule = self.print_cron || self.print_systemd;
        let is_watched = self.verbose || is_for_a_schedule || app.console.is_terminal();
        app.console.quiet.set(!is_watched);
        let home = app.home()?;
        let events = app.events();
        let project = app.project(&home)?;
        if self.print_cron {
            return schedule::print(app, &home, &project, Scheduler::Cron);
        }
        if self.print_systemd {
            return schedule::print(app, &home, &project, Scheduler::Systemd);
        }
        if self.place.detach {
            return detach::spawn(app, &home, detach::same_again(), None);
        }
        let command = self.notify.or(project.suite.nightly.notify.clone());
        let notifier = command.map(|command| Notifier {
            command,
            folder: project.folder.clone(),
        });
        let plan = Plan {
            selector: self.configurations.selector(),
            selection: self.tests.selection(),
            options: self.place.options("nightly", &self.tests),
            branch: self.branch,
            bisect_seconds: self.bisect_time,
            why: self.why,
            new_references: self.new_references,
        };
        let mut night = Night::open(&home, project, plan, &events)?;
        let news = night.run()?;
        app.print(|| Document::News(&news), || message(&news))?;

        let is_to_deliver = notifier.is_some() && !news.is_empty();
        let to_deliver = is_to_deliver.then(|| output::json_line(&Document::News(&news)));
        night.close(to_deliver.as_deref())?;
        let delivered = notifier.map_or(Ok(()), |notifier| night.notify(&notifier));
        if let Err(error) = &delivered {
            app.console.error(error);
        }
        if let Some(why) = &news.error {
            return Err(Error::unfit(why));
        }
        if news.breaks().next().is_some() {
            return Ok(Exit::Failure);
        }
        Ok(delivered.map_or(Exit::Unfit, |()| Exit::Success))
    }
}
