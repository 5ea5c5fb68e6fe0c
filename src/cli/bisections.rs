//! What the commands that work on a stored bisection share: choosing it, opening it, and going on with it.

use std::ffi::OsString;
use std::time::{Duration, Instant};

use clap::Args;

use super::{App, Exit, detach};
use crate::bisect::{Budget, Session};
use crate::model::text::some_of;
use crate::model::{Bisection, Descent, Error, Events, Finding, Result, State, SuiteSource};
use crate::os::files::current_folder;
use crate::project::{Home, Project, nearest};
use crate::report::json::{self, Document};
use crate::report::text;
use crate::reproducer::Workbench;
use crate::store::{Store, revealed};
use crate::suite::{meant, seconds};
use crate::toolchain::releases::installs_for;
use crate::why::{self, guilty_build, origin};
use crate::{query, secrets};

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

/// What the stages below a finding may do that is too costly to do unasked.
#[derive(Args)]
pub struct Permissions {
    /// Clone a component's repository, where the search of its commits needs one
    #[arg(long, hide_short_help = true)]
    clone: bool,
    /// Build components as large as LLVM at each commit that is tried
    #[arg(long, hide_short_help = true)]
    build_large: bool,
}

impl Permissions {
    pub fn descent(&self, tests: Vec<String>) -> Descent {
        Descent {
            tests,
            clone: self.clone,
            build_large: self.build_large,
        }
    }
}

/// The given bisection, else the latest of the suite in use here, or of a bare command begun here.
pub fn chosen(app: &App, store: &Store, id: Option<i64>) -> Result<Bisection> {
    let name = app.suite_name(store)?;
    let here = current_folder()?;
    let file = nearest()?;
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
    // Opening the project teaches us the secrets of its folder, and only then can those in the record be revealed.
    // A bare command may hold one, so its project is opened again from the revealed record.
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

/// Prints a bisection as it stands. It has succeeded if each finding blames something, or if it waits for a mark.
pub fn conclude(app: &App, bisection: &Bisection) -> Result<Exit> {
    let situation = || text::Situation {
        is_running: false,
        is_default: is_default(app, bisection),
    };
    app.print(
        || Document::Bisection(json::BisectionJson::of(bisection, None)),
        || text::bisection(bisection, situation()),
    )?;
    let blames = !bisection.findings.is_empty() && bisection.findings.iter().all(Finding::blames);
    Ok(if blames || bisection.state == State::Waiting {
        Exit::Success
    } else {
        Exit::Failure
    })
}

/// Has another process resume a bisection in the background.
fn go_on_detached(app: &App, home: &Home, id: i64, limits: &Limits) -> Result<Exit> {
    let mut arguments = vec![
        "resume".to_string(),
        id.to_string(),
        "--db".into(),
        home.database.to_string(),
    ];
    arguments.extend(limits.max_builds.map(|most| format!("--max-builds={most}")));
    arguments.extend(limits.max_time.map(|time| format!("--max-time={time}")));
    let arguments = arguments.into_iter().map(OsString::from).collect();
    detach::spawn(app, home, arguments, Some(id))
}

/// Searches until the bisection is done or the limits are reached, and prints it.
pub fn go_on(
    app: &App,
    home: &Home,
    session: Session,
    limits: &Limits,
    detach: bool,
) -> Result<Exit> {
    if detach {
        let id = session.record().id;
        // The other process needs the bisection's lock.
        drop(session);
        return go_on_detached(app, home, id, limits);
    }
    app.console.is_searching.set(true);
    let budget = Budget {
        builds: limits.max_builds,
        deadline: limits
            .max_time
            .map(|time| Instant::now() + Duration::from_secs_f64(time)),
    };
    conclude(app, &why::pursue(session, budget)?)
}

/// The tests that some words mean, among those that a bisection blames something for.
pub fn blamed_tests(bisection: &Bisection, words: &[String]) -> Result<Vec<String>> {
    let findings = bisection.findings.iter().filter(|finding| finding.blames());
    let names: Vec<&str> = findings
        .flat_map(|finding| &finding.tests)
        .map(String::as_str)
        .collect();
    if names.is_empty() {
        return Err(Error::input(format!(
            "bisection {} blames nothing, so there is nothing to explain",
            bisection.id
        ))
        .hint("`gpubisect status` shows what it found"));
    }
    let found = words
        .iter()
        .map(|word| meant(word, &names))
        .collect::<Result<Vec<_>>>()?;
    Ok(found.concat().into_iter().map(String::from).collect())
}

/// The reproducer of a test's finding, or else of the first finding that blames a release.
pub fn workbench<'a>(session: &mut Session<'a>, test: Option<&str>) -> Result<Workbench<'a>> {
    Workbench::open(origin(session, test)?, |origin| {
        guilty_build(session, origin)
    })
}

/// The one test that some words mean. With no words, the choice is left to the bisection.
pub fn one_test(bisection: &Bisection, words: &[String]) -> Result<Option<String>> {
    let mut tests = blamed_tests(bisection, words)?;
    if tests.len() > 1 {
        return Err(Error::input(format!(
            "a reproducer is of one test, and {} are named",
            tests.len()
        ))
        .hint(format!("name one of {}", some_of(&tests, 6))));
    }
    Ok(tests.pop().map(|test| secrets::reveal(&test).into_owned()))
}
