//! From a release to its cause and its reproducer, with real compilers.

use std::time::Duration;

use crate::common::*;

fn cause<'r>(report: &'r Value, step: &str) -> &'r Value {
    let found = items(&finding(report)["why"])
        .iter()
        .find(|cause| cause["step"] == step);
    found.unwrap_or_else(|| panic!("no {step} in {report:#}"))
}

/// Runs the tutorial's commands in its order, and then the bundle's script with ROCm alone.
#[test]
fn the_tutorial_goes_from_init_to_a_bundle() {
    let world = World::heat();
    world.sh("rm gpubisect.yaml CMakeLists.txt");
    // Every mix compiles each unit anew, so the innocent sources are joined into one to save
    // minutes.
    world.sh("mv src/cursor.hip .; cat src/*.hip >rest.hip; rm src/*; mv cursor.hip rest.hip src");
    let sources = world.sh("cksum src/*");
    let tutorial = include_str!("../../docs/tutorial.md");
    for line in tutorial
        .lines()
        .filter_map(|line| line.strip_prefix("$ gpubisect "))
    {
        // The releases are here already, and a whole reduction takes minutes.
        let line = if line.starts_with("reduce") {
            "reduce --max-time 15s"
        } else {
            line
        };
        if !line.starts_with("rocm install") {
            world.run(line).exits(i32::from(line.starts_with("run")));
        }
    }
    let report = world.json(0, "status");
    assert_eq!(cause(&report, "component")["culprits"], json!(["compiler"]));
    assert_eq!(
        cause(&report, "unit")["culprits"],
        json!(["src/cursor.hip"])
    );
    let pass = cause(&report, "pass");
    assert!(
        pass["side"] == "host" && pass["function"].as_str().unwrap().starts_with("retarget("),
        "{pass:#}"
    );
    assert_eq!(
        pass["workaround"],
        json!({"flags": ["-fno-strict-aliasing"], "suggests_undefined_behaviour": true})
    );

    world
        .run("rocm exec 5.7 -- for-amd/reproduce.sh")
        .exits(0)
        .stdout_has("not reproduced");
    world
        .run("rocm exec latest -- for-amd/reproduce.sh")
        .exits(1)
        .stdout_has("reproduced");
    world.sh("[ -s for-amd/before.ll ]; [ -s for-amd/after.ll ]; ! cmp -s for-amd/before.ll for-amd/after.ll");
    assert!(
        world
            .sh("cat for-amd/ISSUE.md")
            .contains("### Steps to Reproduce")
    );
    assert_eq!(
        world.sh(&format!(
            "grep -rlF -e '{}' -e '{}' for-amd || true",
            world.root.display(),
            tools("")
        )),
        ""
    );
    assert_eq!(world.sh("cksum src/*"), sources);
}

/// CMake calls clang itself, so its links reach the shim by another way than make's.
#[test]
fn a_program_that_cmake_links_is_bundled() {
    let world = World::heat();
    world.sh("rm src/*");
    world.write(
        "src/main.hip",
        "int answer();\nint main() { return answer(); }",
    );
    world.write(
        "src/answer.hip",
        "int answer() { return __clang_major__ > 17; }",
    );
    world.suite("build: cmake -B build -DCMAKE_HIP_ARCHITECTURES=gfx90a && cmake --build build\ndiscover: [{ctest: build}]");
    world.run("start --good 5.7 --bad latest on_host").exits(0);
    world.run("report --bundle bundle").exits(0);
    world
        .run("rocm exec latest -- bundle/reproduce.sh")
        .exits(1)
        .stdout_has("reproduced");
}

