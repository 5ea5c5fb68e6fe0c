//! An output that is several files in a folder.

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;
use std::sync::{Mutex, PoisonError};
use std::{fs, io};

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};
use camino_tempfile::Utf8TempDir;

use super::place::{OUR_PREFIX, draft_for, not_ours};
use crate::model::{Error, OrUnfit, Result};
use crate::os::files::{content_of, create_folder, resolved, write};

/// Says whether a file that is in no list is ours all the same. It is given the file's path.
type Recogniser = Box<dyn Fn(&Utf8Path) -> Result<bool>>;

/// A kind of output that is several files in a folder. Other files in that folder are left alone.
pub struct FolderForm {
    /// What one of its files is called in an error, with its article.
    pub noun: &'static str,
    /// The name of a hidden file that lists a digest of each file that was written, if the form has
    /// one.
    pub list: Option<&'static str>,
    /// The folders inside it that the form writes in.
    pub inner_folders: &'static [&'static str],
    /// Whether the form may write a file of this name, as a path from the folder.
    pub has_name: fn(&str) -> bool,
    pub recognises: Recogniser,
    /// Whether a file of the earlier output stays where the new output has none of its name.
    pub keeps_earlier_files: bool,
}

/// A file that we wrote, as a line of the list has it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Listed {
    name: String,
    digest: String,
}

impl Listed {
    fn of(folder: &Utf8Path, name: &str) -> Result<Self> {
        let file = folder.join(name);
        Ok(Self {
            name: name.to_string(),
            digest: content_of(&file).or_unfit("read", &file)?,
        })
    }

    fn parse(line: &str) -> Option<Self> {
        let (digest, name) = line.split_once(' ')?;
        Some(Self {
            name: name.to_string(),
            digest: digest.to_string(),
        })
    }
}

/// The folders below an output's own in which some of its files lie. Each comes before those inside it.
fn folders_of(files: &BTreeSet<Listed>) -> BTreeSet<&str> {
    let is_name = |part: Utf8Component| matches!(part, Utf8Component::Normal(_));
    let paths = files.iter().map(|file| Utf8Path::new(&file.name));
    let inside = paths.filter(|path| path.components().all(is_name));
    let folders = inside.flat_map(|path| path.ancestors().skip(1).map(Utf8Path::as_str));
    folders.filter(|folder| !folder.is_empty()).collect()
}

pub struct OutputFolder {
    folder: Utf8PathBuf,
    form: FolderForm,
}

impl OutputFolder {
    /// Fails if the output could not be written, or would replace something that is not ours.
    pub fn claim(folder: &Utf8Path, form: FolderForm) -> Result<Self> {
        let output = Self {
            folder: resolved(folder)?,
            form,
        };
        output.earlier_files()?;
        draft_for(&output.folder)?;
        Ok(output)
    }

    /// Its absolute path.
    pub fn folder(&self) -> &Utf8Path {
        &self.folder
    }

    /// The files of an earlier output. It is an error if any other has a name that the form may write.
    fn earlier_files(&self) -> Result<BTreeSet<Listed>> {
        let mut earlier = BTreeSet::new();
        let listed = self.read_list()?;
        let mut folders = folders_of(&listed);
        folders.extend([""].iter().chain(self.form.inner_folders));
        for inner in &folders {
            // Inner folders are passed over here. `names_in` checks each later, and refuses a file or a link of its name.
            let names = self.names_in(inner)?.into_iter();
            for name in names.filter(|name| !folders.contains(name.as_str())) {
                let file = self.folder.join(&name);
                if file.is_symlink() || !file.is_file() {
                    return Err(not_ours(&file, self.form.noun));
                }
                let found = Listed::of(&self.folder, &name)?;
                if !listed.contains(&found) && !(self.form.recognises)(&file)? {
                    return Err(not_ours(&file, self.form.noun));
                }
                earlier.insert(found);
            }
        }
        Ok(earlier)
    }

