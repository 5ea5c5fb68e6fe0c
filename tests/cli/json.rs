//! The fields of the JSON and their types, as `tests/fixtures/json` shows them to users.

use std::collections::BTreeMap;
use std::path::Path;

use crate::common::*;
use crate::format_2::{HALF_EXPLAINED, released_project};

/// The shapes that were seen so far, by the name of their snapshot. A shape is a JSON value in
/// which each string, number and boolean is replaced by the name of its type.
#[derive(Default)]
struct Shapes(BTreeMap<String, Value>);

impl Shapes {
    /// Runs a command, and adds what it prints to the snapshot of this name.
    fn record(&mut self, world: &World, snapshot: &str, line: &str) {
        let printed = world.run(&format!("--json {line}")).json();
        self.add(snapshot, &printed);
    }

    fn add(&mut self, snapshot: &str, value: &Value) {
        let mut shape = self.0.remove(snapshot).unwrap_or_default();
        self.widen(&mut shape, value);
        self.0.insert(snapshot.to_string(), shape);
    }

    /// Makes a shape cover one more value. One item stands for all those of a list.
    fn widen(&mut self, shape: &mut Value, value: &Value) {
        match value {
            Value::Null => {}
            Value::String(_) => *shape = "string".into(),
            Value::Number(_) => *shape = "number".into(),
            Value::Bool(_) => *shape = "boolean".into(),
            Value::Array(values) => {
                if shape.is_null() {
                    *shape = json!([null]);
                }
                for item in values {
                    match snapshot_of_item(item) {
                        Some(snapshot) => {
                            self.add(snapshot, item);
                            shape[0] = format!("{snapshot}.json").into();
                        }
                        None => self.widen(&mut shape[0], item),
                    }
                }
            }
            Value::Object(fields) => {
                for (name, field) in fields {
                    self.widen(&mut shape[name], field);
                }
            }
        }
    }
}

/// Items that several commands print have a snapshot of their own. This tells by its fields whether
/// an item is one of those, and gives the name of the snapshot.
fn snapshot_of_item(item: &Value) -> Option<&'static str> {
    let has = |field: &str| item.get(field).is_some();
    if has("last_good") {
        Some("finding")
    } else if has("candidate") && has("position") {
        Some("probe")
    } else if has("inferred_from") {
        Some("result")
    } else if has("change") && has("metric") {
        Some("change")
    } else {
        None
    }
}

/// The fields of a shape that were only ever seen empty, and so have no type.
fn untyped(shape: &Value, place: &str) -> Vec<String> {
    match shape {
        Value::Null => vec![place.to_string()],
        Value::Array(item) => untyped(&item[0], &format!("{place}[]")),
        Value::Object(fields) => fields
            .iter()
            .flat_map(|(name, field)| untyped(field, &format!("{place}.{name}")))
            .collect(),
        _ => Vec::new(),
    }
}

#[track_caller]
fn assert_is_as_committed(path: &str, text: &str) {
    let file = Path::new(TOP).join(path);
    if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
        write_file(&file, text);
    }
    assert_eq!(
        std::fs::read_to_string(file).unwrap(),
        text,
        "{path}: fields may be added, with UPDATE_SNAPSHOTS=1, and never removed"
    );
}

/// A line of an export in which every field has a value. `changes` are laid over it.
fn exported_result(number: u32, changes: Value) -> String {
    let time = format!("2026-01-{number:02}T00:00:00Z");
    let kernel = json!({
        "name": "k", "symbol": "_Z1k", "arch": "gfx90a", "helper": false, "code": "c",
        "vgprs": 8 * number, "sgprs": 8, "scratch": 0, "spills": 0, "lds": 0, "code_size": 64,
        "sgpr_spills": 0, "occupancy": 8,
    });
    let mut line = json!({
        "format": 1, "type": "result", "suite": "full", "seq": 1, "test": "full", "within": ["set"],
        "run": {"uid": time, "command": "run", "suite": "full", "started": time},
        "rocm": "6.0.0", "rocm_version": "6.0.0", "fingerprint": "f", "provenance": "AMD",
        "commit": format!("{number:040}"), "dirty": false, "arch": "gfx90a", "variant": "asan",
        "axes": {"block": "64"},
        "host": "node1", "device": "MI250X", "driver": "6.8", "firmware": "78", "launcher": "srun",
        "emulator": "rocjitsu", "environment": {"HSA_XNACK": "1"}, "libraries": ["libamdhip64.so"],
        "outcome": "pass", "time": time, "seconds": 1.0, "build_seconds": 1.0, "max_rss": 1,
        "measures": {}, "kernels": [kernel], "log": "a log", "difference": "at line 1",
        "ticket": {"issue": "https://example.org/1"},
    });
    for (name, value) in changes.as_object().unwrap() {
        line[name] = value.clone();
    }
    format!("{line}\n")
}

