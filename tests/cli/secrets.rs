//! A secret is hidden in all that is kept, and yet a search goes as it would without the hiding.

use std::os::unix::fs::PermissionsExt;

use crate::common::*;

/// Starts a bisection of a command that passes only if it is given the secret, and gives the ids of
/// the commits. `arguments` are the flags that make `start` return early.
fn stopped_with(world: &World, arguments: &str) -> Vec<String> {
    let commits = world.history(8);
    world.write("../scratch/expected", "it's $ecret 42");
    world.write(
        "t.sh",
        "[ \"$2\" = \"$(cat \"$SCRATCH/expected\")\" ] && [ $(cat n) -lt 3 ]",
    );
    let line = format!("start --good c0 --bad c8 --build true {arguments}");
    let ran = world.run(&format!(r#"{line} -- sh t.sh --token "it's \$ecret 42""#));
    assert!(ran.code < 2, "{}", ran.err);
    commits
}

#[test]
fn a_bisection_resumes_with_its_secret_or_names_the_variable() {
    for (at_start, needed) in [("HF_TOKEN", "HF_TOKEN"), ("", "GPUBISECT_SECRET_1")] {
        let mut world = World::new();
        if !at_start.is_empty() {
            world.set(at_start, "it's $ecret 42");
        }
        let commits = stopped_with(&world, "--max-builds 1");
        assert_eq!(
            world.count("SELECT count(*) FROM bisections WHERE instr(json, 'ecret 42')"),
            0
        );
        world.env.remove(at_start);
        world
            .run("resume")
            .exits(2)
            .stderr_has(&format!("needs {needed},"));
        world.set(needed, "it's $ecret 42");
        assert_eq!(finding(&world.json(0, "resume"))["first_bad"], commits[3]);
    }
}

#[test]
fn a_detached_bisection_is_handed_the_secrets_of_its_command_line() {
    let world = World::new();
    let commits = stopped_with(&world, "--detach");
    wait_until("it is done", || world.json(0, "status")["state"] == "done");
    assert_eq!(finding(&world.json(0, "status"))["first_bad"], commits[3]);
}

#[test]
fn a_search_sees_the_text_that_is_hidden() {
    let mut world = World::new();
    let commits = world.history(4);
    world.set("DB_PASSWORD", "disabled");
    world.set("PIN_PASSWORD", "12345678");
    world.set("CACHE_KEY", &commits[2]);
    world.suite(
        "tests: {t: {run: 'echo took 12345678; [ $(cat n) -lt 2 ] || { echo it is disabled; false; }',\
         metrics: {took: {pattern: 'took (\\d+)'}}}, u: {run: 'true', disabled: true}}",
    );
    let report = world.json(0, "start --good c0 --bad c4 --match 'is disabled' t");
    assert_eq!(finding(&report)["first_bad"], commits[2]);
    let results = &world.json(0, "run --commit c0")["results"];
    assert_eq!(rows(results, "outcome"), ["disabled", "pass"]);
    let measured = items(results).iter().find(|result| result["test"] == "t");
    assert_eq!(measured.unwrap()["metrics"]["took"], 12345678.0);
    assert_eq!(
        world.count("SELECT count(*) FROM logs WHERE instr(text, 'disabled')"),
        0
    );
}

#[test]
fn a_setting_with_key_in_its_name_is_shown_and_rebuilds() {
    let mut world = World::new();
    world.history(0);
    world.suite("build: env | grep ^NUM_ >built\ntests: {t: {run: 'cat built; false'}}");
    for (id, keys) in [(1, "10000000"), (2, "20000000")] {
        world.set("NUM_KEYS", keys);
        world.run("run").exits(1);
        world
            .run(&format!("show {id}"))
            .stdout_has(&format!("NUM_KEYS={keys}"));
    }
}

#[test]
fn what_was_stored_before_it_was_known_is_hidden_when_shown() {
    let mut world = World::new();
    world.history(2);
    let test = "echo error: no open_*sesame*; [ $(cat n) = 0 ]";
    world
        .run(&format!(
            "start --good c0 --bad c2 --launcher 'env A=open_*sesame*' -- '{test}'"
        ))
        .exits(0);
    let with_flag =
        "UPDATE bisections SET json = replace(json, 'env A=', 'run --token sesame-flag A=')";
    world.database().execute(with_flag, []).unwrap();
    assert!(world.run("export").out.contains("open_*sesame*"));
    world.set("A_TOKEN", "open_*sesame*");
    let all = world.sh(r#"for line in export status report 'report --format csv' 'show 2' failures \
        'report --bisection 1 --format junit' 'status --json' 'report --html ../site'; do "$GPUBISECT" $line; done
        find ../site -type f -exec cat {} +"#);
    assert!(all.contains("A_TOKEN") && !all.contains("sesame"), "{all}");
}

#[test]
fn a_private_file_is_out_of_others_reach_in_the_work_folder() {
    let world = World::new();
    world.history(0);
    world.suite("tests: {t: {run: grep -q swordfish .env}}");
    world.sh("umask 077; echo swordfish >.env");
    world.sh("umask 022; \"$GPUBISECT\" run --work-dir ../work 2>&1");
    let copies = world.sh("grep -rl swordfish ../work");
    for copy in copies
        .lines()
        .map(|copy| world.project.join(copy).canonicalize().unwrap())
    {
        let mut folders = copy.ancestors().take_while(|folder| *folder != world.root);
        assert!(
            folders.any(|folder| folder.metadata().unwrap().permissions().mode() & 0o077 == 0),
            "{copy:?}"
        );
    }
}

#[test]
fn secrets_under_every_env_and_in_imports_are_hidden() {
    let mut world = World::new();
    world.set("CI_TOKEN", "opensesame-import");
    world.suite(
        "env: {A_TOKEN: opensesame-suite}\nvariants: {v: {env: {B_PASSWORD: opensesame-variant}}}\n\
         tests: {t: {run: 'env; false', env: {C_SECRET: opensesame-test}}}",
    );
    world.write(
        "../i.xml",
        "<testsuite><testcase name='i'><failure>denied: opensesame-import</failure></testcase></testsuite>",
    );
    world.run("run --variant v --junit ../out.xml").exits(1);
    world
        .run("import ../i.xml --rocm 6.4 --arch gfx90a")
        .exits(0);
    let all = world.run("export").out + &world.run("report").out + &world.sh("cat ../out.xml");
    assert!(!all.contains("opensesame"));
    for name in ["$A_TOKEN", "$B_PASSWORD", "$C_SECRET", "$CI_TOKEN"] {
        assert!(all.contains(name), "{name}");
    }
}

#[test]
fn no_secret_of_the_environment_is_stored() {
    let mut world = World::new();
    for name in ["API_TOKEN", "HSA_SECRET_KEY", "HIP_PASSWORD"] {
        world.set(name, "hunter2hunter2");
    }
    world.history(2);
    world.test("env; echo \"sent $API_TOKEN\"; [ -n \"$API_TOKEN\" ] && [ $n = 0 ]");
    let script = r#""$GPUBISECT" start --good c0 --bad HEAD >&2; "$GPUBISECT" export >../home/export; "$GPUBISECT" report >../home/report; "$GPUBISECT" report --html ../home/site >&2; grep -rl hunter2 ../home || true"#;
    assert_eq!(world.sh(script), "");
    world.run("failures").exits(0).stdout_has("sent $");
}
