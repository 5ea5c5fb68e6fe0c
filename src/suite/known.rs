//! An entry of `known_issues`, as it is written.

use schemars::JsonSchema;
use serde::Deserialize;

use super::values::{Archs, Day, List, Requirement, Text};

use crate::model::{Kind, KnownIssue, Ticket};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RawKnownIssue {
    #[serde(default)]
    tests: List<String>,
    signature: Text,
    kind: Option<Kind>,
    rocm: Option<Requirement>,
    #[serde(default)]
    archs: Archs,
    issue: Text,
    until: Option<Day>,
}

impl From<RawKnownIssue> for KnownIssue {
    fn from(raw: RawKnownIssue) -> Self {
        Self {
            tests: raw.tests.0,
            signature: raw.signature.0,
            kind: raw.kind,
            rocm: raw.rocm.map(|wanted| wanted.0),
            archs: raw.archs.0,
            ticket: Ticket {
                issue: raw.issue.0,
                until: raw.until.map(|day| day.0),
            },
        }
    }
}
