//! HIP's NVIDIA platform: an install's headers, compiled by this machine's `nvcc`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use camino::Utf8Path;

use super::environment::Environment;
use super::wrap::Sandbox;
use super::{Active, fingerprint};
use crate::model::{Error, OrUnfit, Result, digest};
use crate::os::files::find_program;
use crate::workdir::publish;

const HIPCC: &str = include_str!("../../kernels/support/hipcc-nvidia.sh");
const COMPAT: &str = include_str!("../../kernels/support/cuda_compat.h");

impl Active {
    /// Lays out a small prefix under `cache`, with these headers and a `hipcc` that calls `nvcc`.
    pub fn for_nvidia(&self, name: &str, cache: &Utf8Path) -> Result<Self> {
        let headers = self.files.join("include/hip");
        if !headers.join("nvidia_detail").is_dir() {
            return Err(Error::unfit(format!(
                "ROCm {name} has no headers for HIP's NVIDIA platform"
            ))
            .detail(format!("missing: {}/nvidia_detail", headers)));
        }
        let missing =
            || Error::unfit("nvcc is not on PATH").hint("an sm_ arch needs the CUDA toolkit");
        let nvcc = find_program("nvcc").ok_or_else(missing)?;
        let toolkit = nvcc
            .canonicalize_utf8()
            .or_unfit("read", &nvcc)?
            .ancestors()
            .nth(2)
            .map(fingerprint::of_prefix);
        let fingerprint = digest(&(&self.fingerprint, toolkit, HIPCC, COMPAT))[..12].to_string();
        let prefix = cache.join(&fingerprint);
        publish(&prefix, |draft| {
            lay_out(draft, &headers).or_unfit("create", &prefix)
        })?;
        let mut env = Environment::current();
        env.scrub(&[]);
        env.prepend(
            "PATH",
            [Some(prefix.join("bin")), nvcc.parent().map(Into::into)]
                .into_iter()
                .flatten()
                .collect(),
        );
        env.set("HIP_PLATFORM", "nvidia");
        env.set("ROCM_PATH", &prefix);
        env.set("HIP_PATH", &prefix);
        let hipcc = prefix.join("bin/hipcc").to_string();
        Ok(Self {
            fingerprint,
            hipcc,
            files: prefix.clone(),
            prefix,
            env: env.changes(),
            sandbox: Sandbox::None,
            homes: Vec::new(),
            origins: None,
        })
    }
}

fn lay_out(prefix: &Utf8Path, headers: &Utf8Path) -> std::io::Result<()> {
    for folder in ["bin", "include"] {
        fs::create_dir_all(prefix.join(folder))?;
    }
    // Only HIP's headers: a root's own `include` has another C library's beside them.
    symlink(headers, prefix.join("include/hip"))?;
    fs::write(prefix.join("include/cuda_compat.h"), COMPAT)?;
    fs::write(prefix.join("bin/hipcc"), HIPCC)?;
    fs::set_permissions(prefix.join("bin/hipcc"), fs::Permissions::from_mode(0o755))
}
