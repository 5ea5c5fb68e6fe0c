//! Splits a file that CMake generated into its commands. Nothing is evaluated.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::text::pattern;

#[derive(Debug, PartialEq)]
pub struct Command {
    /// In lower case.
    pub name: String,
    pub arguments: Vec<String>,
}

/// A comment, the opening of a bracket argument, a quoted argument, a parenthesis, or a bare word.
static TOKEN: LazyLock<Regex> =
    LazyLock::new(|| pattern(r##"(?s)#[^\n]*|\[=*\[|"(?:\\.|[^"\\])*"|[()]|[^\s()"#]+"##));
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\\([^;\w])"));

pub fn commands(text: &str) -> Vec<Command> {
    let mut commands = Vec::new();
    let mut words = Vec::new();
    let mut depth = 0_usize;
    let mut rest = text;
    while let Some(found) = TOKEN.find(rest) {
        rest = &rest[found.end()..];
        match found.as_str() {
            "(" => depth += 1,
            ")" if depth > 1 => depth -= 1,
            ")" => {
                depth = 0;
                let mut arguments = std::mem::take(&mut words).into_iter();
                commands.extend(arguments.next().map(|name: String| Command {
                    name: name.to_lowercase(),
                    arguments: arguments.collect(),
                }));
            }
            comment if comment.starts_with('#') => {}
            opening if opening.len() > 1 && opening.replace('=', "") == "[[" => {
                let closing = opening.replace('[', "]");
                let (inside, after) = rest.split_once(&closing).unwrap_or((rest, ""));
                words.push(inside.to_string());
                rest = after;
            }
            word => {
                let unquoted = word.strip_prefix('"').and_then(|it| it.strip_suffix('"'));
                words.push(ESCAPE.replace_all(unquoted.unwrap_or(word), "$1").into());
            }
        }
    }
    commands
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::fuzz;

    const FILE: &str = r##"# A comment (with "quotes
ADD_TEST([=[a ]] (b)]=] "/b/my app" "say \"#1\"" "")
if(("x" MATCHES y))
subdirs(inner)"##;

    #[test]
    fn each_kind_of_argument_is_read() {
        let read = commands(FILE);
        let names: Vec<&str> = read.iter().map(|command| command.name.as_str()).collect();
        assert_eq!(names, ["add_test", "if", "subdirs"]);
        assert_eq!(
            read[0].arguments,
            ["a ]] (b)", "/b/my app", "say \"#1\"", ""]
        );
    }

    #[test]
    fn mutated_files_give_no_more_commands_than_they_close() {
        for text in fuzz::mutated(FILE) {
            assert!(commands(&text).len() <= text.matches(')').count());
        }
    }
}
