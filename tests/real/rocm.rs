//! Real ROCm releases.

use crate::common::*;

#[test]
fn the_compat_suite_finds_real_regressions_and_which_half_is_to_blame() {
    let world = World::real();
    assert_eq!(
        rows(&world.json(0, "rocm list")["installs"], "version source"),
        [
            "5.2.3 Debian's build, not AMD's",
            "5.7.1 Debian's build, not AMD's"
        ]
    );
    let report = world.json(0, "start --suite compat --good 5.2 --bad 5.7 --isolate");
    let expected = [
        r#"["cg_bitset"] build-error 5.7.1 compiler"#,
        r#"["complex_mul"] build-error 5.7.1 compiler"#,
        r#"["default_standard"] wrong-result 5.7.1 compiler"#,
        r#"["error_string"] wrong-result 5.7.1 runtime"#,
        r#"["graph_memcpy1d"] build-error 5.7.1 compiler"#,
        r#"["own_hmax"] build-error 5.7.1 compiler"#,
    ];
    assert_eq!(
        rows(&report["findings"], "tests kind first_bad side"),
        expected
    );
    assert_eq!(
        world.json(
            0,
            "start --suite compat --good 5.2 --bad 5.7 --trust-stored"
        )["builds"],
        0
    );
}

#[test]
fn the_quick_kernels_compile_and_those_for_the_host_pass() {
    let results = World::real().json(1, "run --rocm all --level 0")["results"].clone();
    let odd: Vec<String> = rows(&results, "outcome test rocm")
        .into_iter()
        .filter(|row| !row.starts_with("built"))
        .collect();
    assert_eq!(odd[0], "build-fail Unit_complex_mul 5.7.1");
    assert!(
        odd.len() == 6 && odd[1..].iter().all(|row| row.starts_with("pass")),
        "{odd:?}"
    );
}

#[test]
fn a_kernel_that_needs_more_registers_is_found_and_its_code_compared() {
    let world = World::real();
    let report = world.json(
        0,
        "start --suite compat --good 5.2 --bad 5.7 resources --metric vgprs --kernel dmath",
    );
    assert_eq!(
        finding(&report)["metric"],
        json!({"name": "vgprs", "before": 48.0, "after": 64.0, "kernel": "dmath"})
    );
    assert!(items(&finding(&report)["changed_kernels"]).contains(&json!("dmath")));
    world.run("diff 5.2 5.7").exits(0).stdout_has("48 > 64");
    let ran = world
        .run("diff --suite compat 5.2 5.7 resources --isa saxpy")
        .exits(0)
        .stdout_has("s_endpgm")
        .stdout_has("+++ saxpy at 5.7");
    assert!(!ran.out.contains("//"));
}

#[test]
fn resources_agree_with_llvm_readelf_across_files_archs_and_rdc() {
    let world = World::real();
    world.write("a.hip", include_str!("../../kernels/compat/resources.hip"));
    world.write(
        "b.hip",
        "#include <hip/hip_runtime.h>\n__global__ void second(int* p) { *p = 1; }\nint main() {}",
    );
    world.suite(
        "tests:
  several: {needs: build, artifacts: [app], build: hipcc --offload-arch=gfx906 --offload-arch=gfx90a a.hip b.hip -o app}
  rdc: {needs: build, artifacts: ['ap?'], build: hipcc -fgpu-rdc a.hip b.hip -o app}",
    );
    for (release, llvm) in [("5.2", 15), ("5.7", 17)] {
        let id = |result: &Value| result["id"].clone();
        let ids: Vec<Value> = items(&world.json(0, &format!("run --rocm {release}"))["results"])
            .iter()
            .map(id)
            .collect();
        let [several, rdc] =
            [0, 1].map(|at| world.json(0, &format!("show {}", ids[at]))["kernels"].clone());
        assert!(
            [&several, &rdc]
                .iter()
                .all(|kernels| rows(kernels, "name arch").contains(&"second(int*) gfx90a".into()))
        );
        let script = format!(
            "hipcc --cuda-device-only --no-gpu-bundle-output -c a.hip -o a.co && llvm-readelf-{llvm} --notes a.co"
        );
        let notes = world
            .run(&format!("rocm exec {release} -- sh -c '{script}'"))
            .exits(0)
            .out;
        let ours = rows(&several, "symbol vgprs sgprs scratch spills lds");
        let entries: Vec<&str> = notes.split("\n  - .").skip(1).collect();
        assert_eq!(entries.len(), 15, "{notes}");
        for entry in entries {
            let field = |name| {
                entry
                    .lines()
                    .find_map(|line| line.strip_prefix(&format!("    .{name}:")))
                    .unwrap()
                    .trim()
            };
            let theirs = [
                "name",
                "vgpr_count",
                "sgpr_count",
                "private_segment_fixed_size",
                "vgpr_spill_count",
                "group_segment_fixed_size",
            ]
            .map(field)
            .join(" ");
            assert!(ours.contains(&theirs), "{theirs} is not in {ours:?}");
        }
        assert_eq!(notes.matches(".vgpr_count").count(), 15);
    }
}

