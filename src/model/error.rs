//! An error says what went wrong, where, and what to do. Its kind decides the exit code.

use std::fmt::Display;

use camino::Utf8Path;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// Bad usage or input.
    Input,
    /// The machine or an install is unfit.
    Unfit,
    /// Something that all candidates need, such as an index, fails for now. It stops the command, and is
    /// held against none of them.
    Outage,
    Interrupted,
    /// Whoever read our output has stopped reading.
    ClosedPipe,
}

#[derive(Clone, Debug)]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    pub details: Vec<String>,
    pub hints: Vec<String>,
}

impl Display for Error {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            details: Vec::new(),
            hints: Vec::new(),
        }
    }

    pub fn input(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Input, message)
    }

    pub fn unfit(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unfit, message)
    }

    pub fn interrupted() -> Self {
        Self::new(ErrorKind::Interrupted, "interrupted")
    }

    pub fn unreadable(path: &Utf8Path, cause: impl Display) -> Self {
        Self::input(format!("cannot read {path}: {cause}"))
    }

    pub fn detail(mut self, text: impl AsRef<str>) -> Self {
        self.details.extend(
            text.as_ref()
                .lines()
                .filter(|line| !line.trim().is_empty())
                .map(String::from),
        );
        self
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hints.push(hint.into());
        self
    }

    /// The message and its hints, as one sentence.
    pub fn with_cure(&self) -> String {
        [std::slice::from_ref(&self.message), &self.hints]
            .concat()
            .join("; ")
    }

    /// Adds a hint that names the candidates closest to `typed`, if any is close.
    pub fn suggest<'a>(self, typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Self {
        match super::text::near_misses(typed, candidates).as_slice() {
            [] => self,
            near => self.hint(format!("did you mean `{}`?", near.join("` or `"))),
        }
    }
}

/// Turns a failure of the system into an error that names the action and the path.
pub trait OrUnfit<T> {
    fn or_unfit(self, action: &str, path: &Utf8Path) -> Result<T>;
}

impl<T, E: Display> OrUnfit<T> for std::result::Result<T, E> {
    fn or_unfit(self, action: &str, path: &Utf8Path) -> Result<T> {
        self.map_err(|cause| Error::unfit(format!("cannot {action} {path}: {cause}")))
    }
}
