//! Other tools' output: their lists of tests, their consoles and their result files.

mod benchmark;
pub mod c_source;
mod catch2;
mod console;
mod ctest;
mod ctest_listing;
pub mod declarations;
mod facts;
mod file;
pub mod frameworks;
mod gtest;
mod julia;
pub mod launch_log;
mod lines;
mod listing;
mod lit;
pub mod passes;
pub mod probe;
mod pytest;
mod recognise;
mod record;
pub mod summaries;
#[cfg(test)]
mod tests;
mod totals;
mod xml;

pub use facts::Facts;
pub use file::read;
pub use lines::each_line;
pub use record::Record;
pub use totals::Reading;
