//! What all pages of the site have in common: their addresses, their assets, and the frame around each.

use jiff::Timestamp;
use maud::{DOCTYPE, Markup, html};

use crate::compare::{Cell, Standing};
use crate::model::{Kind, Outcome, Platform, digest};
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

/// The place on a test's page of the log that shows a failure.
pub fn log_anchor(kind: Option<Kind>, signature: Option<&str>) -> String {
    format!("log-{}", digest(&(kind, signature)))
}

/// One writing of the site, which every page names.
pub struct Edition {
    pub written: Timestamp,
    /// What the site is narrowed to, in words.
    pub filters: Vec<String>,
}

impl Edition {
    /// `up` leads from the page to the top of the site.
    pub(super) fn page(&self, title: &str, up: &str, body: Markup) -> String {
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
                        a href={ (up) "index.html#tests" } { "All tests" }
                        a href={ (up) "support.html" } { "Support" }
                        a href={ (up) "failures.html" } { "Failures" }
                        a href={ (up) "bisections.html" } { "Bisections" }
                        span #edition {
                            "Written " (self.written.strftime("%Y-%m-%d %H:%M UTC")) ", "
                            @if self.filters.is_empty() {
                                "with no filter"
                            } @else {
                                strong { "only for " (one_line(&self.filters.join("; "))) }
                            }
                        }
                    }
                    main { (body) }
                    script src={ (up) "log.js" } {}
                }
            }
        };
        markup.into_string()
    }
}

/// The letter for how a cell stands. It is both a class in `style.css` and a key of `CELLS` in `map.js`.
pub fn code(cell: &Cell) -> &'static str {
    let configuration = &cell.representative.configuration;
    // Its column is named for a GPU, which the test never used.
    let is_only_host = configuration.platform == Platform::Host && configuration.arch.is_some();
    match (cell.standing(), cell.representative.outcome) {
        (Some(Standing::Passing), _) if is_only_host => "h",
        (Some(Standing::Failing), _) if cell.representative.known_issue().is_some() => "n",
        (Some(Standing::Flaky), _) => "k",
        (Some(Standing::Passing), _) => "p",
        (_, Outcome::BuildFail) => "c",
        (Some(Standing::Failing), _) => "f",
        (Some(Standing::Built), _) => "b",
        (_, Outcome::Error) => "e",
        _ => "s",
    }
}
