//! The HTML report in real Chromium.

use crate::common::*;

/// A page's document, once its scripts have run.
fn rendered(world: &World, page: &str) -> String {
    let sandbox = if rustix::process::getuid().is_root() {
        "--no-sandbox"
    } else {
        ""
    };
    let quiet = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync";
    world.sh(&format!(
        "chromium --headless --allow-file-access-from-files {sandbox} {quiet} --user-data-dir=../profile --dump-dom file://$PWD/site/{page}"
    ))
}

#[test]
fn the_heat_map_draws_filters_and_keeps_names_as_text() {
    let world = World::named("site");
    let hostile = "&lt;/script&gt;&lt;img src=x onerror=&quot;document.title='pwned'&quot;&gt;";
    for (release, body) in [
        ("5.7.1", ""),
        ("6.4.3", "<failure message='&lt;b&gt;bold'/>"),
    ] {
        let cases: String = (0..5000)
            .map(|n| format!("<testcase name='case {n}'/>"))
            .collect();
        world.write(
            "a.xml",
            &format!(
                "<testsuite>{cases}<testcase name=\"{hostile}\">{body}</testcase></testsuite>"
            ),
        );
        world
            .run(&format!("import a.xml --rocm {release} --arch gfx90a"))
            .exits(0);
    }
    world.run("report --html site").exits(0);
    let page = rendered(&world, "index.html");
    assert!(
        page.contains("200 of 5001 rows")
            && page.contains("6.4.3: fail")
            && page.contains("&lt;img src=x")
    );
    assert!(!page.contains("<img") && !page.contains("<b>") && !page.contains("<title>pwned"));

    let typing = "<script>search.value = 'CASE 499'; axis.value = 'nights'; filters.dispatchEvent(new Event('input'))</script>";
    world.write(
        "site/typed.html",
        &(std::fs::read_to_string(world.project.join("site/index.html")).unwrap() + typing),
    );
    assert!(rendered(&world, "typed.html").contains("11 of 11 rows"));
    assert!(rendered(&world, "index.html#show=fc").contains("1 of 1 rows"));
    let shared = "shown.textContent + ' ' + (Math.abs(tests.getBoundingClientRect().top) < 2)";
    assert_eq!(
        on_a_phone(&world, "index.html#search=c*49?9", shared),
        "10 of 10 rows true"
    );
}

/// What an expression gives inside a page, on a screen as narrow as a phone's.
fn on_a_phone(world: &World, page: &str, expression: &str) -> String {
    let frame = format!(
        "<iframe width=360 src='{page}' onload=\"with (contentWindow) parent.document.title = {expression}\"></iframe>"
    );
    world.write("site/frame.html", &frame);
    rendered(world, "frame.html")
        .split("<title>")
        .nth(1)
        .unwrap()
        .split('<')
        .next()
        .unwrap()
        .to_string()
}

#[test]
fn after_several_nights_every_page_fits_a_phone_and_a_log_opens_at_its_error() {
    let world = World::named("site");
    world.history(0);
    let long = "Unit_".repeat(60);
    let script = format!(
        "seq 300; [ $(cat n) -lt 3 ] && exit; echo \"error: {long} is off\"; seq 300; exit 1"
    );
    world.suite(&format!(
        "tests:\n  {long}: {{run: '{script}'}}\n  fine: {{run: 'true'}}"
    ));
    for n in [1, 2, 3, 4] {
        world.commit(n);
        world.run("nightly");
    }
    world.run("report --html site").exits(0);
    assert!(rendered(&world, "index.html").contains("broken now: 1 of 2 tests"));
    let test_page = world.sh("cd site; grep -l '<mark' tests/*");
    for page in [
        "index.html",
        "failures.html",
        "support.html",
        "bisections/1.html",
        &test_page,
    ] {
        assert_eq!(
            on_a_phone(&world, page, "document.documentElement.scrollWidth <= 360"),
            "true",
            "{page}"
        );
    }
    assert_eq!(
        on_a_phone(
            &world,
            &test_page,
            "document.querySelector('pre').scrollTop > 3000"
        ),
        "true"
    );
    let typed = "(search.value = 'a b', filters.dispatchEvent(new Event('input')), location.hash)";
    assert_eq!(on_a_phone(&world, "index.html", typed), "#search=a+b");
}
