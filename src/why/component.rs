//! The stage below a release: the components that carry the change.

use camino::Utf8PathBuf;
use itertools::Itertools;

use super::asking::unlike_subject;
use super::sets::{Set, search_set};
use super::stop::{Staged, Stop, impossible};
use super::subject::Subject;
use crate::bisect::{MadeBy, Prober};
use crate::model::text::{pattern, some_of};
use crate::model::{Cause, Configuration, Kind, Overlay, Step};
use crate::os::files::have_same_contents;
use crate::rocm::Active;
use crate::rocm::components::{COMPILER, DEVICE_LIBS, HEADERS, HSA, OTHER, RUNTIME, is_library};
use crate::toolchain::Toolchains;

/// Older parts mostly work on newer ones, and not the other way round. So the growing subsets of this
/// order, with the libraries before `headers`, are the likeliest to be testable.
const ORDER: [&str; 4] = [COMPILER, DEVICE_LIBS, HSA, RUNTIME];

/// The components in which two installs differ.
pub struct Differences {
    /// In the order in which they are searched.
    pub components: Vec<String>,
    /// Those that the user declared, which are candidates whatever the test is seen to read.
    pub declared: Vec<String>,
    /// The component that stands for the install over which the others are laid.
    pub base: &'static str,
    /// The files that differ and that no component has.
    pub unclaimed: Vec<Utf8PathBuf>,
}

impl Differences {
    pub fn between(toolchains: &Toolchains, [before, after]: &[Active; 2]) -> Staged<Self> {
        before
            .check_mixable()
            .and(after.check_mixable())
            .map_err(impossible)?;
        // A root's compiler needs the root's C and C++ libraries, so it cannot be lifted out.
        let base = if before.is_root() || after.is_root() {
            COMPILER
        } else {
            OTHER
        };
        let inventories = [toolchains.inventory(before), toolchains.inventory(after)];
        let differs = |path: &&Utf8PathBuf| {
            !have_same_contents(&before.files.join(path), &after.files.join(path))
        };
        let files_of = |name: &str| {
            inventories
                .iter()
                .filter_map(|inventory| inventory.get(name))
                .flatten()
                .unique()
                .collect_vec()
        };
        let present = inventories
            .iter()
            .flat_map(|inventory| inventory.keys())
            .unique()
            .collect_vec();
        let declared = present
            .iter()
            .filter(|name| toolchains.components().is_declared(name));
        let declared = declared.map(ToString::to_string).collect_vec();
        let is_candidate = |name: &&String| {
            *name != OTHER && (declared.contains(name) || files_of(name).iter().any(differs))
        };
        let mut components = present
            .into_iter()
            .filter(is_candidate)
            .cloned()
            .chain([base.into()])
            .unique()
            .collect_vec();
        components.sort_by_key(|name| {
            let place = ORDER
                .iter()
                .position(|known| known == name)
                .unwrap_or(ORDER.len());
            (name == OTHER, name == HEADERS, place)
        });
        let unclaimed = files_of(OTHER)
            .into_iter()
            .filter(differs)
            .take(MOST_UNCLAIMED + 1)
            .cloned()
            .collect();
        Ok(Self {
            components,
            declared,
            base,
            unclaimed,
        })
    }
}

/// A note names at most so many of the files that no component has.
const MOST_UNCLAIMED: usize = 4;

pub fn search_components(
    prober: &mut Prober,
    subject: &Subject,
    differences: &Differences,
) -> Staged<Cause> {
    let Differences {
        components, base, ..
    } = differences;
    check_control(prober, subject, differences)?;
    let read = components_read(prober, subject, differences)?;
    let blames = |cause: &Cause, name: &str| cause.culprits().iter().any(|culprit| culprit == name);
    let mut cause = search_among(prober, subject, &read, base)?;
    // What was left out came with the base, so it is looked at after all if `other` is blamed.
    if blames(&cause, OTHER) && read != *components {
        cause = search_among(prober, subject, components, base)?;
    }
    if blames(&cause, OTHER) {
        let files = differences.unclaimed.iter().take(MOST_UNCLAIMED);
        cause.notes.push(format!(
            "`other` is the release's number and the files that no component has, such as {}; \
             declare a component under `components:` to tell them apart",
            some_of(files.map(|path| path.as_str()), MOST_UNCLAIMED)
        ));
    }
    if *base == COMPILER && blames(&cause, COMPILER) {
        cause
            .notes
            .push("in a root, the compiler comes with that system's C and C++ libraries".into());
    }
    Ok(cause)
}

/// An install with some components taken from `lender`.
fn mix<'n>(
    install: &Configuration,
    components: impl Iterator<Item = &'n String>,
    lender: &Configuration,
) -> Configuration {
    let overlay = |name: &String| Overlay::Component {
        name: name.clone(),
        from: lender.install_name(),
    };
    Configuration {
        toolchain: install
            .toolchain
            .with_overlays(components.map(overlay).collect()),
        ..install.clone()
    }
}

/// Mixes each release with its own components, which should change nothing.
fn check_control(prober: &mut Prober, subject: &Subject, differences: &Differences) -> Staged<()> {
    let liftable = || {
        differences
            .components
            .iter()
            .filter(|name| *name != differences.base)
    };
    if liftable().next().is_none() || !prober.rules().tests_answers() {
        return Ok(());
    }
    let [before, after] = [&subject.before, &subject.after].map(|end| mix(end, liftable(), end));
    match unlike_subject(prober, subject, before, after)? {
        None => Ok(()),
        Some(why) => Err(Stop::Impossible(format!(
            "mixing a release with its own files changes what the test does, so no mix can be believed: {why}"
        ))),
    }
}

/// Leaves out the components that the test cannot have read.
fn components_read(
    prober: &Prober,
    subject: &Subject,
    differences: &Differences,
) -> Staged<Vec<String>> {
    let signature = subject.finding.signature.clone().unwrap_or_default();
    let fails_to_link = pattern("undefined|cannot find|unable to find|link").is_match(&signature);
    let attempts = prober.lab.stored(&subject.test, MadeBy::ThisBisection)?;
    let loaded = attempts
        .iter()
        .flat_map(|attempt| &attempt.conditions.other_libraries)
        .unique();
    let mentioned = loaded.chain([&signature]).join(" ").to_lowercase();
    let never_runs = subject.is_of_build() && !fails_to_link;
    let is_read = |name: &&String| match name.as_str() {
        _ if differences.declared.contains(name) => true,
        RUNTIME | HSA => !never_runs,
        name if is_library(name) => fails_to_link || mentioned.contains(name),
        _ => true,
    };
    Ok(differences
        .components
        .iter()
        .filter(is_read)
        .cloned()
        .collect())
}

fn search_among(
    prober: &mut Prober,
    subject: &Subject,
    members: &[String],
    base: &str,
) -> Staged<Cause> {
    let configuration = |newer: &[String]| {
        if newer.iter().any(|name| name == base) {
            mix(
                &subject.after,
                members.iter().filter(|name| !newer.contains(name)),
                &subject.before,
            )
        } else {
            mix(&subject.before, newer.iter(), &subject.after)
        }
    };
    // The compiler is the usual cause of these, and each mix costs a whole build.
    let is_like_a_miscompile = matches!(
        subject.finding.kind,
        Some(Kind::WrongResult | Kind::CompilerCrash)
    );
    let suggests_compiler = is_like_a_miscompile || subject.finding.metric.is_some();
    let likely = usize::from(suggests_compiler && members[0] == COMPILER);
    search_set(
        prober,
        subject,
        &Set {
            step: Step::Component,
            members,
            likely,
            configuration: &configuration,
        },
    )
}
