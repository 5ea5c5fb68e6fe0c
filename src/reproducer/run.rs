//! How a reproducer's program is run: its arguments, its variables and its inputs, as one line of shell.

use std::collections::{BTreeMap, BTreeSet};

use camino::{Utf8Path, Utf8PathBuf};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::evaluate::{STDERR_FILE, STDOUT_FILE, measure};
use crate::model::text::shell_line;
use crate::model::{Better, MetricRule, OrUnfit, Result, Shift, Test};
use crate::os::files::tidy;
use crate::secrets;

/// A program that opens files by their own names runs below this folder, where they are laid out for it.
const RUN_FOLDER: &str = "run";

/// How a program comes by an input.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Access {
    /// One of its arguments is the input's name.
    Argument,
    Stdin,
    /// It opens this path, which leads from the folder that it runs in.
    Opened(Utf8PathBuf),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Input {
    /// Its name beside the reproducer.
    pub file: String,
    /// What the user knows it as.
    pub original: String,
    /// Where its contents are kept.
    pub copy: Utf8PathBuf,
    pub access: Access,
}

/// A program is measured so many times, and the median counts.
pub const TIMED_RUNS: usize = 5;

/// How a slowdown is measured.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Timing {
    pub name: String,
    /// How the program's output gives the figure. `None` for the seconds that it runs.
    pub rule: Option<MetricRule>,
}

impl Timing {
    /// `None` for a metric that does not come from running the test.
    pub fn of(metric: &Shift, test: &Test) -> Option<Self> {
        let rule = test.recipe.metrics.get(&metric.name).cloned();
        (rule.is_some() || metric.name == "seconds").then(|| Self {
            name: metric.name.clone(),
            rule,
        })
    }

