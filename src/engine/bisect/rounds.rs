//! The loop of a bisection: plan a round of probes, run it, and take in what it showed.

use std::collections::{BTreeMap, HashSet};
use std::time::Instant;

use super::evidence::Evidence;
use super::{Bisector, Budget, Standing};
use crate::engine::lab::{Order, Want};
use crate::model::text::count;
use crate::model::{Action, Error, Result};
use crate::search::{Point, Probe, Wish, plan_round};

impl Bisector<'_> {
    /// Each test's standing, once all are settled, the budget is spent, or a person must judge.
    pub(super) fn rounds(&mut self, evidence: &mut Evidence, budget: Budget) -> Result<Vec<Standing>> {
        let tests = self.record.tests.clone();
        let mut standings: Vec<Standing> =
            vec![Err(Wish { probes: Vec::new(), suspects: Vec::new() }); tests.len()];
        let queue = self.lab.queue();
        let width = if self.record.request.manual {
            1
        } else {
            self.record.request.jobs.or(queue.map(|(_, most)| most)).unwrap_or(1)
        };
        let mut saved = Instant::now();
        loop {
            let built: HashSet<Point> = evidence
                .points()
                .into_iter()
                .filter(|&point| self.lab.is_built(&self.field.config(point)))
                .collect();
            let probes = plan_round(tests.len(), width, queue.is_some(), |at, width| {
                if standings[at].is_err() {
                    let own = self.lab.project.suite.test(&tests[at]).is_some_and(|test| {
                        test.recipe.build.is_some() || matches!(test.recipe.action, Action::Kernel(_))
                    });
                    let attempts = &evidence.by_test[&tests[at]].attempts;
                    let is_built = |point| built.contains(&point) && (!own || attempts.contains_key(&point));
                    standings[at] = self
                        .hunt(evidence, &tests[at], &is_built, width)
                        .follow(&self.field.course, self.record.request.isolate);
                }
                standings[at].clone().err()
            });
            self.estimate(evidence, &standings);
            let builds = probes.iter().any(|(_, probe)| probe.builds);
            let spent = budget.deadline.is_some_and(|deadline| Instant::now() >= deadline)
                || (builds && budget.builds.is_some_and(|most| self.lab.builds >= most));
            if probes.is_empty() || spent {
                return Ok(standings);
            }
            if self.record.request.manual {
                if self.present(probes[0].1.at)? {
                    return Ok(standings);
                }
                *evidence = Evidence::load(&mut self.lab, &self.field, &self.record)?;
                continue;
            }
            if builds || saved.elapsed().as_secs() >= 5 {
                self.save()?;
                saved = Instant::now();
            }
            if builds && self.record.candidates_left > 1 {
                self.lab.note(format!("{} left", count(self.record.candidates_left, "candidate")));
            }
            let spare =
                budget.builds.map_or(usize::MAX, |most| most.saturating_sub(self.lab.builds) as usize);
            let orders = self.orders(probes, &standings, spare);
            let attempts = self.lab.execute(orders)?;
            if attempts.is_empty() {
                return Err(Error::unfit("a round of probes gave no result"));
            }
            attempts.into_iter().try_for_each(|attempt| evidence.add(&self.lab, &self.field, attempt))?;
        }
    }

    /// One order for each point, with at most `most_builds` that are not built.
    fn orders(
        &self,
        probes: Vec<(usize, Probe<Point>)>,
        standings: &[Standing],
        most_builds: usize,
    ) -> Vec<Order> {
        let (mut by_point, mut building) = (BTreeMap::<Point, BTreeMap<usize, u32>>::new(), HashSet::new());
        for (at, probe) in probes {
            if probe.builds && !building.contains(&probe.at) && building.len() >= most_builds {
                continue;
            }
            let runs = by_point.entry(probe.at).or_default();
            runs.insert(at, probe.runs);
            // A later look at this build would cost a round in the queue, or the build again.
            if probe.builds && building.insert(probe.at) && self.lab.queue().is_some() {
                let could_use = |standing: &Standing| {
                    standing.as_ref().is_err_and(|wish| wish.suspects.contains(&probe.at))
                };
                for other in (0..standings.len()).filter(|&other| could_use(&standings[other])) {
                    runs.entry(other).or_insert(probe.runs);
                }
            }
        }
        let order = |(point, runs): (Point, BTreeMap<usize, u32>)| Order {
            config: self.field.config(point),
            want: Want::Named(
                runs.into_iter().map(|(at, runs)| (self.record.tests[at].clone(), runs)).collect(),
            ),
        };
        by_point.into_iter().map(order).collect()
    }

    /// What is left, for `status`: a build for each halving, and the runs that each has taken so far.
    fn estimate(&mut self, evidence: &Evidence, standings: &[Standing]) {
        let (mut suspects, mut groups, mut seconds) = (HashSet::new(), HashSet::new(), 0.0);
        for (test, wish) in self
            .record
            .tests
            .iter()
            .zip(standings)
            .filter_map(|(test, standing)| Some((test, standing.as_ref().err()?)))
        {
            let dossier = &evidence.by_test[test];
            let ((build, run), halvings) =
                (dossier.costs(), (wish.suspects.len().max(1) as f64).log2().ceil());
            let runs_each = dossier.attempts.values().map(Vec::len).sum::<usize>() as f64
                / dossier.attempts.len().max(1) as f64;
            let is_first = groups.insert((wish.suspects.first().copied(), wish.suspects.len()));
            seconds += (halvings + 1.0) * run * runs_each
                + if is_first {
                    halvings * (build + self.lab.queue().map_or(0.0, |(wait, _)| wait))
                } else {
                    0.0
                };
            suspects.extend(wish.suspects.iter().filter(|_| is_first).copied());
        }
        self.record.candidates_left = suspects.len();
        self.record.seconds_left = (!evidence.points().is_empty()).then_some(seconds);
    }
}
