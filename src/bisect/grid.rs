//! The candidates between two ends that differ on any number of axes. Each such axis is a [`Track`].

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use indexmap::IndexSet;
use itertools::Itertools;

use super::dimension::Dimension;
use super::track::Track;
use crate::model::text::short;
use crate::model::{Axis, Configuration};
use crate::search::{Candidate, History, Line, Overwrites, Route, Space};
use crate::vcs::overwritten_by_revert;

/// One value of one track.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Spot {
    pub track: usize,
    pub position: usize,
}

/// What a candidate stands for.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Point {
    /// One for each track.
    pub positions: Vec<usize>,
    /// The commits that are taken back, oldest first.
    pub reverted: Vec<Spot>,
}

/// The chain on which all histories move together.
struct ByDate {
    line: Rc<Line>,
    /// The step that leads to each candidate of it.
    steps: HashMap<Candidate, Spot>,
}

pub struct Grid {
    /// The axes that differ between the ends. There is at least one.
    pub tracks: Vec<Track>,
    /// All that does not vary.
    base: Configuration,
    /// A candidate's number is its point's place here. Points are added as they are thought of.
    points: RefCell<IndexSet<Point>>,
    /// The routes that were asked for, by their track and their old end.
    routes: RefCell<HashMap<(usize, Candidate), Rc<Route>>>,
    /// For a commit, the positions of the later ones that rewrote its lines.
    rewriters: RefCell<HashMap<Spot, Vec<usize>>>,
    /// What else a candidate has lost that has some of a track's commits taken back, by that track
    /// and that candidate.
    overwrites: RefCell<HashMap<(usize, Candidate), Overwrites>>,
    by_date: OnceCell<ByDate>,
}

impl Grid {
    pub fn new(tracks: Vec<Track>, base: Configuration) -> Self {
        let grid = Self {
            tracks,
            base,
            points: RefCell::default(),
            routes: RefCell::default(),
            rewriters: RefCell::default(),
            overwrites: RefCell::default(),
            by_date: OnceCell::new(),
        };
        // Candidates are built and shown in the order of their numbers, so those of the first track are
        // numbered now, from old to new.
        let others: Vec<usize> = grid.tracks.iter().map(|track| track.named_old).collect();
        for position in 0..grid.tracks[0].values.len() {
            let mut positions = others.clone();
            positions[0] = position;
            grid.candidate(Point {
                positions,
                reverted: Vec::new(),
            });
        }
        grid
    }

    /// The older end first.
    pub fn ends(&self) -> (Candidate, Candidate) {
        (
            self.corner(&[]),
            self.corner(&(0..self.tracks.len()).collect_vec()),
        )
    }

    pub fn point(&self, candidate: Candidate) -> Point {
        self.points.borrow()[candidate.0].clone()
    }

    fn candidate(&self, point: Point) -> Candidate {
        Candidate(self.points.borrow_mut().insert_full(point).0)
    }

    /// The candidate that differs from another only in being at a spot.
    pub fn moved(&self, from: Candidate, spot: Spot) -> Candidate {
        let mut point = self.point(from);
        point.positions[spot.track] = spot.position;
        self.candidate(point)
    }

    /// A candidate's value on a track.
    pub fn value(&self, candidate: Candidate, track: usize) -> &str {
        &self.tracks[track].values[self.points.borrow()[candidate.0].positions[track]]
    }

    /// The commits that are taken back in a candidate.
    pub fn reverted(&self, candidate: Candidate) -> Vec<String> {
        let spots = self.point(candidate).reverted.into_iter();
        spots
            .map(|spot| self.tracks[spot.track].values[spot.position].clone())
            .collect()
    }

    /// The commit that leads to a candidate of the chain by date.
    pub fn step_by_date(&self, candidate: Candidate) -> Option<Spot> {
        self.by_date.get()?.steps.get(&candidate).copied()
    }

    /// The candidate that has these values, with some commits of one axis taken back.
    pub fn named(&self, values: &BTreeMap<Axis, String>, without: &[String]) -> Option<Candidate> {
        let position = |track: &Track| track.position_of(values.get(&track.axis)?);
        let spot_of = |commit: &String| {
            let mut tracks = self.tracks.iter().enumerate();
            tracks.find_map(|(index, track)| {
                Some(Spot {
                    track: index,
                    position: track.position_of(commit)?,
                })
            })
        };
        Some(self.candidate(Point {
            positions: self.tracks.iter().map(position).collect::<Option<_>>()?,
            reverted: without.iter().map(spot_of).collect::<Option<_>>()?,
        }))
    }

    fn new_route(&self, index: usize, through: Candidate) -> Route {
        let track = &self.tracks[index];
        let at = |position| {
            self.moved(
                through,
                Spot {
                    track: index,
                    position,
                },
            )
        };
        let line = Line::new(
            track.graph.clone(),
            (0..track.graph.len()).map(at).collect(),
        );
        let at_hand = track
            .at_hand
            .as_ref()
            .map(|positions| Line::chain(line.candidates_of(positions)));
        Route {
            named_old: at(track.named_old),
            coarse: at_hand.or_else(|| line.first_parents()),
            line,
        }
    }

