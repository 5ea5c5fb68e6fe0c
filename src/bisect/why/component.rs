//! The stage below a release: the components that carry the change.

use itertools::Itertools;

use super::sets::Set;
use super::{Staged, Subject};
use crate::bisect::Bisector;
use crate::model::text::{pattern, some_of};
use crate::model::{Cause, Configuration, Kind, Overlay, Step};
use crate::os::files::have_same_contents;
use crate::rocm::components::{COMPILER, DEVICE_LIBS, HEADERS, HSA, OTHER, RUNTIME, is_library};

/// Older parts mostly work on newer ones, and not the other way round. So the growing subsets of this
/// order, with the libraries before `headers`, are the likeliest to be testable.
const ORDER: [&str; 4] = [COMPILER, DEVICE_LIBS, HSA, RUNTIME];

impl Bisector<'_> {
    pub(super) fn search_components(&mut self, subject: &Subject) -> Staged<Cause> {
        let [before, after] = self.installs_of(subject)?;
        before
            .check_mixable()
            .and(after.check_mixable())
            .map_err(super::impossible)?;
        // One member stands for the install that the others are laid over. A root's compiler needs the
        // root's C and C++ libraries, so it cannot be lifted out.
        let base = if before.is_root() || after.is_root() {
            COMPILER
        } else {
            OTHER
        };
        let toolchains = &self.engine.evaluator.toolchains;
        let inventories = [toolchains.inventory(&before), toolchains.inventory(&after)];
        let differing = |name: &str| {
            let files = inventories
                .iter()
                .filter_map(|inventory| inventory.get(name))
                .flatten()
                .unique();
            files
                .filter(|path| {
                    !have_same_contents(&before.files.join(path), &after.files.join(path))
                })
                .collect_vec()
        };
        let is_candidate = |name: &&String| {
            *name != OTHER
                && (toolchains.components().is_declared(name) || !differing(name).is_empty())
        };
        let present = inventories
            .iter()
            .flat_map(|inventory| inventory.keys())
            .unique();
        let mut all: Vec<String> = present
            .filter(is_candidate)
            .cloned()
            .chain([base.into()])
            .unique()
            .collect();
        all.sort_by_key(|name| {
            let place = ORDER
                .iter()
                .position(|own| own == name)
                .unwrap_or(ORDER.len());
            (name == OTHER, name == HEADERS, place)
        });
        let read = self.components_read(subject, &all)?;
        let mut cause = self.search_among(subject, &read, base)?;
        // What was left out came with the base, so it is looked at after all if the base is blamed.
        if cause.culprits.iter().any(|name| name == OTHER) && read != all {
            cause = self.search_among(subject, &all, base)?;
        }
        if cause.culprits.iter().any(|name| name == OTHER) {
            let files = differing(OTHER);
            cause.notes.push(format!(
                "`other` is the release's number and the files that no component has, such as {}; \
                 declare a component under `components:` to tell them apart",
                some_of(files.iter().map(|path| path.as_str()), 4)
            ));
        }
        if base == COMPILER && cause.culprits.iter().any(|name| name == COMPILER) {
            cause.notes.push(
                "in a root, the compiler comes with that system's C and C++ libraries".into(),
            );
        }
        Ok(cause)
    }

    /// Leaves out the components that the test cannot have read.
    fn components_read(&self, subject: &Subject, all: &[String]) -> Staged<Vec<String>> {
        let mut mentioned = subject.finding.signature.clone().unwrap_or_default();
        let fails_to_link =
            pattern("undefined|cannot find|unable to find|link").is_match(&mentioned);
        for id in subject.finding.probes.iter().filter_map(|row| row.attempt) {
            let attempt = self.engine.store().attempt(id)?;
            mentioned.extend(
                attempt
                    .iter()
                    .flat_map(|attempt| attempt.conditions.other_libraries.clone()),
            );
        }
        let mentioned = mentioned.to_lowercase();
        let never_runs = self.is_of_build(subject) && !fails_to_link;
        let components = self.engine.evaluator.toolchains.components();
        let is_read = |name: &&String| match name.as_str() {
            name if components.is_declared(name) => true,
            RUNTIME | HSA => !never_runs,
            name if is_library(name) => fails_to_link || mentioned.contains(name),
            _ => true,
        };
        Ok(all.iter().filter(is_read).cloned().collect())
    }

    fn search_among(&mut self, subject: &Subject, members: &[String], base: &str) -> Staged<Cause> {
        let configuration = |newer: &[String]| {
            let is_on_newer = newer.iter().any(|name| name == base);
            let (own, lender) = if is_on_newer {
                (&subject.after, &subject.before)
            } else {
                (&subject.before, &subject.after)
            };
            let lent = members
                .iter()
                .filter(|name| newer.contains(name) != is_on_newer);
            let overlay = |name: &String| Overlay::Component {
                name: name.clone(),
                from: lender.install_name(),
            };
            Configuration {
                toolchain: own.toolchain.with_overlays(lent.map(overlay).collect()),
                ..own.clone()
            }
        };
        // The compiler is the usual cause of these, and each mix costs a whole build.
        let smells_of_compiler = matches!(
            subject.finding.kind,
            Some(Kind::WrongResult | Kind::CompilerCrash)
        ) || subject.finding.metric.is_some();
        let likely = usize::from(smells_of_compiler && members[0] == COMPILER);
        self.search_set(
            subject,
            &Set {
                step: Step::Component,
                members,
                likely,
                configuration: &configuration,
            },
        )
    }
}
