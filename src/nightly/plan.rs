//! What a night covers: what the flags say, else the suite's `nightly:`, else the usual.

use std::time::Duration;

use crate::engine::selector::Selector;
use crate::model::{ALL_VALUES, ReleaseSelector, ReleaseTerm, Selection};
use crate::rocm::Installs;
use crate::suite::NightlySettings;
use crate::workspace::Options;

const USUAL_BISECT_SECONDS: f64 = 3600.0;

pub struct Plan {
    pub selector: Selector,
    pub selection: Selection,
    pub options: Options,
    /// `REMOTE/BRANCH`, whose tip is tested in place of the working tree.
    pub branch: Option<String>,
    pub bisect_seconds: Option<f64>,
    /// Whether each bisection goes on to the cause.
    pub why: bool,
    /// Whether tonight's outputs become the references, however they differ from the last good night's.
    pub new_references: bool,
}

impl Plan {
    /// Takes from the suite whatever the flags leave open.
    pub(super) fn adopt(&mut self, settings: NightlySettings) {
        let selector = &mut self.selector;
        if selector.releases.is_none() {
            selector.releases = settings.rocm.map(|releases| releases.0);
        }
        if selector.archs.is_empty() {
            selector.archs = settings.archs.0;
        }
        if selector.variants.is_empty() {
            selector.variants = settings.variants.0;
        }
        let flags_set: Vec<String> = selector
            .settings
            .iter()
            .map(|flag| flag.axis.clone())
            .collect();
        for setting in settings.set.0 {
            if !flags_set.contains(&setting.0.axis) {
                selector.settings.push(setting.0);
            }
        }
        // `--commit` says what to test, as `--branch` does, so it too wins over the suite's branch.
        if self.branch.is_none() && selector.commits.is_empty() {
            self.branch = settings.branch;
        }
        if self.bisect_seconds.is_none() {
            self.bisect_seconds = settings.bisect_time.map(|time| time.0);
        }
        self.why |= settings.why;
    }

    /// Where nothing else was asked for, a night covers every variant on every install that is present.
    pub(super) fn cover_the_usual(&mut self, installs: &Installs) {
        let selector = &mut self.selector;
        let is_any_present = installs
            .all
            .iter()
            .any(|install| install.missing().is_none());
        if selector.releases.is_none() && is_any_present {
            selector.releases = Some(ReleaseSelector(vec![ReleaseTerm::Present]));
        }
        if selector.variants.is_empty() {
            selector.variants = vec![ALL_VALUES.into()];
        }
    }

    pub(super) fn bisect_time(&self) -> Duration {
        Duration::from_secs_f64(self.bisect_seconds.unwrap_or(USUAL_BISECT_SECONDS))
    }
}