#[test]
fn the_runtime_of_5_2_loaded_under_5_7_is_an_error() {
    let world = World::real();
    let stale = world.path("scratch");
    world.sh(&format!(
        "cp {}/usr/lib/*/libamdhip64.so.5 {stale}",
        tools("rocm/5.2.3")
    ));
    world.write(
        "t.hip",
        include_str!("../../kernels/compat/error_string.hip"),
    );
    let suite = format!(
        "tests:\n  t: {{kernel: t.hip, needs: host, flags: ['-Wl,--disable-new-dtags,-rpath,{stale}']}}\n"
    );
    world.suite(&suite);
    world.run("run --rocm 5.7").exits(3).stdout_has(&format!(
        "loaded {stale}/libamdhip64.so.5, which is outside ROCm 5.7.1 in"
    ));
    world.suite(&format!("{suite}allow_libraries: [{stale}]"));
    world.run("run --rocm 5.7").exits(0);
}

#[test]
fn a_cmake_project_goes_from_init_to_a_sweep() {
    let world = World::real();
    world.write(
        "t.cpp",
        include_str!("../../kernels/compat/error_string.hip"),
    );
    world.write("CMakeLists.txt", "cmake_minimum_required(VERSION 3.16)\nproject(p CXX)\nfind_package(hip REQUIRED)\nenable_testing()\nadd_executable(t t.cpp)\ntarget_link_libraries(t hip::device)\nadd_test(NAME text COMMAND t)\n");
    world.run("init").exits(0);
    assert_eq!(
        rows(
            &world.json(1, "run --rocm all")["results"],
            "test rocm outcome"
        ),
        ["text 5.2.3 pass", "text 5.7.1 fail"]
    );
}

#[test]
fn a_part_of_a_project_in_cmakes_hip_language_does_too() {
    let world = World::real();
    world.write(
        "t.hip",
        include_str!("../../kernels/compat/error_string.hip"),
    );
    world.write("CMakeLists.txt", "cmake_minimum_required(VERSION 3.21)\nproject(p LANGUAGES HIP)\nadd_executable(t t.hip)\nadd_test(NAME text COMMAND t)\n");
    world.run("init").exits(0);
    assert_eq!(
        rows(
            &world.json(1, "run --rocm all")["results"],
            "test rocm outcome"
        ),
        ["text 5.2.3 pass", "text 5.7.1 fail"]
    );
}

#[test]
fn a_precompiled_header_is_used_and_changes_no_code_and_no_failure() {
    let world = World::real();
    world.write("first.h", "#pragma once\n#include <hip/hip_runtime.h>\n");
    world.write(
        "a.hip",
        &format!(
            "#include \"first.h\"\n{}",
            include_str!("../../kernels/compat/resources.hip")
        ),
    );
    world.write(
        "used.hip",
        "#ifndef __HIP_DEVICE_COMPILE__\nhipError_t error;\n#endif\n",
    );
    world.write("broken.hip", "#include \"first.h\"\nint i = nowhere;\n");
    world.suite(
        "tests:
  a: {kernel: a.hip, needs: build, precompile: first.h}
  plain: {kernel: a.hip, needs: build}
  used: {kernel: used.hip, needs: build, precompile: first.h}
  broken: {kernel: broken.hip, needs: build, precompile: first.h}
  unusable: {kernel: a.hip, needs: build, precompile: broken.hip}",
    );
    let results = world.json(1, "run --rocm 5.7")["results"].clone();
    let told = [
        "a null",
        "broken use of undeclared identifier 'nowhere'",
        "plain null",
        "unusable null",
        "used null",
    ];
    assert_eq!(rows(&results, "test signature"), told);
    let [with, plain] = [1, 2].map(|id| world.json(0, &format!("show {id}"))["kernels"].clone());
    assert!(with == plain && items(&with).len() >= 15);
}

