//! AMD's apt repositories, read without apt. The signed `InRelease` vouches for the index of packages, and the
//! index for each package.

use itertools::Itertools;

use super::http::Http;
use super::index::{Index, Package, read_index};
use super::signature::Key;
use crate::model::Result;

const INDEX: &str = "main/binary-amd64/Packages";

/// The packages of a suite. `suite` is the address of its folder, and `in_release` the file of that name in it.
pub fn index(suite: &str, in_release: &[u8], key: &Key, http: &Http) -> Result<Index> {
    let release = key.signed_text(in_release, http)?;
    let hash_of = |file: &str| hash_in(&release, file);
    let packed = format!("{INDEX}.gz");
    let file = if hash_of(&packed).is_some() {
        &packed
    } else {
        INDEX
    };
    let text = read_index(&format!("{suite}/{file}"), hash_of(file), http)?;
    Ok(parse_index(&text))
}

/// The SHA-256 that the text of a `Release` gives for a file. It lists shorter hashes too.
fn hash_in<'r>(release: &'r str, file: &str) -> Option<&'r str> {
    release.lines().find_map(|line| {
        let (hash, _size, path) = line.split_whitespace().collect_tuple()?;
        (hash.len() == 64 && path == file).then_some(hash)
    })
}

pub(super) fn parse_index(text: &str) -> Index {
    let package = |stanza: &str| {
        let field = |name: &str| {
            stanza
                .lines()
                .find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))
                .map(str::trim)
        };
        let alternatives = |choice: &str| {
            choice
                .split('|')
                .filter_map(|one| one.trim().split([' ', '(', ':']).next())
                .map(String::from)
                .collect()
        };
        let package = Package {
            file: field("Filename")?.into(),
            sha256: field("SHA256")?.into(),
            bytes: field("Size")?.parse().ok()?,
            depends: field("Depends")
                .unwrap_or("")
                .split(',')
                .map(alternatives)
                .collect(),
        };
        Some((field("Package")?.to_string(), package))
    };
    text.replace("\r\n", "\n")
        .split("\n\n")
        .filter_map(package)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::fuzz;

    #[test]
    fn mutated_releases_give_only_a_hash_of_the_right_length() {
        let sha256 = "ab".repeat(32);
        let release = format!("MD5Sum:\r\n 12 7 {INDEX}\r\nSHA256:\r\n {sha256}  7 {INDEX}\r\n");
        assert_eq!(hash_in(&release, INDEX), Some(&*sha256));
        for text in fuzz::mutated(&release) {
            assert!(hash_in(&text, INDEX).is_none_or(|hash| hash.len() == 64));
        }
    }
}
