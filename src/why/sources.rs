//! Opens the repositories of a guilty component, and clones them where that is allowed.

use camino::{Utf8Path, Utf8PathBuf};

use super::rocm_commit::{ComponentHistory, comparison};
use super::stop::{Staged, Stop, impossible};
use super::subject::Subject;
use super::timeline::Span;
use crate::engine::Engine;
use crate::model::{Configuration, Descent, Result, Step, digest};
use crate::os::files::expand_home;
use crate::rocm::Active;
use crate::rocm::components::{HEADER_FOLDERS, HEADERS, Sources};
use crate::suite::is_url;
use crate::vcs::{Repo, clone_partially};
use crate::workdir::Shelf;

/// Where a component comes from at the subject's newer release.
fn sources_of(engine: &Engine, subject: &Subject, component: &str) -> Sources {
    let [_, newer] = subject.releases();
    let components = engine.evaluator.toolchains.components();
    components.sources(component, newer)
}

/// The history of the guilty component between `installs`, which are those on either side of the subject's change. Of
/// several guilty components, `headers` is followed, or else the first.
pub fn component_history(
    engine: &Engine,
    subject: &Subject,
    installs: &[Active; 2],
    descent: &Descent,
) -> Staged<ComponentHistory> {
    let guilty = subject.culprits(Step::Component);
    let Some(component) = guilty
        .iter()
        .find(|name| *name == HEADERS)
        .or(guilty.first())
    else {
        return Err(Stop::Impossible("no component is known".into()));
    };
    let releases = subject.releases();
    let sources = sources_of(engine, subject, component);
    if sources.repository.is_empty() {
        let between = format!(
            "{} and {}",
            subject.before.toolchain, subject.after.toolchain
        );
        return Err(Stop::Impossible(format!(
            "to search the commits of {component} between {between}, give its `repository` and `build` under `components:`"
        )));
    }
    let folders: &[&str] = if sources.build.is_none() {
        &HEADER_FOLDERS
    } else {
        &[]
    };
    let mut spans = Vec::new();
    for address in &sources.repository {
        let repo =
            Repo::open(&folder_of(engine, subject, address, descent)?).map_err(impossible)?;
        let repo = repo.with_annex_in(&engine.workspace.home.work)?;
        spans.push(Span::new(address, repo, installs, releases, folders).map_err(impossible)?);
    }
    Ok(ComponentHistory {
        component: component.clone(),
        sources,
        spans,
        may_build_large: descent.build_large,
    })
}

/// The first repository of a component between two installs, if it is on this machine with all its files.
pub fn span_at_hand(
    engine: &Engine,
    subject: &Subject,
    installs: &[Active; 2],
    component: &str,
) -> Result<Option<Span>> {
    let releases = subject.releases();
    let sources = sources_of(engine, subject, component);
    let Some(address) = sources
        .repository
        .first()
        .filter(|address| !is_url(address))
    else {
        return Ok(None);
    };
    let repo = Repo::open(&expand_home(Utf8Path::new(address)))?;
    let repo = repo.with_annex_in(&engine.workspace.home.work)?;
    Span::new(address, repo, installs, releases, &[]).map(Some)
}

/// The folder of a repository. One that is named by its address is cloned only when that was asked for.
fn folder_of(
    engine: &Engine,
    subject: &Subject,
    address: &str,
    descent: &Descent,
) -> Staged<Utf8PathBuf> {
    if !is_url(address) {
        return Ok(expand_home(Utf8Path::new(address)));
    }
    let folder = engine
        .workspace
        .home
        .work
        .shelf(Shelf::Repositories)
        .join(digest(&address));
    if folder.exists() {
        return Ok(folder);
    }
    if !descent.clone {
        let tag = |end: &Configuration| {
            end.toolchain
                .version
                .as_ref()
                .map_or(String::new(), |version| format!("rocm-{version}"))
        };
        return Err(Stop::Impossible(format!(
            "`gpubisect why --clone` searches {}; or name your own clone under `components:`",
            comparison(address, &tag(&subject.before), &tag(&subject.after))
        )));
    }
    engine
        .workspace
        .note(format!("cloning {address}, without its files' contents"));
    clone_partially(address, &folder).map_err(impossible)?;
    Ok(folder)
}
