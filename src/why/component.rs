//! The stage below a release: the components that carry the change.

use camino::Utf8PathBuf;
use itertools::Itertools;

use super::asking::{Likeness, likeness, unlike_subject};
use super::code_objects::older_code_objects;
use super::sets::{Searched, Set, search_set, search_with_background};
use super::stop::{Staged, Stop, impossible};
use super::subject::Subject;
use crate::bisect::{MadeBy, Prober};
use crate::model::text::{pattern, some_of};
use crate::model::{Cause, Configuration, Found, Kind, Overlay, Proof, Step, TakenBack, Verdict};
use crate::os::files::have_same_contents;
use crate::rocm::Active;
use crate::rocm::components::{
    COMGR, COMPILER, DEVICE_LIBS, HEADERS, HIPRTC, HSA, Inventory, OTHER, RUNTIME, is_library,
};
use crate::toolchain::Toolchains;

/// Older parts mostly work on newer ones, and not the other way round. So the growing subsets of this
/// order, with the libraries before `headers`, are the likeliest to be testable.
const ORDER: [&str; 6] = [COMPILER, DEVICE_LIBS, HSA, COMGR, RUNTIME, HIPRTC];
/// A newer one of these may need the newer ones before it, so they are first tried as one.
const RUNTIME_STACK: [&str; 4] = [HSA, COMGR, RUNTIME, HIPRTC];
/// comgr, and the components that load it by its major version.
const BOUND_TO_COMGR: [&str; 3] = [COMGR, RUNTIME, HIPRTC];
/// This stands between the names of components that are tried as one.
const JOINT: &str = " + ";

/// The components in which two installs differ.
pub struct Differences {
    /// In the order in which they are searched. Those that cannot be parted are one entry, with [`JOINT`]
    /// between their names.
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
        let [comgr_before, comgr_after] = inventories
            .each_ref()
            .map(|files| major_version(files, COMGR));
        if comgr_before != comgr_after {
            components = joining(&components, &BOUND_TO_COMGR);
        }
        Ok(Self {
            components,
            declared,
            base,
            unclaimed,
        })
    }
}

/// The components that are named in some entries or members.
fn names_in(members: &[String]) -> impl Iterator<Item = String> {
    members
        .iter()
        .flat_map(|member| member.split(JOINT))
        .map(String::from)
}

/// The number that follows `.so.` in the names of a component's files.
fn major_version<'i>(inventory: &'i Inventory, component: &str) -> Option<&'i str> {
    let mut names = inventory
        .get(component)?
        .iter()
        .filter_map(|path| path.file_name());
    names.find_map(|name| name.split_once(".so.")?.1.split('.').next())
}

/// A note names at most so many of the files that no component has.
const MOST_UNCLAIMED: usize = 4;

pub fn search_components(
    prober: &mut Prober,
    subject: &Subject,
    differences: &Differences,
) -> Staged<Cause> {
    let base = differences.base;
    let components = &names_in(&differences.components).collect_vec();
    let mut code_objects = older_code_objects(subject);
    // The change itself may need the newer code objects, and then the mixes must do without.
    if code_objects.is_some()
        && failed_control(prober, subject, differences, code_objects.as_ref())?.is_some()
    {
        code_objects = None;
    }
    if code_objects.is_none()
        && let Some(why) = failed_control(prober, subject, differences, None)?
    {
        return Err(Stop::Impossible(format!(
            "mixing a release with its own files changes what the test does, so no mix can be believed: {why}"
        )));
    }
    let code_objects = code_objects.as_ref();
    let read = components_read(prober, subject, differences)?;
    let blames = |cause: &Cause, name: &str| cause.culprits().iter().any(|culprit| culprit == name);
    let mut cause = search_among(prober, subject, &read, differences, code_objects)?;
    // What was left out came with the base, so it is looked at after all if `other` is blamed.
    if blames(&cause, OTHER) && read != *components {
        cause = search_among(prober, subject, components, differences, code_objects)?;
    }
    if blames(&cause, OTHER) {
        let files = differences.unclaimed.iter().take(MOST_UNCLAIMED);
        cause.notes.push(format!(
            "`other` is the release's number and the files that no component has, such as {}; \
             declare a component under `components:` to tell them apart",
            some_of(files.map(|path| path.as_str()), MOST_UNCLAIMED)
        ));
    }
    if base == COMPILER && blames(&cause, COMPILER) {
        cause
            .notes
            .push("in a root, the compiler comes with that system's C and C++ libraries".into());
    }
    Ok(cause)
}

