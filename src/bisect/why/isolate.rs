//! `--isolate`: what each of two installs built is run on the other's runtime.

use super::{Staged, Subject};
use crate::bisect::Bisector;
use crate::bisect::notes::why_untestable;
use crate::model::{Configuration, Side};
use crate::search::Candidate;

impl Bisector<'_> {
    pub(super) fn isolate(&mut self, subject: &mut Subject) -> Staged<()> {
        if self.is_of_build(subject) {
            subject.finding.side = Some(Side::Compiler);
            return Ok(());
        }
        let crossed = |built: &Configuration, running: &Configuration| Configuration {
            runtime: Some(running.toolchain.clone()),
            ..built.clone()
        };
        let (before, after) = (&subject.before, &subject.after);
        let configurations = [
            before.clone(),
            crossed(before, after),
            crossed(after, before),
            after.clone(),
        ];
        let dimension = |candidate: Candidate| configurations[candidate.0].clone();
        let mut stage = self.stage(
            &dimension,
            (Candidate(0), Candidate(3)),
            vec![subject.test.clone()],
            None,
        )?;
        let mut changed = Vec::new();
        for mix in [Candidate(1), Candidate(2)] {
            if let Some(has_changed) = self.has_changed(&mut stage, mix)? {
                changed.push(has_changed);
                continue;
            }
            let configuration = &configurations[mix.0];
            let note = format!(
                "the installs cannot be crossed: the build of ROCm {} on the runtime of {} gives {}",
                configuration.toolchain,
                configuration.running_toolchain(),
                why_untestable(stage.evidence.by_test[&subject.test].representative(mix)),
            );
            if !subject.finding.notes.contains(&note) {
                subject.finding.notes.push(note);
            }
        }
        subject.finding.side = match changed[..] {
            [true, false] => Some(Side::Runtime),
            [false, true] => Some(Side::Compiler),
            [_, _] => Some(Side::Both),
            _ => None,
        };
        Ok(())
    }
}
