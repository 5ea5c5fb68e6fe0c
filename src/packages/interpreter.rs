//! Notices, before a hunt begins, a command that names another Python than the environment's. The sentry catches
//! the others, once they run.

use camino::Utf8Path;

use crate::model::text::pattern;
use crate::os::files::expand_home;

/// The pattern of an interpreter's name, such as `python` or `python3.13t`.
pub(super) const PYTHON_NAME: &str = r"^python[\d.]*t?$";

/// The word by which a command that runs in `folder` enters another environment before it calls plain `python`.
pub fn foreign_python(command: &str, folder: &Utf8Path) -> Option<String> {
    let plain = pattern(PYTHON_NAME);
    let by_path = pattern(r"(^|/)bin/(python[\d.]*t?|activate);?$");
    let is_in_environment = |word: &str| {
        let program = folder.join(expand_home(Utf8Path::new(word)));
        let bin = program.parent().filter(|bin| bin.ends_with("bin"));
        bin.is_some_and(|bin| bin.with_file_name("pyvenv.cfg").is_file())
    };
    let words = shlex::split(command)?.into_iter();
    let words = words.take_while(|word| !plain.is_match(word));
    let mut words = words.filter(|word| !word.contains('=') && !word.contains("VIRTUAL_ENV"));
    words.find(|word| by_path.is_match(word) || is_in_environment(word))
}