    fn new_chain_by_date(&self) -> ByDate {
        let (_, mut candidate) = self.ends();
        let mut mainlines = Vec::new();
        for (index, track) in self.tracks.iter().enumerate() {
            let Some(repo) = &track.repo else {
                continue;
            };
            candidate = self.moved(
                candidate,
                Spot {
                    track: index,
                    position: track.graph.old_end(),
                },
            );
            let dated = |position: usize| {
                (
                    repo.commit_time(&track.values[position]),
                    Spot {
                        track: index,
                        position,
                    },
                )
            };
            mainlines.push(track.mainline().into_iter().map(dated).collect_vec());
        }
        let mut chain = vec![candidate];
        let mut steps = HashMap::new();
        for (_, spot) in mainlines.into_iter().kmerge() {
            candidate = self.moved(candidate, spot);
            chain.push(candidate);
            steps.insert(candidate, spot);
        }
        ByDate {
            line: Rc::new(Line::chain(chain)),
            steps,
        }
    }
}

impl Space for Grid {
    fn axis_count(&self) -> usize {
        self.tracks.len()
    }

    fn corner(&self, moved: &[usize]) -> Candidate {
        let position = |(index, track): (usize, &Track)| {
            if moved.contains(&index) {
                track.graph.new_end()
            } else {
                track.named_old
            }
        };
        self.candidate(Point {
            positions: self.tracks.iter().enumerate().map(position).collect(),
            reverted: Vec::new(),
        })
    }

    fn route(&self, axis: usize, through: Candidate) -> Rc<Route> {
        let old_end = self.moved(
            through,
            Spot {
                track: axis,
                position: self.tracks[axis].named_old,
            },
        );
        let mut routes = self.routes.borrow_mut();
        routes
            .entry((axis, old_end))
            .or_insert_with(|| Rc::new(self.new_route(axis, old_end)))
            .clone()
    }

    fn history(&self, axis: usize) -> Option<Box<dyn History + '_>> {
        self.tracks[axis].repo.as_ref()?;
        Some(Box::new(TrackHistory {
            grid: self,
            track: axis,
        }))
    }

    fn by_date(&self) -> Rc<Line> {
        self.by_date
            .get_or_init(|| self.new_chain_by_date())
            .line
            .clone()
    }

    fn axis_moved_at(&self, candidate: Candidate) -> usize {
        self.step_by_date(candidate).map_or(0, |spot| spot.track)
    }
}

impl Dimension for Grid {
    fn configuration(&self, candidate: Candidate) -> Configuration {
        let point = self.point(candidate);
        let mut configuration = self.base.clone();
        for (track, position) in self.tracks.iter().zip(point.positions) {
            track.enter(position, &mut configuration);
        }
        configuration.reverted.extend(self.reverted(candidate));
        configuration
    }

    fn candidate_of(&self, configuration: &Configuration) -> Option<Candidate> {
        let positions = self
            .tracks
            .iter()
            .map(|track| track.position_in(configuration));
        let candidate = self.candidate(Point {
            positions: positions.collect::<Option<_>>()?,
            reverted: Vec::new(),
        });
        (self.configuration(candidate).on_any_platform() == configuration.on_any_platform())
            .then_some(candidate)
    }

    fn has_commits(&self) -> bool {
        self.tracks.iter().any(|track| track.repo.is_some())
    }

    fn is_corner(&self, candidate: Candidate) -> bool {
        let point = self.point(candidate);
        let is_at_an_end = |(track, &position): (&Track, &usize)| {
            position == track.named_old || position == track.graph.new_end()
        };
        point.reverted.is_empty() && self.tracks.iter().zip(&point.positions).all(is_at_an_end)
    }

    /// Names a candidate by its value on each track, and by the commits that it lacks.
    fn describe(&self, candidate: Candidate) -> String {
        let point = self.point(candidate);
        let name = |(track, &position): (&Track, &usize)| match track.axis {
            Axis::Commit => short(&track.values[position]).to_string(),
            _ => track.axis.describe(&track.values[position]),
        };
        let values = self
            .tracks
            .iter()
            .zip(&point.positions)
            .map(name)
            .join(" on ");
        let reverted = self.reverted(candidate);
        if reverted.is_empty() {
            return values;
        }
        format!(
            "{values} without {}",
            reverted.iter().map(|commit| short(commit)).join(", ")
        )
    }
}

/// The commits of one track, as a search may take them back.
struct TrackHistory<'g> {
    grid: &'g Grid,
    track: usize,
}

impl TrackHistory<'_> {
    fn spot_of(&self, candidate: Candidate) -> Spot {
        Spot {
            track: self.track,
            position: self.grid.point(candidate).positions[self.track],
        }
    }
}

impl History for TrackHistory<'_> {
    fn without(&self, at: Candidate, culprits: &[Candidate]) -> Candidate {
        let mut point = self.grid.point(at);
        point
            .reverted
            .extend(culprits.iter().map(|&culprit| self.spot_of(culprit)));
        point.reverted.sort();
        point.reverted.dedup();
        self.grid.candidate(point)
    }

    fn overwrites(&self, without: Candidate) -> Overwrites {
        let Some(repo) = &self.grid.tracks[self.track].repo else {
            return Overwrites::AllLaterChanges;
        };
        let end = self.grid.value(without, self.track);
        let find = || overwritten_by_revert(repo, end, &self.grid.reverted(without));
        let mut known = self.grid.overwrites.borrow_mut();
        *known.entry((self.track, without)).or_insert_with(find)
    }

    fn rewriters(&self, culprits: &[Candidate]) -> Vec<Candidate> {
        let mut known = self.grid.rewriters.borrow_mut();
        let mut rewriters = Vec::new();
        for &culprit in culprits {
            let spot = self.spot_of(culprit);
            let positions = known
                .entry(spot)
                .or_insert_with(|| self.grid.tracks[self.track].rewriters_of(spot.position));
            rewriters.extend(
                positions
                    .iter()
                    .map(|&position| self.grid.moved(culprit, Spot { position, ..spot })),
            );
        }
        rewriters
    }
}
