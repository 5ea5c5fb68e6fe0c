//! Finds a suite and reads its files.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};

use super::home::resolved;
use super::{Event, Events, Home};
use crate::model::{Error, OrUnfit, Request, Result, digest};
use crate::suite::{Catalog, File, MOST_BYTES, Suite, includes, is_group};

pub const SUITE_FILE: &str = "gpubisect.yaml";
const BUILT_IN: [&str; 2] = ["kernels", "compat"];
const MOST_FILES: usize = 1000;

static SUITES: Dir = include_dir!("$CARGO_MANIFEST_DIR/suites");
pub(super) static KERNELS: Dir = include_dir!("$CARGO_MANIFEST_DIR/kernels");

#[derive(Clone)]
pub struct Project {
    pub suite: Suite,
    /// The suite's own folder.
    pub folder: PathBuf,
    /// What `--suite` takes to find it again.
    pub reference: PathBuf,
    /// The suite's own files, which stay fixed and are no part of the source.
    pub files: Vec<PathBuf>,
}

pub(super) fn read_text(path: &Path) -> Result<File> {
    let mut bytes = Vec::new();
    let read = fs::File::open(path).and_then(|file| file.take(MOST_BYTES as u64 + 1).read_to_end(&mut bytes));
    if read.map_err(|error| Error::unreadable(path, error))? > MOST_BYTES {
        return Err(Error::unreadable(path, format!("it is larger than {} MiB", MOST_BYTES >> 20)));
    }
    let text = String::from_utf8(bytes).map_err(|error| {
        let line = 1 + error.as_bytes()[..error.utf8_error().valid_up_to()]
            .iter()
            .filter(|&&byte| byte == b'\n')
            .count();
        Error::input(format!("{}:{line}: this is not UTF-8", path.display())).hint("save the file as UTF-8")
    })?;
    Ok(File { path: path.display().to_string(), text: text.replace("\r\n", "\n").replace('\r', "\n") })
}

/// The nearest suite file at or above the current folder.
pub fn nearest() -> Result<Option<PathBuf>> {
    let here = resolved(Path::new("."))?;
    let mut candidates =
        here.ancestors().flat_map(|folder| [folder.join(SUITE_FILE), folder.join("gpubisect.yml")]);
    Ok(candidates.find(|path| path.is_file()))
}

impl Project {
    /// The given suite, else the nearest, else the built-in kernel suite.
    pub fn find(given: Option<&Path>, home: &Home, events: Events) -> Result<Self> {
        let reference = given
            .map(PathBuf::from)
            .map_or_else(nearest, |given| Ok(Some(given)))?
            .unwrap_or(BUILT_IN[0].into());
        let is_suite = reference.is_file() || reference.join(SUITE_FILE).is_file();
        let project = match BUILT_IN
            .iter()
            .find(|name| reference == Path::new(name) && !(given.is_some() && is_suite))
        {
            Some(name) => {
                Self { reference, ..Self::read(&unpack_built_in(home)?.join(format!("suites/{name}.yaml")))? }
            }
            None => Self::read(&resolved(&reference)?)?,
        };
        project.suite.warnings.iter().for_each(|warning| events(Event::Warning(warning.clone())));
        Ok(project)
    }

    /// The suite that is named or nearest, if there is one.
    pub fn own(given: Option<&Path>, home: &Home, events: Events) -> Result<Option<Self>> {
        (given.is_some() || nearest()?.is_some()).then(|| Self::find(given, home, events)).transpose()
    }

    /// The suite that a bisection was asked of, which may be a bare command.
    pub fn of_request(request: &Request, home: &Home, events: Events) -> Result<Self> {
        if !request.bare {
            return Self::find(Some(&request.suite), home, events);
        }
        let folder = request.suite.clone();
        let mut suite = Suite::of_command(&name_of(&folder), request.command.as_deref(), request.timeout);
        (suite.build, suite.copy, suite.incremental) =
            (request.build.clone(), request.copy.clone(), request.incremental);
        Ok(Self { suite, reference: folder.clone(), folder, files: Vec::new() })
    }

