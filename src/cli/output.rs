//! Results, which go to standard output with their secrets hidden.

use std::io::{self, BufWriter, Write};

use crate::model::{Attempt, Error, ErrorKind, Result};
use crate::report::json::{self, Document, ResultJson};
use crate::report::printable;
use crate::secrets;

/// Buffered standard output.
pub struct Out(BufWriter<io::StdoutLock<'static>>);

fn unwritable(error: io::Error) -> Error {
    let kind = if error.kind() == io::ErrorKind::BrokenPipe {
        ErrorKind::ClosedPipe
    } else {
        ErrorKind::Unfit
    };
    Error::new(kind, format!("cannot write the output: {error}"))
}

impl Out {
    pub fn new() -> Self {
        Self(BufWriter::with_capacity(64 * 1024, io::stdout().lock()))
    }

    fn write(&mut self, text: &str) -> Result<()> {
        self.0.write_all(text.as_bytes()).map_err(unwritable)
    }

    /// Writes a piece of CSV or XML, whose values were made printable before they were escaped.
    pub fn markup(&mut self, text: &str) -> Result<()> {
        self.write(&secrets::hide_known(text))
    }

    /// Writes a piece of JSON, which does not end inside a string.
    pub fn json(&mut self, json: &str) -> Result<()> {
        self.write(&secrets::hide_in_json(json))
    }

    pub fn finish(mut self) -> Result<()> {
        self.0.flush().map_err(unwritable)
    }
}

/// Prints a whole result as it is, so it must hold nothing of the user's. A reader that has left is no
/// reason to change the exit code.
pub fn verbatim(text: &str) -> Result<()> {
    let mut out = Out::new();
    match out.write(text).and_then(|()| out.finish()) {
        Err(error) if error.kind == ErrorKind::ClosedPipe => Ok(()),
        printed => printed,
    }
}

pub fn text(text: &str) -> Result<()> {
    verbatim(&printable(text))
}

pub fn document(document: &Document) -> Result<()> {
    verbatim(&json_line(document))
}

/// A document as it is printed.
pub fn json_line(document: &Document) -> String {
    secrets::hide_in_json(&document.to_line()).into_owned()
}

/// Prints a JSON object whose `results` come one at a time. `each` then gives its other fields.
pub fn results<'d>(
    each: impl FnOnce(&mut dyn FnMut(&Attempt) -> Result<()>) -> Result<Document<'d>>,
) -> Result<()> {
    let mut out = Out::new();
    out.write(json::BEFORE_RESULTS)?;
    let mut separator = "";
    let rest = each(&mut |attempt| {
        out.write(std::mem::replace(&mut separator, ","))?;
        out.json(&ResultJson::of(attempt).to_text())
    })?;
    out.json(&rest.after_results())?;
    out.finish()
}
