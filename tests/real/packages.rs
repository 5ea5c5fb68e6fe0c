//! Hunts through Python's packages, with real uv and small wheels of our own.

use crate::common::wheels::*;
use crate::common::*;

/// A world whose `t.py` imports some modules and fails where a condition holds.
fn failing(wheels: impl IntoIterator<Item = Wheel>, modules: &str, condition: &str) -> World {
    let world = World::with_wheels(wheels);
    world.write(
        "t.py",
        &format!("import {modules}\nassert not ({condition})\n"),
    );
    world
}

fn hunt(world: &World, code: i32, ends: &str) -> Value {
    world.json(
        code,
        &format!("start --deterministic {ends} -- python t.py"),
    )
}

fn steps(report: &Value) -> Vec<String> {
    let step = |cause: &Value| rows(&json!([cause]), "step verdict culprits taken_back").remove(0);
    items(&finding(report)["why"]).iter().map(step).collect()
}

#[test]
fn versions_are_searched_in_the_order_of_pep_440_with_all_else_held() {
    let versions = "1.9 1.10.dev20250101 1.10.dev20250102+rocm6.4 1.10rc1 1.10 1.10+rocm6.9 1.10+rocm6.10 1.10.post1";
    let kernels = versions
        .split(' ')
        .map(|version| wheel(&format!("kern {version} base")));
    let world = World::with_wheels(kernels.chain([wheel("base 1"), wheel("extra 1")]));
    world.suite("axes: {k: {package: Kern, with: [extra]}}\ntests: {t: {run: python t.py}}");
    world.write(
        "t.py",
        "import base, extra, kern, os\nassert kern.V == os.environ['GPUBISECT_AXIS_K'] and base.V == '1'\n\
         open(os.environ['SCRATCH'] + '/ran', 'a').write(kern.V + ' ')\nassert kern.V not in ('1.10+rocm6.10', '1.10.post1')",
    );
    world.run("run --set k=1.9").exits(0);
    world.publish([wheel("base 2")]);
    let report = world.json(
        0,
        "start --deterministic --good kern==1.9 --bad k=1.10.post1",
    );
    assert_eq!(
        rows(&report["findings"], "axis last_good first_bad confirmed"),
        ["k 1.10+rocm6.9 1.10+rocm6.10 true"]
    );
    world.sh(": >../scratch/ran");
    world.run("run -j1 --set k=all").exits(1);
    assert_eq!(world.scratch("ran").trim(), versions);

    let environments = "ls -d ../home/.cache/gpubisect/environments/*/ 2>/dev/null | wc -l";
    assert_eq!(world.sh(environments), "9");
    world.run("gc --builds 0").exits(0);
    assert_eq!(world.sh(environments), "0");
}

#[test]
fn a_version_that_cannot_be_installed_is_untestable_and_says_why() {
    let wheels = [
        wheel("kern 1"),
        wheel("kern 2").for_another_python(),
        wheel("kern 3 absent"),
        wheel("kern 4"),
    ];
    let world = failing(wheels, "kern", "kern.V == '4'");
    let report = hunt(&world, 0, "--good kern==1 --bad kern==4");
    assert_eq!(
        rows(&report["findings"], "verdict suspects"),
        [r#"range ["2","3","4"]"#]
    );
    world
        .run("status")
        .stdout_has("kern==2 has no wheels with a matching Python")
        .stdout_has("absent was not found");
    world
        .run("report")
        .stdout_has("--good 'kern==1' --bad 'kern==4'");
}

#[test]
fn versions_are_listed_whichever_python_they_ask_for() {
    let asking = |words, python| wheel(words).field(&format!("Requires-Python: >={python}"));
    let world = World::with_wheels([
        asking("kern 1", "3.9"),
        asking("kern 2", "3.10"),
        asking("kern 3", "3.29"),
    ]);
    let index = Index::serve(world.root.join("wheels"));
    let settings = format!("[global]\nindex-url = http://{}/\n", index.address);
    world.write("../home/.config/pip/pip.conf", &settings);
    world.suite("axes: {kern: {package: kern}}\ntests: {t: {run: 'true'}}");
    world
        .run("run --set kern=4")
        .exits(2)
        .stderr_has("its versions: 3, 2, 1\n");
}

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
    let report = hunt(&world, 0, "--why --good kern==1 --bad kern==2");
    assert_eq!(
        steps(&report),
        [
            r#"package culprit ["base"] cures"#,
            r#"version culprit ["2"] null"#
        ]
    );
}

