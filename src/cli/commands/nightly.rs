use clap::Args;

use crate::cli::flags::{Configurations, Tests, Where};
use crate::cli::{App, Exit, detach, schedule};
use crate::model::text::short;
use crate::model::{Error, Happened, Result};
use crate::nightly::{News, Night, Plan, notify};
use crate::report::json::Document;
use crate::report::{one_line, text};
use crate::suite::seconds;

/// For cron: run everything, speak only of changes, and bisect what broke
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
    #[arg(long, value_name = "TIME", value_parser = time_or_zero)]
    bisect_time: Option<f64>,
    /// Follow each break to its cause, as `why` does
    #[arg(long)]
    why: bool,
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

fn time_or_zero(text: &str) -> std::result::Result<f64, String> {
    if text.trim_end_matches(['s', 'm', 'h']) == "0" {
        Ok(0.0)
    } else {
        seconds(text)
    }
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
    format!(
        "{}{at}\n\n{}{}{notes}",
        news.suite,
        text::changes(&news.changes),
        text::findings(&news.findings)
    )
}

impl Nightly {
    pub fn run(self, app: &App) -> Result<Exit> {
        app.console
            .quiet
            .set(!self.verbose && !app.console.is_terminal());
        let (home, events) = (app.home()?, app.events());
        let project = app.project(&home)?;
        if self.print_cron || self.print_systemd {
            return schedule::print(app, &home, &project, self.print_systemd);
        }
        if self.place.detach {
            return detach::spawn(app, &home, detach::same_again(), None);
        }
        let (command, folder) = (
            self.notify.or(project.suite.nightly.notify.clone()),
            project.folder.clone(),
        );
        let options = self.place.options("nightly", &self.tests);
        let plan = Plan {
            selector: self.configurations.selector(),
            selection: self.tests.selection(),
            options,
            branch: self.branch,
            bisect_time: self.bisect_time,
            why: self.why,
        };
        let mut night = Night::open(&home, project, plan, &events)?;
        let news = night.run()?;
        app.print(|| Document::News(&news), || message(&news))?;
        let notified = command
            .filter(|_| !news.is_empty())
            .map(|command| notify(&command, &folder, &Document::News(&news).to_line()));
        night.close()?;
        notified
            .and_then(Result::err)
            .inspect(|error| app.console.error(error));
        if let Some(why) = news.error {
            return Err(Error::unfit(why));
        }
        Ok(
            if news
                .changes
                .iter()
                .any(|change| change.change == Happened::Broke)
            {
                Exit::Failure
            } else {
                Exit::Success
            },
        )
    }
}
