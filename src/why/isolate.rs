//! `--isolate`: what each of two installs built is run on the other's runtime.

use super::asking::{Likeness, likeness};
use super::stop::Staged;
use super::subject::Subject;
use crate::bisect::Prober;
use crate::model::{Configuration, Side};

/// The half of ROCm that the change follows, or why the installs cannot be crossed.
pub enum Isolated {
    Side(Side),
    Uncrossable(Vec<String>),
}

pub fn isolate(prober: &mut Prober, subject: &Subject) -> Staged<Isolated> {
    if subject.is_of_build() {
        return Ok(Isolated::Side(Side::Compiler));
    }
    let mut seen = Vec::new();
    let mut obstacles = Vec::new();
    for (builder, runner) in [
        (subject.good(), subject.bad()),
        (subject.bad(), subject.good()),
    ] {
        let crossed = Configuration {
            runtime: Some(runner.toolchain.clone()),
            ..builder.clone()
        };
        match likeness(prober, subject, crossed)? {
            Likeness::Unknown(why) => obstacles.push(format!(
                "the installs cannot be crossed: the build of ROCm {} on the runtime of {} gives {why}",
                builder.toolchain, runner.toolchain
            )),
            known => seen.push(known),
        }
    }
    Ok(match seen[..] {
        [Likeness::Bad, Likeness::Good] => Isolated::Side(Side::Runtime),
        [Likeness::Good, Likeness::Bad] => Isolated::Side(Side::Compiler),
        [_, _] => Isolated::Side(Side::Both),
        _ => Isolated::Uncrossable(obstacles),
    })
}
