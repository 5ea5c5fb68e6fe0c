//! The files of an RPM package, which are a cpio archive behind two headers. They are rewritten as a tar archive,
//! so that one piece of code keeps every archive inside its folder.

use std::collections::HashMap;
use std::io::{self, BufRead, Read, Write};

use tar::{Builder, EntryType, Header};

const LEAD_BYTES: u64 = 96;
const LONGEST_PATH: u64 = 4096;

const KIND_BITS: u64 = 0o170000;
const REGULAR: u64 = 0o100000;
const SYMBOLIC_LINK: u64 = 0o120000;

fn damaged(what: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, what)
}

fn skip(input: &mut impl Read, bytes: u64) -> io::Result<()> {
    if io::copy(&mut input.take(bytes), &mut io::sink())? < bytes {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(())
}

/// Skips one of a package's headers, and gives its length.
fn skip_header(package: &mut impl Read) -> io::Result<u64> {
    let mut words = [[0; 4]; 4];
    package.read_exact(words.as_flattened_mut())?;
    let [magic, _, entries, data] = words;
    if magic != [0x8e, 0xad, 0xe8, 1] {
        return Err(damaged("it is no RPM package"));
    }
    let length = 16 * u64::from(u32::from_be_bytes(entries)) + u64::from(u32::from_be_bytes(data));
    skip(package, length)?;
    Ok(length)
}

/// Reads on to the start of a package's compressed archive.
pub fn skip_to_archive(package: &mut impl BufRead) -> io::Result<()> {
    skip(package, LEAD_BYTES)?;
    let signatures = skip_header(package)?;
    skip(package, signatures.next_multiple_of(8) - signatures)?;
    skip_header(package).map(drop)
}

/// What comes before a file's contents in cpio's "new ASCII" format.
struct Entry {
    path: String,
    inode: u64,
    mode: u64,
    links: u64,
    modified: u64,
    bytes: u64,
}

impl Entry {
    fn read(archive: &mut impl Read) -> io::Result<Self> {
        let mut header = [0; 110];
        archive.read_exact(&mut header)?;
        if !header.starts_with(b"07070") || !matches!(header[5], b'1' | b'2') {
            return Err(damaged("its archive is not in cpio's new ASCII format"));
        }
        let field = |position: usize| {
            let digits = String::from_utf8_lossy(&header[6 + 8 * position..][..8]);
            u64::from_str_radix(&digits, 16).map_err(|_| damaged("a number is not one"))
        };
        let path_bytes = field(11)?;
        let path = read_path(archive, path_bytes)?;
        skip_padding(archive, header.len() as u64 + path_bytes)?;
        Ok(Self {
            path: path.trim_start_matches('/').into(),
            inode: field(0)?,
            mode: field(1)?,
            links: field(4)?,
            modified: field(5)?,
            bytes: field(6)?,
        })
    }

    fn header(&self, kind: EntryType) -> Header {
        let mut header = Header::new_gnu();
        header.set_entry_type(kind);
        header.set_mode((self.mode & 0o777) as u32);
        header.set_mtime(self.modified);
        header.set_size(if kind.is_file() { self.bytes } else { 0 });
        header
    }
}

fn read_path(archive: &mut impl Read, bytes: u64) -> io::Result<String> {
    if bytes > LONGEST_PATH {
        return Err(damaged("a path is too long"));
    }
    let mut path = String::new();
    archive.take(bytes).read_to_string(&mut path)?;
    Ok(path.trim_end_matches('\0').into())
}

fn skip_padding(archive: &mut impl Read, length: u64) -> io::Result<()> {
    skip(archive, length.next_multiple_of(4) - length)
}

/// Writes the files and the links of a cpio archive as a tar archive.
pub fn write_as_tar(mut archive: impl Read, output: impl Write) -> io::Result<()> {
    let mut tar = Builder::new(output);
    // Of the names of one file, only the last has its contents. These are the earlier ones, by inode.
    let mut earlier_names = HashMap::<u64, Vec<String>>::new();
    loop {
        let entry = Entry::read(&mut archive)?;
        if entry.path == "TRAILER!!!" {
            return tar.finish();
        }
        match entry.mode & KIND_BITS {
            SYMBOLIC_LINK => {
                let target = read_path(&mut archive, entry.bytes)?;
                tar.append_link(&mut entry.header(EntryType::Symlink), &entry.path, target)?;
            }
            REGULAR => {
                let names = earlier_names.entry(entry.inode).or_default();
                if entry.bytes == 0 && names.len() as u64 + 1 < entry.links {
                    names.push(entry.path);
                    continue;
                }
                let contents = (&mut archive).take(entry.bytes);
                tar.append_data(&mut entry.header(EntryType::Regular), &entry.path, contents)?;
                for name in names.drain(..) {
                    tar.append_link(&mut entry.header(EntryType::Link), name, &entry.path)?;
                }
            }
            _ => skip(&mut archive, entry.bytes)?,
        }
        skip_padding(&mut archive, entry.bytes)?;
    }
}
