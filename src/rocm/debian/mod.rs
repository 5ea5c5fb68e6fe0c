//! Debian's ROCm releases, each unpacked by mmdebstrap into a root of its own.

mod archive;
mod libraries;
mod root;

pub use archive::{Archive, Suites};
pub use libraries::package_of;
pub use root::{has_packages, is_fetched};

/// A version in one of these series means Debian's builds unless another source is asked for.
pub const SERIES: [[u64; 2]; 4] = [[5, 2], [5, 7], [6, 4], [7, 2]];
