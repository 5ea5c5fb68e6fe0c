//! The search of a set that the stages over components, headers and units share.

use super::{Staged, Stop, Subject};
use crate::bisect::Bisector;
use crate::bisect::notes::why_untestable;
use crate::bisect::stage::Stage;
use crate::model::{Cause, Configuration, Step, Verdict};
use crate::search::{Candidate, Line, Note, Subsets};

/// At most this many members are each taken back alone.
const MOST_TAKEN_BACK: usize = 12;

const ONLY_TAKEN_BACK: &str =
    "taking it back undoes the change; whether it is enough alone could not be tested";

/// A set whose members can each be as they are on either side of the change.
pub(super) struct Set<'s> {
    pub step: Step,
    pub members: &'s [String],
    /// So many of the first members are likely enough to be tried alone before anything else.
    pub likely: usize,
    /// The configuration in which just these members are as they are after the change.
    pub configuration: &'s dyn Fn(&[String]) -> Configuration,
}

impl Bisector<'_> {
    /// The smallest subset that carries the change.
    pub(super) fn search_set(&mut self, subject: &Subject, set: &Set) -> Staged<Cause> {
        let subsets = Subsets::new(set.members.len());
        let names = |members: &[usize]| {
            members
                .iter()
                .map(|&at| set.members[at].clone())
                .collect::<Vec<_>>()
        };
        let cause = |verdict, members: &[usize], confidence| Cause {
            confidence,
            ..Cause::new(set.step, verdict, names(members))
        };
        let dimension =
            |candidate: Candidate| (set.configuration)(&names(&subsets.members(candidate)));
        let (empty, whole) = subsets.ends();
        let mut stage = self.stage_below(subject, &dimension, (empty, whole))?;
        let all = 0..set.members.len();
        // Often only the other direction can be tested: all is as after the change, but for one member.
        let take_back = |this: &mut Self, stage: &mut Stage, member: usize| {
            let without = subsets.of(all.clone().filter(|&other| other != member));
            let answer = this.change_on(stage, &Line::chain(vec![empty, without, whole]))?;
            let undoes = answer.verdict == Verdict::Culprit && answer.after == whole;
            Staged::Ok(undoes.then(|| {
                cause(Verdict::Culprit, &[member], answer.confidence).noting(ONLY_TAKEN_BACK)
            }))
        };
        for member in (0..set.likely).filter(|_| set.members.len() > 1) {
            let alone = subsets.of([member]);
            let answer = self.change_on(&mut stage, &Line::chain(vec![empty, alone, whole]))?;
            if answer.verdict == Verdict::Culprit && answer.after == alone {
                return Ok(cause(Verdict::Culprit, &[member], answer.confidence));
            }
            if answer.verdict == Verdict::Range
                && let Some(cause) = take_back(self, &mut stage, member)?
            {
                return Ok(cause);
            }
        }
        let found = self.ask(&mut stage, &|search| search.smallest_subset(&subsets))?;
        if found.answer.verdict == Verdict::Culprit {
            return Ok(cause(
                Verdict::Culprit,
                &found.members,
                found.answer.confidence,
            ));
        }
        if let [Note::EndUntestable(end)] = found.answer.notes[..]
            && [empty, whole].contains(&end)
        {
            let why = why_untestable(stage.evidence.by_test[&subject.test].representative(end));
            return Err(Stop::Impossible(format!(
                "{} cannot be tested ({why})",
                dimension(end)
            )));
        }
        let suspects = if found.members.is_empty() {
            all.clone().collect()
        } else {
            found.members.clone()
        };
        for &member in suspects
            .iter()
            .take(MOST_TAKEN_BACK)
            .filter(|_| set.members.len() > 1)
        {
            if let Some(cause) = take_back(self, &mut stage, member)? {
                return Ok(cause);
            }
        }
        if found.answer.verdict == Verdict::Range {
            let note = "these carry the change together, and the mixes of fewer fail in new ways";
            return Ok(cause(Verdict::Range, &found.members, found.answer.confidence).noting(note));
        }
        Err(Stop::Impossible(format!(
            "the mixes of these {} do not give one consistent answer",
            set.members.len()
        )))
    }
}
