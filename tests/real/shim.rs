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
cp -a $system/libamdhip64.so* $system/libhsa-runtime64.so* lib; cp -rL "$HIP_DEVICE_LIB_PATH" amdgcn
for tool in clang clang++ clang-17 clang-offload-bundler lld ld.lld llvm-objcopy; do
    cp -a /usr/lib/llvm-17/bin/$tool llvm/bin
done
cp -rL /usr/lib/llvm-17/lib/clang llvm/lib; cp -r $system/cmake/* lib/cmake
sed -i "s,/x86_64-linux-gnu,,; s,\"/usr\",\"$PWD\",; s,/\.\./\",/\"," lib/cmake/hip-lang/*"#;

/// The compiles that ccache has done, those it found after preprocessing, and those it found at once.
fn cache_counts(world: &World) -> [u32; 3] {
    let counts = world
        .run("rocm exec 5.7 -- ccache --dir ../home/.cache/gpubisect/ccache --print-stats")
        .exits(0)
        .out;
    let count = |name: &str| {
        counts
            .lines()
            .find_map(|line| line.strip_prefix(name)?.trim().parse().ok())
    };
    ["cache_miss", "preprocessed_cache_hit", "direct_cache_hit"].map(|name| count(name).unwrap())
}

/// `gpubisect` is the shell text that starts the program.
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
    world.suite(&format!(
        "build: {build}\nvariants: {{late: {{flags: [-DLATE]}}}}\ntests: {{t: {{run: ./app, needs: host}}}}"
    ));

    let printed = world.sh(&format!(
        "{gpubisect} start --json --good HEAD~4 --bad HEAD --rocm 5.7"
    ));
    let bisection: Value = serde_json::from_str(&printed).unwrap();
    assert_eq!(finding(&bisection)["first_bad"], culprit, "{bisection:#}");
    // The middle passes, so only the last three commits are built.
    assert!(
        finding(&bisection)["notes"]
            .to_string()
            .contains("the good end was not tested"),
        "{bisection}"
    );
    assert_eq!(cache_counts(world), [3, 1, 2]);
    world.sh(&format!("{gpubisect} run --rocm all --variant late"));
}

/// Starts the program on a system that has 5.7.1's packages, and lets it find only the install at a prefix.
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
    for build in [MAKE, CMAKE_NINJA] {
        let mut world = World::real();
        world.set("RELOCATE", RELOCATE);
        world.sh(r#""$GPUBISECT" rocm exec 5.7 -- sh -ec "$RELOCATE" sh "$SCRATCH/rocm-5.7.1""#);
        shares_compiles_and_puts_flags_last(
            &world,
            &with_only_prefix(r#""$SCRATCH/rocm-5.7.1""#),
            build,
        );
    }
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
        assert_eq!(cache_counts(&world)[2], direct_hits, "{change}");
    }
}
