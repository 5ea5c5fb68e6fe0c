//! Damaged and hostile archives, in each format that is unpacked.

use std::io::Write;
use std::os::unix::fs::MetadataExt;

use base64::Engine;
use camino::{Utf8Path, Utf8PathBuf};
use itertools::Itertools;
use ruzstd::encoding::{CompressionLevel, compress_to_vec};

use super::offer::{Offer, Origin, Receipt};
use super::{finishing, unpack};
use crate::model::{ErrorKind, Result, fuzz};
use crate::os::files::write;
use crate::workdir::{mark, remove};

/// A path goes up at most this often, and the folder lies deeper than that in the test's own.
const MOST_STEPS_UP: usize = 6;

/// A tar archive of one small file, compressed with xz.
const XZ: &str = "/Td6WFoAAATm1rRGAgAhAQwAAACPmEGc4Af/AFNdADecCto0vlZzlWo88uI5iR76vpg3jl2qYa2qtGvEfxwI+CL0OC0wNtFYj/LU\
                  Ihp+Df9Khum+3xAGCloKVE4ST0rkdAQCPi+keAdLr8jsezPUjm4AAADRlN7cMuoA/wABb4AQAAAAX44I27HEZ/sCAAAAAARZWg==";

/// Each line is an entry: `file PATH`, `link PATH TARGET`, or `hard PATH TARGET`.
const HONEST: &str = "file ./lib/a.so.1\nlink lib/a.so a.so.1\nfile llvm/bin/amdclang\n";
const HOSTILE: [&str; 7] = [
    "file a/../../victim\n",
    "file /victim\nlink top /\nfile top/victim\n",
    "link up ..\nfile up/victim\nfile up/new/deep\n",
    "link a ../victim\nfile a\nlink b ../new\nfile b\n",
    "link up ..\nhard a up/victim\nfile a\nhard b ../victim\n",
    "file llvm/bin/amdclang\nlink bin ..\nfile hip/lib/a\nlink lib ../new\n",
    "file bin/hipcc\nlink .gpubisect-receipt.json ../victim\n",
];

struct Entry {
    kind: tar::EntryType,
    path: String,
    target: String,
}

/// The entries of a description. An absolute path is made to start at `outside`, so that no fault could do harm.
fn entries_in(description: &str, outside: &Utf8Path) -> Vec<Entry> {
    let inside_the_test = |path: &str| match path.strip_prefix('/') {
        Some(below) => format!("{outside}/{below}"),
        None => path.to_string(),
    };
    let mut entries = Vec::new();
    let mut steps_up = 0;
    for line in description.lines() {
        let mut words = line.split(' ');
        let kind = match words.next() {
            Some("link") => tar::EntryType::Symlink,
            Some("hard") => tar::EntryType::Link,
            _ => tar::EntryType::Regular,
        };
        let path = inside_the_test(words.next().unwrap_or(""));
        let target = inside_the_test(words.next().unwrap_or(""));
        steps_up += line.matches("..").count();
        if steps_up <= MOST_STEPS_UP && path.len().max(target.len()) < 100 {
            entries.push(Entry { kind, path, target });
        }
    }
    entries
}

/// The names are put into the headers directly, since the library would refuse to write a hostile one.
fn tar_of(entries: &[Entry]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for Entry { kind, path, target } in entries {
        let contents = if kind.is_file() { "new" } else { "" };
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
        header.as_old_mut().linkname[..target.len()].copy_from_slice(target.as_bytes());
        header.set_entry_type(*kind);
        header.set_mode(0o755);
        header.set_mtime(1);
        header.set_size(contents.len() as u64);
        header.set_cksum();
        archive.append(&header, contents.as_bytes()).unwrap();
    }
    archive.into_inner().unwrap()
}

fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn deb_of(data: &[u8]) -> Vec<u8> {
    let mut archive = ar::Builder::new(Vec::new());
    for (name, contents) in [("debian-binary", &b"2.0\n"[..]), ("data.tar", data)] {
        let header = ar::Header::new(name.into(), contents.len() as u64);
        archive.append(&header, contents).unwrap();
    }
    archive.into_inner().unwrap()
}

fn rpm_of(entries: &[Entry]) -> Vec<u8> {
    let empty_header = [0x8e, 0xad, 0xe8, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0];
    let mut bytes = [&[0; 96][..], &empty_header, &empty_header].concat();
    let mut add = |mode: usize, links: usize, path: &str, contents: &str| {
        let fields = [
            1,
            mode,
            0,
            0,
            links,
            1,
            contents.len(),
            0,
            0,
            0,
            0,
            path.len() + 1,
            0,
        ];
        let fields = fields.map(|field| format!("{field:08x}")).concat();
        for part in [&format!("070701{fields}{path}\0"), contents] {
            bytes.extend(part.as_bytes());
            bytes.resize(bytes.len().next_multiple_of(4), 0);
        }
    };
    for Entry { kind, path, target } in entries {
        match kind {
            tar::EntryType::Symlink => add(0o120777, 1, path, target),
            tar::EntryType::Link => {
                add(0o100755, 2, path, "");
                add(0o100755, 2, target, "new");
            }
            _ => add(0o100755, 1, path, "new"),
        }
    }
    add(0, 1, "TRAILER!!!", "");
    bytes
}

