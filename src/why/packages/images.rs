//! The stage that tells two images apart by their packages.
//!
//! Python's packages are tested: those of the older image are copied out, and the newer image searches
//! some of the copies before its own. The system's packages are only listed.

use camino::{Utf8Path, Utf8PathBuf};
use itertools::Itertools;

use super::groups::Groups;
use super::mixing::{is_like_newer_side, mixed};
use super::package::{describe_differences, search_groups};
use crate::bisect::Session;
use crate::engine::Engine;
use crate::evaluate::Role;
use crate::exec::{Launch, run_one};
use crate::model::{
    Cause, Configuration, Details, Error, Found, PackageMix, PinnedSides, Pins, Result, Step,
    digest,
};
use crate::os::files::create_folder;
use crate::packages::{Distributions, read_distributions};
use crate::why::stop::{Staged, impossible};
use crate::why::subject::Subject;
use crate::workdir::{Shelf, publish};

/// This script describes an image's Python. It is given a folder to fill, and the names of the packages to copy
/// there.
const INSPECT: &str = include_str!("inspect_image.py");
/// This script lists the system's packages, and then runs `INSPECT`. It is given that script, and that script's
/// arguments.
const LIST: &str = r#"
if command -v dpkg-query; then dpkg-query --show >"$2/system"
elif command -v rpm; then rpm -qa --qf '%{NAME}\t%{VERSION}-%{RELEASE}\n' >"$2/system"; fi
if python=$(command -v python || command -v python3); then exec "$python" -c "$@"; fi"#;

/// What was found in an image.
struct Contents {
    folder: Utf8PathBuf,
    python_packages: Distributions,
}

impl Contents {
    /// Runs the inspection in a configuration's image, unless its result is in the work folder.
    fn of(engine: &Engine, configuration: &Configuration, copied: &[String]) -> Result<Self> {
        let prepared = engine.evaluator.prepare(configuration)?;
        let image = prepared.runner.as_ref().map(|image| &image.fingerprint);
        let shelf = engine.workspace.home.work.shelf(Shelf::Environments);
        let folder = shelf.join(digest(&(image, copied, INSPECT)));
        engine.workspace.lease.keep_tree(&folder)?;
        publish(&folder, |draft| {
            create_folder(draft)?;
            let report = run_one(&Launch {
                script: LIST.into(),
                arguments: [&[INSPECT.into(), draft.to_string()], copied].concat(),
                ..prepared.launch_at(draft, Role::Host)
            })?;
            if report.succeeded() {
                return Ok(());
            }
            let message = format!("the packages of {configuration} cannot be read");
            Err(Error::unfit(message).detail(report.log))
        })?;
        Ok(Self {
            python_packages: read_distributions(&folder.join("installed"))?,
            folder,
        })
    }

    /// One of the files that the inspection wrote. One that it had no cause to write is empty.
    fn text(&self, name: &str) -> String {
        std::fs::read_to_string(self.folder.join(name)).unwrap_or_default()
    }

    fn python_pins(&self) -> Pins {
        let packages = self.python_packages.iter();
        let pins = packages.map(|(name, package)| (name.clone(), package.version.clone()));
        pins.collect()
    }

    fn system_pins(&self) -> Pins {
        let text = self.text("system");
        let pins = text.lines().filter_map(|line| line.split_once('\t'));
        pins.map(|(name, version)| (name.into(), version.into()))
            .collect()
    }
}

pub fn search_image_packages(session: &mut Session, subject: &Subject) -> Staged<Vec<Cause>> {
    let contents = |side| Contents::of(session.engine(), side, &[]).map_err(impossible);
    let before = contents(&subject.before)?;
    let after = contents(&subject.after)?;
    let mut cause = search_python_packages(session, subject, &before, &after)?;
    let system = PinnedSides {
        before: before.system_pins(),
        after: after.system_pins(),
    };
    if cause.proof().is_none() && !system.differing().is_empty() {
        cause.notes.push(format!(
            "of the system's packages, which were not tested, these differ: {}",
            describe_differences(&system)
        ));
    }
    // The cause keeps no sides, since uv could not make an image's environment from its pins.
    cause.details = Details::Package { sides: None };
    Ok(vec![cause])
}

fn search_python_packages(
    session: &mut Session,
    subject: &Subject,
    before: &Contents,
    after: &Contents,
) -> Staged<Cause> {
    let mut sides = PinnedSides {
        before: before.python_pins(),
        after: after.python_pins(),
    };
    if sides.differing().is_empty() {
        let note = "both images have the same Python packages";
        return Ok(Cause::new(Step::Package, Found::NotThere).noting(note));
    }
    let listed = format!("these differ: {}", describe_differences(&sides));
    let pythons = [before, after].map(|contents| contents.text("python"));
    if pythons[0] != pythons[1] {
        let [old, new] = pythons.map(|version| {
            if version.is_empty() {
                "none".into()
            } else {
                version
            }
        });
        let why = format!("Python went from {old} to {new}, so its packages cannot be mixed");
        return Ok(Cause::undone(Step::Package, why).noting(listed));
    }
    // A package that only the newer image has cannot be taken out of it, so it is in every mix.
    for (name, pin) in &sides.after {
        sides.before.entry(name.clone()).or_insert(pin.clone());
    }
    let copied = sides.differing();
    let copies = Contents::of(session.engine(), &subject.before, &copied).map_err(impossible)?;
    let groups = Groups::new(&sides, &before.python_packages, &after.python_packages);
    let newer_images_path = after.text("path");
    let configuration = |moved: &[String]| {
        let pins = groups.pins_with(moved);
        let is_older = |name: &&String| pins.get(*name) == sides.before.get(*name);
        let older = copied.iter().filter(is_older);
        let folders = older.map(|name| copies.folder.join("copies").join(name));
        let newer_folders = newer_images_path.split_terminator(':').map(Utf8Path::new);
        let folders = folders.chain(newer_folders.map(Utf8PathBuf::from));
        mixed(subject, PackageMix::Shadowed(folders.collect_vec()))
    };
    let prober = &mut session.prober();
    if is_like_newer_side(prober, subject, configuration(&[]))? {
        let note = "the other image's versions of Python's packages do not undo the change";
        let cause = Cause::new(Step::Package, Found::NotThere);
        return Ok(cause.noting(note).noting(listed));
    }
    let cause = search_groups(prober, subject, &groups, &configuration)?;
    Ok(if cause.proof().is_some() {
        cause
    } else {
        cause.noting(listed)
    })
}
