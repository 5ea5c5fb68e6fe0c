//! Which systems' binaries run on this machine, by its C and C++ libraries.

use std::process::Command;

use camino::Utf8Path;

use crate::os::files::name;
use crate::os::helper;

/// What a system offers its programs, or what the programs that were built on it may need.
#[derive(Clone, Copy)]
pub struct Libraries {
    /// The N of glibc 2.N.
    pub glibc: u32,
    /// The N of `GLIBCXX_3.4.N`, which is also that of `libstdc++.so.6.0.N`.
    pub glibcxx: u32,
}

impl Libraries {
    /// A version that cannot be learnt counts as the newest. The loader is asked after unpacking in any case.
    pub fn of_this_machine() -> Self {
        let last_number = |text: &str| text.trim().rsplit('.').next()?.parse().ok();
        let glibc = helper::ask(Command::new("getconf").arg("GNU_LIBC_VERSION"));
        let folders = ["/usr/lib64", "/usr/lib/x86_64-linux-gnu", "/usr/lib"];
        let glibcxx = folders.into_iter().find_map(|folder| {
            let library = Utf8Path::new(folder).join("libstdc++.so.6");
            last_number(name(&library.canonicalize_utf8().ok()?))
        });
        Self {
            glibc: glibc
                .ok()
                .and_then(|text| last_number(&text))
                .unwrap_or(u32::MAX),
            glibcxx: glibcxx.unwrap_or(u32::MAX),
        }
    }

    pub fn satisfy(self, needed: Self) -> bool {
        self.glibc >= needed.glibc && self.glibcxx >= needed.glibcxx
    }
}
