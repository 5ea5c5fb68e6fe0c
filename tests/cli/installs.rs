//! Finding, naming, activating and fetching installs.

mod one_install;

use crate::common::*;

#[test]
fn every_layout_is_found_and_ordered() {
    let mut world = World::new();
    let hip = |version: &str| {
        ["MAJOR", "MINOR", "PATCH"]
            .iter()
            .zip(version.split('.'))
            .map(|(part, n)| format!("HIP_VERSION_{part}={n}\n"))
            .collect::<String>()
    };
    let files = [
        ("rocm-5.7.1/.info/version", "\u{feff}5.7.1-98\r\n".to_string()),
        ("rocm-5.10.0/.info/version-dev", "5.10.0-1".into()),
        ("old/hip/bin/.hipVersion", hip("4.5.21401")),
        ("debian/share/hip/version", hip("5.2.21153")),
        ("hip-6.0.2-abcdef/bin/hipcc", String::new()),
        (
            "header/include/rocm-core/rocm_version.h",
            "#define ROCM_VERSION_MAJOR 6\n#define ROCM_VERSION_MINOR 1\n#define ROCM_VERSION_PATCH 3".into(),
        ),
        ("rocm-6.4.3/.info/version", "6.4.3".into()),
        ("rocm-6.4.3leakfix/.info/version", "6.4.3".into()),
        (
            "tarball/share/therock/therock_manifest.json",
            r#"{"rocm_package_version": "7.10.0a20251124"}"#.into(),
        ),
        (
            "core-7.14/share/therock/therock_manifest.json",
            r#"{"rocm_package_version": "7.14.0rc3"}"#.into(),
        ),
        ("venv/lib/python3.12/site-packages/_rocm_sdk_devel/bin/hipcc", String::new()),
        ("venv/lib/python3.12/site-packages/rocm_sdk_devel-7.10.0rc1.dist-info/RECORD", String::new()),
        ("../opt/rocm/core-7.11/.info/version", "7.11.0".into()),
        ("nothing/README", String::new()),
    ];
    files
        .iter()
        .for_each(|(path, text)| world.write(&format!("../rocm/{path}"), text));
    world.sh("ln -s rocm-5.7.1 ../rocm/rocm; ln -s core-7.11 ../opt/rocm/core; mkdir -p ../rocm/copy/.info; echo 5.7.1 >../rocm/copy/.info/version");
    world.set(
        "GPUBISECT_ROCM_PATH",
        &format!("{}:{}", world.path("rocm"), world.path("opt/rocm")),
    );
    let listed = world.json(0, "rocm list");
    let versions: Vec<&str> = items(&listed["installs"])
        .iter()
        .map(|install| install["version"].as_str().unwrap())
        .collect();
    assert_eq!(
        versions.join(" "),
        "4.5 5.2.3 5.7.1 5.7.1 5.10.0 6.0.2 6.1.3 6.4.3 6.4.3leakfix 7.10.0a20251124 7.10.0rc1 7.11.0 7.14.0"
    );
    assert_ne!(listed["installs"][2]["name"], listed["installs"][3]["name"]);
}

#[test]
fn activation_removes_every_other_rocm() {
    let mut world = World::new();
    world.installs("5.7.1 6.4.3");
    world.pretend_at("elsewhere", "4.0.0");
    let (stale, other) = (world.path("rocm/rocm-6.4.3"), world.path("elsewhere"));
    world.put_on_path(&format!("{stale}/bin:{other}/bin"));
    world.set("LD_LIBRARY_PATH", &format!("{stale}/lib:/my/libs"));
    for name in [
        "HIP_PATH",
        "ROCM_PATH",
        "HIP_CLANG_PATH",
        "CMAKE_PREFIX_PATH",
    ] {
        world.set(name, &stale);
    }
    world.set("CXX", &format!("{stale}/bin/hipcc"));
    let ran = world
        .run("rocm exec 5.7 -- env")
        .exits(0)
        .stdout_has("LD_LIBRARY_PATH=/my/libs");
    assert!(
        !ran.out.contains("6.4.3") && !ran.out.contains("elsewhere"),
        "{}",
        ran.out
    );
    ran.stdout_has(&format!("HIP_PATH={}", world.path("rocm/rocm-5.7.1")))
        .stdout_has("5.7.1/bin/hipcc");
    world.run("rocm exec 5.7 sh -c 'exit 9'").exits(9);
    world
        .run("rocm remove 5.7")
        .exits(2)
        .stderr_has("leaves it alone");
}

#[test]
fn the_active_install_is_the_default_and_else_the_newest() {
    let mut world = World::new();
    world.installs("5.7.1 6.4.3");
    world.suite("tests:\n  t: {run: 'true'}");
    assert_eq!(world.json(0, "run")["results"][0]["rocm"], "6.4.3");
    world.set("ROCM_PATH", &world.path("rocm/rocm-5.7.1"));
    assert_eq!(world.json(0, "run")["results"][0]["rocm"], "5.7.1");
}

#[test]
fn a_setup_script_and_a_launcher_wrap_the_test() {
    let world = World::new();
    world.pretend_at("spack/hip", "6.1.2");
    world.write(
        "../scratch/env.sh",
        "export ROCM_PATH=$SCRATCH/../spack/hip FROM_SETUP=yes; echo noise",
    );
    world.suite("installs:\n  - {setup: 'source \"$SCRATCH/env.sh\"', launcher: env LAUNCHED=yes}\ntests:\n  t: {run: '[ $FROM_SETUP$LAUNCHED = yesyes ]'}");
    assert_eq!(
        rows(&world.json(0, "run")["results"], "rocm launcher"),
        ["6.1.2 env LAUNCHED=yes"]
    );
}

