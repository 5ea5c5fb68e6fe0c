//! A repository of our own that looks like one of the user's.
//!
//! It borrows their objects, includes their settings, and has a copy of their refs. So `git describe`
//! and filters work in it, while a tag, a stash, a setting or a fetch stays in it. A push is refused.

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};

use crate::model::{OrUnfit, Result};
use crate::os::files::{create_folder, read_if_there, utf8, write, write_program};
use crate::workdir::{remove, replace};

/// These say how to read the history and the files.
const COPIED_FILES: [&str; 4] = ["shallow", "info/grafts", "info/attributes", "info/exclude"];

/// The settings stop a push to a remote's `url`. This stops one to its `pushurl`.
const PRE_PUSH: &str = "#!/bin/sh\necho 'a checkout of gpubisect does not push' >&2\nexit 1\n";

/// The folder that has a repository's objects, refs and settings, which its linked worktrees share.
pub fn common_folder(repository: &git2::Repository) -> Result<Utf8PathBuf> {
    let folder = utf8(repository.commondir())?;
    folder.canonicalize_utf8().or_unfit("read", &folder)
}

/// A value as git's settings spell it.
fn quoted(text: &str) -> String {
    let escaped = text
        .replace('\\', r"\\")
        .replace('"', "\\\"")
        .replace('\n', r"\n");
    format!("\"{escaped}\"")
}

pub struct PrivateRepository<'a> {
    /// The user's repository.
    pub original: &'a git2::Repository,
    pub folder: &'a Utf8Path,
}

impl PrivateRepository<'_> {
    /// Makes it a repository without files or refs, for fetching into.
    pub fn make_bare(&self) -> Result<()> {
        self.lay_out(&[], "\tbare = true\n")?;
        write(&self.folder.join("HEAD"), "ref: refs/heads/none\n")
    }

    /// Makes it the repository of the checkout in `files`, at `commit`. What an earlier build did to
    /// it is undone, and only its index and its objects stay.
    pub fn make_for_checkout(
        &self,
        files: &Utf8Path,
        commit: &str,
        annex: Option<&Utf8Path>,
        sparse_patterns: Option<&str>,
    ) -> Result<()> {
        // With this file, git would take it for a linked worktree of the repository that it names.
        remove(&self.folder.join("commondir"))?;
        remove(&self.folder.join("refs"))?;
        let core = format!(
            "\tbare = false\n\tworktree = {}\n\thooksPath = {}\n\tsparseCheckout = {}\n",
            quoted(files.as_str()),
            quoted(self.folder.join("hooks").as_str()),
            sparse_patterns.is_some(),
        );
        let annexed = annex.map(|annex| annex.join("objects"));
        self.lay_out(annexed.as_slice(), &core)?;
        if let Some(patterns) = sparse_patterns {
            write(&self.folder.join("info/sparse-checkout"), patterns)?;
        }
        write_program(&self.folder.join("hooks/pre-push"), PRE_PUSH)?;
        write(&self.folder.join("packed-refs"), self.packed_refs(annex)?)?;
        write(&self.folder.join("HEAD"), format!("{commit}\n"))?;
        remove(&files.join(".git"))?;
        write(&files.join(".git"), format!("gitdir: {}\n", self.folder))
    }

    /// Writes what every private repository has. `core` has further lines for that section of the settings.
    fn lay_out(&self, more_objects: &[Utf8PathBuf], core: &str) -> Result<()> {
        let theirs = common_folder(self.original)?;
        create_folder(&self.folder.join("refs"))?;
        // libgit2 never finds a pack if this folder was missing when it first looked.
        create_folder(&self.folder.join("objects/pack"))?;
        let borrowed: String = [theirs.join("objects")]
            .iter()
            .chain(more_objects)
            .map(|folder| format!("{folder}\n"))
            .collect();
        write(&self.folder.join("objects/info/alternates"), borrowed)?;
        write(&self.folder.join("config"), self.settings(&theirs, core))?;
        self.copy_files()
    }

    /// Brings the copies of the user's files up to date, such as where their clone's history ends.
    pub fn copy_files(&self) -> Result<()> {
        let theirs = common_folder(self.original)?;
        for name in COPIED_FILES {
            let copy = self.folder.join(name);
            match read_if_there(&theirs.join(name))? {
                Some(contents) => replace(&copy, |draft| write(draft, contents))?,
                None => remove(&copy)?,
            }
        }
        Ok(())
    }

    /// The user's settings are included and not copied, since they may hold credentials. Ours come
    /// later, and so win.
    fn settings(&self, theirs: &Utf8Path, core: &str) -> String {
        let mut text = format!(
            "[include]\n\tpath = {}\n\
             [core]\n\trepositoryformatversion = 0\n\tfsmonitor = false\n{core}\
             [gc]\n\tauto = 0\n\
             [maintenance]\n\tauto = false\n\
             [url \"/dev/null/a checkout of gpubisect does not push/\"]\n\tpushInsteadOf = \"\"\n",
            quoted(theirs.join("config").as_str())
        );
        // Git does not look for this in an included file.
        let settings = self.original.config();
        if let Ok(remote) = settings.and_then(|all| all.get_string("extensions.partialClone")) {
            text += &format!("[extensions]\n\tpartialClone = {}\n", quoted(&remote));
        }
        text
    }

    /// The user's refs, and those of the annex that the user lacks, such as tags that were fetched.
    fn packed_refs(&self, annex: Option<&Utf8Path>) -> Result<Vec<u8>> {
        let mut refs = BTreeMap::new();
        if let Some(annex) = annex {
            git2::Repository::open_bare(annex)
                .and_then(|annex| add_refs(&annex, &mut refs))
                .or_unfit("read the refs of", annex)?;
        }
        let theirs = common_folder(self.original)?;
        add_refs(self.original, &mut refs).or_unfit("read the refs of", &theirs)?;
        let line = |(name, id): (Vec<u8>, git2::Oid)| {
            [id.to_string().as_bytes(), b" ", &name, b"\n"].concat()
        };
        Ok(refs.into_iter().flat_map(line).collect())
    }
}

/// Adds a repository's branches, tags and the like, by their names. Its stash is no part of its history.
fn add_refs(
    repository: &git2::Repository,
    refs: &mut BTreeMap<Vec<u8>, git2::Oid>,
) -> std::result::Result<(), git2::Error> {
    for reference in repository.references()? {
        let reference = reference?;
        let name = reference.name_bytes();
        if let Some(id) = reference.resolve().ok().and_then(|direct| direct.target())
            && name != b"refs/stash"
        {
            refs.insert(name.to_vec(), id);
        }
    }
    Ok(())
}
