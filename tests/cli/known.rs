//! `known_issues`, and the table of supported releases.

use crate::common::*;

const BURN: &str = "tests:
  fine: {run: 'true'}
  burn: {run: '[ $GPUBISECT_ROCM = 5.7.1 ] || { cat \"$SCRATCH/says\"; [ ! -s \"$SCRATCH/says\" ]; }'}
";

fn burning(says: &str) -> World {
    let mut world = World::new();
    world.installs("5.7.1 6.2.4 6.4.3");
    world.write("../scratch/says", says);
    world.suite(BURN);
    world
}

fn know(world: &World, more_keys: &str) {
    world.suite(&format!(
        "{BURN}known_issues:
  - {{tests: 'bu*', signature: mass not conserved, issue: 'https://example.org/12'{more_keys}}}"
    ));
}

#[test]
fn an_entry_covers_one_failure_on_its_releases_until_its_date() {
    let world = burning("error: mass not conserved in zone 3");
    know(&world, ", rocm: '>=6.2, <6.4', until: 2999-01-01");
    let report = world.json(0, "run burn --rocm 6.2");
    assert_eq!(
        rows(&report["results"], "outcome expected known_issue"),
        ["fail true https://example.org/12"]
    );
    world.run("run --rocm 6.4").exits(1);
    world.write("../scratch/says", "error: energy not conserved");
    world.run("run --rocm 6.2").exits(1);
    world.write("../scratch/says", "");
    world
        .run("run --rocm 6.2")
        .exits(0)
        .stdout_has("no longer occurs on ROCm 6.2.4");
    world.write("../scratch/says", "error: mass not conserved");
    know(&world, ", until: 2020-01-01");
    world
        .run("run --rocm 6.2")
        .exits(1)
        .stdout_has("lapsed on 2020-01-01");
    know(&world, ", kind: signal");
    world.run("run --rocm 6.2").exits(1);
    know(&world, ", until: soon");
    world
        .run("check")
        .exits(2)
        .stderr_has("`soon` is not a day");
}

#[test]
fn the_entry_that_a_finding_offers_covers_it_at_once() {
    let world = burning("error: \"mass\": not {conserved}");
    let hunt = world.run("start --good 5.7 --bad 6.4 burn").exits(0);
    let entry = hunt.out.lines().find(|line| line.contains("- {tests"));
    world.suite(&format!("{BURN}known_issues:\n{}", entry.unwrap()));
    let current = world.json(0, "failures --current");
    assert_eq!(
        rows(&current["current"], "rocm known_issue"),
        ["6.2.4 ADDRESS", "6.4.3 ADDRESS"]
    );
    world.run("run --rocm all").exits(0);
}

#[test]
fn a_night_does_not_hunt_what_is_known_and_tells_when_that_changes() {
    let world = burning("");
    world.history(0);
    know(&world, "");
    let night = |code: i32, commit: usize, says: &str| {
        world.commit(commit);
        world.write("../scratch/says", says);
        world.json(code, "nightly --rocm 6.4")
    };
    night(0, 1, "");
    let known = night(0, 2, "error: mass not conserved");
    assert_eq!(
        rows(&known["changes"], "change known_issue"),
        ["broke https://example.org/12"]
    );
    assert_eq!(world.count("SELECT count(*) FROM bisections"), 0);
    let gone = night(0, 3, "");
    assert!(
        gone["notes"][0]
            .as_str()
            .unwrap()
            .contains("no longer occurs")
    );
    assert_eq!(night(0, 4, "")["notes"], json!([]));
    night(0, 5, "error: mass not conserved");
    world.write("../scratch/says", "error: out of fuel");
    let other = world.json(1, "nightly --rocm 6.4 --bisect-time 0");
    assert_eq!(rows(&other["changes"], "change test"), ["broke burn"]);
}

#[test]
fn support_tells_what_works_from_what_is_known_broken_or_never_tested() {
    let world = burning("error: mass not conserved");
    know(&world, ", rocm: '6.2'");
    world.run("run --rocm all --arch gfx90a").exits(1);
    world.run("run --rocm 5.7 --arch gfx942").exits(0);
    let states = || {
        rows(
            &world.json(0, "report --support")["support"],
            "rocm arch state",
        )
    };
    assert_eq!(
        states(),
        [
            "5.7.1 gfx90a works",
            "5.7.1 gfx942 works",
            "6.2.4 gfx90a known-issues",
            "6.2.4 gfx942 untested",
            "6.4.3 gfx90a broken",
            "6.4.3 gfx942 untested",
        ]
    );
    world
        .run("report --support")
        .stdout_has("works on the host alone (2 of 2 pass, on ")
        .stdout_has("never tested")
        .stdout_has("`error: mass not conserved` (<https://example.org/12>)");
    world.run("report --html ../site").exits(0);
    assert!(
        world
            .sh("cat ../site/*.html")
            .contains("href=\"https://example.org/12\"")
    );
}

#[test]
fn passes_on_the_host_do_not_make_an_arch_work_whose_kernels_never_ran() {
    let mut world = World::new();
    world.installs("6.4.3");
    world.suite("tests: {host: {run: 'true', needs: host}, device: {run: 'true', needs: gpu}}");
    world.run("run").exits(0);
    let support = world.json(0, "report --support");
    assert_eq!(rows(&support["support"], "state not_run"), ["untested 1"]);
}

#[test]
fn a_crash_after_the_known_complaint_is_another_failure() {
    let world = World::new();
    let suite = |ending: &str, kind: &str| {
        world.suite(&format!(
            "tests: {{t: {{run: 'echo \"error: mass lost\"; {ending}'}}}}\n\
             known_issues: [{{signature: mass lost, issue: here{kind}}}]"
        ))
    };
    suite("exit 1", "");
    world.run("run").exits(0);
    suite("kill -SEGV $$", "");
    world.run("run").exits(1).stdout_has("`kind: signal`");
    suite("kill -SEGV $$", ", kind: signal");
    world.run("run").exits(0);
}
