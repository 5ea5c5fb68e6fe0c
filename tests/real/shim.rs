//! The compiler shim and its cache, with real compilers.

use crate::common::*;

const MAKE: &str = "make";
const CMAKE_MAKE: &str = "cmake -B b -DCMAKE_HIP_ARCHITECTURES=gfx90a && make -C b && cp b/app .";
const CMAKE_NINJA: &str =
    "cmake -B b -G Ninja -DCMAKE_HIP_ARCHITECTURES=gfx90a && ninja -C b && cp b/app .";

/// Copies the files of 5.7.1 to `$1`, laid out as in AMD's `/opt/rocm-5.7.1`.
const RELOCATE: &str = r#"system=/usr/lib/x86_64-linux-gnu
mkdir -p "$1" && cd "$1" && mkdir -p .info amdgcn bin include lib/cmake llvm/bin llvm/lib share
echo 5.7.1 >.info/version
cp -L /usr/bin/hip* bin; cp -r /usr/include/hip include; cp -r /usr/share/hip share
cp -a $system/libamdhip64.so* $system/libamd_comgr.so* $system/libhsa*.so* lib; cp -rL "$HIP_DEVICE_LIB_PATH" amdgcn
for tool in clang clang++ clang-17 clang-offload-bundler lld ld.lld llvm-objcopy; do
    cp -a /usr/lib/llvm-17/bin/$tool llvm/bin
