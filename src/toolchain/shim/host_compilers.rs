//! Notes what the system's C++ compiler compiles and links in a recorded build. No stage searches those
//! units, since they are alike under every release, but a reproducer needs them: a program that uses only
//! hipRTC may have no other.

use camino::{Utf8Path, Utf8PathBuf};

use crate::model::Result;
use crate::os::files::{tidy, write_program};
use crate::toolchain::clang_options::{self, Role};

const COMPILERS: [&str; 2] = ["g++", "c++"];
const SOURCE_EXTENSIONS: [&str; 5] = ["cpp", "cc", "cxx", "c++", "C"];
/// A record whose field `tool` is this holds a whole command of such a compiler.
pub const TOOL: &str = "host";

/// A stand-in lies alone in its folder. It takes that off `PATH`, and runs the compiler that it hid.
pub const SCRIPT: &str = r#"#!/bin/bash
PATH=${PATH//"${0%/*}:"/}
if [[ -n ${GPUBISECT_UNITS-} ]]; then
    id=$(printf '%s\0' "${GPUBISECT_TEST-}" "$PWD" "$@" | md5sum)
    record=$GPUBISECT_UNITS/host-${id%% *}
    mkdir -p "$record"
    printf host >"$record/tool"
    printf %s "$PWD" >"$record/folder"
    printf %s "${GPUBISECT_TEST-}" >"$record/test"
    printf '%s\0' "$@" >"$record/words"
fi
exec "${0##*/}" "$@"
"#;

/// This is given the folder of the stand-ins, their names, and a command. Only inside its sandbox can it be
/// seen which compilers a command has.
const PUT_ON_PATH: &str = r#"for name in $2; do command -v "$name" >/dev/null && PATH=$1/$name:$PATH; done; shift 2; exec "$@""#;

fn folder_in(shim: &Utf8Path) -> Utf8PathBuf {
    shim.join("host-compilers")
}

pub(super) fn write(shim: &Utf8Path) -> Result<()> {
    for compiler in COMPILERS {
        write_program(&folder_in(shim).join(compiler).join(compiler), SCRIPT)?;
    }
    Ok(())
}

/// The words that go in front of a recorded build.
pub(super) fn wrapper(shim: &Utf8Path) -> Vec<String> {
    let folder = folder_in(shim);
    let words = [
        "/bin/sh",
        "-c",
        PUT_ON_PATH,
        "sh",
        folder.as_str(),
        &COMPILERS.join(" "),
    ];
    words.map(String::from).to_vec()
}

/// A source, and the object or the program that it goes into. Both are absolute.
pub(super) struct Compile {
    pub source: Utf8PathBuf,
    pub output: Utf8PathBuf,
}

/// What one command does.
#[derive(Default)]
pub(super) struct Command {
    pub compiles: Vec<Compile>,
    pub options: Vec<String>,
    /// `None` unless it links.
    pub program: Option<Utf8PathBuf>,
}

impl Command {
    pub fn read(words: &[String], folder: &Utf8Path) -> Self {
        let arguments = clang_options::read(words);
        let has = |role| arguments.iter().any(|argument| argument.role == role);
        let mut command = Self::default();
        if has(Role::Unusual) || has(Role::OtherCode) || !has(Role::Input) {
            return command;
        }
        let output = arguments
            .iter()
            .rfind(|argument| argument.role == Role::Output);
        let output = output.map(|argument| tidy(&folder.join(argument.value)));
        if !has(Role::Compile) {
            command.program = Some(output.clone().unwrap_or(folder.join("a.out")));
        }
        for argument in &arguments {
            let file = Utf8Path::new(&argument.words[0]);
            if argument.role != Role::Input {
                command.options.extend_from_slice(argument.words);
            } else if file
                .extension()
                .is_some_and(|extension| SOURCE_EXTENSIONS.contains(&extension))
            {
                let object = folder.join(format!("{}.o", file.file_stem().unwrap_or("")));
                command.compiles.push(Compile {
                    source: tidy(&folder.join(file)),
                    output: command.program.clone().or(output.clone()).unwrap_or(object),
                });
            }
        }
        command
    }
}
