//! What real projects and real histories have: several targets, old commits that do not build, and merges.

use crate::common::*;

#[test]
fn a_build_that_keeps_going_runs_what_it_made_and_gives_each_other_test_its_own_error() {
    let world = World::new();
    world.write("Makefile", "all: saxpy scan sort\n%: %.c\n\tcc $< -o $@\n");
    world.write("saxpy.c", "int main(void) { return 0; }");
    world.write("scan.c", "int main(void) { return lanes; }");
    world.write("sort.c", "int main(void) { return keys; }");
    world.suite(
        "build: make -k\ntests: {saxpy: {run: ./saxpy}, scan: {run: ./scan}, sort: {run: ./sort}}",
    );
    let results = world.json(1, "run")["results"].clone();
    assert_eq!(
        rows(&results, "test outcome"),
        ["saxpy pass", "scan build-fail", "sort build-fail"]
    );
    let told = rows(&results, "test signature");
    assert!(
        told[1].contains("lanes") && told[2].contains("keys"),
        "{told:?}"
    );
    world
        .run("check --build")
        .exits(3)
        .stderr_has("the build failed")
        .stderr_has("lanes");
}

#[test]
fn every_transition_between_the_ends_is_reported() {
    let world = World::new();
    let ids = world.history(30);
    let build = "--build '[ $(cat n) -lt 10 ] || [ $(cat n) -ge 14 ]'";
    let report = world.json(
        0,
        &format!("start --good c0 --bad HEAD {build} -- '[ $(cat n) -lt 12 ]'"),
    );
    let told: Vec<_> = items(&finding(&report)["transitions"])
        .iter()
        .map(|transition| row(transition, "at from to"))
        .collect();
    assert_eq!(
        told,
        [
            format!("{} pass build-fail", ids[10]),
            format!("{} build-fail fail", ids[14])
        ]
    );
}

#[test]
fn a_good_end_that_does_not_build_is_a_place_to_start_from() {
    let world = World::new();
    let ids = world.history(30);
    let line = "start --good c0 --bad HEAD --build '[ $(cat n) -ge 6 ]' -- '[ $(cat n) -lt 21 ]'";
    assert_eq!(finding(&world.json(0, line))["first_bad"], ids[21]);
    world
        .run("status")
        .stdout_has("the good end does not build");
}

#[test]
fn a_good_end_that_does_not_build_may_lie_on_a_release_branch_or_under_another_install() {
    let mut world = World::new();
    let ids = world.history(30);
    world.sh("git checkout -q -b release c3; touch broken; git add broken; git commit -qm release; git checkout -q main");
    let hunt = |world: &World, code, ends: &str, first_build: usize, first_bad: usize| {
        let build = format!("[ ! -e broken ] && [ $(cat n) -ge {first_build} ]");
        world.json(
            code,
            &format!("start {ends} --build '{build}' -- '[ $(cat n) -lt {first_bad} ]'"),
        )
    };
    for (first_build, start) in [(0, 3), (6, 6)] {
        let report = hunt(&world, 0, "--good release --bad main", first_build, 21);
        assert_eq!(finding(&report)["first_bad"], ids[21]);
        let began = format!(
            "the good end does not build, so the search began at {}",
            &ids[start][..10]
        );
        assert_eq!(
            finding(&report)["notes"]
                .to_string()
                .matches(&began)
                .count(),
            1,
            "{report:#}"
        );
    }
    let report = hunt(&world, 1, "--good release --bad main", 0, 2);
    assert_eq!(finding(&report)["verdict"], "inconclusive");
    assert!(
        finding(&report)["notes"]
            .to_string()
            .contains("already fails"),
        "{report:#}"
    );

    world.installs("5.3.0 5.7.1");
    let report = hunt(
        &world,
        0,
        "--good 5.3 --good c0 --bad 5.7 --bad main",
        6,
        21,
    );
    assert_eq!(finding(&report)["first_bad"], ids[21]);
    assert_eq!(finding(&report)["held"], "5.7.1");
}

#[test]
fn the_first_build_is_looked_for_inside_the_merge_that_brought_it() {
    let world = World::new();
    world.history(2);
    world.sh("git checkout -q -b side");
    let ids: Vec<String> = (3..20).map(|n| world.commit(n)).collect();
    world.sh("git checkout -q main; git commit -q --allow-empty -m main; git merge -q --no-ff side -m merge");
    world.commit(20);
    let hunt = |bad: &str, first_bad: usize| {
        format!(
            "start --json --good c0 --bad {bad} --build '[ $(cat n) -ge 8 ]' -- '[ $(cat n) -lt {first_bad} ]'"
        )
    };
    for bad in ["HEAD", "HEAD~1"] {
        assert_eq!(
            finding(&world.run(&hunt(bad, 15)).exits(0).json())["first_bad"],
            ids[15 - 3]
        );
    }
    // The second round finds the results of the first, and its own runs must not be said to
    // contradict them.
    for _ in 0..2 {
        let report = world.run(&hunt("HEAD", 5)).exits(1).json();
        let notes = finding(&report)["notes"].to_string();
        assert!(
            notes.contains(&format!(
                "the first that does, {}, already fails",
                &ids[8 - 3][..10]
            )),
            "{notes}"
        );
        assert!(!notes.contains("contradicted"), "{notes}");
    }
}

#[test]
fn a_merged_branch_is_entered_only_if_its_merge_is_the_culprit() {
    let world = World::new();
    world.history(4);
    world.sh("git checkout -q --orphan other; git rm -qrf .; for i in $(seq 40); do echo $i >m; git add m; git commit -qm other; done
        git checkout -q main; git merge -q --allow-unrelated-histories other -m merge");
    let ids: Vec<String> = (5..9).map(|n| world.commit(n)).collect();
    let line = r#"start --good c0 --bad HEAD --build '[ -e n ] || echo >>"$SCRATCH/entered"' -- '[ $(cat n) -lt 7 ]'"#;
    assert_eq!(finding(&world.json(0, line))["first_bad"], ids[2]);
    assert_eq!(world.scratch("entered"), "");
}

#[test]
fn a_finding_fits_a_screen_however_many_suspects_it_has() {
    let world = World::new();
    world.history(400);
    let ran = world
        .run("start --good c0 --bad HEAD -- '[ $(cat n) -lt 50 ] || { [ $(cat n) -lt 350 ] && exit 125; }'")
        .exits(0);
    assert!(ran.stdout_has("more probes").out.lines().count() <= 26);
}
