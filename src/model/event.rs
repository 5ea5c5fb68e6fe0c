//! What a command tells of its work while it goes on. Only `cli` prints it.

use super::Attempt;

pub enum Event<'a> {
    /// A stretch of work begins, with this many steps.
    Began(&'a str, usize),
    /// A build, a checkout or a fetch has ended.
    Step(String),
    /// An attempt is in the database.
    Recorded(&'a Attempt),
    /// A long step has begun.
    Doing(String),
    /// What a search saw at one candidate.
    Probed(String),
    /// How far a long piece of work is. Each replaces the one before.
    Progress(String),
    Note(String),
    Warning(String),
}

pub type Events<'a> = &'a dyn Fn(Event);
