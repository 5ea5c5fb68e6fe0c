//! Repositories and folders beside the project lie where its build expects them.

use crate::common::*;

/// A project, and beside it the repository `lib` with the commits `lib0` to `lib3`.
fn beside_a_library() -> World {
    let world = World::new();
    world.history(0);
    world.sh("git init -q ../lib; cd ../lib
        for n in 0 1 2 3; do echo $n >n; git add n; git commit -qm $n; git tag lib$n; done");
    world
}

#[test]
fn the_repository_of_an_axis_has_a_private_checkout_beside_the_project() {
    let world = beside_a_library();
    world.suite(
        r#"axes: {lib: {repository: ../lib}}
build: cd ../lib && cp n built && git tag built && [ . -ef "$GPUBISECT_AXIS_LIB" ]
tests: {t: {run: 'cat ../lib/built >>"$SCRATCH/seen"; [ $(cat ../lib/built) -lt 2 ]'}}"#,
    );
    world.run("run --set lib=lib1").exits(0);
    world.run("run").exits(1);
    for edit in ["0", "7"] {
        world.write("../lib/n", &format!("{edit}\n"));
        world.run("run");
    }
    assert_eq!(world.scratch("seen"), "1\n3\n0\n7\n");

    let report = world.json(0, "start --good lib=lib0 --bad lib=lib3");
    assert_eq!(
        finding(&report)["first_bad"],
        world.sh("git -C ../lib rev-parse lib2")
    );
    assert_eq!(finding(&report)["taken_back"], "untestable");
    assert_eq!(world.sh("cd ../lib; ls; git tag -l built"), "n");
}

#[test]
fn a_repository_inside_the_project_or_around_it_is_checked_out_at_its_own_commit() {
    for (setup, path) in [
        ("mv ../lib lib", "lib"),
        (
            "mv ../lib/.git ../lib/n ..; printf '/*\\n' >../.git/info/exclude",
            "..",
        ),
    ] {
        let world = beside_a_library();
        world.sh(setup);
        world.suite(&format!(
            "axes: {{lib: {{repository: {path}}}}}\ntests: {{t: {{run: grep 1 {path}/n && grep 0 n}}}}"
        ));
        let report = world.json(0, "run --set lib=lib1");
        assert_eq!(report["results"][0]["dirty"], false, "{path}");
    }
}

#[test]
fn an_input_beside_the_project_is_there_and_a_build_does_not_write_in_the_users() {
    let world = beside_a_library();
    world.write("../data/answer", "42");
    world.suite(
        "inputs: [../lib]
build: cp ../lib/n ../lib/built
tests: {t: {run: grep 3 ../lib/built && grep 42 ../data/answer, inputs: [../data]}}",
    );
    world.run("run").exits(0);
    assert_eq!(world.sh("ls ../lib"), "n");
    world.write("../data/answer", "43");
    world.run("run").exits(1);
    world.write("../data/answer", "42");
    world.write("../lib/n", "four");
    world.run("run").exits(1);
}
