use std::ffi::OsString;
use std::time::{Duration, Instant};

use clap::Args;

use crate::bisect::{Budget, Session};
use crate::cli::{App, Exit, detach, flags};
use crate::model::{Bisection, Events, Result, State, SuiteSource, Verdict};
use crate::os::files::current_folder;
use crate::project::{Home, Project, nearest};
use crate::query;
use crate::report::json::{self, Document};
use crate::report::text;
use crate::store::{Store, revealed};
use crate::suite::seconds;
use crate::toolchain::releases::installs_for;
use crate::why;

/// Continue a bisection that was interrupted or ran out of budget
#[derive(Args)]
#[command(after_help = "Example:\n  gpubisect resume 3 --max-time 8h")]
pub struct Resume {
    /// The bisection, by its number [default: this suite's latest]
    id: Option<i64>,
    /// Go on in the background, and return at once
    #[arg(long)]
    detach: bool,
    /// How many candidates to probe at once [default: as before]
    #[arg(long, short, value_name = "N", value_parser = flags::positive)]
    jobs: Option<u32>,
    #[command(flatten)]
    limits: Limits,
}

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Budget")]
pub struct Limits {
    /// Make at most this many builds and downloads; `resume` goes on from there
    #[arg(long, value_name = "N")]
    max_builds: Option<u32>,
    /// Try no further candidate after this long: 30m, 8h
    #[arg(long, value_name = "TIME", value_parser = seconds)]
    max_time: Option<f64>,
}

/// The given bisection, else the latest of the suite in use here, or of a bare command begun here.
pub fn chosen(app: &App, store: &Store, id: Option<i64>) -> Result<Bisection> {
    let (name, here, file) = (app.suite_name(store)?, current_folder()?, nearest()?);
    query::bisection(store, id, |bisection| {
        match (&name, &bisection.request.suite) {
            (Some(name), _) => bisection.suite == *name,
            (None, SuiteSource::Command(command)) => here.starts_with(&command.folder),
            (None, SuiteSource::File(suite)) => file.as_ref().is_none_or(|file| file == suite),
        }
    })
}

/// Opens a stored bisection, in the work folder that it began in unless another is named.
pub fn reopen<'a>(app: &App, record: Bisection, events: Events<'a>) -> Result<(Home, Session<'a>)> {
    let home = Home::find(
        app.global.db.as_deref(),
        app.global
            .work_dir
            .as_deref()
            .or(record.request.work_dir.as_deref()),
    )?;
    // Opening the project teaches the secrets of its folder, which a bare command may itself hold.
    let mut project = Project::open(&record.request.suite, &home, events)?;
    let record = revealed(record)?.whole()?;
    if record.request.bare_command().is_some() {
        project = Project::open(&record.request.suite, &home, events)?;
    }
    project.implied = record.request.ends.implied.clone();
    let installs = installs_for(
        &home,
        &project,
        &record.request.execution,
        record.request.arch.as_deref(),
        events,
    )?;
    let session = Session::open(record, &home, project, installs, events)?;
    Ok((home, session))
}

/// Whether a bisection is the one that a command takes here when none is named.
pub fn is_default(app: &App, bisection: &Bisection) -> bool {
    let default = app.store().and_then(|store| chosen(app, &store, None));
    default.is_ok_and(|default| default.id == bisection.id)
}

fn conclude(app: &App, bisection: &Bisection) -> Result<Exit> {
    let situation = || text::Situation {
        is_running: false,
        is_default: is_default(app, bisection),
    };
    app.print(
        || Document::Bisection(json::BisectionJson::of(bisection, None)),
        || text::bisection(bisection, situation()),
    )?;
    let blames =
        !bisection.findings.is_empty() && bisection.findings.iter().all(|finding| finding.blames());
    Ok(if blames || bisection.state == State::Waiting {
        Exit::Success
    } else {
        Exit::Failure
    })
}

pub fn go_on(
    app: &App,
    home: &Home,
    session: Session,
    limits: &Limits,
    detach: bool,
) -> Result<Exit> {
    if detach {
        let id = session.record().id;
        drop(session);
        let limits = [
            limits.max_builds.map(|most| format!("--max-builds={most}")),
            limits.max_time.map(|time| format!("--max-time={time}")),
        ];
        let mut arguments: Vec<OsString> = vec![
            "resume".into(),
            id.to_string().into(),
            "--db".into(),
            home.database.clone().into(),
        ];
        arguments.extend(limits.into_iter().flatten().map(OsString::from));
        return detach::spawn(app, home, arguments, Some(id));
    }
    app.console.is_searching.set(true);
    let deadline = limits
        .max_time
        .map(|time| Instant::now() + Duration::from_secs_f64(time));
    conclude(
        app,
        &why::pursue(
            session,
            Budget {
                builds: limits.max_builds,
                deadline,
            },
        )?,
    )
}

impl Resume {
    pub fn run(self, app: &App) -> Result<Exit> {
        let mut record = chosen(app, &app.store()?, self.id)?;
        let is_settled = record.state == State::Done
            && record
                .findings
                .iter()
                .all(|finding| finding.verdict() != Verdict::Inconclusive);
        if is_settled {
            return conclude(app, &record);
        }
        let execution = &mut record.request.execution;
        execution.jobs = self.jobs.map(|jobs| jobs as usize).or(execution.jobs);
        let events = app.events();
        let (home, session) = reopen(app, record, &events)?;
        go_on(app, &home, session, &self.limits, self.detach)
    }
}
