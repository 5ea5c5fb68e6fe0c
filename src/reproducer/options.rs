//! Which of a recorded command's words belong in a plain call of hipcc on another machine.

use camino::{Utf8Path, Utf8PathBuf};
use itertools::Itertools;

use crate::evaluate::{Link, Unit};
use crate::model::text::pattern;
use crate::os::files::{name, tidy};

/// The options that the next word belongs to.
const TAKE_A_WORD: &str =
    r"^-(?:[DIU]|include|isystem|iquote|idirafter|mllvm|Xclang|Xarch_\w+|target)$";
/// The options that change the code, or what the compiler refuses.
const PORTABLE: &str = r"^-(?:[ODUfmg]|std=|W[^l]|Xclang|Xarch_|pthread|pedantic)";
/// hipcc and CMake's packages add these by themselves, or they name a place on this machine.
const LOCAL: &str =
    r"__HIP_|amdgpu-early-inline-all|amdgpu-function-calls|-fallow-half|/|-fcolor|-fdiagnostics";
const USUAL_LIBRARIES: &str =
    r"^(?:amdhip64|hsa-runtime64|stdc\+\+|gcc\w*|clang_rt.*|[cm]|rt|dl|pthread)$";

/// Each option with its value, if that is a word of its own.
fn paired(words: &[String]) -> Vec<&[String]> {
    let takes_a_word = pattern(TAKE_A_WORD);
    let mut rest = words;
    let mut options = Vec::new();
    while let Some(first) = rest.first() {
        let length = if takes_a_word.is_match(first) {
            2.min(rest.len())
        } else {
            1
        };
        let (option, after) = rest.split_at(length);
        options.push(option);
        rest = after;
    }
    options
}

/// The options that the user's build gave a unit. What only one release has came from its hipcc.
pub fn portable(unit: &Unit, under_other_release: Option<&Unit>) -> Vec<String> {
    let others = under_other_release.map(|other| paired(&other.options));
    let is_common =
        |option: &&[String]| others.as_ref().is_none_or(|others| others.contains(option));
    let (portable, local) = (pattern(PORTABLE), pattern(LOCAL));
    let is_portable =
        |option: &&[String]| portable.is_match(&option[0]) && !local.is_match(&option.join(" "));
    let mut options = paired(&unit.options)
        .into_iter()
        .filter(is_portable)
        .filter(is_common)
        .collect_vec();
    // hipcc optimises unless it is told not to, and of several levels the last one counts.
    let level = options
        .iter()
        .rfind(|option| option[0].starts_with("-O"))
        .map_or("-O0", |option| &option[0]);
    let level = level.to_string();
    options.retain(|option| !option[0].starts_with("-O"));
    [level].into_iter().chain(options.concat()).collect()
}

/// The values of one of a unit's options, as absolute paths.
fn paths(unit: &Unit, option: &str) -> Vec<Utf8PathBuf> {
    let value = |words: &[String]| match words {
        [word, value] if word == option => Some(value.clone()),
        [word] => word.strip_prefix(option).map(String::from),
        _ => None,
    };
    paired(&unit.options)
        .into_iter()
        .filter_map(value)
        .map(|path| tidy(&unit.folder.join(path)))
        .collect()
}

/// The folders in which a unit finds headers that are neither ROCm's nor the system's.
pub fn own_folders(unit: &Unit, rocm: &Utf8Path) -> Vec<Utf8PathBuf> {
    let all = ["-iquote", "-I", "-isystem"]
        .into_iter()
        .flat_map(|option| paths(unit, option));
    all.filter(|folder| !folder.starts_with(rocm) && !folder.starts_with("/usr"))
        .collect()
}

/// The user's headers that a unit is made to begin with.
pub fn forced_headers(unit: &Unit) -> Vec<Utf8PathBuf> {
    paths(unit, "-include")
        .into_iter()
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

/// The libraries that a program needs beyond the usual ones. `own` are those that the project builds.
pub fn libraries(link: &Link, own: &[String]) -> Vec<String> {
    let usual = pattern(USUAL_LIBRARIES);
    let names = link.words.iter().filter_map(|word| library_name(word));
    let foreign =
        names.filter(|name| !usual.is_match(name) && !own.iter().any(|built| built == name));
    foreign.unique().map(|name| format!("-l{name}")).collect()
}
