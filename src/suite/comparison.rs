//! A test's `compare`, as it is written.

use schemars::JsonSchema;
use serde::Deserialize;

use super::values::{Inside, List, Text};
use crate::model::{Comparison, Tolerance};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RawComparison {
    files: List<Inside>,
    stdout: bool,
    rtol: Option<f64>,
    atol: Option<f64>,
    command: Option<Text>,
}

/// A comparison whose keys make sense together.
#[derive(Clone, Deserialize)]
#[serde(try_from = "Option<RawComparison>")]
pub struct CheckedComparison(pub Comparison);

impl TryFrom<Option<RawComparison>> for CheckedComparison {
    type Error = &'static str;

    fn try_from(raw: Option<RawComparison>) -> Result<Self, Self::Error> {
        let raw = raw.unwrap_or_default();
        let has_files = !raw.files.0.is_empty();
        let tolerances = [raw.rtol, raw.atol];
        let mut given = tolerances.iter().flatten().peekable();
        if !has_files && !raw.stdout {
            return Err("`compare` has nothing to compare; give it `files:` or `stdout: true`");
        }
        if raw.command.is_some() && !has_files {
            return Err("the `command` of `compare` judges files; name them in `files:`");
        }
        if raw.command.is_some() && !raw.stdout && given.peek().is_some() {
            return Err(
                "`rtol` and `atol` do not reach a `command`; give it tolerances of its own",
            );
        }
        if given.any(|tolerance| !(0.0..f64::INFINITY).contains(tolerance)) {
            return Err("`rtol` and `atol` must be numbers of at least 0, such as 1e-12");
        }
        Ok(Self(Comparison {
            files: raw.files.0.into_iter().map(|path| path.0).collect(),
            stdout: raw.stdout,
            tolerance: Tolerance {
                rtol: raw.rtol.unwrap_or(0.0),
                atol: raw.atol.unwrap_or(0.0),
            },
            command: raw.command.map(|command| command.0),
        }))
    }
}
