//! A bisection from its request to its findings.
//!
//! A [`Session`] is one sitting of a bisection: its record, its lock and its budget. A stage is one search,
//! whose candidates a [`Dimension`] turns into configurations. The [`Prober`] runs the probes that a stage
//! asks for in a [`Lab`], and the [`ledger`] alone says what each result is worth and whether an answer
//! stands. The [`first`] stage searches the [`Grid`] between the ends that the user named, and gives the
//! findings. The stages below those are in the module `why`.

mod budget;
mod checks;
mod dimension;
pub mod ends;
mod engine_lab;
#[cfg(test)]
pub mod fake;
mod findings;
pub mod first;
mod grid;
mod grouping;
mod idle;
mod kernels;
mod lab;
mod ledger;
mod machines;
pub mod manual;
mod notes;
mod orders;
mod prober;
mod progress;
mod rules;
mod session;
mod setup;
mod table;
mod track;

pub use budget::Budget;
pub use dimension::Dimension;
pub use grid::Grid;
pub use grouping::grouped;
pub use lab::{Lab, MadeBy};
pub use ledger::{Answers, Purpose, Question, Ruling, Sought, Stage, Standing};
pub use machines::unlike_machines_at;
pub use notes::why_untestable;
pub use prober::Prober;
pub use session::{Session, begin};
pub use table::rows_of_stage;
pub use track::{Place, Track};