#[test]
fn nightlies_are_fetched_only_when_the_search_wants_them() {
    let world = World::new();
    let versions: Vec<String> = (10..26).map(|day| format!("7.13.0a202606{day}")).collect();
    let fetch = r#"echo $GPUBISECT_ROCM >>"$SCRATCH/fetched"; [ $GPUBISECT_ROCM != 7.13.0a20260617 ] && mkdir "$GPUBISECT_PREFIX/bin""#;
    let installs = format!(
        "installs:\n  - versions: [{}]\n    fetch: |\n      {fetch}\n",
        versions.join(", ")
    );
    world.suite(&(installs + "tests:\n  t: {run: '[ ${GPUBISECT_ROCM#*a} -lt 20260621 ]'}"));
    assert_eq!(
        world.json(0, "rocm list")["installs"][0]["fingerprint"],
        Value::Null
    );
    let report = world.json(0, "start --good 7.13.0a20260610 --bad latest");
    assert_eq!(finding(&report)["first_bad"], "7.13.0a20260621");
    assert!(
        world.scratch("fetched").lines().count() <= 8,
        "{}",
        world.scratch("fetched")
    );
    world.run("rocm remove 7.13.0a20260621").exits(0);
}

#[test]
fn a_library_from_outside_the_install_makes_an_error() {
    let mut world = World::named("proof");
    world.installs("5.2.3 5.7.1");
    world.write("lib.c", "int answer(void) { return 0; }");
    world.write(
        "main.c",
        "int answer(void); int main(void) { return answer(); }",
    );
    world.sh("for v in 5.2.3 5.7.1; do mkdir ../rocm/rocm-$v/lib; cc -shared -fPIC lib.c -Wl,-soname,libamdhip64.so -o ../rocm/rocm-$v/lib/libamdhip64.so; done");
    let old = world.path("rocm/rocm-5.2.3/lib");
    let suite = format!(
        "build: cc main.c -lamdhip64 -Wl,--disable-new-dtags,-rpath,{old} -o app\ntests:\n  t: {{run: ./app}}\n"
    );
    world.suite(&suite);
    assert_eq!(
        world.json(0, "run --rocm 5.2")["results"][0]["libraries"],
        json!([format!("{old}/libamdhip64.so")])
    );
    world
        .run("run --rocm 5.7")
        .exits(3)
        .stdout_has(&format!("loaded {old}/libamdhip64.so"))
        .stdout_has(&world.path("rocm/rocm-5.7.1"));
    world
        .run("start --good 5.2 --bad 5.7")
        .exits(3)
        .stderr_has("only errors");
    world.suite(&format!("{suite}allow_libraries: ['{old}/*']"));
    world.run("run --rocm 5.7").exits(0);
}

#[test]
fn doctor_names_a_broken_install_and_its_cure() {
    let mut world = World::new();
    world.installs("5.7.1");
    world
        .run("doctor")
        .exits(0)
        .stdout_has("compiles the probe");
    world.write("../rocm/rocm-6.0.0/.info/version", "6.0.0");
    world
        .run("doctor")
        .exits(3)
        .stdout_has("ROCm 6.0.0 cannot compile the device probe")
        .stdout_has("hip-sys");
}

#[test]
fn a_test_is_traced_once_in_each_build_and_again_if_it_died_too_early() {
    let mut world = World::new();
    world.installs("5.3.0 5.7.1");
    world.history(0);
    world.test(
        r#"echo "$GPUBISECT_ROCM $LD_DEBUG" >>"$SCRATCH/traces"; [ $GPUBISECT_ROCM = 5.3.0 ]"#,
    );
    world.run("start --good 5.3 --bad 5.7").exits(0);
    let count = |line: &str| {
        world
            .scratch("traces")
            .lines()
            .filter(|own| *own == line)
            .count()
    };
    assert_eq!((count("5.3.0 libs"), count("5.7.1 ")), (1, 0));
    assert!(count("5.3.0 ") > 1 && count("5.7.1 libs") > 1);
}

#[test]
fn doctors_report_has_the_quick_kernels_and_nothing_personal() {
    let mut world = World::new();
    world.pretend_at("home/rocm", "6.4.3");
    world.gpus(1, "6.12.12");
    world.set("USER", "alice");
    world.set("SLURMD_NODENAME", "login07");
    world.write("../scratch/gpuslogin07", "0");
    world.set("SITE_TOKEN", "s3cr3t-t0ken-0f-the-s1te");
    world.suite(
        "installs: [{path: ~/rocm}, {version: 5.7.1, setup: 'echo error: $SITE_TOKEN /data/alice login07.site.example for alice; false'}]
tests: {t: {run: 'true'}}",
    );
    let ran = world.run("doctor --report").exits(3);
    let kernels = ran.out.lines().filter(|line| line.contains(" Unit_"));
    assert_eq!(kernels.count(), 12, "{}", ran.out);
    for personal in [
        "s3cr3t",
        "alice",
        "login07",
        "site.example",
        &world.path("home"),
    ] {
        assert!(!ran.out.contains(personal), "{}", ran.out);
    }
    ran.stdout_has("under ROCm 6.4.3, for gfx90a; ")
        .stdout_has("amdgpu 6.12.12")
        .stdout_has("prefix; ~/rocm")
        .stdout_has("/data/USER HOST");
    assert!(!world.database_path().exists());
}
