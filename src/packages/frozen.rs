//! Reads the packages of a frozen list, or of an environment's folder. Neither is changed.

use std::collections::HashMap;
use std::io::Read;

use camino::Utf8Path;

use super::installed::distributions_in;
use super::requirement::Requirement;
use super::uv::Uv;
use crate::model::text::{clip, pattern};
use crate::model::{Error, Event, Events, Frozen, Result};
use crate::secrets;

/// A longer file is no list of packages, even with their hashes.
const MOST_MIB: u64 = 16;

/// The options of a list that say where its packages come from.
const INDEX_OPTIONS: &str = "-i --index-url --extra-index-url -f --find-links --no-index";
/// These change nothing where every version is given.
const IDLE_OPTIONS: &str = "--pre --prefer-binary --require-hashes --trusted-host";

pub fn read_frozen(path: &Utf8Path, events: Events) -> Result<Frozen> {
    let frozen = if path.is_dir() {
        of_folder(path, events)?
    } else {
        of_list(path, &read_text(path)?, events)?
    };
    if frozen.pins.is_empty() && frozen.marked.is_empty() {
        return Err(Error::input(format!("{path} has no packages"))
            .hint("name an environment's folder, or a file that `pip freeze` wrote"));
    }
    Ok(frozen)
}

/// Makes pins of the lines whose markers hold for the Python of `uv`, and drops the other marked lines.
pub fn settle_markers(frozen: &mut Frozen, uv: &Uv) -> Result<()> {
    let mut answers = HashMap::new();
    for line in std::mem::take(&mut frozen.marked) {
        let Some(requirement) = Requirement::parse(&line) else {
            continue;
        };
        let applies = match answers.get(&requirement.marker) {
            Some(known) => *known,
            None => uv.applies(&line)?,
        };
        answers.insert(requirement.marker.clone(), applies);
        if applies && let Some((name, pin)) = requirement.into_pin() {
            add_pin(frozen, name, pin, &format!("`{line}`"))?;
        }
    }
    Ok(())
}

/// Adds a pin, and refuses a second version of one package. `place` names the line that has the pin.
fn add_pin(frozen: &mut Frozen, name: String, pin: String, place: &str) -> Result<()> {
    let earlier = frozen.pins.insert(name, pin.clone());
    if earlier.is_some_and(|earlier| earlier != pin) {
        let message = format!("{place} gives a second version of its package");
        return Err(Error::input(message).hint("keep one"));
    }
    Ok(())
}

/// The text of a list, in UTF-8 or in UTF-16 with a byte order mark, as PowerShell saves the output of `pip freeze`.
fn read_text(path: &Utf8Path) -> Result<String> {
    let unreadable = |error| Error::unreadable(path, error);
    let file = std::fs::File::open(path).map_err(unreadable)?;
    let mut bytes = Vec::new();
    let read = file.take((MOST_MIB << 20) + 1).read_to_end(&mut bytes);
    if read.map_err(unreadable)? as u64 > MOST_MIB << 20 {
        let why = format!("a list of packages may have {MOST_MIB} MiB");
        return Err(Error::unreadable(path, why));
    }
    let (text, _, _) = encoding_rs::UTF_8.decode(&bytes);
    if text.contains('\0') {
        let why = "it is neither UTF-8 nor UTF-16 with a byte order mark";
        return Err(Error::unreadable(path, why).hint("save it as UTF-8"));
    }
    Ok(text.into_owned())
}

fn tell_of_editable(path: &Utf8Path, what: &str, events: Events) {
    events(Event::Warning(format!(
        "{path}: `{what}` is an editable install, and is left out"
    )));
}

fn of_folder(folder: &Utf8Path, events: Events) -> Result<Frozen> {
    let mut frozen = Frozen::default();
    for (name, distribution) in distributions_in(folder)? {
        let direct = distribution.direct_url().unwrap_or_default();
        if direct["dir_info"]["editable"] == true {
            tell_of_editable(folder, &name, events);
            continue;
        }
        let commit = direct["vcs_info"]["commit_id"].as_str();
        let fragment = direct["subdirectory"]
            .as_str()
            .map_or(String::new(), |inner| format!("#subdirectory={inner}"));
        let pin = match (direct["url"].as_str(), commit) {
            (Some(url), Some(commit)) => format!("git+{url}@{commit}{fragment}"),
            (Some(url), None) if is_still_there(url) => format!("{url}{fragment}"),
            _ => distribution.version,
        };
        frozen.pins.insert(name, pin);
    }
    Ok(frozen)
}

/// Whether a package can be installed again from where it came. One of conda's names a file of the machine that
/// built it, and a local folder may have changed since, so of local files only a wheel counts.
fn is_still_there(url: &str) -> bool {
    let path = url.strip_prefix("file://");
    path.is_none_or(|path| path.ends_with(".whl") && Utf8Path::new(path).is_file())
}

/// A line of a list without its comment and its hashes, joined with the lines that continue it.
struct Line {
    /// It counts from 1.
    number: usize,
    text: String,
}

