//! Clang's offload bundles, plain or compressed, one after another with zeros between them.

use std::io::Read;

/// No file, and nothing unpacked from one, may be larger.
pub const MOST_BYTES: u64 = 2 << 30;

const PLAIN: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED: &[u8] = b"CCOB";
const ZSTD: usize = 1;
const MOST_ENTRIES: usize = 4096;

type Take<'a> = &'a mut dyn FnMut(&[u8]) -> Result<(), String>;

pub fn is_bundle(bytes: &[u8]) -> bool {
    bytes.starts_with(PLAIN) || bytes.starts_with(COMPRESSED)
}

fn slice(bytes: &[u8], start: usize, length: usize) -> Result<&[u8], String> {
    let part = start
        .checked_add(length)
        .and_then(|end| bytes.get(start..end));
    part.ok_or_else(|| "it is damaged: an offload bundle reaches past its end".into())
}

/// A little-endian number of `width` bytes.
fn number(bytes: &[u8], start: usize, width: usize) -> Result<usize, String> {
    Ok(slice(bytes, start, width)?
        .iter()
        .rev()
        .fold(0, |value, &byte| value << 8 | usize::from(byte)))
}

/// Hands over each image, for the host or a GPU, in a run of bundles.
pub fn each_image(mut bytes: &[u8], take: Take) -> Result<(), String> {
    while let Some(start) = bytes.iter().position(|&byte| byte != 0) {
        bytes = &bytes[start..];
        let length = if bytes.starts_with(COMPRESSED) {
            compressed(bytes, take)?
        } else {
            plain(bytes, take)?
        };
        bytes = &bytes[length..];
    }
    Ok(())
}

/// Reads one bundle, and gives its length.
fn plain(bytes: &[u8], take: Take) -> Result<usize, String> {
    let count = number(bytes, PLAIN.len(), 8)?;
    if !bytes.starts_with(PLAIN) || count > MOST_ENTRIES {
        return Err("it is damaged: its GPU code is not an offload bundle".into());
    }
    let mut at = PLAIN.len() + 8;
    let mut end = 0;
    for _ in 0..count {
        // An entry is three numbers, and then the name of its target.
        let offset = number(bytes, at, 8)?;
        let size = number(bytes, at + 8, 8)?;
        let target = slice(bytes, at + 24, number(bytes, at + 16, 8)?)?;
        at += 24 + target.len();
        take(slice(bytes, offset, size)?)?;
        end = end.max(offset + size);
    }
    Ok(end.max(at))
}

/// Reads one compressed bundle, and gives its length.
fn compressed(bytes: &[u8], take: Take) -> Result<usize, String> {
    let version = number(bytes, 4, 2)?;
    let method = number(bytes, 6, 2)?;
    // Each version has the unpacked size in another place, and a header of another length.
    let (size, header) = match (version, method) {
        (1, ZSTD) => (number(bytes, 8, 4)?, 20),
        (2, ZSTD) => (number(bytes, 12, 4)?, 24),
        (3, ZSTD) => (number(bytes, 16, 8)?, 32),
        _ => {
            return Err(format!(
                "its bundle has version {version} and method {method}; only zstd, in versions 1 to 3, is read"
            ));
        }
    };
    if size as u64 > MOST_BYTES {
        return Err(format!(
            "it unpacks to {size} bytes, and the limit is {MOST_BYTES}"
        ));
    }
    let damaged = |error: &dyn std::fmt::Display| format!("it is damaged: {error}");
    let mut rest = slice(bytes, header, bytes.len().saturating_sub(header))?;
    let decoder =
        ruzstd::decoding::StreamingDecoder::new(&mut rest).map_err(|error| damaged(&error))?;
    let mut unpacked = Vec::new();
    decoder
        .take(size as u64 + 1)
        .read_to_end(&mut unpacked)
        .map_err(|error| damaged(&error))?;
    if unpacked.len() != size {
        return Err(damaged(&"a compressed bundle is not of its stated size"));
    }
    plain(&unpacked, take)?;
    Ok(bytes.len() - rest.len())
}
