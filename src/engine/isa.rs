//! A kernel's machine code as text, by the install's own disassembler.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use super::lab::{Order, Role, Want, read_artifact};
use super::sweep::Matrix;
use super::{Config, Lab, query};
use crate::codeobj;
use crate::exec::{Launch, run_one};
use crate::model::text::pattern;
use crate::model::{Context, Error, OrUnfit, Outcome, Result, Selection, base_arch};
use crate::store::{Filter, Logs};
use crate::suite::select;

/// Addresses, encodings and the offsets of branches, all of which move when anything does.
static POSITION: LazyLock<Regex> = LazyLock::new(|| pattern(r"\s*//.*$"));
static BRANCH: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(s_c?branch\w*) \d+$"));

fn without_addresses(listing: &str) -> String {
    let instructions = listing.lines().filter(|line| line.starts_with(['\t', ' ']));
    let plain = instructions
        .map(|line| BRANCH.replace(POSITION.replace(line, "").trim(), "$1 <target>").into_owned() + "\n");
    plain.filter(|line| !line.starts_with("s_code_end") && !line.starts_with("...")).collect()
}

impl Lab<'_> {
    /// What to build for one side of a comparison: that of `run:N`, a release, or a commit.
    pub fn config_of_side(&mut self, word: &str, filter: &Filter) -> Result<Config> {
        let mut matrix = Matrix {
            rocm: filter.rocm.clone(),
            commits: Vec::from_iter(filter.commit.clone()),
            archs: filter.archs.clone(),
            variants: filter.variants.clone(),
        };
        let install = word.trim_start_matches("rocm:");
        if word.starts_with("run:") {
            let attempts = self.store.attempts(&query::side(&self.store, word, filter)?, Logs::Without)?;
            let none = || Error::input(format!("there are no results for {word}"));
            let Context { rocm, commit, arch, variant, .. } =
                Context::clone(&attempts.first().ok_or_else(none)?.context);
            let [commits, archs, variants] = [commit, arch, variant].map(Vec::from_iter);
            matrix = Matrix { rocm, commits, archs, variants };
        } else if install != word || self.source.repo.is_none() || !self.installs.matching(install).is_empty()
        {
            matrix.rocm = Some(install.to_string());
        } else {
            matrix.commits = vec![word.trim_start_matches("git:").to_string()];
        }
        Ok(self.configs(&matrix)?.remove(0))
    }

    /// The disassembly of each kernel that `glob` names in the selected tests, by its name.
    pub fn disassemble(
        &mut self,
        config: &Config,
        selection: &Selection,
        glob: &str,
    ) -> Result<BTreeMap<String, String>> {
        let tests = select(self.discover(std::slice::from_ref(config))?, selection);
        let named = tests.iter().map(|test| (test.name.clone(), 1)).collect();
        if let Some(step) = self
            .build(Order { config: config.clone(), want: Want::Named(named) })?
            .into_iter()
            .find(|step| step.outcome == Outcome::BuildFail)
        {
            self.warn(format!(
                "on {config}, a test does not build: {}",
                step.failure.map(|failure| failure.signature).unwrap_or_default()
            ));
        }
        let stand = self.stand(config)?;
        let tool = stand
            .builder
            .as_ref()
            .and_then(|active| active.tool("llvm-objdump"))
            .unwrap_or("llvm-objdump".into());
        let scratch = camino_tempfile::tempdir_in(&self.home.work).or_unfit("write in", &self.home.work)?;
        let mut found = BTreeMap::new();
        for file in tests
            .iter()
            .flat_map(|test| self.artifacts(&self.tree(&stand, Some(test)), test))
            .filter(|file| file.exists())
        {
            let mut take = |image: &[u8]| {
                let kernels = codeobj::kernels_of(image)?.into_iter();
                for kernel in kernels.filter(|kernel| {
                    kernel.is_named(glob) && base_arch(&kernel.arch) == base_arch(&config.arch)
                }) {
                    found.insert(kernel.name, (kernel.symbol, image.to_vec()));
                }
                Ok(())
            };
            read_artifact(&file)
                .and_then(|bytes| codeobj::each_code_object(&bytes, &mut take))
                .map_err(|why| Error::unreadable(&file, why))?;
        }
        let disassemble = |(name, (symbol, image)): (String, (String, Vec<u8>))| {
            std::fs::write(scratch.path().join("code"), image).or_unfit("write in", scratch.path())?;
            let launch = Launch {
                script: r#"exec "$1" --disassemble-symbols="$2" --mcpu="$3" code >listing"#.into(),
                arguments: vec![tool.clone(), symbol, base_arch(&config.arch).into()],
                ..self.launch(&stand, Role::Build, None, (scratch.path(), scratch.path().into()))
            };
            let report = run_one(&launch)?;
            if !report.succeeded() {
                return Err(Error::unfit(format!("{tool} failed on {config}")).detail(report.log));
            }
            Ok((
                name,
                without_addresses(
                    &std::fs::read_to_string(scratch.path().join("listing"))
                        .or_unfit("read in", scratch.path())?,
                ),
            ))
        };
        found.into_iter().map(disassemble).collect()
    }
}
