//! Reproducers, on pretend installs whose clang is the system's C compiler.

use crate::common::*;

/// A pretend clang, which calls the system's C compiler and has three passes. The macro `RELEASE`
/// is the release's major number, and `PASSES` is the number of passes that `opt-bisect-limit` let
/// run.
const CLANG: &str = r#"#!/bin/bash
words=(-DRELEASE=MAJOR -isystem "$ROCM_PATH/include") passes=3
while (($#)); do
    case $1 in
        *opt-bisect-limit=*)
            passes=${1##*=}
            ((passes < 0)) && passes=3
            for n in $(seq "$passes"); do echo "BISECT: running pass ($n) pass$n on f" >&2; done ;;
        -x | -Xclang) shift ;;
        --offload* | --hip* | --cuda* | -Q* | -f* | -Xarch_* | -mllvm*) ;;
        *.hip) words+=(-xc "$1" -xnone) ;;
        *) words+=("$1") ;;
    esac
    shift
done
exec cc -w -DPASSES="$passes" "${words[@]}"
"#;
const INCLUDES: &str = "#include <stdio.h>\n#include <stdlib.h>\n";

/// A project with one test, whose program has this source.
fn project(source: &str, test: &str) -> World {
    let mut world = World::new();
    world.installs("5.7.1 6.4.3");
    for release in ["5.7.1", "6.4.3"] {
        let prefix = format!("../rocm/rocm-{release}");
        let clang = CLANG.replace("MAJOR", &release[..1]);
        world.write(&format!("{prefix}/bin/hipcc"), HIPCC_THAT_CALLS_CLANG);
        world.write(&format!("{prefix}/llvm/bin/clang++"), &clang);
        world.write(&format!("{prefix}/llvm/bin/clang"), &clang);
    }
    world.write("a.hip", &format!("{INCLUDES}{source}\n"));
    world.suite(&format!(
        "build: hipcc a.hip -o app\ntests: {{t: {{needs: host, {test}}}}}"
    ));
    world
}

/// Makes a `project`, lets `prepare` add to it, and bisects its test between the two releases.
fn hunted(source: &str, test: &str, prepare: impl Fn(&World)) -> World {
    let world = project(source, test);
    prepare(&world);
    world.run("start --good 5.7 --bad 6.4").exits(0);
    world
}

/// The last line and the exit status of the bundle's script, for someone who has only the bad release.
fn for_a_stranger(world: &World, variables: &str) -> String {
    world.sh(&format!(
        "rocm=$(realpath ../rocm/rocm-6.4.3); cd ..
        env -i PATH=\"$rocm/bin:/usr/bin:/bin\" ROCM_PATH=\"$rocm\" {variables} bundle/reproduce.sh >said || status=$?
        echo \"$(tail -1 said) ${{status-0}}\""
    ))
}

#[test]
fn a_bundle_has_the_variables_and_files_that_the_failure_needs_and_no_others() {
    let source = r#"int main() {
        if (getenv("NO_GPU")) { puts("no device"); return 1; }
        fopen("../data/unused", "r");
        if (RELEASE == 6 && getenv("XNACK") && getenv("MODE") && getchar() == 'x' && fopen("../data/table", "r")) {
            puts("wrong sum"); return 1;
        }
    }"#;
    let test = r#"run: "cd sub && echo x | MODE='a b' ../app", env: {XNACK: "1", UNUSED: "1"}"#;
    let world = hunted(source, test, |world| {
        for file in ["data/table", "data/unused", "sub/empty"] {
            world.write(file, "1\n");
        }
    });
    world.run("report --bundle ../bundle").exits(0);
    assert!(!world.sh("cat ../bundle/reproduce.sh").contains("UNUSED"));
    assert_eq!(world.sh("rm -r data; ls ../bundle | grep -c ^input"), "2");
    assert_eq!(for_a_stranger(&world, ""), "reproduced 1");
    assert_eq!(
        for_a_stranger(&world, "NO_GPU=1"),
        "cannot tell: it fails in another way 2"
    );
}

