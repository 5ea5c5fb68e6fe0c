//! The stages `launch` and `setting` in words.

use itertools::Itertools;

use crate::codeobj::short_name;
use crate::model::text::{number, shell_line, some_of};
use crate::model::{KernelUse, LaunchDetails, Mishap};

/// A kernel's name is cut down to about so many characters.
const LONGEST_NAME: usize = 70;
/// So many kernels of each side get a line.
const MOST_SHOWN: usize = 3;

pub fn launch(kernels: &[String], details: &LaunchDetails) -> String {
    let names = kernels.iter().map(|name| short_name(name, LONGEST_NAME));
    let names = some_of(names, MOST_SHOWN);
    match details.mishap {
        Some(Mishap::Faults) => format!("the fault comes in {names}"),
        Some(Mishap::Hangs) => format!("it hangs in {names}"),
        Some(Mishap::Replaces) => {
            format!("{names} replaced another kernel, which is not tested as the cause")
        }
        Some(Mishap::Slower) | None => format!("the time goes into {names}"),
    }
}

fn kernel_use(used: &KernelUse) -> String {
    let launches = match used.launches {
        1 => "1 launch".to_string(),
        several => format!("{several} launches"),
    };
    let mut facts = vec![launches];
    facts.extend(
        used.seconds
            .map(|seconds| format!("{} ms", number(seconds * 1e3))),
    );
    let resources = [
        ("vgprs", used.vgprs),
        ("spills", used.spills),
        ("scratch", used.scratch),
        ("lds", used.lds),
    ];
    for (name, amount) in resources {
        facts.extend(amount.map(|amount| format!("{name} {amount}")));
    }
    format!(
        "{}: {}",
        short_name(&used.kernel, LONGEST_NAME),
        facts.join(", ")
    )
}

/// The label and the text of a line for each kernel on each side of the change.
pub fn sides(details: &LaunchDetails) -> Vec<(&'static str, String)> {
    let mut lines = Vec::new();
    for (label, uses) in [("before", &details.before), ("after", &details.after)] {
        let shown = uses.iter().take(MOST_SHOWN);
        lines.extend(shown.map(|used| (label, kernel_use(used))));
    }
    lines
}

pub fn setting(assignments: &[String], slowdown: Option<f64>) -> String {
    let cost = slowdown.map(|ratio| format!(", at {ratio:.2} times the good end's time"));
    let for_a_shell = |assignment: &String| {
        let (name, value) = assignment.split_once('=').unwrap_or((assignment, ""));
        format!("{name}={}", shell_line([value]))
    };
    let line = assignments.iter().map(for_a_shell).join(" ");
    format!("{line} cures it{}", cost.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cure_can_be_pasted_into_a_shell() {
        let cure = ["A=0".to_string(), "B=x; y".to_string()];
        assert_eq!(setting(&cure, None), "A=0 B='x; y' cures it");
    }
}
