//! Reports in XML, as a stream. The outermost element decides the dialect.

mod catch2;
mod ctest;
mod dialect;
mod junit;
mod stream;
mod writer;

pub use stream::{ROOTS, read};
