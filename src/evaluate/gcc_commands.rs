//! Stand-ins that note what a build's GCC reads, where the build itself would leave no trace of that.
//!
//! Each script here is given a new folder and a command. It writes its stand-ins into the folder, and then runs the
//! command. That happens inside the command's sandbox, since only there can it be seen which compilers there are.

use std::sync::LazyLock;

use camino::Utf8Path;
use regex::Regex;

use crate::model::text::pattern;

/// The variable that names the file in which the stand-ins list headers.
pub const HEADERS_VARIABLE: &str = "GPUBISECT_GCC_HEADERS";
/// The name, in the stand-ins' folder, of the file in which they list commands.
pub const LIST: &str = "commands";

/// A compile that writes a file of dependencies names its headers nowhere else, and the build may delete that file.
/// GCC's driver looks for its front ends in `COMPILER_PATH` first, however it was called. So each front end gets a
/// stand-in there, which adds the file to our list. It also turns `-MMD` into `-MD`, which differs only in that it
/// lists the headers that `-isystem` finds too. It dies of the same signal as the front end, for the driver to report.
const NOTING_HEADERS: &str = r#"mkdir -p "$1/libexec" || exit 127
cat >"$1/libexec/cc1" <<'END' && chmod +x "$1/libexec/cc1" && ln -sf cc1 "$1/libexec/cc1plus" || exit 127
#!/bin/sh
here=${0%/*} previous= dependencies=
while :; do
    case $COMPILER_PATH in
    *"$here"*) COMPILER_PATH=${COMPILER_PATH%%"$here"*}/nonexistent${COMPILER_PATH#*"$here"} ;;
    *) break ;;
    esac
done
front_end=$("$COLLECT_GCC" -print-prog-name="${0##*/}")
for word; do
    shift
    if [ "$word" = -MMD ]; then word=-MD; fi
    case $previous in -MD) dependencies=${dependencies:-$word} ;; -MF) dependencies=$word ;; esac
    previous=$word
    set -- "$@" "$word"
done
[ "$dependencies" ] || exec "$front_end" "$@"
"$front_end" "$@"
status=$?
case $dependencies in /dev/* | -) ;; *) cat -- "$dependencies" 2>/dev/null >>"$GPUBISECT_GCC_HEADERS" ;; esac
[ $status -le 128 ] || kill -$((status - 128)) $$
exit $status
END
export COMPILER_PATH="$1/libexec${COMPILER_PATH:+:$COMPILER_PATH}"; shift; exec "$@""#;

/// A Makefile may print none of its commands, and GCC's lists leave out static libraries. So each of the system's
/// compilers gets a stand-in on `PATH`, which adds its command to a list and then runs it without the stand-ins.
const NOTING_COMMANDS: &str = r#"mkdir -p "$1/bin" || exit 127
for name in cc c++ gcc g++; do
    command -v "$name" >/dev/null || continue
    cat >"$1/bin/$name" <<'END' && chmod +x "$1/bin/$name" || exit 127
#!/bin/sh
here=${0%/*}
printf '%s\n' "${0##*/} $*" >>"$here/../commands"
while :; do
    case $PATH in *"$here:"*) PATH=${PATH%%"$here:"*}${PATH#*"$here:"} ;; *) break ;; esac
done
exec "${0##*/}" "$@"
END
done
PATH=$1/bin:$PATH; shift; exec "$@""#;

static MAKE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:^|[\s;&|(/])g?make\b"));

/// The words that go in front of a build.
pub fn wrapper(command: &str, folder: &Utf8Path) -> Vec<String> {
    let mut scripts = vec![NOTING_HEADERS];
    // CMake keeps its commands in files, and would remember a stand-in as its compiler.
    if MAKE.is_match(command) && !command.contains("cmake") {
        scripts.push(NOTING_COMMANDS);
    }
    let words = |script| ["/bin/sh", "-c", script, "sh", folder.as_str()];
    scripts
        .into_iter()
        .flat_map(words)
        .map(String::from)
        .collect()
}
