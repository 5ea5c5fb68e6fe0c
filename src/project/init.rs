//! Writes a first suite for the project in a folder.

use std::fmt::Write as _;
use std::fs;
use std::io::Write as _;

use camino::{Utf8Path, Utf8PathBuf};

use super::makefiles::{AmrexProgram, amrex_program, is_of_amrex};
use super::yaml::SUITE_FILE;
use crate::model::text::{pattern, without_bom};
use crate::model::{Error, OrUnfit, Result};
use crate::os::files::resolved;

const MOST_FILES: usize = 20_000;
const HEADING: &str = "# Commands run in a private checkout, under the ROCm being tested. `gpubisect check` checks this file.";

/// The project's files, as paths from its folder.
struct Survey {
    folder: Utf8PathBuf,
    files: Vec<String>,
}

/// What a suite says of a project that CMake builds.
struct CmakeSuite {
    /// The text of the key `cmake`.
    key: String,
    /// Whether the project has CTest tests, which that key discovers.
    has_ctest: bool,
    /// The entries of `discover` for a project that has none.
    discover: Vec<String>,
}

/// A string as YAML reads it back.
fn quoted(text: &str) -> String {
    let is_plain = text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '.')
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c));
    if is_plain {
        text.to_string()
    } else {
        serde_json::Value::from(text).to_string()
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or(".", |(folder, _)| folder)
}

/// The entry under `tests` of one of AMReX's programs.
fn amrex_test(program: &AmrexProgram) -> String {
    let AmrexProgram { folder, build, run } = program;
    let name = if folder == "." { "program" } else { folder };
    // In a block of YAML, shell text needs no quoting.
    format!(
        "{}:\n    build: |\n      {build}\n    run: |\n      {run}\n    artifacts: [{}]",
        quoted(name),
        quoted(&format!("{folder}/*HIP*.ex"))
    )
}

impl Survey {
    fn of(folder: &Utf8Path) -> Self {
        let is_foreign = |entry: &walkdir::DirEntry| {
            let name = entry.file_name().to_string_lossy();
            let is_made = ["CMakeCache.txt", "pyvenv.cfg"]
                .iter()
                .any(|mark| entry.path().join(mark).exists());
            entry.depth() > 0
                && (name.starts_with('.')
                    || is_made
                    || ["third_party", "external", "extern", "node_modules"].contains(&&*name))
        };
        let entries = walkdir::WalkDir::new(folder)
            .max_depth(5)
            .into_iter()
            .filter_entry(|entry| !is_foreign(entry))
            .flatten();
        let files = entries.take(MOST_FILES).filter_map(|entry| {
            Some(
                entry
                    .path()
                    .strip_prefix(folder)
                    .ok()?
                    .to_str()?
                    .to_string(),
            )
        });
        let mut files: Vec<String> = files.collect();
        files.sort_by_key(|path| (path.matches('/').count(), path.clone()));
        Self {
            folder: folder.into(),
            files,
        }
    }

    fn find(&self, is_meant: impl Fn(&str) -> bool) -> Vec<&str> {
        self.files
            .iter()
            .map(String::as_str)
            .filter(|path| is_meant(file_name(path)))
            .collect()
    }

