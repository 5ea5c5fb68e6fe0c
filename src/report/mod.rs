//! Values in; text, JSON, JUnit, CSV, Markdown or HTML out. Names, logs and commit messages are
//! only ever text in each of them.

mod causes;
pub mod ci;
mod command_line;
mod excerpt;
pub mod gate;
mod grid;
mod health;
pub mod html;
mod issue;
pub mod json;
mod known;
pub mod markdown;
pub mod next;
pub mod package_bundle;
mod remarks;
mod running;
mod safe_text;
mod story;
pub mod support;
pub mod text;

pub use issue::issue;
pub use safe_text::{one_line, plain_log, printable};
