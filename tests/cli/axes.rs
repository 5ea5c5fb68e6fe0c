//! The axes that a suite declares: running at their values, and reading the results back.

use crate::common::*;

const BLOCKS: &str = "axes: {block: {values: [64, 128, 256, 1024]}}";
const FAILS_FROM_256: &str = "tests: {t: {run: '[ $(cat built) -lt 256 ]'}}";

fn blocks() -> World {
    let world = World::new();
    let build = r#"build: echo $GPUBISECT_AXIS_BLOCK | tee built >>"$SCRATCH/builds""#;
    world.suite(&format!("{BLOCKS}\n{build}\n{FAILS_FROM_256}"));
    world
}

/// A line such as "64 pass" for each result or change of a list: its value on `axis`, and then its
/// `field`.
fn along(list: &Value, axis: &str, field: &str) -> Vec<String> {
    let row = |item: &Value| {
        let value = item["axes"][axis].as_str().unwrap();
        format!("{value} {}", item[field].as_str().unwrap())
    };
    items(list).iter().map(row).collect()
}

/// A repository beside the project, whose commits `v1` to `v{last}` have their number in the file `v`.
fn sibling(world: &World, last: usize) {
    world.sh("git init -q ../lib");
    (1..=last).for_each(|number| commit_in_sibling(world, number));
}

fn commit_in_sibling(world: &World, number: usize) {
    world.sh(&format!(
        "cd ../lib; echo {number} >v; git add v; git commit -qm 'v {number}'; git tag v{number}"
    ));
}

#[test]
fn an_axis_is_at_its_last_value_and_each_value_is_built_once() {
    let world = blocks();
    assert_eq!(
        along(&world.json(1, "run")["results"], "block", "outcome"),
        ["1024 fail"]
    );
    world.run("run --set block=64,128").exits(0);
    let table = world.run("run --set block=all").exits(1).out;
    assert!(
        table.starts_with("   block=64  block=128  block=256  block=1024\nt  pass      pass       fail       fail\n"),
        "{table}"
    );
    assert_eq!(world.scratch("builds").lines().count(), 4);
}

