//! Decides what each result is worth, and whether an answer stands. Nothing else can blame.
//!
//! The [`Ledger`] admits attempts to a [`Stage`] as trials, each with its trust and the build that it
//! ran in. [`ruling`] puts a search's answer to the experiments of `search::confirm`, and gives the
//! [`Ruling`] without which no finding or cause can name a culprit.

mod book;
mod relevance;
mod ruling;
mod stage;
mod trials;

pub use book::Ledger;
pub use ruling::{Answers, Case, Purpose, Question, Ruling, Standing, advance};
pub use stage::{Sought, Stage};
pub use trials::Dropped;
