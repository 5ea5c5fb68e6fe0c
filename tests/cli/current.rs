//! What is broken now, in the terminal and on the site.

use crate::common::*;

#[track_caller]
fn current(world: &World) -> Vec<Value> {
    items(&world.json(0, "failures --current")["current"]).to_vec()
}

fn page_of(world: &World, test: &str) -> String {
    world.sh(&format!("cat \"$(grep -l '<h1>{test}<' site/tests/*)\""))
}

#[test]
fn a_probe_of_an_old_commit_does_not_make_a_broken_test_pass() {
    for first in ["run", "run --commit c0", "check"] {
        let world = World::new();
        let ids = world.history(8);
        world.test("[ $n -lt 3 ]");
        world.run(first);
        world.run("start --good c0 --bad HEAD").exits(0);
        let [broken] = &current(&world)[..] else {
            panic!("after {first}: {:?}", current(&world))
        };
        assert_eq!(
            [&broken["state"], &broken["since"]["commit"]],
            ["fail", &ids[3]],
            "{first}"
        );
        world
            .run("failures --current")
            .stdout_has("broken now: 1 of 1 test")
            .stdout_has("(bisection 1)");
    }
}

#[test]
fn nights_of_errors_are_no_passes_and_what_was_fixed_is_not_listed() {
    let world = World::new();
    world.history(0);
    world.suite(
        "tests:\n  lost: {run: '[ $(cat n) -lt 2 ] || exit 127'}\n  mended: {run: '[ $(cat n) != 0 ]'}\n  broken: {run: '[ $(cat n) = 0 ]'}",
    );
    world.run("run").exits(1);
    let ids: Vec<String> = (1..4)
        .map(|n| (world.commit(n), world.run("run")).0)
        .collect();
    let listed = json!(current(&world));
    assert_eq!(rows(&listed, "test state"), ["broken fail", "lost error"]);
    assert_eq!(listed[0]["since"]["commit"], ids[0]);
    world.run("report --html site").exits(0);
    assert!(page_of(&world, "lost").contains(r#"<th>no ROCm</th><td><span class="badge e">"#));
    let stretch = format!(">{} to {}</td>", &ids[0][..10], &ids[2][..10]);
    assert!(
        page_of(&world, "broken").contains(&stretch),
        "three runs that failed alike are one row"
    );
}

#[test]
fn a_failure_is_dated_by_the_first_release_that_has_it() {
    let mut world = World::new();
    world.installs("5.7.1 6.2.4 6.4.3");
    let tests: String = (0..30)
        .map(|n| {
            format!(
                "  t{n}: {{run: 'echo {} is off; [ $GPUBISECT_ROCM = 5.7.1 ]'}}\n",
                "x".repeat(n + 1)
            )
        })
        .collect();
    world.suite(&format!("tests:\n{tests}"));
    world.run("run --rocm all").exits(1);
    assert!(
        current(&world).len() == 60
            && current(&world)
                .iter()
                .all(|broken| broken["since"]["rocm"] == "6.2.4")
    );
    let ran = world
        .run("failures --current")
        .stdout_has("broken now: 30 of 30 tests")
        .stdout_has("and 20 more");
    assert!(
        ran.stdout_has("on 6.2.4 gfx90a, 6.4.3 gfx90a, since ROCm 6.2.4")
            .out
            .lines()
            .count()
            < 50
    );
}

#[test]
fn a_long_past_is_read_whole_for_a_test_that_is_broken() {
    let world = World::new();
    for day in 0..70 {
        let failure = if day >= 5 { "<failure/>" } else { "" };
        world.write(
            "a.xml",
            &format!(
                "<testsuite><testcase name='old'>{failure}</testcase><testcase name='fine'/></testsuite>"
            ),
        );
        world
            .run(&format!(
                "import a.xml --rocm 6.4 --arch gfx90a --date 2025-{:02}-{:02}",
                1 + day / 10,
                1 + day % 10
            ))
            .exits(0);
    }
    assert_eq!(current(&world)[0]["since"]["time"], "2025-01-06T00:00:00Z");
    world.run("report --html site").exits(0);
    assert!(page_of(&world, "fine").contains("leaves out older results"));
}

#[test]
fn namesakes_have_a_page_each_and_a_page_quotes_its_own_culprit() {
    let world = World::new();
    let ids = world.history(8);
    world.suite(
        "name: one\ntests:\n  early: {run: '[ $(cat n) -lt 2 ]'}\n  late: {run: '[ $(cat n) -lt 7 ]'}",
    );
    world.run("start --good c0 --bad HEAD").exits(0);
    world.write(
        "../a.xml",
        "<testsuite><testcase name='early'/></testsuite>",
    );
    world
        .run("import ../a.xml --rocm none --arch gfx90a --name two")
        .exits(0);
    assert_eq!(
        rows(&json!(current(&world)), "suite test"),
        ["one early", "one late"]
    );
    world.run("report --html site").exits(0);
    assert_eq!(world.sh("grep -l '<h1>early<' site/tests/* | wc -l"), "2");
    let page = page_of(&world, "late");
    assert!(page.contains(&format!("began at commit {}", &ids[7][..10])));
    assert!(!page.contains(&format!("began at commit {}", &ids[2][..10])));
}

#[test]
fn a_metrics_page_names_it_and_draws_no_tick_on_the_regression() {
    let mut world = World::new();
    world.installs("5.7.1 6.4.3");
    world.suite(
        "tests:\n  t: {run: 'echo ${GPUBISECT_ROCM%%.*}', metrics: {ms: {pattern: '\\d+'}}}",
    );
    world
        .run("start --good 5.7 --bad 6.4 --metric ms --threshold 5%")
        .exits(0);
    world.run("report --html site").exits(0);
    let page = world.sh("cat site/bisections/1.html");
    assert!(page.contains("ms, from a change of 5%") && page.contains("5.7.1 to 6.4.3"));
    assert_eq!(
        [page.matches('✓').count(), page.matches('✕').count()],
        [1, 1]
    );
    assert!(page_of(&world, "t").contains(">ROCm release</text>"));
}

#[test]
fn one_selector_serves_running_and_reading() {
    let mut world = World::new();
    world.installs("5.3.0 5.5.1 6.4.3");
    world.suite("tests: {t: {run: 'false', expect_fail: true}}");
    world.run("run --rocm all --junit ../out.xml").exits(0);
    assert!(world.sh("cat ../out.xml").contains(r#"failures="0""#));
    assert_eq!(
        rows(&world.json(0, "history t --rocm latest")["results"], "rocm"),
        ["6.4.3"]
    );
    world
        .run("withdraw --rocm 5.3..v5.5")
        .exits(2)
        .stderr_has("`v5.5`");
    world
        .run("withdraw --rocm 5.3..5.5")
        .exits(0)
        .stdout_has("withdrew 2 results");
}

#[test]
fn what_is_broken_now_follows_new_results_withdrawals_and_a_new_database() {
    let world = World::new();
    let broken = || rows(&json!(current(&world)), "test");
    let import = |test: &str, rocm: &str| {
        world.write(
            "a.xml",
            &format!("<testsuite><testcase name='{test}'><failure/></testcase></testsuite>"),
        );
        world
            .run(&format!("import a.xml --rocm {rocm} --arch gfx90a"))
            .exits(0);
    };
    import("first", "5.7");
    world.run("withdraw --rocm 5.7").exits(0);
    import("second", "6.4");
    assert_eq!(broken(), ["second"]);
    import("third", "6.4");
    assert_eq!(broken(), ["second", "third"]);
    world.run("restore --rocm 5.7").exits(0);
    assert_eq!(broken(), ["first", "second", "third"]);

    world.sh("rm ../home/.local/share/gpubisect/results.db");
    ["a", "a", "b", "c"]
        .iter()
        .zip(["5.1", "5.2", "5.3", "5.4"])
        .for_each(|(test, rocm)| import(test, rocm));
    assert_eq!(broken(), ["a", "a", "b", "c"]);
}

fn states(world: &World) -> Vec<String> {
    rows(&json!(current(world)), "test state")
}

#[test]
fn old_commits_other_branches_and_uncommitted_work_do_not_change_what_is_broken() {
    let world = World::new();
    let ids = world.history(4);
    let broken = "tests:\n  t: {run: '[ $(cat n) -lt 3 ]'}\n";
    world.suite(broken);
    world.run("run").exits(1);
    world.run("run --commit c1").exits(0);
    assert_eq!(states(&world), ["t fail"]);
    assert_eq!(current(&world)[0]["since"]["commit"], ids[4]);

    world.suite(&format!("{broken}  added: {{run: 'false'}}"));
    world.sh("echo 0 >n");
    world.run("run").exits(1);
    world.sh("git checkout -qb topic; git commit -qam cure");
    world.run("run").exits(1);
    assert_eq!(states(&world), ["t fail"]);
    world
        .run("failures --current")
        .stdout_has("not counted: the latest results of 2 tests");
    let history = world.json(0, "history t");
    assert_eq!(rows(&history["changes"], "change"), ["broke"]);

    world.sh("git checkout -q main; git merge -q topic");
    world.run("run").exits(1);
    assert_eq!(states(&world), ["added fail"]);

    world.sh("git reset -q --hard c4");
    world.run("run").exits(1);
    assert_eq!(states(&world), ["added fail", "t fail"]);
}

#[test]
fn the_suite_names_the_followed_branch_and_imports_are_placed_on_it() {
    let world = World::new();
    world.history(2);
    world.sh("git branch develop c1");
    world.suite("name: s\nnightly: {branch: develop}\ntests: {t: {run: 'true'}}");
    for (commit, body) in [("c1", "<failure/>"), ("c0", ""), ("c2", "")] {
        let xml = format!("<testsuite><testcase name='t'>{body}</testcase></testsuite>");
        world.write("../a.xml", &xml);
        let import = format!("import ../a.xml --rocm 6.4 --arch gfx90a --commit {commit}");
        world.run(&import).exits(0);
        assert_eq!(states(&world), ["t fail"], "after {commit}");
    }
}

#[test]
fn another_failure_on_an_older_release_is_not_where_this_one_began() {
    let mut world = World::new();
    world.installs("5.2.3 5.7.1 6.4.3 7.2.4");
    world.suite(
        "tests: {t: {run: 'case $GPUBISECT_ROCM in 5.2*) exit;; 5*) echo lost;; *) echo off;; esac; false'}}",
    );
    world.run("run --rocm all").exits(1);
    let since: Vec<Value> = current(&world)
        .iter()
        .map(|broken| broken["since"]["rocm"].clone())
        .collect();
    assert_eq!(since, ["5.7.1", "6.4.3", "6.4.3"]);
}

#[test]
fn a_whole_run_clears_a_test_that_has_left_the_suite() {
    let world = World::new();
    world.history(0);
    world.suite("tests: {t: {run: 'true'}, old: {run: 'false'}}");
    world.run("nightly").exits(0);
    world.commit(1);
    world.suite("tests: {t: {run: 'true'}}");
    world.run("run t").exits(0);
    assert_eq!(states(&world), ["old fail"]);
    let news = world.json(0, "nightly");
    assert_eq!(rows(&news["changes"], "change test"), ["vanished old"]);
    assert!(states(&world).is_empty());
    assert_eq!(
        world.json(0, "report --support")["support"][0]["state"],
        "works"
    );
    assert_eq!(world.json(0, "nightly")["changes"], json!([]));
}
