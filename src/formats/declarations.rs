//! Cuts a C++ header into its declarations, as far as that can be done without its macros.
//!
//! A function with its body is one declaration. A namespace, a class or an enum is not: the line that opens
//! it, each of its members and the brace that closes it are one each. So is a directive outside a function.

use std::ops::Range;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::c_source::with_blank_comments;
use crate::model::text::pattern;

#[derive(Clone, Debug)]
pub struct Declaration {
    /// Where it lies in the header, in bytes.
    pub span: Range<usize>,
    /// The line on which it begins, from 1.
    pub line: usize,
    /// Its text, with spaces in place of its comments.
    pub code: String,
    pub nesting: Nesting,
}

/// How many more braces and conditionals are open after a piece of a header than before it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Nesting {
    pub braces: isize,
    pub conditionals: isize,
}

/// A text without its spacing, which a release may change on every line.
pub fn without_spacing(code: &str) -> String {
    code.replace(|c: char| c.is_whitespace() || c == '\\', "")
}

impl Declaration {
    /// The function, macro, type or member that it declares. Another directive is its own name.
    pub fn name(&self) -> String {
        static MACRO: LazyLock<Regex> = LazyLock::new(|| pattern(r"^#\s*define\s+(\w+)"));
        static DECORATION: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"\btemplate\s*<(?:[^<>]|<[^<>]*>)*>|\b(?:__attribute__|__declspec|alignas|decltype)\s*\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)",
            )
        });
        static DECLARED: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"(\boperator\b[^(]*|\w+)\s*(?:[(\[=;,{]|:[^:]|$)"));
        let found = if self.code.starts_with('#') {
            MACRO.captures(&self.code).map(|found| found[1].to_string())
        } else {
            let plain = DECORATION.replace_all(&self.code, "");
            DECLARED.captures(&plain).map(|found| found[1].to_string())
        };
        found
            .as_ref()
            .unwrap_or(&self.code)
            .split_whitespace()
            .join(" ")
    }
}

/// Follows the tokens of one declaration, to see where it ends.
#[derive(Default)]
struct Reader {
    parentheses: usize,
    /// How many braces are open in a function's body or an initialiser.
    body_depth: usize,
    /// Whether the next brace would open a body, and not a namespace, a class or an enum.
    expects_body: bool,
    is_template: bool,
    nesting: Nesting,
}

impl Reader {
    /// Says whether the declaration ends with this token.
    fn take(&mut self, token: &str, is_first: bool) -> bool {
        let is_outside = self.parentheses == 0 && self.body_depth == 0;
        if let Some(directive) = token.strip_prefix('#') {
            let directive = directive.trim_start();
            self.nesting.conditionals += isize::from(directive.starts_with("if"));
            self.nesting.conditionals -= isize::from(directive.starts_with("endif"));
            return is_first;
        }
        match token {
            "(" => self.parentheses += 1,
            ")" => {
                self.parentheses = self.parentheses.saturating_sub(1);
                self.expects_body = true;
            }
            "=" => self.expects_body = true,
            "template" | "<" => self.is_template = true,
            "struct" | "class" | "union" | "enum" | "namespace" if is_outside => {
                self.expects_body = false;
            }
            "{" if is_outside && !self.expects_body => {
                self.nesting.braces += 1;
                return true;
            }
            "{" => self.body_depth += 1,
            "}" if self.body_depth == 0 => {
                self.nesting.braces -= 1;
                return true;
            }
            "}" => {
                self.body_depth -= 1;
                return self.body_depth == 0 && self.parentheses == 0;
            }
            ";" => return is_outside,
            "," => return is_outside && !self.is_template,
            _ => {}
        }
        false
    }
}

pub fn declarations(header: &str) -> Vec<Declaration> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"#(?:\\\r?\n|[^\n])*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'|\w+|\S"#)
    });
    let code = with_blank_comments(header);
    let line_ends = header.match_indices('\n').map(|(at, _)| at).collect_vec();
    let mut found = Vec::new();
    let mut reader = Reader::default();
    let mut start = None;
    let mut tokens = TOKEN.find_iter(&code).peekable();
    while let Some(token) = tokens.next() {
        let is_last = reader.take(token.as_str(), start.is_none());
        let first_byte = *start.get_or_insert(token.start());
        // The last item of an enum has no comma, and the brace after it is no part of it.
        let next = tokens.peek().map(regex::Match::as_str);
        let is_before_end = next.is_none() || (next == Some("}") && reader.body_depth == 0);
        if is_last || is_before_end {
            found.push(Declaration {
                span: first_byte..token.end(),
                line: 1 + line_ends.partition_point(|&end| end < first_byte),
                code: code[first_byte..token.end()].trim_end().to_string(),
                nesting: reader.nesting,
            });
            reader = Reader::default();
            start = None;
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn functions_members_and_directives_are_declarations_of_their_own() {
        let header = "#define A(x) \\\n  x\nextern \"C\" {\nenum Kind { first = 1, last };\n\
            template <class T, int N = 2> struct Pair { T x; /* } */ Pair(T a) : x(a) {} };\n\
            __attribute__((aligned(4))) inline int sum(int a, int b) {\n#if B\n  return '}';\n#endif\n}\n\
            bool operator==(K a, K b);\n}\n";
        let names = declarations(header)
            .iter()
            .map(Declaration::name)
            .join(" | ");
        assert_eq!(
            names,
            "A | extern \"C\" { | Kind | first | last | } | ; | Pair | x | Pair | } | ; | sum | operator== | }"
        );
    }
}
