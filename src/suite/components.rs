//! The entries of `components:`, which add to ROCm's own components or override them.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::values::List;
use super::yaml::File;

/// A key that is left out keeps the value of the built-in component of the same name.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DeclaredComponent {
    /// Globs under an install's prefix.
    pub files: List<String>,
    /// Paths or URLs. Several repositories move together, by date.
    pub repository: List<String>,
    /// Shell text that runs in a checkout and fills `$GPUBISECT_PREFIX`.
    pub build: Option<String>,
}

pub type DeclaredComponents = BTreeMap<String, DeclaredComponent>;

/// Whether a repository is named by its address, and so must be cloned.
pub fn is_url(repository: &str) -> bool {
    repository
        .split('/')
        .next()
        .is_some_and(|first| first.contains(':'))
}

/// Resolves the repositories' paths against the file that names them.
pub(super) fn located(mut components: DeclaredComponents, file: &File) -> DeclaredComponents {
    let repositories = components
        .values_mut()
        .flat_map(|component| &mut component.repository.0);
    for repository in repositories.filter(|repository| !is_url(repository)) {
        *repository = file.beside(repository).into_string();
    }
    components
}
