//! A build folder's targets, as CMake's file API describes them.

use std::collections::{BTreeSet, HashMap, HashSet};

use camino::{Utf8Path, Utf8PathBuf};
use serde::Deserialize;

use super::text::text_of;
use crate::os::files::{children, name, read_json, tidy};

const REPLIES: &str = ".cmake/api/v1/reply";

#[derive(Deserialize)]
struct Index {
    cmake: Program,
    objects: Vec<Reply>,
}

#[derive(Deserialize)]
struct Program {
    generator: Generator,
}

#[derive(Deserialize)]
struct Generator {
    name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reply {
    #[serde(default)]
    kind: String,
    json_file: String,
}

#[derive(Deserialize)]
struct Model {
    paths: Folders,
    configurations: Vec<BuildType>,
}

#[derive(Deserialize)]
struct BuildType {
    targets: Vec<Reply>,
}

#[derive(Deserialize)]
struct CmakeFiles {
    inputs: Vec<File>,
}

#[derive(Deserialize)]
pub(super) struct Folders {
    pub source: Utf8PathBuf,
    pub build: Utf8PathBuf,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct File {
    pub path: Utf8PathBuf,
    /// Only a source that is compiled has one.
    pub compile_group_index: Option<usize>,
}

#[derive(Deserialize)]
struct Dependency {
    id: String,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub(super) enum Kind {
    Executable,
    /// A library that is loaded while a program runs, and never linked.
    ModuleLibrary,
    /// A custom target, of which CMake knows only that it runs commands.
    Utility,
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct CompileGroup {
    #[serde(default)]
    defines: Vec<Definition>,
}

#[derive(Deserialize)]
struct Definition {
    define: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Target {
    pub name: String,
    id: String,
    #[serde(rename = "type")]
    pub kind: Kind,
    /// Its folders, as paths from the top source folder and from the top build folder.
    pub paths: Folders,
    #[serde(default)]
    artifacts: Vec<File>,
    #[serde(default)]
    pub sources: Vec<File>,
    #[serde(default)]
    dependencies: Vec<Dependency>,
    #[serde(default)]
    compile_groups: Vec<CompileGroup>,
}

impl Target {
    /// The names of the programs and libraries that it makes.
    pub fn artifact_names(&self) -> impl Iterator<Item = &str> {
        self.artifacts.iter().map(|file| name(&file.path))
    }

    /// The macros that its units are compiled with, each as `NAME=VALUE`.
    pub fn definitions(&self) -> impl Iterator<Item = &str> {
        let definitions = self.compile_groups.iter().flat_map(|group| &group.defines);
        definitions.map(|definition| definition.define.as_str())
    }
}

pub struct Codemodel {
    pub(super) folders: Folders,
    pub(super) uses_ninja: bool,
    pub(super) targets: Vec<Target>,
    /// The files that CMake read while it configured.
    pub(super) cmake_files: Vec<Utf8PathBuf>,
    /// By a file's whole path, the position of the target that makes it.
    makers: HashMap<Utf8PathBuf, usize>,
}

impl Codemodel {
    /// Reads CMake's replies in a build folder. `None` if there are none, as with a CMake before 3.14.
    pub fn read(build_folder: &Utf8Path) -> Option<Self> {
        let replies = build_folder.join(REPLIES);
        let indexes = children(&replies).into_iter();
        let newest = indexes
            .filter(|file| name(file).starts_with("index-"))
            .max()?;
        let index: Index = read_json(&newest)?;
        let file_of = |kind: &str| {
            let reply = index.objects.iter().find(|reply| reply.kind == kind)?;
            Some(replies.join(&reply.json_file))
        };
        let model: Model = read_json(&file_of("codemodel")?)?;
        let cmake_files: CmakeFiles = read_json(&file_of("cmakeFiles")?)?;
        let listed = model.configurations.first()?.targets.iter();
        let targets = listed.map(|reply| read_json(&replies.join(&reply.json_file)));
        let inputs = cmake_files.inputs.iter();
        let mut codemodel = Self {
            uses_ninja: index.cmake.generator.name.starts_with("Ninja"),
            targets: targets.collect::<Option<_>>()?,
            cmake_files: Vec::from_iter(inputs.map(|file| model.paths.source.join(&file.path))),
            folders: model.paths,
            makers: HashMap::new(),
        };
        codemodel.makers = codemodel.find_makers();
        Some(codemodel)
    }

    fn find_makers(&self) -> HashMap<Utf8PathBuf, usize> {
        let mut makers = HashMap::new();
        for (position, target) in self.targets.iter().enumerate() {
            for artifact in &target.artifacts {
                makers.insert(tidy(&self.folders.build.join(&artifact.path)), position);
            }
            // For each file that a custom command makes, its target has a source of that name with `.rule` added.
            for source in &target.sources {
                if let Some(made) = source.path.as_str().strip_suffix(".rule") {
                    let path = tidy(&self.folders.source.join(made));
                    makers.entry(path).or_insert(position);
                }
            }
        }
        makers
    }

    /// The target that makes a file.
    pub(super) fn maker_of(&self, file: &Utf8Path) -> Option<&Target> {
        Some(&self.targets[*self.makers.get(&tidy(file))?])
    }

    pub fn has_target(&self, name: &str) -> bool {
        self.targets.iter().any(|target| target.name == name)
    }

    /// Some targets with all that they depend on.
    pub(super) fn closure(&self, names: &BTreeSet<String>) -> Vec<&Target> {
        let by_id: HashMap<&String, &Target> = self.targets.iter().map(|it| (&it.id, it)).collect();
        let all = self.targets.iter();
        let mut waiting: Vec<&Target> = all.filter(|it| names.contains(&it.name)).collect();
        let mut seen = HashSet::new();
        let mut closure = Vec::new();
        while let Some(target) = waiting.pop() {
            if seen.insert(&target.id) {
                let dependencies = target.dependencies.iter();
                waiting.extend(dependencies.filter_map(|dependency| by_id.get(&dependency.id)));
                closure.push(target);
            }
        }
        closure
    }

    /// The names of all targets.
    pub fn names(&self) -> BTreeSet<String> {
        self.targets.iter().map(|it| it.name.clone()).collect()
    }

    /// How many units are compiled for some targets.
    pub fn units_of(&self, names: &BTreeSet<String>) -> usize {
        let sources = self.closure(names).into_iter().flat_map(|it| &it.sources);
        sources
            .filter(|it| it.compile_group_index.is_some())
            .count()
    }

    /// The targets that a plain build makes. The file API does not say, so the generator's own file is read.
    pub(super) fn in_plain_build(&self) -> Vec<&Target> {
        let file = if self.uses_ninja {
            "build.ninja"
        } else {
            "CMakeFiles/Makefile2"
        };
        let text = text_of(&self.folders.build.join(file));
        let mut names = HashSet::new();
        for line in text.lines() {
            let Some((goal, needed)) = line.trim_start_matches("build ").split_once(": ") else {
                continue;
            };
            let is_of_a_folder = goal == "all" || goal.ends_with("/all");
            if is_of_a_folder && !goal.ends_with(".dir/all") {
                let paths = needed.split(' ').map(|it| it.trim_end_matches(".dir/all"));
                names.extend(paths.filter_map(|path| path.rsplit('/').next()));
            }
        }
        let is_named = |target: &&Target| {
            let mut its_names = target.artifact_names().chain([&*target.name]);
            its_names.any(|it| names.contains(it))
        };
        self.targets.iter().filter(is_named).collect()
    }
}
