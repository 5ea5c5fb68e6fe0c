//! Where LLVM's IR says that a function was written.

use camino::{Utf8Path, Utf8PathBuf};

use crate::model::text::pattern;

#[derive(Debug, PartialEq)]
pub enum Place {
    /// The IR has debug information, which names a source.
    InSource { file: Utf8PathBuf, line: usize },
    /// It has none, and this is the line of the IR itself.
    InIr { line: usize },
}

/// The place of the first function whose symbol is accepted.
pub fn place_of(ir: &str, is_wanted: impl Fn(&str) -> bool) -> Option<Place> {
    let defined = pattern(r#"^define [^@]*@"?([^"(]+)"?\((?:.* !dbg (!\d+))?"#);
    let mut definitions = ir
        .lines()
        .enumerate()
        .filter_map(|(index, line)| Some((index, defined.captures(line)?)));
    let (index, found) = definitions.find(|(_, found)| is_wanted(&found[1]))?;
    let Some(subprogram) = found.get(2) else {
        return Some(Place::InIr { line: index + 1 });
    };
    let field = |node: &str, name: &str| {
        let start = format!("{node} = ");
        let line = ir.lines().find(|line| line.starts_with(&start))?;
        let found = pattern(&format!(r#"[( ]{name}: (?:"([^"]*)"|([^,)]+))"#)).captures(line)?;
        Some(found.get(1).or(found.get(2))?.as_str().to_string())
    };
    let file = field(subprogram.as_str(), "file")?;
    Some(Place::InSource {
        file: Utf8Path::new(&field(&file, "directory")?).join(field(&file, "filename")?),
        line: field(subprogram.as_str(), "line")?.parse().ok()?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_function_is_placed_by_its_debug_information_or_else_by_its_line() {
        let ir = "define void @plain() {\n}\ndefine hidden i32 @_Z1fi(i32 %0) #1 !dbg !7 {\n}\n\
            !7 = distinct !DISubprogram(name: \"f\", scope: !2, file: !3, line: 12, scopeLine: 13)\n\
            !3 = !DIFile(filename: \"eos.h\", directory: \"src\")\n";
        let place = |symbol: &str| place_of(ir, |name| name == symbol);
        assert_eq!(place("plain"), Some(Place::InIr { line: 1 }));
        assert_eq!(
            place("_Z1fi"),
            Some(Place::InSource {
                file: "src/eos.h".into(),
                line: 12
            })
        );
        assert_eq!(place("absent"), None);
    }
}
