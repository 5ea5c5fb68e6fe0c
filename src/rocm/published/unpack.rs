//! Unpacks tarballs and packages. No entry can reach outside the folder that it is unpacked in.
//! A fault of the archive is an error of the input, and one of the disk says that the machine is unfit.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};

use camino::Utf8Path;

use super::cpio;
use crate::model::{Error, OrUnfit, Result};
use crate::os::files::create_folder;
use crate::os::guard::is_interrupted;

const MOST_UNPACKED_BYTES: u64 = 200 << 30;

fn trouble(error: io::Error, folder: &Utf8Path) -> Error {
    use io::ErrorKind::{PermissionDenied, QuotaExceeded, ReadOnlyFilesystem, StorageFull};
    if matches!(
        error.kind(),
        StorageFull | QuotaExceeded | ReadOnlyFilesystem | PermissionDenied
    ) {
        return Error::unfit(format!("cannot unpack in {folder}: {}", error.kind()))
            .hint("`gpubisect gc` frees space");
    }
    Error::input(format!(
        "it is damaged, or reaches outside its folder: {error}"
    ))
}

fn unpack(plain: impl Read, folder: &Utf8Path) -> Result<()> {
    create_folder(folder)?;
    let mut archive = tar::Archive::new(plain.take(MOST_UNPACKED_BYTES));
    for entry in archive.entries().map_err(|error| trouble(error, folder))? {
        let mut entry = entry.map_err(|error| trouble(error, folder))?;
        if is_interrupted() {
            return Err(Error::interrupted());
        }
        // A folder comes with its first file. One that was made read-only now could not be filled.
        if !entry.header().entry_type().is_dir()
            && !entry
                .unpack_in(folder)
                .map_err(|error| trouble(error, folder))?
        {
            let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            return Err(Error::input(format!(
                "its entry {path} lies outside its folder"
            )));
        }
    }
    // The compressed stream's checksum comes after the archive's end.
    io::copy(&mut archive.into_inner(), &mut io::sink())
        .map(drop)
        .map_err(|error| trouble(error, folder))
}

pub fn tarball(file: &Utf8Path, folder: &Utf8Path) -> Result<()> {
    let packed = BufReader::new(File::open(file).or_unfit("read", file)?);
    unpack(flate2::bufread::MultiGzDecoder::new(packed), folder)
}

/// Reads a stream that is plain, or that gzip, xz or zstd compressed.
pub fn decompressed<'a>(mut input: impl BufRead + 'a) -> io::Result<Box<dyn Read + 'a>> {
    Ok(match input.fill_buf()? {
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(input)),
        [0xfd, b'7', b'z', ..] => Box::new(lzma_rust2::XzReader::new(input, true)),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => {
            Box::new(ruzstd::decoding::StreamingDecoder::new(input).map_err(io::Error::other)?)
        }
        _ => Box::new(input),
    })
}

/// The files of a `.deb`. None of its scripts is run.
pub fn deb(file: &Utf8Path, folder: &Utf8Path) -> Result<()> {
    let mut archive = ar::Archive::new(BufReader::new(File::open(file).or_unfit("read", file)?));
    while let Some(member) = archive.next_entry() {
        let member = member.map_err(|error| trouble(error, folder))?;
        if member.header().identifier().starts_with(b"data.tar") {
            let plain = decompressed(BufReader::new(member));
            return unpack(plain.map_err(|error| trouble(error, folder))?, folder);
        }
    }
    Err(Error::input("it has no data.tar"))
}

/// The files of an `.rpm`. None of its scripts is run.
pub fn rpm(file: &Utf8Path, folder: &Utf8Path) -> Result<()> {
    let mut package = BufReader::new(File::open(file).or_unfit("read", file)?);
    cpio::skip_to_archive(&mut package).map_err(|error| trouble(error, folder))?;
    let (reader, writer) = io::pipe().or_unfit("read", file)?;
    std::thread::scope(|scope| {
        let rewriting = scope.spawn(|| {
            let mut archive = decompressed(package.take(MOST_UNPACKED_BYTES))?;
            cpio::write_as_tar(&mut archive, writer)
        });
        unpack(reader, folder)?;
        let rewritten = rewriting
            .join()
            .unwrap_or(Err(io::ErrorKind::InvalidData.into()));
        rewritten.map_err(|error| trouble(error, folder))
    })
}
