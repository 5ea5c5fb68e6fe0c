//! LLVM's lists of its own options, from which those that steer one pass are picked.

use std::collections::HashMap;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use crate::model::text::pattern;

static DESCRIBED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^ +--?([\w-]+)(=<[^>]*>)? +- +(.*)$"));
static VALUED: LazyLock<Regex> = LazyLock::new(|| pattern(r"^ +--?([\w-]+) *= (\w+) "));
/// These options change what the compiler prints or checks, or are of another target.
static WITHOUT_EFFECT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"print|dump|verif|debug|view|remark|stats|stress|profile|\b(?:aarch64|arm|hexagon|mips|nvptx|ppc|riscv|wasm)\b",
    )
});

/// A name with only what its spellings have in common: `AMDGPUPromoteAllocaPass`, `AMDGPU Promote Alloca`
/// and `amdgpu-promote-alloca` give the same.
fn stem(name: &str) -> String {
    let letters: String = name.chars().filter(char::is_ascii_alphanumeric).collect();
    let letters = letters.to_lowercase().replace("amdgpu", "");
    letters.trim_end_matches("pass").to_string()
}

/// Whether a stem begins at the start of one of a text's words.
fn mentions(text: &str, wanted: &str) -> bool {
    let later_words = text.match_indices([' ', '-']).map(|(at, _)| &text[at..]);
    let mut tails = [text].into_iter().chain(later_words);
    tails.any(|tail| stem(tail).starts_with(wanted))
}

struct LlvmOption {
    name: String,
    description: String,
    is_switch: bool,
    /// `None` for one that is neither a switch nor a whole number, and for the name of a pass.
    value: Option<u64>,
}

#[derive(Default)]
pub struct LlvmOptions(Vec<LlvmOption>);

impl LlvmOptions {
    /// Reads what `opt --help-list-hidden` and `llc -print-all-options` print.
    pub fn read(help: &str, values: &str) -> Self {
        let values: HashMap<String, Option<u64>> = values
            .lines()
            .filter_map(|line| VALUED.captures(line))
            .map(|found| (found[1].to_string(), number_of(&found[2])))
            .collect();
        let described = help.lines().filter_map(|line| DESCRIBED.captures(line));
        let options = described.map(|found| LlvmOption {
            name: found[1].into(),
            description: found[3].into(),
            is_switch: found.get(2).is_none(),
            value: values.get(&found[1]).copied().flatten(),
        });
        Self(options.collect())
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|option| option.name == name)
    }

    /// Each change to an option that names a pass, in its own name or in its description. A switch is
    /// turned over, and a number is doubled or made 0. The switches that turn something off come first.
    pub fn settings_of(&self, pass: &str) -> Vec<String> {
        let mut stems = vec![stem(pass)];
        // The help lists a pass of the back end as an option, whose description is the pass's long name.
        let arguments = self
            .0
            .iter()
            .filter(|option| stem(&option.description) == stem(pass));
        stems.extend(arguments.map(|option| stem(&option.name)));
        let names_pass = |option: &&LlvmOption| {
            let is_named =
                |stem: &String| mentions(&option.name, stem) || mentions(&option.description, stem);
            stems.iter().any(is_named) && !WITHOUT_EFFECT.is_match(&option.name)
        };
        let rank = |option: &&LlvmOption| {
            let turns_off = option.name.contains("disable") || option.name.contains("enable");
            (!turns_off, option.name.len())
        };
        let options = self.0.iter().filter(names_pass).sorted_by_key(rank);
        options.flat_map(LlvmOption::settings).collect()
    }
}

fn number_of(value: &str) -> Option<u64> {
    match value {
        "true" => Some(1),
        "false" => Some(0),
        _ => value.parse().ok(),
    }
}

impl LlvmOption {
    fn settings(&self) -> Vec<String> {
        let values = match self.value {
            None => Vec::new(),
            Some(value) if self.is_switch => vec![u64::from(value == 0)],
            Some(0) => vec![1],
            Some(value) => vec![value.saturating_mul(2), 0],
        };
        values
            .iter()
            .map(|value| format!("-{}={value}", self.name))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pass_has_the_options_that_name_it_in_any_spelling() {
        let help = "  --fold-lanes-width=<uint>  - Widest vector\n  --disable-fl   - Disable the Lane Folding Pass\n\
            \x20   --amdgpu-fold-lanes    - Lane Folding\n  --print-fold-lanes  - Say more\n  --other  - Unrelated\n";
        let values = "  --fold-lanes-width = 16   (default: 16)\n  --disable-fl = false  (default: *no default*)\n\
            \x20 --print-fold-lanes = 0  (default: 0)\n  --other = 1  (default: 1)\n";
        let options = LlvmOptions::read(help, values);
        let widths = ["-fold-lanes-width=32", "-fold-lanes-width=0"];
        assert_eq!(
            options.settings_of("Lane Folding"),
            ["-disable-fl=1", widths[0], widths[1]]
        );
        assert_eq!(options.settings_of("AMDGPUFoldLanesPass"), widths);
    }
}
