//! The stage below a release: the components that carry the change.

use itertools::Itertools;

use super::asking::{Likeness, likeness, unlike_subject};
use super::code_objects::older_code_objects;
use super::component_differences::{Differences, MOST_UNCLAIMED, joining, names_in};
use super::sets::{Searched, Set, search_set, search_with_background};
use super::stop::{Staged, Stop};
use super::subject::Subject;
use crate::bisect::{MadeBy, Prober};
use crate::model::text::{pattern, some_of};
use crate::model::{Cause, Configuration, Found, Kind, Overlay, Proof, Step, TakenBack, Verdict};
use crate::rocm::components::{COMGR, COMPILER, HIPRTC, HSA, OTHER, RUNTIME, is_library};

/// A newer one of these may need the newer ones before it, so they are first tried as one.
const RUNTIME_STACK: [&str; 4] = [HSA, COMGR, RUNTIME, HIPRTC];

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
        && why_mixing_disturbs(prober, subject, differences, code_objects.as_ref())?.is_some()
    {
        code_objects = None;
    }
    if code_objects.is_none()
        && let Some(why) = why_mixing_disturbs(prober, subject, differences, None)?
    {
        return Err(Stop::Impossible(format!(
            "mixing a release with its own files changes what the test does, so no mix can be believed: {why}"
        )));
    }
    let code_objects = code_objects.as_ref();
    let read = components_read(prober, subject, differences)?;
    let blames = |cause: &Cause, name: &str| cause.culprits().iter().any(|culprit| culprit == name);
    let mut cause = search_among(prober, subject, &read, differences, code_objects)?;
    // The components that were left out moved with the base. So if `other` is blamed, one of them may be the culprit.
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

/// The control of this stage. Each release is mixed with its own components, which should change nothing. `None` if
/// it changes nothing, and otherwise what went wrong.
fn why_mixing_disturbs(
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

/// The differing components, without those that the test cannot have read.
fn components_read(
    prober: &Prober,
    subject: &Subject,
    differences: &Differences,
) -> Staged<Vec<String>> {
    let signature = subject.signature().to_string();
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

/// Searches some of the differing components, first with the runtime stack as one member, and then inside that.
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
        let bound = differences.inseparable();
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
    let like_before = Likeness::from(mixer.subject.older_end());
    let is_in_release =
        is_cured && likeness(prober, mixer.subject, mixer.mix(&whole_release))? == like_before;
    // These components are the newer release's in every mix of the search below.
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
    let mut tested = if is_in_release { inner } else { cause };
    // Unless the parts were searched in the release itself, only the wider set was taken back from it.
    if !is_in_release
        && culprits != blamed
        && let Found::Culprits { proof, .. } = &mut tested.found
    {
        *proof = proof.narrowed_to_a_part();
    }
    Ok(Cause {
        probes,
        ..renamed(tested, culprits)
    })
}