#[test]
fn two_environments_are_narrowed_to_a_group_and_its_version_and_bundled() {
    let mut wheels = Vec::from(["other 1", "other 2", "new 1", "same 1"].map(wheel));
    for version in 1..=5 {
        wheels.push(wheel(&format!("frame {version}.0 jit=={version}")));
        wheels.push(wheel(&format!("jit {version}")));
    }
    let world = failing(wheels, "helper", "helper.is_broken");
    world.write(
        "helper.py",
        "import frame, jit\nif frame.V[0] != jit.V: raise SystemExit('mixed')\nis_broken = jit.V >= '3'",
    );
    world.write("old.txt", "Frame==1.0\r\njit==1\r\nother==1\r\nsame==1\r\n");
    world.sh("uv venv -q ../new; uv pip install -q -p ../new --no-index -f ../wheels frame other new same");
    let listing = "find ../new -printf '%p %T@\\n' | sort";
    let before = world.sh(listing);
    world.run(
        "start --deterministic --max-builds 3 --good pip:old.txt --bad pip:../new -- python t.py",
    );
    world.sh("rm old.txt");
    let report = world.json(0, "resume");
    assert_eq!(world.sh(listing), before);
    assert_eq!(
        rows(&report["findings"], "axis last_good first_bad"),
        ["environment old.txt ../new"]
    );
    assert_eq!(
        steps(&report),
        [
            r#"package culprit ["frame","jit"] cures"#,
            r#"version culprit ["3.0"] null"#
        ]
    );
    assert_eq!(finding(&report)["why"][1]["package"], "frame");
    assert_eq!(
        world.count("SELECT count(*) FROM signatures WHERE text LIKE '%mixed%'"),
        0
    );

    world.run("report --bundle ../sent").exits(0);
    assert_eq!(
        world.sh("ls ../sent | sort -f | xargs"),
        "bad.txt good.txt helper.py ISSUE.md reproduce.sh t.py"
    );
    assert_eq!(
        world.sh("diff ../sent/good.txt ../sent/bad.txt | grep '^[<>]' | xargs"),
        "< frame===2.0 < jit===2 > frame===3.0 > jit===3"
    );
    assert!(!world.sh("cat ../sent/*").contains(&world.path("")));
    let shown = world.sh(
        "mv ../project ../away; cd ..; sent/reproduce.sh --no-index -f wheels || echo ended $?",
    );
    assert!(
        shown.contains("AssertionError") && shown.ends_with("ended 1"),
        "{shown}"
    );
}

#[test]
fn the_package_under_test_goes_before_pythonpath() {
    let mut world = failing(
        ["kern 1", "kern 2"].map(wheel),
        "kern, mine",
        "kern.V == '2'",
    );
    world.write("../site/kern.py", "V = '1'");
    world.write("../site/mine.py", "");
    world.set("PYTHONPATH", &world.path("site"));
    let report = hunt(&world, 0, "--good kern==1 --bad kern==2");
    assert_eq!(finding(&report)["first_bad"], "2");
}

