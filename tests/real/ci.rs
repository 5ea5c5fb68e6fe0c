//! The GitHub Action and the GitLab component: their schemas, and their scripts in clones such as a runner makes.

use crate::common::*;

const WHEEL: &str = "gpubisect-0-py3-none-any.whl";

/// The last document of a file of YAML.
fn yaml(name: &str) -> Value {
    let text = std::fs::read_to_string(format!("{TOP}/{name}")).unwrap();
    serde_saphyr::from_str(text.rsplit("\n---\n").next().unwrap()).unwrap()
}

fn action_step() -> Value {
    yaml("action.yml")["runs"]["steps"][1].clone()
}

fn gitlab_job() -> Value {
    yaml("templates/gate.yml")["$[[ inputs.name ]]"].clone()
}

fn gitlab_script() -> String {
    let job = gitlab_job();
    items(&job["script"])
        .iter()
        .map(|part| part.as_str().unwrap())
        .collect()
}

#[test]
fn both_pass_their_schemas_and_shellcheck() {
    let mut world = World::new();
    world.put_on_path(&tools("python/bin"));
    world.set("TOP", TOP);
    let mut job = gitlab_job();
    job["tags"] = json!(["rocm"]);
    world.write("job.json", &json!({"gpubisect": job}).to_string());
    world.write("gitlab.sh", &gitlab_script());
    world.write("github.sh", action_step()["run"].as_str().unwrap());
    world.sh(
        r#"check() { check-jsonschema --builtin-schema "vendor.$1" "$2" >&2; }
        sed '/^---$/,$d' "$TOP/templates/gate.yml" >spec.yml
        check github-actions "$TOP/action.yml"; check gitlab-ci job.json; check gitlab-ci spec.yml
        shellcheck --shell=sh gitlab.sh github.sh >&2"#,
    );
    let shared = std::fs::read_to_string(format!("{TOP}/templates/gate.sh")).unwrap();
    assert!(
        gitlab_script().ends_with(&format!("(\n{shared})\n")),
        "copy gate.sh into gate.yml"
    );
}

/// A project whose test `old` has always failed. On the branch `harmless` nothing else does, and on
/// `harmful` the test `new` does. Its wheel holds a script that starts the program under test.
fn project() -> World {
    let mut world = World::new();
    world.suite("tests:\n  old: {run: 'echo >>\"$SCRATCH/old\"; false'}\n  new: {run: '! test -e bug'}\n  left out: {run: 'true'}");
    world.sh(&format!(r#"git init -q; git add .; git commit -qm one
        git switch -qc harmless; git commit -q --allow-empty -m harmless
        git switch -qc harmful main; touch bug; git add bug; git commit -qm harmful
        git switch -q main; git commit -q --allow-empty -m two
        for branch in harmless harmful; do
            git switch -q --detach main; git merge -q --no-edit $branch; git update-ref refs/pull/$branch/merge HEAD
        done
        git switch -q main
        mkdir ../wheel; cd ../wheel; mkdir -p gpubisect-0.data/scripts gpubisect-0.dist-info
        printf '#!/bin/sh\nexec "%s" "$@"\n' "$GPUBISECT" >gpubisect-0.data/scripts/gpubisect; chmod +x gpubisect-0.data/scripts/*
        printf 'Metadata-Version: 2.1\nName: gpubisect\nVersion: 0\nRequires-Dist: uv\n' >gpubisect-0.dist-info/METADATA
        printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: false\n' >gpubisect-0.dist-info/WHEEL; touch gpubisect-0.dist-info/RECORD
        python3 -m zipfile -c {WHEEL} gpubisect-0.*"#));
    world.set("GPUBISECT_CI_WHEEL", &world.path(&format!("wheel/{WHEEL}")));
    world.set("GPUBISECT_CI_ARGS", "--rocm none 'ol?' new");
    world.set("GPUBISECT_CI_BASELINE", "");
    world
}

/// Runs a script in a new shallow clone of a ref, with the database that the job before it left.
fn job(world: &World, reference: &str, variables: &str, script: &str) -> Ran {
    world.write("../job.sh", script);
    let steps = format!(
        r#"origin=$PWD; cd ..; rm -rf runner home/.cache; git init -q runner; cd runner
        git remote add origin "$origin"; git fetch -q --depth=1 origin {reference}; git switch -q --detach FETCH_HEAD
        mkdir .gpubisect-ci; cp ../results.db .gpubisect-ci 2>/dev/null || true
        trap 'cp .gpubisect-ci/results.db .. || true' EXIT
        at() {{ git -C "$origin" rev-parse "$1"; }}
        {variables} sh -e ../job.sh"#
    );
    finish(world.command("sh").args(["-ec", &steps]).spawn().unwrap())
}

#[test]
fn the_action_passes_an_old_failure_stops_a_new_one_and_shows_why() {
    let mut world = project();
    let step = action_step();
    for name in step["env"].as_object().unwrap().keys() {
        world.env.entry(name.clone()).or_default();
    }
    world.set("GPUBISECT_CI_DEFAULT_BRANCH", "main");
    world.set("GITHUB_ACTION_PATH", TOP);
    world.set("GITHUB_STEP_SUMMARY", &world.path("scratch/summary"));
    let script = step["run"].as_str().unwrap();
    let pull_request = |branch: &str| {
        let variables = "GITHUB_EVENT_NAME=pull_request GITHUB_SHA=$(git rev-parse HEAD) GPUBISECT_CI_BASE=$(at main~)";
        job(
            &world,
            &format!("refs/pull/{branch}/merge"),
            variables,
            script,
        )
    };
    pull_request("harmless").exits(0);
    world.sh(r#"grep -q old "$SCRATCH/summary"; rm "$SCRATCH/summary""#);
    pull_request("harmful").exits(1);
    let summary = world.scratch("summary");
    let main = world.sh("git rev-parse main");
    assert!(
        summary.contains(&main[..10]) && summary.contains("new"),
        "{summary}"
    );

    // The two jobs shared one database. It has results of three commits, none of a dirty tree, and
    // only of the two tests that were asked for.
    let database = rusqlite::Connection::open(world.path("results.db")).unwrap();
    let query = "SELECT count(DISTINCT commit_id) || ' ' || max(dirty) || ' ' || count(DISTINCT test) FROM results";
    let counts: String = database.query_row(query, [], |row| row.get(0)).unwrap();
    assert_eq!(counts, "3 0 2");
}

#[test]
fn the_component_gates_a_merge_request_and_a_pipeline_with_no_earlier_commit() {
    let mut world = project();
    world.set("CI_DEFAULT_BRANCH", "main");
    let script = &gitlab_script();
    job(
        &world,
        "harmful",
        "CI_MERGE_REQUEST_DIFF_BASE_SHA=$(at main~)",
        script,
    )
    .exits(1);
    let artifacts = &gitlab_job()["artifacts"];
    for path in [&artifacts["paths"][0], &artifacts["reports"]["junit"]] {
        world.sh(&format!("grep -q new ../runner/{path}"));
    }
    // A database that the cache has damaged does not stop the next job.
    world.sh("truncate --size 5000 ../results.db");
    let scheduled = format!(
        "CI_COMMIT_BRANCH=main CI_COMMIT_BEFORE_SHA={}",
        "0".repeat(40)
    );
    job(&world, "main", &scheduled, script).exits(0);
}
