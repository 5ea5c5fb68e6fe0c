//! A mixed toolchain: a folder of links that looks like one whole install, some of whose files are
//! another's. Neither install is written to, and no privilege is needed.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::symlink;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::Active;
use super::environment::Environment;
use super::layout::{self, LIBRARY_FOLDERS};
use super::wrap::Sandbox;
use crate::model::{Error, OrUnfit, Result, digest};
use crate::os::files::{children, create_folder, name, tidy};
use crate::workdir::publish;

/// Programs up to this size are copied, since a script finds its neighbours by its own real path.
const MOST_COPIED_BYTES: u64 = 1 << 20;

pub struct Mix<'a> {
    base: &'a Active,
    /// By the path from the prefix: the file that lies there in place of the base's, or `None` for none.
    changes: BTreeMap<Utf8PathBuf, Option<Utf8PathBuf>>,
    /// Where the files that were laid over come from, each with its fingerprint.
    lenders: BTreeMap<Utf8PathBuf, String>,
}

/// Tells whether a file that a compiler or the loader opened is the one that a mix holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Origins {
    mix: Utf8PathBuf,
    installs: Vec<Utf8PathBuf>,
}

impl Origins {
    /// Whether a path reaches around the mix, to a file of one install that the mix replaces or lacks.
    pub fn is_stray(&self, path: &Utf8Path) -> bool {
        let Ok(real) = path.canonicalize_utf8() else {
            return false;
        };
        let below = self
            .installs
            .iter()
            .find_map(|install| real.strip_prefix(install).ok());
        !path.starts_with(&self.mix)
            && below.is_some_and(|below| {
                self.mix.join(below).canonicalize_utf8().ok().as_ref() != Some(&real)
            })
    }
}

/// The name of a library's file, up to its `.so`.
fn library_stem(path: &Utf8Path) -> Option<&str> {
    Some(name(path).split_once(".so")?.0)
}

impl Active {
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
}

impl<'a> Mix<'a> {
    pub fn over(base: &'a Active) -> Result<Self> {
        base.check_mixable()?;
        Ok(Self {
            base,
            changes: BTreeMap::new(),
            lenders: BTreeMap::new(),
        })
    }

    /// Takes the base's files `own` away, and lays the files `lent` of the folder `lender` over it.
    pub fn replace(
        &mut self,
        own: &[Utf8PathBuf],
        lender: &Utf8Path,
        lent: &[Utf8PathBuf],
        fingerprint: &str,
    ) {
        self.lenders.insert(lender.into(), fingerprint.into());
        let libraries: BTreeMap<_, _> = lent
            .iter()
            .filter_map(|path| Some((library_stem(path)?, path)))
            .collect();
        for path in own {
            // CMake's packages name a library with its full version, so that name leads to the lender's.
            let is_versioned = !self.base.files.join(path).is_symlink();
            let successor = library_stem(path)
                .and_then(|stem| libraries.get(stem))
                .filter(|_| is_versioned);
            self.changes
                .insert(path.clone(), successor.map(|lent| lender.join(lent)));
        }
        self.changes.extend(
            lent.iter()
                .map(|path| (path.clone(), Some(lender.join(path)))),
        );
    }

    /// Replaces files by those of the same name, wherever they lie, and keeps those that have no such twin.
    pub fn replace_by_name(&mut self, own: &[Utf8PathBuf], lender: &Active, lent: &[Utf8PathBuf]) {
        self.lenders
            .insert(lender.files.clone(), lender.fingerprint.clone());
        let twins: BTreeMap<_, _> = lent
            .iter()
            .map(|path| (name(path), lender.files.join(path)))
            .collect();
        let replaced = own
            .iter()
            .filter_map(|path| Some((path.clone(), Some(twins.get(name(path))?.clone()))));
        self.changes.extend(replaced);
    }

    /// Adds the libraries of another root that this one lacks, which those that it lends may need.
    pub fn add_missing_libraries(&mut self, lender: &Active) {
        for folder in LIBRARY_FOLDERS.map(Utf8Path::new) {
            for library in children(&lender.files.join(folder)) {
                let path = folder.join(name(&library));
                if name(&library).contains(".so.") && !self.base.files.join(&path).exists() {
                    self.changes.entry(path).or_insert(Some(library));
                }
            }
        }
    }

