//! Failures that mislead a plain bisection. None of them may get an innocent commit blamed.

use crate::common::*;

/// Hunts a script over commits 0 to 40, and gives the finding with commits as their numbers.
#[track_caller]
fn hunt(flags: &str, script: &str) -> Value {
    let world = World::new();
    let ids = world.history(40);
    world.test(script);
    let ends = if flags.contains("--find-fix") {
        "--bad c0 --good HEAD"
    } else {
        "--good c0 --bad HEAD"
    };
    let ran = world.run(&format!("start --json {ends} t {flags}"));
    let text = ids
        .iter()
        .enumerate()
        .fold(finding(&ran.json()).to_string(), |text, (n, id)| {
            text.replace(&format!("\"{id}\""), &n.to_string())
        });
    let found: Value = serde_json::from_str(&text).unwrap();
    ran.exits(i32::from(
        found["verdict"] != "culprit" && found["verdict"] != "range",
    ));
    found
}

#[track_caller]
fn verdict(flags: &str, script: &str) -> String {
    row(&hunt(flags, script), "verdict suspects")
}

#[test]
fn a_test_that_never_fails_always_fails_or_flakes_throughout_blames_nobody() {
    assert_eq!(verdict("", "true"), "not-reproduced []");
    assert_eq!(verdict("", "false"), "no-change []");
    assert_eq!(
        verdict("", "[ $((run % 3)) != $((n % 3)) ]"),
        "no-change []"
    );
}

#[test]
fn ends_that_build_alike_get_no_advice_about_runs() {
    let note_where_build_is = |command: &str| {
        let world = World::new();
        world.history(2);
        world.suite(&format!(
            "tests: {{t: {{build: '{command}', needs: build}}}}"
        ));
        let report = world.json(1, "start --good c0 --bad HEAD t");
        rows(&report["findings"], "notes").remove(0)
    };
    assert!(note_where_build_is("true").ends_with("and the test runs nothing\"]"));
    assert!(note_where_build_is("false").contains("neither end builds"));
}

#[test]
fn a_flaky_failure_is_found_with_its_counts() {
    let found = hunt("", "[ $n -lt 27 ] || [ $((run % 4)) != 0 ]");
    assert_eq!([&found["last_good"], &found["first_bad"]], [26, 27]);
    assert!(found["confidence"].as_f64() >= Some(0.99));
    assert!(
        items(&found["probes"])
            .iter()
            .any(|row| row["candidate"] == 26
                && row["failures"] == 0
                && row["runs"].as_u64() > Some(8))
    );
}

#[test]
fn an_abort_is_a_failure_and_exit_125_is_not() {
    assert_eq!(
        verdict("", "[ $n -lt 13 ] || kill -ABRT $$"),
        "culprit [13]"
    );
    assert_eq!(
        verdict(
            "",
            "[ $n -gt 15 ] && [ $n -lt 25 ] && exit 125; [ $n -lt 31 ]"
        ),
        "culprit [31]"
    );
}

#[test]
fn an_unrelated_failure_in_the_range_is_not_blamed() {
    let real = "[ $n -lt 30 ] || { echo sum is wrong; exit 1; }";
    let stretch = "[ $n -ge 14 ] && [ $n -le 24 ]";
    assert_eq!(
        verdict("", &format!("{stretch} && kill -SEGV $$; {real}")),
        "culprit [30]"
    );
    assert_eq!(
        verdict(
            "",
            &format!("{stretch} && {{ echo no input file; exit 1; }}; {real}")
        ),
        "culprit [30]"
    );
    assert_eq!(
        verdict(
            "--match '^sum'",
            &format!("{stretch} && {{ echo no input; exit 1; }}; {real}")
        ),
        "culprit [30]"
    );
}

#[test]
fn one_failure_that_turns_into_another_is_reported_as_two_steps() {
    let found = hunt(
        "",
        "[ $n -ge 30 ] && { echo sum is wrong; exit 1; }; [ $n -lt 14 ] || { echo no input; exit 1; }",
    );
    assert_eq!(
        [&found["first_bad"], &found["later_step"]["suspects"][0]],
        [14, 30]
    );
}

#[test]
fn a_culprit_hidden_among_untestable_commits_gives_every_suspect() {
    assert_eq!(
        verdict(
            "",
            "[ $n -ge 18 ] && [ $n -le 22 ] && exit 125; [ $n -lt 20 ]"
        ),
        "range [18,19,20,21,22,23]"
    );
}

#[test]
fn a_break_a_fix_and_a_second_break_give_a_commit_that_really_broke_it() {
    let found = verdict("", "[ $n -lt 8 ] || { [ $n -ge 22 ] && [ $n -lt 33 ]; }");
    assert!(found == "culprit [8]" || found == "culprit [33]", "{found}");
}

#[test]
fn a_bug_that_faults_and_crashes_by_turns_is_one_bug() {
    assert_eq!(
        verdict(
            "",
            "[ $n -lt 9 ] && exit; [ $(((run + n) % 2)) = 0 ] && kill -SEGV $$; exit 1"
        ),
        "culprit [9]"
    );
}

#[test]
fn a_machine_that_falls_ill_during_the_search_blames_nobody() {
    let found = hunt(
        "--tries 10",
        "echo >>\"$SCRATCH/all\"; [ $n -lt 40 ] && [ $(wc -l <\"$SCRATCH/all\") -le 3 ]",
    );
    assert!(
        found["verdict"] == "no-change" || found["verdict"] == "inconclusive",
        "{found:#}"
    );
}

#[test]
fn a_flaky_fix_is_found() {
    assert_eq!(
        row(
            &hunt("--find-fix", "[ $n -ge 11 ] || [ $((run % 2)) = 1 ]"),
            "last_bad first_good"
        ),
        "10 11"
    );
}

#[test]
fn trusting_single_runs_takes_one_each() {
    let found = hunt("--deterministic", "[ $n -lt 5 ]");
    assert_eq!(found["first_bad"], 5);
    // The culprit, its parent and the commit that rewrote its line run once more, in clean builds.
    let runs = items(&found["probes"])
        .iter()
        .map(|row| row["runs"].as_u64().unwrap());
    assert_eq!(runs.filter(|&runs| runs > 1).collect::<Vec<_>>(), [2, 2, 2]);
}