/// An install with some components taken from `lender`. With none, it is the install as it is.
fn mix<'n>(
    install: &Configuration,
    components: impl Iterator<Item = &'n String>,
    lender: &Configuration,
    code_objects: Option<&Overlay>,
) -> Configuration {
    let overlay = |name: &String| Overlay::Component {
        name: name.clone(),
        from: lender.install_name(),
    };
    let mut overlays = components.map(overlay).collect_vec();
    if !overlays.is_empty() {
        overlays.extend(code_objects.cloned());
    }
    Configuration {
        toolchain: install.toolchain.with_overlays(overlays),
        ..install.clone()
    }
}

/// Mixes each release with its own components, which should change nothing. Says how it did.
fn failed_control(
    prober: &mut Prober,
    subject: &Subject,
    differences: &Differences,
    code_objects: Option<&Overlay>,
) -> Staged<Option<String>> {
    let mut liftable = names_in(&differences.components).collect_vec();
    liftable.retain(|name| name != differences.base);
    if liftable.is_empty() || !prober.rules().tests_answers() {
        return Ok(None);
    }
    let [before, after] =
        [&subject.before, &subject.after].map(|end| mix(end, liftable.iter(), end, code_objects));
    unlike_subject(prober, subject, before, after)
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
    let is_read = |name: &String| match name.as_str() {
        _ if differences.declared.contains(name) => true,
        RUNTIME | HSA | COMGR => !never_runs,
        HIPRTC => fails_to_link || mentioned.contains(HIPRTC),
        name if is_library(name) => fails_to_link || mentioned.contains(name),
        _ => true,
    };
    Ok(names_in(&differences.components).filter(is_read).collect())
}

/// The members of a set in which those of `together` are one, in the place of the first of them.
fn joining(components: &[String], together: &[&str]) -> Vec<String> {
    let is_joined = |name: &&String| together.contains(&name.as_str());
    let joined = components.iter().filter(is_joined).join(JOINT);
    let member = |name| {
        if is_joined(&name) {
            joined.clone()
        } else {
            String::clone(name)
        }
    };
    components.iter().map(member).unique().collect()
}

/// The components that some members of a set stand for.
fn parted(members: &[String], components: &[String]) -> Vec<String> {
    let named = names_in(members).collect_vec();
    components
        .iter()
        .filter(|name| named.contains(name))
        .cloned()
        .collect()
}

/// Gives a cause other names for what it blames.
fn renamed(mut cause: Cause, culprits: Vec<String>) -> Cause {
    if let Found::Culprits { names, .. } = &mut cause.found {
        *names = culprits;
    }
    cause
}

/// Mixes some components of the subject's two releases. The others come with the base.
struct ComponentMixer<'m> {
    subject: &'m Subject,
    components: &'m [String],
    base: &'m str,
    code_objects: Option<&'m Overlay>,
}

impl ComponentMixer<'_> {
    /// The configuration in which just these members of a set are the newer release's.
    fn mix(&self, newer: &[String]) -> Configuration {
        let Subject { before, after, .. } = self.subject;
        let newer = parted(newer, self.components);
        if newer.iter().any(|name| name == self.base) {
            let older = self.components.iter().filter(|name| !newer.contains(name));
            mix(after, older, before, self.code_objects)
        } else {
            mix(before, newer.iter(), after, self.code_objects)
        }
    }
}

