//! Git. History is read with libgit2. Files are checked out by `git` itself, which also knows partial
//! clones, sparse patterns and filters.
//!
//! The user's repository is only read. Whatever git must write goes into a *private repository*, which
//! borrows the user's objects. Each checkout has one. A further one, the *annex*, keeps what was fetched.

mod branch;
mod checkout;
mod components;
pub mod diff;
mod git;
mod history;
mod lfs;
mod private;
mod repo;
mod revert;
mod rewriters;
mod working_tree;

pub use branch::Branch;
pub use checkout::{Gaps, Place, apply_patch, check_out};
pub use components::{
    ChangeLine, ReleaseTag, change_line, clone_partially, commits_touching, export,
    files_mentioning, release_tags, text_at,
};
pub use git::GIT_VARIABLES;
pub use history::{History, commits_changing};
pub use repo::Repo;
pub use revert::{OpenRevision, overwritten_by_revert, revert};
pub use rewriters::rewriters_of;
pub use working_tree::uncommitted_changes;
