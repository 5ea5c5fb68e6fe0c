//! A test must use the environment that was made for it, and none of the user's.

use super::{failing, hunt};
use crate::common::wheels::*;
use crate::common::*;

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
    let report = hunt(&world, "--good kern==1 --bad kern==2");
    assert_eq!(finding(&report)["first_bad"], "2");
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
    world.put_on_path(&world.path("mine/bin"));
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
    assert!(
        rows(&results, "outcome").contains(&"pass".into()),
        "not even the harmless wheel was installed: {results}"
    );
    let outside =
        "find .. -name escaped ! -path '*/site-packages/*' ! -path '*/downloads-*/archive-*/*/*'";
    assert_eq!(world.sh(outside), "");
}
