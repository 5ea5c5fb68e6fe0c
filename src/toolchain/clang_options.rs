//! The one table of clang's options. [`read`] splits a command line by it, and [`bash_function`] turns it
//! into the function with which the shim does the same.

use std::sync::LazyLock;

use wildmatch::WildMatch;

/// What a word of a command line means to us. The shim knows each role by its name in kebab case.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Role {
    /// It is no option, and so names a file to compile or to link.
    Input,
    Output,
    /// It sets the language of the inputs after it.
    Language,
    /// It stops clang at the object.
    Compile,
    /// With it, clang compiles a unit to something else than an object for the host's link.
    OtherCode,
    /// With it, clang compiles nothing, or finds its files in another way.
    Unusual,
    /// It asks for a file of dependencies.
    Dependencies,
    /// It names that file.
    DependencyFile,
    /// It shapes a file that is written beside the output, or asks for one.
    SideOutput,
    /// Only the link uses it.
    Link,
    /// It names a folder in which headers are looked for.
    HeaderFolder,
    /// It names a header with which each unit begins.
    ForcedHeader,
    Other,
}

/// How an option is written.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    /// It is one word, in which a star stands for any text.
    Alone,
    /// Its value is the next word.
    Separate,
    /// Its value is the next word, or the rest of its own: `-Idir` and `--output=file`.
    SeparateOrJoined,
}

struct Row {
    role: Role,
    form: Form,
    spellings: &'static str,
}

const fn row(role: Role, form: Form, spellings: &'static str) -> Row {
    Row {
        role,
        form,
        spellings,
    }
}

/// An option that is not here is one word, with the role `Other`. A test holds this against real compilers.
#[rustfmt::skip]
const TABLE: [Row; 17] = [
    row(Role::Output, Form::SeparateOrJoined, "-o --output"),
    row(Role::Language, Form::SeparateOrJoined, "-x --language"),
    row(Role::Compile, Form::Alone, "-c --compile"),
    row(Role::OtherCode, Form::Alone, "-S --assemble -emit-llvm -fsyntax-only --*-device-only"),
    row(Role::Unusual, Form::Alone,
        "-E -M -MM --preprocess --dependencies --user-dependencies -fdriver-only \
        -emit-* --precompile --analyze -### --help* --version -print-* --print-* -dumpversion \
        -dumpmachine -ccc-print-* -working-directory=* --"),
    row(Role::Unusual, Form::Separate, "-working-directory"),
    row(Role::Dependencies, Form::Alone, "-MD -MMD --write-dependencies --write-user-dependencies"),
    row(Role::DependencyFile, Form::SeparateOrJoined, "-MF"),
    row(Role::SideOutput, Form::SeparateOrJoined, "-MT -MQ -MJ"),
    row(Role::SideOutput, Form::Separate, "--serialize-diagnostics -serialize-diagnostics"),
    row(Role::SideOutput, Form::Alone,
        "-MP -Wp,-M* -save-temps* --save-temps* -save-stats* -gsplit-dwarf* -ftime-trace* -fstack-usage \
        -fsave-optimization-record* -ftest-coverage --coverage"),
    row(Role::Link, Form::SeparateOrJoined, "-L -l --library-directory"),
    row(Role::Link, Form::Separate, "-z -u -e -T -Tbss -Tdata -Ttext -rpath -Xlinker --for-linker -Xoffload-linker*"),
    row(Role::Link, Form::Alone, "-Wl,* --hip-link -shared -rdynamic"),
    row(Role::HeaderFolder, Form::SeparateOrJoined, "-I -iquote -isystem -idirafter -cxx-isystem --include-directory"),
    row(Role::ForcedHeader, Form::SeparateOrJoined, "-include --include"),
    row(Role::Other, Form::Separate,
        "-A -B -D -F -G -U -V -b -arch -target -mllvm -mmlir -meabi -mthread-model -Xanalyzer -Xarch_* \
        -Xassembler -Xclang -Xclangas -Xcuda-fatbinary -Xcuda-ptxas -Xoffload-compiler* -Xopenmp-target* \
        -Xpreprocessor -imacros --imacros -include-pch -iapinotes-modules -iframework -iframeworkwithsysroot \
        -imultilib -iprefix -isysroot -isystem-after -ivfsoverlay -vfsoverlay --vfsoverlay -iwithprefix \
        -iwithprefixbefore -iwithsysroot -stdlib++-isystem --sysroot --config --param --std --stdlib --rtlib \
        --prefix --define-macro --undefine-macro --analyzer-output --amdgpu-arch-tool -resource-dir \
        -gcc-toolchain -dumpdir -dsym-dir -dependency-dot -dependency-file -filelist -undefined \
        -darwin-target-variant -darwin-target-variant-triple -ccc-gcc-name -ccc-install-dir -fxray-instruction-threshold \
        -fdebug-compilation-dir -fexperimental-openacc-macro-override -fmodules-user-build-path \
        -ftrapv-handler -gen-cdb-fragment-path -module-dependency-dir"),
];

/// Where an option's value is.
enum Place {
    Nowhere,
    NextWord,
    /// In the option's own word, after so many bytes.
    After(usize),
}

struct Pattern {
    /// A star in it stands for any text.
    text: String,
    matcher: WildMatch,
    role: Role,
    place: Place,
}

