//! Which of a recorded command's words belong in a plain call of hipcc on another machine.

use camino::{Utf8Path, Utf8PathBuf};
use itertools::Itertools;

use crate::model::text::pattern;
use crate::os::files::{name, tidy};
use crate::toolchain::clang_options::{self, Argument, Role};
use crate::toolchain::shim::{Link, Unit};

/// The options that change the code, or what the compiler refuses.
const PORTABLE: &str = r"^-(?:[ODUfmg]|std=|W[^l]|Xclang|Xarch_|pthread|pedantic)";
/// hipcc and CMake's packages add these by themselves, or they name a place on this machine.
const LOCAL: &str = r"__HIP_|amdgpu-early-inline-all|amdgpu-function-calls|-fallow-half|-fcolor|-fdiagnostics|^-[^D].*/|[ =\x22]/";
const USUAL_LIBRARIES: &str =
    r"^(?:amdhip64|hsa-runtime64|stdc\+\+|gcc\w*|clang_rt.*|[cm]|rt|dl|pthread)$";

/// The options that the user's build gave a unit. An option that the unit has under only one release
/// was added by that release's hipcc, and is left out.
pub fn portable(words: &[String], under_other_release: Option<&[String]>) -> Vec<String> {
    let portable = pattern(PORTABLE);
    let local = pattern(LOCAL);
    let mut options = clang_options::read(words);
    options.retain(|option| {
        portable.is_match(&option.words[0]) && !local.is_match(&option.words.join(" "))
    });
    if let Some(other) = under_other_release {
        let others = clang_options::read(other);
        options.retain(|option| others.contains(option));
    }
    // hipcc optimises unless it is told not to, and of several levels the last one counts.
    let mut words = vec!["-O0".to_string()];
    for option in options {
        if option.words[0].starts_with("-O") {
            words[0] = option.words[0].clone();
        } else {
            words.extend_from_slice(option.words);
        }
    }
    words
}

/// The options with which clang compiles a file of IR. No hipcc adds the target here, so that is kept too.
pub fn for_ir(words: &[String]) -> Vec<String> {
    let local = pattern(LOCAL);
    let mut options = clang_options::read(words);
    options.retain(|option| option.role == Role::Other && !local.is_match(&option.words.join(" ")));
    options
        .iter()
        .flat_map(|option| option.words)
        .cloned()
        .collect()
}

fn absolute_value(unit: &Unit, option: &Argument) -> Utf8PathBuf {
    tidy(&unit.folder.join(option.value))
}

/// The folders in which a unit finds headers that are neither ROCm's nor the system's, in the order in
/// which clang searches them.
pub fn users_folders(unit: &Unit, rocm: &Utf8Path) -> Vec<Utf8PathBuf> {
    let rank = |option: &Argument| {
        [
            "-iquote",
            "-I",
            "--include-directory",
            "-isystem",
            "-cxx-isystem",
            "-idirafter",
        ]
        .iter()
        .position(|spelling| option.words[0].starts_with(spelling))
    };
    clang_options::read(&unit.options)
        .iter()
        .filter(|option| option.role == Role::HeaderFolder)
        .sorted_by_key(|option| rank(option))
        .map(|option| absolute_value(unit, option))
        .filter(|folder| !folder.starts_with(rocm) && !folder.starts_with("/usr"))
        .collect()
}

/// The user's headers that a unit is made to begin with.
pub fn forced_headers(unit: &Unit) -> Vec<Utf8PathBuf> {
    clang_options::read(&unit.options)
        .iter()
        .filter(|option| option.role == Role::ForcedHeader)
        .map(|option| absolute_value(unit, option))
        .filter(|header| header.is_file())
        .collect()
}

/// The name by which `-l` finds the library that a word of a link names.
pub fn library_name(word: &str) -> Option<&str> {
    let from_file = || {
        let file = name(Utf8Path::new(word)).strip_prefix("lib")?;
        file.split_once(".so")
            .map(|(stem, _)| stem)
            .or(file.strip_suffix(".a"))
    };
    word.strip_prefix("-l").or_else(from_file)
}

/// The libraries that a program needs beyond the usual ones. `built` are those that the project builds.
pub fn libraries(link: &Link, built: &[String]) -> Vec<String> {
    let usual = pattern(USUAL_LIBRARIES);
    let names = link.words.iter().filter_map(|word| library_name(word));
    let foreign =
        names.filter(|name| !usual.is_match(name) && !built.iter().any(|library| library == name));
    foreign.unique().map(|name| format!("-l{name}")).collect()
}
