//! `run`: the same tests in every configuration that was asked for.

use std::collections::HashSet;

use super::lab::{Order, Want};
use super::revisions::commit_of;
use super::{Config, Lab};
use crate::model::{Action, Attempt, Error, NONE, Result, Selection, Test, is_placeholder};
use crate::rocm::GETTING_ONE;
use crate::suite::{check_selection, select};

/// The words of `--rocm`, `--commit`, `--arch` and `--variant`.
#[derive(Clone, Default)]
pub struct Matrix {
    pub rocm: Option<String>,
    pub commits: Vec<String>,
    pub archs: Vec<String>,
    pub variants: Vec<String>,
}

impl Lab<'_> {
    /// Refuses work that is all kernels, when there is no ROCm to compile them.
    pub fn check_has_rocm(&self, install: Option<&str>, selection: &Selection) -> Result<()> {
        if install.is_some() {
            return Ok(());
        }
        let tests = select(self.project.suite.tests.clone(), selection);
        if !tests.is_empty() && tests.iter().all(|test| matches!(test.recipe.action, Action::Kernel(_))) {
            return Err(Error::unfit("these tests need a ROCm install, and none was found").hint(GETTING_ONE));
        }
        Ok(())
    }

    pub fn configs(&mut self, matrix: &Matrix) -> Result<Vec<Config>> {
        let installs: Vec<Option<String>> = match matrix.rocm.as_deref() {
            None => vec![self.installs.usual().map(|install| install.name.clone())],
            Some(NONE) => vec![None],
            Some(list) => {
                self.installs.several(list)?.into_iter().map(|install| Some(install.name.clone())).collect()
            }
        };
        let resolve = |revision: &String| commit_of(self.source.repo.as_ref(), revision).map(Some);
        let mut commits = matrix.commits.iter().map(resolve).collect::<Result<Vec<_>>>()?;
        commits.resize(commits.len().max(1), None);
        let mut variants = Vec::new();
        for name in &matrix.variants {
            match name.as_str() {
                NONE => variants.push(None),
                "all" => variants.extend(
                    [None]
                        .into_iter()
                        .chain(self.project.suite.variants.iter().map(|variant| Some(variant.name.clone()))),
                ),
                _ => variants.push(Some(self.project.suite.variant(name)?.name.clone())),
            }
        }
        variants.resize(variants.len().max(1), None);
        let mut archs = matrix.archs.clone();
        if archs.is_empty() {
            archs = self.queue_archs();
        }
        if archs.is_empty() {
            archs.push(self.usual_arch(installs.last().and_then(Option::as_deref))?);
        }
        let mut configs = Vec::new();
        for (arch, variant) in
            archs.iter().flat_map(|arch| variants.iter().map(move |variant| (arch, variant)))
        {
            for (commit, install) in
                commits.iter().flat_map(|commit| installs.iter().map(move |install| (commit, install)))
            {
                configs.push(Config {
                    install: install.clone(),
                    runtime: None,
                    commit: commit.clone(),
                    arch: arch.clone(),
                    variant: variant.clone(),
                });
            }
        }
        let mut seen = HashSet::new();
        configs.retain(|config| seen.insert(config.clone()));
        Ok(configs)
    }

    pub fn sweep(&mut self, configs: &[Config], selection: &Selection, repeats: u32) -> Result<Vec<Attempt>> {
        if self.project.suite.discover.is_empty() {
            check_selection(&self.project.suite.tests, selection)?;
        } else if !selection.names.is_empty() {
            self.check_discovered(configs, selection)?;
        }
        self.check_has_rocm(configs.iter().find_map(|config| config.install.as_deref()), selection)?;
        if configs.iter().any(|config| config.commit.is_none()) {
            self.note_uncommitted_work()?;
        }
        let attempts = self.execute(orders(configs, selection, repeats))?;
        self.trim_cache()?;
        if attempts.is_empty() {
            return Err(Error::input("no test is selected").hint("`gpubisect check --build` lists them"));
        }
        Ok(attempts)
    }

    /// Every test that any of the configurations has, after building them.
    pub fn discover(&mut self, configs: &[Config]) -> Result<Vec<Test>> {
        let mut seen = HashSet::new();
        let lists = self.list(orders(configs, &Selection::default(), 1))?;
        Ok(lists.into_iter().flatten().filter(|test| seen.insert(test.name.clone())).collect())
    }

    /// Where a listing failed, a name cannot be called wrong.
    pub fn check_discovered(&mut self, configs: &[Config], selection: &Selection) -> Result<Vec<Test>> {
        let tests = self.discover(configs)?;
        if tests.iter().all(|test| !is_placeholder(&test.name)) && !tests.is_empty() {
            check_selection(&tests, selection)?;
        }
        Ok(tests)
    }
}

fn orders(configs: &[Config], selection: &Selection, repeats: u32) -> Vec<Order> {
    configs
        .iter()
        .map(|config| Order { config: config.clone(), want: Want::Selected(selection.clone(), repeats) })
        .collect()
}
