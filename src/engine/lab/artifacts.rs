//! The GPU code that a test's build left behind.

use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use wildmatch::WildMatch;

use super::{Lab, Stand};
use crate::codeobj;
use crate::engine::cache::Tree;
use crate::model::{Kernel, Test, base_arch, digest};

impl Lab<'_> {
    /// The files that hold a test's GPU code.
    pub fn artifacts(&self, tree: &Tree, test: &Test) -> Vec<Utf8PathBuf> {
        let mut files = Vec::from_iter(self.kernel_key(test).map(|key| tree.output(&key)));
        let workplace = self.workplace(tree);
        for artifact in &test.recipe.artifacts {
            let glob = WildMatch::new(artifact.trim_start_matches("./"));
            let is_meant = |path: &Utf8PathBuf| {
                path.strip_prefix(&workplace).is_ok_and(|path| glob.matches(path.as_str()))
            };
            let walked = walkdir::WalkDir::new(&workplace)
                .into_iter()
                .flatten()
                .filter(|entry| entry.file_type().is_file());
            let mut found: Vec<Utf8PathBuf> = if artifact.contains(['*', '?']) {
                walked
                    .filter_map(|entry| crate::os::files::utf8(entry.into_path()).ok())
                    .filter(is_meant)
                    .collect()
            } else {
                Vec::new()
            };
            found.sort();
            files.extend(if found.is_empty() { vec![workplace.join(artifact)] } else { found });
        }
        files
    }

    pub(super) fn kernels_of(&mut self, stand: &Stand, tree: &Tree, test: &Test) -> Option<Arc<Vec<Kernel>>> {
        let own = self.kernel_key(test);
        if own.is_none() && test.recipe.artifacts.is_empty() {
            return None;
        }
        let key = digest(&(&tree.folder, &tree.wanted, own, &test.recipe.artifacts, &test.recipe.build));
        if !self.kernels.contains_key(&key) {
            let read = |file: &Utf8PathBuf| {
                read_artifact(file)
                    .and_then(|bytes| codeobj::kernels(&bytes))
                    .map_err(|why| format!("{}: {why}", file))
            };
            let all = self.artifacts(tree, test).iter().map(read).collect::<std::result::Result<Vec<_>, _>>();
            let mut kernels = all
                .inspect_err(|why| self.warn(format!("cannot read the kernels of {why}")))
                .unwrap_or_default()
                .concat();
            let is_ours = |kernel: &Kernel| base_arch(&kernel.arch) == base_arch(&stand.config.arch);
            if kernels.iter().any(is_ours) {
                kernels.retain(is_ours);
            }
            kernels.sort();
            kernels.dedup();
            self.kernels.insert(key.clone(), (!kernels.is_empty()).then(|| Arc::new(kernels)));
        }
        self.kernels[&key].clone()
    }
}

pub fn read_artifact(file: &Utf8Path) -> std::result::Result<Vec<u8>, String> {
    if file.metadata().map_err(|error| error.to_string())?.len() > codeobj::MOST_BYTES {
        return Err(format!("it is larger than {} GiB", codeobj::MOST_BYTES >> 30));
    }
    std::fs::read(file).map_err(|error| error.to_string())
}
