//! The variables that are worth trying on a release: ROCm's own, and those that the user declared.

use std::sync::LazyLock;

use crate::model::Version;
use crate::suite::{DeclaredSetting, DeclaredSettings};

static BUILT_IN: LazyLock<DeclaredSettings> =
    LazyLock::new(|| serde_saphyr::from_str(include_str!("settings.yaml")).unwrap_or_default());

/// By name. A declared variable takes the place of ROCm's own of that name. Of ROCm's own, those are left out whose
/// component is not `in_use`.
pub fn settings_of(
    release: Option<&Version>,
    declared: &DeclaredSettings,
    in_use: impl Fn(&str) -> bool,
) -> Vec<(String, DeclaredSetting)> {
    let mut all = BUILT_IN.clone();
    all.retain(|_, setting| setting.component.as_deref().is_none_or(&in_use));
    all.extend(declared.clone());
    let is_read = |setting: &DeclaredSetting| {
        let releases = setting.rocm.as_ref().zip(release);
        releases.is_none_or(|(wanted, release)| release.meets(&wanted.0))
    };
    all.retain(|_, setting| is_read(setting));
    let named = |(name, setting): (crate::suite::VariableName, _)| (name.0, setting);
    all.into_iter().map(named).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_variable_has_its_component_and_its_source_and_is_tried_only_where_it_is_read() {
        let settings = |release: &str| {
            settings_of(release.parse().ok().as_ref(), &Default::default(), |_| true)
        };
        let has = |release, wanted: &str| settings(release).iter().any(|(name, _)| name == wanted);
        assert!(has("5.2.3", "HSA_ENABLE_SDMA"));
        assert!(has("6.4.3", "HIP_MEM_POOL_USE_VM") && !has("5.7.1", "HIP_MEM_POOL_USE_VM"));
        for (name, setting) in settings("6.4.3") {
            assert!(
                setting.component.is_some() && setting.source.is_some(),
                "{name}"
            );
        }
    }
}
