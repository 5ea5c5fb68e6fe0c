//! Large checkouts, which are moved from commit to commit. A slow filter stands in for many files.

use std::path::Path;

use crate::common::*;

const PATHS: [&str; 7] = ["a", "a/b", "a/b/c", "d/e", "d/*", ":f g", "-h"];

/// Shell text that changes the entry `$p`, as a commit or a test might.
const CHANGES: [&str; 9] = [
    r#"rm -rf -- "$p"; echo $n >"$p""#,
    r#"rm -rf -- "$p"; ln -s d "./$p""#,
    r#"rm -rf -- "$p""#,
    r#"rm -rf -- "$p"; mkdir -- "$p""#,
    r#"if [ -f "$p" ] && [ ! -L "$p" ]; then chmod +x -- "$p"; fi"#,
    r#"if [ -f "$p" ] && [ ! -L "$p" ]; then
        touch -r "./$p" "$SCRATCH/time"; echo $n >"$p"; touch -r "$SCRATCH/time" "./$p"; fi"#,
    r#"if [ -d "$p" ] && [ ! -L "$p" ] && [ $flag != --add ]; then chmod 700 -- "$p"; fi"#,
    r#"rm -rf many; mkdir many; for i in $(seq 110); do echo $n >many/$i; done"#,
    r#"git add -A; git ls-files -z | git update-index -z $flag --stdin"#,
];
const MAKE_FOLDERS: &str = r#"for d in $(dirname -- "$p" | sed 's,\(.*\)/.*,\1 &,'); do
    if [ ! -d $d ] || [ -L $d ]; then rm -f $d; mkdir $d; fi; done"#;

/// Prints all that a test could see of its checkout.
const LOOK: &str = r"find . -name .git -prune -o -printf '%p %y %m %l\n' | sort
git ls-files -v --stage; git rev-parse HEAD
find . -name .git -prune -o -type f -exec cksum {} + | sort";

/// A repository whose file `big` is slow to write, and counts how often it was.
fn large_repository() -> World {
    let world = World::new();
    world.sh(
        "git init -q; echo 'big filter=slow' >.git/info/attributes; echo >big
        git config filter.slow.smudge 'echo >>\"$SCRATCH/written\"; sleep 0.6; cat'",
    );
    world
}

fn checkouts_written(world: &World) -> usize {
    world.scratch("written").lines().count()
}

fn random_changes(rng: &mut fastrand::Rng, index_flag: &str) -> String {
    let change = |_| {
        let (path, number) = (PATHS[rng.usize(..PATHS.len())], rng.u8(..10));
        // Half of the changes write a file, so that the others have something to act on.
        let change = if rng.bool() {
            CHANGES[0]
        } else {
            CHANGES[rng.usize(1..CHANGES.len())]
        };
        format!("p='{path}' n={number} flag={index_flag}\n{MAKE_FOLDERS}\n{change}\n")
    };
    (0..4).map(change).collect()
}

