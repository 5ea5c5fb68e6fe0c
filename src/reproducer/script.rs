//! The commands that show a reproducer's symptom where there is only ROCm.

use itertools::Itertools;

use super::program::{Compiler, PROGRAM_FILE, Reproducer};
use super::run::{TIMED_RUNS, Timing, quoted};
use super::sending::key_of_resource;
use super::symptom::{Failing, Symptom, WrongLine};
use super::workbench::Workbench;
use crate::evaluate::{STDERR_FILE, STDOUT_FILE};
use crate::model::text::shell_line;
use crate::model::{End, Ending};

/// The exit status of `timeout` once the time is up.
const TIMED_OUT: i32 = 124;

const HEADING: &str = r#"#!/bin/sh
# Run this under each ROCm. HIPCC names another hipcc than the one on PATH, and ARCH another GPU.
"#;
const VERDICTS: &str = r#"# It exits 1 where the failure is there, 0 where it is not, and 2 if it cannot tell.
reproduced() { echo 'reproduced'; exit 1; }
not_reproduced() { echo 'not reproduced'; exit 0; }
"#;
const START: &str = r#"cannot_tell() { echo "cannot tell: $1"; exit 2; }
HIPCC=$(command -v "${HIPCC:-hipcc}") || cannot_tell 'there is no hipcc'
case $HIPCC in /*) ;; *) HIPCC=$PWD/$HIPCC ;; esac
llvm() { "$HIPCC" -print-prog-name="$1" 2>/dev/null; }
cd "$(dirname "$0")" || exit 2
"#;
/// Given `$product`, `$key` and `$kernels`, this sets `$amount` to the most that any of those kernels needs.
const READ_AMOUNT: &str = r#"# The code object is the ELF file for AMD's HSA inside the product. Its notes state what each kernel needs.
start=$(LC_ALL=C grep -abo "$(printf '\177ELF\2\1\1@')" "$product" | head -n 1 | cut -d: -f1)
tail -c +$((start + 1)) "$product" >code-object
amount=$("$(llvm llvm-readelf)" --notes code-object | awk -v key="$key:" -v kernels=" $kernels " '
    NF > 1 && $(NF - 1) == key { amount = $NF }
    $1 == ".symbol:" { sub(/[.].*/, "", $2); is_meant = index(kernels, " " $2 " ") }
    $1 == ".wavefront_size:" && is_meant { print amount }
    ' | sort -n | tail -n 1)
[ -n "$amount" ] || cannot_tell 'the kernel is not in the code object'
"#;

pub struct Commands<'r> {
    reproducer: &'r Reproducer,
    symptom: &'r Symptom,
    arch: &'r str,
    build_timeout: f64,
    run_timeout: f64,
}

impl<'r> Commands<'r> {
    pub fn of(bench: &'r Workbench, reproducer: &'r Reproducer) -> Self {
        Self {
            reproducer,
            symptom: &bench.symptom,
            arch: bench.origin.bad.configuration.arch_name(),
            build_timeout: bench.tools.bad.compile.timeout,
            run_timeout: bench.tools.bad.run.timeout,
        }
    }

    /// Whether the script says if the failure is there. Otherwise it only prints figures: what each kernel
    /// needs, or a time, which is another on each machine.
    pub fn gives_verdict(&self) -> bool {
        !self.prints_resources() && !matches!(self.symptom, Symptom::Slowdown { .. })
    }

    fn prints_resources(&self) -> bool {
        matches!(self.symptom, Symptom::Resource { name, .. } if key_of_resource(name).is_none())
    }

    /// The words of the compile that come after the compiler and the arch.
    fn compile_words(&self, end: End) -> String {
        let mut flags = Vec::new();
        if self.prints_resources() {
            flags.push(match self.reproducer.compiler {
                Compiler::Hipcc | Compiler::Clang => {
                    "-Rpass-analysis=kernel-resource-usage".to_string()
                }
                Compiler::Llc | Compiler::Opt => {
                    "-pass-remarks-analysis=kernel-resource-usage".to_string()
                }
            });
        }
        let words = self
            .reproducer
            .compile_words(end, &flags, &self.reproducer.other_files());
        words.iter().map(|word| quoted(word)).join(" ")
    }

    /// The plain call of the compiler under the bad release, and of the program if there is one.
    pub fn plain_line(&self) -> String {
        let mut line = match self.reproducer.compiler {
            Compiler::Hipcc => format!("hipcc --offload-arch={}", self.arch),
            other => other.name().to_string(),
        };
        line += &format!(" {}", self.compile_words(End::Bad));
        if let Some(run) = &self.reproducer.run {
            line += &format!(" && {}", run.line("", PROGRAM_FILE));
        }
        line
    }

