//! Every verb's help, and the shape of the daily verbs' JSON.

use hip_tests::{Run, assert_json_shape, assert_snapshot, cargo_hip, command};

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
    ] {
        let value = hip(&project, &format!("{verb} --json")).succeeded().json();
        let name: Vec<_> = verb.split(' ').take(2).collect();
        assert_json_shape(&name.join("-"), &[&value]);
    }
}
