//! What was planted, and how an answer is scored against it. Nothing here knows how the program searches.

use std::collections::{BTreeMap, BTreeSet};

use crate::common::*;

/// How good an answer is. The variants are ordered from the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Score {
    Right,
    /// The suspects include a live cause, or the merge that brought one is named.
    Range,
    /// Nothing was blamed.
    Inconclusive,
    /// A mended break was blamed where it cannot be taken back, and the answer says that it could not be.
    /// No revert tells such a history from one in which the break is live.
    MendedUnseen,
    Wrong,
}

/// The truth about one stage, in the names that the program gives its candidates.
#[derive(Clone, Debug, Default)]
pub struct Truth {
    /// For each fault that is live at the bad end, the candidates that it cannot do without.
    pub live: Vec<BTreeSet<String>>,
    /// The breaks whose mend goes too when the live causes are taken back, and the mends that then fail for the
    /// lack of their counterpart. Every set of commits behaves just as if these were live.
    pub as_good_as_live: BTreeSet<String>,
    /// For a live cause, the other commits whose revert takes it back too: a merge that brought it, and the commit
    /// that first wrote a line which it wrote again.
    pub undone_with: BTreeMap<String, BTreeSet<String>>,
    /// The merges that brought a live cause in. Each stands for the range of its branch.
    pub merges: BTreeSet<String>,
    /// The breaks that were mended, in a history whose commits all rewrite the one line that holds them.
    pub mended_in_shared_line: BTreeSet<String>,
}

/// What a finding or a cause says.
pub struct Claim {
    verdict: String,
    names: Vec<String>,
    taken_back: Value,
    /// A member that the answer says could only be taken back with those that it blames.
    companion: Option<String>,
}

impl Claim {
    /// Reads a finding or a cause. `field` is the name of its list of what is blamed.
    pub fn read(answer: &Value, field: &str) -> Self {
        let names = answer[field].as_array().into_iter().flatten();
        let mut notes = answer["notes"].as_array().into_iter().flatten();
        let companion = notes.find_map(|note| note.as_str()?.split_once("only together with "));
        Self {
            companion: companion.map(|(_, name)| name.into()),
            verdict: answer["verdict"].as_str().unwrap().into(),
            names: names.map(|name| name.as_str().unwrap().into()).collect(),
            taken_back: answer["taken_back"].clone(),
        }
    }

    /// The claims of one stage of `why`, below any finding.
    pub fn of_stage(report: &Value, stage: &str) -> Vec<Self> {
        let findings = report["findings"].as_array().into_iter().flatten();
        let causes = findings.flat_map(|finding| items(&finding["why"]));
        causes
            .filter(|cause| cause["step"] == stage)
            .map(|cause| Self::read(cause, "culprits"))
            .collect()
    }

    pub fn of_findings(report: &Value) -> Vec<Self> {
        let findings = report["findings"].as_array().into_iter().flatten();
        findings
            .map(|finding| Self::read(finding, "suspects"))
            .collect()
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }
}

impl Truth {
    pub fn only(name: &str) -> Self {
        Self {
            live: vec![BTreeSet::from([name.to_string()])],
            ..Self::default()
        }
    }

    /// The worst score among some claims.
    pub fn score(&self, claims: &[Claim]) -> Score {
        let scores = claims.iter().map(|claim| self.score_one(claim));
        scores.max().unwrap_or(Score::Inconclusive)
    }

    fn score_one(&self, claim: &Claim) -> Score {
        let names = &claim.names;
        let is_live = |name: &String| {
            self.as_good_as_live.contains(name)
                || self.live.iter().any(|fault| fault.contains(name))
        };
        let score = match claim.verdict.as_str() {
            "culprit" if !names.is_empty() && names.iter().all(is_live) => Score::Right,
            "range" if names.iter().any(is_live) => Score::Range,
            "culprit" | "range" if names.iter().any(|name| self.merges.contains(name)) => {
                return Score::Range;
            }
            "culprit" | "range" => Score::Wrong,
            _ => return Score::Inconclusive,
        };
        let is_taken_back = |cause: &String| {
            let others = self.undone_with.get(cause).into_iter().flatten();
            claim.companion.as_ref() == Some(cause)
                || others.chain([cause]).any(|name| names.contains(name))
        };
        let is_undone = |fault: &BTreeSet<String>| fault.iter().any(is_taken_back);
        if claim.taken_back == "cures" && !self.live.iter().all(is_undone) {
            return Score::Wrong;
        }
        let is_mended = |name| self.mended_in_shared_line.contains(name);
        if score == Score::Wrong && claim.taken_back == "untestable" && names.iter().any(is_mended)
        {
            return Score::MendedUnseen;
        }
        score
    }
}

/// The answers of a report in one line.
pub fn summary(report: &Value) -> String {
    let mut parts = Vec::new();
    for finding in report["findings"].as_array().into_iter().flatten() {
        parts.push(row(finding, "verdict suspects taken_back notes"));
        parts.extend(rows(
            &finding["why"],
            "step verdict culprits taken_back notes",
        ));
    }
    if parts.is_empty() {
        return report.to_string();
    }
    parts.join("; ")
}
