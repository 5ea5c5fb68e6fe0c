//! The comments and the directives of C++ source, as far as they can be read without its macros.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::text::pattern;

/// Source text in which `replacement` of each comment stands in its place.
fn replace_comments(code: &str, replacement: fn(&str) -> String) -> String {
    static COMMENT_OR_STRING: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?s)/\*.*?\*/|//[^\n]*|"[^"\n]*""#));
    let replace = |found: &regex::Captures| match &found[0] {
        string if string.starts_with('"') => string.to_string(),
        comment => replacement(comment),
    };
    COMMENT_OR_STRING.replace_all(code, replace).into_owned()
}

/// Source text without its comments. Every line keeps its number.
pub fn without_comments(code: &str) -> String {
    replace_comments(code, |comment| "\n".repeat(comment.matches('\n').count()))
}

/// Source text with spaces in place of its comments. Every byte keeps its offset.
pub fn with_blank_comments(code: &str) -> String {
    replace_comments(code, |comment| " ".repeat(comment.len()))
}

#[derive(Debug, PartialEq)]
pub enum Directive {
    /// `is_quoted` tells `"a.h"`, which is first looked for beside the file, from `<a.h>`.
    Include {
        header: String,
        is_quoted: bool,
    },
    /// `#ifndef` with its macro.
    IfNotDefined(String),
    /// `#if` or `#ifdef`.
    If,
    EndIf,
    Define(String),
    PragmaOnce,
    Other,
}

pub struct Line<'t> {
    /// As it is written, with its comments.
    pub text: &'t str,
    pub directive: Option<Directive>,
}

impl Line<'_> {
    /// How the line changes the number of open conditionals.
    pub fn nesting(&self) -> isize {
        match self.directive {
            Some(Directive::If | Directive::IfNotDefined(_)) => 1,
            Some(Directive::EndIf) => -1,
            _ => 0,
        }
    }
}

fn directive(code: &str) -> Option<Directive> {
    static DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"^\s*#\s*(?<word>\w+)\s*(?:(?<bracket>[<"])(?<header>[^>"]+)[>"]|(?<name>\w*))"#)
    });
    let found = DIRECTIVE.captures(code)?;
    let name = found.name("name").map_or("", |name| name.as_str());
    Some(match (&found["word"], found.name("header")) {
        ("include", Some(header)) => Directive::Include {
            header: header.as_str().into(),
            is_quoted: &found["bracket"] == "\"",
        },
        ("ifndef", _) => Directive::IfNotDefined(name.into()),
        ("if" | "ifdef", _) => Directive::If,
        ("endif", _) => Directive::EndIf,
        ("define", _) => Directive::Define(name.into()),
        ("pragma", _) if name == "once" => Directive::PragmaOnce,
        _ => Directive::Other,
    })
}

/// Each line of a text, with its directive. What looks like one inside a comment is none.
pub fn lines(text: &str) -> Vec<Line<'_>> {
    let code = without_comments(text);
    let mut directives = code.lines().map(directive);
    let line = |text| Line {
        text,
        directive: directives.next().flatten(),
    };
    text.lines().map(line).collect()
}
