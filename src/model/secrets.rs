//! The values of variables that are named like secrets, which no stored log may hold.

use std::collections::BTreeMap;

/// A shorter value is likely a setting, and may turn up in a log by chance.
const SHORTEST: usize = 8;

pub fn is_secret(name: &str) -> bool {
    let name = name.to_uppercase();
    ["TOKEN", "SECRET", "PASSW", "CREDENTIAL", "KEY"]
        .iter()
        .any(|word| name.contains(word))
}

/// Each value, with its variable's name.
#[derive(Clone, Default)]
pub struct Secrets(BTreeMap<String, String>);

impl Secrets {
    /// Takes in the secrets among some variables, given as names and values.
    pub fn learn(&mut self, variables: impl IntoIterator<Item = (String, String)>) {
        for (name, value) in variables {
            if is_secret(&name) && value.len() >= SHORTEST {
                self.0.insert(value, name);
            }
        }
    }

    /// Puts each one's name in its place. Of two with one beginning, the longer goes first.
    pub fn hide(&self, text: &mut String) {
        for (value, name) in self.0.iter().rev() {
            if text.contains(value) {
                *text = text.replace(value, &format!("${name}"));
            }
        }
    }
}
