//! A mixed toolchain: a folder of links that looks like one whole install, some of whose files are
//! another's. Neither install is written to, and no privilege is needed.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::symlink;

use camino::{Utf8Path, Utf8PathBuf};

use super::active::Active;
use super::environment::Environment;
use super::layout::LIBRARY_FOLDERS;
use super::origins::Origins;
use super::sandbox::Sandbox;
use crate::model::{OrUnfit, Result, digest};
use crate::os::files::{children, create_folder, name, tidy};
use crate::workdir::publish;

/// Programs up to this size are copied, since a script finds its neighbours by its own real path.
const MOST_COPIED_BYTES: u64 = 1 << 20;

pub struct Mix<'a> {
    base: &'a Active,
    /// For each changed path from the prefix, the file that lies there in place of the base's. `None` takes
    /// the base's file away.
    changes: BTreeMap<Utf8PathBuf, Option<Utf8PathBuf>>,
    /// The folders that the lent files come from, each with its fingerprint.
    lenders: BTreeMap<Utf8PathBuf, String>,
    /// An option with which every command line of clang begins.
    clang_option: Option<String>,
}

/// The name of a library's file, up to its `.so`.
fn library_stem(path: &Utf8Path) -> Option<&str> {
    Some(name(path).split_once(".so")?.0)
}

impl<'a> Mix<'a> {
    pub fn over(base: &'a Active) -> Result<Self> {
        base.check_mixable()?;
        Ok(Self {
            base,
            changes: BTreeMap::new(),
            lenders: BTreeMap::new(),
            clang_option: None,
        })
    }

    /// Takes the base's files `replaced` away, and lays the files `lent` of the folder `lender` over it.
    pub fn replace(
        &mut self,
        replaced: &[Utf8PathBuf],
        lender: &Utf8Path,
        lent: &[Utf8PathBuf],
        fingerprint: &str,
    ) {
        self.lenders.insert(lender.into(), fingerprint.into());
        let libraries: BTreeMap<_, _> = lent
            .iter()
            .filter_map(|path| Some((library_stem(path)?, path)))
            .collect();
        for path in replaced {
            // CMake's packages name a library with its full version, so that name leads to the lender's.
            let successor = if self.base.files.join(path).is_symlink() {
                None
            } else {
                library_stem(path).and_then(|stem| libraries.get(stem))
            };
            self.changes
                .insert(path.clone(), successor.map(|lent| lender.join(lent)));
        }
        self.changes.extend(
            lent.iter()
                .map(|path| (path.clone(), Some(lender.join(path)))),
        );
    }

    /// Replaces files by those of the same name, wherever they lie, and keeps those that have no such twin.
    pub fn replace_by_name(
        &mut self,
        replaced: &[Utf8PathBuf],
        lender: &Active,
        lent: &[Utf8PathBuf],
    ) {
        self.lenders
            .insert(lender.files.clone(), lender.fingerprint.clone());
        let twins: BTreeMap<_, _> = lent
            .iter()
            .map(|path| (name(path), lender.files.join(path)))
            .collect();
        for path in replaced {
            if let Some(twin) = twins.get(name(path)) {
                self.changes.insert(path.clone(), Some(twin.clone()));
            }
        }
    }

