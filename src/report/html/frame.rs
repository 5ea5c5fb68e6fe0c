//! What all pages of the site have in common: their addresses, their assets, and the frame around each.

use maud::{DOCTYPE, Markup, html};

use crate::compare::{Cell, Standing};
use crate::model::{Outcome, digest};
use crate::report::one_line;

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
pub fn page(title: &str, up: &str, body: Markup) -> String {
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

/// The letter for how a cell stands. It is both a class in `style.css` and a key of `CELLS` in `map.js`.
pub fn code(cell: &Cell) -> &'static str {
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
