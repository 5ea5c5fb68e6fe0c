//! A finding and its causes as JSON, which is the same in the database, in exports and on stdout.
//!
//! The JSON is flat: every field is always there, and is null or empty where it does not apply.
// What is read here was written from a proof that a ledger made.
#![allow(clippy::disallowed_methods)]

use std::collections::BTreeMap;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::axis::Axis;
use super::cause::{
    Cause, Commits, CompilePhase, CompileSide, Details, End, Found, Part, PassDetails, Step,
    Suspect, Workaround,
};
use super::configuration::Platform;
use super::finding::{Blame, Boundary, Conclusion, Finding, LaterStep, Side};
use super::kernel::Shift;
use super::launches::{KernelUse, LaunchDetails, Mishap};
use super::outcome::Kind;
use super::packages::PinnedSides;
use super::probe_row::{ProbeRow, Transition};
use super::proof::{Proof, TakenBack, Verdict};

#[derive(Serialize, Deserialize)]
struct FindingJson {
    tests: Vec<String>,
    verdict: Verdict,
    axis: Axis,
    last_good: Option<String>,
    first_bad: Option<String>,
    last_bad: Option<String>,
    first_good: Option<String>,
    suspects: Vec<String>,
    confidence: Option<f64>,
    taken_back: Option<TakenBack>,
    #[serde(default)]
    without: Vec<String>,
    kind: Option<Kind>,
    signature: Option<String>,
    side: Option<Side>,
    blame: Option<Blame>,
    /// The commit that stayed fixed in a search of releases, and else the release.
    held: Option<String>,
    /// The value of every axis that stayed fixed.
    #[serde(default)]
    axes: BTreeMap<Axis, String>,
    arch: Option<String>,
    metric: Option<Shift>,
    #[serde(default)]
    kernels: Vec<Shift>,
    later_step: Option<LaterStep>,
    untested_releases: Vec<String>,
    changed_kernels: Option<Vec<String>>,
    probes: Vec<ProbeRow>,
    notes: Vec<String>,
    #[serde(default)]
    confirmed: bool,
    platform: Option<Platform>,
    #[serde(default)]
    transitions: Vec<Transition>,
    #[serde(default)]
    moved_submodules: Vec<String>,
    #[serde(default)]
    why: Vec<CauseJson>,
}

#[derive(Serialize, Deserialize)]
struct CauseJson {
    step: Step,
    verdict: Verdict,
    culprits: Vec<String>,
    builds: u32,
    confidence: Option<f64>,
    taken_back: Option<TakenBack>,
    repository: Option<String>,
    #[serde(default)]
    subjects: Vec<String>,
    diff: Option<String>,
    package: Option<String>,
    pins: Option<PinnedSides>,
    function: Option<String>,
    limit: Option<usize>,
    side: Option<CompileSide>,
    source: Option<String>,
    phase: Option<CompilePhase>,
    found_under: Option<End>,
    part: Option<Part>,
    fails_in: Option<String>,
    /// `subjects` has the first line of each.
    #[serde(default)]
    suspects: Vec<String>,
    workaround: Option<Workaround>,
    #[serde(default)]
    sanitizer_objects: bool,
    mishap: Option<Mishap>,
    #[serde(default)]
    before: Vec<KernelUse>,
    #[serde(default)]
    after: Vec<KernelUse>,
    slowdown: Option<f64>,
    #[serde(default)]
    probes: Vec<ProbeRow>,
    notes: Vec<String>,
}

/// The axis whose value the field `held` gives.
fn axis_of_held(searched: &Axis) -> Axis {
    if *searched == Axis::Rocm {
        Axis::Commit
    } else {
        Axis::Rocm
    }
}

impl From<Finding> for FindingJson {
    fn from(finding: Finding) -> Self {
        let mut json = Self {
            verdict: finding.verdict(),
            suspects: finding.suspects().to_vec(),
            held: finding.held.get(&axis_of_held(&finding.axis)).cloned(),
            tests: finding.tests,
            axis: finding.axis,
            axes: finding.held,
            arch: finding.arch,
            platform: finding.platform,
            kind: finding.kind,
            signature: finding.signature,
            metric: finding.metric,
            blame: finding.blame,
            confirmed: finding.confirmed,
            probes: finding.probes,
            transitions: finding.transitions,
            notes: finding.notes,
            last_good: None,
            first_bad: None,
            last_bad: None,
            first_good: None,
            confidence: None,
            taken_back: None,
            without: Vec::new(),
            side: None,
            kernels: Vec::new(),
            later_step: None,
            untested_releases: Vec::new(),
            changed_kernels: None,
            moved_submodules: Vec::new(),
            why: Vec::new(),
        };
        let Conclusion::Blames(boundary) = finding.conclusion else {
            return json;
        };
        if boundary.is_fix {
            json.last_bad = Some(boundary.before);
            json.first_good = Some(boundary.after);
        } else {
            json.last_good = Some(boundary.before);
            json.first_bad = Some(boundary.after);
        }
        Self {
            confidence: boundary.proof.confidence(),
            taken_back: boundary.proof.taken_back(),
            without: boundary.without,
            side: boundary.side,
            kernels: boundary.kernels,
            later_step: boundary.later_step,
            untested_releases: boundary.untested_releases,
            changed_kernels: boundary.changed_kernels,
            moved_submodules: boundary.moved_submodules,
            why: boundary.why.into_iter().map(CauseJson::from).collect(),
            ..json
        }
    }
}

impl TryFrom<FindingJson> for Finding {
    type Error = &'static str;

