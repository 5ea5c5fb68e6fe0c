//! The kernels inside what a build made: executables, libraries, objects and offload bundles.

mod bundle;
mod file;
mod kernels;
mod names;
mod occupancy;
#[cfg(test)]
mod tests;

pub use bundle::MOST_BYTES;
pub use file::{each_code_object, kernels};
pub use kernels::{kernels_of, readable};
pub use names::short_name;