#[test]
fn values_stay_text_and_two_axes_are_crossed() {
    let world = World::new();
    world.suite(
        r#"axes:
  cce-version: {values: [6.9, 6.10, 007, true]}
  link: {values: ["-Wl,-z $(false)", b]}
tests: {t: {run: 'echo "$GPUBISECT_AXIS_CCE_VERSION $GPUBISECT_AXIS_LINK" >>"$SCRATCH/seen"'}}"#,
    );
    world
        .run("run --set cce-version=all --set 'link=-Wl,-z $(false)'")
        .exits(0);
    let seen = world.sh(r#"sort "$SCRATCH/seen" | cut -d' ' -f1,3 | tr '\n' ' '"#);
    assert_eq!(
        seen,
        "007 $(false) 6.10 $(false) 6.9 $(false) true $(false)"
    );
    let crossed = world.json(0, "run --set cce-version=all --set link=all");
    assert_eq!(items(&crossed["results"]).len(), 8);
}

#[test]
fn a_wrong_declaration_is_refused_with_its_place() {
    let world = World::new();
    world.history(0);
    sibling(&world, 1);
    world.sh("mkdir ../plain inner");
    let commit_as_value = format!("a: {{values: [{}]}}", "ab".repeat(20));
    let cases = [
        ("rocm: {values: [a]}", "are gpubisect's own"),
        ("Commit: {values: [a]}", "are gpubisect's own"),
        ("a b: {values: [a]}", "cannot name an axis"),
        (
            "a-b: {values: [a]}, A_b: {values: [a]}",
            "would both be $GPUBISECT_AXIS_A_B",
        ),
        ("a: {values: []}", "has no values"),
        ("a: {values: [1, 2, 1]}", "has the value `1` twice"),
        ("a: {values: [x, '']}", "has an empty value"),
        ("a: {values: [\"x\\ny\"]}", "has a control character"),
        ("a: {values: [~]}", "a value is empty"),
        ("a: [1, 2]", "`axes: {NAME: {values: [1, 2]}}`"),
        ("a: {values: [all]}", "every value"),
        (&commit_as_value, "has the full commit id"),
        (
            "a: {}",
            "exactly one of `values`, `repository`, `package` and `tags`",
        ),
        (
            "a: {values: [1], with: [numpy]}",
            "has `values`, so it cannot have `with`",
        ),
        (
            "a: {package: triton, image: x}",
            "has `package`, so it cannot have `image`",
        ),
        (
            "a: {tags: '*', image: x}",
            "no `image` with {value} in its tag",
        ),
        ("a: {value: [1]}", "did you mean `values`"),
        ("a: {values: [1], repository: ../lib}", "exactly one of"),
        (
            "a: {values: [1], modules: cce}",
            "would use cce at every value",
        ),
        (
            "a: {values: [1], modules: 'm/{value}', image: 'i:{value}'}",
            "has both",
        ),
        ("a: {values: [1], engine: podman}", "no `image`"),
        (
            "a: {values: [1], image: 'i:{value}'}, b: {values: [1], image: 'j:{value}'}",
            "one image",
        ),
        ("a: {repository: ../gone}", "which is not a folder"),
        (
            "a: {repository: ../plain}",
            "not the top of a git repository",
        ),
        ("a: {repository: inner}", "not the top of a git repository"),
        ("a: {repository: .}", "the suite's own source"),
        ("a: {repository: 'file:///lib'}", "clone it"),
        (
            "a: {repository: ../lib}, b: {repository: ../lib/}",
            "the same repository as `a`",
        ),
    ];
    for (axes, message) in cases {
        world.suite(&format!("tests: {{t: {{run: 'true'}}}}\naxes: {{{axes}}}"));
        let ran = world.run("check").exits(2);
        ran.stderr_has("gpubisect.yaml:2:").stderr_has(message);
    }
}

#[test]
fn a_wrong_setting_says_what_there_is() {
    let world = blocks();
    world.run("run --set block=64").exits(0);
    let cases = [
        ("run --set blok=64", "did you mean `block`"),
        ("run --set block=1023", "its values: 64, 128, 256, 1024"),
        ("run --set block", "such as block=128"),
        ("run --set block=", "such as block=128"),
        ("history t --set blok=64", "did you mean `block`"),
        ("withdraw --set block=128", "values with results: 64"),
    ];
    for (line, message) in cases {
        world.run(line).exits(2).stderr_has(message);
    }
}

#[test]
fn every_query_knows_an_axis_by_its_name() {
    let world = blocks();
    world
        .run("run --set block=all --arch gfx90a,gfx942")
        .exits(1);
    let history = world.json(0, "history t --arch gfx90a");
    assert_eq!(
        rows(&history["changes"], "axis change from to"),
        ["block broke block=128 block=256"]
    );
    assert_eq!(history["flakiness"], json!([]));
    let filtered = world.json(0, "history t --arch gfx90a --set block=64,256");
    assert_eq!(rows(&filtered["results"], "outcome"), ["fail", "pass"]);

    let diff = world.json(0, "diff block=64 block=1024");
    assert_eq!(
        rows(&diff["changes"], "arch change"),
        ["gfx90a broke", "gfx942 broke"]
    );
    assert_eq!(
        rows(&diff["environment"], "name before after"),
        ["axis block 64 1024"]
    );

    let current = world.json(0, "failures --current --arch gfx90a");
    assert_eq!(
        along(&current["current"], "block", "state"),
        ["256 fail", "1024 fail"]
    );
    assert_eq!(
        world.json(0, "failures")["groups"][0]["axes"],
        json!({"block": ["256", "1024"]})
    );
    let joined = "SELECT count(*) FROM results JOIN result_axes ON result = id
        WHERE name = 'block' AND value = '256' AND outcome = 'fail'";
    assert_eq!(world.count(joined), 2);
    world
        .run("report --format csv --set block=128")
        .stdout_has(",block=128\n");
    world
        .run("report --format junit")
        .stdout_has("gfx942 block=128\"");
    world
        .run("report t --set block=256")
        .stdout_has("--set 'block=256'");
    world.run("report --html ../site").exits(0);
    assert!(world.sh("cat ../site/index.html").contains(">block=256<"));
    world
        .run("withdraw --set block=256,1024")
        .stdout_has("withdrew 4 results");
}

#[test]
fn an_import_is_labelled_with_values_and_an_export_keeps_them() {
    let world = World::new();
    world.write("a.xml", "<testsuite><testcase name='t'/></testsuite>");
    let import = "import a.xml --rocm 6.4 --arch gfx90a";
    for value in ["64", "128"] {
        let ran = world.run(&format!("{import} --set block={value}"));
        ran.exits(0).stdout_has("added 1 result");
    }
    world.run(&format!("{import} --set block=all")).exits(2);
    world
        .run(&format!("{import} --set block=1 --set block=2"))
        .exits(2);
    world.sh(r#""$GPUBISECT" export >all.jsonl"#);
    let merged = world.json(0, "import all.jsonl --db other.db");
    assert_eq!(
        along(&merged["results"], "block", "outcome"),
        ["64 pass", "128 pass"]
    );
}

/// A module system with modules `cce/N`, each of which sets `CCE`, and which refuses a second one.
const MODULE_COMMAND: &str = r#"#!/bin/sh
case $2 in
load) [ -z "$CCE" ] && [ "$3" != cce/0 ] || { printf 'licence\nexpired\n\nWhile processing the following module(s):\n/a/path\n' >&2; exit 1; }
    echo "export CCE=${3#cce/} LOADEDMODULES=$3" ;;
unload) echo "unset CCE LOADEDMODULES" ;;
esac
"#;

