//! An install that is ready for use.

use std::os::unix::fs::MetadataExt;
use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};

use super::boundary::Boundary;
use super::environment::Environment;
use super::layout::{self, PROGRAM_FOLDERS, debian_llvms};
use super::origins::Origins;
use super::provenance;
use super::sandbox::Sandbox;
use crate::model::{EnvChanges, Error, Result, digest};
use crate::os::files::find_program;
use crate::os::helper;
use crate::suite::ContainerEngine;

#[derive(Clone, Debug)]
pub struct Active {
    /// A key that changes whenever one of its files does.
    pub fingerprint: String,
    /// Its prefix, as commands see it.
    pub prefix: Utf8PathBuf,
    /// The same folder, as this process sees it.
    pub files: Utf8PathBuf,
    /// How the environment of its commands differs from this process's.
    pub env: EnvChanges,
    /// The word by which commands call its hipcc.
    pub hipcc: String,
    pub sandbox: Sandbox,
    /// The folders that its libraries may come from.
    pub(super) homes: Vec<Utf8PathBuf>,
    /// The installs that a mix was made from. It is set only outside a sandbox, where commands can still reach those.
    pub origins: Option<Origins>,
}

impl Active {
    /// Activates whatever ROCm an image has.
    pub fn of_image(engine: ContainerEngine, image: &str) -> Self {
        let mut env = Environment::current();
        env.scrub(&[]);
        let sandbox = Sandbox::Image(engine, image.to_string());
        // An image that is a file is known by its size and time, and any other by what its tag points to.
        let file = std::fs::metadata(image)
            .ok()
            .map(|file| (file.len(), file.mtime()));
        let id = file.is_none().then(|| sandbox.image_id());
        Self {
            fingerprint: digest(&(id, file, image))[..12].to_string(),
            prefix: "/".into(),
            files: image.into(),
            env: env.changes(),
            hipcc: "hipcc".into(),
            sandbox,
            homes: Sandbox::system_folders(),
            origins: None,
        }
    }

    /// Runs a command that does nothing, if commands run in an image. Otherwise an image that is missing
    /// or cannot start would pass for a build or a test that fails. This also pulls an image that is not here.
    pub fn check_image_starts(&self, folder: &Utf8Path) -> Result<()> {
        let Sandbox::Image(engine, image) = &self.sandbox else {
            return Ok(());
        };
        // The engine may be only on a queue's nodes. Where it is missing, a command gives an error by itself.
        if find_program(engine.word()).is_none() {
            return Ok(());
        }
        let words = self.sandbox.wrapper(folder, &[folder], &self.env);
        let mut command = Command::new(&words[0]);
        helper::change_env(command.args(&words[1..]).arg("true"), &self.env);
        let what = format!("starting the image {image}");
        helper::printed(&what, helper::run(&mut command)).map(drop)
    }

    /// Whether commands run in a root or an image, and so do not see this machine's programs.
    pub fn is_sandboxed(&self) -> bool {
        !matches!(self.sandbox, Sandbox::None)
    }

    /// Whether its prefix is a folder of this machine that the system does not share.
    pub fn has_prefix_to_itself(&self) -> bool {
        !self.is_sandboxed() && !layout::is_system(&self.prefix)
    }

    pub fn boundary(&self) -> Boundary {
        Boundary {
            files: self.files.clone(),
            homes: self.homes.clone(),
            is_sandboxed: self.is_sandboxed(),
        }
    }

    /// Whether a library that a test loaded is this install's.
    pub fn owns(&self, library: &str) -> bool {
        let mut library = Utf8PathBuf::from(library);
        // A link in a sandbox cannot be followed from here.
        if !self.is_sandboxed() {
            library = library.canonicalize_utf8().unwrap_or(library);
        }
        self.homes.iter().any(|home| library.starts_with(home))
    }

    /// Whether commands under this install find a program of the system.
    pub fn can_run(&self, program: &str) -> bool {
        match self.sandbox {
            Sandbox::None => find_program(program).is_some(),
            Sandbox::Root(_) => self.files.join("bin").join(program).exists(),
            Sandbox::Image(..) => false,
        }
    }

    /// The folders, as commands see them, whose files the fingerprint covers.
    pub fn covered_folders(&self) -> Vec<Utf8PathBuf> {
        match self.sandbox {
            Sandbox::None if layout::is_system(&self.prefix) => Vec::new(),
            Sandbox::None => vec![self.prefix.clone()],
            _ => Sandbox::system_folders(),
        }
    }

    /// One of the install's LLVM tools, as commands see it.
    pub fn tool(&self, tool: &str) -> Option<String> {
        let debian = debian_llvms(&self.files).map(|llvm| llvm.join("bin"));
        let mut folders = PROGRAM_FOLDERS.iter().map(Utf8PathBuf::from).chain(debian);
        let found = folders.find(|folder| self.files.join(folder).join(tool).exists());
        found.map(|folder| self.prefix.join(folder).join(tool).to_string())
    }

    pub fn is_root(&self) -> bool {
        matches!(self.sandbox, Sandbox::Root(_))
    }

    /// Refuses an install whose files cannot be stood in for.
    pub fn check_mixable(&self) -> Result<()> {
        let reason = match self.sandbox {
            Sandbox::Image(..) => "the files of a container image are out of reach",
            Sandbox::None if layout::is_system(&self.prefix) => {
                "it shares its prefix with the system"
            }
            _ => return Ok(()),
        };
        Err(Error::unfit(format!(
            "{} cannot be mixed with another install: {reason}",
            self.files
        ))
        .hint("unpack it in a folder, and declare that with `path:` or `root:`"))
    }

    /// The commits that its files name, in whichever repositories they are. Some are abbreviated.
    pub fn pinned_commits(&self) -> Vec<String> {
        provenance::pinned_commits(&self.files)
    }

    /// One line on who built it, and on its versions of HIP and clang. `None` if its files say none of that.
    pub fn provenance(&self) -> Option<String> {
        provenance::describe(&self.files)
    }
}
