//! A sandbox runs a command inside a root or an image, by means of words that go in front of it.

use std::collections::BTreeSet;
use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};

use super::environment::{Environment, SEARCH_PATHS};
use crate::model::EnvChanges;
use crate::os::files::{children, name};
use crate::os::helper;
use crate::suite::ContainerEngine;

/// These folders come from the root or the image. Every other folder is the host's.
pub(super) const SYSTEM: [&str; 9] = [
    "usr", "etc", "opt", "bin", "sbin", "lib", "lib32", "lib64", "libx32",
];

/// The worker sets these after a command was wrapped, and they must reach it inside a container.
const LATE_VARIABLES: [&str; 5] = [
    "HIP_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES",
    "CUDA_VISIBLE_DEVICES",
    "LD_DEBUG",
    "LD_DEBUG_OUTPUT",
];

/// Variables whose names begin so are the user's settings for ROCm. A container must get them, as a root does.
const INHERITED: [&str; 10] = [
    "HSA_", "HIP_", "HIPCC_", "ROCR_", "AMD_", "GPU_", "OMP_", "ROCBLAS_", "MIOPEN_", "NCCL_",
];
/// AMD's images have ROCm in `/opt/rocm`, and not all of them say so.
const FIND_ROCM: &str = r#"if [ -d /opt/rocm ]; then export ROCM_PATH="${ROCM_PATH:-/opt/rocm}" PATH="$PATH:/opt/rocm/bin"; fi"#;
/// This script sets `options` to those that AMD's own commands give a container for a GPU. Under WSL the runtime
/// reaches the GPU through two libraries of the host's.
const GPU_OPTIONS: &str = r#"options=()
for device in /dev/kfd /dev/dri /dev/dxg; do [[ -e $device ]] && options+=(--device "$device"); done
[[ -e /dev/kfd || -e /dev/dxg ]] && options+=(--ipc=host --security-opt seccomp=unconfined)
for library in /usr/lib/wsl/lib/libdxcore.so /opt/rocm/lib/librocdxg.so; do
    [[ -e /dev/dxg && -e $library ]] && options+=(--volume "$library:/usr/lib/${library##*/}:ro")
done"#;
/// This script follows that one, and is given an engine and the rest of its command. It runs on the node where the
/// container will, since only that knows its devices and its groups.
///
/// SIGKILL ends an engine's client and not its container. So the container's input is a pipe that stays
/// open while the client lives, and the container ends itself when that closes.
const START_CONTAINER: &str = r#"engine=$1; shift
if [[ $engine == podman && $UID != 0 ]]; then
    options+=(--userns=keep-id --group-add keep-groups)
else
    for group in $(id -G); do options+=(--group-add "$group"); done
fi
exec "$engine" run --user "$UID:$(id -g)" "${options[@]}" "$@" < <(exec sleep infinity 2>/dev/null)"#;
/// Inside a container, this ends every process once the container's input closes.
const END_WITH_INPUT: &str =
    "exec 3<&0 </dev/null; (cat <&3; kill -KILL -1) >/dev/null 2>&1 & exec 3<&-";

#[derive(Clone, Debug)]
pub enum Sandbox {
    None,
    /// It holds bubblewrap's command line, as far as that is the same for every command.
    Root(Vec<String>),
    Image(ContainerEngine, String),
}

impl Sandbox {
    pub fn system_folders() -> Vec<Utf8PathBuf> {
        SYSTEM
            .iter()
            .map(|folder| Utf8Path::new("/").join(folder))
            .collect()
    }

    /// The sandbox of a root, inside which `PATH` is `path`.
    pub fn root(bwrap: &Utf8Path, root: &Utf8Path, path: &str) -> Self {
        let mut words = vec![bwrap.to_string()];
        // The root's /opt is mounted entry by entry, so that further mounts can be made in it.
        for folder in SYSTEM {
            let source = root.join(folder);
            if source.is_symlink() || (source.is_dir() && folder != "opt") {
                words.extend(mount("--ro-bind", &source, "/"));
            }
        }
        for source in children(Utf8Path::new("/")) {
            if !SYSTEM.contains(&name(&source)) && (source.is_symlink() || source.is_dir()) {
                words.extend(mount("--dev-bind-try", &source, "/"));
            }
        }
        for source in children(&root.join("opt")) {
            words.extend(mount("--ro-bind", &source, "/opt/"));
        }
        for file in [
            "/etc/passwd",
            "/etc/group",
            "/etc/hosts",
            "/etc/resolv.conf",
        ] {
            if root.join(&file[1..]).is_file() {
                add(&mut words, &["--ro-bind-try", file, file]);
            }
        }
        add(&mut words, &["--setenv", "PATH", path]);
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
        match self {
            Self::None => Vec::new(),
            Self::Root(fixed) => in_root(fixed, cwd, folders),
            Self::Image(
                engine @ (ContainerEngine::Apptainer | ContainerEngine::Singularity),
                image,
            ) => in_apptainer(engine.word(), image, cwd, folders),
            Self::Image(engine, image) => in_container(engine.word(), image, cwd, folders, env),
        }
    }
}

