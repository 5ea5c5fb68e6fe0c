//! What an install says of who built it, and from which commits.

use camino::Utf8Path;
use itertools::Itertools;
use serde_json::Value;

use super::published::Receipt;
use super::{Active, layout};
use crate::model::text::{pattern, short};
use crate::os::files::{children, name, read_json};

const MANIFEST: &str = "share/therock/therock_manifest.json";
const CLANG_FOLDERS: [&str; 2] = ["llvm/lib/clang", "lib/llvm/lib/clang"];

impl Active {
    /// The commits that its files name, in whichever repositories they are. Some are abbreviated.
    pub fn pinned_commits(&self) -> Vec<String> {
        let manifest: Value = read_json(&self.files.join(MANIFEST)).unwrap_or_default();
        let submodules = manifest["submodules"].as_array().into_iter().flatten();
        let pinned =
            submodules.filter_map(|submodule| submodule["pin_sha"].as_str().map(String::from));
        let header = std::fs::read_to_string(self.files.join("include/hip/hip_version.h"))
            .unwrap_or_default();
        let stated = pattern(r#"HIP_VERSION_GITHASH\s+"([0-9a-f]{7,40})""#).captures(&header);
        pinned
            .chain(stated.map(|found| found[1].to_string()))
            .collect()
    }

    /// One line: who built it, and its versions of HIP and clang. `None` if its files say none of that.
    pub fn provenance(&self) -> Option<String> {
        let maker = if layout::is_debian(&self.files) {
            Some("Debian's build")
        } else if self.files.join(MANIFEST).exists() {
            Some("TheRock's build")
        } else {
            Receipt::of(&self.files).map(|_| "AMD's build")
        };
        let hip = layout::hip_version(&self.files).map(|version| format!("HIP {version}"));
        let debian = super::activate::debian_llvms(&self.files).map(|llvm| llvm.join("lib/clang"));
        let folders = CLANG_FOLDERS
            .iter()
            .map(|folder| Utf8Path::new(folder).to_path_buf())
            .chain(debian);
        let clang = folders
            .filter_map(|folder| children(&self.files.join(folder)).pop())
            .next();
        let clang = clang.map(|folder| format!("clang {}", name(&folder)));
        let commits = self
            .pinned_commits()
            .into_iter()
            .map(|commit| format!("commit {}", short(&commit)));
        let line = maker
            .map(String::from)
            .into_iter()
            .chain(hip)
            .chain(clang)
            .chain(commits)
            .join(", ");
        (!line.is_empty()).then_some(line)
    }
}
