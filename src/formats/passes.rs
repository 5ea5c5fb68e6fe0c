//! What LLVM prints of its passes: their list under `-opt-bisect-limit`, their trace under
//! `-debug-pass=Executions`, and the stack dump of a crash.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::text::pattern;

static RUNNING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^BISECT: running pass \((\d+)\) (.+) on (.+)$"));
/// A pass works on a function, on a loop in one, or on a group of functions that call one another.
static FUNCTION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:.* in function |function |SCC )?\(?([\w.$]+)(?:, .*)?\)?$"));

/// Older versions do not say which function a loop is in. It is that of the pass before.
static NAMELESS_LOOP: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:loop|region|<unnamed loop>|(?:Parallel )?Loop at depth .*)$"));
static DUMPED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"^\d+\.\s+Running pass ['"]([^'"<(]+).*? on (?:.*function ['"]@?([\w.$]+))?"#)
});
static TRACED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^\[[^\]]+\] 0x\w+ +(Executing Pass|Freeing Pass|Made Modification) '(.+)' on (\w+)[^']*'(.*)'",
    )
});
static ERROR: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?:^|: |fatal )error: |^LLVM ERROR|^PLEASE submit"));

#[derive(Clone, Debug, PartialEq)]
pub struct Pass {
    pub number: usize,
    pub name: String,
    /// Mangled. `None` for a pass over the whole module.
    pub function: Option<String>,
}

/// The passes that ran, in their order.
pub fn passes(log: &str) -> impl Iterator<Item = Pass> {
    let mut function = None;
    log.lines().filter_map(move |line| {
        let found = RUNNING.captures(line)?;
        if !NAMELESS_LOOP.is_match(&found[3]) {
            function = FUNCTION
                .captures(&found[3])
                .map(|target| target[1].to_string());
        }
        Some(Pass {
            number: found[1].parse().ok()?,
            name: found[2].to_string(),
            function: function.clone(),
        })
    })
}

/// The pass in which a compile stopped.
#[derive(Clone, Debug, PartialEq)]
pub struct FailingPass {
    pub name: String,
    /// Mangled.
    pub function: Option<String>,
}

/// The innermost pass of a stack dump.
pub fn dumped_pass(log: &str) -> Option<FailingPass> {
    let found = log.lines().rev().find_map(|line| DUMPED.captures(line))?;
    Some(FailingPass {
        name: found[1].into(),
        function: found.get(2).map(|name| name.as_str().into()),
    })
}

/// The pass of a trace that had begun and not ended at the first error, or else where the trace breaks off.
pub fn traced_pass(log: &str) -> Option<FailingPass> {
    let before_error = log.lines().take_while(|line| !ERROR.is_match(line));
    let last = before_error
        .filter_map(|line| TRACED.captures(line))
        .last()?;
    (&last[1] == "Executing Pass").then(|| FailingPass {
        name: last[2].into(),
        function: (&last[3] == "Function").then(|| last[4].into()),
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
            BISECT: running pass (6) Loop Strength Reduction on loop\n\
            BISECT: NOT running pass (7) dse on main\n";
        let functions: Vec<_> = passes(log)
            .map(|pass| pass.function.unwrap_or("-".into()))
            .collect();
        assert_eq!(functions, ["-", "_Z1fv", "_Z1gv", "main", "_Z1kv", "_Z1kv"]);
        assert_eq!(passes(log).last().map(|pass| pass.number), Some(6));
    }

    fn failing(name: &str, function: &str) -> Option<FailingPass> {
        Some(FailingPass {
            name: name.into(),
            function: Some(function.into()),
        })
    }

    #[test]
    fn a_dump_of_either_pass_manager_names_its_innermost_pass() {
        let legacy = "2.\tRunning pass 'CallGraph Pass Manager' on module 'a.hip'.\n\
            3.\tRunning pass 'Greedy Register Allocator' on function '@_Z1kv'\n #0 0x7f";
        assert_eq!(
            dumped_pass(legacy),
            failing("Greedy Register Allocator", "_Z1kv")
        );
        let new = "3.\tRunning pass \"function<eager-inv>(sroa,gvn)\" on module \"a.hip\"\n\
            4.\tRunning pass \"sroa<modify-cfg>\" on function \"f\"";
        assert_eq!(dumped_pass(new), failing("sroa", "f"));
    }

    #[test]
    fn a_trace_names_only_a_pass_that_was_running_at_the_error() {
        let running =
            "[2026-01-01 10:00:00.1] 0x55   Executing Pass 'Expand' on Function 'grow'...\n";
        let freed = "[2026-01-01 10:00:00.2] 0x55    Freeing Pass 'Expand' on Function 'grow'...\n";
        let error = "error: <unknown>:0:0: illegal copy\n";
        assert_eq!(traced_pass(running), failing("Expand", "grow"));
        assert_eq!(
            traced_pass(&[running, error, freed].concat()),
            failing("Expand", "grow")
        );
        assert_eq!(traced_pass(&[running, freed, error].concat()), None);
    }
}
