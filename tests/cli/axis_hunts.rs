//! Hunts along the axes that a suite declares, alone and together with others.

use crate::common::*;

const BLOCKS: &str =
    "axes: {block: {values: [32, 64, 128, 256, 512, 1024]}, tile: {values: [1, 2, 4]}}";

fn with_blocks(condition: &str) -> World {
    let mut world = World::new();
    world.installs("5.3.0 5.7.1 6.4.3");
    let variables =
        "block=$GPUBISECT_AXIS_BLOCK tile=$GPUBISECT_AXIS_TILE major=${GPUBISECT_ROCM%%.*}";
    world.suite(&format!(
        "{BLOCKS}\ntests:\n  t:\n    run: {variables}; exit $(({condition}))"
    ));
    world
}

#[test]
fn a_list_of_values_is_searched_in_either_direction() {
    let world = with_blocks("block >= 256 && tile == 4");
    let report = world.json(0, "start --good block=32 --bad block=1024");
    assert_eq!(
        rows(&report["findings"], "axis last_good first_bad"),
        ["block 128 256"]
    );
    assert_eq!(
        finding(&report)["axes"],
        json!({"rocm": "6.4.3", "tile": "4"})
    );
    world
        .run("status")
        .stdout_has("began after block=128 and by 256");
    world
        .run("report")
        .stdout_has("| block |")
        .stdout_has("block=128,256")
        .stdout_has("tile=4");
    let held = world.json(1, "start --good block=32 --bad block=1024 --set tile=2");
    assert_eq!(finding(&held)["verdict"], "not-reproduced");

    let report = with_blocks("block < 128").json(0, "start --good block=1024 --bad block=32");
    assert_eq!(rows(&report["findings"], "last_good first_bad"), ["128 64"]);
}

#[test]
fn of_three_axes_only_those_that_carry_the_change_are_searched() {
    let ends = "--good 5.3 --good block=32 --good tile=1 --bad 6.4 --bad block=1024 --bad tile=4";
    let found = |condition| {
        rows(
            &with_blocks(condition).json(0, &format!("start --deterministic {ends}"))["findings"],
            "axis first_bad blame",
        )
    };
    assert_eq!(found("tile > 1"), ["tile 2 axis"]);
    assert_eq!(
        found("major > 5 || block > 64"),
        ["block 128 either", "rocm 6.4.3 either"]
    );
    assert_eq!(
        found("major > 5 && block > 64"),
        ["block 128 together", "rocm 6.4.3 together"]
    );
}

#[test]
fn a_value_can_be_skipped_and_mistakes_name_their_cure() {
    let world = with_blocks("block >= 256");
    world.run("start --good block=32 --bad block=1024").exits(0);
    let report = world.json(0, "mark skip block=128");
    assert_eq!(finding(&report)["suspects"], json!(["128", "256"]));
    for (ends, said) in [
        (
            "--good block=32 --bad block=32",
            "the two ends are the same",
        ),
        ("--good block=33 --bad block=64", "its values: 32, 64"),
        ("--good blok=32 --bad blok=64", "did you mean `block`?"),
        (
            "--good block=32 --bad tile=4",
            "must both name the same axes",
        ),
        (
            "--good block=32 --bad block=64 --set block=32",
            "already move `block`",
        ),
        (
            "--good block=32 --bad block=64 --set tile=all",
            "takes one value",
        ),
    ] {
        world
            .run(&format!("start {ends}"))
            .exits(2)
            .stderr_has(said);
    }
}

/// Shell text that makes the commits 0 to 7, a day apart, each tagged with `name` and its number.
/// The file `api` turns from 0 to 1 at commit 3, and the file `bug` at commit `first_bug`.
fn daily(name: &str, first_bug: usize) -> String {
    format!(
        "git init -q; for i in 0 1 2 3 4 5 6 7; do
           export GIT_COMMITTER_DATE=2024-01-0$((i + 1))T12:00:00Z
           echo {name} >file$i; echo $((i >= 3)) >api; echo $((i >= {first_bug})) >bug
           git add -A; git commit -qm {name}$i; git tag {name}$i; done"
    )
}

const BUILD_TOGETHER: &str =
    r#"cmp -s $LIB/api $APP/api || { echo "app.cpp:1:1: error: no matching function"; exit 1; }"#;

