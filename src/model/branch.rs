//! Where a tested source stood on the followed branch. It is noted when a test runs, so that results can be
//! put in order without their repository.

use serde::{Deserialize, Serialize};

use super::words;

words! {
    OnBranch {
        /// It was the branch's newest commit.
        Tip = "tip",
        /// It was an earlier commit on the branch's line of first parents.
        Behind = "behind",
        /// It was another branch's commit, or was not tested as it is committed.
        Off = "off",
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct BranchPlace {
    pub on_branch: OnBranch,
    /// When the commit landed, in milliseconds since 1970. It is no earlier than its first parent's.
    pub landed: i64,
}