done
cp -rL /usr/lib/llvm-17/lib/clang llvm/lib; cp -r $system/cmake/* lib/cmake
sed -i "s,/x86_64-linux-gnu,,; s,\"/usr\",\"$PWD\",; s,/\.\./\",/\"," lib/cmake/hip-lang/*"#;

/// Three counts of one of ccache's folders: its misses, its hits after preprocessing, and its
/// direct hits.
fn cache_counts(world: &World, cache: &str) -> [u32; 3] {
    let counts = world
        .run(&format!(
            "rocm exec 5.7 -- ccache --dir ../home/.cache/gpubisect/{cache} --print-stats"
        ))
        .exits(0)
        .out;
    let count = |name: &str| {
        counts
            .lines()
            .find_map(|line| line.strip_prefix(name)?.trim().parse().ok())
    };
    ["cache_miss", "preprocessed_cache_hit", "direct_cache_hit"].map(|name| count(name).unwrap())
}

/// Bisects a project of two units, and checks that its builds share the compiler cache and that a
/// variant's flags override the build's own. `gpubisect` is the shell text that starts the program.
fn shares_compiles_and_puts_flags_last(world: &World, gpubisect: &str, build: &str) {
    world.write(
        "Makefile",
        "app: a.o b.o\n\thipcc $^ -o $@\n%.o: %.hip\n\thipcc -ULATE -Inew -Iold -c $< -o $@\n",
    );
    world.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.21)\nproject(p HIP)\nadd_executable(app a.hip b.hip)
        target_include_directories(app PRIVATE new old)\ntarget_compile_options(app PRIVATE -ULATE)",
    );
    world.write("old/answer.h", "#define ANSWER 0\n");
    world.write("b.hip", "#include <answer.h>\nint b() { return ANSWER; }");
    world.write(
        "a.hip",
        "int b();\nint main() {\n#ifdef LATE\nreturn 0;\n#endif\nreturn b(); }",
    );
    // The culprit changes no file that was compiled before. It adds a header that hides another.
    let empty_commit = || world.sh("git commit -q --allow-empty -m same");
    world.sh("git init -q; git add .; git commit -qm first");
    empty_commit();
    empty_commit();
    world.write("new/answer.h", "#define ANSWER 1\n");
    let culprit = world.sh("git add .; git commit -qm hides; git rev-parse HEAD");
    empty_commit();
    // Where the install is a copy of 5.7.1, the linker still takes the original's runtime from the
    // system. The suite has to allow that library.
    world.suite(&format!(
        "build: {build}\nallow_libraries: [libamdhip64.so]\nvariants: {{late: {{flags: [-DLATE]}}}}\ntests: {{t: {{run: ./app, needs: host}}}}"
    ));

    // An incremental build would not ask the cache for units that stay the same, and builds side by side could both miss.
    let printed = world.sh(&format!(
        "{gpubisect} start --json --incremental=false --jobs 1 --good HEAD~4 --bad HEAD --rocm 5.7"
    ));
    let bisection: Value = serde_json::from_str(&printed).unwrap();
    assert_eq!(finding(&bisection)["first_bad"], culprit, "{bisection:#}");
    // However many builds there were, one unit is compiled once, and the other once with each
    // header.
    let [compiles, preprocessed_hits, direct_hits] = cache_counts(world, "ccache");
    assert_eq!(compiles, 3);
    assert!(
        direct_hits > preprocessed_hits,
        "{direct_hits} direct hits, and {preprocessed_hits} after preprocessing"
    );
    // The second builds, which confirm the answer, have a cache of their own, and so compile the
    // same three objects again.
    let [compiles, ..] = cache_counts(world, "ccache/build-2");
    assert_eq!(compiles, 3);
    world.sh(&format!("{gpubisect} run --rocm all --variant late"));
}

/// Shell text that starts the program inside the root of 5.7.1, where that release is the system's
/// own. The program finds only the install at `prefix`.
fn with_only_prefix(prefix: &str) -> String {
    let unset =
        "-u ROCM_PATH -u ROCM_HOME -u HIP_PATH -u HIP_PLATFORM -u HIPCXX -u HIP_DEVICE_LIB_PATH";
    format!(
        r#""$GPUBISECT" rocm exec 5.7 -- env {unset} GPUBISECT_ROCM_PATH={prefix} "$GPUBISECT""#
    )
}

#[test]
fn it_works_in_a_root() {
    shares_compiles_and_puts_flags_last(&World::real(), r#""$GPUBISECT""#, MAKE);
}

#[test]
fn it_works_in_the_systems_own_prefix() {
    shares_compiles_and_puts_flags_last(&World::real(), &with_only_prefix("/usr"), CMAKE_MAKE);
}

#[test]
fn it_works_in_a_prefix_with_amds_layout() {
    let mut world = World::real();
    world.set("RELOCATE", RELOCATE);
    world.sh(r#""$GPUBISECT" rocm exec 5.7 -- sh -ec "$RELOCATE" sh "$SCRATCH/rocm-5.7.1""#);
    shares_compiles_and_puts_flags_last(
        &world,
        &with_only_prefix(r#""$SCRATCH/rocm-5.7.1""#),
        CMAKE_NINJA,
    );
}

#[test]
fn a_unit_is_preprocessed_again_only_for_a_file_that_it_could_include() {
    let world = World::real();
    world.suite(
        "build: hipcc -x c++ -Ifirst -Isecond '-DNAMED=<named.h>' -c u.cpp -o u.o && hipcc u.o -o app
tests: {t: {run: './app; echo $? >$SCRATCH/answer', needs: host}}",
    );
    world.write(
        "u.cpp",
        "#include <sub/top.h>\nint main() { return ANSWER; }",
    );
    world.write(
        "second/sub/top.h",
        "#define TEXT(x) #x\n#define HEADER(x) TEXT(x.h)\n#define HAS(x) __has_include(x)
#if 0 || \\\n HAS(\"optional.h\")\n#define ANSWER 1
#elif HAS(NAMED)\n#define ANSWER 2
#else\n#include HEADER(computed)\n#endif\n",
    );
    world.write("second/computed.h", "#define ANSWER 0\n");
    world.write("elsewhere/top.h", "#define ANSWER 5\n");
    world.sh("git init -q");

    // Each change, what the program then answers, and whether ccache may find it without preprocessing.
    let changes = [
        ("mkdir first; touch first/keep", 0, false),
        ("touch first/unrelated.h other.cpp", 0, true),
        ("touch first/optional.h", 1, false),
        ("mv first/optional.h first/named.h", 2, false),
        (
            "rm first/named.h; echo '#define ANSWER 3' >first/computed.h",
            3,
            false,
        ),
        (
            "echo '#include <deeper.h>' >first/computed.h; echo '#define ANSWER 4' >second/deeper.h",
            4,
            false,
        ),
        ("rm other.cpp", 4, true),
        ("echo '#define ANSWER 6' >first/deeper.h", 6, false),
        ("ln -s ../elsewhere first/sub", 5, false),
    ];
    let mut direct_hits = 0;
    for (change, answer, is_direct) in changes {
        world.sh(&format!("{change}; git add -A; git commit -qm change"));
        world.run("run --rocm 5.7").exits(0);
        direct_hits += u32::from(is_direct);
        assert_eq!(
            world.scratch("answer").trim(),
            answer.to_string(),
            "{change}"
        );
        assert_eq!(cache_counts(&world, "ccache")[2], direct_hits, "{change}");
    }
}

/// A world with all three real releases: 5.2.3, 5.7.1 and the newer one.
fn all_releases() -> World {
    let mut world = World::real();
    let releases = format!(
        "{}:{}",
        world.env["GPUBISECT_ROCM_PATH"],
        tools("newer-rocm")
    );
    world.set("GPUBISECT_ROCM_PATH", &releases);
    world
}

/// The names of all installs.
fn releases(world: &World) -> Vec<String> {
    rows(&world.json(0, "rocm list")["installs"], "name")
}

/// Compiles one unit with each command in the file `ways`, and notes in `said` the word that the
/// object's device code holds. A command that this release cannot run is left out. One of the
/// commands calls ccache itself, as a project might.
const WAYS: &str = r#"cat ways | while read -r way; do
    rm -f k.o
    $way -nogpuinc -nogpulib --offload-arch=gfx90a -Ifirst -Isecond -I"$SCRATCH/outside" -Ithird $(cat flags) \
        -c k.hip -o k.o 2>/dev/null && echo "$way: $(grep -aoh 'SAYS_[a-z]*_' k.o | sort -u | xargs)"
done >said
true"#;

#[test]
fn the_cache_sees_each_change_in_the_device_half_under_every_driver() {
    let world = all_releases();
    world.write("ways.sh", WAYS);
    world.write(
        "ways",
        "ccache hipcc --offload-arch=gfx908\nhipcc --offload-new-driver --offload-arch=gfx908\n\
        hipcc -fgpu-rdc --offload-new-driver\n",
    );
    world.suite("build: sh ways.sh\ntests: {t: {run: cp said $SCRATCH, needs: host}}");
    // clang keeps the device's code only if the host's half knows of something in it.
    let unit = r#"__attribute__((device)) int shared;
#ifdef __HIP_DEVICE_COMPILE__
#include <word.txt>
#ifdef FLAG
#define WORD FLAG
#endif
#define JOIN(a, b) a##b##_
#define SAY(x) JOIN(SAYS_, x)
__attribute__((device, used)) int SAY(WORD) = 1;
#endif
"#;
    world.write("k.hip", unit);
    world.sh("git init -q; mkdir first second third $SCRATCH/outside; touch flags first/keep second/keep");
    // Each change comes with the word that the device code must then hold. Every commit also
    // rewrites the file `n`, so that the empty change is a new commit too.
    let changes = [
        ("echo '#define WORD old' >third/word.txt", "old"),
        (":", "old"),
        ("echo '#define WORD edited' >third/word.txt", "edited"),
        (
            "echo '#define WORD outside' >$SCRATCH/outside/word.txt",
            "outside",
        ),
        ("echo '#define WORD hiding' >first/word.txt", "hiding"),
        ("echo -DFLAG=flag >flags", "flag"),
        ("sed -i s/WORD.FLAG/WORD\\ source/ k.hip", "source"),
    ];
    let mut ways = Vec::new();
    for (step, (change, word)) in changes.iter().enumerate() {
        world.sh(&format!(
            "{change}; echo {step} >n; git add -A; git commit -qm change"
        ));
        for release in releases(&world) {
            world.run(&format!("run --rocm {release}")).exits(0);
            for line in world.scratch("said").lines() {
                let (way, said) = line.split_once(": ").unwrap();
                assert_eq!(said, format!("SAYS_{word}_"), "{release}, {way}, {change}");
                ways.push(way.to_string());
            }
        }
        let [.., direct_hits] = cache_counts(&world, "ccache");
        if step == 1 {
            // The second step changes no source, so each compile is a direct hit but one: clang 15
            // cannot preprocess for two archs under its new driver, so that command is always
            // compiled.
            assert_eq!(direct_hits as usize, ways.len() / 2 - 1);
        }
    }
    for way in world.sh("cat ways").lines() {
        assert!(
            ways.iter().any(|tried| tried == way),
            "no release took `{way}`"
        );
    }
}

/// Runs a script as the build under each release, where `$HIP_CLANG_PATH` leads to the shim and `$HIPCXX` to clang.
fn build_under_each_release(script: &str) {
    let world = all_releases();
    world.write("build.bash", script);
    world.suite("build: bash build.bash\ntests: {t: {run: 'true', needs: host}}");
    let results = world.run("run --json --rocm all").json()["results"].clone();
    let log = world.run("show 1").out + &world.run("show 2").out + &world.run("show 3").out;
    assert_eq!(rows(&results, "outcome"), ["pass"; 3], "{log}");
}

/// Gives clang each of its options with a word after it. clang takes that word for a missing file unless it is
/// the option's value. Left out are the options that end clang at once, and those of other languages.
const TABLE_AGAINST_CLANG: &str = r#"source "${GPUBISECT_SHIM_RULES%/*}/options.bash"
options=$("$HIPCXX" --autocomplete=- | grep $'^-[^ ]*\t' | cut -f1 | sort -u |
    grep -vE '^-W[a-z#-]|^-?-(print|help|version|dump[mv]|autocomplete|config|driver-mode|cc1|E$|$)' |
    grep -vE '=$|hlsl|validator|arcmt|objcmt')
"$HIPCXX" -### -ferror-limit=0 $(sed 's/.*/& after&/' <<<"$options") 2>&1 |
    sed -n "s/.*no such file or directory: 'after\([^']*\)'.*/\1/p" | sort -u >one-word