#[test]
fn a_value_loads_its_modules_in_place_of_another_version() {
    for installs in ["", "6.4.3"] {
        let mut world = World::new();
        if !installs.is_empty() {
            world.installs(installs);
        }
        world.write("../modulecmd", MODULE_COMMAND);
        world.set("MODULES_CMD", &world.path("modulecmd"));
        world.set("LOADEDMODULES", "cce/16");
        world.set("CCE", "16");
        world.suite(
            "axes: {cce: {values: [0, 17, 18], modules: 'cce/{value}'}}\nbuild: echo $CCE >built\n\
             tests: {t: {run: '[ $(cat built)$CCE = 1717 ]'}}",
        );
        let mut outcomes = along(
            &world.json(1, "run --set cce=all")["results"],
            "cce",
            "outcome",
        );
        outcomes.sort();
        assert_eq!(outcomes, ["0 error", "17 pass", "18 fail"]);
        world
            .run("run --set cce=0")
            .stdout_has("cce/0: licence expired\n");
    }
}

/// Runs the command that follows the image's name, with that name in `IMAGE`.
const APPTAINER: &str = r#"#!/bin/sh
until [ "$2" = /bin/sh ]; do shift; done
[ -e "$1" ] || { echo "FATAL: could not open image" >&2; exit 255; }
export IMAGE="${1##*/}"; shift; exec "$@"
"#;

#[test]
fn a_value_chooses_the_image_and_no_install_of_this_machine_is_used() {
    let mut world = World::new();
    world.installs("6.4.3");
    world.write("../bin/apptainer", APPTAINER);
    world.put_on_path(&world.path("bin"));
    world.sh("touch ../base-6.9.sif ../base-6.10.sif");
    world.suite(
        "axes: {base: {values: [6.9, 6.10], image: '../base-{value}.sif'}}\nbuild: echo $IMAGE >built\n\
         tests: {t: {run: '[ $(cat built) = base-6.9.sif ] && [ $IMAGE = base-6.9.sif ]'}}",
    );
    let results = &world.json(1, "run --set base=all")["results"];
    assert_eq!(
        rows(results, "axes outcome rocm"),
        [
            r#"{"base":"6.10"} fail null"#,
            r#"{"base":"6.9"} pass null"#
        ]
    );
    world
        .run("run --rocm 6.4")
        .exits(2)
        .stderr_has("the axis base runs every command in an image");
    assert_eq!(world.json(0, "run --set base=6.9")["builds"], 0);
    world.sh("echo newer >../base-6.9.sif");
    assert_eq!(world.json(0, "run --set base=6.9")["builds"], 1);
}

