//! The search, as a pure function from candidates, observations and a policy to the next probes
//! or a conclusion. `docs/search.md` explains the method.
//!
//! [`step`] searches one graph for one change. The files that build on it put that to use for one test: on a
//! line ([`change`]), across several axes ([`space`]) and among the members of a set ([`subset`]).
//! [`taken_back`], [`causes`] and [`confirm`] hold the experiments by which an answer is then tested.

mod answer;
mod causes;
mod change;
mod choose;
mod coarse;
mod conclusion;
mod confirm;
mod evidence;
mod failure;
mod first_build;
mod graph;
mod line;
mod metric;
mod policy;
mod posterior;
mod probe;
mod rates;
mod round;
mod route;
mod space;
mod step;
mod subset;
mod subsets;
mod taken_back;
mod test_search;
#[cfg(test)]
mod tests;
mod trial;
mod width;

pub use answer::{Answer, Note, Share};
pub use causes::live_causes;
pub use change::changes;
pub use confirm::{confirm, contradicted_candidate};
pub use failure::is_untestable;
pub use graph::Graph;
pub use line::{Candidate, Line};
pub use policy::{Costs, Policy};
pub use probe::{Demand, Probe, ProbePlan};
pub use round::plan_round;
pub use route::Route;
pub use space::{Space, search_space};
pub use subset::{GuiltySubset, guilty_subset};
pub use subsets::Subsets;
pub use taken_back::{History, Overwrites};
pub use test_search::{Oracle, Progress, Target, TestSearch};
pub use trial::{Trial, Trials, Trust};
pub use width::{BuildCost, BuildCosts, Outlook};
// The benchmark drives the search of one graph through these.
#[allow(unused_imports)]
pub use {
    conclusion::Conclusion,
    evidence::{Observation, Seen},
    graph::Node,
    step::{Search, Step},
    subset::smallest_subset,
};
