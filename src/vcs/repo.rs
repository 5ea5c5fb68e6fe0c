//! A repository of the user's, together with its annex.

use std::collections::{BTreeMap, HashSet};

use camino::{Utf8Path, Utf8PathBuf};
use git2::{ObjectType, Oid, TreeWalkMode, TreeWalkResult};
use itertools::Itertools;

use super::git::Git;
use super::private::{PrivateRepository, common_folder};
use crate::model::{Error, OrUnfit, Result, digest};
use crate::os::files::utf8;
use crate::workdir::{Shelf, WorkFolder, publish};

pub struct Repo {
    /// The working tree, or the repository itself if it is bare.
    pub root: Utf8PathBuf,
    pub(super) objects: git2::Repository,
    /// The work folder that holds its annex. Without one, nothing can be fetched.
    work: Option<WorkFolder>,
}

fn cannot_open(folder: &Utf8Path, error: &git2::Error) -> Error {
    let refused = Error::input(format!(
        "cannot open the repository of {folder}: {}",
        error.message()
    ));
    let message = error.message().to_lowercase();
    if message.contains("refstorage") {
        refused.hint("reftable is not supported: run `git refs migrate --ref-format=files`")
    } else if message.contains("object") && message.contains("format") {
        refused.hint(
            "SHA-256 is not supported: `git fast-export --all` into a repository \
             made with --object-format=sha1",
        )
    } else {
        refused
    }
}

impl Repo {
    /// The repository that holds a folder, if any does.
    pub fn discover(folder: &Utf8Path) -> Result<Option<Self>> {
        let objects = match git2::Repository::discover(folder) {
            Ok(objects) => objects,
            Err(error) if error.code() == git2::ErrorCode::NotFound => return Ok(None),
            Err(error) => return Err(cannot_open(folder, &error)),
        };
        let root = utf8(objects.workdir().unwrap_or(objects.path()))?;
        Ok(Some(Self {
            root: root.canonicalize_utf8().or_unfit("read", &root)?,
            objects,
            work: None,
        }))
    }

    /// The repository whose top is this very folder.
    pub fn open(folder: &Utf8Path) -> Result<Self> {
        let refused = || Error::input(format!("{folder} is not a git repository"));
        let root = folder.canonicalize_utf8().map_err(|_| refused())?;
        Ok(Self {
            objects: git2::Repository::open(&root).map_err(|_| refused())?,
            root,
            work: None,
        })
    }

    /// Gives it an annex in a work folder, so that it can fetch, and sees what was fetched before.
    pub fn with_annex_in(mut self, work: &WorkFolder) -> Result<Self> {
        self.work = Some(work.clone());
        // In a partial clone, any command of git may fetch.
        if self.is_partial() || self.existing_annex().is_some() {
            self.annex()?;
        }
        Ok(self)
    }

    pub(super) fn is_partial(&self) -> bool {
        let names = r"^(remote\..*\.promisor|extensions\.partialclone)$";
        self.objects.config().is_ok_and(|settings| {
            settings
                .entries(Some(names))
                .is_ok_and(|mut found| found.next().is_some())
        })
    }

    fn place_of_annex(&self) -> Result<Utf8PathBuf> {
        let Some(work) = &self.work else {
            return Err(Error::unfit(format!(
                "cannot fetch or revert in {} without a work folder",
                self.root
            )));
        };
        let name = format!("annex-{}", digest(&common_folder(&self.objects)?));
        Ok(work.shelf(Shelf::Repositories).join(name))
    }

    pub(super) fn existing_annex(&self) -> Option<Utf8PathBuf> {
        self.place_of_annex().ok().filter(|annex| annex.exists())
    }

    /// The folder of its annex, which is made if need be.
    pub(super) fn annex(&self) -> Result<Utf8PathBuf> {
        let annex = self.place_of_annex()?;
        self.work.iter().try_for_each(WorkFolder::claim)?;
        publish(&annex, |draft| self.private_in(draft).make_bare())?;
        self.objects
            .odb()
            .and_then(|objects| objects.add_disk_alternate(annex.join("objects").as_str()))
            .or_unfit("read", &annex)?;
        Ok(annex)
    }

    pub(super) fn private_in<'a>(&'a self, folder: &'a Utf8Path) -> PrivateRepository<'a> {
        PrivateRepository {
            original: &self.objects,
            folder,
        }
    }

    /// Git in this repository's working tree, or in a checkout of it. It sees the annex's objects, and
    /// whatever a partial clone makes it fetch goes there.
    pub(super) fn git_in(&self, folder: &Utf8Path) -> Git {
        match self.existing_annex() {
            Some(annex) => {
                Git::in_folder(folder).variable("GIT_OBJECT_DIRECTORY", &annex.join("objects"))
            }
            None => Git::in_folder(folder),
        }
    }

