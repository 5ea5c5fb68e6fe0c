//! The search of a set, which the stages over components, headers, units, packages and libraries share.

use itertools::Itertools;

use super::asking::{ask, cause_of, failed_control, open};
use super::stop::Staged;
use super::subject::Subject;
use crate::bisect::{Dimension, Prober, Purpose};
use crate::model::text::some_of;
use crate::model::{Axis, Cause, Configuration, Step, Verdict};
use crate::search::{Candidate, Subsets, guilty_subset};

const ONLY_TAKEN_BACK: &str =
    "taking it back undoes the change; it was not seen to be enough alone";
const SEVERAL: &str =
    "more than one of these brings the change about by itself, so all must be taken back";
const TOGETHER: &str = "these carry the change together, and the mixes of fewer fail in new ways";
/// A row of the table of evidence names at most so many members.
const MOST_NAMED: usize = 3;

/// A set whose members can each be as they are on either side of the change.
pub struct Set<'s> {
    pub step: Step,
    pub members: &'s [String],
    /// So many of the first members are likely enough to be tried alone before anything else.
    pub likely: usize,
    /// The configuration in which just these members are as they are after the change.
    pub configuration: &'s dyn Fn(&[String]) -> Configuration,
}

struct Mixes<'m> {
    set: &'m Set<'m>,
    subsets: Subsets,
    /// The release, the environment or the image that the members of a subset are from.
    release: String,
}

impl Mixes<'_> {
    fn names(&self, members: &[usize]) -> Vec<String> {
        members
            .iter()
            .map(|&member| self.set.members[member].clone())
            .collect()
    }
}

impl Dimension for Mixes<'_> {
    fn configuration(&self, candidate: Candidate) -> Configuration {
        (self.set.configuration)(&self.names(&self.subsets.members(candidate)))
    }

    fn describe(&self, candidate: Candidate) -> String {
        let members = self.subsets.members(candidate);
        let all = self.subsets.all().into_iter();
        let others = all
            .filter(|member| members.binary_search(member).is_err())
            .collect_vec();
        let which = match (members.len(), others.len()) {
            (0, _) => "none".into(),
            (_, 0) => "all".into(),
            (inside, outside) if outside < inside => {
                format!("all but {}", some_of(self.names(&others), MOST_NAMED))
            }
            _ => some_of(self.names(&members), MOST_NAMED),
        };
        format!("{which} from {}", self.release)
    }
}

/// What the search of a set found, for a search that goes on inside its culprits.
pub struct Searched {
    pub cause: Cause,
    /// The other members that were as they are after the change in the two mixes which showed that the culprits make
    /// the difference.
    pub background: Vec<String>,
}

/// The members that carry the change.
pub fn search_set(prober: &mut Prober, subject: &Subject, set: &Set) -> Staged<Cause> {
    Ok(search_with_background(prober, subject, set)?.cause)
}

pub fn search_with_background(
    prober: &mut Prober,
    subject: &Subject,
    set: &Set,
) -> Staged<Searched> {
    let axis = &subject.finding.axis;
    let release = match axis {
        Axis::Declared(_) => {
            let value = subject.after.axes.get(axis.name());
            value.cloned().unwrap_or_default()
        }
        _ => subject.after.install_name(),
    };
    let mixes = Mixes {
        set,
        subsets: Subsets::new(set.members.len()),
        release,
    };
    let mut stage = open(prober, subject, &mixes, mixes.subsets.ends())?;
    let ruling = ask(prober, &mut stage, Purpose::Convict, &|search| {
        guilty_subset(search, &mixes.subsets, set.likely)
    })?;
    let found = ruling.found();
    let mut cause = cause_of(
        prober,
        &stage,
        &ruling,
        &found.answer,
        set.step.into(),
        mixes.names(&found.members),
    );
    if let Some(companion) = found.companion {
        let name = &set.members[companion];
        cause
            .notes
            .push(format!("it could be taken back only together with {name}"));
    }
    let cause = match cause.verdict() {
        Verdict::Range => cause.noting(TOGETHER),
        Verdict::Culprit if found.is_several => cause.noting(SEVERAL),
        Verdict::Culprit if !found.is_sufficient => cause.noting(ONLY_TAKEN_BACK),
        Verdict::Culprit => cause,
        _ => {
            let count = set.members.len();
            let why = failed_control(&stage, subject, &found.answer);
            cause.noting(why.unwrap_or(format!(
                "the mixes of these {count} do not give one consistent answer"
            )))
        }
    };
    Ok(Searched {
        cause,
        background: mixes.names(&mixes.subsets.members(found.answer.before)),
    })
}
