//! Four crates: `app` depends on the device libraries `left` and `right`, and both on `base`.

use hip_tests::Project;

/// The literals that the functions of `base`, `left` and `right` store, each in a word of its own.
pub const MARKS: [u32; 3] = [0x51a7_e0ba, 0x62b8_f11e, 0x73c9_0221];

/// The manifest lines and the Rust source of a crate that uses these libraries.
fn using(libraries: &[&str]) -> (String, String) {
    let lines = |line: fn(&str) -> String| libraries.iter().map(|name| line(name)).collect();
    (
        lines(|name| format!("[dependencies.{name}]\npath = \"@UP@{name}\"\n")),
        lines(|name| format!("use {name} as _;\n")),
    )
}

/// Adds a crate that compiles its `device/` by `call`, and exports its `include/`.
pub fn add_crate(project: &Project, name: &str, libraries: &[&str], call: &str) {
    let (dependencies, source) = using(libraries);
    let manifest = format!(
        "links = \"{name}\"\n{}",
        dependencies.replace("@UP@", "../")
    );
    let script = format!(r#"Build::new().dir("device").{call}("{name}");"#);
    project.member(name, &manifest, &script);
    project.write(format!("{name}/src/lib.rs"), source);
}

/// Adds a device library with the header `NAME.h` and the source `device/NAME.hip`.
pub fn add_library(project: &Project, name: &str, libraries: &[&str], header: &str, code: &str) {
    let call = r#"export_include("include").compile_device_library"#;
    add_crate(project, name, libraries, call);
    project.write(
        format!("{name}/include/{name}.h"),
        format!("#pragma once\n#include <hip/hip_runtime.h>\n{header}\n"),
    );
    project.write(
        format!("{name}/device/{name}.hip"),
        format!("#include <{name}.h>\n{code}\n"),
    );
}

/// Makes `app` depend on these crates. Its build script stays as it is.
pub fn depend_on(project: &Project, crates: &[&str]) {
    let (dependencies, source) = using(crates);
    project.manifest(&dependencies.replace("@UP@", ""));
    project.write("src/main.rs", format!("{source}fn main() {{}}\n"));
}

/// The kernel `both` reaches all three libraries, `only_right` two, and `alone` none.
pub fn write(project: &Project) {
    let [base, left, right] = MARKS;
    add_library(
        project,
        "base",
        &[],
        "__device__ void base_mark(volatile unsigned* p);",
        &format!("__device__ void base_mark(volatile unsigned* p) {{ *p = {base}; }}"),
    );
    for (name, word, mark) in [("left", 1, left), ("right", 2, right)] {
        let function = format!("__device__ void {name}_mark(volatile unsigned* p)");
        add_library(
            project,
            name,
            &["base"],
            &format!("#include <base.h>\n{function};"),
            &format!("{function} {{ base_mark(p); p[{word}] = {mark}; }}"),
        );
    }
    depend_on(project, &["left", "right"]);
    project.hip(
        "kernels/both.hip",
        "#include <left.h>\n#include <right.h>\n\
         __global__ void both(unsigned* p) { left_mark(p); right_mark(p); }",
    );
    project.hip(
        "kernels/only_right.hip",
        "#include <right.h>\n__global__ void only_right(unsigned* p) { right_mark(p); }",
    );
    project.hip(
        "kernels/alone.hip",
        "__global__ void alone(unsigned* p) { *p = 1; }",
    );
}

/// Adds the library `counter`, which owns the variable `hits` and has a kernel that uses it.
pub fn add_counter(project: &Project) {
    add_library(
        project,
        "counter",
        &[],
        "__device__ void count_hit();",
        "__device__ unsigned hits;\n\
         __device__ void count_hit() { atomicAdd(&hits, 1); }\n\
         __global__ void reset_hits() { hits = 0; }",
    );
}

/// Adds a crate with a kernel `NAME_hit` that uses the variable of `counter`.
pub fn add_counter_user(project: &Project, name: &str) {
    add_crate(project, name, &["counter"], "compile");
    project.write(
        format!("{name}/device/{name}.hip"),
        format!("#include <counter.h>\n__global__ void {name}_hit() {{ count_hit(); }}\n"),
    );
}
