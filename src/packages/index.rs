//! The user's settings for package indexes. uv reads its own. It does not read pip's, so those are
//! handed to it where it has none.

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};
use itertools::Itertools;

use crate::model::{EnvChanges, digest};
use crate::os::files::home_folder;
use crate::secrets;

/// The variables by which uv is told where packages come from.
const UV_VARIABLES: &str =
    "UV_INDEX UV_DEFAULT_INDEX UV_INDEX_URL UV_EXTRA_INDEX_URL UV_FIND_LINKS UV_TORCH_BACKEND";

pub struct IndexSettings {
    /// These go to uv as variables, since a command line would show a password to other users.
    pub variables: EnvChanges,
    /// The lines that every requirements file begins with.
    pub options: Vec<String>,
    /// It changes when packages come from elsewhere, and not when only a password does.
    pub key: String,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// The text of a file of settings, in whichever Unicode it was saved. `None` if it cannot be read.
fn text_of(file: &Utf8Path) -> Option<String> {
    let bytes = std::fs::read(file).ok()?;
    let (text, _, _) = encoding_rs::UTF_8.decode(&bytes);
    Some(text.into_owned())
}

fn config_folder() -> Utf8PathBuf {
    let named = variable("XDG_CONFIG_HOME").map(Utf8PathBuf::from);
    named.unwrap_or(home_folder().unwrap_or_default().join(".config"))
}

/// The text of each setting of uv's own that names an index, for a command that runs in `folder`.
fn settings_of_uv(folder: &Utf8Path) -> Vec<String> {
    let mut files = Vec::from_iter(variable("UV_CONFIG_FILE").map(Utf8PathBuf::from));
    files.extend(folder.ancestors().map(|above| above.join("uv.toml")));
    files.extend([config_folder().join("uv/uv.toml"), "/etc/uv/uv.toml".into()]);
    let mut texts = files.iter().filter_map(|file| text_of(file)).collect_vec();
    for above in folder.ancestors() {
        let project = text_of(&above.join("pyproject.toml")).unwrap_or_default();
        let tables = project.split("\n[").filter(|table| {
            let heading = table.trim_start_matches('[');
            heading.starts_with("tool.uv")
        });
        texts.extend(tables.map(String::from));
    }
    texts.retain(|text| text.contains("index") || text.contains("find-links"));
    texts.extend(UV_VARIABLES.split(' ').filter_map(variable));
    texts
}

/// pip's files, of which a later one overrides an earlier one.
fn files_of_pip() -> Vec<Utf8PathBuf> {
    let named = variable("PIP_CONFIG_FILE").map(Utf8PathBuf::from);
    if named.as_deref() == Some(Utf8Path::new("/dev/null")) {
        return Vec::new();
    }
    let mut files = vec!["/etc/xdg/pip/pip.conf".into(), "/etc/pip.conf".into()];
    if !named.as_ref().is_some_and(|file| file.exists()) {
        files.extend(home_folder().map(|home| home.join(".pip/pip.conf")));
        files.push(config_folder().join("pip/pip.conf"));
    }
    files.extend(variable("VIRTUAL_ENV").map(|folder| Utf8Path::new(&folder).join("pip.conf")));
    files.extend(named);
    files
}

/// The keys of one section of an INI file. An indented line continues the value before it.
fn section(text: &str, wanted: &str) -> BTreeMap<String, String> {
    let mut settings = BTreeMap::<String, String>::new();
    let mut is_wanted = false;
    let mut key = String::new();
    for line in text.lines() {
        let trimmed = line.trim();
        if let Some(heading) = trimmed.strip_prefix('[') {
            is_wanted = heading.trim_end_matches(']') == wanted;
            key.clear();
        } else if !is_wanted || trimmed.starts_with(['#', ';']) {
            continue;
        } else if line.starts_with([' ', '\t']) && !key.is_empty() {
            *settings.entry(key.clone()).or_default() += &format!(" {trimmed}");
        } else if let Some((name, value)) = line.split_once(['=', ':']) {
            key = name.trim().to_lowercase().replace('_', "-");
            settings.insert(key.clone(), value.trim().to_string());
        }
    }
    settings
}

/// What `pip install` would use, by pip's name for each setting.
fn settings_of_pip() -> BTreeMap<String, String> {
    let files = files_of_pip().into_iter();
    let texts = files.filter_map(|file| text_of(&file));
    let texts = texts.collect_vec();
    let mut settings = BTreeMap::new();
    for name in ["global", "install"] {
        for text in &texts {
            secrets::learn_text("PIP_PASSWORD", text);
            settings.extend(section(text, name));
        }
    }
    for key in "index-url extra-index-url find-links no-index trusted-host cert".split(' ') {
        let name = format!("PIP_{}", key.to_uppercase().replace('-', "_"));
        settings.extend(variable(&name).map(|value| (key.to_string(), value)));
    }
    settings
}

impl IndexSettings {
    /// The settings for a command that runs in `folder`. `options` are those of the user's frozen lists.
    pub fn find(folder: &Utf8Path, options: &[String]) -> Self {
        let mut settings = Self {
            variables: EnvChanges::new(),
            options: options.iter().unique().cloned().collect(),
            key: String::new(),
        };
        let mut texts = settings_of_uv(folder);
        for text in &texts {
            secrets::learn_text("UV_PASSWORD", text);
        }
        if texts.is_empty() {
            settings.take_over(&settings_of_pip(), folder);
        }
        texts.extend(settings.variables.values().flatten().cloned());
        texts.extend(settings.options.clone());
        settings.key = digest(&texts.iter().map(|text| secrets::hide(text)).collect_vec());
        settings
    }