    /// The shell text that builds it under either release. `runner` comes in front of the compiler.
    fn build_line(&self, runner: &str) -> String {
        let compiler = match self.reproducer.compiler {
            Compiler::Hipcc => format!(
                r#"{runner}"$HIPCC" --offload-arch="${{ARCH:-{}}}""#,
                self.arch
            ),
            other => format!(r#"{runner}"$(llvm {})""#, other.name()),
        };
        let [good, bad] =
            [End::Good, End::Bad].map(|end| format!("{compiler} {}", self.compile_words(end)));
        if good == bad {
            return bad;
        }
        // One release has a library that the other lacks.
        let [shorter, longer] = if good.len() < bad.len() {
            [good, bad]
        } else {
            [bad, good]
        };
        format!("{{ {longer} 2>/dev/null ||\n    {shorter}; }}")
    }

    fn run_line(&self, runner: &str) -> String {
        let run = self.reproducer.run.as_ref();
        run.map(|run| run.line(runner, PROGRAM_FILE))
            .unwrap_or_default()
    }

    /// The text of the bundle's script. `kernels` are the symbols, under either release, of the kernel whose resource is the symptom.
    pub fn script(&self, kernels: &[String]) -> String {
        let build = format!(
            "{} || cannot_tell 'it does not build'\n",
            self.build_line("")
        );
        let body = match self.symptom {
            Symptom::BuildFailure(failing) => {
                let command = self.build_line(&time_limit(failing, self.build_timeout));
                // The status of a failed build depends on the release's hipcc.
                judged_command(&command, failing, failing.ending == Ending::Timeout)
            }
            Symptom::RunFailure(failing) => {
                build
                    + &judged_command(
                        &self.run_line(&time_limit(failing, self.run_timeout)),
                        failing,
                        true,
                    )
            }
            Symptom::Slowdown { timing, .. } => build + &self.timed_runs(timing),
            Symptom::Output(line) => build + &self.judged_output(line),
            Symptom::Resource { name, limit } => match key_of_resource(name) {
                None => build,
                Some(key) => format!(
                    "{build}product={} key={key} kernels={}\n{READ_AMOUNT}echo \"{name}: $amount\"\n\
                     [ \"$amount\" -le {limit} ] && not_reproduced\nreproduced\n",
                    self.reproducer.product(),
                    shell_line([kernels.join(" ")])
                ),
            },
        };
        let verdicts = if self.gives_verdict() {
            VERDICTS
        } else if self.prints_resources() {
            "# It prints what each kernel needs.\n"
        } else {
            "# It runs the program several times. Compare the figures that it prints under the two releases.\n"
        };
        format!("{HEADING}{verdicts}{START}\n{body}")
    }

    fn timed_runs(&self, timing: &Timing) -> String {
        let mut run = format!("({}) || cannot_tell 'the program fails'", self.run_line(""));
        if timing.rule.is_none() {
            run = format!(
                "start=$(date +%s%N)\n    {run}\n    echo \"the run took $((($(date +%s%N) - start) / 1000000)) ms\""
            );
        }
        format!("for _ in $(seq {TIMED_RUNS}); do\n    {run}\ndone\n")
    }

    fn judged_output(&self, line: &WrongLine) -> String {
        let folder = self
            .reproducer
            .run
            .as_ref()
            .map(|run| run.folder())
            .unwrap_or_default();
        let file = shell_line([folder.join(&line.file)]);
        let printed = shell_line([folder.join(STDOUT_FILE), folder.join(STDERR_FILE)]);
        let has = |text: &String| format!("grep -aFx -e {} {file}", shell_line([text]));
        let tests = match (&line.right, &line.wrong) {
            (Some(right), Some(wrong)) => format!(
                "{} && not_reproduced\n{} && reproduced\ncannot_tell 'the output has neither line'",
                has(right),
                has(wrong)
            ),
            (Some(right), None) => format!("{} && not_reproduced\nreproduced", has(right)),
            (None, wrong) => format!(
                "{} && reproduced\nnot_reproduced",
                wrong.iter().map(has).join("")
            ),
        };
        format!(
            "rm -f {file}\n({})\nstatus=$?\ncat {printed}\n[ $status = 0 ] || cannot_tell 'the program fails'\n\
             echo '--- the line that matters:'\n{tests}\n",
            self.run_line("")
        )
    }
}

/// The words that end a command which is expected to hang.
fn time_limit(failing: &Failing, seconds: f64) -> String {
    match failing.ending {
        Ending::Timeout => format!("timeout {} ", seconds.ceil()),
        _ => String::new(),
    }
}

/// Shell text that runs a command, and takes only this very failure of it for the one that is sought.
fn judged_command(command: &str, failing: &Failing, is_status_telling: bool) -> String {
    let status = match failing.ending {
        Ending::Exit(status) => status,
        Ending::Signal(signal) => 128 + signal,
        Ending::Timeout => TIMED_OUT,
    };
    let mut signs = Vec::new();
    if is_status_telling {
        signs.push(format!("[ $status = {status} ]"));
    }
    signs.extend(
        failing
            .words
            .iter()
            .map(|words| format!("grep -aqF -e {} output.txt", shell_line([words]))),
    );
    signs.push("reproduced".into());
    format!(
        "({command}) >output.txt 2>&1\nstatus=$?\ncat output.txt\n[ $status = 0 ] && not_reproduced\n{}\n\
         cannot_tell 'it fails in another way'\n",
        signs.join(" && ")
    )
}
