//! The entry of `known_issues` that a finding offers.

use serde_json::json;

use crate::model::{Axis, Finding, Version};

/// A line to paste, where the finding blames something for a failure. JSON's strings and lists are YAML's too.
pub fn entry_for(finding: &Finding) -> Option<String> {
    let boundary = finding.boundary()?;
    if finding.metric.is_some() || boundary.is_fix {
        return None;
    }
    // What fails today is the bad end, which may fail in another way than the culprit.
    let signature = match &boundary.later_step {
        Some(later) => &later.signature,
        None => finding.signature.as_ref()?,
    };
    let mut entry = format!(
        "tests: {}, signature: {}",
        json!(finding.tests),
        json!(signature)
    );
    if let (Some(kind), None) = (finding.kind, &boundary.later_step) {
        entry += &format!(", kind: {kind}");
    }
    if finding.axis == Axis::Rocm
        && let Ok(version) = boundary.after.parse::<Version>()
    {
        let [major, minor, patch] = version.triple();
        entry += &format!(", rocm: \">={major}.{minor}.{patch}\"");
    }
    Some(format!("- {{{entry}, issue: ADDRESS}}"))
}
