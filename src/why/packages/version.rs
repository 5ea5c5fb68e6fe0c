//! The stage that finds the version at which a guilty package changes.

use itertools::Itertools;

use super::mixing::{Environments, mixed};
use crate::bisect::{Dimension, Prober, why_untestable};
use crate::model::{Cause, Configuration, Details, PackageMix, PinnedSides, Pins, Verdict};
use crate::packages::parse_version;
use crate::search::{Candidate, Line};
use crate::why::asking::{cause_of, convict_first_change, failed_control, open};
use crate::why::stop::{Staged, impossible};
use crate::why::subject::Subject;

/// Whether a package is on both sides, each time from an index.
pub fn has_two_versions(package: &str, sides: &PinnedSides) -> bool {
    [&sides.before, &sides.after].iter().all(|pins| {
        pins.get(package)
            .is_some_and(|pin| parse_version(pin).is_ok())
    })
}

struct Versions<'v> {
    subject: &'v Subject,
    package: &'v str,
    sides: &'v PinnedSides,
    /// From that of the side before to that of the side after.
    versions: Vec<String>,
}

impl Versions<'_> {
    /// The environment with one version of the package. What does not differ between the sides is held. A package
    /// whose version equals this one's on both sides moves with it, and the others get the versions that it asks for.
    fn mix_at(&self, version: &str) -> PackageMix {
        let PinnedSides { before, after } = self.sides;
        let mut held = before.clone();
        held.retain(|name, pin| after.get(name) == Some(pin));
        let mut moved = Pins::new();
        let mut preferred = Pins::new();
        for name in self.sides.differing() {
            let is_twin = |pins: &Pins| pins.get(&name) == pins.get(self.package);
            if is_twin(before) && is_twin(after) {
                moved.insert(name, version.to_string());
            } else if let Some(pin) = before.get(&name).or(after.get(&name)) {
                preferred.insert(name, pin.clone());
            }
        }
        PackageMix::Moved {
            held,
            moved,
            preferred,
        }
    }
}

impl Dimension for Versions<'_> {
    fn configuration(&self, Candidate(position): Candidate) -> Configuration {
        let mix = match position {
            0 => PackageMix::Pinned(self.sides.before.clone()),
            _ if position + 1 == self.versions.len() => {
                PackageMix::Pinned(self.sides.after.clone())
            }
            _ => self.mix_at(&self.versions[position]),
        };
        mixed(self.subject, mix)
    }

    fn describe(&self, Candidate(position): Candidate) -> String {
        format!("{}=={}", self.package, self.versions[position])
    }
}

pub fn search_versions(
    prober: &mut Prober,
    subject: &Subject,
    environments: &Environments,
    package: &str,
    sides: &PinnedSides,
) -> Staged<Cause> {
    let ends = [&sides.before, &sides.after].map(|pins| pins[package].as_str());
    let versions = environments.installer.uv.versions_between(package, ends);
    let dimension = Versions {
        versions: versions.map_err(impossible)?,
        subject,
        package,
        sides,
    };
    let line = Line::chain((0..dimension.versions.len()).map(Candidate).collect());
    let mut stage = open(
        prober,
        subject,
        &dimension,
        (line.old_end(), line.new_end()),
    )?;
    let ruling = convict_first_change(prober, &mut stage, &line)?;
    let answer = &ruling.found()[0];
    let pins_at = |side| environments.pins_of(&dimension.configuration(side));
    let mut narrower = None;
    if answer.verdict.blames() {
        narrower = Some(PinnedSides {
            before: pins_at(answer.before)?,
            after: pins_at(answer.after)?,
        });
    }
    let details = Details::Version {
        package: package.to_string(),
        sides: narrower,
    };
    let names = answer.suspects.iter();
    let names = names.map(|suspect| dimension.versions[suspect.0].clone());
    let mut cause = cause_of(
        prober,
        &stage,
        &ruling,
        answer,
        details,
        names.collect_vec(),
    );
    cause.notes.extend(failed_control(&stage, subject, answer));
    if answer.verdict == Verdict::Range {
        let evidence = stage.evidence(&subject.test);
        for &suspect in answer
            .suspects
            .iter()
            .filter(|&&suspect| suspect != answer.after)
        {
            if let Some(attempt) = evidence.representative(suspect) {
                let name = dimension.describe(suspect);
                let why = why_untestable(Some(attempt));
                cause.notes.push(format!("{name} cannot be tested ({why})"));
            }
        }
    }
    Ok(cause)
}
