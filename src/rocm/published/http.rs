//! Downloads that show their progress, are tried again, and go on where they stopped.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::sync::Arc;
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use ureq::http::{Response, StatusCode};
use ureq::tls::{RootCerts, TlsConfig};

use crate::model::{Error, ErrorKind, OrUnfit, Result, digest};
use crate::os::files::{create_folder, write};
use crate::os::guard::is_interrupted;
use crate::os::sha256::sha256;
use crate::workdir::remove;

/// A transfer is given up after this many failures in a row that brought nothing.
const MOST_FAILURES: u32 = 4;
const OUT_OF_REACH: &str = "cannot reach";
const PATIENCE: Duration = Duration::from_secs(30);
/// A listing or an index is held in memory, so a larger one is refused.
pub(super) const MOST_INDEX_BYTES: u64 = 64 << 20;

/// Shows how far a download is. It is given the file's name, how many of its bytes are here, and how many it has.
pub type Progress<'a> = &'a dyn Fn(&str, u64, Option<u64>);

pub struct Http<'a> {
    agent: ureq::Agent,
    /// Holds what has come of each file, until it has been used.
    pub(super) folder: Utf8PathBuf,
    progress: Progress<'a>,
}

/// Why one try failed.
enum Trouble {
    /// Another try may do better.
    Passing(String),
    Lasting(Error),
}

impl From<Error> for Trouble {
    fn from(error: Error) -> Self {
        Self::Lasting(error)
    }
}

/// An address without the password that a mirror's may have in it.
pub fn shown(url: &str) -> String {
    crate::model::text::pattern("//[^/@]*@")
        .replace(url, "//")
        .into_owned()
}

/// Sorts the failures of a request into those that are worth another try and those that are not.
fn checked(
    url: &str,
    sent: std::result::Result<Response<ureq::Body>, ureq::Error>,
) -> std::result::Result<Response<ureq::Body>, Trouble> {
    let response = sent.map_err(|error| Trouble::Passing(error.to_string()))?;
    let status = response.status();
    if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS {
        return Err(Trouble::Passing(status.to_string()));
    }
    if status.is_client_error() && status != StatusCode::RANGE_NOT_SATISFIABLE {
        return Err(Error::unfit(format!("cannot download {}: {status}", shown(url))).into());
    }
    Ok(response)
}

/// Tries until it succeeds. `has_advanced` says whether the last try brought anything.
fn persist<T>(
    url: &str,
    mut attempt: impl FnMut() -> std::result::Result<T, Trouble>,
    mut has_advanced: impl FnMut() -> bool,
) -> Result<T> {
    let mut failures = 0;
    loop {
        let why = match attempt() {
            Ok(value) => return Ok(value),
            Err(Trouble::Lasting(error)) => return Err(error),
            Err(Trouble::Passing(why)) => why,
        };
        failures = if has_advanced() { 1 } else { failures + 1 };
        if is_interrupted() {
            return Err(Error::interrupted());
        }
        if failures == MOST_FAILURES {
            return Err(Error::unfit(format!("{OUT_OF_REACH} {}: {why}", shown(url)))
                .hint("if this machine is offline, set https_proxy, or name a mirror under `mirrors:` in the config"));
        }
        std::thread::sleep(Duration::from_millis(125 << failures));
    }
}

