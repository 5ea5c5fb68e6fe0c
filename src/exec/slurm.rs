//! Slurm, through `sbatch`, `squeue` and `scancel`.

use std::collections::HashMap;
use std::env;
use std::process::Stdio;

use itertools::Itertools;

use super::scheduler::{
    Allocation, Demands, JobState, Limit, Listed, Policy, Scheduler, Submission, Submitted,
};
use crate::model::text::{pattern, shell_line};
use crate::model::{Result, SlurmSettings, base_arch};
use crate::os::helper;

const USUAL_MOST_JOBS: usize = 8;
const USUAL_TESTS_PER_JOB: usize = 200;

/// Slurm has many states of a live job, and adds more, so only those of an ended job are listed.
const ENDED_STATES: [&str; 11] = [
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

/// Slurm accepts a request that is above a limit, and lets it wait for ever with one of these in its reason.
const LASTING_REASONS: [&str; 13] = [
    "PartitionTimeLimit",
    "PartitionNodeLimit",
    "PartitionConfig",
    "PartitionInactive",
    "BadConstraints",
    "PerJob",
    "PerNode",
    "MaxMemPerLimit",
    "ReservationDeleted",
    "Invalid",
    "NotAllowed",
    "NeverSatisfied",
    "QOSMin",
];

/// The shell's exit code for a command that it cannot find.
const NOT_FOUND: i32 = 127;

pub struct Slurm {
    settings: SlurmSettings,
}

impl Slurm {
    pub fn new(settings: SlurmSettings) -> Self {
        Self { settings }
    }

    fn sbatch_arguments(&self, submission: &Submission) -> Vec<String> {
        let settings = &self.settings;
        let mut arguments = ["--parsable", "--no-requeue", "--export=ALL", "--nodes=1"]
            .map(String::from)
            .to_vec();
        arguments.extend_from_slice(match submission.demands {
            Demands::Builds => &settings.build_args,
            Demands::Tests { .. } => &settings.args,
        });
        let mut set = |option: &str, value: Option<&str>| {
            arguments.extend(value.map(|value| format!("--{option}={value}")));
        };
        set("job-name", Some(submission.name));
        // sbatch reads a percent sign in this path as the start of a placeholder.
        let output = submission.output.as_str().replace('%', "%%");
        set("output", Some(&output));
        set("chdir", Some(submission.folder.as_str()));
        set("account", settings.account.as_deref());
        set("time", settings.time.as_deref());
        let partition = settings.partition.as_deref();
        match submission.demands {
            Demands::Builds => set(
                "partition",
                settings.build_partition.as_deref().or(partition),
            ),
            Demands::Tests {
                arch,
                uses_gpu,
                avoided_nodes,
            } => {
                set("partition", partition);
                let constraint = settings.constraints.get(base_arch(arch));
                set("constraint", constraint.map(String::as_str));
                if uses_gpu {
                    set("gres", settings.gres.as_deref());
                }
                if !avoided_nodes.is_empty() {
                    set("exclude", Some(&avoided_nodes.iter().join(",")));
                }
            }
        }
        let script = format!("exec {}", shell_line(submission.command));
        set("wrap", Some(&script));
        arguments
    }
}

impl Scheduler for Slurm {
    fn name(&self) -> &'static str {
        "Slurm"
    }

    fn policy(&self) -> Policy {
        let settings = &self.settings;
        Policy {
            most_jobs: settings.max_jobs.unwrap_or(USUAL_MOST_JOBS).max(1),
            most_tasks_per_job: settings.tests_per_job.unwrap_or(USUAL_TESTS_PER_JOB).max(1),
            queues_builds: settings.builds,
            archs: settings.constraints.keys().cloned().collect(),
        }
    }

    fn allocation(&self) -> Option<Allocation> {
        let id = env::var("SLURM_JOB_ID").ok()?;
        // After salloc, the shell may still be on the login node.
        let is_on_login_node = env::var_os("SLURMD_NODENAME").is_none();
        Some(Allocation {
            id,
            launcher: is_on_login_node.then(|| "srun --ntasks=1".into()),
        })
    }

    fn submit(&self, submission: &Submission) -> Result<Submitted> {
        match call("sbatch", &self.sbatch_arguments(submission)) {
            Ok(printed) => Ok(acceptance(&printed)),
            Err(error) => refusal(&error.details.join("\n"), &submission.demands).ok_or(error),
        }
    }

    fn poll(&self) -> Result<HashMap<String, Listed>> {
        let arguments = [
            "--noheader",
            "--me",
            "--all",
            "--states=all",
            "--format=%i|%T|%j|%r",
        ];
        let listing = call("squeue", &arguments.map(String::from))?;
        Ok(read_listing(&listing))
    }

    fn cancel(&self, name: &str) -> Result<()> {
        call("scancel", &["--me".into(), format!("--name={name}")]).map(drop)
    }
}

