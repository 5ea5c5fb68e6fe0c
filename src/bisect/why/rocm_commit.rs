//! The stage below a component or its headers: the commit in that component's own repositories.

use camino::{Utf8Path, Utf8PathBuf};
use itertools::Itertools;

use super::timeline::{Span, Timeline};
use super::{Staged, Stop, Subject, impossible};
use crate::bisect::Bisector;
use crate::model::text::{count, short, some_of};
use crate::model::{Cause, Configuration, Overlay, Step, Verdict, digest};
use crate::os::files::expand_home;
use crate::rocm::components::{HEADER_FOLDERS, HEADERS, Sources};
use crate::search::{Answer, Candidate, Line};
use crate::suite::is_url;
use crate::vcs::{Repo, clone_partially};
use crate::workdir::Shelf;

impl Bisector<'_> {
    pub(super) fn search_rocm_commits(&mut self, subject: &Subject) -> Staged<Cause> {
        let guilty = subject.culprits(Step::Component);
        let Some(component) = guilty
            .iter()
            .find(|name| *name == HEADERS)
            .or(guilty.first())
        else {
            return Err(Stop::Impossible("no component is known".into()));
        };
        let release = subject.after.toolchain.version.as_ref();
        let sources = self
            .engine
            .evaluator
            .toolchains
            .components()
            .sources(component, release);
        let folders: &[&str] = if sources.build.is_none() {
            &HEADER_FOLDERS
        } else {
            &[]
        };
        let installs = self.installs_of(subject)?;
        let releases = [&subject.before, &subject.after].map(|end| end.toolchain.version.as_ref());
        let mut spans = Vec::new();
        for address in self.checked_repositories(subject, component, &sources)? {
            let repo = Repo::open(&self.clone_of(address, subject)?).map_err(impossible)?;
            let repo = repo.with_annex_in(&self.engine.workspace.home.work)?;
            spans.push(Span::new(address, repo, &installs, releases, folders).map_err(impossible)?);
        }
        let timeline = Timeline::new(&spans);
        let obstacle = self.obstacle_to_building(component, &sources, &timeline);
        let is_searched = obstacle.is_none();
        let mut cause = match obstacle {
            Some(why) => Cause::undone(Step::RocmCommit, why),
            None => self.search_timeline(subject, component, &timeline, sources.build.is_some())?,
        };
        let has_guessed_ends = spans.iter().any(|span| !span.guesses.is_empty());
        if !cause.verdict.blames() && is_searched && has_guessed_ends {
            cause.notes.push(
                "the change may lie outside this history; fetch the tags of both releases".into(),
            );
        } else if !cause.verdict.blames() {
            cause.notes.extend(
                spans
                    .iter()
                    .filter_map(|span| what_is_left(span, subject.culprits(Step::File))),
            );
        }
        cause
            .notes
            .extend(spans.iter().flat_map(|span| span.guesses.clone()));
        Ok(cause)
    }

    fn checked_repositories<'s>(
        &self,
        subject: &Subject,
        component: &str,
        sources: &'s Sources,
    ) -> Staged<&'s [String]> {
        if sources.repository.is_empty() {
            let releases = format!(
                "{} and {}",
                subject.before.toolchain, subject.after.toolchain
            );
            return Err(Stop::Impossible(format!(
                "to search the commits of {component} between {releases}, give its `repository` and `build` under `components:`"
            )));
        }
        Ok(&sources.repository)
    }

    /// The folder of a repository. One that is named by its address is cloned only when that was asked for.
    fn clone_of(&self, address: &str, subject: &Subject) -> Staged<Utf8PathBuf> {
        if !is_url(address) {
            return Ok(expand_home(Utf8Path::new(address)));
        }
        let folder = self
            .engine
            .workspace
            .home
            .work
            .shelf(Shelf::Repositories)
            .join(digest(&address));
        if !folder.exists() {
            if !self
                .record
                .request
                .descent
                .as_ref()
                .is_some_and(|descent| descent.clone)
            {
                let [old, new] = [&subject.before, &subject.after].map(|end| {
                    end.toolchain
                        .version
                        .as_ref()
                        .map_or(String::new(), |version| format!("rocm-{version}"))
                });
                return Err(Stop::Impossible(format!(
                    "`gpubisect why --clone` searches {}; or name your own clone under `components:`",
                    comparison(address, &old, &new)
                )));
            }
            self.engine
                .workspace
                .note(format!("cloning {address}, without its files' contents"));
            clone_partially(address, &folder).map_err(impossible)?;
        }
        Ok(folder)
    }

    fn obstacle_to_building(
        &self,
        component: &str,
        sources: &Sources,
        timeline: &Timeline,
    ) -> Option<String> {
        let may_be_large = self
            .record
            .request
            .descent
            .as_ref()
            .is_some_and(|descent| descent.build_large);
        let builds = timeline.len().next_power_of_two().ilog2() as usize + 4;
        if timeline.len() < 2 {
            Some(format!(
                "no commit between the two releases changes {component}"
            ))
        } else if sources.build.is_none() && component != HEADERS {
            Some(format!(
                "to search its commits, give {component} a `build` under `components:`"
            ))
        } else if sources.large && !may_be_large {
            let cost = count(builds, "build");
            Some(format!(
                "this takes about {cost} of {component}, each as large as LLVM's; `gpubisect why --build-large` goes on"
            ))
        } else {
            None
        }
    }

    /// Lays each state of the repositories over the newer install, or else over the older.
    fn search_timeline(
        &mut self,
        subject: &Subject,
        component: &str,
        timeline: &Timeline,
        is_built: bool,
    ) -> Staged<Cause> {
        for end in [&subject.after, &subject.before] {
            let state = |candidate: Candidate, incremental: bool| {
                let revisions = timeline.revisions(candidate.0);
                let overlay = Overlay::Commit {
                    component: component.into(),
                    revisions,
                    incremental,
                };
                Configuration {
                    toolchain: end.toolchain.with_overlays(vec![overlay]),
                    ..end.clone()
                }
            };
            let answer = self.search_states(subject, timeline.len(), &state, is_built)?;
            if answer.verdict.blames() {
                let mut cause = cause_of(&answer, timeline, subject.culprits(Step::File));
                if is_built && self.record.request.rigor.trust_stored {
                    cause
                        .notes
                        .push("this rests on incremental builds, and is unconfirmed".into());
                }
                return Ok(cause);
            }
        }
        let why = format!(
            "the two ends of the history of {component} do not behave as the two releases do"
        );
        Ok(Cause::undone(Step::RocmCommit, why))
    }

    /// Incremental builds steer the search, and do not convict. Their answer stands only if clean builds of
    /// its two sides bear it out. Otherwise the search is made again with clean builds.
    fn search_states(
        &mut self,
        subject: &Subject,
        states: usize,
        state: &dyn Fn(Candidate, bool) -> Configuration,
        is_built: bool,
    ) -> Staged<Answer> {
        let line = Line::chain((0..states).map(Candidate).collect());
        let search = |this: &mut Self, incremental: bool| {
            let dimension = |candidate| state(candidate, incremental);
            let mut stage =
                this.stage_below(subject, &dimension, (line.old_end(), line.new_end()))?;
            this.change_on(&mut stage, &line)
        };
        if is_built {
            let guess = search(self, true)?;
            if guess.verdict.blames()
                && (self.record.request.rigor.trust_stored
                    || self.tells_apart(
                        subject,
                        state(guess.before, false),
                        state(guess.after, false),
                    )?)
            {
                return Ok(guess);
            }
        }
        search(self, false)
    }
}

