//! Questions put to the database. `store` finds the attempts, and `compare` judges them.

mod axes;
mod bisections;
mod current;
mod failures;
mod history;
mod words;

pub use axes::stored_values;
pub use bisections::{bisection, failing};
pub use current::{
    RECENT_DAYS, RecentHistory, current, days_before, latest_time, recent, recent_history, support,
};
pub use failures::{failures, with_logs};
pub use history::{history, latest};
pub use words::{releases, side, tests_meant};
