//! Git LFS commits a small *pointer* in place of a large file. Where its filter is switched off, as
//! by `git lfs install --skip-smudge`, a checkout has the pointers while the user has the files.

use std::fs::{self, File};
use std::io;

use camino::Utf8Path;

use super::private::common_folder;
use super::repo::Repo;
use crate::model::{OrUnfit, Result};
use crate::os::sha256::sha256;

const FIRST_LINE: &str = "version https://git-lfs.github.com/spec/v1";
const LARGEST_POINTER: u64 = 1024;

struct Pointer {
    sha256: String,
    size: u64,
}

impl Pointer {
    /// `None` if the file is no pointer.
    fn read(file: &Utf8Path) -> Option<Self> {
        let metadata = file.symlink_metadata().ok()?;
        if !metadata.is_file() || metadata.len() > LARGEST_POINTER {
            return None;
        }
        let text = fs::read_to_string(file).ok()?;
        let fields = text.strip_prefix(FIRST_LINE)?;
        let field = |name: &str| fields.lines().find_map(|line| line.strip_prefix(name));
        let sha256 = field("oid sha256:")?;
        let is_hash = sha256.len() == 64 && sha256.bytes().all(|digit| digit.is_ascii_hexdigit());
        is_hash.then_some(Self {
            sha256: sha256.into(),
            size: field("size ")?.parse().ok()?,
        })
    }

    fn points_to(&self, file: &Utf8Path) -> bool {
        file.metadata().is_ok_and(|file| file.len() == self.size)
            && File::open(file)
                .and_then(sha256)
                .is_ok_and(|hash| hash == self.sha256)
    }
}

/// Replaces a checkout's pointers with the files that the user has fetched. Gives the pointers that stay, unless the
/// user works with pointers too, in which case the project evidently needs no such file.
pub fn fill_pointers(repo: &Repo, checkout: &Utf8Path) -> Result<Vec<String>> {
    let listing = repo
        .git_in(checkout)
        .run(&["ls-files", "-z", "--", ":(attr:filter=lfs)"])?;
    let fetched = common_folder(&repo.objects)?.join("lfs/objects");
    let mut uses_the_files = false;
    let mut left = Vec::new();
    for path in listing.split_terminator('\0') {
        let ours = checkout.join(path);
        let Some(pointer) = Pointer::read(&ours) else {
            continue;
        };
        let hash = &pointer.sha256;
        let stored = fetched.join(&hash[..2]).join(&hash[2..4]).join(hash);
        let theirs = repo.root.join(path);
        if let Some(file) = [&stored, &theirs]
            .into_iter()
            .find(|file| pointer.points_to(file))
        {
            // Writing into the pointer's own file keeps the mode that git gave it.
            File::open(file)
                .and_then(|mut file| io::copy(&mut file, &mut File::create(&ours)?))
                .or_unfit("write", &ours)?;
            uses_the_files = true;
        } else if Pointer::read(&theirs).is_none() {
            uses_the_files |= theirs.exists();
            left.push(path.to_string());
        }
    }
    Ok(if uses_the_files { left } else { Vec::new() })
}
