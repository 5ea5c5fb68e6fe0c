pub use crate::toolchain::shim::{Link, Recording, Unit};
