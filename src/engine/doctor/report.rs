//! What `doctor --report` adds to the checks: the system, each install's origin, and a run of the quick kernels.

use std::fs;
use std::process::Command;

use camino::Utf8Path;
use itertools::Itertools;

use super::check::{Check, Health};
use crate::engine::Engine;
use crate::engine::selector::Selector;
use crate::engine::sweep::sweep;
use crate::model::text::pattern;
use crate::model::{Attempt, ErrorKind, Events, Outcome, Result, Selection};
use crate::os::files::home_folder;
use crate::os::helper;
use crate::project::{Home, Project, built_in};
use crate::rocm::{self, Install, Installs};
use crate::suite::Site;
use crate::workdir::{Shelf, scratch_folder};
use crate::workspace::Options;

/// Makes a report of some checks, which may be sent to strangers.
pub fn report(
    checks: Vec<Check>,
    home: &Home,
    suite: Option<&Utf8Path>,
    arch: Option<String>,
    options: Options,
    events: Events,
) -> Result<Vec<Check>> {
    // The checks have already told of a broken suite, and of the installs that are left out.
    let project = Project::own(suite, home, &|_| ()).ok().flatten();
    let site = project
        .map(|project| project.suite.site)
        .unwrap_or_default();
    let installs = home.installs(Some(&site), &|_| ());
    let mut report = vec![
        Check::ok("gpubisect", env!("CARGO_PKG_VERSION").into()),
        Check::ok("system", system()),
    ];
    report.extend(checks);
    report.extend(
        installs
            .all
            .iter()
            .map(|install| origin(install, &installs)),
    );
    match quick_kernels(home, site, installs, arch, options, events) {
        Ok(attempts) => {
            report.extend(place_of(&attempts));
            let in_order = attempts.iter().sorted_by_key(|attempt| &attempt.test);
            report.extend(in_order.map(kernel));
        }
        Err(error) if error.kind == ErrorKind::Interrupted => return Err(error),
        Err(error) => report.push(Check::of("quick kernels", Err(error), Health::Missing)),
    }
    for check in &mut report {
        check.name = anonymised(&check.name);
        check.detail = anonymised(&check.detail);
        check.cure = check.cure.as_deref().map(anonymised);
    }
    Ok(report)
}

fn system() -> String {
    let os_release = fs::read_to_string("/etc/os-release").unwrap_or_default();
    let name = os_release
        .lines()
        .find_map(|line| line.strip_prefix("PRETTY_NAME="));
    let uname = rustix::system::uname();
    let glibc = helper::ask(Command::new("getconf").arg("GNU_LIBC_VERSION")).unwrap_or_default();
    format!(
        "{}; Linux {} {}; {}",
        name.unwrap_or("unknown").trim_matches('"'),
        uname.release().to_string_lossy(),
        uname.machine().to_string_lossy(),
        glibc.trim()
    )
}

fn origin(install: &Install, installs: &Installs) -> Check {
    let active = installs.activate_if_present(install).ok().flatten();
    let mut parts = vec![install.source().to_string()];
    // The address of an install that a script sets up is that script, which may hold anything.
    if install.setup.is_none() {
        parts.push(install.address());
    }
    parts.extend(active.and_then(|active| active.provenance()));
    Check::ok(&format!("origin of {}", install.name), parts.join("; "))
}

/// Says where the kernels ran. Behind a queue or a launcher, only their results know the GPU and its driver.
fn place_of(attempts: &[Attempt]) -> Option<Check> {
    let configuration = &attempts.first()?.configuration;
    let mut parts = vec![format!(
        "under ROCm {}, for {}",
        configuration.toolchain,
        configuration.arch_name()
    )];
    for attempt in attempts {
        let conditions = &attempt.conditions;
        let known = [&conditions.device, &conditions.driver, &conditions.firmware];
        parts.extend(known.into_iter().flatten().cloned());
        parts.extend(
            conditions
                .emulator
                .iter()
                .map(|emulator| format!("emulated by {emulator}")),
        );
    }
    Some(Check::ok(
        "quick kernels",
        parts.into_iter().unique().join("; "),
    ))
}

fn kernel(attempt: &Attempt) -> Check {
    let mut detail = attempt.outcome.to_string();
    if let Some(failure) = &attempt.failure {
        detail += &format!("; {}", failure.signature);
    }
    if let Some(node) = &attempt.conditions.host {
        detail = without_host(&detail, node);
    }
    let status = match attempt.outcome {
        Outcome::Pass => Health::Ok,
        Outcome::Built | Outcome::Skip => Health::Missing,
        _ => Health::Broken,
    };
    Check {
        status,
        ..Check::ok(&attempt.test, detail)
    }
}

/// The results go into a database of their own, which is thrown away.
fn quick_kernels(
    home: &Home,
    site: Site,
    installs: Installs,
    arch: Option<String>,
    options: Options,
    events: Events,
) -> Result<Vec<Attempt>> {
    home.work.claim()?;
    let scratch = scratch_folder(&home.work.shelf(Shelf::Scratch))?;
    let home = Home {
        database: scratch.path().join("results.db"),
        ..home.clone()
    };
    // It is opened by its path, since a suite of the user's may have the built-in one's name.
    let file = built_in::suite_file(&home.work, built_in::NAMES[0])?;
    let mut project = Project::find(Some(&file), &home, events)?;
    project.reference = built_in::NAMES[0].into();
    project.suite.site = site;
    let mut engine = Engine::with_installs(&home, project, installs, options, events)?;
    let selector = Selector {
        archs: Vec::from_iter(arch),
        ..Selector::default()
    };
    let configurations = selector.configurations(&mut engine)?;
    let quick = Selection {
        levels: vec![0],
        ..Selection::default()
    };
    sweep(&mut engine, &configurations, &quick, 1)
}

/// Puts a stand-in for whatever matches a pattern and is no part of a longer word.
fn replaced(text: &str, name: &str, stand_in: &str) -> String {
    let named = pattern(&format!("(^|[^[:alnum:]]){name}($|[^[:alnum:]])"));
    let replacement = format!("${{1}}{stand_in}${{2}}");
    // Two names may share the character between them, and one pass finds only the first.
    let once = named.replace_all(text, &replacement);
    named.replace_all(&once, &replacement).into_owned()
}

/// Takes a machine's name out of a text, with its domain.
fn without_host(text: &str, host: &str) -> String {
    match host.split('.').next() {
        Some(short) if short.len() > 1 => replaced(
            text,
            &format!(r"{}(?:\.[\w-]+)*", regex::escape(short)),
            "HOST",
        ),
        _ => text.into(),
    }
}

/// Takes the home folder, the user's name and this machine's name out of a text.
fn anonymised(text: &str) -> String {
    let mut text = text.to_string();
    let home = home_folder().unwrap_or_default();
    for home in [home.canonicalize_utf8().unwrap_or_default(), home] {
        let home = home.as_str().trim_end_matches('/');
        if !home.is_empty() {
            text = replaced(&text, &regex::escape(home), "~");
        }
    }
    text = without_host(&text, &rocm::machine().host);
    for user in ["USER", "LOGNAME"].iter().flat_map(std::env::var) {
        // `root` names nobody, and is also our word for a kind of install.
        if user.len() > 1 && user != "root" {
            text = replaced(&text, &regex::escape(&user), "USER");
        }
    }
    text
}
