//! An axis whose values are the commits of another repository, such as a library that the project
//! builds from a sibling folder.

use std::rc::Rc;

use camino::Utf8Path;

use super::kind::{AxisKind, Effect, Values};
use crate::model::{AxisCommit, Error, Result};
use crate::os::files::{expand_home, resolved};
use crate::project::Project;
use crate::suite::{DeclaredAxis, is_url};
use crate::vcs::{Repo, uncommitted_changes};

pub struct Repository {
    name: String,
    repo: Rc<Repo>,
    head: String,
}

impl Repository {
    /// `path` counts from the suite's folder.
    pub fn open(declared: &DeclaredAxis, path: &str, project: &Project) -> Result<Self> {
        let folder = &project.folder;
        let keys = &declared.keys;
        if !keys.modules.0.is_empty() || keys.image.is_some() || keys.engine.is_some() {
            return Err(declared
                .fault("is a repository, so it has no `modules`, `image` or `engine`")
                .hint("give those to an axis with `values:`"));
        }
        declared.check_keys(&["repository"])?;
        if is_url(path) {
            return Err(declared
                .fault("names its repository by an address")
                .hint("clone it, and give the clone's folder"));
        }
        let top = resolved(&folder.join(expand_home(Utf8Path::new(path))))?;
        if !top.is_dir() {
            return Err(declared
                .fault(format!("names {top}, which is not a folder"))
                .hint(format!("clone it there, or give a path from {folder}")));
        }
        let Some(repo) = Repo::discover(&top)?.filter(|repo| repo.root == top) else {
            return Err(declared
                .fault(format!(
                    "names {top}, which is not the top of a git repository"
                ))
                .hint("for files that are not in git, use `inputs:`"));
        };
        let Some(head) = repo.resolve("HEAD") else {
            return Err(declared.fault(format!("names {top}, which has no commit yet")));
        };
        Ok(Self {
            name: declared.name.clone(),
            repo: Rc::new(repo.with_annex_in(&project.work)?),
            head,
        })
    }
}

impl AxisKind for Repository {
    /// The working tree.
    fn usual(&self) -> Result<String> {
        let working_tree = AxisCommit {
            id: &self.head,
            dirty: !uncommitted_changes(&self.repo)?.is_empty(),
        };
        Ok(working_tree.to_string())
    }

    fn resolve(&self, word: &str) -> Result<String> {
        self.repo.resolve(word).ok_or_else(|| {
            let Self { name, repo, .. } = self;
            Error::input(format!("{word} is not a commit of {name} ({})", repo.root))
                .hint("run `git fetch` there, with --unshallow in a shallow clone")
        })
    }

    fn values(&self) -> Values<'_> {
        Values::Commits(&self.repo)
    }

    /// The commit enters a configuration through its checkout, which the module `tree` makes.
    fn effect(&self, _value: &str) -> Result<Effect> {
        Ok(Effect::default())
    }
}
