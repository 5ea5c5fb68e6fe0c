//! Shows the ROCm of a root, which shares `/usr` with the system, as a prefix in `/opt/rocm`.
//!
//! Many builds name `/opt/rocm`, or pass `-isystem $(hipconfig --path)/include`. With `/usr` for that path, the
//! C++ library no longer finds the C library's `math.h`.

use camino::{Utf8Path, Utf8PathBuf};

use super::active::Active;
use super::layout;
use super::names::library_in;
use super::sandbox::Sandbox;
use crate::model::{Result, digest};
use crate::os::files::{children, name, write_program};
use crate::workdir::publish;

const PREFIX: &str = "/opt/rocm";
const HIPCONFIG: &str = "#!/bin/sh\nHIP_PATH=/opt/rocm exec /usr/bin/hipconfig \"$@\"\n";

/// Adds the prefix to a root's sandbox, and a `hipconfig` that names it. That script is kept below `shelf`.
pub fn show(active: &mut Active, shelf: &Utf8Path) -> Result<()> {
    let Sandbox::Root(words) = &mut active.sandbox else {
        return Ok(());
    };
    let has_opt_rocm = active
        .files
        .with_file_name("opt/rocm")
        .symlink_metadata()
        .is_ok();
    if !layout::is_debian(&active.files) || has_opt_rocm {
        return Ok(());
    }
    let mut linked = ["bin", "lib", "share", ".info"]
        .map(Utf8PathBuf::from)
        .to_vec();
    for entry in children(&active.files.join("include")) {
        let entry = name(&entry);
        if matches!(entry, "hip" | "hsa" | "thrust") || library_in(entry).is_some() {
            linked.push(Utf8Path::new("include").join(entry));
        }
    }
    for path in linked {
        words.extend([
            "--symlink".into(),
            format!("/usr/{path}"),
            format!("{PREFIX}/{path}"),
        ]);
    }
    let programs = shelf.join(format!("hipconfig-{}", digest(&HIPCONFIG)));
    publish(&programs, |draft| {
        write_program(&draft.join("hipconfig"), HIPCONFIG)
    })?;
    if let Some(setting) = words.iter().rposition(|word| word == "PATH") {
        words[setting + 1].insert_str(0, &format!("{programs}:"));
    }
    Ok(())
}
