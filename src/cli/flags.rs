//! The flags that several commands share, which say what to run and where.

use clap::Args;

use crate::engine::selector::Selector;
pub use crate::model::values::{arch, positive};
use crate::model::{AxisSetting, Execution, Executor, ReleaseSelector, Selection, SlurmSettings};
use crate::workspace::Options;

#[derive(Args)]
pub struct Tests {
    /// Exact names, or else globs [default: all]
    #[arg(value_name = "TEST")]
    pub names: Vec<String>,
    /// Only tests with one of these tags
    #[arg(long = "tag", value_name = "TAG", value_delimiter = ',')]
    tags: Vec<String>,
    /// Only tests of one of these levels
    #[arg(long = "level", value_name = "N", value_delimiter = ',')]
    levels: Vec<u32>,
    /// Run disabled tests too, to see which of them pass now
    #[arg(long)]
    include_disabled: bool,
}

impl Tests {
    pub fn selection(&self) -> Selection {
        Selection {
            names: self.names.clone(),
            tags: self.tags.clone(),
            levels: self.levels.clone(),
            include_disabled: self.include_disabled,
        }
    }
}

#[derive(Args)]
pub struct Configurations {
    /// Installs: 6.4, 5.7,6.4, 5.3..6.0, all, or none
    #[arg(long, value_name = "LIST")]
    rocm: Vec<ReleaseSelector>,
    /// Commits, in place of the working tree
    #[arg(long = "commit", value_name = "REV", value_delimiter = ',')]
    commits: Vec<String>,
    /// GPU archs [default: the GPU's]
    #[arg(long = "arch", value_name = "ARCH", value_delimiter = ',', value_parser = arch)]
    archs: Vec<String>,
    /// The suite's variants, all, or none
    #[arg(long = "variant", value_name = "NAME", value_delimiter = ',')]
    variants: Vec<String>,
    /// One of the suite's axes at a value, a list, or all [default: its last value]
    #[arg(long = "set", value_name = "NAME=VALUE")]
    settings: Vec<AxisSetting>,
}

impl Configurations {
    pub fn selector(&self) -> Selector {
        let terms: Vec<_> = self.rocm.iter().flat_map(|list| list.0.clone()).collect();
        Selector {
            releases: (!terms.is_empty()).then_some(ReleaseSelector(terms)),
            commits: self.commits.clone(),
            archs: self.archs.clone(),
            variants: self.variants.clone(),
            settings: self.settings.clone(),
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Where to run")]
pub struct Where {
    /// How many builds, or candidates of a bisection, at once [default: a build for each core, and one candidate]
    #[arg(long, short, value_name = "N", value_parser = positive)]
    jobs: Option<u32>,
    /// Shell text to put in front of each GPU test, such as "srun -n1"
    #[arg(long, value_name = "PREFIX")]
    launcher: Option<String>,
    /// Run device code on AMD's emulator [default: where there is no GPU, and one is found]
    #[arg(long, overrides_with = "no_emulate")]
    emulate: bool,
    /// Never use the emulator
    #[arg(long)]
    no_emulate: bool,
    /// Use AMD's published releases and nightlies too, downloading each when it is needed
    #[arg(long)]
    fetch: bool,
    /// Libraries that each download must have, such as rocblas
    #[arg(
        long = "with",
        value_name = "LIBRARY",
        value_delimiter = ',',
        requires = "fetch"
    )]
    libraries: Vec<String>,
    /// What runs the tests: local or slurm
    #[arg(long, value_name = "NAME", value_parser = word::<Executor>)]
    executor: Option<Executor>,
    /// Slurm's partition
    #[arg(long, value_name = "NAME")]
    partition: Option<String>,
    /// Slurm's account
    #[arg(long, value_name = "NAME")]
    account: Option<String>,
    /// What a test job asks Slurm for, such as gpu:1
    #[arg(long)]
    gres: Option<String>,
    /// A Slurm job's time limit, as sbatch reads it
    #[arg(long)]
    time: Option<String>,
    /// The nodes for an arch, such as gfx90a=mi250x
    #[arg(long = "constraint", value_name = "ARCH=FEATURE", value_parser = constraint)]
    constraints: Vec<(String, String)>,
    /// A further argument for sbatch
    #[arg(long = "sbatch-arg", value_name = "ARG", allow_hyphen_values = true)]
    sbatch_args: Vec<String>,
    /// Make builds Slurm jobs of their own, without a GPU
    #[arg(long)]
    slurm_builds: bool,
    /// The most jobs to have in the queue [default: 8]
    #[arg(long, value_name = "N", value_parser = positive)]
    max_jobs: Option<u32>,
    /// Go on in the background, and return at once
    #[arg(long)]
    pub detach: bool,
}

fn constraint(text: &str) -> Result<(String, String), String> {
    let (name, feature) = text
        .split_once('=')
        .ok_or("give an arch and a feature, such as gfx90a=mi250x")?;
    Ok((arch(name)?, feature.to_string()))
}

impl Where {
    pub fn execution(&self) -> Execution {
        let slurm = SlurmSettings {
            partition: self.partition.clone(),
            account: self.account.clone(),
            gres: self.gres.clone(),
            time: self.time.clone(),
            constraints: self.constraints.iter().cloned().collect(),
            args: self.sbatch_args.clone(),
            builds: self.slurm_builds,
            max_jobs: self.max_jobs.map(|most| most as usize),
            ..SlurmSettings::default()
        };
        Execution {
            jobs: self.jobs.map(|jobs| jobs as usize),
            launcher: self.launcher.clone(),
            executor: self.executor,
            slurm,
            emulate: (self.emulate || self.no_emulate).then_some(!self.no_emulate),
            fetch: self.fetch,
            libraries: self.libraries.clone(),
        }
    }

    pub fn options(&self, command: &'static str, tests: &Tests) -> Options {
        Options {
            command,
            execution: self.execution(),
            include_disabled: tests.include_disabled,
            ..Options::default()
        }
    }
}

/// Reads one of an enum's words, and lists them all if it is none of them.
pub fn word<T: std::str::FromStr + strum::VariantNames>(text: &str) -> Result<T, String> {
    text.parse()
        .map_err(|_| format!("`{text}` is not one of {}", T::VARIANTS.join(", ")))
}