#[test]
fn an_image_that_cannot_start_is_never_blamed() {
    let mut world = World::new();
    world.write("../bin/apptainer", APPTAINER);
    world.put_on_path(&world.path("bin"));
    world.sh("touch ../1.sif ../3.sif");
    let tests = "tests: {t: {run: '[ $IMAGE = 1.sif ]'}}";
    let suites = [
        (
            "axes: {base: {values: [1, 2, 3], image: '../{value}.sif'}}",
            "--good base=1 --bad base=3",
        ),
        (
            "installs: [{versions: [1, 2, 3], image: '../{version}.sif'}]",
            "--good 1 --bad 3",
        ),
    ];
    for (images, ends) in suites {
        world.suite(&format!("{images}\n{tests}"));
        let report = world.json(0, &format!("start {ends}"));
        assert_eq!(
            rows(&report["findings"], "verdict suspects"),
            [r#"range ["2","3"]"#]
        );
    }
}

const OF_SIBLING: &str = "axes: {lib: {repository: ../lib}}\ntests: {t: {run: '[ $(cat \"$GPUBISECT_AXIS_LIB/v\") -lt 4 ]'}}";

#[test]
fn a_repository_is_at_its_working_tree_unless_a_commit_is_set() {
    let world = World::new();
    sibling(&world, 4);
    world.suite(OF_SIBLING);
    let id = |revision: &str| world.sh(&format!("git -C ../lib rev-parse {revision}"));
    let outcome = |code, line| along(&world.json(code, line)["results"], "lib", "outcome");
    assert_eq!(outcome(1, "run"), [format!("{} fail", id("v4"))]);
    assert_eq!(
        outcome(0, "run --set lib=HEAD~2"),
        [format!("{} pass", id("v2"))]
    );
    world.sh("echo 0 >../lib/v");
    assert_eq!(outcome(0, "run"), [format!("{}+ pass", id("v4"))]);
    assert_eq!(
        outcome(0, "history t --set lib=v2"),
        [format!("{} pass", id("v2"))]
    );
    world
        .run("run --set lib=all")
        .exits(2)
        .stderr_has("lib=HEAD~1,HEAD");
    world
        .run("run --set lib=v9")
        .exits(2)
        .stderr_has("v9 is not a commit of lib");
}

#[test]
fn a_probe_of_a_repositorys_old_commit_does_not_make_a_broken_test_pass() {
    for first in ["run", "run --set lib=v1", "check"] {
        let world = World::new();
        sibling(&world, 6);
        world.suite(OF_SIBLING);
        world.run(first);
        world.run("start --good lib=v1 --bad lib=v6").exits(0);
        let current = &world.json(0, "failures --current")["current"];
        assert_eq!(rows(current, "test state"), ["t fail"], "after {first}");
        let culprit = world.sh("git -C ../lib rev-parse v4");
        assert_eq!(current[0]["since"]["axes"], json!({"lib": culprit}));
    }
}

#[test]
fn a_night_hunts_in_the_repository_that_moved() {
    let world = World::new();
    world.history(0);
    sibling(&world, 1);
    world.suite(OF_SIBLING);
    world.run("nightly").exits(0);
    commit_in_sibling(&world, 2);
    assert_eq!(world.run("nightly").exits(0).out, "");
    (3..=6).for_each(|number| commit_in_sibling(&world, number));
    let news = world.json(1, "nightly");
    let culprit = world.sh("git -C ../lib rev-parse v4");
    assert_eq!(
        rows(&news["findings"], "axis first_bad"),
        [format!("lib {culprit}")]
    );
}

#[test]
fn a_night_compares_a_new_value_with_the_one_before_it() {
    for settings in ["", "nightly: {set: block=all}"] {
        let world = World::new();
        let suite = |values: &str| {
            world.suite(&format!(
                "axes: {{block: {{values: [{values}]}}}}\n{settings}\n\
                 build: echo $GPUBISECT_AXIS_BLOCK >built\n{FAILS_FROM_256}"
            ));
        };
        suite("32, 64");
        world.run("nightly").exits(0);
        suite("32, 64, 128, 256");
        let news = world.json(1, "nightly");
        assert!(along(&news["changes"], "block", "change").contains(&"256 broke".to_string()));
        assert_eq!(
            rows(&news["findings"], "axis last_good first_bad"),
            ["block 128 256"]
        );
        assert_eq!(world.run("nightly").exits(0).out, "");
    }
}

#[test]
fn values_are_compared_in_the_suites_order_and_only_where_all_else_agrees() {
    let world = World::new();
    world.suite(
        "axes: {mode: {values: [old, new]}, block: {values: [1, 2]}}
tests: {t: {run: '[ $GPUBISECT_AXIS_MODE = old ]'}}",
    );
    world.run("run --set mode=old --set block=1").exits(0);
    world.run("run").exits(1);
    let ran = world.run("diff block=1 block=2").exits(2);
    ran.stderr_has("gpubisect run --set block=1 --set block=2");
    world
        .run("run --set mode=all")
        .stdout_has("mode=old  mode=new");
    let changes = &world.json(0, "history t")["changes"];
    assert_eq!(rows(changes, "change from to"), ["broke mode=old mode=new"]);

    for (mode, inside) in [("a", ""), ("b", "<failure/>")] {
        world.write(
            "a.xml",
            &format!("<testsuite><testcase name='i'>{inside}</testcase></testsuite>"),
        );
        world
            .run(&format!(
                "import a.xml --rocm none --arch none --set mode={mode}"
            ))
            .exits(0);
    }
    assert_eq!(world.json(0, "history i")["changes"], json!([]));
}

#[test]
fn a_night_names_the_repository_whose_uncommitted_work_broke_a_test() {
    let world = World::new();
    world.history(0);
    sibling(&world, 1);
    world.suite(OF_SIBLING);
    world.run("nightly").exits(0);
    world.commit(1);
    world.sh("echo 9 >../lib/v");
    world
        .run("nightly")
        .exits(1)
        .stdout_has("lib had uncommitted changes tonight");
}
