//! Private checkouts: what a command finds in one, and what it cannot harm from there.

use crate::common::*;

fn repository() -> World {
    let world = World::new();
    world.sh("git init -q");
    world
}

#[test]
fn a_sparse_checkout_stays_sparse() {
    let world = repository();
    world.sh("mkdir in out; for n in 0 1 2; do echo $n | tee in/n >out/n; git add .; git commit -qm $n; done
        git sparse-checkout set in");
    world.suite("tests: {t: {run: 'test ! -e out && cat in/n >>$SCRATCH/seen && rm in/n'}}");
    for commit in ["HEAD~2", "HEAD", "HEAD~1"] {
        world.run(&format!("run --commit {commit}")).exits(0);
    }
    assert_eq!(world.scratch("seen"), "0\n2\n1\n");
}

#[test]
fn what_a_run_leaves_in_its_checkout_is_undone() {
    let litters = [
        "mkdir left",
        "echo 1 >cfg",
        "rm cfg",
        "echo 1 >cfg && git add cfg",
        "true",
    ];
    for litter in litters {
        let world = repository();
        world.suite(&format!(
            "tests:\n  t:\n    run: test ! -e left && grep -q 0 cfg && {litter}\n"
        ));
        world.sh("echo 0 >cfg; git add .; git commit -qm large");
        for _ in 0..3 {
            world.run("run --commit HEAD").exits(0);
        }
    }
}

#[test]
fn a_test_that_once_tidied_up_after_itself_leaves_nothing_for_a_later_command() {
    let world = repository();
    world.sh("for n in 0 1; do echo $n >n; git add .; git commit -qm $n; done");
    // In each checkout, the second run removes what the first left, and every later one leaves it again.
    world.suite(
        "tests:
  litters:
    run: runs=$SCRATCH/runs$(cat n); echo >>$runs; touch left; [ $(wc -l <$runs) != 2 ] || rm left; grep -q 0 n
  looks:
    run: test ! -e left
",
    );
    world
        .run("start --good HEAD~1 --bad HEAD --jobs 2 litters")
        .exits(0);
    for commit in ["HEAD~1", "HEAD"] {
        world.run(&format!("run --commit {commit} looks")).exits(0);
    }
}

/// Every file of a folder, with its contents.
fn contents(world: &World, folder: &str) -> String {
    world.sh(&format!(
        "find {folder} -type f -exec cksum {{}} + | sort -k3"
    ))
}

#[test]
fn a_build_may_run_any_git_command_and_reaches_no_other_repository() {
    let world = World::new();
    let ids = world.history(3);
    world.sh("git tag -am release v1 c1; git clone -q --bare . ../origin
        git remote add origin \"$PWD/../origin\"; git fetch -q origin
        git remote add fork nowhere; git config remote.fork.pushurl \"$PWD/../origin\"");
    world.write(
        "../scratch/build",
        "git describe >\"$SCRATCH/described\"; [ -z \"$(git status --porcelain)\" ]
        git tag -f last-build; git tag -d c0; git branch -f main HEAD~1
        echo edit >n; git stash; git commit --allow-empty -m built; git fetch --prune origin
        for remote in origin fork; do if git push -f $remote HEAD:main; then exit 1; fi; done
        git config core.hooksPath hooks; git worktree add ../more; git gc --prune=now",
    );
    world.suite("build: sh -e \"$SCRATCH/build\"\ntests: {t: {run: grep -q 2 n}}");
    let before = contents(&world, ". ../origin");
    world.run("run --commit c2").exits(0);
    assert_eq!(contents(&world, ". ../origin"), before);
    assert_eq!(
        world.scratch("described"),
        format!("v1-1-g{}\n", &ids[2][..7])
    );
}

#[test]
fn a_partial_or_shallow_clone_or_a_linked_worktree_is_hunted_and_only_read() {
    for clone in [
        "git clone -q --filter=blob:none \"$origin\" .",
        "git clone -q --filter=tree:0 \"$origin\" .",
        "git clone -q --depth 6 \"$origin\" .",
        "git clone -q \"$origin\" ../main; git -C ../main worktree add -q --detach ../project",
    ] {
        let world = World::new();
        let ids = world.history(8);
        world.sh(&format!(
            "git config uploadpack.allowFilter true; mkdir ../origin ../main; mv .git n ../origin
            origin=file://$PWD/../origin; {clone}"
        ));
        let before = contents(&world, ". ../main");
        let hunt = "start --good HEAD~5 --bad HEAD --build 'git log --format=%s; git describe --tags' -- '[ $(cat n) -lt 6 ]'";
        assert_eq!(
            finding(&world.json(0, hunt))["first_bad"],
            ids[6],
            "{clone}"
        );
        assert_eq!(contents(&world, ". ../main"), before, "{clone}");
    }
}

#[test]
fn a_submodule_is_fetched_without_writing_in_the_users_clone_of_it() {
    let world = World::new();
    world.sh("git init -q ../lib; cd ../lib; echo 0 >n; git add n; git commit -qm 0
        cd ../project; git init -q; git submodule -q add \"$PWD/../lib\"; git commit -qm old
        cd ../lib; echo 1 >n; git commit -qam 1; new=$(git rev-parse HEAD); cd ../project
        git update-index --cacheinfo 160000,$new,lib; git commit -qm new; git tag new; git reset -q HEAD~1");
    world.suite(
        "build: git submodule update --init --recursive\ntests: {t: {run: grep -q 1 lib/n}}",
    );
    let before = contents(&world, ".");
    world.run("run --commit new").exits(0).stdout_has("1 pass");
    assert_eq!(contents(&world, "."), before);
}

#[test]
fn a_night_fetches_its_branch_and_tags_without_moving_the_users() {
    let world = World::new();
    world.history(1);
    world.suite("tests: {t: {run: 'git describe --tags >\"$SCRATCH/described\"'}}");
    // Only the settings for this one folder say where `origin` is.
    world.sh(
        r#"git clone -q . ../origin; git remote add origin alias:origin
        git config --file ../home/work url.../.insteadOf alias:
        git config --global "includeIf.gitdir:$PWD/.path" ~/work; git fetch -q origin
        cd ../origin; git commit -q --allow-empty -m theirs; git tag theirs"#,
    );
    let before = contents(&world, ".");
    world.run("nightly --branch origin/main").exits(0);
    assert_eq!(world.scratch("described"), "theirs\n");
    assert_eq!(contents(&world, "."), before);
    let tip = world.sh("git -C ../origin rev-parse HEAD");
    world.run(&format!("run --commit {tip}")).exits(0);
}

#[test]
fn an_output_behind_a_link_is_written_in_the_checkout_and_the_users_stays() {
    let world = repository();
    world.sh(
        "mkdir -p ../data/day/plot; echo week >../data/day/plot/old; echo mesh >../data/input
        ln -s \"$PWD/../data\" results; git add .; git commit -qm link",
    );
    world.suite("tests: {t: {run: cat results/input && mkdir results/day/plot, outputs: [results/day/plot]}}");
    let before = contents(&world, "../data");
    for _ in 0..2 {
        world.run("run --repeat 2").exits(0);
    }
    assert_eq!(contents(&world, "../data"), before);
}

#[test]
fn a_tree_that_cannot_be_restored_is_built_anew() {
    let world = World::new();
    world.history(0);
    // The file is too large for a snapshot to keep a copy of it unasked.
    world.suite(
        "build: head -c 20000000 /dev/zero >big; echo >>\"$SCRATCH/builds\"
tests:
  spoils: {run: test -s big && truncate -s 0 big}
  later: {build: test -s big, run: 'true'}",
    );
    for test in ["spoils", "later", "spoils", "spoils"] {
        world.run(&format!("run {test}")).exits(0);
    }
    assert_eq!(world.scratch("builds").lines().count(), 2);
}

#[test]
fn a_commit_is_taken_back_in_a_merge_and_through_a_rename() {
    let world = repository();
    world.sh("seq 20 >old; git add .; git commit -qm good; git tag good
        git checkout -qb side; sed -i s/^10$/bug/ old; git commit -qam bug; git checkout -q main
        git merge -q --no-ff side -m merge; git tag merge
        git mv old new; echo 21 >>new; git commit -qam rename");
    let before = contents(&world, ".");
    let report = world.json(
        0,
        "start --good good --bad HEAD --first-parent -- '! cat [no][el][wd] | grep bug'",
    );
    assert_eq!(
        finding(&report)["first_bad"],
        world.sh("git rev-parse merge")
    );
    assert_eq!(finding(&report)["taken_back"], "cures");
    assert_eq!(contents(&world, "."), before);
}

#[test]
fn a_builds_submodule_update_leaves_a_submodule_at_the_commit_under_test() {
    let world = repository();
    world.sh("git init -q ../lib; cd ../lib
        for n in 0 1 2 3; do echo $n >n; git add n; git commit -qm $n; git tag lib$n; done
        cd ../project; git submodule -q add \"$PWD/../lib\"
        for n in 0 3; do git -C lib checkout -q lib$n; git commit -qam $n; done");
    let hunt = "start --good HEAD~1 --bad HEAD --submodule lib --build 'git submodule update --init' \
        -- '[ $(cat lib/n) -lt 2 ]'";
    let culprit = world.sh("git -C lib rev-parse lib2");
    assert_eq!(finding(&world.json(0, hunt))["first_bad"], culprit);
}
