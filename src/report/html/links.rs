//! Links to the pages of tests. A site that is narrowed by filters lacks the pages of some.

use std::collections::HashSet;

use maud::{Markup, html};

use super::frame::test_page;
use crate::report::one_line;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct TestName<'a> {
    pub suite: &'a str,
    pub test: &'a str,
}

/// The addresses of the tests' pages that the site has.
#[derive(Default)]
pub struct TestPages(pub HashSet<String>);

impl TestPages {
    pub fn has(&self, suite: &str, test: &str) -> bool {
        self.0.contains(&test_page(suite, test))
    }

    fn link(&self, TestName { suite, test }: TestName, up: &str) -> Markup {
        html! {
            @if self.has(suite, test) {
                a href={ (up) (test_page(suite, test)) } title=(one_line(suite)) { (one_line(test)) } " "
            } @else {
                span { (one_line(test)) } " "
            }
        }
    }

    /// Links to all these tests. Those after the first `most` unfold on a click.
    pub(super) fn links(&self, tests: &[TestName], most: usize, up: &str) -> Markup {
        let (shown, folded) = tests.split_at(most.min(tests.len()));
        html! {
            div.links {
                @for &test in shown { (self.link(test, up)) }
                @if !folded.is_empty() {
                    details {
                        summary { "and " (folded.len()) " more" }
                        @for &test in folded { (self.link(test, up)) }
                    }
                }
            }
        }
    }
}
