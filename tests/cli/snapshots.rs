//! The text of every command: its exit status, its output and its messages together.

use crate::common::*;

const SUITE: &str = r#"name: solver
build: cp n built
variants: {fast: {flags: [-ffast-math]}}
tests:
  steady: {run: 'echo "rate: 12"', level: 0, metrics: {rate: {pattern: 'rate: (\d+)', better: higher}}}
  by_release: {run: '[ $GPUBISECT_ROCM != 6.4.3 ] || { echo "sum is wrong"; exit 1; }', tags: [sums]}
  by_commit: {run: '[ $(cat built) -lt 3 ] || { echo "product is wrong"; exit 1; }'}
  parked: {run: 'false', disabled: [gfx90a]}
"#;

/// What differs between two runs of one command, and what stands in for it.
const VARYING: [(&str, &str); 9] = [
    (r"/\S*snapshot\w+", "[ROOT]"),
    (r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:[\d.]+Z)?)?", "[DATE]"),
    (r"\b\d+\.\ds\b", "[SECONDS]"),
    (r#"time="[\d.]+""#, r#"time="[SECONDS]""#),
    (
        r"(?m)^( +(?:seconds|build_seconds|max_rss)) +\S+$",
        "$1 [NUMBER]",
    ),
    (r"\b[0-9a-f]{12}\b|\b[0-9a-f]{20}\b", "[KEY]"),
    (r"[\d.]+ [KM]?i?B\b", "[SIZE]"),
    (r"\d+ GiB free", "[SIZE] free"),
    (r"(?m)(\S) {2,}", "$1  "),
];

fn solver() -> World {
    let mut world = World::named("snapshot");
    world.installs("5.3.0 5.7.1 6.4.3");
    world.set("SLURMD_NODENAME", "node1");
    world.history(4);
    world.suite(SUITE);
    world
}

/// Runs each line in turn, and compares all that they print with the snapshot of this name.
fn assert_transcript(name: &str, world: &World, lines: &[&str]) {
    let mut transcript = String::new();
    for line in lines {
        let ran = world.run(line);
        transcript += &format!("$ gpubisect {line}\n--- exit {}\n", ran.code);
        for (stream, text) in [("stdout", ran.out), ("stderr", ran.err)] {
            if !text.is_empty() {
                transcript += &format!("--- {stream}\n{text}");
            }
        }
        transcript += "\n";
    }
    insta::with_settings!({filters => VARYING.to_vec(), omit_expression => true}, {
        insta::assert_snapshot!(name, transcript);
    });
}

#[test]
fn running_and_reading_results() {
    let lines = [
        "check",
        "rocm list",
        "run --rocm all -j1",
        "run --rocm 5.7 --variant fast --repeat 2 -j1 steady",
        "history by_release",
        "history steady --metric rate",
        "show 12",
        "diff 5.7 6.4",
        "failures",
        "report by_release",
        "report --format junit",
        "withdraw --rocm 6.4",
        "restore --rocm 6.4",
        "report --html ../site",
        "gc --builds 0",
    ];
    assert_transcript("results", &solver(), &lines);
}

#[test]
fn bisecting() {
    let lines = [
        "start --good 5.3 --bad 6.4 --deterministic by_release",
        "start --good c0 --bad c4 --rocm 5.3 --deterministic --max-builds 3 by_commit",
        "status",
        "resume",
        "report",
        "status --all",
        "start --good c0 --bad c4 --rocm 5.3 --manual",
        "mark good",
        "mark bad",
    ];
    assert_transcript("bisecting", &solver(), &lines);
}

#[test]
fn nights_imports_and_new_projects() {
    let world = solver();
    world.write(
        "../scratch/a.xml",
        "<testsuite><testcase name='t'><failure message='no'/></testcase></testsuite>",
    );
    world.write("../scratch/fresh/Makefile", "check:\n\ttrue\n");
    let lines = [
        "nightly --rocm 5.3 --variant none -j1",
        "nightly --rocm 5.3 --variant none -j1",
        "import ../scratch/a.xml --rocm 6.4 --arch gfx90a",
        "init ../scratch/fresh",
        "rocm exec 5.7 -- printenv GPUBISECT_ROCM",
    ];
    assert_transcript("nights", &world, &lines);
}

#[test]
fn mistakes() {
    let lines = [
        "start --good 5.2 --bad 6.4",
        "start --good 6.4 --bad 5.3",
        "start --good c0 --bad 6.4",
        "run stedy",
        "run --variant quick",
        "history steady",
        "show 1",
        "resume",
        "withdraw",
        "import missing.xml",
        "rocm remove 5.3",
        "--help",
    ];
    assert_transcript("mistakes", &solver(), &lines);
}
