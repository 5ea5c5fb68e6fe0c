//! The entries of `settings:`, which are variables that may cure a failure or a slowdown.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::values::{Requirement, VariableName};
use crate::model::Scalar;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DeclaredSetting {
    /// The value that is tried.
    #[schemars(with = "Scalar")]
    pub value: String,
    /// The component that reads it. The variables of a guilty component are tried first.
    pub component: Option<String>,
    /// The releases that read it.
    pub rocm: Option<Requirement>,
    /// Where it is documented.
    pub source: Option<String>,
}

pub type DeclaredSettings = BTreeMap<VariableName, DeclaredSetting>;
