//! `run`, the build cache and private checkouts.

use crate::common::*;

#[test]
fn every_outcome_stays_distinct() {
    let mut world = World::new();
    world.installs("5.7.1");
    world.write("ok.hip", "exit 0");
    world.write("broken.hip", "#error 5.7.1");
    world.suite(
        "tests:
  passes: {run: 'true'}
  fails: {run: 'echo sum is wrong; exit 3'}
  crashes: {run: 'kill -SEGV $$'}
  hangs: {run: sleep 60, timeout: 0.2s}
  skips: {run: exit 77}
  absent: {run: ./nowhere}
  off: {run: 'false', disabled: [gfx90a]}
  too_old: {run: 'false', rocm: '>=6'}
  on_gpu: {kernel: ok.hip}
  on_host: {kernel: ok.hip, needs: host}
  compiles: {kernel: ok.hip, needs: build}
  broken: {kernel: broken.hip}",
    );
    let expected = [
        "absent error setup",
        "broken build-fail build-error",
        "compiles pass null",
        "crashes crash signal",
        "fails fail wrong-result",
        "hangs timeout hang",
        "off disabled null",
        "on_gpu built null",
        "on_host pass null",
        "passes pass null",
        "skips skip null",
        "too_old skip null",
    ];
    assert_eq!(
        rows(&world.json(1, "run")["results"], "test outcome kind"),
        expected
    );
    world
        .run("run on_gpu")
        .exits(1)
        .stderr_has("no test was executed")
        .stderr_has("building for gfx90a");
    world.run("run absent").exits(3);
    world.run("run passes skips").exits(0);
    world
        .run("run pases")
        .exits(2)
        .stderr_has("did you mean `passes`");
    world
        .run("run off --include-disabled")
        .exits(1)
        .stdout_has("fail (disabled)");
}

#[test]
fn an_expected_failure_is_recorded_and_is_no_failure_of_the_run() {
    let mut world = World::new();
    world.installs("5.7.1 6.4.3");
    world.suite("tests:\n  t: {run: 'false', expect_fail: ['rocm >=6']}");
    assert_eq!(
        rows(
            &world.json(0, "run --rocm 6.4")["results"],
            "outcome expected"
        ),
        ["fail true"]
    );
    world.run("run --rocm 5.7").exits(1);
}

#[test]
fn a_sweep_prints_tests_against_releases() {
    let mut world = World::new();
    world.installs("5.3.0 5.7.1 5.10.0 6.0.2 6.4.3");
    world.suite("tests:\n  t: {run: '[ $GPUBISECT_ROCM != 5.10.0 ]'}");
    world
        .run("run --rocm 5.7..6.0")
        .exits(1)
        .stdout_has("   5.7.1  5.10.0  6.0.2\nt  pass   fail    pass\n");
    world
        .run("history t")
        .exits(0)
        .stdout_has("broke between 5.7.1 and 5.10.0")
        .stdout_has("fixed between 5.10.0 and 6.0.2");
    assert_eq!(
        rows(&world.json(0, "diff 5.7 5.10")["changes"], "test change"),
        ["t broke"]
    );
}

#[test]
fn a_build_is_cached_by_all_that_affects_it() {
    let mut world = World::new();
    world.installs("5.7.1 6.4.3");
    world.history(1);
    world.suite("build: echo \"$GPUBISECT_FLAGS$TUNING\" >made\nvariants:\n  fast: {flags: [-O3]}\ntests:\n  t: {run: cat made}");
    let builds =
        |world: &World, flags: &str| world.json(0, &format!("run {flags}"))["builds"].clone();
    assert_eq!([builds(&world, ""), builds(&world, "")], [1, 0]);
    for flags in [
        "--rocm 5.7",
        "--arch gfx942",
        "--variant fast",
        "--commit c0",
        "--rebuild",
    ] {
        assert_eq!(builds(&world, flags), 1, "{flags}");
    }
    assert_eq!(
        builds(&world, "--commit c1"),
        0,
        "a clean tree is its commit"
    );
    world.write("n", "edited");
    assert_eq!(builds(&world, ""), 1);
    world.set("TUNING", "x");
    assert_eq!(builds(&world, ""), 1);
    world.set("SSH_TTY", "/dev/pts/3");
    world.write("slurm-123.out", "litter");
    assert_eq!(builds(&world, ""), 0);
    world.set("NEVER_MENTIONED", "x");
    world
        .run("run")
        .stderr_has("as this changed: the variable NEVER_MENTIONED");
    world.write("../rocm/rocm-6.4.3/lib/librocfft.so", "patched in place");
    assert_eq!(builds(&world, ""), 1);
}

#[test]
fn a_killed_build_is_an_error_and_is_tried_again() {
    let world = World::new();
    world.suite("build: 'test ! -e partial; touch partial; [ -e \"$SCRATCH/calm\" ] || kill -KILL $$'\ntests:\n  t: {run: 'true'}");
    assert_eq!(
        rows(&world.json(3, "run")["results"], "outcome kind"),
        ["error machine"]
    );
    world.write("../scratch/calm", "");
    world.run("run").exits(0);
}

