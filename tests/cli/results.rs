//! Importing, querying, moving and reporting results.

use crate::common::*;

const JUNIT: &str = r#"<testsuite name="s"><testcase name="a"/><testcase name="b"><failure message="bad sum"/></testcase></testsuite>"#;

#[test]
fn importing_twice_adds_nothing_and_a_failed_import_adds_nothing() {
    let world = World::new();
    world.write("ok.xml", JUNIT);
    world.write("cut.xml", &JUNIT[..60]);
    world
        .run("import ok.xml")
        .exits(2)
        .stderr_has("--rocm")
        .stderr_has("--arch");
    world
        .run("import ok.xml cut.xml --rocm 6.4 --arch gfx942")
        .exits(2)
        .stderr_has("cut.xml")
        .stderr_has("nothing was imported");
    let line = "import ok.xml --rocm 6.4 --arch gfx942 --name solver --date 2026-03-01";
    assert_eq!(
        rows(&world.json(0, line)["results"], "suite test outcome time"),
        [
            "solver a pass 2026-03-01T00:00:00.000Z",
            "solver b fail 2026-03-01T00:00:00.000Z"
        ]
    );
    assert_eq!(world.json(0, line)["results"], json!([]));
    assert_eq!(world.count("SELECT count(*) FROM results"), 2);
    assert_eq!(
        [
            "--until 2026-03-01",
            "--since 2026-03-02",
            "--rocm 6",
            "--arch gfx90a"
        ]
        .map(|flag| items(&world.json(0, &format!("history a {flag}"))["results"]).len()),
        [1, 0, 1, 0]
    );
}

#[test]
fn a_raw_log_gives_its_configuration_and_never_a_pass_by_default() {
    let world = World::new();
    world.write(
        "fault.log",
        "in /opt/rocm-5.7.0/lib on gfx90a\nQueue aborting with error : HSA_STATUS_ERROR_OUT_OF_RESOURCES\n",
    );
    assert_eq!(
        rows(
            &world.json(0, "import fault.log --test t")["results"],
            "rocm arch kind"
        ),
        ["5.7.0 gfx90a hsa-error"]
    );
    world.write("two.log", "ROCm 5.3.0 and ROCm 5.7.0 on gfx90a\n");
    world
        .run("import two.log --test t")
        .exits(2)
        .stderr_has("it names 5.3.0 and 5.7.0");
    world
        .run("import two.log --test t --rocm 5.3.0")
        .exits(2)
        .stderr_has("--outcome");
    world
        .run("import two.log")
        .exits(2)
        .stderr_has("--test NAME");
}

#[test]
fn a_julia_set_that_passed_stands_for_its_hidden_members() {
    let world = World::new();
    world.write(
        "old.log",
        "Test Summary: | Pass  Total\nall           |    5      5\n",
    );
    world.write("new.log", "Test Summary: | Pass  Fail  Total\nall           |    4     1      5\n  core        |          1      1\n");
    world
        .run("import old.log --rocm 6.0 --arch gfx90a")
        .exits(0);
    world
        .run("import new.log --rocm 6.1 --arch gfx90a")
        .exits(0);
    world
        .run("history core")
        .stdout_has("broke between 6.0 and 6.1")
        .stdout_has("as part of all");
}

#[test]
fn history_takes_an_exact_name_first_and_suggests_near_misses() {
    let world = World::new();
    world.suite(
        "tests:\n  Unit_clz: {run: 'echo >>log; [ $(wc -l <log) != 2 ]'}\n  Unit_clz_long: {run: 'true'}",
    );
    world.run("run --repeat 4").exits(1);
    assert_eq!(
        rows(&world.json(0, "history Unit_clz")["results"], "test"),
        ["Unit_clz"; 4]
    );
    world
        .run("history Unit_clz")
        .stdout_has("failed 1 of 4 runs");
    world
        .run("history unit_czl")
        .exits(2)
        .stderr_has("did you mean `Unit_clz`");
}

