//! From a release to its kernel and its cure, on pretend installs with a runtime and a library in C.

use crate::common::*;

/// The probe goes to the usual pretend compiler, and all else through the install's clang.
const HIPCC: &str = r#"#!/bin/sh
case $* in *probe.hip*) exec "$0.pretend" "$@" ;; esac
exec "${HIP_CLANG_PATH:-$ROCM_PATH/llvm/bin}/clang++" "$@"
"#;
const CLANG: &str = r#"#!/bin/bash
words=() libraries=(-L"$ROCM_PATH/lib" -Wl,--no-as-needed -lrocblas -lamdhip64)
while (($#)); do
    case $1 in
        -x | -Xclang) shift ;;
        --offload* | --hip* | --cuda* | -Q* | -f* | -Xarch_* | -mllvm*) ;;
        *.hip) words+=(-xc "$1" -xnone) ;;
        *) words+=("$1") ;;
    esac
    shift
done
exec cc -w "${words[@]}" "${libraries[@]}"
"#;
/// The source of a pretend runtime, which logs launches as AMD's does. Its clock is a counter, so
/// times are exact. `planted` puts code in the place of `LAUNCH` and `COPY`.
const RUNTIME: &str = r#"#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
long clock_micros;
static int is(const char* name, const char* value) { return getenv(name) && !strcmp(getenv(name), value); }
static void say(const char* words, const char* kernel) {
    FILE* log = getenv("AMD_LOG_LEVEL_FILE") ? fopen(getenv("AMD_LOG_LEVEL_FILE"), "a") : 0;
    if (log) { fprintf(log, ":3:a.cpp:1: %010ld us: [pid:1 tid: 0x1] %s%s\n", clock_micros, words, kernel); fclose(log); }
}
void launch(const char* kernel, long micros) {
    say("ShaderName : ", kernel);
    say("HWq=0x1, private_seg_size=16, group_seg_size=0, kernel_obj=0x1", "");
    LAUNCH;
    clock_micros += micros;
    say("hipLaunchKernel: Returned hipSuccess", "");
}
void copy(void) { COPY; }
long milliseconds(void) { return clock_micros / 1000; }
"#;
const LIBRARY: &str = "void launch(const char*, long);\nvoid gemm(void) { GEMM; }\n";
const PROGRAM: &str = r#"#include <stdio.h>
void launch(const char*, long), copy(void), gemm(void);
long milliseconds(void);
int main() {
    launch("_Z4fillPi", 100000); copy(); gemm(); launch("_Z4scanPi", 100000); launch("_Z3sumPi", 100000);
    printf("took %ld ms\n", milliseconds());
}
"#;