#[test]
fn a_bundle_has_its_imports_and_neither_secrets_nor_the_users_variables() {
    let mut world = World::with_wheels(["kern 1", "kern 2"].map(wheel));
    let script = "import os, h2 as two, kern\nfrom lib.h import parse\nAPI_KEY = os.environ.get('API_KEY')\n";
    world.write(
        "t.py",
        &format!("{script}assert kern.V == '1' or 'WORD' not in os.environ"),
    );
    world.write("h2.py", "from lib import (\r\n  a,  # first\r\n  b,\r\n)");
    world.write("lib/h.py", "from .deep.c import parse");
    world.write("lib/deep/c.py", "parse = 1");
    for empty in [
        "conf.yaml",
        "lib/__init__.py",
        "lib/a.py",
        "lib/b.py",
        "lib/unused.py",
    ] {
        world.write(empty, "");
    }
    world.set("WORD", "foo");
    world
        .run("start --deterministic --good kern==1 --bad kern==2 -- python t.py conf.yaml")
        .exits(0);
    let bundle = "report --bundle ../sent";
    world
        .run(bundle)
        .exits(3)
        .stderr_has("without your variables");

    world.write("t.py", &format!("{script}API_KEY = \"zk81Jq0aa77PPx\""));
    world
        .run(bundle)
        .exits(2)
        .stderr_has("t.py:4 holds a secret");
    world.write("t.py", &format!("{script}assert kern.V == '1'"));
    world.write("conf.yaml", "password: hunter2hunter2");
    world
        .run(bundle)
        .exits(2)
        .stderr_has("conf.yaml:1 holds a secret");

    world.write("conf.yaml", "size: 1");
    world.run(bundle).exits(0);
    world.run(bundle).exits(0);
    assert_eq!(
        world.sh("cd ../sent; find * -name '*.py' | LC_ALL=C sort | xargs"),
        "h2.py lib/__init__.py lib/a.py lib/b.py lib/deep/c.py lib/h.py t.py"
    );
    world.write("../sent/lib/notes.txt", "mine");
    world.run(bundle).exits(2).stderr_has("notes.txt");
    world.sh("rm ../sent/lib/notes.txt");
    world.write("t.py", "import kern\nassert kern.V == '1'");
    world.run(bundle).exits(0);
    assert_eq!(world.sh("find ../sent -name lib"), "");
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
    let report = hunt(&world, 0, "--good pip:old.txt --bad pip:new.txt");
    assert_eq!(
        rows(&finding(&report)["why"], "step package culprits"),
        [
            r#"package null ["a","b"]"#,
            r#"version a ["2"]"#,
            r#"version b ["3"]"#
        ]
    );
}

/// Laid out as PyTorch's build for ROCm lays it out. Each library is a line of text.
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
    let report = hunt(&world, 0, "--why --good torch==2.4.0 --bad torch==2.5.1");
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
    let report = hunt(&world, 0, "--why --good torch==2.4.0 --bad torch==2.5.1");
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

#[test]
fn what_a_build_installs_stays_in_its_own_tree() {
    let mut world = World::with_wheels(["kern 1", "own 1", "own 2"].map(wheel));
    world.set("UV_NO_CONFIG", "1");
    world.suite(
        "axes: {kern: {package: kern}, n: {values: [1, 2]}}\n\
         build: uv pip install -q --no-index -f $SCRATCH/../wheels own==$GPUBISECT_AXIS_N\n\
         tests: {t: {run: 'python -c \"import kern, own; assert own.V == str($GPUBISECT_AXIS_N)\"'}}",
    );
    world.run("run --set n=all").exits(0);
    assert_eq!(world.json(0, "run --set n=all")["builds"], 0);
    assert_eq!(
        world.sh("find ../home/.cache/gpubisect/environments -name 'own*'"),
        ""
    );
}

#[test]
fn uvs_own_settings_come_before_pips_and_a_whole_environment_can_be_held() {
    let wheels = ["kern 1", "kern 2", "frame 1 kern==1", "frame 2"].map(wheel);
    let world = failing(wheels, "frame, kern", "frame.V == '1' and kern.V == '2'");
    world.sh("mv ../wheels '../my wheels'");
    world.write("uv.toml", "no-index = true\nfind-links = ['../my wheels']");
    world.write("mine.txt", "frame==1\nkern==1");
    let report = hunt(
        &world,
        0,
        "--good kern==1 --bad kern==2 --with-package pip:mine.txt",
    );
    assert_eq!(finding(&report)["first_bad"], "2");
}

