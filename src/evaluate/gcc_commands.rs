//! Notes the commands that make gives to the system's compilers. A Makefile may print none of them, and GCC's own
//! lists leave out static libraries.

use std::sync::LazyLock;

use camino::Utf8Path;
use regex::Regex;

use crate::model::text::pattern;

/// This script is given a new folder, and a command. Only inside its sandbox can it be seen which compilers the
/// command has. Each gets a stand-in, which adds its command to a list and then runs it without the stand-ins.
/// It turns `-MMD` into `-MD`, which differs only in that it also lists the headers that `-isystem` finds.
const WITH_STAND_INS: &str = r#"mkdir -p "$1/bin" || exit 127
for name in cc c++ gcc g++; do
    command -v "$name" >/dev/null || continue
    cat >"$1/bin/$name" <<'END' && chmod +x "$1/bin/$name" || exit 127
#!/bin/sh
here=${0%/*}
printf '%s\n' "${0##*/} $*" >>"$here/../commands"
while :; do
    case $PATH in *"$here:"*) PATH=${PATH%%"$here:"*}${PATH#*"$here:"} ;; *) break ;; esac
done
case " $* " in *" -MMD "*)
    for word; do
        shift
        if [ "$word" = -MMD ]; then word=-MD; fi
        set -- "$@" "$word"
    done
esac
exec "${0##*/}" "$@"
END
done
PATH=$1/bin:$PATH; shift; exec "$@""#;

/// The name of the list in that folder.
pub const LIST: &str = "commands";

static MAKE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:^|[\s;&|(/])g?make\b"));

/// The words that go in front of a build. CMake keeps its commands in files, and would remember a stand-in.
pub fn wrapper(command: &str, folder: &Utf8Path) -> Vec<String> {
    if !MAKE.is_match(command) || command.contains("cmake") {
        return Vec::new();
    }
    let words = ["/bin/sh", "-c", WITH_STAND_INS, "sh", folder.as_str()];
    words.map(String::from).to_vec()
}
