//! The shape of each verb's JSON, which scripts depend on.
//!
//! `HIP_TEST_UPDATE=1` writes the files in `shapes/` anew. Taking a line out needs a new `schema`.

use std::collections::BTreeSet;
use std::fs;

use hip_tests::{Toolchain, on_toolchains, repository};
use serde_json::Value;

use super::Bench;

/// One line for each kind of value at each path.
fn describe(value: &Value, path: &str, lines: &mut BTreeSet<String>) {
    let kind = match value {
        Value::Object(fields) => {
            let paths = fields
                .iter()
                .map(|(key, field)| (format!("{path}.{key}"), field));
            return paths.for_each(|(path, field)| describe(field, &path, lines));
        }
        Value::Array(items) => {
            items
                .iter()
                .for_each(|item| describe(item, &format!("{path}[]"), lines));
            "array"
        }
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
    };
    lines.insert(format!("{path}: {kind}\n"));
}

#[track_caller]
pub fn assert_shape(name: &str, documents: &[Value]) {
    let mut lines = BTreeSet::new();
    for document in documents {
        assert_eq!(document["schema"], 1);
        describe(document, "", &mut lines);
    }
    let shape: String = lines.into_iter().collect();
    let path = repository().join(format!("tests/e2e/binaries/shapes/{name}.txt"));
    if std::env::var_os("HIP_TEST_UPDATE").is_some() {
        fs::write(&path, &shape).unwrap();
    }
    assert!(
        shape == fs::read_to_string(&path).unwrap(),
        "{} is now:\n{shape}",
        path.display()
    );
}

on_toolchains!([rocm7]: json_keeps_its_shape);
fn json_keeps_its_shape(toolchain: Toolchain) {
    let bench = Bench::new(toolchain);
    bench.0.append(
        "fill.hip",
        "#ifdef __gfx90a__\n__global__ void only() {}\n#endif",
    );
    bench.clang("gfx90a,gfx1030", "-c fill.hip");
    bench.clang("gfx90a,gfx1030", "--offload-compress -c scale.hip");
    bench.tool("ar rc lib.a fill.o scale.o");
    for (verb, lines) in [
        ("inspect", &["fill.o", "lib.a --kernels"][..]),
        ("nm", &["lib.a"]),
        ("disasm", &["lib.a fill"]),
        ("verify", &["lib.a"]),
        (
            "lipo",
            &[
                "thin lib.a --arch gfx90a -o a",
                "extract fill.o --arch gfx90a -o b",
            ],
        ),
    ] {
        let run = |line| bench.hip(&format!("{verb} {line} --json")).json();
        assert_shape(verb, &lines.iter().map(run).collect::<Vec<_>>());
    }
}