pub fn granted_cores() -> Option<usize> {
    env::var("SLURM_CPUS_ON_NODE").ok()?.parse().ok()
}

/// Runs one of Slurm's commands, and gives what it printed.
fn call(program: &str, arguments: &[String]) -> Result<String> {
    let mut command = helper::held_back(program);
    // The user's defaults for squeue would hide jobs from us.
    for (name, _) in env::vars_os() {
        if name.to_string_lossy().starts_with("SQUEUE_") {
            command.env_remove(name);
        }
    }
    command
        .args(arguments)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let ran = helper::hand_over(&mut command, "");
    let is_missing = ran
        .as_ref()
        .is_ok_and(|output| output.status.code() == Some(NOT_FOUND));
    match helper::printed(program, ran) {
        Ok(printed) => Ok(String::from_utf8_lossy(&printed).into_owned()),
        Err(error) if is_missing => {
            Err(error.hint("--executor slurm needs Slurm's commands on PATH"))
        }
        Err(error) => Err(error),
    }
}

/// A site's wrapper may print lines of its own before the id, and a federation adds the cluster after it.
fn acceptance(printed: &str) -> Submitted {
    let ids = pattern(r"(?m)^(?:Submitted batch job )?(\d+)(?:;\S+)?\s*$");
    match ids.captures_iter(printed).last() {
        Some(found) => Submitted::Queued {
            id: found[1].into(),
        },
        None => Submitted::Uncertain,
    }
}

/// Reads a refusal that need not end the run. sbatch prints the line on "accounting/QOS policy" also for a job that
/// is too large or too long, so that line counts only where none before it names the limit.
fn refusal(printed: &str, demands: &Demands) -> Option<Submitted> {
    if pattern("timed out|temporarily|Unable to contact").is_match(printed) {
        return Some(Submitted::Uncertain);
    }
    if let Some(limit) = pattern(r"\w*(?:Max|Grp)SubmitJob\w*").find(printed) {
        let limit = limit.as_str();
        return Some(Submitted::AtLimit(Limit {
            is_shared: limit.contains("Grp") || limit.ends_with("PerAccount"),
            name: limit.into(),
        }));
    }
    if printed.contains("job submit limit") && !pattern(r"(?m)error: \w+$").is_match(printed) {
        return Some(Submitted::AtLimit(Limit {
            name: "a limit of the accounting or QOS policy".into(),
            is_shared: false,
        }));
    }
    let avoids_nodes =
        matches!(demands, Demands::Tests { avoided_nodes, .. } if !avoided_nodes.is_empty());
    (avoids_nodes && printed.contains("Requested node configuration is not available"))
        .then_some(Submitted::NoNodeLeft)
}

fn read_listing(listing: &str) -> HashMap<String, Listed> {
    let mut jobs = HashMap::new();
    for line in listing.lines() {
        let fields = line.trim().splitn(4, '|').collect_vec();
        if let [id, state, name, reason] = fields[..] {
            let job = Listed {
                id: id.into(),
                state: job_state(state, reason),
            };
            jobs.insert(name.into(), job);
        }
    }
    jobs
}