#[test]
fn a_moved_checkout_equals_a_fresh_one_whatever_was_done_in_it() {
    let rounds = std::env::var("FUZZ_ROUNDS").map_or(60, |rounds| rounds.parse().unwrap());
    let mut rng = fastrand::Rng::with_seed(17);
    let world = large_repository();
    let commit = |_| {
        let changes = random_changes(&mut rng, "--add");
        let id = world.sh(&format!(
            "{changes}git add -A; git commit -q --allow-empty -m x; git rev-parse HEAD"
        ));
        let fresh = world.sh(&format!("git clone -q . ../{id}; cd ../{id}; {LOOK}"));
        (id, fresh)
    };
    let commits: Vec<(String, String)> = (0..30).map(commit).collect();
    for kind in ["./a/b f", "./a/b d", "./a/b l", "./many/110 f"] {
        assert!(
            commits.iter().any(|(_, fresh)| fresh.contains(kind)),
            "{kind}"
        );
    }

    world.suite(r#"tests: {t: {run: 'sh -e "$SCRATCH/test"'}}"#);
    for round in 0..rounds {
        let litter = if rng.bool() {
            random_changes(&mut rng, "--skip-worktree")
        } else {
            String::new()
        };
        let test = format!("({LOOK}) >\"$SCRATCH/seen\"\n{litter}");
        write_file(&Path::new(&world.env["SCRATCH"]).join("test"), &test);
        let (id, fresh) = &commits[rng.usize(..commits.len())];
        world.run(&format!("run --commit {id}")).exits(0);
        assert_eq!(world.scratch("seen").trim(), fresh, "round {round}");
    }
    assert_eq!(checkouts_written(&world), 1);
}

#[test]
fn a_checkout_is_written_anew_where_attributes_change_files_that_git_would_leave() {
    let world = large_repository();
    world.sh("echo text >plain; git add .; git commit -qm before
        echo 'plain eol=crlf' >.gitattributes; git add .gitattributes; git commit -qm after");
    world.suite("tests: {t: {run: '[ $(wc -c <plain) = 5 ]'}}");
    world.run("run --commit HEAD~1").exits(0);
    world.run("run --commit HEAD").exits(1);
}

#[test]
fn a_folder_that_a_test_has_emptied_is_gone_at_a_commit_that_lacks_it() {
    let world = large_repository();
    world.sh("git add .; git commit -qm without; mkdir -p a/b; touch a/b/c; git add .; git commit -qm with");
    world.suite("tests: {empties: {run: rm a/b/c}, looks: {run: test ! -e a}}");
    world.run("run --commit HEAD empties").exits(0);
    world.run("run --commit HEAD~1 looks").exits(0);
    assert_eq!(checkouts_written(&world), 1);
}

#[test]
fn a_sparse_checkout_stays_sparse_when_it_is_moved() {
    let world = large_repository();
    world.sh("mkdir in out; for n in 0 1 2; do echo $n | tee in/n >out/n; git add .; git commit -qm $n; done
        git sparse-checkout set in");
    world.suite("tests: {t: {run: 'test ! -e out && cat in/n >>$SCRATCH/seen && rm in/n'}}");
    for commit in ["HEAD~2", "HEAD", "HEAD~1"] {
        world.run(&format!("run --commit {commit}")).exits(0);
    }
    assert_eq!(
        (world.scratch("seen").as_str(), checkouts_written(&world)),
        ("0\n2\n1\n", 1)
    );
}

#[test]
fn a_search_moves_one_checkout_or_two_if_there_is_a_build_to_go_back_to() {
    // The test fails in any tree that another has used.
    let test = "'[ $(cat cfg) = 0 ] && mkdir left && echo 1 >cfg && [ $(cat n) -lt 11 ]'";
    for (flags, checkouts) in [("", 1), ("--build true", 2)] {
        let world = large_repository();
        world.sh(
            "echo 0 >cfg; for n in $(seq 0 16); do echo $n >n; git add .; git commit -qm $n; done",
        );
        let report = world.json(
            0,
            &format!("start --good HEAD~16 --bad HEAD --deterministic {flags} -- {test}"),
        );
        assert_eq!(
            finding(&report)["first_bad"],
            world.sh("git rev-parse HEAD~5")
        );
        assert_eq!(checkouts_written(&world), checkouts, "{flags}");
    }
}

#[test]
fn what_a_run_leaves_in_a_large_checkout_with_no_build_is_undone() {
    let litters = [
        "mkdir left",
        "echo 1 >cfg",
        "rm cfg",
        "echo 1 >cfg && git add cfg",
        "true",
    ];
    for litter in litters {
        let world = large_repository();
        world.suite(&format!(
            "tests:\n  t:\n    run: test ! -e left && grep -q 0 cfg && {litter}\n"
        ));
        world.sh("echo 0 >cfg; git add .; git commit -qm large");
        for _ in 0..3 {
            world.run("run --commit HEAD").exits(0);
        }
        assert_eq!(checkouts_written(&world), 1, "{litter}");
        assert_eq!(world.sh("find ../home -name snapshot"), "", "{litter}");
    }
}

#[test]
fn a_test_that_once_tidied_up_after_itself_leaves_nothing_for_a_later_command() {
    let world = large_repository();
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