#[test]
fn no_python_of_the_users_gives_a_result_about_the_packages() {
    let runner = wheel("runner 1")
        .file(
            "runner/main.py",
            "import runpy, sys\ndef main(): runpy.run_path(sys.argv[1])",
        )
        .file(
            "runner-1.dist-info/entry_points.txt",
            "[console_scripts]\nrunner = runner.main:main",
        );
    let mut world = failing(
        [wheel("kern 1"), wheel("kern 2"), runner],
        "kern",
        "kern.V == '2'",
    );
    // The user's own environment has the program, and the version at which the test passes.
    world.sh(
        "uv venv -q ../mine; uv pip install -q -p ../mine --no-index -f ../wheels runner kern==1",
    );
    let python = world.path("mine/bin/python");
    let source = "import sys; exec(open(sys.argv[1]).read())";
    world.write("../mine/bin/isolated", &format!("#!{python} -E\n{source}"));
    world.write("script", &format!("#!{python}\nimport kern"));
    world.write(
        "asks.py",
        "import importlib.metadata as m; assert m.version('Kern') == '1'",
    );
    world.write("tool.py", "import json");
    let path = world.env["PATH"].clone();
    world.set("PATH", &format!("{}:{path}", world.path("mine/bin")));
    world.suite(
        "axes: {kern: {package: kern}}
tests:
  bare: {run: runner t.py}
  build: {build: runner t.py, run: 'true'}
  harmless_tool: {run: runner tool.py && python t.py}
  hidden: {run: 'PYTHONPATH=. runner t.py >/dev/null 2>&1 || true'}
  isolated: {run: isolated t.py}
  metadata: {run: runner asks.py}
  script: {run: ./script}",
    );
    let mut results = rows(
        &world.run("--json run").json()["results"],
        "test outcome signature",
    );
    results.sort();
    assert!(
        results.remove(2).starts_with("harmless_tool fail"),
        "{results:?}"
    );
    assert_eq!(results.len(), 6);
    for result in results {
        let is_error = result.split(' ').nth(1) == Some("error");
        assert!(is_error && result.contains("--with-package"), "{result}");
    }

    world.sh("rm gpubisect.yaml");
    let start = "start --deterministic --good kern==1 --bad kern==2";
    world
        .run(&format!("{start} -- runner t.py"))
        .exits(3)
        .stderr_has("`runner` asked for kern outside the environment under test");
    let report = world.json(0, &format!("{start} --with-package runner -- runner t.py"));
    assert_eq!(finding(&report)["first_bad"], "2");
}

#[test]
fn a_wheel_writes_nothing_outside_its_environment() {
    let world = World::with_wheels([wheel("kern 1")]);
    let paths = ["../../../../escaped".to_string(), world.path("escaped")];
    world.publish([wheel("kern 2").file(&paths[0], "").file(&paths[1], "")]);
    world.suite("axes: {kern: {package: kern}}\ntests: {t: {run: 'true'}}");
    let results = world.run("--json run --set kern=all").json()["results"].clone();
    assert_eq!(items(&results).len(), 2);
    let outside =
        "find .. -name escaped ! -path '*/site-packages/*' ! -path '*/downloads-*/archive-*/*/*'";
    assert_eq!(world.sh(outside), "");
}

#[test]
fn a_hunt_that_is_killed_resumes_to_the_same_answer() {
    let wheels = [
        "kern 1 base",
        "kern 2 base",
        "kern 3 base",
        "kern 4 base",
        "base 1",
    ];
    let world = failing(wheels.map(wheel), "kern", "kern.V >= '3'");
    let start = "start --deterministic --good kern==1 --bad kern==4 -- python t.py";
    let answer = |line: &str| {
        rows(
            &world.json(0, line)["findings"],
            "last_good first_bad confirmed",
        )
    };
    let began = std::time::Instant::now();
    assert_eq!(answer(start), ["2 3 true"]);
    let life = began.elapsed() / 2;
    let mut rng = fastrand::Rng::with_seed(34);
    let next_command = || {
        let status = world.run("--json status");
        if status.out.contains(r#""open""#) {
            "resume"
        } else {
            start
        }
    };
    for _ in 0..kills(4) / 2 {
        world.sh("rm -rf ../home/.local ../home/.cache");
        for _ in 0..2 {
            world.kill_at_random(next_command(), life, &mut rng);
        }
        assert_eq!(answer(next_command()), ["2 3 true"]);
        assert_eq!(
            world.count("SELECT count(*) FROM results WHERE outcome = 'error'"),
            0
        );
    }
}

