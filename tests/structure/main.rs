//! Holds the product's crates to having no import cycle, between files or between folders.

mod imports;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use imports::Module;

/// The cycles of a crate, each as `a -> b -> a`. `read` returns a module's source.
///
/// Within a folder, each subfolder counts as one node, and so does the folder's own `mod.rs`.
/// Any cycle between files shows as such a cycle in the innermost folder that holds them all.
fn cycles(read: &dyn Fn(&Module) -> String) -> BTreeSet<String> {
    let mut edges: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for (from, named) in imports::graph(read) {
        for to in named {
            let shared = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
            let node = |module: &Module| match module.get(..=shared) {
                Some(child) => child.join("::"),
                None => [&module[..], &["self".to_owned()]].concat().join("::"),
            };
            edges.entry(node(&from)).or_default().insert(node(&to));
        }
    }
    edges
        .keys()
        .filter_map(|start| shortest_cycle(&edges, start))
        .collect()
}

/// Follows only nodes that sort after `start`, so that a cycle is found from one of its nodes.
fn shortest_cycle(edges: &BTreeMap<String, BTreeSet<String>>, start: &str) -> Option<String> {
    let mut seen = BTreeSet::new();
    let mut walks = std::collections::VecDeque::from([(start, start.to_owned())]);
    while let Some((node, walk)) = walks.pop_front() {
        for next in edges.get(node).into_iter().flatten() {
            let walk = format!("{walk} -> {next}");
            if next == start {
                return Some(walk);
            }
            if next.as_str() > start && seen.insert(next) {
                walks.push_back((next, walk));
            }
        }
    }
    None
}

fn assert_no_cycles(package: &str) {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../{package}/src"));
    let read = |module: &Module| {
        let name = if module.is_empty() {
            "lib".to_owned()
        } else {
            module.join("/")
        };
        fs::read_to_string(source.join(format!("{name}.rs")))
            .or_else(|_| fs::read_to_string(source.join(format!("{name}/mod.rs"))))
            .unwrap_or_else(|error| panic!("module {name} of {package}: {error}"))
    };
    let cycles = cycles(&read);
    assert!(
        cycles.is_empty(),
        "{package} has import cycles: {cycles:#?}"
    );
}

#[test]
fn hip_build_has_no_import_cycle() {
    assert_no_cycles("hip-build");
}

#[test]
fn hip_toolchain_has_no_import_cycle() {
    assert_no_cycles("hip-toolchain");
}

#[test]
fn cargo_hip_has_no_import_cycle() {
    assert_no_cycles("cargo-hip");
}

/// The cycles of a crate whose modules are given by path. Those left out are empty.
fn cycles_in(files: &[(&str, &str)]) -> Vec<String> {
    let read = |module: &Module| {
        let file = files.iter().find(|(name, _)| *name == module.join("::"));
        file.map_or("", |(_, source)| source).to_owned()
    };
    cycles(&read).into_iter().collect()
}

#[test]
fn a_cycle_is_found_however_its_paths_are_written() {
    for a in [
        "use crate::b::B;",
        "use super::{c, b::{self, B}};",
        "use crate::b::*;",
        "fn f() { vec![super::b::g::<u8>()]; }",
        "mod inner { use super::super::b; }",
        "#[cfg(test)] mod tests {} use crate::b;",
    ] {
        let files = [
            ("", "mod a; pub mod b; mod c;"),
            ("a", a),
            ("b", "use crate::a::A;"),
        ];
        assert_eq!(cycles_in(&files), ["a -> b -> a"], "{a}");
    }
}

#[test]
fn folders_can_form_a_cycle_where_their_files_do_not() {
    let files = [
        ("", "mod a; mod b;"),
        ("a", "mod one; mod two;"),
        ("a::one", "use crate::b::B;"),
        ("b", "use crate::a::two::Two;"),
    ];
    assert_eq!(cycles_in(&files), ["a -> b -> a"]);
}

#[test]
fn a_module_and_its_child_can_form_a_cycle() {
    let files = [
        ("", "mod a;"),
        ("a", "mod child; fn f() { child::g() }"),
        ("a::child", "use super::A;"),
    ];
    assert_eq!(cycles_in(&files), ["a::child -> a::self -> a::child"]);
}

#[test]
fn comments_strings_tests_and_visibility_are_no_imports() {
    let a = r#"
        /// See [`crate::b`].
        pub(crate) const TEXT: &str = "crate::b";
        #[cfg(test)]
        mod tests { use crate::b; }
    "#;
    let files = [
        ("", "mod a; mod b; pub use b::B;"),
        ("a", a),
        ("b", "use crate::a;"),
    ];
    assert!(cycles_in(&files).is_empty());
}
