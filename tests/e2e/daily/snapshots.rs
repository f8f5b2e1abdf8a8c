//! The command line and the shape of the JSON output are a contract, kept in `snapshots/`.
//!
//! After a deliberate change: `UPDATE_EXPECT=1 cargo test -p hip-tests snapshots`, and read the diff.

use std::collections::BTreeSet;

use expect_test::expect_file;
use hip_tests::{Run, cargo_hip, command};
use serde_json::Value;

use super::explain::project_with_groups;
use super::hip;

/// The help of a verb, and of all verbs below it.
fn help_pages(verb: &[&str]) -> String {
    let help = command(cargo_hip()).args(verb).arg("--help").run().stdout;
    assert!(
        verb.len() > 1 || help.contains("Example"),
        "`{verb:?}` has no examples"
    );
    let listing = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let listing = listing.take_while(|line| !line.is_empty());
    let children = listing
        .filter_map(|line| line.split_whitespace().next())
        .filter(|name| *name != "help");
    let pages: String = children
        .map(|name| help_pages(&[verb, &[name]].concat()))
        .collect();
    format!(
        "$ {} --help\n{help}\n{pages}",
        [&["cargo hip"], verb].concat().join(" ")
    )
}

/// Each path to a value, with its type. `null` is left out: whether a value is absent depends on the machine.
fn shape(value: &Value, path: &str, lines: &mut BTreeSet<String>) {
    let kind = match value {
        Value::Array(items) => {
            return items
                .iter()
                .for_each(|item| shape(item, &format!("{path}[]"), lines));
        }
        Value::Object(fields) => {
            return fields
                .iter()
                .for_each(|(key, field)| shape(field, &format!("{path}.{key}"), lines));
        }
        Value::Null => return,
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
    };
    lines.insert(format!("{path}: {kind}\n"));
}

#[test]
fn help() {
    expect_file!["snapshots/help.txt"].assert_eq(&help_pages(&[]));
}

#[test]
fn json() {
    let mut project = project_with_groups();
    project
        .env("ROCM_TARGET_LST", "gpus")
        .write("gpus", "gfx90a\n");
    project.manifest("metadata.hip.arch-sets.name = 'gfx90a'");
    let mut text = String::new();
    for verb in [
        "arch",
        "arch native",
        "arch list",
        "arch add gfx90a",
        "doctor",
        "compile-commands",
        "explain",
    ] {
        let value = hip(&project, &format!("{verb} --json")).succeeded().json();
        assert_eq!(value["schema"], 1, "{verb}");
        let mut lines = BTreeSet::new();
        shape(&value, "", &mut lines);
        text += &format!("$ cargo hip {verb} --json\n{}\n", String::from_iter(lines));
    }
    expect_file!["snapshots/json.txt"].assert_eq(&text);
}
