//! The reproducer as LLVM sees it: under each release, and on either side of the guilty pass.

use itertools::Itertools;

use super::program::Reproducer;
use super::symptom::Symptom;
use super::tools::Tools;
use super::workbench::Workbench;
use crate::model::text::shell_line;
use crate::model::{Cause, CompileSide, Result, Step};
use crate::os::files::read_if_there;
use crate::workdir::scratch_folder;

/// LLVM prints its IR hundreds of times before the pass. So of a larger module only the function is printed.
const MOST_MODULE_BYTES: usize = 2 << 20;
/// This line parts the two sides in what [`AROUND_PASS`] prints.
const DIVIDER: &str = "=== after ===\n";
/// Reads LLVM's dumps, and prints those around the first of the runs in `$RUNS` that changes the code. A pass
/// that is not optional is in no list, and is known by `$HEADING`. If the dumps end before such a run does, it
/// prints the last one before a pass.
const AROUND_PASS: &str = r#"
function has_changed() { return wanted && after != "" && after != before }
/^BISECT: |\*\*\* IR Dump / && has_changed() { exit }
/^BISECT: / {
    name = $0; sub(/^BISECT: running pass /, "", name); sub(/ on .*/, "", name)
    wanted = index(ENVIRON["RUNS"], "|" name "|")
    if (into == "after") into = ""
    after = ""
    next
}
/\*\*\* IR Dump Before/ {
    if (after != "") wanted = 0
    if (ENVIRON["HEADING"] != "") wanted = index($0, "Before " ENVIRON["HEADING"])
    before = after = ""; into = "before"
    next
}
/\*\*\* IR Dump After/ { into = (wanted && after == "") ? "after" : ""; next }
/^(PLEASE submit|Stack dump|LLVM ERROR|fatal error|error:)/ { into = "" }
into == "before" { before = before $0 "\n" }
into == "after" { after = after $0 "\n" }
END { printf "%s=== after ===\n%s", before, has_changed() ? after : "" }
"#;

pub struct CodeFile {
    pub name: String,
    pub text: String,
}

/// The files of IR in a bundle.
#[derive(Default)]
pub struct Code {
    /// What each release's clang makes of the source.
    pub of_releases: Vec<CodeFile>,
    /// Whether that was optimised.
    pub is_optimised: bool,
    /// Before and after the guilty pass, or only before the pass in which the compile fails.
    pub around_pass: Vec<CodeFile>,
}

impl Code {
    pub fn of(bench: &Workbench, reproducer: &Reproducer) -> Result<Self> {
        let mut code = Self::default();
        if reproducer.is_plain_source() {
            code.add_releases(bench, reproducer)?;
        }
        let largest = code.of_releases.iter().map(|file| file.text.len()).max();
        code.around_pass =
            around_pass(bench, reproducer, largest.unwrap_or(reproducer.text.len()))?;
        Ok(code)
    }

    pub fn files(&self) -> impl Iterator<Item = &CodeFile> {
        self.of_releases.iter().chain(&self.around_pass)
    }

    /// Where one optimiser fails, both files hold what the front end made, so that they can be compared.
    fn add_releases(&mut self, bench: &Workbench, reproducer: &Reproducer) -> Result<()> {
        let details = bench
            .origin
            .finding
            .cause(Step::Pass)
            .and_then(Cause::pass_details);
        let side = details
            .and_then(|details| details.side)
            .unwrap_or(CompileSide::Device);
        for is_optimised in [true, false] {
            let Some(bad) = ir_of(&bench.tools.bad, reproducer, side, is_optimised)? else {
                continue;
            };
            let Some(good) = ir_of(&bench.tools.good, reproducer, side, is_optimised)? else {
                continue;
            };
            self.is_optimised = is_optimised;
            self.of_releases = vec![
                CodeFile {
                    name: "good.ll".into(),
                    text: good,
                },
                CodeFile {
                    name: "bad.ll".into(),
                    text: bad,
                },
            ];
            break;
        }
        Ok(())
    }
}

/// The IR of one half of the main file. `None` if the compile fails.
pub fn ir_of(
    tools: &Tools,
    reproducer: &Reproducer,
    side: CompileSide,
    is_optimised: bool,
) -> Result<Option<String>> {
    let scratch = scratch_folder(&tools.scratch)?;
    reproducer.write_in(scratch.path())?;
    let mut words = reproducer.options.clone();
    if !is_optimised {
        words.extend(["-Xclang", "-disable-llvm-passes"].map(String::from));
    }
    let half = format!("--cuda-{side}-only");
    words.extend(
        [
            &half,
            "-S",
            "-emit-llvm",
            reproducer.main_file(),
            "-o",
            "output",
        ]
        .map(String::from),
    );
    if !tools.compile_in(scratch.path(), &words)?.succeeded() {
        return Ok(None);
    }
    let output = read_if_there(&scratch.path().join("output"))?;
    // The scratch folder is in the debug information.
    Ok(output.map(|bytes| String::from_utf8_lossy(&bytes).replace(scratch.path().as_str(), ".")))
}

fn around_pass(
    bench: &Workbench,
    reproducer: &Reproducer,
    module_bytes: usize,
) -> Result<Vec<CodeFile>> {
    let same_cause = bench.same_cause()?;
    let Some(pass) = &same_cause.pass else {
        return Ok(Vec::new());
    };
    let mut runs = pass.on_function(reproducer)?;
    let symbol = runs.first().and_then(|run| run.function.clone());
    runs.retain(|run| pass.names.contains(&run.name));
    if let Some(position) = same_cause
        .deciding_run
        .filter(|&position| position < runs.len())
    {
        runs = vec![runs.swap_remove(position)];
    }
    let mut options = ["-print-before-all", "-print-after-all"]
        .map(String::from)
        .to_vec();
    if let Some(function) = symbol {
        options.push(format!("-filter-print-funcs={function}"));
        if module_bytes <= MOST_MODULE_BYTES {
            options.push("-print-module-scope".into());
        }
    }
    let names = runs
        .iter()
        .map(|run| format!("({}) {}", run.number, run.name))
        .join("|");
    let heading = if runs.is_empty() {
        pass.names[0].as_str()
    } else {
        ""
    };
    let filter = shell_line([
        "env",
        &format!("RUNS=|{names}|"),
        &format!("HEADING={heading}"),
        "awk",
        AROUND_PASS,
    ]);
    let printed = pass.printed(reproducer, &options, &filter)?;
    let (before, after) = printed.split_once(DIVIDER).unwrap_or_default();
    let file = |stem: &str, text: &str| {
        let is_machine_code = text.contains("# Machine code for function");
        CodeFile {
            name: format!("{stem}.{}", if is_machine_code { "mir" } else { "ll" }),
            text: text.to_string(),
        }
    };
    let has_crashed =
        matches!(&bench.symptom, Symptom::BuildFailure(failing) if failing.pass.is_some());
    Ok(match (before, after) {
        ("", _) => Vec::new(),
        (_, "") if has_crashed => vec![file("before", before)],
        (_, "") => Vec::new(),
        _ => vec![file("before", before), file("after", after)],
    })
}