    /// Puts each of the files `lent` beside the base's files `present`, unless one of those has its name.
    pub fn add_by_name(&mut self, present: &[Utf8PathBuf], lender: &Active, lent: &[Utf8PathBuf]) {
        let names: BTreeSet<&str> = present.iter().map(|path| name(path)).collect();
        let folders: BTreeSet<&Utf8Path> =
            present.iter().filter_map(|path| path.parent()).collect();
        for path in lent.iter().filter(|path| !names.contains(name(path))) {
            for folder in &folders {
                self.changes
                    .insert(folder.join(name(path)), Some(lender.files.join(path)));
            }
        }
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

    /// Gives an option to every call of clang, whether or not a build makes that through hipcc.
    pub fn give_clang(&mut self, option: String) {
        self.clang_option = Some(option);
    }

    /// Lays the mix out below `shelf`, unless it is there, and makes it the active install.
    pub fn activate(self, shelf: &Utf8Path) -> Result<Active> {
        let contents = (
            &self.base.fingerprint,
            &self.changes,
            &self.lenders,
            &self.clang_option,
        );
        let fingerprint = digest(&contents)[..12].to_string();
        let folder = shelf.join(&fingerprint);
        let changed = self.changes.keys();
        let folders = changed.flat_map(|path| path.ancestors().skip(1)).collect();
        publish(&folder, |draft| {
            self.lay_out(Utf8Path::new(""), draft, &folders)
        })?;
        let mut active = Active {
            fingerprint,
            files: folder.clone(),
            ..self.base.clone()
        };
        if let Some(option) = &self.clang_option {
            // `#` keeps clang quiet, and each `^` puts a word in front. A compile of plain C++ has no use for the option.
            let edits =
                format!("# ^--end-no-unused-arguments ^{option} ^--start-no-unused-arguments");
            active
                .env
                .insert("CCC_OVERRIDE_OPTIONS".into(), Some(edits));
        }
        active.homes.extend(self.installs());
        active.homes.push(folder);
        if let Sandbox::Root(words) = &mut active.sandbox {
            words.extend(self.mounts_in_root(&active.files));
        } else {
            self.move_prefix(&mut active);
        }
        Ok(active)
    }

    /// The folders that its files come from.
    fn installs(&self) -> Vec<Utf8PathBuf> {
        let lenders = self.lenders.keys();
        lenders.chain([&self.base.files]).cloned().collect()
    }

    /// The options with which bubblewrap shows the mix's folder in place of the base's prefix.
    fn mounts_in_root(&self, folder: &Utf8Path) -> Vec<String> {
        let mount = |from: &Utf8Path, to: &Utf8Path| {
            ["--ro-bind".to_string(), from.to_string(), to.to_string()]
        };
        let mut words = mount(folder, &self.base.prefix).to_vec();
        // The root hides the host's /opt, in which the mix's links may end.
        for install in self.installs() {
            if install.starts_with("/opt") {
                words.extend(mount(&install, &install));
            }
        }
        words
    }

    /// Points all that leads into the base's prefix at the mix's own folder.
    fn move_prefix(&self, active: &mut Active) {
        let base = &self.base.prefix;
        let mix = active.files.clone();
        let mut env = Environment::with_changes(&active.env);
        env.move_prefix(base, &mix);
        active.env = env.changes();
        active.hipcc = active.hipcc.replacen(base.as_str(), mix.as_str(), 1);
        active.prefix = mix.clone();
        active.origins = Some(Origins {
            mix,
            installs: self.installs(),
        });
    }

    /// Makes the folder `below` in `draft`. `folders` are those that hold a change, at any depth.
    fn lay_out(
        &self,
        below: &Utf8Path,
        draft: &Utf8Path,
        folders: &BTreeSet<&Utf8Path>,
    ) -> Result<()> {
        create_folder(&draft.join(below))?;
        for path in self.entries_of(below) {
            let original = self.base.files.join(&path);
            let is_folder = original.is_dir() && !original.is_symlink();
            let is_top_folder = is_folder && below == "";
            // GCC finds libraries by going up from `lib/gcc/TARGET/VERSION`, which must not lead out of the mix.
            let is_gccs_folder =
                is_folder && path.starts_with("lib/gcc") && path.iter().count() <= 4;
            match self.changes.get(&path) {
                Some(Some(lent)) if !folders.contains(path.as_path()) => {
                    self.place(lent, &path, draft)?
                }
                _ if folders.contains(path.as_path()) || is_top_folder || is_gccs_folder => {
                    self.lay_out(&path, draft, folders)?
                }
                Some(_) => {}
                None => self.place(&original, &path, draft)?,
            }
        }
        Ok(())
    }

    /// The paths of what a folder of the mix may hold: the base's entries, and those that lead to a change.
    fn entries_of(&self, folder: &Utf8Path) -> BTreeSet<Utf8PathBuf> {
        let in_base = children(&self.base.files.join(folder));
        let mut entries: BTreeSet<Utf8PathBuf> =
            in_base.iter().map(|path| folder.join(name(path))).collect();
        for (changed, _) in self.changes.range(folder.to_path_buf()..) {
            let Ok(inside) = changed.strip_prefix(folder) else {
                break;
            };
            entries.extend(inside.iter().next().map(|first| folder.join(first)));
        }
        entries
    }

    /// Puts `file` at `path` in the draft, as a link or as a copy.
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
                .is_ok_and(|metadata| metadata.is_file() && metadata.len() < MOST_COPIED_BYTES);
        // GCC looks for libraries beside its own real path, and would so link the base's in place of the mix's.
        let is_gcc = path.starts_with("bin")
            && ["gcc", "g++"]
                .iter()
                .any(|driver| name(path).contains(driver));
        match file.read_link_utf8().ok().filter(stays_inside) {
            Some(target) => symlink(target, &place),
            None if is_small_program || (is_gcc && file.is_file()) => {
                fs::copy(file, &place).map(drop)
            }
            None => symlink(file, &place),
        }
        .or_unfit("create", &place)
    }
}