fn job_state(state: &str, reason: &str) -> JobState {
    let is_lasting = LASTING_REASONS.iter().any(|part| reason.contains(part));
    match state {
        "PENDING" if is_lasting => JobState::Stuck {
            reason: reason.into(),
        },
        "PENDING" => JobState::Waiting {
            reason: (reason != "None").then(|| reason.into()),
        },
        _ if ENDED_STATES.contains(&state) => JobState::Ended {
            word: state.into(),
            has_failed: state == "FAILED",
        },
        _ => JobState::Running,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::fuzz;

    #[test]
    fn only_a_job_that_has_ended_is_over() {
        let live = "STOPPED SIGNALING RESIZING RESV_DEL_HOLD REQUEUE_HOLD EXPEDITING RUNNING";
        for state in live.split(' ') {
            assert_eq!(job_state(state, "None"), JobState::Running);
        }
        assert!(matches!(
            job_state("OUT_OF_MEMORY", "None"),
            JobState::Ended { .. }
        ));
    }

    #[test]
    fn a_job_above_a_limit_is_told_from_one_that_waits_its_turn() {
        let jobs = read_listing("7|PENDING|a|Resources\n8|PENDING|b|QOSMaxGRESPerJob\nnoise\n");
        assert_eq!(jobs.len(), 2);
        assert!(matches!(jobs["a"].state, JobState::Waiting { .. }));
        assert!(matches!(jobs["b"].state, JobState::Stuck { .. }));
        for reason in ["MaxMemPerLimit", "QOSMaxCpuPerNode", "AssocMaxGRESPerNode"] {
            assert!(matches!(
                job_state("PENDING", reason),
                JobState::Stuck { .. }
            ));
        }
    }

    #[test]
    fn only_a_limit_on_the_number_of_jobs_is_waited_out() {
        let is_shared = |limit: &str| {
            let printed = format!(
                "sbatch: error: {limit}\nsbatch: error: Batch job submission failed: Job violates \
                 accounting/QOS policy (job submit limit, user's size and/or time limits)"
            );
            match refusal(&printed, &Demands::Builds) {
                Some(Submitted::AtLimit(limit)) => Some(limit.is_shared),
                _ => None,
            }
        };
        assert_eq!(is_shared("QOSMaxSubmitJobPerUserLimit"), Some(false));
        assert_eq!(is_shared("AssocMaxSubmitJobLimit"), Some(false));
        assert_eq!(is_shared("AssocGrpSubmitJobsLimit"), Some(true));
        assert_eq!(is_shared("MaxSubmitJobsPerAccount"), Some(true));
        assert_eq!(is_shared("QOSMaxWallDurationPerJobLimit"), None);
        assert_eq!(is_shared("no limit is named"), Some(false));
    }

    #[test]
    fn a_banner_is_no_id_and_a_busy_controller_is_no_refusal() {
        let accepted = acceptance("Welcome to cluster 2: 4000 hours left\n27;frontier\n");
        assert!(matches!(accepted, Submitted::Queued { id } if id == "27"));
        assert!(matches!(acceptance(""), Submitted::Uncertain));
        let busy =
            "sbatch: error: Batch job submission failed: Socket timed out on send/recv operation";
        assert!(matches!(
            refusal(busy, &Demands::Builds),
            Some(Submitted::Uncertain)
        ));
    }

    #[test]
    fn mutated_answers_give_no_id_and_no_ending_that_they_do_not_hold() {
        let printed = "7|PENDING|a|QOSMaxGRESPerJob\n8|FAILED|b|None\nSubmitted batch job 27\n28;other\n\
                       sbatch: error: AssocGrpSubmitJobsLimit\n";
        for text in fuzz::mutated(printed) {
            for (name, job) in read_listing(&text) {
                if let JobState::Ended { word, .. } = job.state {
                    assert!(text.contains(&format!("{}|{word}|{name}|", job.id)));
                }
            }
            if let Submitted::Queued { id } = acceptance(&text) {
                assert!(id.chars().all(char::is_numeric));
            }
            if let Some(Submitted::AtLimit(limit)) = refusal(&text, &Demands::Builds) {
                assert!(text.contains(&limit.name));
            }
        }
    }
}
