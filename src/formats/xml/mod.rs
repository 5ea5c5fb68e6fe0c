//! Reports in XML, as a stream. The outermost element decides the dialect.

mod catch2;
mod ctest;
mod dialect;
mod junit;
mod producer;
mod stream;

pub use stream::{ROOTS, read};