#[test]
fn a_sibling_repository_is_searched_alone_and_together_by_date() {
    let world = World::new();
    world.sh(&format!(
        "{}; mkdir ../lib; cd ../lib; {}",
        daily("app", 9),
        daily("lib", 5)
    ));
    world.suite(&format!(
        "axes: {{lib: {{repository: ../lib}}}}\nenv: {{LIB: ../lib, APP: .}}\nbuild: '{BUILD_TOGETHER}'\ntests: {{t: {{run: exit $(cat ../lib/bug)}}}}"
    ));
    let expected = [format!(
        "lib {} cures",
        world.sh("git -C ../lib rev-parse lib5")
    )];
    let alone = world.json(0, "start --deterministic --good lib=lib3 --bad lib=lib7");
    assert_eq!(
        rows(&alone["findings"], "axis first_bad taken_back"),
        expected
    );
    let together = world.json(
        0,
        "start --deterministic --good app0 --good lib=lib0 --bad app7 --bad lib=lib7",
    );
    assert_eq!(
        rows(&together["findings"], "axis first_bad taken_back"),
        expected
    );
    world
        .run("status")
        .stdout_has(" of lib (")
        .stdout_has("moved together, by date");
}

/// A project whose second commit moves the submodules `lib` and `app`. Their interface changes at their
/// commits number 3, and the bug begins at the given commit of `lib`.
fn with_bound_submodules(first_bug: usize) -> World {
    let world = World::new();
    world.sh(&format!(
        "git init -q; mkdir ../lib ../app; (cd ../lib; {}); (cd ../app; {})
         git submodule -q add ../lib; git submodule -q add ../app
         for i in 0 7; do git -C lib checkout -q lib$i; git -C app checkout -q app$i; git add -A; git commit -qm c$i; done",
        daily("lib", first_bug),
        daily("app", 9)
    ));
    world.suite(&format!("env: {{LIB: lib, APP: app}}\nbuild: '{BUILD_TOGETHER}'\ntests: {{t: {{run: exit $(cat lib/bug)}}}}"));
    world
}

#[test]
fn a_range_by_date_that_spans_two_submodules_names_neither() {
    let world = with_bound_submodules(3);
    let report = world
        .run("start --json --deterministic --good HEAD~ --bad HEAD --why")
        .json();
    let cause = &finding(&report)["why"][0];
    assert_eq!(cause["verdict"], "range", "{cause:#}");
    assert_eq!(items(&cause["culprits"]).len(), 2);
    assert_eq!(cause["repository"], Value::Null);
}

#[test]
fn submodules_that_build_only_together_move_by_date() {
    let world = with_bound_submodules(1);
    let report = world.json(0, "start --deterministic --good HEAD~ --bad HEAD --why");
    let guilty = world.sh("git -C lib rev-parse lib1");
    assert_eq!(
        rows(&finding(&report)["why"], "repository culprits taken_back"),
        [format!(r#"lib ["{guilty}"] cures"#)]
    );
}

/// A project and its sibling `lib`, whose bugs begin at the given commits.
fn with_sibling(app_bug: usize, lib_bug: usize, run: &str) -> World {
    let world = World::new();
    world.sh(&format!(
        "{}; mkdir ../lib; cd ../lib; {}",
        daily("app", app_bug),
        daily("lib", lib_bug)
    ));
    world.suite(&format!(
        "axes: {{lib: {{repository: ../lib}}}}\ntests:\n  t:\n    run: {run}"
    ));
    world
}

const BOTH_MOVE: &str =
    "start --deterministic --good app0 --good lib=lib0 --bad app7 --bad lib=lib7";

#[test]
fn a_corner_that_fails_in_its_own_way_blames_nothing() {
    let world = with_sibling(
        9,
        5,
        "cmp -s api ../lib/api || { echo version mismatch; exit 1; }; grep -q 0 ../lib/bug || { echo NaN in density; exit 1; }",
    );
    let report = world.json(0, BOTH_MOVE);
    let guilty = world.sh("git -C ../lib rev-parse lib5");
    assert_eq!(
        rows(&report["findings"], "axis first_bad"),
        [format!("lib {guilty}")]
    );
}

#[test]
fn one_of_two_sufficient_culprits_is_not_said_to_cure() {
    let world = with_sibling(2, 5, "exit $(($(cat bug) || $(cat ../lib/bug)))");
    let report = world.json(0, BOTH_MOVE);
    assert_eq!(
        rows(&report["findings"], "blame taken_back"),
        ["either does-not-cure"; 2]
    );
}

#[test]
fn a_link_into_a_sibling_leads_to_the_commit_under_test() {
    let world = with_sibling(9, 5, "exit $(cat vendor/bug)");
    world.sh("ln -s ../lib vendor");
    let report = world.json(0, "start --deterministic --good lib=lib0 --bad lib=lib7");
    assert_eq!(
        finding(&report)["first_bad"],
        world.sh("git -C ../lib rev-parse lib5")
    );
}
