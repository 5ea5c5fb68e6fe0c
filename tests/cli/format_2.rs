//! What the release with database format 2 stored still opens, merges and resumes.
//!
//! `tests/fixtures/format-2` was written by that release and is never rewritten. `status.jsonl` is what
//! it printed for `--json status N` of each bisection, in order.

use rusqlite::Connection;
use rusqlite::types::Value as Cell;

use crate::common::*;
use crate::compatibility;

/// The bisection that `--max-builds` stopped half way.
const HALF_DONE: usize = 19;
/// The bisection whose `why` was stopped half way.
pub const HALF_EXPLAINED: usize = 13;
/// The bisection that waits for a person's second mark.
const MANUAL: usize = 14;

fn fixture(name: &str) -> String {
    format!("{TOP}/tests/fixtures/format-2/{name}")
}

fn copy_database(world: &World) {
    compatibility::copy_database(world, &fixture("results.db"));
}

/// The released database, with the project and the installs that it is about.
pub fn released_project() -> World {
    let mut world = World::new();
    world.sh(&format!("sh '{}'", fixture("project.sh")));
    world.set("GPUBISECT_ROCM_PATH", &world.path("rocm"));
    copy_database(&world);
    let moved = "UPDATE bisections SET json = replace(json, '/tmp/format-2', ?)";
    let root = world.root.to_str().unwrap();
    world.database().execute(moved, [root]).unwrap();
    world
}

fn json_lines(text: &str) -> Vec<Value> {
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

fn fixture_lines(name: &str) -> Vec<Value> {
    json_lines(&std::fs::read_to_string(fixture(name)).unwrap())
}

/// Checks that `now` has every field of `released`, with the same value. It may have more fields.
#[track_caller]
fn assert_keeps(now: &Value, released: &Value, place: &str) {
    match released {
        Value::Object(fields) => {
            for (name, value) in fields {
                let place = format!("{place}.{name}");
                let kept = now.get(name).unwrap_or_else(|| panic!("{place} is gone"));
                assert_keeps(kept, value, &place);
            }
        }
        Value::Array(values) => {
            assert_eq!(items(now).len(), values.len(), "the length of {place}");
            for (index, value) in values.iter().enumerate() {
                assert_keeps(&now[index], value, &format!("{place}[{index}]"));
            }
        }
        Value::Number(number) if number.is_f64() => {
            let [now, released] = [now, released].map(|value| value.as_f64().map(Cell::Real));
            assert_eq!(now.map(rounded), released.map(rounded), "{place}");
        }
        _ => assert_eq!(now, released, "{place}"),
    }
}

/// A fraction's last digit may change when it is read from JSON.
fn rounded(cell: Cell) -> Cell {
    match cell {
        Cell::Real(number) => Cell::Text(format!("{number:.9}")),
        other => other,
    }
}

/// The rows of a view, sorted.
fn rows_of(database: &Connection, view: &str, columns: &[String]) -> Vec<Vec<Cell>> {
    let list = columns.join(", ");
    let select = format!("SELECT {list} FROM {view} ORDER BY {list}");
    let mut statement = database.prepare(&select).unwrap();
    let read = |row: &rusqlite::Row| {
        (0..columns.len())
            .map(|index| row.get(index).map(rounded))
            .collect()
    };
    let rows = statement.query_map([], read).unwrap();
    rows.map(Result::unwrap).collect()
}

/// Checks that every view has the rows that it had in the released database.
#[track_caller]
fn assert_views_are_kept(world: &World) {
    let unmigrated = World::new();
    copy_database(&unmigrated);
    let released = unmigrated.database();
    // That release listed the runs of `--isolate` as results of the install that built them. The
    // views no longer do, so those runs are removed from what is expected.
    let crossed = "DELETE FROM attempts WHERE context_id IN (
        SELECT id FROM contexts WHERE json ->> 'runtime' IS NOT NULL)";
    assert!(released.execute(crossed, []).unwrap() > 0);
    for view in [
        "results",
        "result_metrics",
        "result_kernels",
        "findings",
        "causes",
    ] {
        let statement = released.prepare(&format!("SELECT * FROM {view}")).unwrap();
        let columns: Vec<String> = statement
            .column_names()
            .map(|name| format!("\"{name}\""))
            .collect();
        let expected = rows_of(&released, view, &columns);
        assert!(!expected.is_empty(), "the fixture has no {view}");
        assert_eq!(rows_of(&world.database(), view, &columns), expected);
    }
}

#[test]
fn every_released_bisection_and_view_reads_as_it_did() {
    let world = World::new();
    copy_database(&world);
    for released in fixture_lines("status.jsonl") {
        let line = format!("--json status {}", released["bisection"]);
        assert_keeps(&world.run(&line).json(), &released, &line);
    }
    assert_views_are_kept(&world);
    world.run("report --html site").exits(0);
}

