//! The ways in which a stage can end without a cause.

use crate::model::{Cause, Error, ErrorKind};

#[derive(Debug)]
pub enum Stop {
    OutOfBudget,
    /// The budget ran out once the stage had found this cause, and before it had the details. The descent adds the
    /// cause to the finding, and passes on a plain `OutOfBudget`.
    OutOfBudgetAfter(Box<Cause>),
    /// The stage cannot be done, and those above it stand. This says why, and what would allow it.
    Impossible(String),
    Failed(Error),
}

pub type Staged<T> = Result<T, Stop>;

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// Makes an error end only the stage in which it happened. An interruption still ends the sitting.
pub fn impossible(error: Error) -> Stop {
    if error.kind == ErrorKind::Interrupted {
        Stop::Failed(error)
    } else {
        Stop::Impossible(error.with_cure())
    }
}