#[test]
fn the_working_tree_is_tested_and_never_written() {
    let world = World::new();
    world.history(0);
    world.sh("echo gone >old; printf 'secret\\nMake.local\\n' >.gitignore; git add .; git commit -qm more; rm old; echo 7 >n; touch new secret Make.local");
    world.suite(
        "copy: [Make.local]\nbuild: touch made\ntests:\n  t: {run: 'ls -A | xargs; cat n; touch left'}",
    );
    let state = "git status --porcelain --ignored; git rev-parse HEAD; cksum .git/index .git/config; git worktree list";
    let before = world.sh(state);
    assert_eq!(rows(&world.json(0, "run")["results"], "dirty"), ["true"]);
    assert_eq!(
        world.json(0, "show 1")["log"],
        ".git .gitignore Make.local made n new\n7\n"
    );
    assert_eq!(world.sh(state), before);
}

#[test]
fn what_the_user_built_never_runs_as_a_configurations_own() {
    let world = World::new();
    world.write("main.c", "int main(void) { return VALUE; }");
    world.sh("cc -DVALUE=1 main.c -o app");
    world.suite("build: '[ -e app ] || cc -DVALUE=0 main.c -o app'\ntests:\n  t: {run: ./app}");
    world.run("run").exits(0);
}

#[test]
fn outputs_are_cleared_and_other_files_stay() {
    let world = World::new();
    world.suite("tests:\n  t: {run: 'mkdir out && echo >>log && wc -l <log', outputs: [out]}");
    world.run("run --repeat 3").exits(0);
    assert_eq!(world.json(0, "show 3")["log"], "3\n");
}

#[test]
fn tests_with_their_own_builds_do_not_share_files() {
    let world = World::new();
    world.suite("tests:\n  a: {build: echo a >app, run: grep a app}\n  b: {build: echo b >app, run: grep b app}\n  c: {build: 'false', run: 'true'}");
    assert_eq!(
        rows(&world.json(1, "run")["results"], "test outcome"),
        ["a pass", "b pass", "c build-fail"]
    );
}

#[test]
fn a_variant_reaches_hipcc_and_the_run() {
    let mut world = World::new();
    world.installs("6.4.3");
    world.write("k.hip", "echo $FLAGS $HSA_XNACK");
    world.suite("variants:\n  asan: {env: {HSA_XNACK: 1}, flags: [-fsanitize=address]}\ntests:\n  k: {kernel: k.hip, needs: host, flags: [-O0]}");
    world.run("run --variant asan --arch gfx942").exits(0);
    world
        .run("show 1")
        .stdout_has("--offload-arch=gfx942 k.hip")
        .stdout_has("-O0 -fsanitize=address 1")
        .stdout_has("HSA_XNACK");
    world
        .run("run --variant asn")
        .exits(2)
        .stderr_has("did you mean `asan`");
}

#[test]
fn tests_without_needs_run_alone() {
    let world = World::new();
    let alone = "{run: 'mkdir \"$SCRATCH/held\" && sleep 0.05 && rmdir \"$SCRATCH/held\"'}";
    world.suite(&format!("tests:\n  a: {alone}\n  b: {alone}\n  c: {alone}"));
    world.run("run --jobs 4").exits(0);
}

#[test]
fn the_built_in_suites_need_no_checkout() {
    let world = World::new();
    let tests = world.json(0, "check")["tests"].clone();
    assert!(items(&tests).len() >= 60 && rows(&tests, "name").contains(&"Unit_ballot".into()));
    assert_eq!(
        world
            .run("check --suite compat")
            .exits(0)
            .stdout_has("own_hmax")
            .err,
        ""
    );
    world.run("run").exits(3).stderr_has("need a ROCm install");
}

#[test]
fn includes_that_go_in_a_circle_are_refused() {
    let world = World::new();
    world.suite("include: a.yaml");
    world.write("a.yaml", "include: [gpubisect.yaml]");
    world.run("check").exits(2).stderr_has("includes itself");
}

#[test]
fn exit_0_is_no_pass_where_every_summary_says_that_nothing_was_tested() {
    let world = World::new();
    world.suite(
        "tests:
  empty: {run: 'echo No tests were found!!!'}
  skipped: {run: echo HIP_SKIP_THIS_TEST}
  some: {run: 'echo 1 passed, 2 skipped in 0.1s'}
  long: {run: 'seq 99999; echo 1 passed in 0.1s; seq 99999; echo no tests ran in 0.1s'}",
    );
    assert_eq!(
        rows(&world.run("run --json").json()["results"], "test outcome"),
        ["empty skip", "long pass", "skipped skip", "some pass"]
    );
    world.run("run empty").exits(1).stdout_has("ran no test");
}