#[test]
fn a_build_that_leaves_hip_off_is_warned_of() {
    let world = World::real();
    world.write(
        "CMakeLists.txt",
        "project(p C)\noption(P_HIP \"\" OFF)\nadd_executable(p p.c)\n",
    );
    world.write("p.c", "int main(void) { return 0; }");
    world.suite("build: cmake -B build && cmake --build build\ntests: {t: {run: build/p}}");
    world
        .run("check --build --rocm 5.7")
        .exits(0)
        .stderr_has("no device code")
        .stderr_has("-DP_HIP=ON");
}

#[test]
fn a_program_that_finds_no_gpu_has_not_failed() {
    let world = World::real();
    let body = "void* p; hipError_t e = hipMalloc(&p, 8); puts(hipGetErrorString(e)); return e != hipSuccess;";
    world.write(
        "t.hip",
        &format!("#include <hip/hip_runtime.h>\nint main() {{ {body} }}"),
    );
    world.suite("build: hipcc t.hip -o t\nenv: {ROCR_VISIBLE_DEVICES: ''}\ntests: {t: {run: ./t}}");
    assert_eq!(
        rows(
            &world.json(3, "run --rocm all")["results"],
            "outcome signature"
        ),
        ["error no GPU is detected"; 2]
    );
}

#[test]
fn doctor_compiles_the_probe_and_a_launcher_runs_it() {
    let world = World::real();
    world
        .run("doctor")
        .exits(0)
        .stdout_has("compiles the probe for gfx90a");
    let hidden = "--launcher 'env ROCR_VISIBLE_DEVICES='";
    world
        .run(&format!("doctor {hidden}"))
        .exits(3)
        .stdout_has("no usable GPU");
    assert_eq!(
        rows(
            &world.json(3, &format!("run Unit_clz {hidden}"))["results"],
            "outcome kind"
        ),
        ["error machine"]
    );
}

#[test]
fn the_hip_sys_probe_runs_on_5_2() {
    World::real()
        .run(&format!(
            "rocm exec 5.2 -- env ROCR_VISIBLE_DEVICES= {}",
            tools("gpubisect-probe")
        ))
        .exits(1)
        .stdout_has("no usable GPU under runtime 50221153");
}

#[test]
fn an_interrupted_install_leaves_nothing_that_looks_installed() {
    let mut world = World::named("install");
    world.env.remove("GPUBISECT_ROCM_PATH");
    let folder = world.root.join("home/.local/share/gpubisect/rocm");
    let child = std::os::unix::process::CommandExt::process_group(
        world.command(PROGRAM).args(["rocm", "install", "5.2"]),
        0,
    )
    .spawn()
    .unwrap();
    wait_until("it unpacks", || {
        std::fs::read_dir(&folder)
            .into_iter()
            .flatten()
            .flatten()
            .any(|entry| entry.path().join("root/etc/apt").exists())
    });
    rustix::process::kill_process_group(
        rustix::process::Pid::from_child(&child),
        rustix::process::Signal::INT,
    )
    .unwrap();
    finish(child).exits(130);
    assert!(
        !world
            .run("rocm list")
            .exits(0)
            .out
            .contains(folder.to_str().unwrap())
    );
}

#[test]
fn the_code_objects_in_a_jits_cache_are_the_kernels_of_the_test_that_made_them() {
    let world = World::real();
    world.write(
        "k.cl",
        "kernel void spill(global int *p) { volatile int a[SIZE]; a[p[0]] = 1; p[1] = a[p[2]]; }",
    );
    // Two kernels of one name are what a JIT makes for two sets of constants.
    world.write(
        "jit",
        "#!/bin/sh\nfor size in 4 $GPUBISECT_AXIS_SIZE; do mkdir -p $TRITON_CACHE_DIR/$size/tmp.pid_1
         echo half >$TRITON_CACHE_DIR/$size/tmp.pid_1/k.hsaco
         $HIPCXX -x cl -O1 -target amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib -DSIZE=$size k.cl -o $TRITON_CACHE_DIR/$size/k.hsaco; done",
    );
    world.suite(
        "axes: {size: {values: [8, 010, 64]}}\ntests: {jit: {run: ./jit}, plain: {run: 'true'}}",
    );
    let report = world.json(
        0,
        "start jit --rocm 5.7 --good size=8 --bad size=64 --metric scratch",
    );
    assert_eq!(rows(&report["findings"], "last_good first_bad"), ["010 64"]);
    assert_eq!(finding(&report)["metric"]["kernel"], "spill");
    world.run("run --rocm 5.7 --set size=8,64").exits(0);
    let changes = world.run("--json diff size=8 size=64").json()["changes"].clone();
    assert!(
        rows(&changes, "test").iter().all(|test| test == "jit") && !items(&changes).is_empty(),
        "{changes}"
    );
}