    fn try_from(json: FindingJson) -> Result<Self, Self::Error> {
        const UNBOUNDED: &str = "a finding that blames lacks one of its two sides";
        let conclusion = match Proof::new(json.verdict, json.confidence, json.taken_back) {
            Some(proof) => Conclusion::Blames(Box::new(Boundary {
                proof,
                is_fix: json.first_good.is_some(),
                before: json.last_good.or(json.last_bad).ok_or(UNBOUNDED)?,
                after: json.first_bad.or(json.first_good).ok_or(UNBOUNDED)?,
                suspects: json.suspects,
                without: json.without,
                side: json.side,
                kernels: json.kernels,
                changed_kernels: json.changed_kernels,
                later_step: json.later_step,
                untested_releases: json.untested_releases,
                moved_submodules: json.moved_submodules,
                why: json.why.into_iter().map(Cause::from).collect(),
            })),
            None if json.verdict == Verdict::NotReproduced => Conclusion::NotReproduced,
            None if json.verdict == Verdict::NoChange => Conclusion::NoChange,
            None => Conclusion::Inconclusive {
                suspects: json.suspects,
            },
        };
        let mut held = json.axes;
        held.extend(json.held.map(|value| (axis_of_held(&json.axis), value)));
        Ok(Self {
            tests: json.tests,
            axis: json.axis,
            held,
            arch: json.arch,
            platform: json.platform,
            kind: json.kind,
            signature: json.signature,
            metric: json.metric,
            conclusion,
            blame: json.blame,
            confirmed: json.confirmed,
            probes: json.probes,
            transitions: json.transitions,
            notes: json.notes,
        })
    }
}

impl From<Cause> for CauseJson {
    fn from(cause: Cause) -> Self {
        let json = Self {
            step: cause.step(),
            verdict: cause.verdict(),
            culprits: cause.culprits().to_vec(),
            confidence: cause.proof().and_then(Proof::confidence),
            taken_back: cause.proof().and_then(Proof::taken_back),
            builds: cause.builds,
            probes: cause.probes,
            notes: cause.notes,
            repository: None,
            subjects: Vec::new(),
            diff: None,
            package: None,
            pins: None,
            function: None,
            limit: None,
            side: None,
            source: None,
            phase: None,
            found_under: None,
            part: None,
            fails_in: None,
            suspects: Vec::new(),
            workaround: None,
            sanitizer_objects: false,
            mishap: None,
            before: Vec::new(),
            after: Vec::new(),
            slowdown: None,
        };
        match cause.details {
            Details::Component | Details::Unit | Details::Library => json,
            Details::Package { sides } => Self {
                pins: sides,
                ..json
            },
            Details::Version { package, sides } => Self {
                package: Some(package),
                pins: sides,
                ..json
            },
            Details::File { diff } => Self { diff, ..json },
            Details::Submodule(commits)
            | Details::RocmCommit(commits)
            | Details::PackageCommit(commits) => Self {
                repository: commits.repository,
                subjects: commits.subjects,
                ..json
            },
            Details::Launch(launch) => Self {
                mishap: launch.mishap,
                before: launch.before,
                after: launch.after,
                ..json
            },
            Details::Setting { slowdown } => Self { slowdown, ..json },
            Details::Pass(pass) => Self {
                function: pass.function,
                limit: pass.limit,
                side: pass.side,
                source: pass.source,
                phase: pass.phase,
                found_under: pass.found_under,
                part: pass.part,
                fails_in: pass.fails_in,
                suspects: pass
                    .suspects
                    .iter()
                    .map(|suspect| suspect.commit.clone())
                    .collect(),
                subjects: pass
                    .suspects
                    .into_iter()
                    .map(|suspect| suspect.subject)
                    .collect(),
                workaround: pass.workaround,
                sanitizer_objects: pass.sanitizer_objects,
                ..json
            },
        }
    }
}

impl From<CauseJson> for Cause {
    fn from(json: CauseJson) -> Self {
        let found = match Proof::new(json.verdict, json.confidence, json.taken_back) {
            Some(proof) => Found::Culprits {
                names: json.culprits,
                proof,
            },
            None if json.verdict == Verdict::NoChange => Found::NotThere,
            None => Found::Nothing,
        };
        let commits = Commits {
            repository: json.repository,
            subjects: json.subjects,
        };
        let details = match json.step {
            Step::Submodule => Details::Submodule(commits),
            Step::Component => Details::Component,
            Step::File => Details::File { diff: json.diff },
            Step::RocmCommit => Details::RocmCommit(commits),
            Step::Unit => Details::Unit,
            Step::Launch => Details::Launch(LaunchDetails {
                mishap: json.mishap,
                before: json.before,
                after: json.after,
            }),
            Step::Setting => Details::Setting {
                slowdown: json.slowdown,
            },
            Step::Package => Details::Package { sides: json.pins },
            Step::Version => Details::Version {
                package: json.package.unwrap_or_default(),
                sides: json.pins,
            },
            Step::Library => Details::Library,
            Step::PackageCommit => Details::PackageCommit(commits),
            Step::Pass => Details::Pass(PassDetails {
                function: json.function,
                limit: json.limit,
                side: json.side,
                source: json.source,
                phase: json.phase,
                found_under: json.found_under,
                part: json.part,
                fails_in: json.fails_in,
                suspects: std::iter::zip(json.suspects, commits.subjects)
                    .map(|(commit, subject)| Suspect { commit, subject })
                    .collect(),
                workaround: json.workaround,
                sanitizer_objects: json.sanitizer_objects,
            }),
        };
        Self {
            details,
            found,
            builds: json.builds,
            probes: json.probes,
            notes: json.notes,
        }
    }
}

impl Serialize for Finding {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        FindingJson::from(self.clone()).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Finding {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::try_from(FindingJson::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}
