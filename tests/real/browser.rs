//! The HTML report in real Chromium.

use crate::common::*;

/// A page's document, once its scripts have run.
fn rendered(world: &World, page: &str) -> String {
    let sandbox = if rustix::process::getuid().is_root() { "--no-sandbox" } else { "" };
    let quiet = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync";
    world.sh(&format!(
        "chromium --headless {sandbox} {quiet} --user-data-dir=../profile --dump-dom file://$PWD/site/{page}"
    ))
}

#[test]
fn the_heat_map_draws_filters_and_keeps_names_as_text() {
    let world = World::named("site");
    let hostile = "&lt;/script&gt;&lt;img src=x onerror=&quot;document.title='pwned'&quot;&gt;";
    for (release, body) in [("5.7.1", ""), ("6.4.3", "<failure message='&lt;b&gt;bold'/>")] {
        let cases: String = (0..5000).map(|n| format!("<testcase name='case {n}'/>")).collect();
        world.write(
            "a.xml",
            &format!("<testsuite>{cases}<testcase name=\"{hostile}\">{body}</testcase></testsuite>"),
        );
        world.run(&format!("import a.xml --rocm {release} --arch gfx90a")).exits(0);
    }
    world.run("report --html site").exits(0);
    let page = rendered(&world, "index.html");
    assert!(
        page.contains("200 of 5001 rows") && page.contains("6.4.3: fail") && page.contains("&lt;img src=x")
    );
    assert!(!page.contains("<img") && !page.contains("<b>") && !page.contains("<title>pwned"));

    let typing = "<script>search.value = 'CASE 499'; axis.value = 'nights'; filters.dispatchEvent(new Event('input'))</script>";
    world.write(
        "site/typed.html",
        &(std::fs::read_to_string(world.project.join("site/index.html")).unwrap() + typing),
    );
    assert!(rendered(&world, "typed.html").contains("11 of 11 rows"));
}