#[test]
fn a_released_export_merges_into_its_database_without_adding_to_it() {
    let world = World::new();
    copy_database(&world);
    world
        .run(&format!("import '{}'", fixture("export.jsonl")))
        .exits(0)
        .stdout_has("added 0 results");
    assert_views_are_kept(&world);
}

#[test]
fn a_released_export_imports_whole_and_exports_again() {
    let world = World::new();
    world
        .run(&format!("import '{}'", fixture("export.jsonl")))
        .exits(0);
    assert_views_are_kept(&world);
    let exported = json_lines(&world.run("export").exits(0).out);
    let released = fixture_lines("export.jsonl");
    assert_eq!(exported.len(), released.len());
    for (index, (now, before)) in exported.iter().zip(&released).enumerate() {
        if before["type"] != "bisection" {
            let mut before = before.clone();
            before["format"] = now["format"].clone();
            assert_keeps(now, &before, &format!("line {}", index + 1));
        }
    }
}

#[test]
fn a_file_that_a_release_imported_is_known_again() {
    let world = World::new();
    copy_database(&world);
    world.write(
        "a.xml",
        r#"<testsuite><testcase name="imported" time="2"><failure message="lost"/></testcase></testsuite>"#,
    );
    world.suite("name: s\ntests: {t: {run: 'true'}}");
    world
        .run("import a.xml --rocm 6.4.3 --arch gfx942")
        .exits(0)
        .stdout_has("added 0 results");
}

#[test]
fn a_half_done_bisection_resumes() {
    let world = released_project();
    let resumed = world.json(0, &format!("resume {HALF_DONE}"));
    assert_eq!(
        finding(&resumed)["first_bad"],
        world.sh("git rev-parse c11")
    );
}

#[test]
fn a_half_done_why_resumes() {
    let world = released_project();
    let resumed = world.json(0, &format!("resume {HALF_EXPLAINED}"));
    let first = &finding(&resumed)["why"][0];
    assert_eq!(first["step"], "component");
    assert_eq!(first["culprits"], json!(["runtime"]));
}

#[test]
fn a_manual_bisection_keeps_its_mark_and_goes_on() {
    let world = released_project();
    let mut status = world.json(0, &format!("resume {MANUAL}"));
    assert_eq!(rows(&status["marks"], "mark"), ["bad"]);
    while let Some(commit) = status["current"].as_str() {
        let number: usize = world.sh(&format!("git show {commit}:n")).parse().unwrap();
        let mark = if number < 3 { "good" } else { "bad" };
        status = world.json(0, &format!("mark {mark} --bisection {MANUAL}"));
    }
    assert_eq!(finding(&status)["first_bad"], world.sh("git rev-parse c3"));
}

#[test]
fn a_released_suite_with_every_key_still_reads() {
    let line = format!("check --suite '{}'", fixture("gpubisect.yaml"));
    let checked = World::new().json(0, &line);
    assert_eq!(
        rows(&checked["tests"], "name levels disabled"),
        [
            "Unit_ballot [2] []",
            r#"ballot [0,1] ["gfx1030"]"#,
            "test_react [2] []"
        ]
    );
    assert_eq!(checked["warnings"], json!([]));
}

#[test]
fn each_released_export_merges_into_the_database_of_the_other() {
    let merged = |database: &str, export: &str| {
        let world = World::new();
        compatibility::copy_database(&world, database);
        world.run(&format!("import '{export}'")).exits(0);
        let lines = json_lines(&world.run("export").exits(0).out);
        rows(
            &json!(lines),
            "type uid run seq test outcome signature withdrawn",
        )
    };
    let into_newer = merged(
        &fixture("results.db"),
        &compatibility::fixture("export.jsonl"),
    );
    let into_older = merged(
        &compatibility::fixture("results.db"),
        &fixture("export.jsonl"),
    );
    assert_eq!(into_newer, into_older);
    assert_eq!(into_newer.len(), 15 + fixture_lines("export.jsonl").len());
}

#[test]
fn a_half_done_bisection_resumes_from_a_released_export() {
    let world = released_project();
    let export = std::fs::read_to_string(fixture("export.jsonl")).unwrap();
    world.write(
        "../export",
        &export.replace("/tmp/format-2", world.root.to_str().unwrap()),
    );
    world.run("import ../export --db ../other.db").exits(0);
    let resumed = world.json(0, &format!("resume {HALF_DONE} --db ../other.db"));
    assert_eq!(
        finding(&resumed)["first_bad"],
        world.sh("git rev-parse c11")
    );
}

#[test]
fn a_night_is_compared_with_the_one_that_a_release_stored() {
    let world = released_project();
    // The released database has one test's results withdrawn. Unless they are restored, that test
    // counts as new tonight.
    world.run("restore --since 2000-01-01").exits(0);
    assert_eq!(world.json(0, "nightly --rocm 5.7")["changes"], json!([]));
    world.commit(10);
    let news = world.json(0, "nightly --rocm 5.7");
    assert_eq!(rows(&news["changes"], "change test"), ["fixed late"]);
}