#[test]
fn failures_point_at_a_host_and_its_results_can_be_withdrawn() {
    let world = World::new();
    let lit = |code: &str| {
        ["a", "b", "c"]
            .map(|test| {
                format!(
                    "{code}: S :: {test} (1 of 3)\nHW Exception by GPU node-1 reason :GPU Hang\n"
                )
            })
            .concat()
    };
    for (host, code) in [("n1", "PASS"), ("n2", "FAIL")] {
        world.write("lit.log", &lit(code));
        world
            .run(&format!(
                "import lit.log --rocm 6.3 --arch gfx1030 --host {host}"
            ))
            .exits(0);
    }
    assert_eq!(
        rows(
            &world.json(0, "failures")["groups"],
            "signature count wanders only_on"
        ),
        ["GPU hang 3 true n2"]
    );
    world
        .run("withdraw --host n2")
        .exits(0)
        .stdout_has("withdrew 3 results");
    world.run("failures").stdout_has("no failures");
    world
        .run("restore --host n2")
        .exits(0)
        .stdout_has("restored 3 results");
    world.run("withdraw").exits(2);
}

#[test]
fn databases_merge_without_loss_or_duplicates_in_any_order() {
    let world = World::new();
    world.history(4);
    world.test("echo output; [ $n -lt 2 ]");
    world.sh(r#"cd "$SCRATCH"; g() { (cd ../project; "$GPUBISECT" --db "$SCRATCH/$@"); }
        g a start --good c0 --bad HEAD; g b nightly; g a export >early; g a withdraw 1; g a export >late; g b export >other
        g ab import "$SCRATCH/early" "$SCRATCH/late" "$SCRATCH/other"; g ba import "$SCRATCH/other" "$SCRATCH/late" "$SCRATCH/early" "$SCRATCH/other"
        g ab export | sort >one; g ba export | sort >two; cmp one two
        cat late other | grep -v '"type":"bisection"' | sort >both; grep -v '"type":"bisection"' one | cmp - both; grep -q '"type":"bisection"' one"#);
}

#[test]
fn an_export_whose_keys_were_sorted_still_imports() {
    let world = World::new();
    world.suite("tests: {t: {run: echo output}}");
    world.run("run").exits(0);
    let sorted: Value = serde_json::from_str(&world.run("export").out).unwrap();
    world.write("sorted.jsonl", &format!("\n{sorted}\n"));
    assert_eq!(
        rows(
            &world.json(0, "import sorted.jsonl --db other.db")["results"],
            "test outcome"
        ),
        ["t pass"]
    );
}

#[test]
fn an_export_imports_however_it_was_saved() {
    let world = World::new();
    world.suite("tests: {a: {run: echo é}, b: {run: 'false'}}");
    world.run("run").exits(1);
    world.sh(r#""$GPUBISECT" export >plain
        { printf '\357\273\277'; sed 's/$/\r\n/' plain; } >windows
        { printf 'Welcome to login1\n\nnohup: ignoring input\n'; cat plain; } >banner
        iconv -f utf-8 -t utf-16 plain >wide
        { cat plain; echo logout; } >trailer"#);
    for name in ["windows", "banner", "wide"] {
        world.run(&format!("import {name} --db {name}.db")).exits(0);
        let again = world.run(&format!("export --db {name}.db")).out;
        assert_eq!(again.trim(), world.sh("cat plain"), "{name}");
    }
    world
        .run("import trailer --db other.db")
        .exits(2)
        .stderr_has("trailer:3: this is not a line of an export");
}

#[test]
fn a_filter_takes_an_arch_in_capitals_and_any_time() {
    let world = World::new();
    world.write("a.xml", JUNIT);
    world.run("import a.xml --rocm None --arch gfx942").exits(0);
    world.run("failures --arch GFX942").stdout_has("bad sum");
    for line in ["failures --current", "report --html site"] {
        world.run(&format!("{line} --until=-009999-01-03")).exits(0);
    }
}

#[test]
fn diff_compares_logs_without_what_varies() {
    let world = World::new();
    world.history(1);
    world.test("echo pid $$ at 0x$$; echo answer is $n");
    world.run("run --commit c0,c1").exits(0);
    world
        .run("diff c0 c1 t")
        .exits(0)
        .stdout_has(" pid <n> at <addr>\n-answer is 0\n+answer is 1")
        .stdout_has("commit");
    world
        .run("diff c0 9.9")
        .exits(2)
        .stderr_has("no results for 9.9");
}

#[test]
fn gc_trims_builds_and_logs_and_never_results() {
    let world = World::new();
    world.history(2);
    world.test("echo output $n");
    world.run("run --commit c0,c1").exits(0);
    assert_eq!(
        row(&world.json(0, "gc --builds 0 --logs 0"), "builds logs"),
        "2 2"
    );
    world.run("show 1").exits(0).stdout_has("no log");
    world.write("../home/.config/gpubisect/config.yaml", "cache_budget: 1K");
    (0..3).for_each(|n| drop(world.run(&format!("run --commit c{n}")).exits(0)));
    assert_eq!(
        world.json(0, "gc")["builds"],
        1,
        "each run evicts the build before it"
    );
}

#[test]
fn hostile_names_and_logs_stay_text_everywhere() {
    let mut world = World::new();
    world.installs("5.2.3 5.7.1");
    let name = "=a'; DROP TABLE tests; $(touch pwned) <img src=x> | `b` \u{1b}[2J";
    let script = r#"printf '```\n</pre><script>alert(1)</script>\033]0;title\007\n'; [ $GPUBISECT_ROCM = 5.2.3 ]"#;
    world.suite(&format!(
        "tests:\n  {}: {{run: {}}}",
        json!(name),
        json!(script)
    ));
    for (code, line) in [
        (0, "start --good 5.2 --bad 5.7"),
        (1, "run"),
        (0, "history '*'"),
        (0, "show 2"),
        (0, "failures"),
        (0, "report"),
    ] {
        let ran = world.run(line).exits(code);
        assert!(
            !(ran.out + &ran.err).contains(['\u{1b}', '\u{7}']),
            "{line}"
        );
    }
    assert_eq!(world.json(0, "history '*'")["results"][0]["test"], name);
    world
        .run("report")
        .stdout_has("\\<img src=x\\> \\|")
        .stdout_has("````text\n```\n");
    world.run("report --format csv").stdout_has(",'=a'; DROP");
    world.write("out.xml", &world.run("report --format junit").out);
    assert_eq!(
        rows(
            &world.json(0, "import out.xml --rocm none --arch none")["results"],
            "outcome"
        ),
        ["fail"]
    );
    world.run("report --html site").exits(0);
    assert_eq!(world.sh("cat site/*.html site/*/*.html | grep -c -e '<img' -e '<script>alert' || true; find .. -name pwned"), "0");
}

#[test]
fn the_reports_command_reproduces_the_change() {
    let mut world = World::new();
    world.installs("5.2.3 5.4.0 5.7.1");
    world.suite("tests:\n  it's a \"test\": {run: '[ $GPUBISECT_ROCM != 5.7.1 ]'}");
    for start in [
        "",
        "--build 'echo \"a b\" >x' -- test '!' -e \"it's\" -a -z ''  -a 1 = 2",
        "-- '[ $GPUBISECT_ROCM != 5.7.1 ]'",
    ] {
        let first = world.run(&format!("start --good 5.2 --bad 5.7 {start}"));
        let report = world.run("report").exits(0).out;
        let again = world.run(
            report
                .lines()
                .find_map(|line| line.strip_prefix("gpubisect "))
                .unwrap(),
        );
        if start.is_empty() {
            again.exits(1).stdout_has("pass   fail")
        } else {
            again
                .exits(first.code)
                .stdout_has(first.out.lines().next().unwrap())
        };
    }
}