#[test]
fn a_build_error_leads_to_its_header_and_is_reduced_through_kills() {
    let world = World::real();
    let filler: String = (0..20)
        .map(|n| format!("int twice{n}(int x) {{ return {n} + 2 * x; }}\n"))
        .collect();
    world.write(
        "k.hip",
        &format!(
            "{}{filler}",
            include_str!("../../kernels/compat/graph_memcpy1d.hip")
        ),
    );
    world.suite("tests: {k: {kernel: k.hip, needs: build}}");
    let report = world.json(0, "start --good 5.2 --bad 5.7 --why");
    assert_eq!(
        cause(&report, "file")["culprits"],
        json!(["hip/hip_runtime_api.h"])
    );
    assert!(
        cause(&report, "file")["diff"]
            .as_str()
            .unwrap()
            .contains("hipGraphNodeTypeMemcpy1D")
    );

    let mut rng = fastrand::Rng::with_seed(19);
    // A reduction keeps its progress through a kill, and is done after about twenty short runs. So
    // a new one is begun after every twenty kills.
    for done in (0..kills(2)).step_by(20) {
        world.sh("rm -rf small ../home/.cache/gpubisect/reproducers");
        for _ in done..kills(2).min(done + 20) {
            world.kill_at_random("reduce", Duration::from_secs(4), &mut rng);
        }
        let reduced = world.json(0, "reduce --output small");
        assert!(
            reduced["lines"].as_u64().unwrap() <= 10 && reduced["finished"] == true,
            "{reduced:#}"
        );
        assert!(!world.sh("cat small/repro.hip").contains("twice"));
    }
    world
        .run("rocm exec 5.2 -- hipcc -c small/repro.hip -o /dev/null")
        .exits(0);
    world
        .run("rocm exec 5.7 -- hipcc -c small/repro.hip -o /dev/null")
        .exits(1);
}

#[test]
fn a_small_kernel_that_gets_worse_beside_a_large_one_is_found() {
    let world = World::real();
    let kernel = |name: &str, size: &str| {
        format!(
            "__global__ void {name}(int* p) {{ volatile int t[{size}]; t[p[0]] = 1; p[1] = t[p[2]]; }}\n"
        )
    };
    world.write(
        "k.hip",
        &format!(
            "#include <hip/hip_runtime.h>\n#include \"size.h\"\n{}{}",
            kernel("large", "900"),
            kernel("small", "SIZE")
        ),
    );
    world.suite("tests: {k: {kernel: k.hip, needs: build}}");
    world.sh("git init -q; for i in 4 5 300; do echo \"#define SIZE ($i < 9 ? 4 : $i)\" >size.h; git add .; git commit -qm $i; done");
    let report = world.json(0, "start --good HEAD~2 --bad HEAD --metric scratch");
    assert_eq!(
        finding(&report)["first_bad"],
        world.sh("git rev-parse HEAD")
    );
    assert_eq!(finding(&report)["metric"]["kernel"], "small(int*)");
    world.run("report").stdout_has("| `small(int*)` |");
    world
        .run("diff HEAD~2 HEAD")
        .exits(0)
        .stdout_has("scratch of small(int*) went from");
    world
        .run("start --good HEAD~2 --bad HEAD --metric scratch --kernel smal")
        .exits(2)
        .stderr_has("large(int*), small(int*)");
    world.run("report --html site").exits(0);
    assert!(
        world
            .sh("cat site/tests/*")
            .contains("<code>small(int*)</code>")
    );

    // The small kernel now outgrows the large one. The figures before and after must both be the
    // small kernel's.
    world.sh("echo '#define SIZE 1000' >size.h; git commit -qm overtaken size.h");
    let overtaken = world.json(0, "start --good HEAD~1 --bad HEAD --metric scratch");
    assert_eq!(finding(&overtaken)["metric"]["kernel"], "small(int*)");
    assert_eq!(
        finding(&overtaken)["metric"]["before"],
        finding(&report)["metric"]["after"]
    );

    // The worst kernel is now a new one. It has no earlier figure, so the metric names no kernel,
    // and a note names both.
    world.sh(&format!(
        "echo '{}' >>k.hip; git commit -qm new k.hip",
        kernel("newest", "2000")
    ));
    let added = world.json(0, "start --good HEAD~1 --bad HEAD --metric scratch");
    assert_eq!(finding(&added)["metric"]["kernel"], Value::Null);
    assert!(
        finding(&added)["notes"]
            .to_string()
            .contains("small(int*) was worst off, and then newest(int*)")
    );
}
