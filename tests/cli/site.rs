//! The site, as a maintainer reads it.

use regex::Regex;

use crate::common::*;

/// Imports one run, whose rows are test names with the message of their failure, if any.
fn import(world: &World, flags: &str, rows: &[(&str, &str)]) {
    let row = |(test, message): &(&str, &str)| match *message {
        "" => format!("<testcase name='{test}'/>"),
        _ => format!("<testcase name='{test}'><failure>{message}</failure></testcase>"),
    };
    let rows: String = rows.iter().map(row).collect();
    world.write("../a.xml", &format!("<testsuite>{rows}</testsuite>"));
    world.run(&format!("import ../a.xml {flags}")).exits(0);
}

/// Fails unless each link of each page leads to a file of the site, and to its anchor there.
#[track_caller]
fn assert_no_dead_link(world: &World) {
    let link = Regex::new(r##"href="([^"#]*)(?:#([^"]*))?""##).unwrap();
    for page in world.sh("find ../site -name '*.html'").lines() {
        let page = world.project.join(page);
        for found in link.captures_iter(&std::fs::read_to_string(&page).unwrap()) {
            let target = match &found[1] {
                "" => page.clone(),
                path => page.parent().unwrap().join(path),
            };
            let text = std::fs::read_to_string(target).expect(&found[0]);
            if let Some(anchor) = found.get(2) {
                assert!(
                    text.contains(&format!("id=\"{}\"", anchor.as_str())),
                    "{}",
                    &found[0]
                );
            }
        }
    }
}

/// The rows of a page's tables, without their markup.
fn table_rows(world: &World, pages: &str) -> Vec<String> {
    let tag = Regex::new("(?:<[^>]*>| )+").unwrap();
    let text = world.sh(&format!("cd ../site; cat {pages}"));
    let rows = text
        .split("<tr>")
        .skip(1)
        .map(|row| row.split("</tr>").next().unwrap());
    rows.map(|row| tag.replace_all(row, " ").trim().to_string())
        .collect()
}

#[test]
fn every_live_failure_has_its_log() {
    let world = World::new();
    for (minor, word) in "ant bee cat dog eel fox gnu".split(' ').enumerate() {
        import(
            &world,
            &format!("--rocm 6.{minor} --arch gfx942"),
            &[("t", &format!("the {word} is off"))],
        );
    }
    world.run("report --html ../site").exits(0);
    assert_no_dead_link(&world);
    assert_eq!(world.sh("grep -o '<mark>' ../site/tests/* | wc -l"), "7");
}

#[test]
fn tests_of_one_signature_are_shown_only_where_each_fails() {
    let world = World::new();
    import(
        &world,
        "--rocm 6.4 --arch gfx90a",
        &[("one", "off"), ("two", "")],
    );
    import(
        &world,
        "--rocm 6.4 --arch gfx942",
        &[("one", ""), ("two", "off")],
    );
    world.run("report --html ../site").exits(0);
    for page in ["index.html", "failures.html"] {
        let rows = table_rows(&world, page);
        let row = rows.iter().find(|row| row.contains("one ")).unwrap();
        assert!(
            row.contains("gfx90a") && !row.contains("gfx942") && !row.contains("two"),
            "{row}"
        );
    }
}

#[test]
fn a_narrowed_site_says_so_and_keeps_nothing_of_an_earlier_one() {
    let world = World::new();
    world.history(4);
    world.suite(
        "tests: {a: {run: '[ $(cat n) -lt 2 ]'}, b: {run: '[ $(cat n) -lt 2 ]'}, c: {run: 'true'}}",
    );
    world
        .run("start --good c0 --bad HEAD --arch gfx942")
        .exits(0);
    world.run("report --html ../site").exits(0);
    assert_no_dead_link(&world);
    assert_eq!(
        world.sh("grep -rL 'UTC, with no filter' ../site --include '*.html' || true"),
        ""
    );
    world.sh("grep -q 'Left out: .*did not fail at the bad end' ../site/bisections/1.html");
    // The rows of the probes must add up to all runs of the test. A pass that used no GPU must be
    // marked as one on the host.
    let rows = table_rows(&world, "$(grep -l '<h1>a<' tests/*)");
    let probes = rows.iter().filter_map(|row| {
        row.split(" probe ")
            .nth(1)?
            .split(' ')
            .next()?
            .parse::<i64>()
            .ok()
    });
    assert_eq!(
        probes.sum::<i64>(),
        world.count("SELECT count(*) FROM results WHERE test = 'a'")
    );
    assert!(
        rows.iter().any(|row| row.contains("pass on the host")),
        "{rows:?}"
    );

    world.run("report --html ../site a --arch gfx942").exits(0);
    assert_no_dead_link(&world);
    assert_eq!(world.sh("ls ../site/tests | wc -l"), "1");
    assert_eq!(
        world.sh("grep -rL 'only for tests a; arch gfx942' ../site --include '*.html' || true"),
        ""
    );
}
