//! The queue, on a scheduler that does with each job what a test has planned.

use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};
use std::fs;
use std::rc::Rc;
use std::time::Duration;

use camino::Utf8PathBuf;
use camino_tempfile::Utf8TempDir;
use itertools::Itertools;

use super::batch::{Batch, ResultLine};
use super::job::{Job, Launch, Task};
use super::queue::Queue;
use super::report::{Report, Status};
use super::scheduler::{
    Allocation, Demands, JobState, Limit, Listed, Policy, Scheduler, Submission, Submitted,
};
use crate::model::{Ending, Error, Result};
use crate::workdir::mark;

/// What becomes of a job.
#[derive(Clone, Copy)]
enum Fate {
    Finishes,
    /// It reports so many repeats, writes half of the next line, and is preempted.
    IsPreemptedAfter(usize),
    FindsItsNodeSick,
    CannotSeeItsFolder,
    NeverStarts,
    IsRefusedByLimit,
    HasNoNodeLeft,
}

#[derive(Default)]
struct Cluster {
    /// The fates of the next jobs. Those after them finish.
    fates: VecDeque<Fate>,
    failing_polls: u32,
    jobs: HashMap<String, Listed>,
    /// Each job's tasks and the nodes that it avoided, in the order of submission.
    submitted: Vec<String>,
    cancelled: Vec<String>,
    most_queued: usize,
}

#[derive(Clone, Default)]
struct Fake(Rc<RefCell<Cluster>>);

/// Writes the first `most` reports that a worker would write for the job in a batch, and a torn line.
fn write_reports(batch: &Batch<String>, most: usize) {
    let tasks = batch.job.tasks.iter().enumerate();
    let repeats = tasks.flat_map(|(position, task)| vec![position; task.repeats as usize]);
    let line = |task| {
        let report = Report::new(Status::Ended(Ending::Exit(0)), String::new());
        serde_json::to_string(&ResultLine { task, report }).unwrap() + "\n"
    };
    let lines = repeats.take(most).map(line).join("");
    fs::write(batch.folder.results(), lines + "{\"task\":").unwrap();
    fs::write(batch.folder.output(), "the node's last words").unwrap();
}

impl Scheduler for Fake {
    fn name(&self) -> &'static str {
        "Fake"
    }

    fn policy(&self) -> Policy {
        Policy {
            most_jobs: 2,
            most_tasks_per_job: 3,
            queues_builds: false,
            archs: Vec::new(),
        }
    }

    fn allocation(&self) -> Option<Allocation> {
        None
    }

    fn submit(&self, submission: &Submission) -> Result<Submitted> {
        let mut cluster = self.0.borrow_mut();
        let batch = Batch::<String>::open(submission.folder)?;
        let tasks = batch.job.tasks.iter();
        let mut description = tasks
            .map(|task| task.purpose.repeat(task.repeats as usize))
            .join("");
        if let Demands::Tests { avoided_nodes, .. } = submission.demands {
            description.extend(avoided_nodes.iter().map(|node| format!(" not on {node}")));
        }
        cluster.submitted.push(description);
        let fate = cluster.fates.pop_front().unwrap_or(Fate::Finishes);
        match fate {
            Fate::Finishes => write_reports(&batch, usize::MAX),
            Fate::IsPreemptedAfter(repeats) => write_reports(&batch, repeats),
            Fate::FindsItsNodeSick => batch.folder.report_sick_node("n1")?,
            Fate::CannotSeeItsFolder | Fate::NeverStarts => {}
            Fate::IsRefusedByLimit => {
                return Ok(Submitted::AtLimit(Limit {
                    name: "TooMany".into(),
                    is_shared: false,
                }));
            }
            Fate::HasNoNodeLeft => return Ok(Submitted::NoNodeLeft),
        }
        let state = match fate {
            Fate::NeverStarts => JobState::Stuck {
                reason: "TooLong".into(),
            },
            _ => JobState::Ended {
                word: "OVER".into(),
                has_failed: matches!(fate, Fate::CannotSeeItsFolder),
            },
        };
        let id = cluster.submitted.len().to_string();
        let listed = Listed {
            id: id.clone(),
            state,
        };
        cluster.jobs.insert(submission.name.into(), listed);
        cluster.most_queued = cluster.most_queued.max(cluster.jobs.len());
        Ok(Submitted::Queued { id })
    }

    fn poll(&self) -> Result<HashMap<String, Listed>> {
        let mut cluster = self.0.borrow_mut();
        if cluster.failing_polls > 0 {
            cluster.failing_polls -= 1;
            return Err(Error::unfit("the controller is away"));
        }
        Ok(std::mem::take(&mut cluster.jobs))
    }

    fn cancel(&self, name: &str) -> Result<()> {
        self.0.borrow_mut().cancelled.push(name.into());
        Ok(())
    }
}

struct Bench {
    fake: Fake,
    work: Utf8TempDir,
    /// Each report's task, in capitals if the task was lost.
    reported: Vec<String>,
}

/// A job with a task for each distinct letter, which is repeated as often as the letter is.
fn job(letters: &str) -> Job<String> {
    let task = |(repeats, letter): (usize, char)| Task {
        repeats: repeats as u32,
        ..Task::shared(letter.to_string(), Launch::default())
    };
    let tasks = letters.chars().dedup_with_count().map(task).collect();
    Job::of_tests(tasks, "gfx90a")
}

impl Bench {
    fn new(fates: &[Fate]) -> Self {
        let fake = Fake::default();
        fake.0.borrow_mut().fates = fates.iter().copied().collect();
        let work = camino_tempfile::tempdir().unwrap();
        mark(work.path()).unwrap();
        Self {
            fake,
            work,
            reported: Vec::new(),
        }
    }

