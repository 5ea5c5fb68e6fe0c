//! From two versions or two environments to the guilty package, its library and its commit.

use super::{failing, hunt, steps};
use crate::common::wheels::*;
use crate::common::*;

#[test]
fn a_package_that_only_came_with_a_version_is_told_from_it() {
    let wheels = [
        "kern 1 base<2",
        "kern 2 base>=2",
        "base 1",
        "base 2",
        "base 3",
    ]
    .map(wheel);
    let world = failing(wheels, "base", "base.V != '1'");
    let report = hunt(&world, "--why --good kern==1 --bad kern==2");
    assert_eq!(
        steps(&report),
        [
            r#"package culprit ["base"] cures"#,
            r#"version culprit ["2"] null"#
        ]
    );
}

#[test]
fn each_of_two_guilty_packages_gets_its_version() {
    let wheels = ["a 1", "a 2", "a 3", "b 1", "b 2", "b 3"].map(wheel);
    let world = failing(wheels, "a, b", "a.V >= '2' or b.V >= '3'");
    world.write(
        "old.txt",
        "a==1\nb==1\npywin32==306 ; sys_platform == \"win32\"",
    );
    world.write(
        "new.txt",
        "a==3\nb==3 ; os_name == 'posix'\nb==1 ; os_name == 'nt'",
    );
    let report = hunt(&world, "--good pip:old.txt --bad pip:new.txt");
    assert_eq!(
        rows(&finding(&report)["why"], "step package culprits"),
        [
            r#"package null ["a","b"]"#,
            r#"version a ["2"]"#,
            r#"version b ["3"]"#
        ]
    );
}

/// A wheel with the layout of PyTorch's build for ROCm. Each of its libraries is only a line of
/// text.
fn torch(version: &str, commit: &str, kernels: &str) -> Wheel {
    wheel(&format!("torch {version}"))
        .field("Project-URL: Repository, https://github.com/pytorch/pytorch")
        .file(
            "torch/version.py",
            &format!("git_version = '{commit}'\nhip: Optional[str] = '6.1.40091-a8dbc0c19'\n"),
        )
        .file("torch/lib/libamdhip64.so", version)
        .file("torch/lib/librocblas.so", "the same")
        .file(
            "torch/lib/rocblas/library/TensileLibrary_gfx942.dat",
            kernels,
        )
        .file("torch/lib/libMIOpen.so", version)
}

#[test]
fn the_rocm_in_a_wheel_files_its_results_and_its_library_is_named() {
    let [old, new] = ["1", "2"].map(|digit| digit.repeat(40));
    let wheels = [
        torch("2.4.0", &old, "right"),
        torch("2.5.1+rocm6.2.4", &new, "wrong"),
    ];
    let condition = "'wrong' in open(torch.__path__[0] + '/lib/rocblas/library/TensileLibrary_gfx942.dat').read()";
    let world = failing(wheels, "torch", condition);
    let report = hunt(&world, "--why --good torch==2.4.0 --bad torch==2.5.1");
    assert_eq!(
        steps(&report),
        [r#"library culprit ["librocblas.so"] cures"#]
    );
    let link = format!("https://github.com/pytorch/pytorch/compare/{old}...{new}");
    world.run("status").stdout_has(&link);
    let csv = world.run("report --format csv --rocm 6.2").exits(0).out;
    assert!(
        csv.contains("2.5.1+rocm6.2.4") && !csv.contains("2.4.0"),
        "{csv}"
    );
    assert!(
        world.count("SELECT count(*) FROM results WHERE rocm = '6.1' AND outcome = 'pass'") > 0
    );

    world.write("t.py", "import torch\nassert torch.V == '2.4.0'");
    let report = hunt(&world, "--why --good torch==2.4.0 --bad torch==2.5.1");
    assert_eq!(steps(&report), ["library no-change [] null"]);
}

#[test]
fn therocks_packages_move_together_and_a_night_hunts_the_new_one() {
    let nightly = |day: u32| {
        let version = format!("7.10.0a202511{day}");
        [
            wheel(&format!("rocm {version} rocm-sdk-core=={version} rocm-sdk-libraries=={version};extra=='libraries'"))
                .field("Provides-Extra: libraries"),
            wheel(&format!("rocm-sdk-core {version}")).file("_rocm_sdk_core/lib/libamdhip64.so.7", &version),
            wheel(&format!("rocm-sdk-libraries {version}")).file("_rocm_sdk_libraries/lib/libhipblaslt.so.1", &version),
        ]
    };
    let condition = "open(_rocm_sdk_libraries.__path__[0] + '/lib/libhipblaslt.so.1').read() >= '7.10.0a20251122'";
    let world = failing(nightly(20), "_rocm_sdk_libraries", condition);
    world.suite("axes: {sdk: {package: 'rocm[libraries]'}}\ntests: {t: {run: python t.py}}");
    let results = world.json(0, "run")["results"].clone();
    assert_eq!(rows(&results, "rocm outcome"), ["7.10.0a20251120 pass"]);
    world.run("nightly").exits(0);
    world.publish((21..=23).flat_map(nightly));
    world.run("nightly").exits(1);
    let report = world.json(0, "why");
    assert_eq!(finding(&report)["first_bad"], "7.10.0a20251122");
    assert_eq!(
        steps(&report),
        [
            r#"package culprit ["rocm","rocm-sdk-core","rocm-sdk-libraries"] cures"#,
            r#"library culprit ["libhipblaslt.so"] cures"#
        ]
    );
}

#[test]
fn a_package_is_followed_into_its_repository_and_tritons_llvm_is_told() {
    let triton = |version: &str, number: &str, llvm: &str| {
        wheel(&format!("triton {version}"))
            .file("triton/n", number)
            .file(
                "triton/_C/libtriton.so",
                &format!("\0/a/llvm-{llvm}-centos-x64/include\0"),
            )
    };
    let wheels = [
        triton("1.0", "0", "10dc3a8e"),
        triton("2.0", "6", "7d5de303"),
    ];
    let world = failing(
        wheels,
        "triton",
        "int(open(triton.__path__[0] + '/n').read()) >= 4",
    );
    let commits = world.sh(
        "git init -q ../triton; cd ../triton; for n in 0 1 2 3 4 5 6; do echo $n >$n; \
         [ $n != 0 -a $n != 4 ] || echo $n >n; git add .; git commit -qm $n; done; git tag v1.0 HEAD~6; git tag v2.0; git rev-parse HEAD~2",
    );
    world.write(
        "../scratch/source.json",
        &json!([triton("1.5", "NUMBER", "0")]).to_string(),
    );
    world.suite(
        "axes:\n  triton:\n    package: triton\n    source:\n      repository: ../triton\n      build: \
         sed s/NUMBER/$(cat n)/ $SCRATCH/source.json >w.json; python $SCRATCH/pack.py w.json $GPUBISECT_WHEELS\n\
         tests: {t: {run: python t.py}}",
    );
    let report = world.json(
        0,
        "start --deterministic --why --good triton==1.0 --bad triton==2.0",
    );
    assert_eq!(
        steps(&report),
        [format!(r#"package-commit culprit ["{commits}"] cures"#)]
    );
    world
        .run("status")
        .stdout_has("LLVM moved too, from 10dc3a8e to 7d5de303");
}
