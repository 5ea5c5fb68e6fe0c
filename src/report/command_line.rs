//! Command lines that show a finding or a failure again, with every flag that mattered.

use camino::Utf8Path;

use crate::model::text::{number, shell_line, short};
use crate::model::{
    Attempt, Axis, AxisCommit, Ends, Finding, Goal, NONE, Platform, Request, SuiteSource,
};

struct CommandLine(Vec<String>);

impl CommandLine {
    fn new(command: &str) -> Self {
        Self(vec!["gpubisect".into(), command.into()])
    }

    fn option(&mut self, name: &str, values: impl IntoIterator<Item = impl ToString>) {
        for value in values {
            self.0.extend([name.to_string(), value.to_string()]);
        }
    }

    /// Adds the `--good` and `--bad` that move an axis from an old value to a new one.
    fn ends(&mut self, axis: &Axis, [old, new]: [&str; 2], ends: &Ends) {
        let [good, bad] = if ends.find_fix {
            [new, old]
        } else {
            [old, new]
        };
        for (flag, value) in [("--good", good), ("--bad", bad)] {
            let implied = ends.implied.as_end(axis.name(), value);
            self.option(flag, [implied.unwrap_or(axis.as_end(value))]);
        }
    }

    /// Adds the flag that puts an axis at a value, or at each value of a list.
    fn axis(&mut self, axis: &Axis, value: &str) {
        match axis {
            Axis::Rocm => self.option("--rocm", [value]),
            Axis::Commit => self.option("--commit", [value]),
            Axis::Declared(_) => self.option("--set", [axis.as_end(value)]),
        }
    }

    fn switch(&mut self, name: &str, is_on: bool) {
        if is_on {
            self.0.push(name.into());
        }
    }

    /// Adds the flags that give an attempt's configuration, apart from its install. `abbreviate` says how much of
    /// its commit's id is written.
    fn hold_all_but_rocm(&mut self, attempt: &Attempt, abbreviate: fn(&str) -> &str) {
        let configuration = &attempt.configuration;
        if !configuration.dirty {
            self.option("--commit", configuration.commit.as_deref().map(abbreviate));
        }
        self.option("--arch", &configuration.arch);
        self.option("--variant", &configuration.variant);
        for (name, value) in &configuration.axes {
            // Uncommitted work has no name, and a repository that is not set is at its working tree.
            if !AxisCommit::is_dirty(value) {
                self.axis(&Axis::Declared(name.clone()), value);
            }
        }
        self.option("--launcher", &attempt.conditions.launcher);
        self.switch("--include-disabled", attempt.conditions.disabled);
        self.switch("--emulate", configuration.is_emulated());
    }

    /// The whole line as shell text. Its last word comes after `--`, so that it is never taken for a flag.
    fn ending_with(mut self, last: &str) -> String {
        self.0.extend(["--".into(), last.into()]);
        shell_line(self.0)
    }
}

/// Shows a finding's change again, for its first test, on the platform that it was found on.
pub fn reproduce(request: &Request, finding: &Finding) -> String {
    command(
        request,
        finding,
        finding.platform == Some(Platform::Emulator),
    )
}

/// Shows whether what was found on the emulator holds on a GPU.
pub fn confirm_on_gpu(request: &Request, finding: &Finding) -> String {
    command(request, finding, false)
}

