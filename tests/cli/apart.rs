//! What one configuration leaves, or what the user's working tree has, must not reach another.

use crate::common::*;

/// The outcome under each release, oldest first.
fn outcomes(world: &World, flags: &str) -> Vec<String> {
    let ran = world.run(&format!("--json run --rocm all {flags}"));
    rows(&ran.json()["results"], "rocm outcome")
}

fn two_releases() -> World {
    let mut world = World::new();
    world.installs("5.7.1 6.4.3");
    world
}

#[test]
fn each_configuration_has_its_own_temporary_folder_and_jit_caches() {
    let mut world = two_releases();
    world.set("TRITON_CACHE_DIR", &world.path("scratch"));
    world.set("QUDA_RESOURCE_PATH", &world.path("scratch"));
    world.suite(
        r#"build: echo $GPUBISECT_ROCM >"$TMPDIR/built"
tests:
  t:
    run: |
      set -e; grep -x $GPUBISECT_ROCM "$TMPDIR/built"; mkdir "$TMPDIR/lock"
      for cache in "$XDG_CACHE_HOME" "$TRITON_CACHE_DIR" "$QUDA_RESOURCE_PATH" "$MIOPEN_USER_DB_PATH"; do
        mkdir -p "$cache"; [ -e "$cache/kernel" ] || echo $GPUBISECT_ROCM >"$cache/kernel"
        grep -x $GPUBISECT_ROCM "$cache/kernel"
      done
      [ -z "$JAX_COMPILATION_CACHE_DIR" ]"#,
    );
    for _ in 0..2 {
        assert_eq!(outcomes(&world, ""), ["5.7.1 pass", "6.4.3 pass"]);
    }
}

#[test]
fn downloads_stay_shared_and_a_suite_may_choose_its_own_cache() {
    let world = two_releases();
    world.sh("mkdir -p ../home/.cache/pip; echo wheel >../home/.cache/pip/old");
    world.suite(
        r#"env: {TRITON_CACHE_DIR: chosen}
tests:
  t:
    run: |
      cd "$XDG_CACHE_HOME"; echo >>huggingface/model; wc -l <huggingface/model >"$SCRATCH/lines"
      cat pip/old && [ $TRITON_CACHE_DIR = chosen ]"#,
    );
    assert_eq!(outcomes(&world, "--jobs 1"), ["5.7.1 pass", "6.4.3 pass"]);
    assert_eq!(world.scratch("lines"), "2\n");
}

