//! From how a process ended and what it printed, to an outcome, a kind and a signature.
//!
//! A *signature* is the one line that explains a failure, without what varies between its occurrences. The
//! [`recogniser`] names it where a rule matches. Otherwise [`telling`] picks a line.

mod builds;
mod hip;
mod judge;
mod masks;
mod recogniser;
mod table;
mod telling;
#[cfg(test)]
mod tests;

pub use judge::{Judged, PAST_BUILD_TIMEOUT, Signatures, may_be_the_releases, without_gpu};
pub use masks::normalise;
pub use recogniser::built_in_patterns;
pub use table::NO_GPU;
pub use telling::{alarming_lines, position_of};
