//! Every verb's help, and the shape of the daily verbs' JSON.

use hip_tests::{Run, assert_json_shape, assert_snapshot, cargo_hip, command};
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

/// Whether these verbs have a value can depend on the machine.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        _ => {}
    }
}

#[test]
fn help() {
    assert_snapshot("help", &help_pages(&[]));
}

#[test]
fn json() {
    let mut project = project_with_groups();
    project
        .env("ROCM_TARGET_LST", "gpus")
        .write("gpus", "gfx90a\n");
    project.manifest("metadata.hip.arch-sets.name = 'gfx90a'");
    for verb in [
        "arch",
        "arch native",
        "arch list",
        "arch add gfx90a",
        "doctor",
        "compile-commands",
        "explain",
        "env",
    ] {
        let mut value = hip(&project, &format!("{verb} --json")).succeeded().json();
        drop_nulls(&mut value);
        let name: Vec<_> = verb.split(' ').take(2).collect();
        assert_json_shape(&name.join("-"), &[&value]);
    }
}