    fn read(&self, path: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.folder.join(path)).unwrap_or_default()).into_owned()
    }

    /// The configure preset that speaks most of HIP, or else the plainest. `None` if the project has no such preset.
    fn preset(&self) -> Option<String> {
        let file: serde_json::Value =
            serde_json::from_str(without_bom(&self.read("CMakePresets.json"))).ok()?;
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

    /// The suite's key `cmake`, and what it needs besides.
    fn cmake(&self) -> CmakeSuite {
        let lists = self.find(|name| name == "CMakeLists.txt" || name.ends_with(".cmake"));
        let all: String = lists.iter().map(|path| self.read(path)).collect();
        let has = |source: &str| pattern(&format!("(?i){source}")).is_match(&all);
        let preset = self.preset();
        let mut options = Vec::new();
        if preset.is_none() {
            options.push("-DCMAKE_BUILD_TYPE=Release".to_string());
        }
        if has(r"find_package *\( *hip|hip::|hipcc") {
            options.push("-DCMAKE_CXX_COMPILER=hipcc".into());
            options.push("-DROCM_PATH=$ROCM_PATH".into());
            // A project that sees clang as its C++ compiler may give clang's flags to its C compiler too.
            options.extend(
                has(r"project\s*\([^)]*\sC[\s)]").then(|| "-DCMAKE_C_COMPILER=hipcc".into()),
            );
        }
        // Left alone, it is /opt/rocm whichever install is being tested.
        options.extend(has(r"\bROCM_ROOT\b").then(|| "-DROCM_ROOT=$ROCM_PATH".into()));
        // A preset may have flags of its own, which these would replace.
        if preset.is_none() {
            if has(r"(?:enable_language|project)\s*\([^)]*\bHIP\b|enable_language\s*\(\s*\$") {
                options.push("-DCMAKE_HIP_FLAGS=$GPUBISECT_FLAGS".into());
            }
            options.push("-DCMAKE_CXX_FLAGS=$GPUBISECT_FLAGS".into());
        }
        let switches = pattern(concat!(
            r"(?i)\boption *\( *((?:\w+_)?",
            r"(?:(?:BUILD|ENABLE|WITH)_(?:UNIT_)?TEST(?:S|ING)?|(?:ENABLE_|WITH_|USE_)?HIP))\b"
        ));
        options.extend(
            switches
                .captures_iter(&self.read("CMakeLists.txt"))
                .map(|found| format!("-D{}=ON", &found[1])),
        );
        // A part of a larger project adds tests, and leaves it to the whole to enable them.
        let enables = has(r"enable_testing *\(|include *\( *CTest");
        let adds = has(r"\badd_test *\(");
        options.extend((adds && !enables).then(|| "-DCMAKE_TESTING_ENABLED=ON".into()));
        let mut key = "cmake:\n".to_string();
        key.extend(preset.map(|preset| format!("  preset: {}\n", quoted(&preset))));
        key += "  options:\n";
        key.extend(options.iter().map(|option| format!("    - {option}\n")));
        if enables || adds {
            return CmakeSuite {
                key,
                has_ctest: true,
                discover: Vec::new(),
            };
        }
        let linked = pattern(r"(?i)target_link_libraries *\( *([\w.-]+)[^)]*?\b(gtest|catch2)");
        let mut programs = Vec::new();
        for list in lists.iter().filter_map(|path| {
            path.strip_suffix("CMakeLists.txt")
                .map(|folder| (folder, self.read(path)))
        }) {
            programs.extend(linked.captures_iter(&list.1).map(|found| {
                format!(
                    "{}: {}",
                    found[2].to_lowercase(),
                    quoted(&format!("build/{}{}", list.0, &found[1]))
                )
            }));
        }
        CmakeSuite {
            key,
            has_ctest: false,
            discover: programs,
        }
    }

    /// The programs that AMReX's makefiles build.
    fn amrex_programs(&self) -> Vec<AmrexProgram> {
        let mut programs = Vec::new();
        for path in self.find(|name| name == "GNUmakefile") {
            let makefile = self.read(path);
            if is_of_amrex(&makefile) {
                let beside = self
                    .files
                    .iter()
                    .filter(|file| folder_of(file) == folder_of(path));
                let beside = Vec::from_iter(beside.map(|file| file_name(file)));
                programs.push(amrex_program(folder_of(path), &makefile, &beside));
            }
        }
        programs
    }

    /// The suite's text after its name, and what was recognised.
    fn suite(&self) -> (String, Vec<&'static str>) {
        let has = |path: &str| self.folder.join(path).exists();
        let (mut build, mut discover, mut tests, mut found) =
            (None, Vec::new(), Vec::new(), Vec::new());
        let mut has_ctest = false;
        // A project may have both kinds of build, and then the kind that has more files is its usual one.
        let amrex_programs = self.amrex_programs();
        let cmake_lists = self.find(|name| name == "CMakeLists.txt").len();
        // These are in the order in which make looks for them.
        let makefile = ["GNUmakefile", "makefile", "Makefile"]
            .into_iter()
            .find(|name| has(name));
        if has("CMakeLists.txt") && cmake_lists >= amrex_programs.len() {
            let cmake = self.cmake();
            build = Some(cmake.key);
            has_ctest = cmake.has_ctest;
            discover = cmake.discover;
            found.push("CMake");
        } else if !amrex_programs.is_empty() {
            tests.extend(amrex_programs.iter().map(amrex_test));
            found.push("AMReX's GNUmakefiles");
        } else if let Some(makefile) = makefile {
            build = Some("build: make -k -j\"$(nproc)\"\n".into());
            let target = ["check", "test"].into_iter().find(|target| {
                pattern(&format!("(?m)^{target} *:")).is_match(&self.read(makefile))
            });
            tests.extend(target.map(|target| format!("{target}:\n    run: make {target}")));
            found.push("make");
        }
        if let Some(config) = self
            .find(|name| matches!(name, "lit.cfg" | "lit.cfg.py"))
            .first()
            .filter(|_| discover.is_empty() && !has_ctest)
        {
            let folder = folder_of(config);
            let is_configured = !self
                .find(|name| name.starts_with("lit.site.cfg") && name.ends_with(".in"))
                .is_empty();
            discover.push(format!(
                "lit: {}",
                quoted(&if is_configured {
                    format!("build/{folder}")
                } else {
                    folder.into()
                })
            ));
            found.push("lit");
        } else if let Some(test) = self
            .find(|name| {
                (name.starts_with("test_") && name.ends_with(".py")) || name.ends_with("_test.py")
            })
            .first()
            .filter(|_| discover.is_empty() && !has_ctest)
        {
            discover.push(format!(
                "pytest: {}",
                quoted(test.split_once('/').map_or(".", |(top, _)| top))
            ));
            found.push("pytest");
        }
        if has("test/runtests.jl") {
            discover.push("julia: test/runtests.jl".into());
            found.push("Julia");
        }
        let is_program = |path: &&str| self.read(path).contains(" main(");
        for path in self
            .find(|name| name.ends_with(".hip"))
            .into_iter()
            .filter(|_| build.is_none() && amrex_programs.is_empty())
            .filter(is_program)
        {
            tests.push(format!(
                "{}:\n    kernel: {}",
                quoted(path.trim_end_matches(".hip")),
                quoted(path)
            ));
            found.extend((!found.contains(&"HIP programs")).then_some("HIP programs"));
        }
        if discover.is_empty() && tests.is_empty() && !has_ctest {
            let example = "example:\n    run: echo \"replace this with a test, run under ROCm $GPUBISECT_ROCM\"";
            tests.push(
                if build.is_some() {
                    "builds:\n    needs: build"
                } else {
                    example
                }
                .into(),
            );
        }
        let mut text = build.unwrap_or_default();
        text += "timeout: 10m\n";
        let catalog = self
            .find(|name| name == "definitions.yaml")
            .first()
            .and_then(|path| path.strip_suffix("/definitions.yaml"));
        let _ = catalog.map(|folder| writeln!(text, "catalog: {}", quoted(folder)));
        for (key, mark, entries) in [("discover", "- ", discover), ("tests", "", tests)]
            .into_iter()
            .filter(|(.., entries)| !entries.is_empty())
        {
            let _ = writeln!(
                text,
                "{key}:\n  {mark}{}",
                entries.join(&format!("\n  {mark}"))
            );
        }
        (text, found)
    }
}

/// Writes the suite file, never over one that is there. Gives its path, and what was recognised.
pub fn init(folder: &Utf8Path) -> Result<(Utf8PathBuf, Vec<&'static str>)> {
    let folder = resolved(folder)?;
    if !folder.is_dir() {
        return Err(Error::input(format!("{folder} is not a folder"))
            .hint("name the top folder of the project"));
    }
    let path = folder.join(SUITE_FILE);
    if path.exists() {
        return Err(Error::input(format!("{} is there already", path))
            .hint("edit it, or delete it to start again"));
    }
    let (body, found) = Survey::of(&folder).suite();
    let name = quoted(folder.file_name().unwrap_or("suite"));
    let text = format!("{HEADING}\nname: {name}\n{body}");
    fs::File::create_new(&path)
        .and_then(|mut file| file.write_all(text.as_bytes()))
        .or_unfit("write", &path)?;
    Ok((path, found))
}
