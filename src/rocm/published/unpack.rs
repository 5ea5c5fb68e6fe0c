//! Unpacks tarballs and Debian packages. No entry can reach outside the folder that it is unpacked in.
//! A fault of the archive is an error of the input, and one of the disk says that the machine is unfit.

use std::fs::File;
use std::io::{self, BufReader, Read};

use camino::Utf8Path;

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

/// The files of a `.deb`. None of its scripts is run.
pub fn package(file: &Utf8Path, folder: &Utf8Path) -> Result<()> {
    let mut archive = ar::Archive::new(BufReader::new(File::open(file).or_unfit("read", file)?));
    while let Some(member) = archive.next_entry() {
        let member = member.map_err(|error| trouble(error, folder))?;
        match member.header().identifier() {
            b"data.tar" => return unpack(member, folder),
            b"data.tar.gz" => return unpack(flate2::read::MultiGzDecoder::new(member), folder),
            b"data.tar.xz" => return unpack(lzma_rust2::XzReader::new(member, true), folder),
            b"data.tar.zst" => {
                let plain = ruzstd::decoding::StreamingDecoder::new(member);
                return unpack(
                    plain.map_err(|error| Error::input(format!("it is damaged: {error}")))?,
                    folder,
                );
            }
            _ => {}
        }
    }
    Err(Error::input(
        "it has no data.tar that is plain, gzip, xz or zstd",
    ))
}
