//! Where and how jobs run. What the command line leaves open comes from the suite and the config.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

use super::{Scalar, values, words};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Execution {
    /// How much is done at once.
    pub jobs: Option<usize>,
    pub launcher: Option<String>,
    pub executor: Option<Executor>,
    pub slurm: SlurmSettings,
    /// `None` emulates where there is no GPU and an emulator is found.
    pub emulate: Option<bool>,
    /// Whether published releases may be downloaded.
    pub fetch: bool,
    /// The libraries that each download must have besides HIP.
    pub libraries: Vec<String>,
}

words! {
    Executor {
        Local = "local",
        Slurm = "slurm",
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SlurmSettings {
    pub partition: Option<String>,
    pub account: Option<String>,
    pub gres: Option<String>,
    /// As `sbatch --time` reads it.
    #[schemars(with = "Option<Scalar>")]
    pub time: Option<String>,
    /// By arch.
    #[schemars(with = "BTreeMap<String, Scalar>")]
    #[serde(deserialize_with = "by_arch")]
    pub constraints: BTreeMap<String, String>,
    pub args: Vec<String>,
    /// Whether builds are jobs of their own.
    pub builds: bool,
    pub build_partition: Option<String>,
    pub build_args: Vec<String>,
    #[serde(deserialize_with = "positive")]
    pub max_jobs: Option<usize>,
    #[serde(deserialize_with = "positive")]
    pub tests_per_job: Option<usize>,
}

/// Reads a mapping whose keys are archs, as `--constraint` reads them.
fn by_arch<'de, D: Deserializer<'de>>(text: D) -> Result<BTreeMap<String, String>, D::Error> {
    BTreeMap::<String, String>::deserialize(text)?
        .into_iter()
        .map(|(arch, value)| Ok((values::arch(&arch).map_err(D::Error::custom)?, value)))
        .collect()
}

/// Reads a count, as `--max-jobs` reads it.
fn positive<'de, D: Deserializer<'de>>(text: D) -> Result<Option<usize>, D::Error> {
    let Some(number) = Option::<i64>::deserialize(text)? else {
        return Ok(None);
    };
    let count = values::positive(&number.to_string()).map_err(D::Error::custom)?;
    Ok(Some(count as usize))
}

impl SlurmSettings {
    /// These settings, with `others` where they are silent.
    pub fn over(self, others: Self) -> Self {
        Self {
            partition: self.partition.or(others.partition),
            account: self.account.or(others.account),
            gres: self.gres.or(others.gres),
            time: self.time.or(others.time),
            constraints: others
                .constraints
                .into_iter()
                .chain(self.constraints)
                .collect(),
            args: [others.args, self.args].concat(),
            builds: self.builds || others.builds,
            build_partition: self.build_partition.or(others.build_partition),
            build_args: [others.build_args, self.build_args].concat(),
            max_jobs: self.max_jobs.or(others.max_jobs),
            tests_per_job: self.tests_per_job.or(others.tests_per_job),
        }
    }
}
