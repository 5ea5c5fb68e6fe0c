//! The stage below a component or its headers: the commit in that component's own repositories.

use std::cell::RefCell;
use std::ops::ControlFlow::Continue;

use indexmap::IndexSet;
use itertools::Itertools;

use super::asking::{ask, cause_of, first_change, open};
use super::stop::Staged;
use super::subject::Subject;
use super::timeline::{Span, Timeline};
use crate::bisect::{Dimension, Prober, Purpose};
use crate::model::text::{count, short, some_of};
use crate::model::{Cause, Commits, Configuration, Details, Event, Overlay, Step, Verdict};
use crate::rocm::components::{HEADER_FOLDERS, HEADERS, Sources};
use crate::search::{
    Answer, Candidate, History, Line, Overwrites, Progress, TestSearch, changes, live_causes,
};
use crate::vcs::commits_touching;

/// A note names at most so many commits.
const MOST_NAMED: usize = 8;

/// A component, and the commits of its repositories between the subject's two releases.
pub struct ComponentHistory {
    pub component: String,
    pub sources: Sources,
    pub spans: Vec<Span>,
    /// Whether the user allows builds as large as LLVM's.
    pub may_build_large: bool,
}

/// The states of a component's repositories, each laid over one install.
struct States<'s> {
    history: &'s ComponentHistory,
    timeline: &'s Timeline<'s>,
    install: &'s Configuration,
    /// Whether a state is built in the tree that the one before it left.
    incremental: bool,
    /// A candidate's number is its place here. The states as they were committed come first, in their order.
    points: &'s RefCell<IndexSet<Point>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Point {
    state: usize,
    /// The states whose commits are taken back.
    reverted: Vec<usize>,
}

impl States<'_> {
    fn point(&self, candidate: Candidate) -> Point {
        self.points.borrow()[candidate.0].clone()
    }

    fn candidate(&self, point: Point) -> Candidate {
        Candidate(self.points.borrow_mut().insert_full(point).0)
    }
}

impl Dimension for States<'_> {
    fn configuration(&self, candidate: Candidate) -> Configuration {
        let point = self.point(candidate);
        let overlay = Overlay::Commit {
            component: self.history.component.clone(),
            revisions: self.timeline.revisions(point.state, &point.reverted),
            incremental: self.incremental,
        };
        Configuration {
            toolchain: self.install.toolchain.with_overlays(vec![overlay]),
            ..self.install.clone()
        }
    }
}

impl History for States<'_> {
    fn without(&self, at: Candidate, culprits: &[Candidate]) -> Candidate {
        let mut point = self.point(at);
        point
            .reverted
            .extend(culprits.iter().map(|&culprit| self.point(culprit).state));
        point.reverted.sort_unstable();
        point.reverted.dedup();
        self.candidate(point)
    }

    fn overwrites(&self, without: Candidate) -> Overwrites {
        let point = self.point(without);
        self.timeline.overwrites(point.state, &point.reverted)
    }

    fn rewriters(&self, culprits: &[Candidate]) -> Vec<Candidate> {
        let mut rewriters = Vec::new();
        for &culprit in culprits {
            let point = self.point(culprit);
            let states = self.timeline.rewriters_of(point.state).into_iter();
            rewriters.extend(states.map(|state| {
                self.candidate(Point {
                    state,
                    ..point.clone()
                })
            }));
        }
        rewriters
    }
}

