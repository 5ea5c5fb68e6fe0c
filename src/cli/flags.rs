//! Flags that several commands share, and their conversion to checked values.

use super::App;
use crate::axes::Axes;
use crate::engine::selector::Selector;
use crate::model::text::day;
pub use crate::model::values::{arch, positive};
use crate::model::{
    AxisSetting, Execution, Executor, Platform, ReleaseSelector, Result, Selection, SlurmSettings,
};
use crate::project::Project;
use crate::project::revisions::commit_word;
use crate::query;
use crate::store::{Filter, Store};
use crate::suite::seconds;
use crate::workspace::Options;
use clap::Args;
use jiff::{SignedDuration, Timestamp, civil};

/// Reads `2026-03-01`, an RFC 3339 time, or an age such as `7d`.
pub fn moment(text: &str) -> std::result::Result<Timestamp, String> {
    let in_utc = || {
        format!("{}Z", text.parse::<civil::DateTime>().ok()?)
            .parse()
            .ok()
    };
    let age = || {
        seconds(text)
            .ok()
            .filter(|_| text.ends_with(char::is_alphabetic))
    };
    let ago = || {
        Timestamp::now()
            .checked_sub(SignedDuration::from_secs_f64(age()?))
            .ok()
    };
    text.parse().ok().or_else(in_utc).or_else(ago).ok_or(
        "give a date such as 2026-03-01, a time such as 2026-03-01T08:00:00Z, or an age such as 7d"
            .into(),
    )
}

/// As [`moment`], but a bare date takes in its whole day.
fn end_moment(text: &str) -> std::result::Result<Timestamp, String> {
    let is_date = day(text).is_some();
    moment(text)?
        .checked_add(SignedDuration::from_hours(if is_date { 24 } else { 0 }))
        .map_err(|error| error.to_string())
}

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

fn constraint(text: &str) -> std::result::Result<(String, String), String> {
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

#[derive(Args)]
#[command(next_help_heading = "Which results")]
pub struct Filters {
    /// Only these releases: 6.4, 5.7,6.4, 5.3..6.0 or latest
    #[arg(long, value_name = "LIST")]
    rocm: Option<ReleaseSelector>,
    /// Only this commit
    #[arg(long, value_name = "REV")]
    commit: Option<String>,
    /// Only these archs
    #[arg(long = "arch", value_name = "ARCH", value_delimiter = ',')]
    archs: Vec<String>,
    /// Only these variants, or none
    #[arg(long = "variant", value_name = "NAME", value_delimiter = ',')]
    variants: Vec<String>,
    /// Only these values of one of the suite's axes
    #[arg(long = "set", value_name = "NAME=VALUE")]
    settings: Vec<AxisSetting>,
    /// Only what ran on this: gpu, emulator or host
    #[arg(long, value_parser = word::<Platform>)]
    platform: Option<Platform>,
    /// Only this machine, by its host name
    #[arg(long)]
    host: Option<String>,
    /// Only this run, by the number that `show` gives
    #[arg(long, value_name = "N")]
    run: Option<i64>,
    /// From this date or time (UTC), or this long ago: 2026-03-01, 7d
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    since: Option<Timestamp>,
    /// Up to this date or time
    #[arg(long, value_name = "WHEN", value_parser = end_moment)]
    until: Option<Timestamp>,
}

impl Filters {
    pub fn is_empty(&self) -> bool {
        self.rocm.is_none()
            && self.commit.is_none()
            && self.host.is_none()
            && self.platform.is_none()
            && self.archs.is_empty()
            && self.variants.is_empty()
            && self.settings.is_empty()
            && self.run.is_none()
            && self.since.or(self.until).is_none()
    }

    /// The same words, for choosing what to build.
    pub fn selector(&self) -> Selector {
        Selector {
            releases: self.rocm.clone(),
            commits: Vec::from_iter(self.commit.clone()),
            archs: self.archs.clone(),
            variants: self.variants.clone(),
            settings: self.settings.clone(),
        }
    }

    pub fn filter(&self, app: &App, store: &Store) -> Result<Filter> {
        Ok(Filter {
            suite: app.suite_name(store)?,
            releases: self
                .rocm
                .as_ref()
                .map(|selector| query::releases(store, selector))
                .transpose()?,
            platform: self.platform,
            commit: self.commit.as_deref().map(commit_word),
            archs: self.archs.clone(),
            variants: self.variants.clone(),
            axes: query::stored_values(store, &self.settings, &axes_at_hand(app, &self.settings))?,
            host: self.host.clone(),
            run: self.run,
            since: self.since,
            until: self.until,
            ..Filter::default()
        })
    }
}

/// The repositories of the suite that is named or nearest, if these settings need them. Stored results can be
/// read without their suite, so one that is missing or broken gives no axes, and no error.
pub fn axes_at_hand(app: &App, settings: &[AxisSetting]) -> Axes {
    if settings.is_empty() {
        return Axes::default();
    }
    let open = || {
        let project = Project::own(app.global.suite.as_deref(), &app.home().ok()?, &|_| ());
        Axes::of_repositories(&project.ok()??).ok()
    };
    open().unwrap_or_default()
}

/// Reads one of an enum's words, and lists them all if it is none of them.
pub fn word<T: std::str::FromStr + strum::VariantNames>(
    text: &str,
) -> std::result::Result<T, String> {
    text.parse()
        .map_err(|_| format!("`{text}` is not one of {}", T::VARIANTS.join(", ")))
}
