//! What every kind of axis must be able to say. A new kind is a file that implements [`AxisKind`].

use std::rc::Rc;

use crate::model::{Pins, Result};
use crate::suite::ContainerEngine;
use crate::vcs::Repo;

/// The values that lie along an axis, in the form in which a search needs them.
pub enum Values<'a> {
    /// One after another, the oldest or the smallest first.
    Ordered(&'a [String]),
    /// The commits of a repository, which may branch.
    Commits(&'a Rc<Repo>),
}

/// An image in which all of a configuration's commands run.
#[derive(Clone, Debug)]
pub struct Image {
    pub engine: ContainerEngine,
    /// A tag, an address, or the absolute path of a file.
    pub name: String,
}

/// The Python packages that a configuration's commands must have.
#[derive(Debug, Default)]
pub struct Wanted {
    /// The packages that axes move. A name may have extras.
    pub moved: Pins,
    /// Further requirements.
    pub with: Vec<String>,
    /// These are installed as they are, unless one of the others needs another version.
    pub held: Pins,
}

/// What a value does to a configuration's commands, besides setting the axis's variable.
#[derive(Debug, Default)]
pub struct Effect {
    /// The modules that are loaded after the install's.
    pub modules: Vec<String>,
    pub image: Option<Image>,
    pub packages: Wanted,
}

pub trait AxisKind {
    /// The value that the axis has unless a command names another.
    fn usual(&self) -> Result<String>;

    /// The value that a user's word means. The error says which words would do.
    fn resolve(&self, word: &str) -> Result<String>;

    fn values(&self) -> Values<'_>;

    fn effect(&self, value: &str) -> Result<Effect>;

    /// The word for a value in an end that does not name the axis, such as `triton==3.1.0`.
    fn word_in_end(&self, _end: &str) -> Option<String> {
        None
    }

    fn has_image(&self) -> bool {
        false
    }

    /// Whether its values may bring their own ROCm, so that none of this machine's installs is used unasked.
    fn brings_rocm(&self) -> bool {
        self.has_image()
    }

    /// The name of the Python package whose versions are its values.
    fn package(&self) -> Option<&str> {
        None
    }
}
