//! Stops the work when the disk is full. What failed for lack of room says nothing of any commit, so
//! it is neither cached nor recorded, and `resume` does it again.

use std::cell::RefCell;

use super::order::Evaluation;
use crate::model::{Error, Outcome, Result};
use crate::tree::BuildStep;
use crate::workdir::{complaint_of_no_room, lack_of_room, no_room};
use crate::workspace::Workspace;

/// The first lack of room that was met. Its error is held back until the jobs that are under way
/// have been collected.
#[derive(Default)]
pub struct Room(RefCell<Option<Error>>);

impl Room {
    fn run_out(&self, workspace: &Workspace, what: &str, why: &str) {
        self.0
            .borrow_mut()
            .get_or_insert_with(|| no_room(&workspace.home.work, what, why));
    }

    /// Whether a step had the room that it needed. If not, the next [`Self::check`] fails.
    ///
    /// Both the log and the disk are looked at. A compiler removes what it could not finish, so the
    /// disk need not be full after a failure. A script may ignore a failed write, so a step may
    /// succeed on a full disk.
    pub fn sufficed_for_step(&self, workspace: &Workspace, what: &str, step: &BuildStep) -> bool {
        let complaint = match step.outcome {
            Outcome::Built => None,
            _ => complaint_of_no_room(&step.log),
        };
        let Some(why) = complaint
            .map(String::from)
            .or_else(|| lack_of_room(&workspace.home.work))
        else {
            return true;
        };
        self.run_out(workspace, what, &why);
        false
    }

    /// Leaves out the results that a lack of room may explain.
    ///
    /// A test may also fill a disk other than the work folder's. That stops only a hunt, in which the
    /// test's commit would otherwise count as untestable.
    pub fn keep_sound(&self, workspace: &Workspace, evaluations: &mut Vec<Evaluation>) {
        let may_be_spoiled = |evaluation: &Evaluation| {
            !matches!(evaluation.attempt.outcome, Outcome::Pass | Outcome::Built)
        };
        let Some(first) = evaluations
            .iter()
            .find(|evaluation| may_be_spoiled(evaluation))
        else {
            return;
        };
        if let Some(why) = lack_of_room(&workspace.home.work) {
            self.run_out(workspace, &first.attempt.test, &why);
            evaluations.retain(|evaluation| !may_be_spoiled(evaluation));
        } else if workspace.run.is_bisection() {
            evaluations.retain(|Evaluation { attempt, .. }| {
                match attempt.log.as_deref().and_then(complaint_of_no_room) {
                    Some(why) if attempt.outcome == Outcome::Error => {
                        self.run_out(workspace, &attempt.test, why);
                        false
                    }
                    _ => true,
                }
            });
        }
    }

    /// Gives the error, once, if anything has run out of room.
    pub fn check(&self) -> Result<()> {
        self.0.take().map_or(Ok(()), Err)
    }
}
