//! Listing the versions of one package, and searching them.

use super::{failing, hunt};
use crate::common::wheels::*;
use crate::common::*;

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
    let report = hunt(&world, "--good kern==1 --bad kern==4");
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
