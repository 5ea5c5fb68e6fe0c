//! Checks with gpgv that the pinned key signed a repository.

use std::fs;
use std::process::Command;

use base64::Engine;
use camino::Utf8Path;
use itertools::Itertools;

use super::http::Http;
use crate::model::{Error, OrUnfit, Result};
use crate::os::files::write;
use crate::os::helper;
use crate::workdir::scratch_folder;

pub struct Key<'a> {
    pub url: &'a str,
    pub fingerprint: &'a str,
}

impl Key<'_> {
    /// The text of a file that holds its own signature.
    pub fn signed_text(&self, signed: &[u8], http: &Http) -> Result<String> {
        let scratch = scratch_folder(&http.folder)?;
        let input = scratch.path().join("signed");
        let output = scratch.path().join("text");
        write(&input, signed)?;
        self.run_gpgv(
            scratch.path(),
            &["--output", output.as_str(), input.as_str()],
            http,
        )?;
        fs::read_to_string(&output).or_unfit("read", &output)
    }

    /// Checks a file against a signature that came apart from it.
    pub fn check(&self, text: &[u8], signature: &[u8], http: &Http) -> Result<()> {
        let scratch = scratch_folder(&http.folder)?;
        let text_file = scratch.path().join("text");
        let signature_file = scratch.path().join("signature");
        write(&text_file, text)?;
        write(&signature_file, signature)?;
        self.run_gpgv(
            scratch.path(),
            &[signature_file.as_str(), text_file.as_str()],
            http,
        )
    }

    fn run_gpgv(&self, scratch: &Utf8Path, arguments: &[&str], http: &Http) -> Result<()> {
        let keyring = scratch.join("key.gpg");
        write(&keyring, without_armour(http.get(self.url)?))?;
        let mut gpgv = Command::new("gpgv");
        gpgv.args(["--homedir", scratch.as_str(), "--keyring", keyring.as_str()]);
        gpgv.args(["--status-fd", "1"]).args(arguments);
        let ran = helper::run(&mut gpgv).map_err(|error| {
            Error::unfit(format!(
                "cannot run gpgv, which checks AMD's signature: {error}"
            ))
            .hint("install the package gpgv, or on RHEL gnupg2")
        })?;
        // The last word of this line is the fingerprint of the signer's primary key.
        let pinned = self.fingerprint.replace(' ', "").to_uppercase();
        let is_pinned = |line: &str| {
            line.starts_with("[GNUPG:] VALIDSIG ") && line.rsplit(' ').next() == Some(&pinned)
        };
        if ran.status.success() && String::from_utf8_lossy(&ran.stdout).lines().any(is_pinned) {
            return Ok(());
        }
        Err(Error::unfit(format!("the repository is not signed by the key {pinned}"))
            .detail(String::from_utf8_lossy(&ran.stderr))
            .hint("for a mirror that signs with its own key, give that fingerprint as `apt_key` under `mirrors:`"))
    }
}

/// A key in the binary form that gpgv reads.
fn without_armour(key: Vec<u8>) -> Vec<u8> {
    if !key.starts_with(b"-----BEGIN PGP") {
        return key;
    }
    let text = String::from_utf8_lossy(&key);
    let body = text
        .lines()
        .skip_while(|line| !line.trim().is_empty())
        .take_while(|line| !line.starts_with(['=', '-']));
    let decoded = base64::engine::general_purpose::STANDARD.decode(body.map(str::trim).join(""));
    decoded.unwrap_or(key)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::fuzz;

    #[test]
    fn mutated_keys_are_decoded_or_left_for_gpgv_to_refuse() {
        let key = "-----BEGIN PGP PUBLIC KEY BLOCK-----\r\nVersion: 1\r\n\r\na2V5\r\ncw==\r\n=AAAA\r\n-----END";
        assert_eq!(without_armour(key.into()), b"keys");
        for bytes in fuzz::mutated_bytes(key) {
            assert!(without_armour(bytes.clone()).len() <= bytes.len());
        }
    }
}
