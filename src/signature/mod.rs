//! From how a process ended and what it printed, to an outcome, a kind and a signature.
//!
//! A *signature* is the one line that explains a failure, without what varies between its occurrences. A
//! rule in the [`table`] or in the suite names it where one matches. Otherwise [`telling`] picks a line.

mod hip;
mod judge;
mod masks;
mod table;
mod telling;
#[cfg(test)]
mod tests;

pub use judge::{Judged, Signatures, built_in_patterns, may_be_the_releases, without_gpu};
pub use masks::normalise;
pub use table::NO_GPU;
pub use telling::{alarming_lines, position_of};