/// The commits that an answer blames. `headers` are the guilty ones, if any are known.
fn cause_of(answer: &Answer, timeline: &Timeline, headers: &[String]) -> Cause {
    let steps: Option<Vec<_>> = answer
        .suspects
        .iter()
        .map(|suspect| timeline.step(suspect.0))
        .collect();
    let Some(steps) = steps else {
        let why = "the difference was made on the older release's own branch, before it parted from the newer";
        return Cause::undone(Step::RocmCommit, why);
    };
    let commits = steps.iter().map(|(_, commit)| commit.to_string()).collect();
    let mut cause = Cause::new(Step::RocmCommit, answer.verdict, commits);
    cause.confidence = answer.confidence;
    cause.source.repository = Some(
        steps
            .iter()
            .map(|(span, _)| &span.address)
            .unique()
            .join(", "),
    );
    cause.source.subjects = steps
        .iter()
        .map(|(span, id)| span.repo.subject(id).unwrap_or_default())
        .collect();
    if answer.verdict == Verdict::Range {
        cause
            .notes
            .push("the states between these commits cannot be tested, so it is one of them".into());
        let touching = timeline
            .spans
            .iter()
            .flat_map(|span| touching(span, headers))
            .collect_vec();
        let likeliest = cause
            .culprits
            .iter()
            .filter(|commit| touching.contains(commit));
        let likeliest = some_of(likeliest.map(|commit| short(commit)), 8);
        if !likeliest.is_empty() {
            cause.notes.push(format!(
                "of those, the guilty files are touched by {likeliest}"
            ));
        }
    }
    cause
}

/// A link that compares two revisions, where the repository is on the web.
fn comparison(address: &str, old: &str, new: &str) -> String {
    if address.starts_with("https://") {
        format!("{}/compare/{old}...{new}", address.trim_end_matches(".git"))
    } else {
        format!("{}..{} in {address}", short(old), short(new))
    }
}

/// The commits of a span that touch the guilty headers. If the older release is not in it, all that do.
fn touching(span: &Span, headers: &[String]) -> Vec<String> {
    let paths = HEADER_FOLDERS
        .iter()
        .cartesian_product(headers)
        .map(|(folder, header)| format!("{folder}/{header}"));
    if headers.is_empty() {
        return Vec::new();
    }
    span.repo
        .commits_touching(span.old.as_deref(), &span.new, &paths.collect_vec())
        .unwrap_or_default()
}

/// The range that was not searched, and the commits in it that touch the guilty headers.
fn what_is_left(span: &Span, headers: &[String]) -> Option<String> {
    let range = format!(
        "the range is {}",
        comparison(&span.address, span.old.as_ref()?, &span.new)
    );
    let listed = some_of(
        touching(span, headers).iter().map(|commit| short(commit)),
        8,
    );
    Some(if listed.is_empty() {
        range
    } else {
        format!("{range}; the guilty files are touched by {listed}")
    })
}