#[test]
fn mistakes_name_their_cure() {
    let mut world = failing(["kern 1", "kern 2"].map(wheel), "kern", "True");
    world.write("loose.txt", "kern>=1");
    world.write("old.txt", "kern==1");
    world.write("same.txt", "Kern == 1");
    world.write("e2/pyvenv.cfg", "");
    for command in [
        "e2/bin/python t.py",
        "e2/bin/pytest",
        "/usr/bin/python3 t.py",
    ] {
        world
            .run(&format!("start --good kern==1 --bad kern==2 -- {command}"))
            .exits(2)
            .stderr_has("write plain `python`");
    }
    for (ends, message) in [
        (
            "--good kernn==1 --bad kernn==2",
            "has no version of `kernn`",
        ),
        ("--good kern==1 --bad kern==3", "has no kern==3"),
        (
            "--good kern==1 --bad kern==x",
            "`kern==x` is not a package at one version",
        ),
        (
            "--good kern==1 --bad other==2",
            "only one of --good and --bad names kern",
        ),
        (
            "--good kern==1 --bad kern==1.0",
            "the two ends are the same",
        ),
        (
            "--good kern==1 --bad kern==2 --with-package=-e.",
            "is not a requirement",
        ),
        (
            "--good pip:loose.txt --bad pip:loose.txt",
            "loose.txt:1: `kern>=1` is not",
        ),
        ("--good kern=1 --bad kern=2", "write kern==1"),
        ("--good kern==1 --bad kern=2", "write kern==2"),
        ("--good old.txt --bad same.txt", "write pip:old.txt"),
        ("--good old.txt --bad pip:same.txt", "write pip:old.txt"),
        (
            "--good pip:old.txt --bad pip:same.txt",
            "the two ends are the same",
        ),
        ("--good pip:gone.txt --bad pip:.", "cannot read gone.txt"),
        ("--good pip:. --bad pip:.", "is not a Python environment"),
    ] {
        world
            .run(&format!("start {ends} -- true"))
            .exits(2)
            .stderr_has(message);
    }
    let ends = "start --good kern==1 --bad kern==2";
    world
        .run(&format!("{ends} --python 3.99 -- true"))
        .exits(3)
        .stderr_has("install that Python");
    world.set("PATH", &world.path("scratch"));
    world
        .run(&format!("{ends} -- true"))
        .exits(3)
        .stderr_has("pip install uv");
    world.run("doctor").stdout_has("pip install uv");
}

#[test]
fn an_index_that_fails_or_a_kill_spoils_nothing_and_leaks_nothing() {
    const PASSWORD: &str = "Zx9Qw8Er7Ty6Ui5";
    let world = failing(
        ["kern 1", "kern 2", "kern 3"].map(wheel),
        "kern",
        "kern.V >= '2'",
    );
    let index = Index::serve(world.root.join("wheels"));
    let settings = format!(
        "[global]\nindex-url = http://me:{PASSWORD}@{}/\n",
        index.address
    );
    world.write("../home/.config/pip/pip.conf", &settings);
    world.write("old.txt", "kern==1");
    world.write("new.txt", "kern==3");
    let start = "start --deterministic --good pip:old.txt --bad pip:new.txt -- python t.py";

    index.turn(Mood::WantsPassword);
    let refused = world
        .run("start --good kern==1 --bad kern==3 -- true")
        .exits(3)
        .stderr_has("wants a password");
    index.turn(Mood::HangsUp);
    let down = world
        .run(start)
        .exits(3)
        .stderr_has("cannot be reached")
        .stderr_has("gpubisect resume");
    assert!(!format!("{}{}", refused.err, down.err).contains(PASSWORD));

    index.turn(Mood::Stalls);
    let child = world.spawn("resume");
    wait_until("uv is in a download", || {
        *index.mood.lock().unwrap() == Mood::Stalled
    });
    signal(&child, rustix::process::Signal::KILL);
    finish(child);
    index.turn(Mood::Serves);
    assert_eq!(
        steps(&world.json(0, "resume"))[1],
        r#"version culprit ["2"] null"#
    );
    assert_eq!(
        world.count("SELECT count(*) FROM results WHERE outcome = 'error'"),
        0
    );
    world.run("report --bundle ../sent").exits(0);
    assert_eq!(
        world.sh(&format!(
            "grep -rl {PASSWORD} ../home/.cache ../home/.local ../sent || true"
        )),
        ""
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
