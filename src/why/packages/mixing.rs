//! The environments that these stages put together, and what is installed in them.

use super::groups::Groups;
use crate::bisect::Prober;
use crate::model::{Configuration, Error, PackageMix, PinnedSides, Pins, Result};
use crate::packages::{Distributions, Installer, distributions_in};
use crate::why::asking::{Likeness, likeness};
use crate::why::stop::Staged;
use crate::why::subject::{Subject, opposite};
use crate::workspace::Workspace;

/// The subject's newer side with other packages.
pub fn mixed(subject: &Subject, mix: PackageMix) -> Configuration {
    Configuration {
        packages: Some(Box::new(mix)),
        ..subject.after.clone()
    }
}

pub fn is_like_newer_side(
    prober: &mut Prober,
    subject: &Subject,
    configuration: Configuration,
) -> Staged<bool> {
    let newer = opposite(subject.older_end());
    Ok(likeness(prober, subject, configuration)? == Likeness::from(newer))
}

/// What is installed on the two sides of a change.
pub struct Installed {
    pub before: Distributions,
    pub after: Distributions,
}

pub struct Environments<'e, 'a> {
    workspace: &'e Workspace<'a>,
    pub installer: &'e Installer,
}

impl<'e, 'a> Environments<'e, 'a> {
    /// `None` where no axis has Python's packages.
    pub fn of(workspace: &'e Workspace<'a>) -> Option<Self> {
        Some(Self {
            installer: workspace.axes.installer()?,
            workspace,
        })
    }

    pub fn pins_of(&self, configuration: &Configuration) -> Result<Pins> {
        let environment = self.workspace.axes.python_environment(configuration)?;
        let missing = || Error::input("the suite no longer has an axis of packages");
        Ok(environment.ok_or_else(missing)?.pins)
    }

    pub fn sides_of(&self, subject: &Subject) -> Result<PinnedSides> {
        Ok(PinnedSides {
            before: self.pins_of(&subject.before)?,
            after: self.pins_of(&subject.after)?,
        })
    }

    pub fn installed(&self, sides: &PinnedSides) -> Result<Installed> {
        let read = |pins: &Pins| {
            let environment = self.installer.environment(pins.clone());
            environment.install(&self.workspace.lease, self.workspace.events)?;
            distributions_in(&environment.files())
        };
        Ok(Installed {
            before: read(&sides.before)?,
            after: read(&sides.after)?,
        })
    }

    pub fn groups(&self, sides: &PinnedSides) -> Result<Groups> {
        let installed = self.installed(sides)?;
        Ok(Groups::new(sides, &installed.before, &installed.after))
    }
}
