//! Compiles the small C libraries that gpubisect brings along and has loaded into tests.

use camino::Utf8Path;

use super::prepared::Prepared;
use super::role::Role;
use crate::exec::{Launch, run_one};
use crate::model::{Error, Result};
use crate::os::files::write;
use crate::project::built_in::support_file;
use crate::workdir::publish;

/// Makes `folder` by running `script` beside the support file named `source`, unless that was done before.
///
/// The script runs where the tests do, so that the library fits that C library. If it fails, the error is
/// `failure` with the script's log.
pub fn compile(
    prepared: &Prepared,
    folder: &Utf8Path,
    source: &str,
    script: &str,
    failure: Error,
) -> Result<()> {
    publish(folder, |draft| {
        write(&draft.join(source), support_file(source))?;
        let report = run_one(&Launch {
            script: script.into(),
            ..prepared.launch_at(draft, Role::Host)
        })?;
        if report.succeeded() {
            return Ok(());
        }
        Err(failure.detail(report.log))
    })
}
