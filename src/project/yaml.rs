//! Reads YAML from disk: a suite with all that it includes, a catalogue, and the user's config.

use std::fs;
use std::io::Read;

use camino::{Utf8Path, Utf8PathBuf};

use crate::model::{Error, Result};
use crate::os::files::{resolved, utf8};
use crate::secrets;
use crate::suite::{Catalog, File, MOST_BYTES, includes, is_group};

pub const SUITE_FILE: &str = "gpubisect.yaml";
const MOST_FILES: usize = 1000;

pub fn read_text(path: &Utf8Path) -> Result<File> {
    let mut bytes = Vec::new();
    let read = fs::File::open(path)
        .and_then(|file| file.take(MOST_BYTES as u64 + 1).read_to_end(&mut bytes));
    if read.map_err(|error| Error::unreadable(path, error))? > MOST_BYTES {
        return Err(Error::unreadable(
            path,
            format!("it is larger than {} MiB", MOST_BYTES >> 20),
        ));
    }
    let text = String::from_utf8(bytes).map_err(|error| {
        let line = 1 + error.as_bytes()[..error.utf8_error().valid_up_to()]
            .iter()
            .filter(|&&byte| byte == b'\n')
            .count();
        Error::input(format!("{path}:{line}: this is not UTF-8")).hint("save the file as UTF-8")
    })?;
    // The config has a name of its own, so that a change in it does not renumber the suite's secrets.
    let variable = match path.file_name() {
        Some("config.yaml") => "GPUBISECT_CONFIG_SECRET",
        _ => "GPUBISECT_SUITE_SECRET",
    };
    secrets::learn_text(variable, &text);
    Ok(File::new(path, &text))
}

/// Adds a file after all that it includes, and each only once.
pub fn gather(path: &Utf8Path, chain: &mut Vec<Utf8PathBuf>, files: &mut Vec<File>) -> Result<()> {
    if chain.iter().any(|above| above == path) {
        let circle: Vec<String> = chain.iter().map(|path| path.to_string()).collect();
        return Err(Error::input(format!("{path} includes itself"))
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
            return Err(
                Error::input(format!("{path} includes {include}, which is not there"))
                    .hint("an include is a path from the folder of the file that names it"),
            );
        }
        if !files
            .iter()
            .any(|file| Utf8Path::new(&file.path) == included)
        {
            gather(&included, chain, files)?;
        }
    }
    chain.pop();
    files.push(file);
    Ok(())
}

/// One group file of AMD's catalogue, or a folder of them.
pub fn read_catalog(path: &Utf8Path, warnings: &mut Vec<String>) -> Result<Catalog> {
    let definitions = path
        .ancestors()
        .take(3)
        .map(|folder| folder.join("definitions.yaml"))
        .find(|file| file.is_file());
    let mut groups = Vec::new();
    if !path.is_dir() {
        groups.push(read_text(path)?);
    } else if definitions.is_some() {
        let entries = walkdir::WalkDir::new(path)
            .max_depth(2)
            .into_iter()
            .flatten()
            .filter_map(|entry| utf8(entry.into_path()).ok());
        let mut paths: Vec<Utf8PathBuf> = entries
            .filter(|path| {
                path.extension()
                    .is_some_and(|extension| extension == "yaml")
            })
            .collect();
        paths.sort();
        for path in &paths {
            groups.push(read_text(path)?);
        }
        groups.retain(is_group);
    }
    if groups.is_empty() {
        return Err(Error::input(format!(
            "{path} has no {SUITE_FILE}, and no catalogue with its definitions.yaml"
        )));
    }
    Catalog::parse(
        definitions.as_deref().map(read_text).transpose()?.as_ref(),
        &groups,
        warnings,
    )
}
