//! HIP's NVIDIA platform: an install's headers, compiled by this machine's `nvcc`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use camino::Utf8Path;

use super::active::Active;
use super::environment::Environment;
use super::fingerprint;
use super::sandbox::Sandbox;
use crate::model::{Error, OrUnfit, Result, digest};
use crate::os::files::find_program;
use crate::workdir::publish;

const HIPCC: &str = include_str!("../../kernels/support/hipcc-nvidia.sh");
const COMPAT: &str = include_str!("../../kernels/support/cuda_compat.h");

/// Lays out a small prefix under `cache`, with the headers of the install of this name and a `hipcc` that
/// calls `nvcc`, and activates that.
pub fn activate(install: &Active, name: &str, cache: &Utf8Path) -> Result<Active> {
    let headers = install.files.join("include/hip");
    if !headers.join("nvidia_detail").is_dir() {
        let message = format!("ROCm {name} has no headers for HIP's NVIDIA platform");
        return Err(Error::unfit(message).detail(format!("missing: {headers}/nvidia_detail")));
    }
    let nvcc = find_program("nvcc").ok_or_else(|| {
        Error::unfit("nvcc is not on PATH").hint("an sm_ arch needs the CUDA toolkit")
    })?;
    let real_nvcc = nvcc.canonicalize_utf8().or_unfit("read", &nvcc)?;
    let toolkit = real_nvcc.ancestors().nth(2).map(fingerprint::of_prefix);
    let fingerprint = digest(&(&install.fingerprint, toolkit, HIPCC, COMPAT))[..12].to_string();
    let prefix = cache.join(&fingerprint);
    publish(&prefix, |draft| {
        lay_out(draft, &headers).or_unfit("create", &prefix)
    })?;
    let mut programs = vec![prefix.join("bin")];
    programs.extend(nvcc.parent().map(Utf8Path::to_path_buf));
    let mut env = Environment::current();
    env.scrub(&[]);
    env.prepend("PATH", programs);
    env.set("HIP_PLATFORM", "nvidia");
    env.set("ROCM_PATH", &prefix);
    env.set("HIP_PATH", &prefix);
    Ok(Active {
        fingerprint,
        hipcc: prefix.join("bin/hipcc").into_string(),
        files: prefix.clone(),
        prefix,
        env: env.changes(),
        sandbox: Sandbox::None,
        homes: vec![headers],
        origins: None,
    })
}

fn lay_out(prefix: &Utf8Path, headers: &Utf8Path) -> std::io::Result<()> {
    for folder in ["bin", "include"] {
        fs::create_dir_all(prefix.join(folder))?;
    }
    // Only HIP's headers are linked, since a root's `include` has another C library's beside them.
    symlink(headers, prefix.join("include/hip"))?;
    fs::write(prefix.join("include/cuda_compat.h"), COMPAT)?;
    fs::write(prefix.join("bin/hipcc"), HIPCC)?;
    fs::set_permissions(prefix.join("bin/hipcc"), fs::Permissions::from_mode(0o755))
}
