//! What `init` makes of the GNUmakefiles of AMReX's build system, of which each builds one program in its
//! own folder.

use super::quoting::quoted;
use super::survey::{Survey, folder_of};
use crate::model::text::{pattern, shell_line};

/// Whether a makefile is one of AMReX's. It either names AMReX, or sets its switches and includes a file that does.
fn is_of_amrex(makefile: &str) -> bool {
    let sets = |name: &str| pattern(&format!(r"(?m)^\s*{name}\s*[:?]?=")).is_match(makefile);
    let includes = pattern(r"(?m)^\s*include\s").is_match(makefile);
    includes && (makefile.contains("AMREX_HOME") || (sets("DIM") && sets("COMP")))
}

/// The file of run-time parameters: `inputs`, or else one that is named after a setting in the makefile, or
/// else the first.
fn inputs<'f>(makefile: &str, beside: &[&'f str]) -> Option<&'f str> {
    let setting = pattern(r"(?m)^\s*\w+\s*[:?]?=\s*(\w+)");
    let values = Vec::from_iter(
        setting
            .captures_iter(makefile)
            .map(|found| found[1].to_string()),
    );
    let rank = |file: &&str| match file
        .trim_start_matches("inputs")
        .trim_start_matches(['_', '.', '-'])
    {
        "" => 0,
        suffix if values.iter().any(|value| value == suffix) => 1,
        _ => 2,
    };
    let candidates = beside
        .iter()
        .copied()
        .filter(|file| file.starts_with("inputs"));
    candidates.min_by_key(rank)
}

/// The entry under `tests` of one program. `beside` are the names of the files in the makefile's folder.
fn amrex_test(folder: &str, makefile: &str, beside: &[&str]) -> String {
    let mut build = format!(
        r#"make -C {} -j"$(nproc)" USE_HIP=TRUE AMD_ARCH="$GPUBISECT_ARCH""#,
        shell_line([folder])
    );
    // AMReX refuses to build for two kinds of device, or for HIP with OpenMP on the host.
    for switch in ["USE_CUDA", "USE_SYCL", "USE_OMP"] {
        if pattern(&format!(r"(?m)^\s*{switch}\s*[:?]?=\s*TRUE")).is_match(makefile) {
            build += &format!(" {switch}=FALSE");
        }
    }
    // The program's name holds the dimension and the switches.
    let run = format!(
        "cd {} && ./*HIP*.ex {}",
        shell_line([folder]),
        shell_line(inputs(makefile, beside))
    );
    let name = if folder == "." { "program" } else { folder };
    // In a block of YAML, shell text needs no quoting.
    format!(
        "{}:\n    build: |\n      {build}\n    run: |\n      {}\n    artifacts: [{}]",
        quoted(name),
        run.trim_end(),
        quoted(&format!("{folder}/*HIP*.ex"))
    )
}

/// An entry under `tests` for each program that AMReX's makefiles build.
pub fn amrex_tests(survey: &Survey) -> Vec<String> {
    let mut tests = Vec::new();
    for path in survey.find(|name| name == "GNUmakefile") {
        let makefile = survey.read(path);
        if is_of_amrex(&makefile) {
            let folder = folder_of(path);
            tests.push(amrex_test(folder, &makefile, &survey.names_in(folder)));
        }
    }
    tests
}
