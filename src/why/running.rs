//! The stages about how a test runs, `launch` and `setting`: where each can tell something, and what it must know.
//!
//! They stand beside the chain of stages that leads to a commit or a pass, which goes on whatever they find.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::launch::search_launches;
use super::launch_reading::Looking;
use super::setting::{Remedies, Variable, search_settings};
use super::stop::{Staged, Stop};
use super::subject::Subject;
use crate::bisect::{MadeBy, Prober, Session};
use crate::engine::Engine;
use crate::model::text::pattern;
use crate::model::{Axis, Cause, Kind, Platform, Proof, Step, TakenBack, is_nvidia};
use crate::os::files::name;
use crate::rocm::components::{COMPILER, DEVICE_LIBS, HEADERS, OTHER, is_library, library_of};
use crate::rocm::settings::settings_of;

/// What the test was seen to load at the bad end.
#[derive(Default)]
struct Loaded {
    has_runtime: bool,
    /// The components that are ROCm's other libraries.
    libraries: BTreeSet<String>,
}

fn loaded(prober: &Prober, subject: &Subject) -> Staged<Loaded> {
    let bad = subject.bad().on_any_platform();
    let mut loaded = Loaded::default();
    for attempt in prober.lab.stored(&subject.test, MadeBy::Anyone)? {
        if attempt.configuration.on_any_platform() == bad {
            let conditions = &attempt.conditions;
            loaded.has_runtime |= !conditions.libraries.is_empty();
            let files = conditions.other_libraries.iter();
            let components = files.filter_map(|file| library_of(&format!("lib/{file}")));
            loaded.libraries.extend(components);
        }
    }
    Ok(loaded)
}

/// What the launches can tell of the subject's change, if anything.
fn looking_for(subject: &Subject, loaded: &Loaded) -> Option<Looking> {
    let finding = &subject.finding;
    let has_log = loaded.has_runtime || is_nvidia(subject.bad().arch_name());
    if !has_log || subject.is_of_build() || finding.platform == Some(Platform::Host) {
        return None;
    }
    let blamed = subject.culprits(Step::Component);
    let suspects_library = match blamed {
        [] => !loaded.libraries.is_empty(),
        blamed => blamed.iter().any(|name| is_library(name)),
    };
    match (&finding.metric, finding.kind) {
        (Some(metric), _) => (metric.name != "max_rss").then_some(Looking::Slowdown),
        (None, Some(Kind::Hang)) => Some(Looking::Hang),
        (None, Some(Kind::GpuFault | Kind::HsaError | Kind::Signal)) => Some(Looking::Fault),
        _ => suspects_library.then_some(Looking::Replacement),
    }
}

/// Whether the stage `setting` is worth running. No variable changes what the compiler made, and one that hides the
/// fault of a commit is no use to its author.
fn may_have_setting(subject: &Subject, loaded: &Loaded) -> bool {
    let blamed = subject.culprits(Step::Component);
    let is_of_compile = |name: &String| [COMPILER, DEVICE_LIBS, HEADERS].contains(&name.as_str());
    loaded.has_runtime
        && !subject.is_of_build()
        && subject.finding.axis != Axis::Commit
        && (blamed.is_empty() || !blamed.iter().all(is_of_compile))
}

/// The first of these stages that can tell something and has not been done.
pub fn next_step(prober: &Prober, subject: &Subject) -> Staged<Option<Step>> {
    let loaded = loaded(prober, subject)?;
    let is_new = |step| subject.finding.cause(step).is_none();
    if is_new(Step::Launch) && looking_for(subject, &loaded).is_some() {
        return Ok(Some(Step::Launch));
    }
    Ok((is_new(Step::Setting) && may_have_setting(subject, &loaded)).then_some(Step::Setting))
}

pub fn launch_stage(prober: &mut Prober, subject: &Subject) -> Staged<Vec<Cause>> {
    let looking = looking_for(subject, &loaded(prober, subject)?);
    let looking = looking.ok_or(Stop::Impossible("the test launches no kernel".into()))?;
    Ok(vec![search_launches(prober, subject, looking)?])
}

pub fn setting_stage(session: &mut Session, subject: &Subject) -> Staged<Vec<Cause>> {
    let loaded = loaded(&session.prober(), subject)?;
    let remedies = Remedies {
        variables: variables_to_try(session.engine(), subject, &loaded),
        library: good_library(session.engine(), subject)?,
    };
    search_settings(&mut session.prober(), subject, &remedies)
}

/// The user's variables, and those of ROCm that the bad release and the test's libraries read. Those of a guilty
/// component come first.
fn variables_to_try(engine: &Engine, subject: &Subject, loaded: &Loaded) -> Vec<Variable> {
    let components = engine.evaluator.toolchains.components();
    let release = subject.bad().toolchain.version.as_ref();
    let declared = &engine.workspace.site.settings;
    let in_use = |component: &str| {
        !is_library(component)
            || components.is_declared(component)
            || loaded.libraries.contains(component)
    };
    let mut variables = Vec::new();
    for (name, setting) in settings_of(release, declared, in_use) {
        variables.push(Variable {
            name,
            value: setting.value,
            component: setting.component,
            source: setting.source,
        });
    }
    let blamed = subject.culprits(Step::Component);
    variables.sort_by_key(|variable| {
        let is_blamed = variable
            .component
            .as_ref()
            .is_some_and(|name| blamed.contains(name));
        (!is_blamed, variable.component.clone())
    });
    variables
}

/// The paths of the good release's shared libraries in the guilty component, where taking back that one cures.
fn good_library(engine: &Engine, subject: &Subject) -> Staged<Option<String>> {
    let proof = subject
        .finding
        .cause(Step::Component)
        .and_then(Cause::proof);
    let [component] = subject.culprits(Step::Component) else {
        return Ok(None);
    };
    if component == OTHER || proof.and_then(Proof::taken_back) != Some(TakenBack::Cures) {
        return Ok(None);
    }
    let toolchains = &engine.evaluator.toolchains;
    let good = subject.good();
    let install = toolchains.plain(&good.install_name(), good.arch_name())?;
    let inventory = toolchains.inventory(&install);
    let shared_library = pattern(r"^lib[^.]+\.so(?:\.[\d.]+)?$");
    let files = inventory.get(component).into_iter().flatten();
    let paths = files
        .filter(|path| shared_library.is_match(name(path)))
        .filter_map(|path| install.files.join(path).canonicalize_utf8().ok());
    let paths = paths.unique().join(":");
    Ok((!paths.is_empty()).then_some(paths))
}