#[test]
fn a_bundle_looks_for_the_line_that_the_test_objects_to() {
    let source = r#"int main() {
        printf("built with %d\n", RELEASE);
        fprintf(fopen("energy", "w"), "by %d\nsum %d\n", RELEASE, RELEASE == 6 && !getenv("MENDED") ? 11 : 10);
    }"#;
    for test in [
        "run: ./app && grep -q 'sum 10' energy",
        "run: ./app >/dev/null && grep sum energy, compare: {stdout: true}",
    ] {
        let world = hunted(source, test, |_| ());
        world.run("report --bundle ../bundle").exits(0);
        assert_eq!(for_a_stranger(&world, ""), "reproduced 1");
        assert_eq!(for_a_stranger(&world, "MENDED=1"), "not reproduced 0");
    }
}

#[test]
fn a_test_that_judges_no_output_of_its_program_has_no_bundle() {
    let source = r#"int main() { printf("built with %d\n", RELEASE); }"#;
    let world = hunted(source, "run: ./app && test $GPUBISECT_ROCM = 5.7.1", |_| ());
    world
        .run("report --bundle ../bundle")
        .exits(3)
        .stderr_has("does not stand alone");
}

/// Reduces with a stand-in for C-Vise that tries each of these edits in turn, and gives what is left.
fn reduced(world: &mut World, edits: &str) -> String {
    world.write(
        "../reducer/cvise",
        &format!(
            "#!/bin/sh\nmkdir try; for edit in {edits}; do sed \"$edit\" candidate.cpp >try/candidate.cpp\n\
             (cd try && ../judge) && cp try/candidate.cpp .; done; exit 0\n"
        ),
    );
    world.put_on_path(&world.path("reducer"));
    world.run("reduce --output ../small").exits(0);
    world.sh("cat ../small/repro.hip")
}

#[test]
fn a_reduction_cuts_nothing_inside_the_conditionals_on_the_release_that_it_needs() {
    let source = "#include <hip/sum.h>\nint spare;\nint main() {\n#if RELEASE >= 6\nint sum = sum_sync(4);\n#else\n\
                  int sum = plain_sum(4);\n#endif\nreturn sum != 10;\n}";
    let mut world = hunted(source, "run: ./app", |world| {
        world.write(
            "../rocm/rocm-5.7.1/include/hip/sum.h",
            "static int plain_sum(int n) { return 10; }\n",
        );
        world.write(
            "../rocm/rocm-6.4.3/include/hip/sum.h",
            "static int sum_sync(int n) { return 11; }\n",
        );
    });
    let text = reduced(&mut world, "s/sum_sync// /spare/d");
    assert!(
        text.contains("sum_sync(4)") && !text.contains("spare"),
        "{text}"
    );
}

#[test]
fn a_reduction_keeps_the_guilty_pass() {
    let source =
        "int spare;\nint main() { return RELEASE == 6 && (\nPASSES >= 2 ||\nPASSES >= 3); }";
    let mut world = hunted(source, "run: ./app", |_| ());
    world.run("why").exits(0).stdout_has("pass2");
    let text = reduced(&mut world, "'/>= 2/d' /spare/d");
    assert!(
        text.contains("PASSES >= 2") && !text.contains("spare"),
        "{text}"
    );
}

#[test]
fn a_longer_run_has_a_bundle_that_prints_its_time_and_is_not_reduced() {
    let source = "int main() { if (RELEASE == 6) usleep(200000); }";
    let world = project(source, "run: ./app");
    world
        .run("start --good 5.7 --bad 6.4 --metric seconds --deterministic")
        .exits(0);
    world.run("report --bundle ../bundle").exits(0);
    let said = for_a_stranger(&world, "");
    let milliseconds = said
        .strip_prefix("the run took ")
        .and_then(|rest| rest.strip_suffix(" ms 0"));
    assert!(
        milliseconds.unwrap().parse::<u32>().unwrap() >= 200,
        "{said}"
    );
    world.run("reduce").exits(2).stderr_has("too noisy");
}