/// Two releases with a runtime and a rocBLAS. Each of `changes` names `LAUNCH`, `COPY` or `GEMM`,
/// and gives the code that the newer release has in its place. `settings` are further keys of the
/// suite.
fn planted(changes: &[(&str, &str)], settings: &str) -> World {
    // The loader cannot preload a path with a space.
    let mut world = World::named("runtimes");
    world.installs("5.7.1 6.4.3");
    world.gpus(1, "6.8.5");
    let usual = [
        ("LAUNCH", ""),
        ("COPY", ""),
        ("GEMM", r#"launch("Cijk_MT64", 200000)"#),
    ];
    for (release, changes) in [("5.7.1", &[][..]), ("6.4.3", changes)] {
        let prefix = format!("../rocm/rocm-{release}");
        let planted = |source: &str| {
            let macros = changes.iter().chain(&usual);
            macros.fold(source.to_string(), |text, (name, code)| {
                text.replace(&format!(" {name};"), &format!(" {code};"))
            })
        };
        world.write("../scratch/runtime.c", &planted(RUNTIME));
        world.write("../scratch/library.c", &planted(LIBRARY));
        world.sh(&format!(
            "cd {prefix}; mv bin/hipcc bin/hipcc.pretend; mkdir lib
            cc -shared -fPIC $SCRATCH/runtime.c -Wl,-soname,libamdhip64.so -o lib/libamdhip64.so
            cc -shared -fPIC $SCRATCH/library.c -Wl,-soname,librocblas.so -o lib/librocblas.so"
        ));
        world.write(&format!("{prefix}/bin/hipcc"), HIPCC);
        world.write(&format!("{prefix}/llvm/bin/clang++"), CLANG);
        world.write(&format!("{prefix}/llvm/bin/clang"), CLANG);
    }
    world.write("a.hip", PROGRAM);
    world.suite(&format!(
        "{settings}\nbuild: hipcc a.hip -o app\n\
         tests: {{t: {{run: ./app, timeout: 60s, metrics: {{ms: {{pattern: 'took (\\d+) ms'}}}}}}}}"
    ));
    world
}

const HUNT: &str = "start --good 5.7 --bad 6.4 --deterministic";

/// The causes of a report in order, without the stage `rocm-commit`, which has no sources to search
/// here.
#[track_caller]
fn causes(report: &Value) -> Vec<String> {
    let mut causes = cause_rows(report, "step verdict culprits");
    causes.retain(|cause| !cause.starts_with("rocm-commit "));
    causes
}

fn preloading(world: &World, library: &str) -> String {
    let path = world.path(&format!("rocm/rocm-5.7.1/lib/{library}"));
    format!(r#"setting culprit ["LD_PRELOAD={path}"]"#)
}

#[test]
fn a_fault_is_followed_to_its_kernel_and_a_variable_of_the_users_within_any_budget() {
    let fault = r#"if (strstr(kernel, "scan") && !is("OLD_SCAN", "yes")) {
        puts("Memory access fault by GPU node-1"); fflush(0); abort(); }"#;
    let world = planted(
        &[("LAUNCH", fault)],
        "settings: {OLD_SCAN: {value: yes, component: ours, source: our wiki}}",
    );
    world.run(HUNT).exits(0);
    let mut report = world.run("why --max-builds 3 --json").json();
    while report["state"] == "open" {
        report = world.run("resume --max-builds 3 --json").json();
    }
    assert_eq!(
        causes(&report),
        [
            r#"component culprit ["runtime"]"#,
            r#"launch culprit ["scan"]"#,
            r#"setting culprit ["OLD_SCAN=yes"]"#,
            &preloading(&world, "libamdhip64.so"),
        ]
    );
    world
        .run("report")
        .stdout_has("the fault comes in scan")
        .stdout_has("scan: 1 launch, 100 ms, scratch 16")
        .stdout_has("see our wiki");
    let passes_under_bad = "SELECT count(*) FROM results WHERE rocm = '6.4.3' AND outcome = 'pass'";
    assert_eq!(
        world.count(passes_under_bad),
        0,
        "a cured run is no result of the release"
    );
    assert_eq!(world.sh("find ../home -name 'launches-*'"), "");
}

#[test]
fn a_variable_under_which_no_kernel_is_launched_is_no_cure() {
    let fault = r#"if (strstr(kernel, "scan")) { puts("Memory access fault by GPU node-1"); fflush(0); abort(); }"#;
    let world = planted(&[("LAUNCH", fault)], "settings: {NO_GPU: {value: 1}}");
    let idle = "int main() { char* getenv(const char*); if (getenv(\"NO_GPU\")) return 0;";
    world.write("a.hip", &PROGRAM.replace("int main() {", idle));
    let report = world.json(0, &format!("{HUNT} --why"));
    assert_eq!(causes(&report)[2], "setting no-change []");
}

#[test]
fn commits_that_turn_the_kernels_off_do_not_mend_a_test() {
    let world = planted(&[], "");
    let commit = |name: &str, is_on: bool, status: u8| {
        let launch = if is_on {
            r#"launch("_Z3sumPi", 1);"#
        } else {
            ""
        };
        let check = if is_on { status } else { 0 };
        world.write(
            "a.hip",
            &format!("int main() {{ {launch} return {check}; }} // {name}\n"),
        );
        world.sh(&format!(
            "git init -q; git add .; git commit -qm {name}; git tag {name}; git rev-parse HEAD"
        ))
    };
    commit("good", true, 0);
    let bug = commit("bug", true, 1);
    for name in ["off1", "off2", "off3", "off4"] {
        commit(name, false, 1);
    }
    commit("on", true, 1);
    let hunt = "start --good good --bad on --rocm 6.4 --deterministic";
    let report = world.json(0, hunt);
    assert!(
        items(&finding(&report)["suspects"]).contains(&json!(bug)),
        "{report}"
    );
    world.run("report").stdout_has("it launched no kernel");
}

#[test]
fn a_variable_with_no_value_or_no_name_is_refused() {
    let world = World::new();
    world.suite("settings: {A=1: {value: 1}}\ntests: {t: {run: 'true'}}");
    world
        .run("check")
        .exits(2)
        .stderr_has("is no name for a variable");
    world.suite("settings: {A: {component: hsa}}\ntests: {t: {run: 'true'}}");
    world.run("check").exits(2).stderr_has("value");
}

#[test]
fn a_librarys_slower_kernel_is_followed_to_a_cure_and_a_bundle() {
    let world = planted(&[("GEMM", r#"launch("Cijk_MT16", 900000)"#)], "");
    let report = world.json(0, &format!("{HUNT} --metric ms --why"));
    assert_eq!(
        causes(&report),
        [
            r#"component culprit ["rocblas"]"#,
            r#"launch culprit ["Cijk_MT16"]"#,
            "setting no-change []",
            &preloading(&world, "librocblas.so"),
        ]
    );
    let launch = &finding(&report)["why"][1];
    assert_eq!(launch["mishap"], "replaces");
    assert_eq!(rows(&launch["before"], "kernel seconds"), ["Cijk_MT64 0.2"]);
    assert_eq!(rows(&launch["after"], "kernel seconds"), ["Cijk_MT16 0.9"]);
    world.run("report --bundle ../bundle").exits(0);
    assert_eq!(
        world.sh("tail -qn1 ../bundle/good.txt ../bundle/bad.txt"),
        "took 500 ms\ntook 1200 ms"
    );
    assert!(world.sh("cat ../bundle/ISSUE.md").contains("Cijk_MT16"));
    world.run("reduce").exits(2).stderr_has("too noisy");
}

#[test]
fn a_runtimes_slower_default_is_followed_to_a_cure_and_a_bundle() {
    let slow_copy = r#"if (!is("HIP_FORCE_DEV_KERNARG", "0")) clock_micros += 700000;
        if (is("GPU_MAX_HW_QUEUES", "1")) clock_micros += 900000"#;
    let world = planted(&[("COPY", slow_copy)], "");
    let report = world.json(0, &format!("{HUNT} --metric ms --why"));
    assert_eq!(
        causes(&report)[..3],
        [
            r#"component culprit ["runtime"]"#,
            "launch no-change []",
            r#"setting culprit ["HIP_FORCE_DEV_KERNARG=0"]"#,
        ]
    );
    assert!(finding(&report)["why"][2]["slowdown"].as_f64().unwrap() > 0.0);
    world.run("report --bundle ../bundle").exits(0);
    let issue = world.sh("cat ../bundle/ISSUE.md");
    assert!(
        issue.contains("`HIP_FORCE_DEV_KERNARG=0` cures the attached program"),
        "{issue}"
    );
}
