//! The list of passes that LLVM prints under `-opt-bisect-limit`.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::text::pattern;

static RUNNING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^BISECT: running pass \((\d+)\) (.+) on (.+)$"));
/// A pass works on a function, on a loop in one, or on a group of functions that call one another.
static FUNCTION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:.* in function |function )?\(?([\w.$]+)(?:, .*)?\)?$"));

#[derive(Debug, PartialEq)]
pub struct Pass {
    pub number: usize,
    pub name: String,
    /// Mangled. `None` for a pass over the whole module.
    pub function: Option<String>,
}

/// The passes that ran, in their order.
pub fn passes(log: &str) -> impl Iterator<Item = Pass> {
    log.lines().filter_map(|line| {
        let found = RUNNING.captures(line)?;
        let function = FUNCTION
            .captures(&found[3])
            .map(|target| target[1].to_string());
        Some(Pass {
            number: found[1].parse().ok()?,
            name: found[2].to_string(),
            function,
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_pass_managers_name_their_functions() {
        let log = "BISECT: running pass (1) annotation2metadata on [module]\n\
            BISECT: running pass (2) gvn on _Z1fv\n\
            BISECT: running pass (3) inline on (_Z1gv, _Z1hv)\n\
            BISECT: running pass (4) licm on loop %for.body in function main\n\
            BISECT: running pass (5) Machine Common Subexpression Elimination on function (_Z1kv)\n\
            BISECT: NOT running pass (6) dse on main\n";
        let functions: Vec<_> = passes(log)
            .map(|pass| pass.function.unwrap_or("-".into()))
            .collect();
        assert_eq!(functions, ["-", "_Z1fv", "_Z1gv", "main", "_Z1kv"]);
        assert_eq!(passes(log).last().map(|pass| pass.number), Some(5));
    }
}