fn command(request: &Request, finding: &Finding, emulates: bool) -> String {
    let ends = &request.ends;
    let named = ends.values_of(&finding.axis);
    let whole = named.first().zip(named.last());
    let submodule = ends
        .submodule
        .as_ref()
        .map(|range| (&range.old, &range.new));
    let sides = finding
        .boundary()
        .map(|boundary| (&boundary.before, &boundary.after));
    let (before, after) = submodule
        .or(sides)
        .or(whole)
        .map_or(("", ""), |(before, after)| (before, after));
    let bare = request.bare_command();
    // Axes that move together with the finding's own are searched again between their ends.
    let moves_too = |(axis, values): &(Axis, &[String])| {
        values.len() > 1 && *axis != finding.axis && !finding.held.contains_key(axis)
    };
    let companions: Vec<_> = ends.by_axis().filter(moves_too).collect();
    let (before, after) = match whole {
        Some((old, new)) if !companions.is_empty() => (old.as_str(), new.as_str()),
        _ => (before, after),
    };
    // `run` can show a plain suite's failure, and anything else takes a search of the two sides.
    let searches = bare.is_some()
        || !ends.implied.is_empty()
        || !companions.is_empty()
        || request.goal.metric().is_some()
        || !request.patches.is_empty()
        || ends.submodule.is_some();
    let mut line = CommandLine::new(if searches { "start" } else { "run" });
    if searches {
        line.ends(&finding.axis, [before, after], ends);
        for (axis, values) in &companions {
            line.ends(axis, [&values[0], &values[values.len() - 1]], ends);
        }
        add_search_flags(&mut line, request);
    } else {
        line.axis(&finding.axis, &format!("{before},{after}"));
        let is_flaky = finding
            .rows()
            .any(|row| row.failures > 0 && row.failures < row.runs);
        line.option("--repeat", is_flaky.then_some(50));
    }
    for (axis, value) in &finding.held {
        // An axis that only the ends imply is held still by being the same at both.
        match ends.implied.as_end(axis.name(), value) {
            Some(_) => line.ends(axis, [value, value], ends),
            None => line.axis(axis, value),
        }
    }
    if ends.installs.is_empty() {
        line.axis(&Axis::Rocm, NONE);
    }
    if let SuiteSource::File(file) = &request.suite {
        line.option("--suite", [file]);
    }
    line.option("--arch", &request.arch);
    line.option("--variant", &request.variant);
    line.option("--launcher", &request.execution.launcher);
    line.option("--executor", request.execution.executor);
    line.switch("--include-disabled", request.selection.include_disabled);
    line.switch("--fetch", request.execution.fetch);
    line.option("--with", &request.execution.libraries);
    if finding.platform == Some(Platform::Emulator) {
        line.switch(
            if emulates {
                "--emulate"
            } else {
                "--no-emulate"
            },
            true,
        );
    }
    let test = finding.tests.first().map_or("", String::as_str);
    match bare {
        Some(command) => line.ending_with(command.test.as_deref().unwrap_or(test)),
        None if searches => shell_line(line.0.iter().map(String::as_str).chain([test])),
        None => line.ending_with(test),
    }
}

fn add_search_flags(line: &mut CommandLine, request: &Request) {
    line.option(
        "--submodule",
        request.ends.submodule.as_ref().map(|range| &range.path),
    );
    let implied = &request.ends.implied;
    line.option("--with-package", &implied.with);
    line.option(
        "--engine",
        implied.images.iter().flat_map(|images| &images.engine),
    );
    line.switch("--find-fix", request.ends.find_fix);
    match &request.goal {
        Goal::Failure {
            pattern,
            of_any_kind,
        } => {
            line.option("--match", pattern);
            line.switch("--any-failure", *of_any_kind);
        }
        Goal::Metric {
            name,
            threshold,
            kernel,
        } => {
            line.option("--metric", [name]);
            line.option("--threshold", threshold);
            line.option("--kernel", kernel);
        }
        Goal::Judgement => {}
    }
    line.option("--tries", request.rigor.tries);
    line.option("--patch", &request.patches);
    if let Some(command) = request.bare_command() {
        line.option("--build", &command.build);
        line.option("--copy", &command.copy);
        line.option(
            "--timeout",
            command
                .timeout
                .map(|seconds| format!("{}s", number(seconds))),
        );
    }
}

/// Runs an attempt's test again in its configuration.
pub fn rerun(attempt: &Attempt) -> String {
    let mut line = CommandLine::new("run");
    line.option("--rocm", attempt.configuration.toolchain.chosen_install());
    line.hold_all_but_rocm(attempt, |whole| whole);
    line.ending_with(&attempt.test)
}

/// Hunts the change between two attempts that differ only in their installs. `None` if one had no install.
pub fn hunt(good: &Attempt, bad: &Attempt, suite: Option<&Utf8Path>) -> Option<String> {
    let mut line = CommandLine::new("start");
    line.option("--good", [good.configuration.toolchain.chosen_install()?]);
    line.option("--bad", [bad.configuration.toolchain.chosen_install()?]);
    line.option("--suite", suite);
    line.hold_all_but_rocm(bad, short);
    // In `start`, what follows `--` is a command and not a test.
    line.0.push(bad.test.clone());
    Some(shell_line(line.0))
}