/// One cause for each commit that is to blame.
pub fn search_rocm_commits(
    prober: &mut Prober,
    subject: &Subject,
    history: &ComponentHistory,
) -> Staged<Vec<Cause>> {
    let spans = &history.spans;
    let timeline = Timeline::new(spans);
    let obstacle = obstacle_to_building(history, &timeline);
    let is_untried = history.sources.build.is_some() && !history.sources.tried;
    let caveat = (is_untried && obstacle.is_none()).then(|| {
        format!(
            "the built-in recipe for {} has never been run on these sources; \
             if it fails, give your own `build` under `components:`",
            history.component
        )
    });
    if let Some(caveat) = &caveat {
        prober.lab.tell(Event::Warning(caveat.clone()));
    }
    let mut causes = match &obstacle {
        Some(why) => vec![Cause::undone(Step::RocmCommit, why)],
        None => search_timeline(prober, subject, history, &timeline)?,
    };
    causes[0].notes.extend(caveat);
    let has_guessed_ends = spans.iter().any(|span| !span.guesses.is_empty());
    let first = &mut causes[0];
    if first.proof().is_none() && obstacle.is_none() && has_guessed_ends {
        first.notes.push(
            "the change may lie outside this history; fetch the tags of both releases".into(),
        );
    } else if first.proof().is_none() {
        first.notes.extend(
            spans
                .iter()
                .filter_map(|span| what_is_left(span, subject.culprits(Step::File))),
        );
    }
    first
        .notes
        .extend(spans.iter().flat_map(|span| span.guesses.clone()));
    Ok(causes)
}

/// Why the states of a timeline cannot be built and searched, if they cannot.
fn obstacle_to_building(history: &ComponentHistory, timeline: &Timeline) -> Option<String> {
    let ComponentHistory {
        component, sources, ..
    } = history;
    if timeline.len() < 2 {
        Some(format!(
            "no commit between the two releases changes {component}"
        ))
    } else if sources.build.is_none() && component != HEADERS {
        Some(format!(
            "to search its commits, give {component} a `build` under `components:`"
        ))
    } else if sources.large && !history.may_build_large {
        // The ends, the halvings, and the two sides of the culprit from nothing.
        let cost = count(
            2 + timeline.len().next_power_of_two().ilog2() as usize + 2,
            "build",
        );
        Some(format!(
            "this takes about {cost} of {component}, each as large as LLVM's; `gpubisect why --build-large` goes on"
        ))
    } else {
        None
    }
}

/// Lays each state of the repositories over the newer install, or else over the older. The two ends of the
/// history are the controls.
fn search_timeline(
    prober: &mut Prober,
    subject: &Subject,
    history: &ComponentHistory,
    timeline: &Timeline,
) -> Staged<Vec<Cause>> {
    let line = Line::chain((0..timeline.len()).map(Candidate).collect());
    let ends = (line.old_end(), line.new_end());
    let is_built = history.sources.build.is_some();
    let as_committed = |state| Point {
        state,
        reverted: Vec::new(),
    };
    let points = &RefCell::new((0..timeline.len()).map(as_committed).collect());
    for install in [&subject.after, &subject.before] {
        let states = |incremental| States {
            history,
            timeline,
            install,
            incremental,
            points,
        };
        // Incremental builds steer the search, and convict only with `--trust-stored`.
        let mut guess = None;
        if is_built && prober.rules().tests_answers() {
            let incremental = states(true);
            let mut stage = open(prober, subject, &incremental, ends)?;
            guess = Some(first_change(prober, &mut stage, &line)?);
        }
        let states = states(is_built && !prober.rules().tests_answers());
        let guess = guess.filter(|guess| guess.verdict.blames());
        let mut causes = convict(prober, subject, &states, &line, guess.as_ref())?;
        if causes.is_empty() && guess.is_some() {
            causes = convict(prober, subject, &states, &line, None)?;
        }
        if !causes.is_empty() {
            return Ok(causes);
        }
    }
    let component = &history.component;
    let why =
        format!("the two ends of the history of {component} do not behave as the two releases do");
    Ok(vec![Cause::undone(Step::RocmCommit, why)])
}