    /// Gives uv the settings that pip has, apart from those that the user has set for uv.
    fn take_over(&mut self, pip: &BTreeMap<String, String>, folder: &Utf8Path) {
        let words = |key: &str| {
            let value = pip.get(key).map_or("", String::as_str);
            value.split_whitespace().collect_vec()
        };
        let mut set = |name: &str, value: String| {
            if !value.is_empty() && variable(name).is_none() {
                self.variables.insert(name.into(), Some(value));
            }
        };
        // pip passes over a folder that is not there, and uv would stop at it.
        let mut links = words("find-links");
        links.retain(|link| link.contains("://") || folder.join(link).exists());
        set("UV_FIND_LINKS", links.join(","));
        set("UV_EXTRA_INDEX_URL", words("extra-index-url").join(" "));
        set("UV_INSECURE_HOST", words("trusted-host").join(" "));
        set("SSL_CERT_FILE", words("cert").join(" "));
        let names_index = |line: &String| line.starts_with("-i") || line.starts_with("--index-url");
        if !self.options.iter().any(names_index) {
            set("UV_INDEX_URL", words("index-url").join(" "));
        }
        // pip looks for a package in every index, and uv by itself only in the first that has it.
        if !words("extra-index-url").is_empty() || !self.options.is_empty() {
            set("UV_INDEX_STRATEGY", "unsafe-best-match".into());
        }
        let no_index = words("no-index").concat().to_lowercase();
        if ["1", "true", "yes", "on"].contains(&no_index.as_str()) {
            self.options.push("--no-index".into());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::fuzz;

    #[test]
    fn a_section_of_pips_file_is_read_with_its_continued_lines() {
        let text = "\u{feff}[global]\r\n; no\r\nIndex_URL = https://a/simple\r\nfind-links =\r\n  /x\r\n  /y\r\n\
                    [list]\r\nindex-url = no\r\n";
        let wide = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let with_latin_1 = [text.as_bytes(), b"# \xe9"].concat();
        let file = camino_tempfile::NamedUtf8TempFile::new().unwrap();
        for bytes in [text.into(), wide, with_latin_1] {
            std::fs::write(&file, bytes).unwrap();
            let settings = section(&text_of(file.path()).unwrap(), "global");
            assert_eq!(settings["index-url"], "https://a/simple");
            assert_eq!(settings["find-links"].trim(), "/x /y");
        }
    }

    #[test]
    fn mutated_settings_read_alike_with_crlf() {
        let settings = "[global]\nindex-url = https://a/simple\nfind-links:\n  /x\n# no\n[list]\nformat = no\n";
        for text in fuzz::mutated(settings) {
            assert_eq!(
                section(&text.replace('\n', "\r\n"), "global"),
                section(&text, "global")
            );
        }
    }
}
