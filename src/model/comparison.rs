//! Holding a test's output against a *reference*, which is what the test wrote in a good configuration.

use serde::{Deserialize, Serialize};

use super::configuration::Configuration;

/// The signature of an error begins with this if the test ran, and its output could not be compared.
pub const NOT_COMPARED: &str = "not compared: ";

/// A number agrees with the reference's if it is off by at most `atol + rtol * |reference|`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tolerance {
    pub rtol: f64,
    pub atol: f64,
}

/// What a test's `compare` says.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Comparison {
    /// Files and folders that the test writes, from the folder where it runs.
    pub files: Vec<String>,
    pub stdout: bool,
    pub tolerance: Tolerance,
    /// Shell text that judges the files, in place of our own comparison.
    pub command: Option<String>,
}

/// Where a reference is kept, and how it is made if it is not there.
#[derive(Clone, Debug)]
pub struct Reference {
    /// All that use one name share one reference for each test.
    pub name: String,
    pub source: Configuration,
}

/// Gives the references of a test in a configuration. Each stands in where those before it cannot be made.
pub type References = Box<dyn Fn(&Configuration, &str) -> Vec<Reference>>;
