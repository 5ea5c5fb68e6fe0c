//! What `report --bundle` writes for a finding among packages.

use super::{failing, steps};
use crate::common::wheels::*;
use crate::common::*;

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
