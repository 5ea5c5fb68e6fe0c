//! The JSON Schema of a suite file, generated from the types that read one.

use schemars::Schema;

use super::raw::RawSuite;

pub fn schema() -> Schema {
    let mut schema = schemars::schema_for!(RawSuite);
    schema.insert("title".into(), "gpubisect suite".into());
    schema.insert(
        "description".into(),
        "Tests, and how to build them. docs/suites.md explains each key.".into(),
    );
    schema.insert(
        "patternProperties".into(),
        serde_json::json!({r"^(definitions$|x-|\.)": true}),
    );
    schema
}