    /// Runs a command of git that only reads, and gives what it printed.
    pub(super) fn git(&self, arguments: &[&str]) -> Result<String> {
        self.git_in(&self.root).run(arguments)
    }

    /// Whether git ignores a folder of the working tree.
    pub fn ignores(&self, path: &Utf8Path) -> bool {
        path != self.root && self.objects.is_path_ignored(path.join("")).unwrap_or(false)
    }

    /// The full id of the commit that a revision names.
    pub fn resolve(&self, revision: &str) -> Option<String> {
        let object = self.objects.revparse_single(revision).ok()?;
        Some(object.peel_to_commit().ok()?.id().to_string())
    }

    pub fn subject(&self, commit: &str) -> Option<String> {
        let commit = self.objects.find_commit(Oid::from_str(commit).ok()?).ok()?;
        Some(String::from_utf8_lossy(commit.summary_bytes()?).into_owned())
    }

    /// When a commit landed, in seconds since 1970.
    pub fn commit_time(&self, commit: &str) -> Option<i64> {
        let commit = self.objects.find_commit(Oid::from_str(commit).ok()?).ok()?;
        Some(commit.time().seconds())
    }

    /// Whether `ancestor` is `commit`, or comes before it.
    pub fn contains(&self, commit: &str, ancestor: &str) -> bool {
        let descends = || {
            self.objects
                .graph_descendant_of(Oid::from_str(commit)?, Oid::from_str(ancestor)?)
        };
        commit == ancestor || descends().unwrap_or(false)
    }

    /// Whether a commit has a file of the working tree, with other contents.
    pub fn differs_at(&self, commit: &str, file: &Utf8Path) -> bool {
        let Ok(inside) = file.strip_prefix(&self.root) else {
            return false;
        };
        let stored = self.objects.revparse_single(&format!("{commit}:{inside}"));
        stored.is_ok_and(|stored| Oid::hash_file(ObjectType::Blob, file).ok() != Some(stored.id()))
    }

    /// The text that a file of the working tree has at a commit, if it is there.
    pub fn text_at(&self, commit: &str, file: &Utf8Path) -> Option<String> {
        let inside = file.strip_prefix(&self.root).ok()?;
        let stored = self.objects.revparse_single(&format!("{commit}:{inside}"));
        String::from_utf8(stored.ok()?.as_blob()?.content().to_vec()).ok()
    }

    /// Whether HEAD has this path, or the submodule that holds it.
    pub fn tracks(&self, path: &Utf8Path) -> bool {
        let Ok(tree) = self.objects.head().and_then(|head| head.peel_to_tree()) else {
            return false;
        };
        let is_submodule = |above: &Utf8Path| {
            tree.get_path(above.as_std_path())
                .is_ok_and(|entry| entry.kind() == Some(ObjectType::Commit))
        };
        tree.get_path(path.as_std_path()).is_ok() || path.ancestors().any(is_submodule)
    }

    /// The files that git ignores in a folder of the working tree, apart from those in folders that it
    /// ignores whole. Their paths are from the top.
    pub fn ignored_files(&self, folder: &Utf8Path) -> Result<Vec<Utf8PathBuf>> {
        let listing = self.git(&[
            "--literal-pathspecs",
            "ls-files",
            "-z",
            "--others",
            "--ignored",
            "--exclude-standard",
            "--directory",
            "--",
            folder.as_str(),
        ])?;
        let files = listing
            .split_terminator('\0')
            .filter(|path| !path.ends_with('/'));
        Ok(files.map(Utf8PathBuf::from).collect())
    }

    /// The patterns of a sparse checkout, which a private checkout follows.
    pub fn sparse_patterns(&self) -> Option<String> {
        let patterns = self.objects.path().join("info/sparse-checkout");
        let patterns = std::fs::read_to_string(patterns).ok()?;
        let setting = self.git(&["config", "--bool", "core.sparseCheckout"]);
        (setting.ok()?.trim() == "true").then_some(patterns)
    }

    /// The commit of each submodule at a commit, by its path.
    pub fn submodules(&self, commit: &str) -> Result<BTreeMap<String, String>> {
        let mut links = BTreeMap::new();
        let visit = |folder: &str, entry: &git2::TreeEntry| {
            if entry.kind() == Some(ObjectType::Commit) {
                let path = format!("{folder}{}", String::from_utf8_lossy(entry.name_bytes()));
                links.insert(path, entry.id().to_string());
            }
            TreeWalkResult::Ok
        };
        let walk = || {
            let tree = self.objects.find_commit(Oid::from_str(commit)?)?.tree()?;
            if tree.get_name(".gitmodules").is_some() {
                tree.walk(TreeWalkMode::PreOrder, visit)
            } else {
                Ok(())
            }
        };
        walk().or_unfit("read the submodules of", &self.root)?;
        Ok(links)
    }