    fn read(path: &Path) -> Result<Self> {
        let path = &if path.join(SUITE_FILE).is_file() { path.join(SUITE_FILE) } else { path.to_path_buf() };
        let folder = if path.is_dir() { path } else { path.parent().unwrap_or(path) }.to_path_buf();
        let mut project = Self {
            suite: Suite::empty(&name_of(&folder)),
            folder,
            reference: path.clone(),
            files: Vec::new(),
        };
        let catalog = if path.is_dir() || is_group(&read_text(path)?) {
            Some(path.clone())
        } else {
            let mut files = Vec::new();
            gather(path, &mut Vec::new(), &mut files)?;
            project.suite = Suite::parse(&files, &project.suite.name)?;
            project.files = files.iter().map(|file| PathBuf::from(&file.path)).collect();
            project.suite.catalog_path.as_ref().map(|catalog| project.folder.join(catalog))
        };
        if let Some(path) = catalog {
            let catalog = read_catalog(&path, &mut project.suite.warnings)?;
            project.suite.adopt(catalog);
        }
        Ok(project)
    }
}

fn name_of(folder: &Path) -> String {
    folder.file_name().map_or("suite".into(), |name| name.to_string_lossy().into_owned())
}

/// Adds a file after all that it includes, and each only once.
fn gather(path: &Path, chain: &mut Vec<PathBuf>, files: &mut Vec<File>) -> Result<()> {
    if chain.iter().any(|above| above == path) {
        let circle: Vec<String> = chain.iter().map(|path| path.display().to_string()).collect();
        return Err(Error::input(format!("{} includes itself", path.display()))
            .detail(format!("by way of {}", circle.join(", "))));
    }
    let size: usize = files.iter().map(|file| file.text.len()).sum();
    if files.len() + chain.len() >= MOST_FILES || size > MOST_BYTES {
        return Err(Error::input(format!(
            "the suite has more than {MOST_FILES} files or {} MiB",
            MOST_BYTES >> 20
        )));
    }
    let file = read_text(path)?;
    chain.push(path.to_path_buf());
    for include in includes(&file)? {
        let included = resolved(&path.with_file_name(&include))?;
        if !included.is_file() {
            return Err(Error::input(format!("{} includes {include}, which is not there", path.display()))
                .hint("an include is a path from the folder of the file that names it"));
        }
        if !files.iter().any(|file| Path::new(&file.path) == included) {
            gather(&included, chain, files)?;
        }
    }
    chain.pop();
    files.push(file);
    Ok(())
}

/// One group file of AMD's catalogue, or a folder of them.
fn read_catalog(path: &Path, warnings: &mut Vec<String>) -> Result<Catalog> {
    let definitions =
        path.ancestors().take(3).map(|folder| folder.join("definitions.yaml")).find(|file| file.is_file());
    let mut groups = Vec::new();
    if path.is_dir() {
        let entries =
            walkdir::WalkDir::new(path).max_depth(2).into_iter().flatten().map(|entry| entry.into_path());
        let mut paths: Vec<PathBuf> =
            entries.filter(|path| path.extension().is_some_and(|extension| extension == "yaml")).collect();
        paths.sort();
        for path in paths.iter().filter(|_| definitions.is_some()) {
            groups.extend(Some(read_text(path)?).filter(is_group));
        }
    } else {
        groups.push(read_text(path)?);
    }
    if groups.is_empty() {
        return Err(Error::input(format!(
            "{} has no {SUITE_FILE}, and no catalogue with its definitions.yaml",
            path.display()
        )));
    }
    Catalog::parse(definitions.as_deref().map(read_text).transpose()?.as_ref(), &groups, warnings)
}

fn contents(folder: &'static Dir, all: &mut Vec<(&'static Path, String)>) {
    all.extend(folder.files().map(|file| (file.path(), blake3::hash(file.contents()).to_string())));
    folder.dirs().for_each(|inner| contents(inner, all));
}

fn unpack_built_in(home: &Home) -> Result<PathBuf> {
    let mut all = Vec::new();
    contents(&SUITES, &mut all);
    contents(&KERNELS, &mut all);
    let parent = home.work.join("built-in");
    let folder = parent.join(digest(&all));
    let unpack = || {
        fs::create_dir_all(&parent)?;
        let draft = tempfile::tempdir_in(&parent)?;
        for (name, files) in [("suites", &SUITES), ("kernels", &KERNELS)] {
            fs::create_dir(draft.path().join(name))?;
            files.extract(draft.path().join(name))?;
        }
        fs::rename(draft.path(), &folder)
    };
    if !folder.exists() {
        unpack()
            .or_else(|error| if folder.exists() { Ok(()) } else { Err(error) })
            .or_unfit("write in", &parent)?;
    }
    Ok(folder)
}
