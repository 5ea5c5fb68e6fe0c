//! What every command is given, and what it gives back.

use std::sync::Arc;

use camino::Utf8PathBuf;
use clap::Args;
use jiff::Timestamp;

use super::console::Console;
use super::output;
use crate::model::{Event, KnownIssues, Result, utc_day};
use crate::project::{Home, Project};
use crate::report::json::Document;
use crate::store::Store;

#[derive(Args)]
#[command(next_help_heading = "Common options")]
pub struct Global {
    /// A suite file, or a built-in suite: kernels or compat [default: the nearest gpubisect.yaml]
    #[arg(long, global = true, value_name = "PATH")]
    pub suite: Option<Utf8PathBuf>,
    /// The results database [default: $XDG_DATA_HOME/gpubisect/results.db]
    #[arg(
        long,
        global = true,
        env = "GPUBISECT_DB",
        hide_env_values = true,
        value_name = "PATH"
    )]
    #[arg(hide_short_help = true)]
    pub db: Option<Utf8PathBuf>,
    /// Where builds go [default: $XDG_CACHE_HOME/gpubisect]
    #[arg(long, global = true, value_name = "DIR", hide_short_help = true)]
    pub work_dir: Option<Utf8PathBuf>,
    /// Print one JSON object
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Exit {
    Success = 0,
    Failure = 1,
    Usage = 2,
    Unfit = 3,
    Interrupted = 130,
}

/// What every command is given.
pub struct App {
    pub global: Global,
    pub console: Console,
}

impl App {
    pub fn home(&self) -> Result<Home> {
        Home::find(self.global.db.as_deref(), self.global.work_dir.as_deref())
    }

    pub fn events(&self) -> impl Fn(Event) {
        |event| self.console.show(event)
    }

    /// The database, to be read.
    pub fn store(&self) -> Result<Store> {
        Store::open_existing(&self.home()?.database)
    }

    pub fn project(&self, home: &Home) -> Result<Project> {
        Project::find(self.global.suite.as_deref(), home, &self.events())
    }

    /// The name under which results of `--suite` are stored. The flag may give that name, or the suite's file.
    pub fn suite_name(&self, store: &Store) -> Result<Option<String>> {
        let Some(given) = &self.global.suite else {
            return Ok(None);
        };
        if store.suite_names()?.contains(&given.to_string()) {
            return Ok(Some(given.to_string()));
        }
        // The suite's warnings are for the commands that run it.
        let project = Project::find(Some(given), &self.home()?, &|_| ())?;
        Ok(Some(project.suite.name))
    }

    /// The known issues of the suite whose file `--suite` names, or else of the nearest suite.
    pub fn known_issues(&self) -> Result<Arc<KnownIssues>> {
        let given = self.global.suite.as_deref().filter(|path| path.exists());
        let mut known = KnownIssues {
            suite: None,
            entries: Vec::new(),
            today: utc_day(Timestamp::now()),
        };
        match Project::own(given, &self.home()?, &|_| ()) {
            Ok(Some(project)) => known = project.known_issues(),
            Ok(None) => {}
            // Results can be read without their suite, and then have the known issues that they ran with.
            Err(error) => self.console.show(Event::Warning(format!(
                "the suite's known issues are not used: {error}"
            ))),
        }
        Ok(Arc::new(known))
    }

    /// Prints a result as JSON or as text.
    pub fn print<'d>(
        &self,
        json: impl FnOnce() -> Document<'d>,
        text: impl FnOnce() -> String,
    ) -> Result<()> {
        self.console.close();
        if self.global.json {
            output::document(&json())
        } else {
            output::text(&text())
        }
    }
}