    /// Lays the mix out below `shelf`, unless it is there, and makes it the active install.
    pub fn activate(self, shelf: &Utf8Path) -> Result<Active> {
        let fingerprint =
            digest(&(&self.base.fingerprint, &self.changes, &self.lenders))[..12].to_string();
        let folder = shelf.join(&fingerprint);
        let folders: BTreeSet<&Utf8Path> = self
            .changes
            .keys()
            .flat_map(|path| path.ancestors().skip(1))
            .collect();
        publish(&folder, |draft| {
            self.lay_out(Utf8Path::new(""), draft, &folders)
        })?;
        let mut active = Active {
            fingerprint,
            files: folder.clone(),
            ..self.base.clone()
        };
        if let Sandbox::Root(words) = &mut active.sandbox {
            words.extend([
                "--ro-bind".into(),
                folder.to_string(),
                active.prefix.to_string(),
            ]);
            // What the mix links to may lie in a folder that the root hides.
            for origin in self
                .lenders
                .keys()
                .chain([&self.base.files])
                .filter(|path| path.starts_with("/opt"))
            {
                words.extend(["--ro-bind".into(), origin.to_string(), origin.to_string()]);
            }
            return Ok(active);
        }
        let mut env = Environment::with_changes(&active.env);
        env.move_prefix(&self.base.prefix, &folder);
        active.env = env.changes();
        active.hipcc = active
            .hipcc
            .replacen(self.base.prefix.as_str(), folder.as_str(), 1);
        active.prefix = folder.clone();
        active
            .homes
            .extend(self.lenders.keys().cloned().chain([folder.clone()]));
        let installs = self
            .lenders
            .into_keys()
            .chain([self.base.files.clone()])
            .collect();
        active.origins = Some(Origins {
            mix: folder,
            installs,
        });
        Ok(active)
    }

    /// Makes the folder `below` in `draft`. `folders` are those that hold a change, at any depth.
    fn lay_out(
        &self,
        below: &Utf8Path,
        draft: &Utf8Path,
        folders: &BTreeSet<&Utf8Path>,
    ) -> Result<()> {
        create_folder(&draft.join(below))?;
        let own = children(&self.base.files.join(below))
            .into_iter()
            .map(|path| below.join(name(&path)));
        let changed = self
            .changes
            .range(below.to_path_buf()..)
            .map(|(path, _)| path.as_path());
        let changed = changed.take_while(|path| path.starts_with(below));
        let added =
            changed.filter_map(|path| path.ancestors().find(|above| above.parent() == Some(below)));
        for path in own
            .chain(added.map(Utf8PathBuf::from))
            .collect::<BTreeSet<_>>()
        {
            let original = self.base.files.join(&path);
            let is_top_folder = below == "" && original.is_dir() && !original.is_symlink();
            match self.changes.get(&path) {
                Some(Some(lent)) if !folders.contains(path.as_path()) => {
                    self.place(lent, &path, draft)?
                }
                _ if folders.contains(path.as_path()) || is_top_folder => {
                    self.lay_out(&path, draft, folders)?
                }
                Some(_) => {}
                None => self.place(&original, &path, draft)?,
            }
        }
        Ok(())
    }

    fn place(&self, file: &Utf8Path, path: &Utf8Path, draft: &Utf8Path) -> Result<()> {
        let place = draft.join(path);
        // A link within its own install must lead to the mix's file, so it is copied as it is.
        let stays_inside = |target: &Utf8PathBuf| {
            let is_inside =
                target.is_relative() && !tidy(&path.with_file_name(target)).starts_with("..");
            file.ends_with(path) && (is_inside || self.base.is_root())
        };
        let is_small_program = !self.base.is_root()
            && path.parent().is_some_and(|folder| folder.ends_with("bin"))
            && file
                .metadata()
                .is_ok_and(|own| own.is_file() && own.len() < MOST_COPIED_BYTES);
        match file.read_link_utf8().ok().filter(stays_inside) {
            Some(target) => symlink(target, &place),
            None if is_small_program => fs::copy(file, &place).map(drop),
            None => symlink(file, &place),
        }
        .or_unfit("create", &place)
    }
}
