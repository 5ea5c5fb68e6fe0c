//! The flags that choose among stored results.

use clap::Args;
use jiff::{SignedDuration, Timestamp, civil};

use super::App;
use super::flags::{arch, word};
use crate::axes::Axes;
use crate::engine::selector::Selector;
use crate::model::text::day;
use crate::model::{AxisSetting, Platform, ReleaseSelector, Result};
use crate::project::Project;
use crate::project::revisions::commit_word;
use crate::query;
use crate::store::{Filter, Store};
use crate::suite::seconds;

/// Reads `2026-03-01`, an RFC 3339 time, or an age such as `7d`.
pub fn moment(text: &str) -> std::result::Result<Timestamp, String> {
    let in_utc = || {
        format!("{}Z", text.parse::<civil::DateTime>().ok()?)
            .parse()
            .ok()
    };
    let ago = || {
        // A bare number, such as a year, is not taken for seconds.
        if !text.ends_with(char::is_alphabetic) {
            return None;
        }
        let age = SignedDuration::from_secs_f64(seconds(text).ok()?);
        Timestamp::now().checked_sub(age).ok()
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
#[command(next_help_heading = "Which results")]
pub struct Filters {
    /// Only these releases: 6.4, 5.7,6.4, 5.3..6.0 or latest
    #[arg(long, value_name = "LIST")]
    rocm: Option<ReleaseSelector>,
    /// Only this commit
    #[arg(long, value_name = "REV")]
    commit: Option<String>,
    /// Only these archs
    #[arg(long = "arch", value_name = "ARCH", value_delimiter = ',', value_parser = arch)]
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::fuzz;

    #[test]
    fn mutated_moments_end_no_earlier_than_they_begin() {
        for sample in ["2026-03-01", "9999-12-30T08:00:00+01:00", "1w 2d"] {
            for text in fuzz::mutated(sample) {
                if let (Ok(start), Ok(end)) = (moment(&text), end_moment(&text)) {
                    assert!(start <= end, "{text}");
                }
            }
        }
    }
}
