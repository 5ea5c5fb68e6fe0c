//! The version of code objects in a mix. A runtime loads none that is newer than its own compiler's, so with
//! each compiler's default, no mix of a newer compiler and an older runtime could run a kernel.

use super::subject::Subject;
use crate::model::{Configuration, Overlay, Platform, is_nvidia};

/// The version that a release's compiler writes unless it is told otherwise.
fn usual_version(end: &Configuration) -> Option<u8> {
    Some(match end.toolchain.version.as_ref()?.triple() {
        [0..=5, _, _] => 4,
        [6, 0..=3, _] => 5,
        _ => 6,
    })
}

/// The overlay that has every compiler write the older release's version. `None` where the releases agree, or
/// no code object is ever loaded.
pub(super) fn older_code_objects(subject: &Subject) -> Option<Overlay> {
    let may_use_device = !subject.is_of_build()
        && subject.finding.platform != Some(Platform::Host)
        && !is_nvidia(subject.before.arch_name());
    let version = usual_version(&subject.before)?;
    (may_use_device && version < usual_version(&subject.after)?)
        .then_some(Overlay::CodeObjects { version })
}
