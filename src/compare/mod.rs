//! Judgements over attempts: what is flaky, what changed, and which failures belong together.
//!
//! Three words recur. A *target* is all of a configuration but its release and its commits: the arch,
//! the variant, the declared axes that are not repositories, and whether it is emulated. A *series* is
//! a target on one install. A *cell* is the attempts of one test that ought to agree.

pub mod branches;
mod cell;
pub mod current;
pub mod diff;
pub mod gate;
pub mod groups;
pub mod history;
pub mod known;
pub mod machines;
mod metric_news;
pub mod night;
pub mod now;
pub mod outputs;
mod place;
pub mod recency;
pub mod run;
pub mod steadiness;
pub mod support;
pub mod trends;

pub use cell::{Cell, Standing, group_by, latest};
pub use place::{AxisOrders, Place, Target, target};