fn search_among(
    prober: &mut Prober,
    subject: &Subject,
    components: &[String],
    differences: &Differences,
    code_objects: Option<&Overlay>,
) -> Staged<Cause> {
    let mixer = ComponentMixer {
        subject,
        components,
        base: differences.base,
        code_objects,
    };
    let members = joining(components, &RUNTIME_STACK);
    // The compiler is the usual cause of these, and each mix costs a whole build.
    let is_like_a_miscompile = matches!(
        subject.finding.kind,
        Some(Kind::WrongResult | Kind::CompilerCrash)
    );
    let suggests_compiler = is_like_a_miscompile || subject.finding.metric.is_some();
    let set = Set {
        step: Step::Component,
        members: &members,
        likely: usize::from(suggests_compiler && members[0] == COMPILER),
        configuration: &|newer| mixer.mix(newer),
    };
    let Searched { cause, background } = search_with_background(prober, subject, &set)?;
    let culprits = parted(cause.culprits(), components);
    let mut cause = renamed(cause, culprits);
    if cause.verdict() == Verdict::Culprit {
        let bound: &[&str] = if differences
            .components
            .iter()
            .any(|entry| entry.contains(JOINT))
        {
            &BOUND_TO_COMGR
        } else {
            &[]
        };
        cause = part_runtime_stack(prober, &mixer, cause, &background, bound)?;
        let blamed = cause
            .culprits()
            .iter()
            .filter(|name| bound.contains(&name.as_str()));
        if blamed.count() > 1 {
            cause.notes.push("the runtime loads only its own major version of comgr, so they could not be tried apart".into());
        }
    }
    Ok(cause)
}

/// Goes on among the parts of the runtime stack, if that is blamed. `bound` are those that cannot be parted.
fn part_runtime_stack(
    prober: &mut Prober,
    mixer: &ComponentMixer,
    cause: Cause,
    background: &[String],
    bound: &[&str],
) -> Staged<Cause> {
    let is_in_stack = |name: &&String| RUNTIME_STACK.contains(&name.as_str());
    let blamed = cause.culprits().to_vec();
    let stack = blamed.iter().filter(is_in_stack).cloned().collect_vec();
    if joining(&stack, bound).len() < 2 {
        return Ok(cause);
    }
    let is_unblamed = |name: &String| !blamed.contains(name);
    // Where the newer release passes without all that is blamed, each part can be taken back from that release itself.
    let is_cured = cause.proof().and_then(Proof::taken_back) == Some(TakenBack::Cures);
    let whole_release = mixer
        .components
        .iter()
        .filter(|name| is_unblamed(name))
        .cloned()
        .collect_vec();
    let like_before = if mixer.subject.finding.is_fix() {
        Likeness::Bad
    } else {
        Likeness::Good
    };
    let is_in_release =
        is_cured && likeness(prober, mixer.subject, mixer.mix(&whole_release))? == like_before;
    let held = if is_in_release {
        whole_release
    } else {
        names_in(background).filter(is_unblamed).collect()
    };
    // The other culprits are searched again too. One of them may hide the stack's part, or may have been
    // blamed only for needing an innocent part of the stack.
    let set = Set {
        step: Step::Component,
        members: &joining(&blamed, bound),
        likely: 0,
        configuration: &|newer| mixer.mix(&[&held, newer].concat()),
    };
    let inner = search_set(prober, mixer.subject, &set)?;
    let probes = [&cause.probes[..], &inner.probes].concat();
    if inner.verdict() != Verdict::Culprit {
        let note = format!("{} could not be told apart", stack.join(", "));
        let mut cause = cause.noting(note);
        if let Found::Culprits { proof, .. } = &mut cause.found {
            *proof = proof.widened_to_range();
        }
        return Ok(Cause { probes, ..cause });
    }
    let culprits = parted(inner.culprits(), mixer.components);
    let tested = if is_in_release { inner } else { cause };
    Ok(Cause {
        probes,
        ..renamed(tested, culprits)
    })
}
