//! Slurm's own commands. Jobs are known by their names, which are ours, and are written down
//! before they are submitted; so a job is found again even if we died before we learnt its id.

use std::collections::HashMap;
use std::process::Stdio;

use crate::model::{Error, Result};
use crate::os::helper;

pub struct Queued {
    pub id: String,
    pub state: String,
    pub reason: String,
}

impl Queued {
    /// Slurm has many states of a live job, and adds more, so only those of an ended one are listed.
    pub fn is_over(&self) -> bool {
        let ended = [
            "COMPLETED",
            "CANCELLED",
            "FAILED",
            "TIMEOUT",
            "NODE_FAIL",
            "PREEMPTED",
            "BOOT_FAIL",
            "DEADLINE",
            "OUT_OF_MEMORY",
            "REVOKED",
            "LAUNCH_FAILED",
        ];
        ended.contains(&self.state.as_str())
    }

    /// Slurm accepts a request that is above a limit, and lets it pend for ever.
    pub fn can_never_start(&self) -> bool {
        let reasons = [
            "PartitionTimeLimit",
            "PartitionNodeLimit",
            "PartitionConfig",
            "PartitionInactive",
            "BadConstraints",
            "PerJob",
            "Invalid",
            "NotAllowed",
            "NeverSatisfied",
            "QOSMin",
        ];
        self.state == "PENDING" && reasons.iter().any(|reason| self.reason.contains(reason))
    }
}

pub fn call(program: &str, arguments: &[String]) -> Result<String> {
    let mut command = helper::held_back(program);
    // The user's defaults for squeue would hide jobs from us.
    for (name, _) in
        std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("SQUEUE_"))
    {
        command.env_remove(name);
    }
    let ran = helper::hand_over(
        command
            .args(arguments)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped()),
        "",
    );
    let is_missing = ran
        .as_ref()
        .is_ok_and(|output| output.status.code() == Some(127));
    let hint = is_missing.then(|| "--executor slurm needs Slurm's commands on PATH".to_string());
    let printed =
        helper::printed(program, ran).map_err(|error| hint.into_iter().fold(error, Error::hint))?;
    Ok(String::from_utf8_lossy(&printed).into_owned())
}

/// This user's jobs by name, lately finished ones included, in one call.
pub fn poll() -> Result<HashMap<String, Queued>> {
    let listing = call(
        "squeue",
        &[
            "--noheader",
            "--me",
            "--all",
            "--states=all",
            "--format=%i|%T|%j|%r",
        ]
        .map(String::from),
    )?;
    let job = |line: &str| {
        let mut fields = line.trim().splitn(4, '|').map(String::from);
        let (id, state, name, reason) = (
            fields.next()?,
            fields.next()?,
            fields.next()?,
            fields.next()?,
        );
        Some((name, Queued { id, state, reason }))
    };
    Ok(listing.lines().filter_map(job).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_job_that_has_ended_is_over() {
        let is_over = |state: &str| {
            Queued {
                id: "1".into(),
                state: state.into(),
                reason: String::new(),
            }
            .is_over()
        };
        let live = [
            "STOPPED",
            "SIGNALING",
            "RESIZING",
            "RESV_DEL_HOLD",
            "REQUEUE_HOLD",
            "EXPEDITING",
            "RUNNING",
        ];
        assert!(!live.into_iter().any(is_over));
        assert!(is_over("OUT_OF_MEMORY"));
    }
}
