//! Paths, and the reading and writing of files and folders.
//!
//! Every path in the program is UTF-8. The functions here are where the system's paths become such.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::{fs, io};

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};

use crate::model::{Error, OrUnfit, Result};
use crate::secrets;

/// Refuses a path that is not UTF-8.
pub fn utf8(path: impl Into<PathBuf>) -> Result<Utf8PathBuf> {
    Utf8PathBuf::from_path_buf(path.into()).map_err(|path| {
        Error::input(format!("the path {} is not UTF-8", path.display()))
            .hint("rename it, or use another")
    })
}

/// A folder's entries, sorted. A folder that is not there has none.
pub fn entries(folder: &Utf8Path) -> Result<Vec<Utf8PathBuf>> {
    let listing = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        listing => listing.or_unfit("read", folder)?,
    };
    let mut paths = Vec::new();
    for entry in listing {
        paths.push(utf8(entry.or_unfit("read", folder)?.path())?);
    }
    paths.sort();
    Ok(paths)
}

/// A file's contents, or `None` if it is not there.
pub fn read_if_there(path: &Utf8Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        contents => contents.map(Some).or_unfit("read", path),
    }
}

/// The entries that can be seen in a folder, sorted. This is for searching places that need not be
/// readable, such as `/opt`. Where "empty" would be a wrong answer, use [`entries`].
pub fn children(folder: &Utf8Path) -> Vec<Utf8PathBuf> {
    let entries = folder.read_dir_utf8().into_iter().flatten().flatten();
    let mut paths: Vec<Utf8PathBuf> = entries.map(camino::Utf8DirEntry::into_path).collect();
    paths.sort();
    paths
}

/// Everything below a folder that is not itself a folder, sorted. Links are not followed.
pub fn files_below(folder: &Utf8Path) -> Vec<Utf8PathBuf> {
    let entries = walkdir::WalkDir::new(folder).into_iter().flatten();
    let files = entries.filter(|entry| !entry.file_type().is_dir());
    let mut paths: Vec<Utf8PathBuf> = files
        .filter_map(|entry| utf8(entry.into_path()).ok())
        .collect();
    paths.sort();
    paths
}

/// The last part of a path, or nothing if it has none.
pub fn name(path: &Utf8Path) -> &str {
    path.file_name().unwrap_or("")
}

/// The absolute form of a path, with links resolved as far as it exists.
pub fn resolved(given: &Utf8Path) -> Result<Utf8PathBuf> {
    let path = std::path::absolute(given).map_err(|error| Error::unreadable(given, error))?;
    let real = |above: &std::path::Path| {
        Some(
            above
                .canonicalize()
                .ok()?
                .join(path.strip_prefix(above).ok()?),
        )
    };
    utf8(
        path.ancestors()
            .find_map(real)
            .unwrap_or(path.clone())
            .components()
            .collect::<PathBuf>(),
    )
}

/// The folder in which this process was started.
pub fn current_folder() -> Result<Utf8PathBuf> {
    resolved(Utf8Path::new("."))
}

pub fn home_folder() -> Option<Utf8PathBuf> {
    utf8(std::env::home_dir()?).ok()
}

/// Replaces a leading `~` with the home folder.
pub fn expand_home(path: &Utf8Path) -> Utf8PathBuf {
    path.strip_prefix("~")
        .ok()
        .zip(home_folder())
        .map_or(path.to_path_buf(), |(below, home)| home.join(below))
}

/// This program's own file.
pub fn own_program() -> Result<Utf8PathBuf> {
    utf8(std::env::current_exe().or_unfit("find", Utf8Path::new("this program"))?)
}

/// Where `PATH` finds a program.
pub fn find_program(name: &str) -> Option<Utf8PathBuf> {
    utf8(which::which(name).ok()?).ok()
}

/// Resolves `.` and `..` without looking at the disk.
pub fn tidy(path: &Utf8Path) -> Utf8PathBuf {
    let mut tidied = Utf8PathBuf::new();
    for part in path
        .components()
        .filter(|part| *part != Utf8Component::CurDir)
    {
        if part == Utf8Component::ParentDir && tidied.file_name().is_some() {
            tidied.pop();
        } else {
            tidied.push(part);
        }
    }
    tidied
}

pub fn create_folder(folder: &Utf8Path) -> Result<()> {
    fs::create_dir_all(folder).or_unfit("create", folder)
}

/// Creates a folder that other users cannot look into, or closes one that is there.
pub fn create_private_folder(folder: &Utf8Path) -> Result<()> {
    create_folder(folder)?;
    // A folder that belongs to another user, or to a file system without modes, stays as it is.
    let _ = fs::set_permissions(folder, fs::Permissions::from_mode(0o700));
    Ok(())
}

/// Writes a file, and creates the folders that lead to it.
pub fn write(path: &Utf8Path, contents: impl AsRef<[u8]>) -> Result<()> {
    create_folder(path.parent().unwrap_or(path))?;
    fs::write(path, contents).or_unfit("write", path)
}

/// Writes a script, and lets everyone run it.
pub fn write_program(path: &Utf8Path, text: &str) -> Result<()> {
    write(path, text)?;
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).or_unfit("write", path)
}

pub fn write_json(path: &Utf8Path, value: &impl serde::Serialize) -> Result<()> {
    write(path, serde_json::to_vec(value).or_unfit("write", path)?)
}

/// Reads a file of our own. One that is missing or damaged gives `None`.
pub fn read_json<T: serde::de::DeserializeOwned>(path: &Utf8Path) -> Option<T> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

/// As [`write_json`], for a record that may hold the user's text. Its secrets are hidden.
pub fn write_hidden_json(path: &Utf8Path, value: &impl serde::Serialize) -> Result<()> {
    let json = serde_json::to_string(value).or_unfit("write", path)?;
    write(path, &*secrets::hide_known_in_json(&json))
}

/// Reads what [`write_hidden_json`] wrote, with the secrets put back that this process knows.
pub fn read_hidden_json<T: serde::de::DeserializeOwned>(path: &Utf8Path) -> Option<T> {
    serde_json::from_str(&secrets::reveal_in_json(&fs::read_to_string(path).ok()?)).ok()
}

/// Whether two files are both there and the same, or are links that say the same.
pub fn have_same_contents(first: &Utf8Path, second: &Utf8Path) -> bool {
    if let (Ok(one), Ok(other)) = (first.read_link(), second.read_link())
        && one == other
    {
        return true;
    }
    let size = |path: &Utf8Path| path.metadata().ok().map(|file| file.len());
    size(first).is_some()
        && size(first) == size(second)
        && content_of(first).ok() == content_of(second).ok()
}

/// A digest of a file's contents.
pub fn content_of(path: &Utf8Path) -> io::Result<String> {
    Ok(blake3::Hasher::new()
        .update_reader(fs::File::open(path)?)?
        .finalize()
        .to_hex()[..32]
        .to_string())
}
