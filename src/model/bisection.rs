//! A bisection as it stands. It is stored, so that it can be resumed.

use camino::Utf8PathBuf;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::text::{count, duration};
use super::{Doubts, Finding, Request, Step, words};

words! {
    Mark {
        Good = "good",
        Bad = "bad",
        Skip = "skip",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Marked {
    pub candidate: String,
    pub mark: Mark,
}

words! {
    State {
        /// Running, or stopped short and ready to resume.
        Open = "open",
        /// A person must judge the current candidate.
        Waiting = "waiting",
        Done = "done",
    }
}

/// How far a bisection that is not done has come.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Phase {
    /// The first stage is searching between the ends.
    Locating,
    /// The findings stand, and no stage below them is running.
    Located,
    /// This stage is running below one of the findings.
    Explaining(Step),
}

impl Phase {
    pub fn step(self) -> Option<Step> {
        match self {
            Self::Explaining(step) => Some(step),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Bisection {
    /// Its number in this database.
    pub id: i64,
    pub uid: String,
    pub suite: String,
    /// Whether `nightly` began it, and so continues it.
    pub nightly: bool,
    pub started: Timestamp,
    pub updated: Timestamp,
    pub request: Request,
    pub state: State,
    /// The hunted tests, once the selection is resolved.
    pub tests: Vec<String>,
    pub marks: Vec<Marked>,
    /// The candidate to be judged by hand, and where it is checked out.
    pub current: Option<(String, Utf8PathBuf)>,
    pub builds: u32,
    pub runs: u32,
    /// Candidates that may still be the culprit.
    pub candidates_left: usize,
    pub seconds_left: Option<f64>,
    pub findings: Vec<Finding>,
    pub notes: Vec<String>,
    pub phase: Phase,
    pub doubts: Doubts,
}

impl Bisection {
    /// The stage, the suspects that are left, and the time that they are expected to take.
    pub fn progress(&self) -> String {
        let time = self
            .seconds_left
            .filter(|&seconds| seconds > 0.0)
            .map_or(String::new(), |seconds| {
                format!(", about {}", duration(seconds))
            });
        let stage = self
            .phase
            .step()
            .map_or(String::new(), |step| format!("looking for the {step}, "));
        format!(
            "{stage}{} left{time}",
            count(self.candidates_left, "candidate")
        )
    }
}
