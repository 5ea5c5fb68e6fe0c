//! Roots and images wrap a command: the words that go in front of it.

use std::collections::BTreeSet;
use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};

use super::environment::{Environment, SEARCH_PATHS};
use crate::model::EnvChanges;
use crate::os::files::{children, name};
use crate::os::helper;
use crate::suite::ContainerEngine;

/// These come from the root or the image. Every other folder is the host's.
pub(super) const SYSTEM: [&str; 9] = [
    "usr", "etc", "opt", "bin", "sbin", "lib", "lib32", "lib64", "libx32",
];

/// Set by the worker once a command is wrapped, and needed inside.
const LATE_VARIABLES: [&str; 5] = [
    "HIP_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES",
    "CUDA_VISIBLE_DEVICES",
    "LD_DEBUG",
    "LD_DEBUG_OUTPUT",
];

/// The user's own settings for ROCm, which a container must get as a root does.
const INHERITED: [&str; 10] = [
    "HSA_", "HIP_", "HIPCC_", "ROCR_", "AMD_", "GPU_", "OMP_", "ROCBLAS_", "MIOPEN_", "NCCL_",
];
/// AMD's images have ROCm in `/opt/rocm`, and not all of them say so.
const FIND_ROCM: &str = r#"if [ -d /opt/rocm ]; then export ROCM_PATH="${ROCM_PATH:-/opt/rocm}" PATH="$PATH:/opt/rocm/bin"; fi"#;
/// SIGKILL ends an engine's client and not its container. So the container's input is a pipe that stays
/// open while the client lives, and the container ends itself when that closes.
const HOLD_INPUT: &str = r#"exec "$@" < <(exec sleep infinity 2>/dev/null)"#;
const END_WITH_INPUT: &str =
    "exec 3<&0 </dev/null; (cat <&3; kill -KILL -1) >/dev/null 2>&1 & exec 3<&-";

#[derive(Clone, Debug)]
pub enum Sandbox {
    None,
    Root(Vec<String>),
    Image(ContainerEngine, String),
}

fn text(path: &Utf8Path) -> String {
    path.to_string()
}

impl Sandbox {
    pub fn system_folders() -> Vec<Utf8PathBuf> {
        SYSTEM
            .iter()
            .map(|folder| Utf8Path::new("/").join(folder))
            .collect()
    }

    pub fn root(bwrap: &Utf8Path, root: &Utf8Path, path: &str) -> Self {
        let mut words = vec![text(bwrap)];
        let mut add = |more: &[&str]| words.extend(more.iter().map(|word| word.to_string()));
        let own = SYSTEM.iter().map(|folder| (root.join(folder), "--ro-bind"));
        let hosts = children(Utf8Path::new("/"))
            .into_iter()
            .filter(|path| !SYSTEM.contains(&name(path)));
        for (source, bind) in own.chain(hosts.map(|path| (path, "--dev-bind-try"))) {
            let inside = format!("/{}", name(&source));
            if let Ok(target) = source.read_link_utf8() {
                add(&["--symlink", &text(&target), &inside]);
            } else if source.is_dir() && name(&source) != "opt" {
                add(&[bind, &text(&source), &inside]);
            }
        }
        // The root's own /opt stays open to further mounts.
        for source in children(&root.join("opt")) {
            let inside = format!("/opt/{}", name(&source));
            match source.read_link_utf8() {
                Ok(target) => add(&["--symlink", &text(&target), &inside]),
                Err(_) => add(&["--ro-bind", &text(&source), &inside]),
            }
        }
        for file in [
            "/etc/passwd",
            "/etc/group",
            "/etc/hosts",
            "/etc/resolv.conf",
        ] {
            if root.join(&file[1..]).is_file() {
                add(&["--ro-bind-try", file, file]);
            }
        }
        add(&["--setenv", "PATH", path]);
        Self::Root(words)
    }

    /// What a tag points to at present, where the engine can say.
    pub fn image_id(&self) -> Option<String> {
        let Self::Image(engine @ (ContainerEngine::Docker | ContainerEngine::Podman), image) = self
        else {
            return None;
        };
        helper::ask(
            Command::new(engine.word()).args(["image", "inspect", "--format", "{{.Id}}", image]),
        )
        .ok()
    }

    /// The words that run a command in `cwd` in this sandbox, with `folders` in reach and
    /// the variables that `env` sets passed in.
    pub fn wrapper(&self, cwd: &Utf8Path, folders: &[&Utf8Path], env: &EnvChanges) -> Vec<String> {
        let mut words = Vec::new();
        let mut add = |more: &[&str]| words.extend(more.iter().map(|word| word.to_string()));
        match self {
            Self::None => {}
            Self::Root(fixed) => {
                add(&fixed.iter().map(String::as_str).collect::<Vec<_>>());
                for folder in folders.iter().filter(|folder| folder.starts_with("/opt")) {
                    add(&["--bind", &text(folder), &text(folder)]);
                }
                add(&["--chdir", &text(cwd), "--"]);
            }
            // Not `--rocm`, which would lay the host's ROCm over the image's.
            Self::Image(
                engine @ (ContainerEngine::Apptainer | ContainerEngine::Singularity),
                image,
            ) => {
                add(&[engine.word(), "--silent", "exec", "--pwd", &text(cwd)]);
                folders
                    .iter()
                    .for_each(|folder| add(&["--bind", &text(folder)]));
                add(&[
                    image,
                    "/bin/sh",
                    "-c",
                    &format!("{FIND_ROCM}; exec \"$@\""),
                    "sh",
                ]);
            }
            Self::Image(engine, image) => {
                let user = format!(
                    "{}:{}",
                    rustix::process::getuid().as_raw(),
                    rustix::process::getgid().as_raw()
                );
                add(&["bash", "-c", HOLD_INPUT, "container"]);
                add(&[
                    engine.word(),
                    "run",
                    "--rm",
                    "--init",
                    "--interactive",
                    "--user",
                    &user,
                    "--workdir",
                    &text(cwd),
                ]);
                for device in ["/dev/kfd", "/dev/dri"]
                    .into_iter()
                    .filter(|device| Utf8Path::new(device).exists())
                {
                    add(&["--device", device]);
                }
                if *engine == ContainerEngine::Podman && !rustix::process::getuid().is_root() {
                    add(&["--userns=keep-id", "--group-add", "keep-groups"]);
                } else {
                    rustix::process::getgroups()
                        .into_iter()
                        .flatten()
                        .for_each(|group| add(&["--group-add", &group.as_raw().to_string()]));
                }
                folders
                    .iter()
                    .for_each(|folder| add(&["--volume", &format!("{0}:{0}", text(folder))]));
                let inherited = Environment::current()
                    .0
                    .into_keys()
                    .filter(|name| INHERITED.iter().any(|start| name.starts_with(start)));
                let set = env
                    .iter()
                    .filter(|(_, value)| value.is_some())
                    .map(|(name, _)| name.as_str());
                let passed: BTreeSet<String> = set
                    .chain(LATE_VARIABLES)
                    .map(String::from)
                    .chain(inherited)
                    .collect();
                // The host's lists of folders mean nothing in the image.
                passed
                    .iter()
                    .filter(|name| !SEARCH_PATHS.split_whitespace().any(|list| list == *name))
                    .for_each(|name| add(&["--env", name]));
                add(&[
                    image,
                    "/bin/sh",
                    "-c",
                    &format!("{FIND_ROCM}; {END_WITH_INPUT}; exec \"$@\""),
                    "sh",
                ]);
            }
        }
        words
    }
}