fn lines_of(list: &str) -> Vec<Line> {
    let unwanted = pattern(r"(^|\s)#.*|(^|\s)--hash[=\s]\S+");
    // Lists that were joined with `cat` have a byte order mark in the middle.
    let list = list
        .replace("\r\n", "\n")
        .replace('\r', "\n")
        .replace('\u{feff}', "");
    let mut lines: Vec<Line> = Vec::new();
    let mut is_continuation = false;
    for (index, line) in list.lines().enumerate() {
        let line = unwanted.replace_all(line, "");
        let line = line.trim_end();
        if !is_continuation {
            lines.push(Line {
                number: index + 1,
                text: String::new(),
            });
        }
        is_continuation = line.ends_with('\\');
        if let Some(last) = lines.last_mut() {
            for word in line.trim_end_matches('\\').split_whitespace() {
                let space = if last.text.is_empty() { "" } else { " " };
                last.text.extend([space, word]);
            }
        }
    }
    lines.retain(|line| !line.text.is_empty());
    lines
}

fn of_list(path: &Utf8Path, list: &str, events: Events) -> Result<Frozen> {
    let mut frozen = Frozen::default();
    for Line { number, text } in lines_of(list) {
        let place = format!("{path}:{number}: `{}`", clip(&text, 80));
        let option = text.split([' ', '=']).next().unwrap_or("");
        let is_among = |options: &str| options.split(' ').any(|known| known == option);
        if is_among(IDLE_OPTIONS) {
            continue;
        }
        if is_among("-e --editable") {
            tell_of_editable(path, &text, events);
            continue;
        }
        // A bisection keeps its lists, and a bundle shows them to others.
        if text.contains("://") && secrets::hide(&text) != text {
            return Err(
                Error::input(format!("{place} holds a password")).hint("move it to ~/.netrc")
            );
        }
        if is_among(INDEX_OPTIONS) {
            frozen.options.push(text);
            continue;
        }
        let requirement = Requirement::parse(&text);
        let has_marker = requirement.as_ref().is_some_and(|it| it.marker.is_some());
        let Some((name, pin)) = requirement.and_then(Requirement::into_pin) else {
            return Err(Error::input(format!("{place} is not a package at one version")).hint(
                "freeze the list, as with `pip freeze` or `uv pip compile`, or name the environment's folder",
            ));
        };
        if has_marker {
            frozen.marked.push(text);
        } else {
            add_pin(&mut frozen, name, pin, &place)?;
        }
    }
    Ok(frozen)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::fuzz;

    fn read(bytes: &[u8]) -> Result<Frozen> {
        let folder = camino_tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("list"), bytes).unwrap();
        read_frozen(&folder.path().join("list"), &|_| ())
    }

    #[test]
    fn a_list_reads_the_same_however_it_was_saved() {
        let clean = read(b"a-b==1.0\nc==2.0+rocm6.2\n").unwrap();
        let untidy = "\u{feff}# why\r\n\r\nA_B == 1.0 \\\r\n  --hash=sha256:00\r\n-e .\r\n\
                      C[x]==2.0+ROCm6.2  # via a\r\n";
        assert_eq!(read(untidy.as_bytes()).unwrap(), clean);
        let wide: Vec<u8> = untidy.encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(read(&wide).unwrap(), clean);
        let joined = "a-b\t==\t\\\r1.0\r\u{feff}c==2.0+rocm6.2";
        assert_eq!(read(joined.as_bytes()).unwrap(), clean);
        let unmarked = read(&wide[2..]).unwrap_err();
        assert!(unmarked.with_cure().ends_with("save it as UTF-8"));
    }

    #[test]
    fn a_package_from_a_part_of_a_local_folder_is_pinned_by_its_version() {
        let folder = camino_tempfile::tempdir().unwrap();
        let info = folder.path().join("lib/python3/site-packages/a.dist-info");
        std::fs::create_dir_all(&info).unwrap();
        std::fs::write(info.join("METADATA"), "Name: a\nVersion: 1.0\n").unwrap();
        let origin = r#"{"url": "file:///src/a", "subdirectory": "python"}"#;
        std::fs::write(info.join("direct_url.json"), origin).unwrap();
        let frozen = read_frozen(folder.path(), &|_| ()).unwrap();
        assert_eq!(frozen.pins["a"], "1.0");
    }

    #[test]
    fn a_list_that_is_not_frozen_is_refused_at_its_line() {
        let fault = |text: &str| read(text.as_bytes()).unwrap_err().message;
        assert!(fault("a==1\nb>=2").ends_with(":2: `b>=2` is not a package at one version"));
        assert!(fault("a==1\nA==2").contains("second version"));
        assert!(fault("# none").ends_with("has no packages"));
        let secret = fault("-i https://me:hunter2hunter2@example.org/simple");
        assert!(secret.contains("holds a password") && !secret.contains("hunter2"));
    }

    #[test]
    fn mutated_lists_are_refused_at_a_line_or_read_alike_with_crlf() {
        let list = "-i https://example.org/simple\n# why\nA_b[x]==1.0 \\\n  --hash=sha256:00\n-e .\n\
                    c==2.0+rocm6.2 ; os_name == 'posix'\nd @ git+https://example.org/d@12ab\n";
        let read =
            |text: &str| of_list("list".into(), text, &|_| ()).map_err(|error| error.message);
        assert_eq!(read(list).unwrap().pins.len(), 2);
        for text in fuzz::mutated(list) {
            let text = text.replace('\r', "");
            let frozen = read(&text);
            assert_eq!(read(&text.replace('\n', "\r\n")), frozen);
            assert!(frozen.err().is_none_or(|fault| fault.starts_with("list:")));
        }
    }
}
