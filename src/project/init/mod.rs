//! Writes a first suite for the project in a folder.

mod cmake;
mod makefiles;
mod quoting;
mod survey;

use std::fs;
use std::io::Write;

use camino::{Utf8Path, Utf8PathBuf};
use quoting::quoted;
use survey::{Survey, folder_of};

use super::yaml::SUITE_FILE;
use crate::model::text::pattern;
use crate::model::{Error, OrUnfit, Result};
use crate::os::files::resolved;

const HEADING: &str = "# Commands run in a private checkout, under the ROCm being tested. `gpubisect check` checks this file.";

/// A suite in the making. Its parts are pieces of YAML.
#[derive(Default)]
struct Outline {
    /// The key `build` or `cmake`, with its value.
    build: Option<String>,
    /// Whether `cmake` will discover CTest tests.
    has_ctest: bool,
    discover: Vec<String>,
    tests: Vec<String>,
    /// The folder of AMD's catalogue.
    catalog: Option<String>,
    /// The names of the tools that the project was seen to use.
    recognised: Vec<&'static str>,
}

impl Outline {
    fn of(survey: &Survey) -> Self {
        let mut outline = Self::default();
        outline.add_build(survey);
        // A project that has a build has its HIP files built by that.
        let is_without_build = outline.recognised.is_empty();
        if outline.discover.is_empty() && !outline.has_ctest {
            outline.add_lit_or_pytest(survey);
        }
        if survey.has("test/runtests.jl") {
            outline.discover.push("julia: test/runtests.jl".into());
            outline.recognised.push("Julia");
        }
        if is_without_build {
            outline.add_hip_programs(survey);
        }
        if outline.discover.is_empty() && outline.tests.is_empty() && !outline.has_ctest {
            outline.add_stand_in();
        }
        let definitions = survey.find(|name| name == "definitions.yaml");
        let catalog = definitions
            .first()
            .and_then(|path| path.strip_suffix("/definitions.yaml"));
        outline.catalog = catalog.map(quoted);
        outline
    }

    fn add_build(&mut self, survey: &Survey) {
        let amrex_tests = makefiles::amrex_tests(survey);
        let cmake_lists = survey.find(|name| name == "CMakeLists.txt").len();
        // These are in the order in which make looks for them.
        let makefile = ["GNUmakefile", "makefile", "Makefile"]
            .into_iter()
            .find(|name| survey.has(name));

        // A project may have both kinds of build, and then the kind that has more files is its usual one.
        if survey.has("CMakeLists.txt") && cmake_lists >= amrex_tests.len() {
            let cmake = cmake::cmake_suite(survey);
            self.build = Some(cmake.key);
            self.has_ctest = cmake.has_ctest;
            self.discover = cmake.discover;
            self.recognised.push("CMake");
        } else if !amrex_tests.is_empty() {
            self.tests = amrex_tests;
            self.recognised.push("AMReX's GNUmakefiles");
        } else if let Some(makefile) = makefile {
            self.build = Some("build: make -k -j\"$(nproc)\"\n".into());
            let rules = survey.read(makefile);
            let has_rule = |target: &&str| pattern(&format!("(?m)^{target} *:")).is_match(&rules);
            if let Some(target) = ["check", "test"].into_iter().find(has_rule) {
                self.tests
                    .push(format!("{target}:\n    run: make {target}"));
            }
            self.recognised.push("make");
        }
    }

    fn add_lit_or_pytest(&mut self, survey: &Survey) {
        let lit_configs = survey.find(|name| matches!(name, "lit.cfg" | "lit.cfg.py"));
        let python_tests = survey.find(|name| {
            (name.starts_with("test_") && name.ends_with(".py")) || name.ends_with("_test.py")
        });
        if let Some(config) = lit_configs.first() {
            // From such a template, the build writes the config that lit must start from.
            let templates =
                survey.find(|name| name.starts_with("lit.site.cfg") && name.ends_with(".in"));
            let above = if templates.is_empty() { "" } else { "build/" };
            let folder = quoted(&format!("{above}{}", folder_of(config)));
            self.discover.push(format!("lit: {folder}"));
            self.recognised.push("lit");
        } else if let Some(test) = python_tests.first() {
            let folder = quoted(test.split_once('/').map_or(".", |(top, _)| top));
            self.discover.push(format!("pytest: {folder}"));
            self.recognised.push("pytest");
        }
    }

    fn add_hip_programs(&mut self, survey: &Survey) {
        let mut programs = survey.find(|name| name.ends_with(".hip"));
        programs.retain(|path| survey.read(path).contains(" main("));
        if !programs.is_empty() {
            self.recognised.push("HIP programs");
        }
        for path in programs {
            let name = quoted(path.trim_end_matches(".hip"));
            self.tests
                .push(format!("{name}:\n    kernel: {}", quoted(path)));
        }
    }

    /// A suite needs a test. Where none was found, the build is the test, or else an example is.
    fn add_stand_in(&mut self) {
        let test = match self.build {
            Some(_) => "builds:\n    needs: build",
            None => {
                "example:\n    run: echo \"replace this with a test, run under ROCm $GPUBISECT_ROCM\""
            }
        };
        self.tests.push(test.into());
    }

    fn to_yaml(&self, name: &str) -> String {
        let mut text = format!("{HEADING}\nname: {}\n", quoted(name));
        text.extend(self.build.as_deref());
        text += "timeout: 10m\n";
        if let Some(folder) = &self.catalog {
            text += &format!("catalog: {folder}\n");
        }
        if !self.discover.is_empty() {
            text += &format!("discover:\n  - {}\n", self.discover.join("\n  - "));
        }
        if !self.tests.is_empty() {
            text += &format!("tests:\n  {}\n", self.tests.join("\n  "));
        }
        text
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
        return Err(Error::input(format!("{path} is there already"))
            .hint("edit it, or delete it to start again"));
    }
    let outline = Outline::of(&Survey::of(&folder));
    let text = outline.to_yaml(folder.file_name().unwrap_or("suite"));
    fs::File::create_new(&path)
        .and_then(|mut file| file.write_all(text.as_bytes()))
        .or_unfit("write", &path)?;
    Ok((path, outline.recognised))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::fuzz;
    use crate::os::files::write;
    use crate::suite::{self, File};

    /// The suite that is written for a project of one file.
    fn suite_for(file: &str, text: &str) -> String {
        let folder = camino_tempfile::tempdir().unwrap();
        write(&folder.path().join(file), text).unwrap();
        Outline::of(&Survey::of(folder.path())).to_yaml("null")
    }

    #[test]
    fn a_makefile_that_was_saved_on_windows_keeps_its_first_rule() {
        assert!(suite_for("Makefile", "\u{feff}check:\r\n").contains("make check"));
    }

    #[test]
    fn mutated_build_files_give_a_suite_that_can_be_read() {
        let cmake =
            "project(a C HIP)\noption(A_BUILD_TESTS x)\ntarget_link_libraries(t GTest::gtest)\n";
        let amrex = "DIM = 3\nCOMP = hip\nUSE_OMP = TRUE\ninclude $(AMREX_HOME)/Make.defs\n";
        for (file, original) in [("CMakeLists.txt", cmake), ("GNUmakefile", amrex)] {
            // Each round compiles some patterns, which is slow.
            for text in fuzz::mutated(original).step_by(15) {
                let yaml = suite_for(file, &text);
                let read = suite::parse(&[File::new("s.yaml", &yaml)], "s");
                assert_eq!(
                    read.ok().map(|suite| suite.name).as_deref(),
                    Some("null"),
                    "{yaml}"
                );
            }
        }
    }
}