for option in $options; do
    read_argument "$option" next
    [[ ${#taken[@]} == 2 ]] || echo "$option"
done | diff - one-word && [[ $(wc -l <one-word) -gt 1000 ]]"#;

#[test]
fn the_table_knows_each_option_that_takes_a_value() {
    build_under_each_release(TABLE_AGAINST_CLANG);
}

/// Runs each command line with clang, and again through the recording shim. Both must end alike,
/// and leave files of the same names, objects of the same bytes, and programs that print the same.
/// The number before a line says how many units the shim must record for it.
const WITH_AND_WITHOUT_SHIM: &str = r#"mkdir given; cd given
echo 'extern "C" int puts(const char*); int main() { puts(WORD); }' >main.cpp
echo '#define WORD "a b"' >word.h
echo 'int other() { return 1; }' | tee other.c++ >other.cuh
echo '.data' >data.S
printf '%s\r\n' '"-DWORD=\"c d\"" -c' "'main.cpp'" >quoted.rsp
echo '-imacros word.h @inner.rsp' >outer.rsp; echo 'main.cpp' >inner.rsp
cd ..
outcome() (
    rm -rf here; cp -r given here; cd here
    "$@" >/dev/null 2>&1 <main.cpp; echo "exit $?"
    ls; cat -- *.o *.d 2>/dev/null | md5sum; ./a.out 2>/dev/null || ./app 2>/dev/null
)
while read -r units line; do
    rm -rf units; mkdir units
    outcome "$HIPCXX" $line >plain
    GPUBISECT_UNITS=$PWD/units outcome "$HIP_CLANG_PATH/clang++" $line | diff plain - || { echo "error: $line"; exit 1; }
    [[ $(find units -name unit | wc -l) == "$units" ]] || { echo "error: the units of $line"; exit 1; }
done <<'END'
0 -c data.S
1 -c other.c++ -oname.o
1 -x c++ -c other.cuh
0 -x c++-header word.h -o word.pch
0 -c word.h
1 @quoted.rsp
1 @outer.rsp --sysroot / -o app
2 -include word.h -MD -c main.cpp other.c++ data.S
2 -include word.h main.cpp other.c++ -x assembler-with-cpp data.S
1 -include word.h -MMD -gsplit-dwarf -g -save-temps main.cpp --output=app
0 -include word.h -x c++ -
0 -include word.h -c main.cpp other.c++ -o both.o
0 -c missing.cpp
1 -include word.h -S main.cpp
1 -include word.h -c main.cpp -o /dev/null
1 -c main.cpp
END"#;

#[test]
fn a_command_gives_the_same_files_through_the_shim_while_it_records() {
    build_under_each_release(WITH_AND_WITHOUT_SHIM);
}