type Unpacker = fn(&Utf8Path, &Utf8Path) -> Result<()>;

/// A folder to unpack in, with a file beside it that a hostile archive aims at.
struct Site {
    top: camino_tempfile::Utf8TempDir,
    outside: Utf8PathBuf,
}

impl Site {
    fn new() -> Self {
        let top = camino_tempfile::tempdir().unwrap();
        mark(top.path()).unwrap();
        let outside = top.path().join("d/".repeat(MOST_STEPS_UP) + "o");
        write(&outside.join("victim"), "old").unwrap();
        Self { top, outside }
    }

    /// Describes each file and each folder but the prefix.
    fn all_outside(&self) -> Vec<String> {
        let walk = walkdir::WalkDir::new(&self.top)
            .sort_by_file_name()
            .into_iter();
        let describe = |entry: walkdir::DirEntry| {
            let file = entry.path().symlink_metadata().unwrap();
            let identity = file
                .is_file()
                .then(|| (file.len(), file.nlink(), file.mtime()));
            format!("{:?} {:o} {identity:?}", entry.path(), file.mode())
        };
        walk.filter_entry(|entry| entry.path() != self.outside.join("prefix"))
            .map(|entry| describe(entry.unwrap()))
            .collect()
    }

    /// Unpacks and finishes an archive, checks that nothing changed outside, and says whether it was taken.
    fn takes(&self, unpack: Unpacker, archive: &[u8]) -> bool {
        let file = self.top.path().join("archive");
        let prefix = self.outside.join("prefix");
        write(&file, archive).unwrap();
        let before = self.all_outside();
        let unpacked = unpack(&file, &prefix);
        if unpacked.is_ok() {
            let origin = Origin::Debian {
                suite: "sid".into(),
            };
            let offer = Offer {
                version: "5.0.0".parse().unwrap(),
                origin,
            };
            // Any of these may refuse an odd layout.
            let _ = finishing::make_links_relative(&prefix);
            let _ = finishing::add_links(&prefix, &offer.version);
            let _ = Receipt {
                offer,
                libraries: Vec::new(),
            }
            .write(&prefix);
        }
        assert_eq!(self.all_outside(), before, "{}", archive.escape_ascii());
        remove(&prefix).unwrap();
        // Only an error of the input has the download thrown away and fetched again.
        unpacked
            .inspect_err(|error| assert_eq!(error.kind, ErrorKind::Input, "{error}"))
            .is_ok()
    }
}

#[test]
fn mutated_entries_write_nothing_outside_their_folder() {
    let site = Site::new();
    let descriptions = fuzz::mutated(&HOSTILE.concat()).collect_vec();
    for (round, mutated) in descriptions.iter().enumerate() {
        // An archive is given up at its first bad entry, so each round begins at another.
        let mutated = mutated.lines().skip(round % 20).join("\n");
        for description in HOSTILE.get(round).into_iter().chain([&mutated.as_str()]) {
            let entries = entries_in(description, &site.outside);
            site.takes(unpack::tarball, &gzipped(&tar_of(&entries)));
            site.takes(unpack::deb, &deb_of(&tar_of(&entries)));
            site.takes(unpack::rpm, &rpm_of(&entries));
        }
    }
}

#[test]
fn mutated_archives_are_unpacked_or_refused_as_damaged() {
    let site = Site::new();
    let entries = entries_in(HONEST, &site.outside);
    let tar = tar_of(&entries);
    let xz = base64::engine::general_purpose::STANDARD
        .decode(XZ)
        .unwrap();
    let zstd = compress_to_vec(&tar[..], CompressionLevel::Fastest);
    let archives: [(Unpacker, Vec<u8>); 5] = [
        (unpack::tarball, gzipped(&tar)),
        (unpack::deb, deb_of(&tar)),
        (unpack::deb, deb_of(&xz)),
        (unpack::deb, deb_of(&zstd)),
        (unpack::rpm, rpm_of(&entries)),
    ];
    for (unpack, archive) in archives {
        assert!(site.takes(unpack, &archive));
        for mutated in fuzz::mutated_bytes(&archive) {
            site.takes(unpack, &mutated);
        }
    }
}