/// The causes on a line of states. Given a guess of where the change lies, only the guess's two sides are tested.
fn convict(
    prober: &mut Prober,
    subject: &Subject,
    states: &States,
    line: &Line,
    guess: Option<&Answer>,
) -> Staged<Vec<Cause>> {
    let ends = guess.map_or((line.old_end(), line.new_end()), |guess| {
        (guess.before, guess.after)
    });
    let question = |search: &TestSearch| -> Progress<Vec<Answer>> {
        let first = match guess {
            None => changes(search, line)?.remove(0),
            Some(guess) => {
                let step =
                    changes(search, &Line::chain(vec![guess.before, guess.after]))?.remove(0);
                if !step.verdict.blames() {
                    return Continue(vec![step]);
                }
                guess.clone()
            }
        };
        live_causes(search, states, line, first)
    };
    let mut stage = open(prober, subject, states, ends)?;
    let ruling = ask(prober, &mut stage, Purpose::Convict, &question)?;
    let mut causes = Vec::new();
    for answer in ruling
        .found()
        .iter()
        .filter(|answer| answer.verdict.blames())
    {
        let steps: Option<Vec<_>> = answer
            .suspects
            .iter()
            .map(|suspect| states.timeline.step(states.point(*suspect).state))
            .collect();
        let Some(steps) = steps else {
            let why = "the difference was made on the older release's own branch, before it parted from the newer";
            causes.push(Cause::undone(Step::RocmCommit, why));
            continue;
        };
        let commits = Commits {
            repository: Some(
                steps
                    .iter()
                    .map(|(span, _)| &span.address)
                    .unique()
                    .join(", "),
            ),
            subjects: steps
                .iter()
                .map(|(span, id)| span.repo.subject(id).unwrap_or_default())
                .collect(),
        };
        let ids = steps.iter().map(|(_, id)| id.to_string()).collect();
        let mut cause = cause_of(
            prober,
            &stage,
            &ruling,
            answer,
            Details::RocmCommit(commits),
            ids,
        );
        if answer.verdict == Verdict::Range {
            cause.notes.extend(notes_on_range(
                &cause,
                states.timeline,
                subject.culprits(Step::File),
            ));
        }
        causes.push(cause);
    }
    Ok(causes)
}

/// The notes for a cause that is a range of commits. `headers` are the guilty ones, if any are known.
fn notes_on_range(cause: &Cause, timeline: &Timeline, headers: &[String]) -> Vec<String> {
    let mut notes = vec![
        "no state that can be tested tells these commits apart, so it is one of them".to_string(),
    ];
    let touching = timeline
        .spans
        .iter()
        .flat_map(|span| touching(span, headers))
        .collect_vec();
    let likeliest = cause
        .culprits()
        .iter()
        .filter(|commit| touching.contains(commit));
    let likeliest = some_of(likeliest.map(|commit| short(commit)), MOST_NAMED);
    if !likeliest.is_empty() {
        notes.push(format!(
            "of those, the guilty files are touched by {likeliest}"
        ));
    }
    notes
}

/// A link that compares two revisions, where the repository is on the web.
pub fn comparison(address: &str, old: &str, new: &str) -> String {
    if address.starts_with("https://") {
        format!("{}/compare/{old}...{new}", address.trim_end_matches(".git"))
    } else {
        format!("{}..{} in {address}", short(old), short(new))
    }
}

/// The commits of a span that touch the guilty headers. If the span has no old end, all its history counts.
fn touching(span: &Span, headers: &[String]) -> Vec<String> {
    if headers.is_empty() {
        return Vec::new();
    }
    let paths = HEADER_FOLDERS
        .iter()
        .cartesian_product(headers)
        .map(|(folder, header)| format!("{folder}/{header}"));
    commits_touching(
        &span.repo,
        span.old.as_deref(),
        &span.new,
        &paths.collect_vec(),
    )
    .unwrap_or_default()
}

/// The range that was not searched, and the commits in it that touch the guilty headers.
fn what_is_left(span: &Span, headers: &[String]) -> Option<String> {
    let range = format!(
        "the range is {}",
        comparison(&span.address, span.old.as_ref()?, &span.new)
    );
    let listed = some_of(
        touching(span, headers).iter().map(|commit| short(commit)),
        MOST_NAMED,
    );
    Some(if listed.is_empty() {
        range
    } else {
        format!("{range}; the guilty files are touched by {listed}")
    })
}
