//! The environment variables of this process, and of the commands that it starts.

use std::collections::BTreeMap;

use crate::model::EnvChanges;

/// This process's variables. Those that are not UTF-8 are left out.
pub fn current() -> BTreeMap<String, String> {
    std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .collect()
}

/// The value of a variable in a command whose environment differs from ours by `changes`.
pub fn value_after(changes: &EnvChanges, name: &str) -> Option<String> {
    match changes.get(name) {
        Some(changed) => changed.clone(),
        None => std::env::var(name).ok(),
    }
}
