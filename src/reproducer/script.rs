//! The commands that show a reproducer's symptom where there is only ROCm.

use super::program::Reproducer;
use super::symptom::Symptom;
use crate::model::text::shell_line;

pub const SCRIPT_FILE: &str = "reproduce.sh";
/// The script's exit status where the failure is there.
pub const REPRODUCED: i32 = 1;

pub struct Commands<'r> {
    pub reproducer: &'r Reproducer,
    pub symptom: &'r Symptom,
    pub arch: &'r str,
}

impl Commands<'_> {
    fn hipcc_words(&self) -> String {
        let reproducer = self.reproducer;
        let mut flags = Vec::new();
        if matches!(self.symptom, Symptom::Resource { .. }) {
            flags.push("-Rpass-analysis=kernel-resource-usage".to_string());
        }
        // `shell_line` would quote `-std=c++17` for its `=`, so the two sides are quoted apart.
        let quoted = |word: &String| match word.split_once('=') {
            Some((option, value)) => format!("{}={}", shell_line([option]), shell_line([value])),
            None => shell_line([word]),
        };
        reproducer
            .compile_words(&flags, &reproducer.other_files())
            .iter()
            .map(quoted)
            .collect::<Vec<_>>()
            .join(" ")
    }

    fn run_line(&self) -> Option<String> {
        Some(shell_line(
            ["./repro"].into_iter().chain(
                self.reproducer
                    .arguments
                    .as_ref()?
                    .iter()
                    .map(String::as_str),
            ),
        ))
    }

    /// The plain call of hipcc, and of the program if there is one.
    pub fn hipcc_line(&self) -> String {
        let arch = self.arch;
        let run = self
            .run_line()
            .map_or(String::new(), |line| format!(" && {line}"));
        format!("hipcc --offload-arch={arch} {}{run}", self.hipcc_words())
    }

    pub fn script(&self) -> String {
        let arch = self.arch;
        let compile = format!(
            r#""${{HIPCC:-hipcc}}" --offload-arch="${{ARCH:-{arch}}}" {}"#,
            self.hipcc_words()
        );
        let run = self.run_line().unwrap_or_default();
        let verdict = |is_good: &str| {
            format!(
                "if {is_good}; then\n    echo 'not reproduced'\nelse\n    echo 'reproduced'\n    exit {REPRODUCED}\nfi\n"
            )
        };
        let body = match self.symptom {
            Symptom::BuildFailure(_) => verdict(&compile),
            Symptom::RunFailure { .. } => format!("{compile} || exit 2\n{}", verdict(&run)),
            Symptom::Line(line) => {
                let lacks_line = format!("! grep -qFx -e {} output.txt", shell_line([line]));
                format!(
                    "{compile} || exit 2\n{run} >output.txt 2>&1 || exit 2\ncat output.txt\n{}",
                    verdict(&lacks_line)
                )
            }
            Symptom::Resource { .. } => format!("{compile} || exit 2\n"),
        };
        let status = match self.symptom {
            Symptom::Resource { .. } => "It prints what each kernel needs.",
            _ => {
                "It exits 1 where the failure is there, 0 where it is not, and 2 if it cannot tell."
            }
        };
        format!(
            "#!/bin/sh\n# Run this under each ROCm. HIPCC names another hipcc than the one on PATH, and ARCH another GPU.\n\
             # {status}\ncd \"$(dirname \"$0\")\" || exit 2\ncommand -v \"${{HIPCC:-hipcc}}\" >/dev/null || {{ echo 'no hipcc'; exit 2; }}\n{body}"
        )
    }
}
