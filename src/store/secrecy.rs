//! The database holds no secret that was known when it was written.
//!
//! Every JSON column is written by [`to_json`], and every other text through [`stored_text`]. A store
//! that is opened for work reveals the secrets again as it reads, so that a search judges the text as
//! it was. One that is only looked at leaves them hidden.

use std::borrow::Cow;

use crate::secrets;

pub fn to_json(value: &impl serde::Serialize) -> rusqlite::Result<String> {
    let json = serde_json::to_string(value)
        .map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?;
    Ok(secrets::hide_known_in_json(&json).into_owned())
}

/// A name in the form in which it is stored. It can be revealed again.
pub fn stored_text(text: &str) -> Cow<'_, str> {
    secrets::hide_known(text)
}

/// A log in the form in which it is stored. A test may print a secret that gpubisect never met, so
/// whatever is written like one is hidden too.
pub fn stored_log(log: &str) -> Cow<'_, str> {
    secrets::hide(log)
}

/// What a store does with the markers of secrets that it reads.
#[derive(Clone, Copy)]
pub enum Markers {
    Kept,
    Revealed,
}

impl Markers {
    pub fn text(self, stored: String) -> String {
        match self {
            Self::Kept => stored,
            Self::Revealed => secrets::reveal(&stored).into_owned(),
        }
    }

    pub fn json(self, stored: String) -> String {
        match self {
            Self::Kept => stored,
            Self::Revealed => secrets::reveal_in_json(&stored).into_owned(),
        }
    }
}