#[test]
fn the_temporary_folder_is_short_enough_for_sockets_wherever_the_work_folder_is() {
    let world = World::new();
    world.suite(r#"tests: {t: {run: 'echo "$TMPDIR" >"$SCRATCH/tmp"; touch "$TMPDIR/mine"'}}"#);
    let work = format!("../{}", "long".repeat(30));
    world.run(&format!("run --work-dir {work}")).exits(0);
    let folder = world.scratch("tmp");
    assert!(folder.len() <= 64, "{folder}");
    world.sh(&format!("ls {work}/builds/*/tmp/mine"));
    std::fs::remove_file(folder.trim()).unwrap();
}

#[test]
fn a_variable_that_leads_into_the_working_tree_leads_into_the_checkout() {
    let mut world = World::new();
    world.history(4);
    world.write("../project/tools/mine", "#!/bin/sh\n");
    world.write("out/app", "#!/bin/sh\nexit 1\n");
    world.sh("printf 'tools\\nout\\ndata\\n' >.git/info/exclude; mkdir data; touch data/mesh");
    let project = world.path("project");
    world.set("APP_ROOT", &project);
    world.set("DATA", &format!("{project}/data"));
    world.put_on_path(&format!("{project}/out:{project}/tools"));
    world.suite(
        r#"build: mkdir out; cp /bin/true out/app
tests: {t: {run: 'mine && app && ls "$DATA/mesh" && grep -x 1 "$APP_ROOT/n"'}}"#,
    );
    world.run("run --commit c1").exits(0);
}

#[test]
fn an_editable_install_imports_the_checkout_with_the_modules_that_git_ignores() {
    let finder = "__editable___solver_finder.py";
    for (file, text) in [
        ("__editable__.solver.pth", "{}/src\n"),
        (finder, "MAPPING = {'solver': '{}/src/solver'}\n"),
    ] {
        let mut world = World::new();
        world.sh("git init -q; mkdir -p src/solver; echo _version.py >.gitignore; touch src/solver/_version.py
            for n in 0 1; do echo $n >src/solver/__init__.py; git add .; git commit -qm $n; done");
        let text = text.replace("{}", &world.path("project"));
        world.write(
            &format!("../venv/lib/python3.12/site-packages/{file}"),
            &text,
        );
        world.put_on_path(&world.path("venv/bin"));
        world.suite(r#"tests: {t: {run: 'cd "$PYTHONPATH/solver" && ls _version.py && grep 0 __init__.py'}}"#);
        world.run("run --commit HEAD~1").exits(0);
    }
}

#[test]
fn builds_that_install_to_one_place_give_the_same_results_in_any_order() {
    let program = r#"printf '#!/bin/sh\nexit %s\n' $((${GPUBISECT_ROCM%%.*} - 5))"#;
    let installs = [
        // The first build installs to a place that only its own script names.
        (r#"to="$HOME/sw/bin/app""#, r#""$HOME/sw/bin/app""#),
        // The second installs to a place that only CMake's `install_manifest.txt` reveals.
        (
            r#"to=$(cat where); mkdir b; echo "$to" >b/install_manifest.txt"#,
            r#""$(cat where)""#,
        ),
    ];
    for (choose, test) in installs {
        let world = two_releases();
        world.write("where", &world.path("elsewhere/app"));
        world.write(
            "build.sh",
            &format!("{choose}\nmkdir -p \"${{to%/*}}\"; {program} >\"$to\"; chmod +x \"$to\"; echo >>\"$SCRATCH/builds\""),
        );
        world.suite(&format!(
            "build: sh build.sh\ntests: {{t: {{run: '{test}'}}}}"
        ));
        for _ in 0..2 {
            assert_eq!(
                outcomes(&world, ""),
                ["5.7.1 pass", "6.4.3 fail"],
                "{choose}"
            );
        }
        for _ in 0..2 {
            world.run("run --rocm 5.7.1").exits(0);
        }
        // What this build installed has not been overwritten since, so it need not be built again.
        let builds = world.scratch("builds");
        world.run("run --rocm 5.7.1").exits(0);
        assert_eq!(world.scratch("builds"), builds);
    }
}

#[test]
fn a_source_that_the_users_own_make_generated_is_generated_again() {
    for setup in [
        "git init -q; git add Makefile; git commit -qm first",
        "true",
    ] {
        let world = two_releases();
        world.write("Makefile", "app: made.hip\n\tcp made.hip app\nmade.hip: kernel.cu\n\techo $(GPUBISECT_ROCM) >made.hip\n");
        world.suite("build: make\ntests: {t: {run: grep ^5 app}}");
        world.sh(&format!("{setup}; touch -d '2 hours ago' kernel.cu; echo 6 >made.hip; touch -d '1 hour ago' made.hip; echo 6 >app"));
        assert_eq!(
            outcomes(&world, ""),
            ["5.7.1 pass", "6.4.3 fail"],
            "{setup}"
        );
    }
}

#[test]
fn a_pointer_of_lfs_is_filled_from_what_the_user_has_or_else_fails_no_test() {
    let world = World::new();
    // As after `git lfs install --skip-smudge`, a checkout gets the pointers.
    world.write(
        "../clean",
        "#!/bin/sh\nprintf 'version https://git-lfs.github.com/spec/v1\\noid sha256:%s\\nsize 7\\n' $(sha256sum | cut -c1-64)\n",
    );
    world.sh(r#"git init -q; git config filter.lfs.clean ../clean; git config filter.lfs.smudge cat
        echo '*.bin filter=lfs' >.gitattributes
        for n in 0 1 2; do echo mesh $n >mesh.bin; git add .; git commit -qm $n; done
        hash=$(echo mesh 1 | sha256sum | cut -c1-64); folder=.git/lfs/objects/$(echo $hash | sed 's,\(..\)\(..\).*,\1/\2,')
        mkdir -p $folder; echo mesh 1 >$folder/$hash"#);
    world.suite("tests: {t: {run: 'grep ^mesh mesh.bin || exit 1'}}");
    for (commit, outcome) in [("HEAD", "pass"), ("HEAD~1", "pass"), ("HEAD~2", "skip")] {
        let report = world.run(&format!("--json run --commit {commit}")).json();
        assert_eq!(rows(&report["results"], "outcome"), [outcome], "{commit}");
    }
}
