//! What every kind of axis must be able to say. A new kind is a file that implements [`AxisKind`].

use std::rc::Rc;

use crate::model::Result;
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

/// What a value does to a configuration's commands, besides setting the axis's variable.
#[derive(Debug, Default)]
pub struct Effect {
    /// The modules that are loaded after the install's.
    pub modules: Vec<String>,
    pub image: Option<Image>,
}

pub trait AxisKind {
    /// The value that the axis has unless a command names another.
    fn usual(&self) -> Result<String>;

    /// The value that a user's word means. The error says which words would do.
    fn resolve(&self, word: &str) -> Result<String>;

    fn values(&self) -> Values<'_>;

    fn effect(&self, value: &str) -> Result<Effect>;

    /// Whether its values bring their own ROCm, so that none of this machine's installs is used.
    fn brings_rocm(&self) -> bool {
        false
    }
}