    fn folder(&self) -> Utf8PathBuf {
        self.work.path().join("jobs")
    }

    fn run(&mut self, letters: &str) -> Result<()> {
        let mut queue = Queue::new(Box::new(self.fake.clone()), self.folder(), "program".into());
        queue.first_pause = Duration::ZERO;
        queue.run(
            vec![job(letters)],
            &mut |reports| {
                self.reported
                    .extend(reports.iter().map(|done| match done.report.status {
                        Status::Lost => done.purpose.to_uppercase(),
                        _ => done.purpose.clone(),
                    }));
                Ok(())
            },
            &|_| (),
        )
    }

    fn reported(&self) -> String {
        self.reported.iter().sorted().join("")
    }

    fn submitted(&self) -> Vec<String> {
        self.fake.0.borrow().submitted.clone()
    }
}

#[test]
fn a_large_job_is_split_and_only_some_parts_are_queued_at_once() {
    let mut bench = Bench::new(&[]);
    bench.run("aabcdefg").unwrap();
    assert_eq!(bench.submitted(), ["aabc", "def", "g"]);
    assert_eq!(bench.reported(), "aabcdefg");
    assert_eq!(bench.fake.0.borrow().most_queued, 2);
    assert!(!bench.folder().exists());
}

#[test]
fn only_the_unfinished_repeats_are_sent_again_however_often_a_job_is_preempted() {
    let mut bench = Bench::new(&[Fate::IsPreemptedAfter(1); 4]);
    bench.run("abbbc").unwrap();
    assert_eq!(bench.submitted(), ["abbbc", "bbbc", "bbc", "bc", "c"]);
    assert_eq!(bench.reported(), "abbbc");
}

#[test]
fn tasks_are_lost_and_not_failed_after_three_jobs_with_no_report() {
    let mut bench = Bench::new(&[Fate::IsPreemptedAfter(0); 3]);
    bench.run("ab").unwrap();
    assert_eq!(bench.submitted().len(), 3);
    assert_eq!(bench.reported(), "AB");
}

#[test]
fn a_sick_node_is_avoided() {
    let mut bench = Bench::new(&[Fate::FindsItsNodeSick]);
    bench.run("a").unwrap();
    assert_eq!(bench.submitted(), ["a", "a not on n1"]);
    assert_eq!(bench.reported(), "a");
}

#[test]
fn a_job_that_can_never_start_cancels_the_others_and_keeps_their_reports() {
    let mut bench = Bench::new(&[Fate::IsPreemptedAfter(1), Fate::NeverStarts]);
    let error = bench.run("abcd").unwrap_err();
    assert_eq!(error.message, "Fake job 2 can never start: TooLong");
    assert_eq!(bench.fake.0.borrow().cancelled.len(), 2);
    assert_eq!(bench.reported(), "a");
    assert!(!bench.folder().exists());
}

#[test]
fn a_folder_that_the_nodes_cannot_see_is_named() {
    let error = Bench::new(&[Fate::CannotSeeItsFolder])
        .run("a")
        .unwrap_err();
    assert!(error.message.ends_with("cannot see the work folder"));
}

#[test]
fn the_scheduler_may_be_away_for_ten_polls_and_no_more() {
    for failing_polls in [10, 11] {
        let mut bench = Bench::new(&[]);
        bench.fake.0.borrow_mut().failing_polls = failing_polls;
        assert_eq!(bench.run("a").is_ok(), failing_polls == 10);
        assert_eq!(bench.submitted(), ["a"]);
    }
}

#[test]
fn an_earlier_coordinators_job_is_taken_over() {
    let mut bench = Bench::new(&[]);
    write_reports(&Batch::create(&bench.folder(), job("ab"), 0).unwrap(), 1);
    bench.run("").unwrap();
    assert_eq!(bench.submitted(), ["b"]);
    assert_eq!(bench.reported(), "ab");
}

#[test]
fn a_job_that_cannot_be_read_is_cancelled_and_stops_nothing() {
    let mut bench = Bench::new(&[]);
    let folder = bench.folder().join("gpubisect-old");
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("job.json"), r#"{"job": "in another form"}"#).unwrap();
    bench.run("a").unwrap();
    assert_eq!(bench.fake.0.borrow().cancelled, ["gpubisect-old"]);
    assert_eq!(bench.reported(), "a");
    assert!(!bench.folder().exists());
}

#[test]
fn a_job_that_a_limit_refuses_goes_later_and_fewer_are_queued_from_then_on() {
    let mut bench = Bench::new(&[Fate::Finishes, Fate::IsRefusedByLimit]);
    bench.run("abcdefg").unwrap();
    assert_eq!(bench.submitted(), ["abc", "def", "def", "g"]);
    assert_eq!(bench.reported(), "abcdefg");
    assert_eq!(bench.fake.0.borrow().most_queued, 1);
    assert!(!bench.folder().exists());
}

#[test]
fn a_limit_that_refuses_a_user_with_no_jobs_ends_the_run() {
    let mut bench = Bench::new(&[Fate::IsRefusedByLimit; 20]);
    let error = bench.run("a").unwrap_err();
    assert!(error.message.contains("refuses every job") && error.message.contains("TooMany"));
}

#[test]
fn tasks_whose_probe_failed_on_every_node_are_lost_and_the_run_goes_on() {
    let mut bench = Bench::new(&[Fate::FindsItsNodeSick, Fate::HasNoNodeLeft]);
    bench.run("a").unwrap();
    assert_eq!(bench.submitted(), ["a", "a not on n1"]);
    assert_eq!(bench.reported(), "A");
}