    /// The figure of one run, signed so that more is worse.
    pub fn cost(&self, log: &str, seconds: f64) -> Option<f64> {
        let Some(rule) = &self.rule else {
            return Some(seconds);
        };
        let measured = measure(rule, log)?;
        Some(match measured.better {
            Better::Lower => measured.value,
            Better::Higher => -measured.value,
        })
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Run {
    pub arguments: Vec<String>,
    pub variables: BTreeMap<String, String>,
    pub inputs: Vec<Input>,
    /// The folders that it writes in, as paths from the one that it runs in.
    pub output_folders: BTreeSet<Utf8PathBuf>,
    /// The folder that the test ran it in, from the top of the tree's files.
    pub original_folder: Utf8PathBuf,
    /// Whether what it prints goes into files, because the symptom is a line of its output.
    pub keeps_output: bool,
    /// Set where the symptom is a slowdown.
    pub timing: Option<Timing>,
}

/// Quotes a word for the shell. Unlike `shell_line`, it leaves a word such as `-std=c++17` bare.
pub fn quoted(word: &str) -> String {
    match word.split_once('=').filter(|(name, _)| !name.is_empty()) {
        Some((name, value)) => format!("{}={}", shell_line([name]), shell_line([value])),
        None => shell_line([word]),
    }
}

impl Run {
    fn opened(&self) -> impl Iterator<Item = (&str, &Utf8Path)> {
        self.inputs.iter().filter_map(|input| match &input.access {
            Access::Opened(path) => Some((input.file.as_str(), path.as_path())),
            Access::Argument | Access::Stdin => None,
        })
    }

    /// The folder that it runs in, from the reproducer's own. It lies so deep that an input such as `../data/table`
    /// still lies inside the reproducer's.
    pub fn folder(&self) -> Utf8PathBuf {
        let written = self.output_folders.iter().map(Utf8PathBuf::as_path);
        let paths = self.opened().map(|(_, path)| path).chain(written);
        let steps_up = paths.map(|path| path.iter().take_while(|part| *part == "..").count());
        let Some(depth) = steps_up.max() else {
            return Utf8PathBuf::new();
        };
        let names = self.original_folder.iter().tail(depth);
        [RUN_FOLDER].into_iter().chain(names).collect()
    }

    /// The shell text that runs a program of the reproducer's folder. `runner` comes in front of the command.
    pub fn line(&self, runner: &str, program: &str) -> String {
        let folder = self.folder();
        let mut steps = Vec::new();
        let mut way_back = "./".to_string();
        if folder != "" {
            let place = |path: &Utf8Path| tidy(&folder.join(path));
            let mut folders = BTreeSet::from([folder.clone()]);
            folders.extend(self.output_folders.iter().map(|path| place(path)));
            folders.extend(
                self.opened()
                    .filter_map(|(_, path)| path.parent().map(place)),
            );
            steps.push(format!("mkdir -p {}", shell_line(folders)));
            for (file, path) in self.opened() {
                steps.push(shell_line(["cp", file, place(path).as_str()]));
            }
            steps.push(shell_line(["cd", folder.as_str()]));
            way_back = "../".repeat(folder.iter().count());
        }
        let reach =
            |file: &str| shell_line([format!("{}{file}", way_back.trim_start_matches("./"))]);
        let mut words = Vec::from_iter(runner.split_whitespace().map(String::from));
        if !self.variables.is_empty() {
            words.push("env".into());
            words.extend(
                self.variables
                    .iter()
                    .map(|(name, value)| quoted(&format!("{name}={value}"))),
            );
        }
        words.push(format!("{way_back}{program}"));
        for argument in &self.arguments {
            let is_input = self.inputs.iter().any(|input| input.file == *argument);
            words.push(if is_input {
                reach(argument)
            } else {
                quoted(argument)
            });
        }
        let stdin = self
            .inputs
            .iter()
            .filter(|input| input.access == Access::Stdin);
        words.extend(stdin.map(|input| format!("<{}", reach(&input.file))));
        if self.keeps_output {
            words.push(format!(">{STDOUT_FILE} 2>{STDERR_FILE}"));
        }
        steps.push(words.join(" "));
        steps.join(" && ")
    }

    /// Hides the secrets in its arguments and its variables. An input may be of any format and so cannot be edited, so
    /// one that holds a secret is left out. Gives a sentence on each such input.
    pub fn remove_secrets(&mut self) -> Result<Vec<String>> {
        for word in self.arguments.iter_mut().chain(self.variables.values_mut()) {
            *word = secrets::hide(word).into_owned();
        }
        let mut left_out = Vec::new();
        for input in std::mem::take(&mut self.inputs) {
            let bytes = std::fs::read(&input.copy).or_unfit("read", &input.copy)?;
            let text = String::from_utf8_lossy(&bytes);
            if secrets::hide(&text) == text {
                self.inputs.push(input);
            } else {
                let Input { file, original, .. } = input;
                left_out.push(format!(
                    "{original} holds a secret, so its copy {file} is left out"
                ));
            }
        }
        Ok(left_out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_that_a_program_opens_are_laid_out_around_its_folder() {
        let input = |file: &str, access| Input {
            file: file.into(),
            original: String::new(),
            copy: Utf8PathBuf::new(),
            access,
        };
        let mut run = Run {
            arguments: vec!["input1_mesh".into(), "a b".into()],
            variables: [("HSA_XNACK".into(), "1".into())].into(),
            inputs: vec![input("input1_mesh", Access::Argument)],
            original_folder: "build/tests".into(),
            ..Run::default()
        };
        assert_eq!(
            run.line("", "repro"),
            "env HSA_XNACK=1 ./repro input1_mesh 'a b'"
        );
        run.inputs.push(input(
            "input2_table",
            Access::Opened("../data/table".into()),
        ));
        assert_eq!(
            run.line("exec", "repro"),
            "mkdir -p run/data run/tests && cp input2_table run/data/table && cd run/tests && \
             exec env HSA_XNACK=1 ../../repro ../../input1_mesh 'a b'"
        );
    }
}
