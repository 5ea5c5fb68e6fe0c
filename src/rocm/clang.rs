//! Where an install's clang is, and what lies around it. The compiler shim needs that to stand in for it.

use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};

use super::active::Active;
use super::sandbox::Sandbox;
use crate::os::files::{children, name};
use crate::os::helper;

/// An image's files cannot be read from outside, so this runs in it. It prints clang's path, then the
/// entries of its folder and of the one above, and last ccache's name if that is there. The shim needs bash.
const SURVEY: &str = r#"command -v bash >/dev/null || exit
for folder in /usr/lib/llvm-* /usr/lib64/rocm/llvm "$ROCM_PATH/lib/llvm" "$ROCM_PATH/llvm"; do
    [ -x "$folder/bin/clang++" ] && llvm=$folder
done
[ "$llvm" ] || exit
printf '%s\n' "$llvm/bin/clang++" "$llvm"/* "$llvm"/bin/*
if command -v ccache >/dev/null; then echo ccache; fi"#;

/// An install's clang. Its paths are as commands see them, which in a root or an image is not as we do.
pub struct Clang {
    /// The folder that holds `bin/clang++`.
    pub llvm: Utf8PathBuf,
    /// The entries of that folder and of its `bin`.
    pub entries: Vec<Utf8PathBuf>,
    /// Whether ccache can be run beside it.
    pub has_ccache: bool,
}

fn llvm_of(clang: &str) -> Option<Utf8PathBuf> {
    Some(Utf8Path::new(clang).parent()?.parent()?.into())
}

impl Clang {
    pub fn of(install: &Active) -> Option<Self> {
        if matches!(install.sandbox, Sandbox::Image(..)) {
            return Self::in_image(install);
        }
        let llvm = llvm_of(&install.tool("clang++")?)?;
        let mut entries = Vec::new();
        for folder in [llvm.clone(), llvm.join("bin")] {
            let here = install
                .files
                .join(folder.strip_prefix(&install.prefix).ok()?);
            entries.extend(children(&here).iter().map(|path| folder.join(name(path))));
        }
        Some(Self {
            llvm,
            entries,
            has_ccache: install.can_run("ccache"),
        })
    }

    fn in_image(install: &Active) -> Option<Self> {
        let wrapper = install
            .sandbox
            .wrapper(Utf8Path::new("/"), &[], &install.env);
        let mut command = Command::new(&wrapper[0]);
        command.args(&wrapper[1..]).args(["/bin/sh", "-c", SURVEY]);
        helper::change_env(&mut command, &install.env);
        let printed = helper::ask(&mut command).ok()?;
        let mut lines = printed.lines();
        let llvm = llvm_of(lines.next()?)?;
        let entries = lines
            .map(Utf8PathBuf::from)
            .filter(|path| path.starts_with(&llvm))
            .collect();
        Some(Self {
            llvm,
            entries,
            has_ccache: printed.ends_with("\nccache\n"),
        })
    }
}
