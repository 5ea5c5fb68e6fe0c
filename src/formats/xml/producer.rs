//! The tools that write JUnit, and what sets each apart.

use super::dialect::Attributes;

/// The tool that wrote a suite.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Producer {
    /// It may give rows to a case's sections, and none to the case.
    Catch2Version2,
    Catch2Version3,
    Pytest,
    Lit,
    /// Julia's ReTestItems, which counts the checks in each case.
    TestItems,
    #[default]
    Other,
}

impl Producer {
    pub fn of(suite: &Attributes) -> Self {
        let has = |name| !suite.get(name).is_empty();
        if suite.get("hostname") == "tbd" {
            if has("skipped") {
                Self::Catch2Version3
            } else {
                Self::Catch2Version2
            }
        } else if suite.get("name") == "pytest" {
            Self::Pytest
        } else if !has("timestamp") && !has("errors") {
            Self::Lit
        } else {
            Self::Other
        }
    }

    /// Whether a case may have several rows, and the totals then count something else than cases.
    pub fn splits_cases(self) -> bool {
        matches!(
            self,
            Self::Catch2Version2 | Self::Catch2Version3 | Self::Pytest
        )
    }
}

/// Whether a class name begins with the path of this file of Python, as pytest's do.
pub fn is_in_module(class: &str, file: &str) -> bool {
    let Some(module) = file.strip_suffix(".py") else {
        return false;
    };
    format!("{class}.").starts_with(&format!("{}.", module.replace('/', ".")))
}

/// pytest's node id. Its class name is the module's path and then the classes, all joined by dots.
pub fn node_id(class: &str, name: &str, file: &str) -> String {
    if class.is_empty() {
        // A file that could not be collected is named as its module.
        return format!("{}.py", name.trim_end_matches(".py").replace('.', "/"));
    }
    let parts: Vec<&str> = class.split('.').collect();
    let is_class = |part: &&&str| part.starts_with(char::is_uppercase);
    let module_parts = if is_in_module(class, file) {
        file.split(['/', '.']).count() - 1
    } else {
        parts.len() - parts[1..].iter().rev().take_while(is_class).count()
    };
    let (path, classes) = parts.split_at(module_parts);
    format!(
        "{}.py::{}",
        path.join("/"),
        [classes, &[name]].concat().join("::")
    )
}
