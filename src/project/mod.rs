//! A suite in its place: which one is meant, and the folder that it belongs to.

pub mod built_in;
mod home;
pub mod init;

pub mod revisions;
pub mod secrets;
mod yaml;

pub use home::Home;

use camino::{Utf8Path, Utf8PathBuf};
use jiff::Timestamp;

use crate::model::{Event, Events, ImpliedAxes, KnownIssues, Result, SuiteSource, utc_day};
use crate::os::files::{current_folder, resolved};
use crate::suite::{self, Suite, is_group};
use crate::workdir::WorkFolder;
use yaml::{SUITE_FILE, gather, read_catalog, read_text};

#[derive(Clone)]
pub struct Project {
    pub suite: Suite,
    /// The suite's own folder.
    pub folder: Utf8PathBuf,
    /// What `--suite` takes to find it again.
    pub reference: Utf8PathBuf,
    /// The suite's own files, which stay fixed and are no part of the source.
    pub files: Vec<Utf8PathBuf>,
    /// Keeps what is fetched for its repositories.
    pub work: WorkFolder,
    /// The axes that the bisection at hand has besides the suite's.
    pub implied: ImpliedAxes,
}

/// The nearest suite file at or above the current folder.
pub fn nearest() -> Result<Option<Utf8PathBuf>> {
    let here = current_folder()?;
    let mut candidates = here
        .ancestors()
        .flat_map(|folder| [folder.join(SUITE_FILE), folder.join("gpubisect.yml")]);
    Ok(candidates.find(|path| path.is_file()))
}

impl Project {
    /// The given suite, else the nearest, else the built-in kernel suite.
    pub fn find(given: Option<&Utf8Path>, home: &Home, events: Events) -> Result<Self> {
        let reference = given
            .map(Utf8PathBuf::from)
            .map_or_else(nearest, |given| Ok(Some(given)))?
            .unwrap_or(built_in::NAMES[0].into());
        let is_suite = reference.is_file() || reference.join(SUITE_FILE).is_file();
        let project = match built_in::NAMES
            .iter()
            .find(|name| reference == Utf8Path::new(name) && !(given.is_some() && is_suite))
        {
            Some(name) => Self {
                reference,
                ..Self::read(&built_in::suite_file(&home.work, name)?, home)?
            },
            None => Self::read(&resolved(&reference)?, home)?,
        };
        secrets::learn_from_suite(&project.suite, &project.folder);
        project
            .suite
            .warnings
            .iter()
            .for_each(|warning| events(Event::Warning(warning.clone())));
        Ok(project)
    }

    /// What its suite knows today.
    pub fn known_issues(&self) -> KnownIssues {
        KnownIssues {
            suite: Some(self.suite.name.clone()),
            entries: self.suite.known_issues.clone(),
            today: utc_day(Timestamp::now()),
        }
    }

    /// The suite that is named or nearest, if there is one.
    pub fn own(given: Option<&Utf8Path>, home: &Home, events: Events) -> Result<Option<Self>> {
        (given.is_some() || nearest()?.is_some())
            .then(|| Self::find(given, home, events))
            .transpose()
    }

    /// The suite that a bisection was asked of, which may be a bare command.
    pub fn open(source: &SuiteSource, home: &Home, events: Events) -> Result<Self> {
        let command = match source {
            SuiteSource::File(file) => return Self::find(Some(file), home, events),
            SuiteSource::Command(command) => command,
        };
        let folder = command.folder.clone();
        secrets::learn_from_folder(&folder);
        let mut suite =
            Suite::of_command(&name_of(&folder), command.test.as_deref(), command.timeout);
        suite.build = command.build.clone();
        suite.copy = command.copy.clone();
        Ok(Self {
            suite,
            reference: folder.clone(),
            folder,
            files: Vec::new(),
            work: home.work.clone(),
            implied: ImpliedAxes::default(),
        })
    }

    fn read(path: &Utf8Path, home: &Home) -> Result<Self> {
        let path = &if path.join(SUITE_FILE).is_file() {
            path.join(SUITE_FILE)
        } else {
            path.to_path_buf()
        };
        let folder = if path.is_dir() {
            path
        } else {
            path.parent().unwrap_or(path)
        }
        .to_path_buf();
        let mut project = Self {
            suite: Suite::empty(&name_of(&folder)),
            folder,
            reference: path.clone(),
            files: Vec::new(),
            work: home.work.clone(),
            implied: ImpliedAxes::default(),
        };
        let catalog = if path.is_dir() || is_group(&read_text(path)?) {
            Some(path.clone())
        } else {
            let mut files = Vec::new();
            gather(path, &mut Vec::new(), &mut files)?;
            project.suite = suite::parse(&files, &project.suite.name)?;
            project.files = files
                .iter()
                .map(|file| Utf8PathBuf::from(&file.path))
                .collect();
            project
                .suite
                .catalog_path
                .as_ref()
                .map(|catalog| project.folder.join(catalog))
        };
        if let Some(path) = catalog {
            let catalog = read_catalog(&path, &mut project.suite.warnings)?;
            project.suite.adopt(catalog);
        }
        Ok(project)
    }
}

fn name_of(folder: &Utf8Path) -> String {
    folder
        .file_name()
        .map_or("suite".into(), |name| name.to_string())
}
