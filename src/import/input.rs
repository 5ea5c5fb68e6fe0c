//! A file to import, in a form that can be read more than once.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};

use camino::{Utf8Path, Utf8PathBuf};
use camino_tempfile::NamedUtf8TempFile;
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::model::{Error, OrUnfit, Result};
use crate::os::files::create_folder;

const MOST_UNPACKED_BYTES: u64 = 16 << 30;

/// The first bytes of a zip, a bzip2 and an xz file.
const OTHER_PACKINGS: [&[u8]; 3] = [b"PK\x03\x04", b"BZh9", b"\xfd7zXZ"];

/// A file up to this size is read whole, even if it does not begin like text.
const QUICKLY_READ: u64 = 64 << 20;

/// Whether more than one byte in fifty is a control character that no terminal's output has.
fn is_binary(start: &[u8]) -> bool {
    let strange = start.iter().filter(|byte| matches!(byte, 0..=6 | 16..=26));
    strange.count() * 50 > start.len()
}

pub struct Input {
    /// As the user named it. `-` is the standard input.
    pub name: Utf8PathBuf,
    /// A plain copy, where it is a pipe or is compressed.
    copy: Option<NamedUtf8TempFile>,
}

impl Input {
    /// A copy goes into `scratch`.
    pub fn new(name: &Utf8Path, scratch: &Utf8Path) -> Result<Self> {
        let unreadable = |error: &dyn std::fmt::Display| Error::unreadable(name, error);
        if name.is_dir() {
            return Err(unreadable(&"it is a folder").hint("name the files in it"));
        }
        let source: Box<dyn Read> = match name.as_str() {
            "-" => Box::new(io::stdin()),
            _ => Box::new(File::open(name).map_err(|error| unreadable(&error))?),
        };
        let mut source = BufReader::new(source);
        let is_large = name
            .metadata()
            .is_ok_and(|about| about.len() > QUICKLY_READ);
        let plain: Box<dyn Read> = match source.fill_buf().map_err(|error| unreadable(&error))? {
            [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(source)),
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Box::new(
                ruzstd::decoding::StreamingDecoder::new(source)
                    .map_err(|error| unreadable(&error))?,
            ),
            start if OTHER_PACKINGS.iter().any(|mark| start.starts_with(mark)) => {
                return Err(unreadable(&"it is packed in another way than gzip or zstd")
                    .hint("unpack it first"));
            }
            start if is_large && is_binary(start) => {
                return Err(unreadable(&"it is not text").hint("name a result file or a log"));
            }
            _ if name != "-" && name.is_file() => {
                return Ok(Self {
                    name: name.into(),
                    copy: None,
                });
            }
            _ => Box::new(source),
        };
        create_folder(scratch)?;
        let mut copy = NamedUtf8TempFile::new_in(scratch).or_unfit("write in", scratch)?;
        let bytes = io::copy(&mut plain.take(MOST_UNPACKED_BYTES), &mut copy)
            .map_err(|error| unreadable(&error))?;
        if bytes == MOST_UNPACKED_BYTES {
            let why = format!("it comes to more than {} GiB", MOST_UNPACKED_BYTES >> 30);
            return Err(unreadable(&why).hint("save it as a plain file, which may be of any size"));
        }
        Ok(Self {
            name: name.into(),
            copy: Some(copy),
        })
    }

    pub fn bytes(&self) -> Result<File> {
        let path = self
            .copy
            .as_ref()
            .map_or(self.name.as_path(), NamedUtf8TempFile::path);
        File::open(path).map_err(|error| Error::unreadable(&self.name, error))
    }

    /// The text, as valid UTF-8. Tests print any bytes, and frameworks copy them into their reports.
    pub fn open(&self) -> Result<impl BufRead + Send + use<>> {
        let text = DecodeReaderBytesBuilder::new()
            .encoding(Some(encoding_rs::UTF_8))
            .bom_override(true)
            .build(self.bytes()?);
        Ok(BufReader::with_capacity(256 * 1024, text))
    }
}