/// Records the queries of results that have every field.
fn record_queries(shapes: &mut Shapes) {
    let world = World::new();
    let fault = json!({"outcome": "crash", "kind": "gpu-fault", "signature": "a fault"});
    let mut crossed = fault.clone();
    crossed["runtime"] = "6.1.0".into();
    let mut newer = fault.clone();
    newer["rocm"] = "6.1.0".into();
    newer["rocm_version"] = "6.1.0".into();
    let elsewhere = json!({"host": "node2"});
    let changes = [
        elsewhere.clone(),
        elsewhere.clone(),
        elsewhere,
        fault.clone(),
        fault.clone(),
        fault,
        newer,
        crossed,
        json!({"test": "set", "within": [], "arch": "gfx942"}),
    ];
    let lines: String = (1..)
        .zip(changes)
        .map(|(number, changes)| exported_result(number, changes))
        .collect();
    world.write("full.jsonl", &lines);
    shapes.record(&world, "import", "import full.jsonl");
    shapes.record(&world, "history", "history full");
    shapes.record(&world, "show", "show 8");
    shapes.record(&world, "diff", "diff run:1 run:2");
    shapes.record(&world, "diff", "diff run:1 run:4 full");
    shapes.record(&world, "failures", "failures");
    shapes.record(&world, "failures-current", "failures --current");
    shapes.record(&world, "support", "report --support");

    let mut after_upgrade = json!({"test": "upgraded", "commit": "0".repeat(40)});
    let mut lines = exported_result(20, after_upgrade.clone());
    after_upgrade["driver"] = "6.10".into();
    after_upgrade["outcome"] = "fail".into();
    lines.extend([21, 22].map(|number| exported_result(number, after_upgrade.clone())));
    world.write("upgraded.jsonl", &lines);
    world.run("import upgraded.jsonl").exits(0);
    shapes.record(&world, "history", "history upgraded");
}

/// Records a run against a baseline, with a known issue.
fn record_gate(shapes: &mut Shapes) {
    let world = World::new();
    world.history(1);
    world.suite(
        "signatures: [{pattern: down, kind: machine}]
known_issues: [{signature: lost, issue: x}, {signature: y, issue: y, until: 2020-01-01}]
tests:
  old: {run: 'false'}
  known: {run: '[ $(cat n) = 0 ] || { echo lost; false; }'}
  unjudged: {run: '[ $(cat n) = 1 ] || echo down; false'}",
    );
    shapes.record(&world, "nightly", "nightly known --commit c0");
    shapes.record(&world, "nightly", "nightly known");
    shapes.record(&world, "run", "run --baseline c0");
    shapes.record(&world, "failures-current", "failures --current");
    shapes.record(&world, "support", "report --support");
    world.suite("tests: {t: {run: '[ $(cat n) = 0 ]'}}");
    shapes.record(&world, "run", "run --baseline c0");
}

/// Records the bisections of every shape that a release stored.
fn record_bisections(shapes: &mut Shapes) {
    let world = released_project();
    // Only a real compiler gives these fields of a pass their values.
    let pass = r#""step":"pass","source":"k.hip:1","fails_in":"a pass","part":"optimiser","phase":"link",
        "found_under":"bad","suspects":["a commit"]"#;
    let fill = r#"UPDATE bisections SET json = replace(replace(json, '"step":"pass"', ?1), '"subjects":[]', '"subjects":["s"]')
        WHERE json LIKE '%"step":"pass"%'"#;
    assert!(world.database().execute(fill, [pass]).unwrap() > 0);
    let kernel = json!({"kernel": "k", "launches": 1, "seconds": 1, "scratch": 0, "lds": 0, "vgprs": 8, "spills": 0});
    let mut aside = json!({
        "verdict": "no-change", "culprits": [], "builds": 0, "notes": [],
        "mishap": "slower", "before": [kernel], "after": [kernel], "slowdown": 1.5,
    });
    for step in ["launch", "setting"] {
        aside["step"] = step.into();
        let append = r#"UPDATE bisections SET json = json_insert(json, '$.findings[0].why[#]', json(?1))
            WHERE json LIKE '%"step":"pass"%'"#;
        world
            .database()
            .execute(append, [aside.to_string()])
            .unwrap();
    }
    for number in 1..=world.count("SELECT count(*) FROM bisections") {
        shapes.record(&world, "status", &format!("status {number}"));
    }
    shapes.record(&world, "status", &format!("resume {HALF_EXPLAINED}"));
    shapes.record(&world, "history", "history late");
    shapes.record(&world, "failures-current", "failures --current");
}

