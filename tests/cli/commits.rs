//! The commit axis on real graphs, and long hunts.

use crate::common::*;

#[track_caller]
fn culprit(world: &World, flags: &str) -> String {
    let report = world.json(0, &format!("start {flags}"));
    assert_eq!(finding(&report)["verdict"], "culprit");
    world.sh(&format!(
        "git log -1 --format=%s {}",
        finding(&report)["first_bad"].as_str().unwrap()
    ))
}

const ADD: &str = "add() { mkdir -p $(dirname $1); echo $1 >$1; git add $1; git commit -qm $1; };";

#[test]
fn a_culprit_on_a_branch_is_found_and_first_parent_gives_its_merge() {
    let world = World::new();
    world.history(3);
    world.sh(&format!("{ADD} git checkout -qb side c1; add a; add bug; add b; git checkout -q main; add c; git merge -q side -m merge; add d"));
    assert_eq!(
        culprit(&world, "--good c2 --bad HEAD -- test ! -e bug"),
        "bug"
    );
    assert_eq!(
        culprit(
            &world,
            "--good c2 --bad HEAD --first-parent -- test ! -e bug"
        ),
        "merge"
    );
    assert_eq!(
        culprit(
            &world,
            "--good c2 --bad HEAD -- '! { [ -e a ] && [ -e c ]; }'"
        ),
        "merge"
    );
}

#[test]
fn a_branch_from_before_an_old_fix_is_not_blamed() {
    let world = World::new();
    world.history(3);
    world.sh(&format!("{ADD} git checkout -qb side c0; for f in a b c d e f g; do add $f; done; git checkout -q main; git merge -q side -m merge; add bug; add z"));
    assert_eq!(
        culprit(
            &world,
            "--good c3 --bad HEAD -- '[ $(cat n) != 0 ] && [ ! -e bug ]'"
        ),
        "bug"
    );
}

#[test]
fn a_good_end_that_is_no_ancestor_has_its_merge_base_tested() {
    let world = World::new();
    world.history(12);
    world.sh(&format!(
        "{ADD} git checkout -qb release c4; add fix; git checkout -q main"
    ));
    assert_eq!(
        culprit(&world, "--good release --bad main -- '[ $(cat n) -lt 9 ]'"),
        "change 9"
    );
    // The second round finds the results of the first, and its own runs must not be said to
    // contradict them.
    for _ in 0..2 {
        let ran = world
            .run("start --good release --bad main -- test -e fix")
            .exits(1);
        assert!(!ran.out.contains("contradicted"), "{}", ran.out);
        ran.stdout_has("inconclusive").stdout_has("the merge base");
    }
}

#[test]
fn a_path_limit_saves_builds_and_cannot_mislead() {
    let world = World::new();
    world.history(0);
    world.sh(&format!(
        "{ADD} for i in $(seq 60); do add doc/$i; case $i in 20 | 40) add src/$i ;; esac; done"
    ));
    assert_eq!(
        culprit(
            &world,
            "--good c0 --bad HEAD --path src --build true -- test ! -e src/40"
        ),
        "src/40"
    );
    assert!(world.json(0, "status")["builds"].as_u64().unwrap() <= 9);
    assert_eq!(
        culprit(
            &world,
            "--good c0 --bad HEAD --path src -- test ! -e doc/33"
        ),
        "doc/33"
    );
}

#[test]
fn submodules_follow_their_commit() {
    let world = World::new();
    world.history(0);
    world.sh("git init -q ../lib; for i in 1 2 3 4; do echo $i >../lib/v; git -C ../lib add v; git -C ../lib commit -qm $i; git -C ../lib tag v$i; done
        git submodule -q add ../lib; for i in 1 2 3 4; do git -C lib checkout -q v$i; git add lib; git commit -qm \"lib $i\"; done");
    assert_eq!(
        culprit(
            &world,
            "--good HEAD~3 --bad HEAD -- '[ $(cat lib/v) -lt 3 ]'"
        ),
        "lib 3"
    );
    assert_eq!(world.sh("git status --porcelain; cat lib/v"), "4");
}

