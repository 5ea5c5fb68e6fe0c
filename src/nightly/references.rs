//! What a night compares each test's output with: that of its last good night in the same series.

use std::rc::Rc;

use crate::compare::Target;
use crate::compare::night::Memory;
use crate::model::{AxisCommit, Configuration, Platform, Reference, References, digest};

/// The outputs of good nights are kept. Where one is missing, it is made from that night's commits, else on
/// the release before, else from tonight's. `tonight` has all of tonight's configurations.
pub fn of_last_good_nights(memory: Rc<Memory>, tonight: Vec<Configuration>) -> References {
    Box::new(move |configuration, test| {
        let mut sources = Vec::from_iter(last_good(&memory, configuration, test));
        if sources.is_empty() && memory.has_nights() {
            sources.extend(older_release(&tonight, configuration));
        }
        let name = digest(&("night", configuration.series()));
        let Some(source) = sources.pop() else {
            let source = configuration.clone();
            return vec![Reference { name, source }];
        };
        let stand_in = Reference {
            name: digest(&("tonight", configuration)),
            source: configuration.clone(),
        };
        vec![Reference { name, source }, stand_in]
    })
}

/// Tonight's configuration at the commits of a test's last good night. Uncommitted work of that night is lost,
/// and then tonight's own configuration must do.
fn last_good(memory: &Memory, tonight: &Configuration, test: &str) -> Option<Configuration> {
    // A test of the host is not emulated, even in a configuration that is.
    let on_host = Configuration {
        platform: Platform::Host,
        ..tonight.clone()
    };
    let good = [tonight, &on_host]
        .into_iter()
        .find_map(|configuration| memory.last_good(&configuration.series(), test))?;
    let then = &good.configuration;

    if then.is_working_tree() || then.axes.values().any(|value| AxisCommit::is_dirty(value)) {
        return Some(tonight.clone());
    }
    Some(Configuration {
        commit: then.commit.clone(),
        dirty: false,
        axes: then.axes.clone(),
        ..tonight.clone()
    })
}

fn older_release(tonight: &[Configuration], newer: &Configuration) -> Option<Configuration> {
    let is_older = |other: &&Configuration| {
        other.toolchain < newer.toolchain && Target::of(other) == Target::of(newer)
    };
    let older = tonight.iter().filter(is_older);
    older.max_by_key(|other| &other.toolchain).cloned()
}