/// Records the fields `package` and `pins`. Only a hunt with real uv fills them, so they are
/// written into a stored stage.
fn record_packages(shapes: &mut Shapes) {
    let world = released_project();
    let version = r#""step":"version","package":"p","pins":{"before":{"p":"1"},"after":{"p":"2"}}"#;
    let fill = r#"UPDATE bisections SET json = replace(json, '"step":"unit"', ?1)"#;
    world.database().execute(fill, [version]).unwrap();
    for number in 1..=world.count("SELECT count(*) FROM bisections") {
        shapes.record(&world, "status", &format!("status {number}"));
    }
}

/// Records the commands that run tests.
fn record_runs(shapes: &mut Shapes) {
    let mut world = World::new();
    world.installs("5.3.0 5.7.1");
    world.write(
        "../rocm/rocm-5.7.1/share/therock/therock_manifest.json",
        "{}",
    );
    world.history(1);
    world.suite(
        "tests:
          t: {run: 'echo wrong; [ $GPUBISECT_ROCM = 5.3.0 ]', tags: [a], level: 1, needs: host}
          broken: {run: 'false'}
          flaky: {run: 'mkdir \"$SCRATCH/once\"'}
          u: {run: 'true', rocm: '>=5', disabled: [odd], unsupported: [gfx900], expect_fail: [gfx906]}",
    );
    shapes.record(&world, "check", "check");
    shapes.record(&world, "run", "run --repeat 2");
    shapes.record(&world, "history", "history flaky");
    shapes.record(&world, "nightly", "nightly --rocm 5.3");
    shapes.record(&world, "nightly", "nightly");
    shapes.record(&world, "status", "start --good 5.3 --bad 5.7 t");
    shapes.record(&world, "status", "start --good 5.3 --bad 5.7");
    shapes.record(&world, "nightly", "nightly u --arch gfx900");
    world.suite("tests: {t: {run: '[ $GPUBISECT_ARCH = gfx90a ] || exit 127', needs: host}}");
    shapes.record(&world, "nightly", "nightly --arch gfx90a,gfx942");
    shapes.record(&world, "failures-current", "failures --current");
    shapes.record(&world, "rocm", "rocm list");
    shapes.record(&world, "gc", "gc");
}

/// Records what is said of a declared axis, and of a failure with two causes.
fn record_axes(shapes: &mut Shapes) {
    let world = World::new();
    world.sh(
        "git init -q; for file in a b c; do touch $file; git add .; git commit -qm $file; done",
    );
    world.suite(
        "axes: {block: {values: [64, 128]}}
tests:
  t: {run: '[ $GPUBISECT_AXIS_BLOCK = 64 ]'}
  twice: {run: '[ ! -e b ] && [ ! -e c ]'}",
    );
    shapes.record(&world, "status", "start --good block=64 --bad block=128 t");
    shapes.record(&world, "status", "start --good HEAD~2 --bad HEAD twice");
    shapes.record(&world, "history", "history t");
    shapes.record(&world, "failures-current", "failures --current");
}

#[test]
fn the_json_is_as_committed_and_every_field_has_a_type() {
    let mut shapes = Shapes::default();
    record_queries(&mut shapes);
    record_bisections(&mut shapes);
    record_packages(&mut shapes);
    record_runs(&mut shapes);
    record_axes(&mut shapes);
    record_gate(&mut shapes);
    let mut without_type = Vec::new();
    for (name, shape) in &shapes.0 {
        let path = format!("tests/fixtures/json/{name}.json");
        assert_is_as_committed(&path, &format!("{shape:#}\n"));
        without_type.extend(untyped(shape, name));
    }
    // `show` prints a stored result, and only `history` infers others.
    without_type.retain(|field| field != "show.inferred_from");
    assert!(
        without_type.is_empty(),
        "record a command that gives these fields a value: {without_type:#?}"
    );
}

#[test]
fn the_suites_schema_is_as_committed() {
    let printed = World::new().run("schema").exits(0).out;
    assert_is_as_committed("docs/suite.schema.json", &printed);
}