    /// The submodules that differ between two commits, each with its commit at either.
    pub fn moved_submodules(&self, old: &str, new: &str) -> Result<BTreeMap<String, [String; 2]>> {
        let mut earlier = self.submodules(old)?;
        let mut moved = BTreeMap::new();
        for (path, after) in self.submodules(new)? {
            if let Some(before) = earlier.remove(&path)
                && before != after
            {
                moved.insert(path, [before, after]);
            }
        }
        Ok(moved)
    }

    /// The user's own clone of a submodule. If their working tree lacks it, git may still keep it in `.git/modules`,
    /// under the name that the `.gitmodules` in `checkout` gives it.
    pub fn submodule(&self, checkout: &Utf8Path, path: &str) -> Option<Self> {
        let kept = || {
            let arguments = [
                "config",
                "-z",
                "--file",
                ".gitmodules",
                "--get-regexp",
                r"\.path$",
            ];
            let listing = Git::in_folder(checkout).run(&arguments).ok()?;
            let mut entries = listing
                .split('\0')
                .filter_map(|entry| entry.split_once('\n'));
            let (key, _) = entries.find(|(_, value)| *value == path)?;
            let name = key.strip_prefix("submodule.")?.strip_suffix(".path")?;
            let modules = common_folder(&self.objects).ok()?.join("modules");
            Self::open(&modules.join(name)).ok()
        };
        let module = Self::open(&self.root.join(path)).ok().or_else(kept)?;
        match &self.work {
            Some(work) => module.with_annex_in(work).ok(),
            None => Some(module),
        }
    }

    /// Splits `REMOTE/BRANCH`. Any other name is that of a branch of `origin`.
    pub(super) fn remote_and_branch<'n>(&self, name: &'n str) -> (&'n str, &'n str) {
        match name.split_once('/') {
            Some((remote, branch)) if self.objects.find_remote(remote).is_ok() => (remote, branch),
            _ => ("origin", name),
        }
    }

    /// Fetches `REMOTE/BRANCH`, or a branch of `origin`, into the annex, and gives its tip.
    pub fn fetch(&self, branch: &str) -> Result<String> {
        let (remote, branch) = self.remote_and_branch(branch);
        let kept_as = format!("refs/remotes/{remote}/{branch}");
        self.fetch_into_annex(remote, &format!("+refs/heads/{branch}:{kept_as}"))?;
        let tip = Git::in_folder(&self.root)
            .variable("GIT_DIR", &self.annex()?)
            .run(&["rev-parse", "--verify", &kept_as])?;
        Ok(tip.trim().to_string())
    }

    /// Fetches a commit from `origin` into the annex, unless it is here.
    pub fn obtain(&self, commit: &str) -> Result<()> {
        if self.resolve(commit).is_some() {
            return Ok(());
        }
        self.fetch_into_annex("origin", &format!("+{commit}:refs/fetched/{commit}"))
    }

    fn fetch_into_annex(&self, remote: &str, refspec: &str) -> Result<()> {
        let annex = self.annex()?;
        self.private_in(&annex).copy_files()?;
        // Git runs in the user's folder, since a remote's address may be a path from there.
        let in_annex = || Git::in_folder(&self.root).variable("GIT_DIR", &annex);
        let mut fetch = in_annex();
        // The user may have settings, such as a key for ssh, that hold only below some folder.
        let seen_from_annex: HashSet<String> =
            global_settings_files(in_annex())?.into_iter().collect();
        for file in global_settings_files(Git::in_folder(&self.root))? {
            if !seen_from_annex.contains(&file) {
                fetch = fetch.setting(&format!("include.path={file}"));
            }
        }
        let options = [
            "fetch",
            "--quiet",
            "--no-write-fetch-head",
            "--no-recurse-submodules",
            "--refmap=",
        ];
        fetch
            .run(&[&options[..], &["--", remote, refspec]].concat())
            .map(drop)
    }
}

/// The files from which git reads the user's settings for all repositories, in the order of reading.
fn global_settings_files(git: Git) -> Result<Vec<String>> {
    let listing = git.run(&[
        "config",
        "-z",
        "--list",
        "--name-only",
        "--show-scope",
        "--show-origin",
    ])?;
    let files = listing
        .split('\0')
        .tuples()
        .filter(|(scope, _, _)| *scope == "global")
        .filter_map(|(_, origin, _)| origin.strip_prefix("file:"));
    Ok(files.unique().map(String::from).collect())
}