#[test]
fn a_culprit_that_moves_a_submodule_leads_to_a_search_inside_it() {
    let world = World::new();
    world.history(0);
    world.sh("git init -q ../lib; cd ../lib; for i in $(seq 9); do echo $i >v; git add v; git commit -qm \"v $i\"; git tag v$i; done
        cd ../project; git submodule -q add ../lib 'my lib'; git -C 'my lib' checkout -q v1; git commit -qam old
        git -C 'my lib' checkout -q v9; echo new >n; git commit -qam new");
    let test = r#"-- '[ $(cat n) != new ] || [ $(cat "my lib/v") -lt 6 ]'"#;
    let outer = world.json(0, &format!("start --good HEAD~ --bad HEAD {test}"));
    assert_eq!(finding(&outer)["moved_submodules"], json!(["my lib"]));
    world.run("status").stdout_has("gpubisect why");
    let guilty = world.sh("git -C ../lib rev-parse v6");
    let explained = world.json(0, "why");
    let expected = format!(r#"submodule culprit ["{guilty}"] my lib"#);
    assert_eq!(
        rows(
            &finding(&explained)["why"],
            "step verdict culprits repository"
        ),
        [expected]
    );
    let inner = world.json(
        0,
        &format!("start --good HEAD~ --bad HEAD --submodule 'my lib' {test}"),
    );
    assert_eq!(finding(&inner)["first_bad"], guilty);
    world
        .run("report")
        .exits(0)
        .stdout_has("--submodule 'my lib'");
    world
        .run("start --good HEAD~ --bad HEAD --submodule n -- true")
        .exits(2)
        .stderr_has("those that move: my lib");
    assert_eq!(world.sh("git status --porcelain; cat 'my lib/v'"), "9");
}

#[test]
fn shallow_and_partial_clones_work() {
    for flag in ["--depth 8", "--filter=blob:none"] {
        let world = World::named("clone");
        world.history(12);
        world.sh(&format!("git config uploadpack.allowFilter true; git config uploadpack.allowAnySHA1InWant true; mv .git ../origin; rm n; git clone -q --no-tags {flag} file://$PWD/../origin ."));
        assert_eq!(
            culprit(&world, "--good HEAD~7 --bad HEAD -- '[ $(cat n) -lt 9 ]'"),
            "change 9"
        );
        world
            .run("start --good HEAD~30 --bad HEAD -- true")
            .exits(2)
            .stderr_has("--unshallow");
    }
}

#[test]
fn a_patch_is_applied_at_each_step() {
    let world = World::new();
    world.history(8);
    world.write(
        "../fix.patch",
        "--- /dev/null\n+++ b/fixed\n@@ -0,0 +1 @@\n+yes\n",
    );
    assert_eq!(
        culprit(
            &world,
            "--good c0 --bad HEAD --patch ../fix.patch --incremental --build 'cat fixed' -- '[ $(cat n) -lt 3 ]'"
        ),
        "change 3"
    );
}

/// Hunts, and gives the depth of each build in order. A clean build has depth 1, the next build in
/// the same tree has depth 2, and so on.
fn depths_of_builds(settings: &str, flags: &str) -> Vec<usize> {
    let world = World::new();
    world.history(16);
    let build = r#"cp n built; echo >>all; cat all | wc -l >>"$SCRATCH/depths""#;
    let test = "[ $(cat built) -lt 11 ] && [ ! -e plots ] && touch plots";
    world.suite(&format!(
        "{settings}\nbuild: '{build}'\ntests: {{t: {{run: '{test}'}}}}"
    ));
    let line = format!("--good c0 --bad HEAD --deterministic {flags}");
    assert_eq!(culprit(&world, &line), "change 11");
    let depths = world.scratch("depths");
    depths.lines().map(|line| line.parse().unwrap()).collect()
}

#[test]
fn incremental_builds_steer_and_clean_ones_convict() {
    // Both ends are built clean, and four steps of the search share one tree. Then the culprit, its
    // parent and the commit that rewrote its line are built clean.
    assert_eq!(depths_of_builds("", ""), [1, 1, 2, 3, 4, 5, 1, 1, 1]);
    let side_by_side = depths_of_builds("", "--jobs 3");
    assert!(side_by_side.iter().filter(|&&depth| depth == 2).count() > 1);
}

#[test]
fn incremental_builds_can_be_turned_off_and_convict_nobody_untested() {
    for (settings, flags) in [
        ("incremental: false", ""),
        ("incremental: true", "--incremental=false"),
        ("", "--trust-stored"),
    ] {
        let depths = depths_of_builds(settings, flags);
        assert!(
            depths.iter().all(|&depth| depth == 1),
            "{flags}: {depths:?}"
        );
    }
}

#[test]
fn a_build_that_works_only_from_nothing_still_steers() {
    let world = World::new();
    world.history(8);
    let line = "--good c0 --bad HEAD --deterministic --build 'mkdir b && cp n b' -- '[ $(cat b/n) -lt 3 ]'";
    assert_eq!(culprit(&world, line), "change 3");
    let build_failures = "SELECT count(*) FROM results WHERE outcome = 'build-fail'";
    assert_eq!(world.count(build_failures), 0);
}

#[test]
fn what_a_stale_build_showed_is_withdrawn_once_clean_builds_contradict_it() {
    let world = World::new();
    world.history(16);
    let line = "--good c0 --bad HEAD --deterministic --build '[ -e built ] || cp n built' -- '[ $(cat built) -lt 5 ]'";
    assert_eq!(culprit(&world, line), "change 5");
    let eighth = world.sh("git rev-parse c8");
    let passes =
        format!("SELECT count(*) FROM results WHERE outcome = 'pass' AND commit_id = '{eighth}'");
    assert_eq!(world.count(&passes), 0);
}

#[test]
fn many_tests_share_builds_and_several_probes_run_at_once() {
    let world = World::new();
    let ids = world.history(64);
    let tests: String = (0..8)
        .map(|at| format!("  t{at}: {{run: '[ $(cat n) -lt {} ]'}}\n", [9, 50][at % 2]))
        .collect();
    world.suite(&format!("build: 'true'\ntests:\n{tests}"));
    let mut expected = [
        format!(r#"{} ["t0","t2","t4","t6"]"#, ids[9]),
        format!(r#"{} ["t1","t3","t5","t7"]"#, ids[50]),
    ];
    expected.sort();
    let report = world.json(0, "start --good c0 --bad HEAD");
    assert!(
        rows(&report["findings"], "first_bad tests") == expected
            && report["builds"].as_u64().unwrap() <= 20,
        "{report:#}"
    );
    assert_eq!(
        rows(
            &world.json(0, "start --good c0 --bad HEAD --rebuild --jobs 4")["findings"],
            "first_bad tests"
        ),
        expected
    );
}

#[test]
fn a_budget_stops_it_and_resume_goes_on() {
    let world = World::new();
    let ids = world.history(32);
    world.test("[ $n -lt 21 ]");
    let stopped = world.json(1, "start --good c0 --bad HEAD --max-builds 4");
    assert!(stopped["builds"] == 4 && finding(&stopped)["verdict"] == "inconclusive");
    assert!(items(&finding(&stopped)["suspects"]).contains(&json!(ids[21])));
    world
        .run("status")
        .exits(0)
        .stdout_has("candidates left, about");
    assert_eq!(finding(&world.json(0, "resume"))["first_bad"], ids[21]);
    // The search takes seven builds. The culprit, its parent and the commit that rewrote its line
    // then take a clean one each.
    assert_eq!(world.scratch("builds").lines().count(), 10);
}

#[test]
fn resume_repeats_no_finished_build_and_uses_no_half_finished_one() {
    use rustix::process::Signal;
    for (stop, code) in [(Signal::INT, 130), (Signal::KILL, -1)] {
        let world = World::new();
        let ids = world.history(16);
        let build = r#"[ -e built ] && exit; echo 99 >built; if [ $(cat n) = 8 ] && mkdir "$SCRATCH/once"; then echo $$ >"$SCRATCH/pid"; sleep 100; fi; cp n built; cat n >>"$SCRATCH/builds""#;
        world.suite(&format!(
            "incremental: false\nbuild: |\n  {build}\ntests:\n  t: {{run: '[ $(cat built) -lt 13 ]'}}"
        ));
        let child = world.spawn("start --good c0 --bad HEAD");
        wait_until("the build hangs", || world.scratch("pid").ends_with('\n'));
        world.run("resume").exits(2).stderr_has("another process");
        signal(&child, stop);
        finish(child).exits(code);
        wait_until("the build is gone", || !is_alive(&world.scratch("pid")));
        assert_eq!(finding(&world.json(0, "resume"))["first_bad"], ids[13]);
        // The search takes seven builds. The culprit, its parent and the two commits that rewrote
        // its line then take one more each.
        assert_eq!(world.scratch("builds").lines().count(), 11);
    }
}

#[test]
fn a_person_can_judge_and_withdraw_a_wrong_mark() {
    let world = World::new();
    let ids = world.history(16);
    let first = world.json(
        0,
        "start --manual --good c0 --bad HEAD --build 'cp n built; [ $(cat n) != 12 ]'",
    );
    assert_ne!(world.json(0, "mark bad")["current"], first["current"]);
    let mut state = world.json(0, "mark undo");
    assert_eq!(state["current"], first["current"]);
    while let Some(folder) = state["checkout"].as_str() {
        let n: usize = std::fs::read_to_string(format!("{folder}/built"))
            .unwrap()
            .trim()
            .parse()
            .unwrap();
        state = world.json(0, if n < 10 { "mark good" } else { "mark bad" });
    }
    assert_eq!(finding(&state)["first_bad"], ids[10]);
}

#[test]
fn a_detached_bisection_finishes_by_itself() {
    let world = World::new();
    let ids = world.history(8);
    world.test("[ $n -lt 3 ]");
    let pid = world.json(0, "start --good c0 --bad HEAD --detach")["pid"].to_string();
    wait_until("it is done", || !is_alive(&pid));
    assert_eq!(finding(&world.json(0, "status"))["first_bad"], ids[3]);
}
