//! An output replaces only what gpubisect wrote in the same form, and is refused before any work.

use crate::common::*;

fn with_a_counted_test() -> World {
    let world = World::new();
    world.suite("tests: {t: {run: 'echo >>\"$SCRATCH/runs\"'}}");
    world
}

#[test]
fn junit_refuses_what_is_not_our_report_before_any_test_runs() {
    let world = with_a_counted_test();
    let database = "../home/.local/share/gpubisect/results.db";
    world.write("solver.cpp", "int main() {}\n");
    world.write("other.xml", "<?xml version=\"1.0\"?>\n<testsuites/>\n");
    world.sh("ln -s solver.cpp link; ln -s nowhere dangling; mkdir folder");
    let before = world.sh("ls -Al; cat solver.cpp other.xml");
    for place in [
        "solver.cpp",
        "other.xml",
        "link",
        "dangling",
        "folder",
        "solver.cpp/a",
        database,
    ] {
        world.run(&format!("run --junit {place}")).exits(2);
    }
    assert_eq!(world.scratch("runs"), "");
    assert_eq!(world.sh("ls -Al; cat solver.cpp other.xml"), before);
}

#[test]
fn junit_goes_to_new_files_our_reports_empty_files_and_streams() {
    let world = with_a_counted_test();
    let reports = world.sh(r#"cd ../scratch; run() { "$GPUBISECT" run --suite ../project "$@"; }
        run --junit new/a.xml >&2; chmod 600 new/a.xml; ln -s new/a.xml link
        run --repeat 2 --junit link >&2; [ -L link ]; [ "$(stat -c %a new/a.xml)" = 600 ]; cat new/a.xml
        : >empty; exec 3<empty; run --junit empty >&2; cat <&3
        run --junit /dev/stdout | cat
        echo before >log; run --junit /dev/stdout >>log; cat log
        mkfifo pipe; cat pipe & run --junit pipe >&2; wait"#);
    assert_eq!(reports.matches("</testsuites>").count(), 5, "{reports}");
    assert_eq!(reports.matches("<testcase ").count(), 6, "{reports}");
    assert!(reports.contains("before\n<?xml"), "{reports}");

    let log =
        world.sh(r#"{ "$GPUBISECT" run --junit /dev/stderr; echo after >&2; } 2>log; cat log"#);
    assert!(log.contains("\n<?xml") && log.ends_with("after"), "{log}");
}

#[test]
fn a_site_replaces_only_its_own_files_as_it_wrote_them() {
    let world = with_a_counted_test();
    world.run("run").exits(0);
    for name in ["index.html", "style.css", "data.js", "bisections/1.html"] {
        world.write(&format!("../mine/{name}"), "mine");
        world.run("report --html ../mine").exits(2).stderr_has(name);
        assert_eq!(
            world.sh("find ../mine -type f -exec cat {} +; rm -r ../mine"),
            "mine"
        );
    }
    world.sh("mkdir ../linked; ln -s ../scratch ../linked/tests");
    world.run("report --html ../linked").exits(2);

    world.write("../site/CNAME", "mine");
    for _ in 0..2 {
        world.run("report --html ../site").exits(0);
    }
    world.sh("echo edited >>../site/style.css");
    world
        .run("report --html ../site")
        .exits(2)
        .stderr_has("style.css");
    // An earlier gpubisect left the list of the site's files empty. Such a site can still be
    // replaced.
    world.write("../site/.gpubisect-site", "");
    world.run("report --html ../site").exits(0);
    assert_eq!(
        world.sh("cat ../site/CNAME; ls -A ../site | grep -c '^[.]'"),
        "mine1"
    );
}

#[test]
fn man_pages_replace_only_man_pages_of_ours() {
    let world = World::new();
    world.write("man/ls.1", "mine");
    for _ in 0..2 {
        world.run("man man").exits(0);
    }
    world.write("man/gpubisect-run.1", "mine");
    world.sh("rm man/gpubisect.1");
    world.run("man man").exits(2).stderr_has("gpubisect-run.1");
    let left = world.sh("cat man/ls.1 man/gpubisect-run.1; [ ! -e man/gpubisect.1 ]");
    assert_eq!(left, "minemine");
}

#[test]
fn a_report_or_a_man_page_that_was_edited_is_kept() {
    let world = with_a_counted_test();
    for (line, file) in [
        ("run --junit a.xml", "a.xml"),
        ("man man", "man/gpubisect.1"),
    ] {
        world.run(line).exits(0);
        world.sh(&format!("echo mine >>{file}"));
        world.run(line).exits(2).stderr_has(file);
    }
}

#[test]
fn a_huge_file_that_is_no_report_or_patch_is_refused() {
    let world = with_a_counted_test();
    world.history(1);
    world.sh("truncate -s 20G ../big");
    world.run("import ../big").exits(2).stderr_has("not text");
    world
        .run("start --good c0 --bad c1 --patch ../big")
        .exits(2)
        .stderr_has("a patch may have");
}
