//! The JSON that scripts depend on. Fields are only ever added.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::model::{Attempt, Bisection, Test};

pub const FORMAT: u32 = 1;

/// An object with the format's number in it.
pub fn document(mut fields: Value) -> String {
    fields["format"] = FORMAT.into();
    format!("{fields}\n")
}

pub fn result(attempt: &Attempt) -> Value {
    let context = &attempt.context;
    let metrics: BTreeMap<&str, f64> =
        attempt.metrics(None).into_iter().map(|(name, measure)| (name, measure.value)).collect();
    json!({
        "id": attempt.id,
        "suite": attempt.run.suite,
        "test": attempt.test,
        "rocm": context.rocm,
        "runtime": context.runtime,
        "commit": context.commit,
        "dirty": context.dirty,
        "arch": context.arch,
        "variant": context.variant,
        "outcome": attempt.outcome,
        "kind": attempt.kind(),
        "signature": attempt.signature(),
        "seconds": attempt.seconds,
        "time": format!("{:.3}", attempt.time),
        "metrics": metrics,
        "fingerprint": context.fingerprint,
        "host": context.host,
        "device": context.device,
        "driver": context.driver,
        "firmware": context.firmware,
        "launcher": context.launcher,
        "environment": context.environment,
        "libraries": context.libraries,
        "withdrawn": attempt.is_withdrawn(),
        "inferred_from": attempt.inferred_from,
    })
}

/// The text in front of the items of `results`, which are streamed.
pub const BEFORE_RESULTS: &str = "{\"results\":[";

/// The text after them, with the object's other fields.
pub fn after_results(fields: Value) -> String {
    document(fields).replacen('{', "],", 1)
}

pub fn bisection(bisection: &Bisection) -> Value {
    let current = bisection.current.as_ref();
    json!({
        "bisection": bisection.id,
        "suite": bisection.suite,
        "state": bisection.state,
        "started": bisection.started,
        "builds": bisection.builds,
        "runs": bisection.runs,
        "candidates_left": bisection.candidates_left,
        "seconds_left": bisection.seconds_left,
        "current": current.map(|(name, _)| name),
        "checkout": current.map(|(_, folder)| folder),
        "marks": bisection.marks,
        "findings": bisection.findings,
        "notes": bisection.notes,
    })
}

pub fn test(test: &Test) -> Value {
    json!({
        "name": test.name,
        "tags": test.tags,
        "levels": test.levels,
        "disabled": test.disabled,
        "unsupported": test.unsupported,
        "expect_fail": test.expect_fail,
        "needs": test.recipe.needs,
        "rocm": test.rocm,
    })
}