impl<'a> Http<'a> {
    /// Proxies come from the usual variables, and certificates from the system.
    pub fn new(folder: Utf8PathBuf, progress: Progress<'a>) -> Self {
        #[allow(
            deprecated,
            reason = "ring lacks post-quantum key exchange, but it builds without CMake"
        )]
        let cryptography = Arc::new(rustls::crypto::ring::default_provider());
        let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier);
        let config = ureq::Agent::config_builder()
            .tls_config(tls.unversioned_rustls_crypto_provider(cryptography).build())
            .http_status_as_error(false)
            .timeout_connect(Some(PATIENCE))
            .timeout_per_read(Some(PATIENCE))
            .user_agent(concat!("gpubisect/", env!("CARGO_PKG_VERSION")));
        Self {
            agent: config.build().into(),
            folder,
            progress,
        }
    }

    /// Whether an error of [`Self::get`] says that the server could not be reached, and not that it lacks the file.
    pub fn is_out_of_reach(error: &Error) -> bool {
        error.message.starts_with(OUT_OF_REACH)
    }

    /// A small file, whole.
    pub fn get(&self, url: &str) -> Result<Vec<u8>> {
        let attempt = || {
            let body = checked(url, self.agent.get(url).call())?.into_body();
            body.into_with_config()
                .limit(MOST_INDEX_BYTES)
                .read_to_vec()
                .map_err(|error| match error {
                    ureq::Error::BodyExceedsLimit(_) => Error::unfit(format!(
                        "{} is larger than {} MiB",
                        shown(url),
                        MOST_INDEX_BYTES >> 20
                    ))
                    .into(),
                    error => Trouble::Passing(error.to_string()),
                })
        };
        persist(url, attempt, || false)
    }

    pub fn length(&self, url: &str) -> Result<Option<u64>> {
        let response = persist(url, || checked(url, self.agent.head(url).call()), || false)?;
        Ok(header(&response, "content-length").and_then(|length| length.parse().ok()))
    }

    /// Downloads a file and hands it over. It is kept until [`Self::forget`], unless it proves damaged.
    pub fn with_file(
        &self,
        url: &str,
        wanted_sha256: Option<&str>,
        take: impl FnOnce(&Utf8Path) -> Result<()>,
    ) -> Result<()> {
        create_folder(&self.folder)?;
        let file = self.folder.join(digest(&url));
        let size = || file.metadata().map_or(0, |metadata| metadata.len());
        let mut size_before = size();
        persist(
            url,
            || self.go_on(url, &file),
            || std::mem::replace(&mut size_before, size()) < size(),
        )?;
        let taken = check_hash(&file, wanted_sha256).and_then(|()| take(&file));
        // An error of the input means that the file is damaged. After any other, such as a full disk, the file
        // is kept for the next try.
        taken.or_else(|error| match error.kind {
            ErrorKind::Input => remove(&file).and(Err(Error::unfit(format!(
                "{} is refused: {error}",
                shown(url)
            )))),
            _ => Err(error),
        })
    }

    /// Removes the downloads, once they have become an install.
    pub fn forget(&self) -> Result<()> {
        remove(&self.folder)
    }

    /// Appends what a file still lacks, unless the server's has changed since it was begun.
    fn go_on(&self, url: &str, file: &Utf8Path) -> std::result::Result<(), Trouble> {
        let validator_file = file.with_extension("validator");
        let mut here = file.metadata().map_or(0, |metadata| metadata.len());
        let mut request = self.agent.get(url);
        if here > 0 {
            request = request.header("Range", format!("bytes={here}-"));
            if let Ok(validator) = fs::read_to_string(&validator_file) {
                request = request.header("If-Range", validator);
            }
        }
        let response = checked(url, request.call())?;
        match response.status() {
            StatusCode::RANGE_NOT_SATISFIABLE => return Ok(()),
            StatusCode::PARTIAL_CONTENT => {}
            _ => {
                here = 0;
                write(file, "")?;
                let validator = header(&response, "etag").or(header(&response, "last-modified"));
                validator.map_or_else(
                    || remove(&validator_file),
                    |validator| write(&validator_file, validator),
                )?;
            }
        }
        let total = response.body().content_length().map(|rest| here + rest);
        let mut output = File::options()
            .append(true)
            .open(file)
            .or_unfit("write", file)?;
        let mut body = response.into_body().into_reader();
        let mut buffer = vec![0; 1 << 18];
        while !is_interrupted() {
            let length = body
                .read(&mut buffer)
                .map_err(|error| Trouble::Passing(error.to_string()))?;
            if length == 0 {
                return Ok(());
            }
            output
                .write_all(&buffer[..length])
                .or_unfit("write", file)?;
            here += length as u64;
            (self.progress)(url.rsplit('/').next().unwrap_or(url), here, total);
        }
        Err(Error::interrupted().into())
    }
}

fn check_hash(file: &Utf8Path, wanted_sha256: Option<&str>) -> Result<()> {
    if let Some(wanted) = wanted_sha256
        && File::open(file).and_then(sha256).or_unfit("read", file)? != wanted
    {
        return Err(Error::input(
            "its hash is not the one that the signed index gives",
        ));
    }
    Ok(())
}

fn header<'r>(response: &'r Response<ureq::Body>, name: &str) -> Option<&'r str> {
    response.headers().get(name)?.to_str().ok()
}