/// The table as patterns, of which the first that matches a word counts. Those with a joined value come
/// late, so that `-include-pch` is not taken for `-include` with the value `-pch`.
static PATTERNS: LazyLock<Vec<Pattern>> = LazyLock::new(|| {
    let pattern = |text: &str, role, place| Pattern {
        text: text.into(),
        matcher: WildMatch::new(text),
        role,
        place,
    };
    let mut whole = Vec::new();
    // These two families begin as `-o` does.
    let mut joined = vec![
        pattern("-obj*", Role::Other, Place::Nowhere),
        pattern("-offload-*", Role::Other, Place::Nowhere),
    ];
    for row in &TABLE {
        for spelling in row.spellings.split_whitespace() {
            let place = match row.form {
                Form::Alone => Place::Nowhere,
                Form::Separate | Form::SeparateOrJoined => Place::NextWord,
            };
            whole.push(pattern(spelling, row.role, place));
            if row.form == Form::SeparateOrJoined {
                let joint = if spelling.starts_with("--") { "=" } else { "" };
                let place = Place::After(spelling.len() + joint.len());
                joined.push(pattern(&format!("{spelling}{joint}*"), row.role, place));
            }
        }
    }
    whole.extend(joined);
    whole.push(pattern("-?*", Role::Other, Place::Nowhere));
    whole
});

/// An input, or an option with its value.
#[derive(Debug, PartialEq)]
pub struct Argument<'a> {
    pub role: Role,
    /// Its one word, or two if its value is a word of its own.
    pub words: &'a [String],
    /// It is empty where the table gives the option no value.
    pub value: &'a str,
}

/// Splits the words of a command line into its arguments.
pub fn read(mut words: &[String]) -> Vec<Argument<'_>> {
    let mut arguments = Vec::new();
    while let Some(word) = words.first() {
        let pattern = PATTERNS
            .iter()
            .find(|pattern| pattern.matcher.matches(word));
        let mut argument = Argument {
            role: pattern.map_or(Role::Input, |pattern| pattern.role),
            words: &words[..1],
            value: "",
        };
        match pattern.map(|pattern| &pattern.place) {
            Some(Place::NextWord) if words.len() > 1 => {
                argument.words = &words[..2];
                argument.value = &words[1];
            }
            Some(Place::After(bytes)) => argument.value = &word[*bytes..],
            _ => {}
        }
        words = &words[argument.words.len()..];
        arguments.push(argument);
    }
    arguments
}

/// The text of a bash function, `read_argument`. Given the words that are left of a command line, it sets
/// `role`, `value` and the array `taken` as [`read`] sets the fields of the first argument.
pub fn bash_function() -> String {
    let mut text = String::from("read_argument() {\n    taken=(\"$1\") value=''\n    case $1 in\n");
    for pattern in PATTERNS.iter() {
        let takes_value = match pattern.place {
            Place::Nowhere => String::new(),
            Place::NextWord => " value=${2-}; (($# < 2)) || taken+=(\"$2\")".into(),
            Place::After(bytes) => format!(" value=${{1:{bytes}}}"),
        };
        text += &format!(
            "    {}) role={}{takes_value} ;;\n",
            pattern.text, pattern.role
        );
    }
    text + &format!("    *) role={} ;;\n    esac\n}}\n", Role::Input)
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;
    use crate::model::fuzz;

    fn describe(argument: &Argument) -> String {
        let words = argument.words.join(" ");
        format!("{}: {words}: {}\n", argument.role, argument.value)
    }

    #[test]
    fn an_option_keeps_its_value_however_it_is_written() {
        let line = "-Ia -I b -include-pch c -includes.h --output=d -oe -Xarch_device -O2 --sysroot f - g.hip -x";
        let words: Vec<String> = line.split(' ').map(String::from).collect();
        let expected = "header-folder: -Ia: a\nheader-folder: -I b: b\nother: -include-pch c: c\n\
            forced-header: -includes.h: s.h\noutput: --output=d: d\noutput: -oe: e\n\
            other: -Xarch_device -O2: -O2\nother: --sysroot f: f\ninput: -: \ninput: g.hip: \nlanguage: -x: \n";
        assert_eq!(
            read(&words).iter().map(describe).collect::<String>(),
            expected
        );
    }

    #[test]
    fn bash_reads_every_spelling_as_rust_does() {
        let mut words = Vec::new();
        for pattern in PATTERNS.iter() {
            words.extend([pattern.text.replace(['*', '?'], "é *"), "next".into()]);
        }
        words.push("-o".into());
        let script = bash_function()
            + r#"while (($#)); do read_argument "$@"; shift ${#taken[@]}; echo "$role: ${taken[*]}: $value"; done"#;
        let output = Command::new("bash")
            .args(["-c", &script, "bash"])
            .args(&words)
            .output();
        assert_eq!(
            String::from_utf8(output.unwrap().stdout).unwrap(),
            read(&words).iter().map(describe).collect::<String>()
        );
    }

    #[test]
    fn mutated_command_lines_lose_no_word() {
        let line =
            "-Ia -I b -include-pch c --output=d -oe -Xarch_device -O2 -MF f.d -Wl,-z - g.hip -x";
        for text in fuzz::mutated(line) {
            let words: Vec<String> = text.split(' ').map(String::from).collect();
            let arguments = read(&words);
            assert!(
                arguments
                    .iter()
                    .flat_map(|argument| argument.words)
                    .eq(&words)
            );
        }
    }
}
