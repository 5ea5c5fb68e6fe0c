//! A static site that needs no server and no network. Every value is escaped by the template.

mod bisection;
mod failures;
mod front;
pub mod map;
mod parts;
mod plots;
mod test;

pub use bisection::bisection;
pub use failures::failures;
pub use front::index;
use maud::{DOCTYPE, Markup, html};
pub use test::TestPage;

use super::one_line;
use crate::compare::{Cell, Standing};
use crate::model::{Outcome, digest};

pub const ASSETS: [(&str, &str); 3] = [
    ("style.css", include_str!("style.css")),
    ("map.js", include_str!("map.js")),
    ("log.js", include_str!("log.js")),
];

/// A test's page is named by a digest, since its name may be anything.
pub fn test_page(suite: &str, test: &str) -> String {
    format!("tests/{}.html", digest(&(suite, test)))
}

pub fn bisection_page(id: i64) -> String {
    format!("bisections/{id}.html")
}

/// `up` leads from the page to the top of the site.
fn page(title: &str, up: &str, body: Markup) -> String {
    let markup = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="color-scheme" content="light dark";
                title { (one_line(title)) " - gpubisect" }
                link rel="stylesheet" href={ (up) "style.css" };
            }
            body {
                nav {
                    strong { "gpubisect" }
                    a href={ (up) "index.html" } { "Results" }
                    a href={ (up) "failures.html" } { "Failures" }
                }
                main { (body) }
                script src={ (up) "log.js" } {}
            }
        }
    };
    markup.into_string()
}

/// One letter, which is both a style's name and a cell of the map's data.
fn code(cell: &Cell) -> &'static str {
    match (cell.standing(), cell.representative.outcome) {
        (Some(Standing::Flaky), _) => "k",
        (Some(Standing::Passing), _) => "p",
        (_, Outcome::BuildFail) => "c",
        (Some(Standing::Failing), _) => "f",
        (Some(Standing::Built), _) => "b",
        (_, Outcome::Error) => "e",
        _ => "s",
    }
}
