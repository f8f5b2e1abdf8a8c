//! The command line and the shape of the JSON output are a contract, kept in `tests/snapshots`.
//!
//! After a deliberate change, run the test with `UPDATE_EXPECT=1` and read the diff.

use std::collections::BTreeSet;

use expect_test::expect_file;
use serde_json::Value;

use crate::repository;

/// Compares `text` with the snapshot of this name.
#[track_caller]
pub fn assert_snapshot(name: &str, text: &str) {
    expect_file![repository().join(format!("tests/snapshots/{name}.txt"))].assert_eq(text);
}

/// Compares the fields that any of `documents` has with the snapshot of this name.
#[track_caller]
pub fn assert_json_shape(name: &str, documents: &[&Value]) {
    let mut lines = BTreeSet::new();
    for document in documents {
        assert_eq!(document["schema"], 1, "{name}");
        lines.extend(json_shape(document));
    }
    assert_snapshot(&format!("json/{name}"), &String::from_iter(lines));
}

/// A line for each path to a value, with its type.
pub fn json_shape(document: &Value) -> BTreeSet<String> {
    let mut lines = BTreeSet::new();
    let mut pending = vec![(String::new(), document)];
    while let Some((path, value)) = pending.pop() {
        let kind = match value {
            Value::Object(fields) => {
                let below = fields.iter();
                pending.extend(below.map(|(key, field)| (format!("{path}.{key}"), field)));
                continue;
            }
            Value::Array(items) => {
                pending.extend(items.iter().map(|item| (format!("{path}[]"), item)));
                "array"
            }
            Value::Null => "null",
            Value::Bool(_) => "boolean",
            Value::Number(_) => "number",
            Value::String(_) => "string",
        };
        lines.insert(format!("{path}: {kind}\n"));
    }
    lines
}
