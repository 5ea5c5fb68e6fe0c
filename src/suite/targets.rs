//! Checks the words of `disabled`, `unsupported` and `expect_fail`.

use std::sync::LazyLock;

use regex::Regex;

use super::raw::RawTest;
use crate::model::requirement;
use crate::model::text::pattern;

/// Every target that is known without a suite: our own, and those that AMD's catalogue uses.
static TARGET: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^(?:all|asan|emulator|amd_wsl|(?:amd|nvidia)_(?:linux|windows)",
        r"|(?:linux_|windows_|emulator_)?(?:gfx[0-9a-f]{3,4}|gfx[0-9-]+generic|sm_[0-9]+)(?::\w+[+-])*)$",
    ))
});

/// A warning for each of a test's targets that can never match. `variants` has the suite's names for them.
pub fn unknown_targets(test: &RawTest, variants: &[&str]) -> Vec<String> {
    let is_known = |word: &str| {
        let lower = word.to_lowercase();
        match lower.strip_prefix("rocm ") {
            Some(releases) => requirement(releases).is_ok(),
            None => TARGET.is_match(&lower) || variants.contains(&word),
        }
    };
    [&test.disabled, &test.unsupported, &test.expect_fail]
        .into_iter()
        .flat_map(|list| &list.0)
        .filter(|word| !is_known(word))
        .map(|word| format!("unknown target `{word}`, which matches nothing"))
        .collect()
}
