//! Saves the build of the good end where it is not needed.
//!
//! Halving begins with the middle of the range in any case. If that passes, the change lies in the newer
//! half, and nothing that the good end could show would alter the answer.

use std::ops::ControlFlow::Continue;

use itertools::Itertools;

use super::{Answer, Candidate, Line, Note, ProbePlan, Progress, Route, TestSearch};
use crate::model::Verdict;

/// The chain of a route that is halved first. `None` if its history has no such chain.
fn main_chain(route: &Route) -> Option<&Line> {
    let line = &route.line;
    let is_chain = || (0..line.graph.len()).all(|node| line.graph.parents(node).len() <= 1);
    route.coarse.as_ref().or_else(|| is_chain().then_some(line))
}

/// The candidate between a chain's ends that cuts its prior weight most evenly.
fn middle_of(chain: &Line) -> Option<Candidate> {
    let graph = &chain.graph;
    let shares = graph.share_below(graph.weights());
    let evenness = |node: usize| shares[node].min(1.0 - shares[node]);
    let inner = graph.candidates().filter(|&node| node != graph.new_end());
    let middle = inner.max_by(|&first, &second| evenness(first).total_cmp(&evenness(second)))?;
    Some(chain.candidates[middle])
}

impl TestSearch<'_> {
    /// Finds a failure as [`Self::along`] does, but probes the good end only if the middle cannot stand in for it.
    pub fn newer_half_first(&self, route: &Route) -> Progress<Vec<Answer>> {
        let (good, bad) = (route.line.old_end(), route.line.new_end());
        let can_save = route.named_old == good && self.at(good).is_empty();
        let Some(chain) = main_chain(route).filter(|_| can_save) else {
            return self.along(route);
        };
        let Some(middle) = middle_of(chain) else {
            return self.along(route);
        };
        let suspect_all = |plan: ProbePlan<Candidate>| {
            let nodes = route.line.graph.candidates().collect_vec();
            ProbePlan {
                suspects: route.line.candidates_of(&nodes),
                ..plan
            }
        };

        if !self.has_failed(bad) {
            // Until it fails, a search of the bad end alone only asks for more runs of it.
            let alone = self
                .search_failure(&Line::chain(vec![bad]), None)
                .map_break(suspect_all)?;
            return match alone.verdict {
                Verdict::NotReproduced => Continue(vec![Answer::new(alone.verdict, good, bad)]),
                _ => self.along(route),
            };
        }
        if self.has_failed(middle) {
            return self.along(route);
        }

        let newer_half = chain.between(middle, bad);
        let progress = match route.coarse {
            Some(_) => self.coarse_then_fine(&route.line, Some(&newer_half)),
            None => self.changes(&newer_half),
        };
        let has_ruled_out_older_half = self.has_passed(middle);
        let answers = if has_ruled_out_older_half {
            progress?
        } else {
            progress.map_break(suspect_all)?
        };
        if !answers[0].verdict.blames() {
            return self.along(route);
        }
        Continue(
            answers
                .into_iter()
                .map(|answer| answer.noting(Note::GoodEndUntested(middle)))
                .collect(),
        )
    }
}
