//! For the terminal. A result leads with the answer, then the evidence.

mod bisection;
mod changes;
mod current;
mod history;
mod reproducer;
mod results;
mod table;

pub use bisection::{Situation, bisection, bisections, findings};
pub use changes::{changes, diff, disassembly};
pub use current::current;
pub use history::{failures, history, trend};
pub use reproducer::{bundle, reduction};
pub use results::{attempt, outcomes, run, tally};
pub use table::table;

use crate::model::Error;

/// An error's message, details and hints, to follow the word "error".
pub fn error(error: &Error) -> String {
    let mut text = format!("{}\n", error.message);
    for line in &error.details {
        text += &format!("  {line}\n");
    }
    for hint in &error.hints {
        text += &format!("  hint: {hint}\n");
    }
    text
}
