//! What two versions of a package say of their sources, and the stage that searches the commits between them.

use std::rc::Rc;

use camino::Utf8Path;
use itertools::Itertools;

use super::mixing::{Installed, mixed};
use crate::bisect::{Dimension, Grid, Place, Prober, Purpose, Track};
use crate::model::text::short;
use crate::model::{
    Axis, Cause, Commits, Configuration, Details, Ends, PackageMix, PackageSource, PinnedSides,
    Revision,
};
use crate::os::files::{expand_home, resolved};
use crate::packages::{Distribution, Origin, llvm_of_triton};
use crate::search::{Candidate, search_space};
use crate::vcs::Repo;
use crate::why::asking::{ask, cause_of, failed_control, open};
use crate::why::stop::{Staged, Stop, impossible};
use crate::why::subject::Subject;
use crate::workspace::Workspace;

/// The range of commits that each changed package spans, and whether Triton's LLVM moved. None of it is tested.
pub fn notes_on_sources(lead: &str, sides: &PinnedSides, installed: &Installed) -> Vec<String> {
    let mut notes = Vec::new();
    let mut names = sides.differing();
    names.sort_by_key(|name| name != lead);
    for name in &names {
        let Some((before, after)) = installed.before.get(name).zip(installed.after.get(name))
        else {
            continue;
        };
        let [old, new] = [before, after].map(Origin::of);
        if let Some((from, to)) = old.commit.as_ref().zip(new.commit.as_ref()) {
            let [from, to] = [from, to].map(|commit| short(commit));
            let link = old.link_to(&new).map(|link| format!(": {link}"));
            notes.push(if from == to {
                format!("both versions of {name} were built from commit {from}")
            } else {
                let link = link.unwrap_or_default();
                format!("{name} moves from commit {from} to {to}{link}")
            });
        }
    }
    // Triton's wheels go by several names, and one may take another's place.
    let [before, after] = [&installed.before, &installed.after].map(|side| {
        let changed = names.iter().filter_map(|name| side.get(name));
        changed.filter_map(llvm_of_triton).next()
    });
    notes.extend(before.zip(after).map(|(from, to)| {
        if from == to {
            format!("Triton's pin of LLVM did not move from {from}")
        } else {
            format!("Triton's pin of LLVM moved too, from {from} to {to}")
        }
    }));
    notes
}

/// The commits between two versions of a package, and how to build each.
pub struct History<'h> {
    package: &'h str,
    script: &'h str,
    track: Track,
    repo: Rc<Repo>,
}

impl<'h> History<'h> {
    pub fn of(
        workspace: &Workspace,
        source: &'h PackageSource,
        package: &'h str,
        installed: &Installed,
    ) -> Staged<Self> {
        let path = expand_home(Utf8Path::new(&source.repository));
        let path = resolved(&workspace.project.folder.join(path))?;
        let repo = Repo::open(&path).and_then(|repo| repo.with_annex_in(&workspace.home.work));
        let repo = Rc::new(repo.map_err(impossible)?);
        let old = commit_of(&repo, package, installed.before.get(package))?;
        let new = commit_of(&repo, package, installed.after.get(package))?;
        if repo.contains(&old, &new) {
            return Err(Stop::Impossible(format!(
                "no commit of {package} lies after {} and by {}",
                short(&old),
                short(&new)
            )));
        }
        let axis = Axis::Declared(package.into());
        let place = Place::Axis(package.into());
        let track = Track::of_commits(axis, place, repo.clone(), [&old, &new], &Ends::default());
        Ok(Self {
            track: track.map_err(impossible)?,
            script: &source.build,
            package,
            repo,
        })
    }
}

/// The commit that a wheel states, or else the one that is tagged with its version.
fn commit_of(repo: &Repo, name: &str, package: Option<&Distribution>) -> Staged<String> {
    let Some(package) = package else {
        return Err(Stop::Impossible(format!("{name} is on one side only")));
    };
    let version = package.version.split('+').next().unwrap_or("");
    let revisions = match Origin::of(package).commit {
        Some(commit) => vec![commit],
        None => vec![format!("v{version}"), format!("refs/tags/{version}")],
    };
    let found = revisions.iter().find_map(|revision| repo.resolve(revision));
    found.ok_or(Stop::Impossible(format!(
        "{} has no {}, from which {name} {version} was built; run `git fetch --tags` there",
        repo.root, revisions[0]
    )))
}

/// The newer side, with the package built at each commit.
struct Builds<'b> {
    grid: &'b Grid,
    subject: &'b Subject,
    sides: &'b PinnedSides,
    package: &'b str,
    script: &'b str,
    repo: &'b Repo,
}

impl Dimension for Builds<'_> {
    fn configuration(&self, candidate: Candidate) -> Configuration {
        let mix = PackageMix::Built {
            pins: self.sides.after.clone(),
            package: self.package.into(),
            script: self.script.into(),
            revision: Revision {
                repository: self.repo.root.clone(),
                commit: self.grid.value(candidate, 0).into(),
                reverted: self.grid.reverted(candidate),
            },
        };
        mixed(self.subject, mix)
    }

    fn describe(&self, candidate: Candidate) -> String {
        self.grid.describe(candidate)
    }
}

/// One cause for each commit that is to blame.
pub fn search_commits(
    prober: &mut Prober,
    subject: &Subject,
    sides: &PinnedSides,
    history: History,
) -> Staged<Vec<Cause>> {
    let repo = &*history.repo;
    let grid = Grid::new(vec![history.track], subject.after.clone());
    let builds = Builds {
        grid: &grid,
        package: history.package,
        script: history.script,
        subject,
        sides,
        repo,
    };
    let mut stage = open(prober, subject, &builds, grid.ends())?;
    let ruling = ask(prober, &mut stage, Purpose::Convict, &|search| {
        search_space(search, &grid)
    })?;
    let mut causes = Vec::new();
    for answer in ruling.found() {
        let suspects = answer.suspects.iter();
        let ids = suspects.map(|&suspect| grid.value(suspect, 0).to_string());
        let ids = ids.collect_vec();
        let subjects = ids.iter().map(|id| repo.subject(id).unwrap_or_default());
        let details = Details::PackageCommit(Commits {
            repository: Some(repo.root.to_string()),
            subjects: subjects.collect(),
        });
        let mut cause = cause_of(prober, &stage, &ruling, answer, details, ids);
        cause.notes.extend(failed_control(&stage, subject, answer));
        causes.push(cause);
    }
    Ok(causes)
}
