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
