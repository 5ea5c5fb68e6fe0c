//! The stages below a finding on an axis of packages, environments or images: the package, its version,
//! the library that it bundles, and its commit. Each narrows the two environments that the next is given.

mod commit;
mod groups;
mod images;
mod library;
mod mixing;
mod package;
mod version;

use super::stop::{Staged, Stop};
use super::subject::Subject;
use crate::bisect::Session;
use crate::model::{Cause, Event, Phase, PinnedSides, Step, Verdict};
use groups::Groups;
use mixing::Environments;

/// Whether the stages of this module are the ones that explain a finding. That is so where its axis brings its own
/// ROCm.
pub fn are_below(session: &Session, subject: &Subject) -> bool {
    let axes = &session.engine().workspace.axes;
    let kind = axes.named(subject.finding.axis.name());
    kind.is_ok_and(|kind| kind.brings_rocm())
}

/// Runs every stage that applies, from the first. Those that were run before find their attempts stored.
pub fn descend(session: &mut Session, subject: &mut Subject) -> Staged<()> {
    let mut descent = Stages {
        session,
        subject,
        causes: Vec::new(),
        notes: Vec::new(),
    };
    descent.run_all()?;
    let Stages { causes, notes, .. } = descent;
    for note in notes {
        subject.add_note(note);
    }
    if let Some(boundary) = subject.finding.boundary_mut() {
        boundary.why = causes;
    }
    Ok(())
}

struct Stages<'s, 'a> {
    session: &'s mut Session<'a>,
    subject: &'s Subject,
    causes: Vec<Cause>,
    /// What the wheels say of themselves, for the finding.
    notes: Vec<String>,
}

impl Stages<'_, '_> {
    /// Runs one stage, and keeps its causes. Gives the first of them if that names one culprit.
    fn run(
        &mut self,
        step: Step,
        stage: impl FnOnce(&mut Session, &Subject) -> Staged<Vec<Cause>>,
    ) -> Staged<Option<Cause>> {
        let test = &self.subject.test;
        self.session.record_mut().phase = Phase::Explaining(step);
        let news = Event::Probed(format!("{test}: looking for the {step}"));
        self.session.prober().lab.tell(news);
        let builds_before = self.session.engine().builds();
        let mut causes = match stage(self.session, self.subject) {
            Err(Stop::Impossible(why)) => vec![Cause::undone(step, why)],
            ended => ended?,
        };
        if let Some(first) = causes.first_mut() {
            let earlier = self.subject.finding.why().get(self.causes.len());
            first.builds = earlier.map_or(0, |earlier| earlier.builds);
            first.builds += self.session.engine().builds() - builds_before;
        }
        let first = causes.first().cloned();
        self.causes.extend(causes);
        Ok(first.filter(|cause| cause.verdict() == Verdict::Culprit))
    }

    fn run_all(&mut self) -> Staged<()> {
        let workspace = self.session.engine().workspace.clone();
        let Some(environments) = Environments::of(&workspace) else {
            self.run(Step::Package, images::search_image_packages)?;
            return Ok(());
        };
        let whole = environments.sides_of(self.subject)?;
        let axis = workspace.axes.named(self.subject.finding.axis.name())?;
        if let Some(moved) = axis.package()
            && whole.differing() == [moved]
        {
            return self.run_below_version(&environments, moved, &whole);
        }
        let groups = environments.groups(&whole)?;
        let found = self.run(Step::Package, |session, subject| {
            let cause = package::search_packages(&mut session.prober(), subject, &groups)?;
            Ok(vec![cause])
        })?;
        let guilty = found.map_or(Vec::new(), |cause| groups.leads_among(cause.culprits()));
        for lead in &guilty {
            self.run_for_group(&environments, &groups, lead, &guilty, axis.package())?;
        }
        Ok(())
    }

    /// Runs the stages below one of the `guilty` groups, each of which is named by its lead. `searched` is the
    /// package whose versions the first stage has been through.
    fn run_for_group(
        &mut self,
        environments: &Environments,
        groups: &Groups,
        lead: &str,
        guilty: &[String],
        searched: Option<&str>,
    ) -> Staged<()> {
        let prober = &mut self.session.prober();
        let mut sides = package::sides_of_group(prober, self.subject, groups, lead, guilty)?;
        if !version::has_two_versions(lead, &sides) {
            return self.run_below_version(environments, lead, &sides);
        }
        if searched != Some(lead) {
            let found = self.run(Step::Version, |session, subject| {
                let prober = &mut session.prober();
                let cause = version::search_versions(prober, subject, environments, lead, &sides)?;
                Ok(vec![cause])
            })?;
            match found.as_ref().and_then(Cause::pinned_sides) {
                Some(narrower) => sides = narrower.clone(),
                None => return Ok(()),
            }
        }
        self.run_below_version(environments, lead, &sides)
    }

    /// Looks for the library that carries the change between two sides, and else for the package's commit.
    fn run_below_version(
        &mut self,
        environments: &Environments,
        package: &str,
        sides: &PinnedSides,
    ) -> Staged<()> {
        let installed = environments.installed(sides)?;
        self.notes
            .extend(commit::notes_on_sources(package, sides, &installed));
        let libraries = library::differing_libraries(&installed);
        if !libraries.is_empty() {
            let found = self.run(Step::Library, |session, subject| {
                let prober = &mut session.prober();
                Ok(vec![library::search_libraries(
                    prober, subject, sides, &libraries,
                )?])
            })?;
            if found.is_some() {
                return Ok(());
            }
        }
        let workspace = self.session.engine().workspace.clone();
        if let Some(source) = workspace.axes.source_of(package) {
            self.run(Step::PackageCommit, |session, subject| {
                let history = commit::History::of(&workspace, source, package, &installed)?;
                commit::search_commits(&mut session.prober(), subject, sides, history)
            })?;
        }
        Ok(())
    }
}