    /// The entries of the folder, or of one inside it, that have a name which the form may write.
    fn names_in(&self, inner: &str) -> Result<Vec<String>> {
        let folder: Utf8PathBuf = self.folder.join(inner).components().collect();
        match folder.symlink_metadata() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            Ok(about) if about.is_dir() => {}
            _ => {
                return Err(
                    Error::input(format!("{folder} is not a folder")).hint("name another place")
                );
            }
        }
        let mut names = Vec::new();
        for entry in fs::read_dir(&folder).or_unfit("read", &folder)? {
            let file_name = entry.or_unfit("read", &folder)?.file_name();
            let name = Utf8Path::new(inner).join(&*file_name.to_string_lossy());
            if (self.form.has_name)(name.as_str()) && !name.as_str().starts_with(OUR_PREFIX) {
                names.push(name.into_string());
            }
        }
        names.sort();
        Ok(names)
    }

    fn read_list(&self) -> Result<BTreeSet<Listed>> {
        let file = self.form.list.map(|name| self.folder.join(name));
        let Some(file) = file.filter(|file| file.is_file()) else {
            return Ok(BTreeSet::new());
        };
        let text = fs::read_to_string(&file).or_unfit("read", &file)?;
        Ok(text.lines().filter_map(Listed::parse).collect())
    }

    /// Lets `fill` put files in a draft. Only if it succeeds do they take the place of the earlier ones.
    pub fn write<T>(&self, fill: impl FnOnce(&Draft) -> Result<T>) -> Result<T> {
        let draft = Draft {
            folder: draft_for(&self.folder)?,
            names: Mutex::default(),
        };
        let value = fill(&draft)?;
        let drafts = draft.folder.path();
        let names = draft.names.lock().unwrap_or_else(PoisonError::into_inner);
        let earlier = self.earlier_files()?;
        for inner in [""].iter().chain(self.form.inner_folders) {
            create_folder(&self.folder.join(inner))?;
        }
        let move_in = |name: &str| {
            let place = self.folder.join(name);
            create_folder(place.parent().unwrap_or(&self.folder))?;
            fs::rename(drafts.join(name), &place).or_unfit("write", &place)
        };
        // The list is moved in first, and has the files of both the earlier output and the new one. So after
        // a kill at any moment, each file in the folder is still known to be ours.
        if let Some(list) = self.form.list {
            let new = names.iter().map(|name| Listed::of(drafts, name));
            let new: BTreeSet<Listed> = new.collect::<Result<_>>()?;
            let line = |Listed { name, digest }: &Listed| format!("{digest} {name}\n");
            let text: String = earlier.union(&new).map(line).collect();
            write(&drafts.join(list), text)?;
            move_in(list)?;
        }
        names.iter().try_for_each(|name| move_in(name))?;
        if !self.form.keeps_earlier_files {
            // Each outdated file is moved into the draft's folder, and is deleted with that.
            for outdated in earlier.iter().filter(|file| !names.contains(&file.name)) {
                let file = self.folder.join(&outdated.name);
                fs::rename(&file, drafts.join("outdated")).or_unfit("replace", &file)?;
            }
            for inner in folders_of(&earlier).into_iter().rev() {
                if !self.form.inner_folders.contains(&inner) {
                    // This fails for a folder that still has files, which is to stay.
                    let _ = fs::remove_dir(self.folder.join(inner));
                }
            }
        }
        Ok(value)
    }
}

/// The files of an output that is not whole yet. Several threads may add to it.
pub struct Draft {
    folder: Utf8TempDir,
    names: Mutex<BTreeSet<String>>,
}

impl Draft {
    pub fn put(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<()> {
        write(&self.folder.path().join(name), contents)?;
        let mut names = self.names.lock().unwrap_or_else(PoisonError::into_inner);
        names.insert(name.to_string());
        Ok(())
    }

    /// Lets everyone run a file that was put.
    pub fn make_executable(&self, name: &str) -> Result<()> {
        let file = self.folder.path().join(name);
        fs::set_permissions(&file, fs::Permissions::from_mode(0o755)).or_unfit("write", &file)
    }
}
