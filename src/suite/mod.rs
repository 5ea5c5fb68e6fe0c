//! Suites and site settings: their text in, checked values out.

mod axes;
mod catalog;
mod cmake;
mod comparison;
mod components;
mod definition;
mod known;
#[cfg(test)]
mod mutation_tests;
mod parse;
mod quantities;
mod raw;
mod schema;
mod select;
mod settings;
mod shapes;
mod site;
mod slips;
mod targets;
#[cfg(test)]
mod tests;
mod values;
mod yaml;

pub use axes::{AxisKeys, DeclaredAxis};
pub use catalog::{Catalog, is_group};
pub use cmake::Cmake;
pub use components::{DeclaredComponents, is_url};
pub use definition::{Discover, Suite};
pub use parse::{includes, parse};
pub use quantities::{bytes, seconds, seconds_or_zero};
pub use schema::schema;
pub use select::{check_selection, meant, select};
pub use settings::{DeclaredSetting, DeclaredSettings};
pub use site::{ContainerEngine, Declared, Mirrors, NightlySettings, Site};
pub use values::{VariableName, valid_pattern};
pub use yaml::{File, MOST_BYTES};
