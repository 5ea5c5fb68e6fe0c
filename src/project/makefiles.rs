//! What `init` makes of the GNUmakefiles of AMReX's build system, of which each builds one program in its
//! own folder.

use crate::model::text::{pattern, shell_line};

/// One program, with the shell text that builds it and that runs it.
pub struct AmrexProgram {
    /// From the top of the project. It is `.` for the top itself.
    pub folder: String,
    pub build: String,
    pub run: String,
}

/// Such a file either names AMReX, or sets its switches and includes a file that does.
pub fn is_of_amrex(makefile: &str) -> bool {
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

/// `beside` are the names of the files in the makefile's folder.
pub fn amrex_program(folder: &str, makefile: &str, beside: &[&str]) -> AmrexProgram {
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
    AmrexProgram {
        folder: folder.to_string(),
        build,
        run: run.trim_end().to_string(),
    }
}