fn in_root(fixed: &[String], cwd: &Utf8Path, folders: &[&Utf8Path]) -> Vec<String> {
    let mut words = fixed.to_vec();
    // Of the host's folders that a user may write in, only /opt is hidden by the root's.
    for folder in folders.iter().filter(|folder| folder.starts_with("/opt")) {
        add(&mut words, &["--bind", folder.as_str(), folder.as_str()]);
    }
    add(&mut words, &["--chdir", cwd.as_str(), "--"]);
    words
}

/// Apptainer's `--rocm` is not given, since it would lay the host's ROCm over the image's.
fn in_apptainer(engine: &str, image: &str, cwd: &Utf8Path, folders: &[&Utf8Path]) -> Vec<String> {
    let mut words = Vec::new();
    add(
        &mut words,
        &[engine, "--silent", "exec", "--pwd", cwd.as_str()],
    );
    for folder in folders {
        add(&mut words, &["--bind", folder.as_str()]);
    }
    let script = format!(r#"{FIND_ROCM}; exec "$@""#);
    add(&mut words, &[image, "/bin/sh", "-c", &script, "sh"]);
    words
}

/// The words for Docker or Podman.
fn in_container(
    engine: &str,
    image: &str,
    cwd: &Utf8Path,
    folders: &[&Utf8Path],
    env: &EnvChanges,
) -> Vec<String> {
    let mut words = Vec::new();
    let start = format!("{GPU_OPTIONS}\n{START_CONTAINER}");
    add(&mut words, &["bash", "-c", &start, "container", engine]);
    add(&mut words, &["--rm", "--init", "--interactive"]);
    // An image's own entry point would be given our shell as its arguments.
    add(&mut words, &["--entrypoint", "/bin/sh"]);
    add(&mut words, &["--workdir", cwd.as_str()]);
    for folder in folders {
        add(&mut words, &["--volume", &format!("{folder}:{folder}")]);
    }
    for name in passed_variables(env) {
        add(&mut words, &["--env", &name]);
    }
    let script = format!(r#"{FIND_ROCM}; {END_WITH_INPUT}; exec "$@""#);
    add(&mut words, &[image, "-c", &script, "sh"]);
    words
}

fn add(words: &mut Vec<String>, more: &[&str]) {
    words.extend(more.iter().map(|word| word.to_string()));
}

/// The words that have bubblewrap show `source` under its own name in a folder. A link stays a link.
fn mount(option: &str, source: &Utf8Path, folder: &str) -> [String; 3] {
    let inside = format!("{folder}{}", name(source));
    match source.read_link_utf8() {
        Ok(target) => ["--symlink".into(), target.into_string(), inside],
        Err(_) => [option.into(), source.to_string(), inside],
    }
}

/// The names of the variables that are passed into a container.
fn passed_variables(env: &EnvChanges) -> BTreeSet<String> {
    let mut names: BTreeSet<String> = Environment::current().0.into_keys().collect();
    names.retain(|name| INHERITED.iter().any(|start| name.starts_with(start)));
    let set = env.iter().filter(|(_, value)| value.is_some());
    names.extend(set.map(|(name, _)| name.clone()));
    names.extend(LATE_VARIABLES.map(String::from));
    // The host's lists of folders mean nothing in the image.
    for list in SEARCH_PATHS.split_whitespace() {
        names.remove(list);
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::os::files::write;

    /// The options on a node that has only these files.
    fn options_with(files: &[&str]) -> String {
        let node = camino_tempfile::tempdir().unwrap();
        for file in files {
            write(&node.path().join(file), "").unwrap();
        }
        let script = GPU_OPTIONS.replace(" /", " ./") + "\necho ${options[*]}";
        let mut bash = Command::new("bash");
        let output = bash.args(["-c", &script]).current_dir(&node).output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    }

    #[test]
    fn a_container_gets_the_gpu_of_its_node_under_linux_and_under_wsl() {
        assert_eq!(options_with(&["opt/rocm/lib/librocdxg.so"]), "\n");
        assert_eq!(
            options_with(&["dev/kfd", "dev/dri"]),
            "--device ./dev/kfd --device ./dev/dri --ipc=host --security-opt seccomp=unconfined\n"
        );
        assert_eq!(
            options_with(&["dev/dxg", "usr/lib/wsl/lib/libdxcore.so"]),
            "--device ./dev/dxg --ipc=host --security-opt seccomp=unconfined \
             --volume ./usr/lib/wsl/lib/libdxcore.so:/usr/lib/libdxcore.so:ro\n"
        );
    }
}
