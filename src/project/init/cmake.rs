//! What `init` makes of a project that CMake builds.

use super::quoting::quoted;
use super::survey::Survey;
use crate::model::text::pattern;

pub struct CmakeSuite {
    /// The text of the key `cmake`.
    pub key: String,
    /// Whether the project has CTest tests, which that key discovers.
    pub has_ctest: bool,
    /// The entries of `discover` for a project that has none.
    pub discover: Vec<String>,
}

/// The configure preset that speaks most of HIP, or else the plainest. `None` if the project has no such preset.
fn preset(survey: &Survey) -> Option<String> {
    let file: serde_json::Value = serde_json::from_str(&survey.read("CMakePresets.json")).ok()?;
    let presets = file["configurePresets"].as_array()?.iter();
    let usable = presets.filter(|preset| preset["hidden"] != true);
    let names: Vec<&str> = usable
        .filter_map(|preset| preset["name"].as_str())
        .collect();
    let unwanted = pattern(r"(?i)win|msvc|cuda|nvidia|debug|san\b|(?:\b|_)(?:no|without)|off$");
    let wanted = [
        r"(?i)(?:\b|_)(?:hip|rocm|amd(?:gpu)?)(?:\b|_)",
        r"(?i)^(?:default|release)$",
    ];
    wanted.into_iter().map(pattern).find_map(|wanted| {
        let fitting = names
            .iter()
            .filter(|name| wanted.is_match(name) && !unwanted.is_match(name));
        fitting
            .min_by_key(|name| name.len())
            .map(|name| name.to_string())
    })
}

/// The options that switch on the tests and HIP, where the top `CMakeLists.txt` has such switches.
fn switches(survey: &Survey) -> Vec<String> {
    let switch = pattern(concat!(
        r"(?i)\boption *\( *((?:\w+_)?",
        r"(?:(?:BUILD|ENABLE|WITH)_(?:UNIT_)?TEST(?:S|ING)?|(?:ENABLE_|WITH_|USE_)?HIP))\b"
    ));
    let top = survey.read("CMakeLists.txt");
    switch
        .captures_iter(&top)
        .map(|found| format!("-D{}=ON", &found[1]))
        .collect()
}

/// An entry of `discover` for each program that links GoogleTest or Catch2.
fn test_programs(survey: &Survey) -> Vec<String> {
    let linked = pattern(r"(?i)target_link_libraries *\( *([\w.-]+)[^)]*?\b(gtest|catch2)");
    let mut entries = Vec::new();
    for path in survey.find(|name| name == "CMakeLists.txt") {
        let folder = path.trim_end_matches("CMakeLists.txt");
        for found in linked.captures_iter(&survey.read(path)) {
            let program = quoted(&format!("build/{folder}{}", &found[1]));
            entries.push(format!("{}: {program}", found[2].to_lowercase()));
        }
    }
    entries
}

pub fn cmake_suite(survey: &Survey) -> CmakeSuite {
    let lists = survey.find(|name| name == "CMakeLists.txt" || name.ends_with(".cmake"));
    let all: String = lists.iter().map(|path| survey.read(path)).collect();
    let has = |source: &str| pattern(&format!("(?i){source}")).is_match(&all);
    let preset = preset(survey);

    let mut options = Vec::new();
    if preset.is_none() {
        options.push("-DCMAKE_BUILD_TYPE=Release");
    }
    if has(r"find_package *\( *hip|hip::|hipcc") {
        options.push("-DCMAKE_CXX_COMPILER=hipcc");
        options.push("-DROCM_PATH=$ROCM_PATH");
        // A project that sees clang as its C++ compiler may give clang's flags to its C compiler too.
        if has(r"project\s*\([^)]*\sC[\s)]") {
            options.push("-DCMAKE_C_COMPILER=hipcc");
        }
    }
    // Left alone, this variable is /opt/rocm whichever install is being tested.
    if has(r"\bROCM_ROOT\b") {
        options.push("-DROCM_ROOT=$ROCM_PATH");
    }
    // A preset may have flags of its own, which these would replace.
    if preset.is_none() {
        if has(r"(?:enable_language|project)\s*\([^)]*\bHIP\b|enable_language\s*\(\s*\$") {
            options.push("-DCMAKE_HIP_FLAGS=$GPUBISECT_FLAGS");
        }
        options.push("-DCMAKE_CXX_FLAGS=$GPUBISECT_FLAGS");
    }
    let switches = switches(survey);
    options.extend(switches.iter().map(String::as_str));
    let enables_tests = has(r"enable_testing *\(|include *\( *CTest");
    let adds_tests = has(r"\badd_test *\(");
    // A part of a larger project adds tests, and leaves it to the whole to enable them.
    if adds_tests && !enables_tests {
        options.push("-DCMAKE_TESTING_ENABLED=ON");
    }

    let mut key = "cmake:\n".to_string();
    key.extend(preset.map(|preset| format!("  preset: {}\n", quoted(&preset))));
    key += "  options:\n";
    key.extend(options.iter().map(|option| format!("    - {option}\n")));
    let has_ctest = enables_tests || adds_tests;
    CmakeSuite {
        key,
        has_ctest,
        discover: if has_ctest {
            Vec::new()
        } else {
            test_programs(survey)
        },
    }
}
