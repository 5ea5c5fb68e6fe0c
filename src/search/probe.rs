//! What a search asks for: runs of a test at some candidates.

/// The probes that a search needs before it can go on. `P` is a node or a candidate.
#[derive(Clone, Debug, PartialEq)]
pub struct ProbePlan<P> {
    pub probes: Vec<Probe<P>>,
    /// Where the change may still lie.
    pub suspects: Vec<P>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Probe<P> {
    pub at: P,
    pub runs: u32,
    /// Whether it must be built first.
    pub builds: bool,
    pub demand: Demand,
}

/// What kind of build a probe must run in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Demand {
    /// A cached or an incremental one will do.
    #[default]
    Any,
    /// One that this bisection made from nothing, restored to what the build left before each run.
    Clean,
    /// The same, and made again now.
    Rebuilt,
}
