//! The same sources and toolchain give the same archive.

use std::thread::sleep;
use std::time::Duration;

use hip_tests::{JobKind, Project, Toolchain, on_toolchains};

on_toolchains!(drivers: folder_time_and_jobs_leave_no_trace);
fn folder_time_and_jobs_leave_no_trace(toolchain: Toolchain) {
    let project = Project::fixture(toolchain, "layers");
    // An absolute path, which `assert` and the debug info would repeat.
    project.replace(
        "build.rs",
        "\"include\"",
        r#"concat!(env!("CARGO_MANIFEST_DIR"), "/include")"#,
    );
    project.append(
        "include/layers.h",
        "#include <cassert>\ninline __device__ void check(int x) { assert(x); }",
    );
    project.append(
        "kernels/math.hip",
        "static __global__ void local(int x) { check(x); }",
    );
    project.append(
        "kernels/math.hip",
        "const char* file() { local<<<1, 1>>>(1); return __FILE__; }",
    );
    let first = project.cargo(&["build", "-j1"]).archive();
    let folder = project.root().to_str().unwrap();
    assert!(!String::from_utf8_lossy(&first).contains(folder));

    sleep(Duration::from_secs(1));
    let mut other = project.checkout();
    other.env("TZ", "Asia/Tokyo");
    other.env("TMPDIR", other.path(".."));
    assert!(other.cargo(&["build", "-j8"]).archive() == first);
}

/// `pattern` eight times, with `#` counting up.
fn eight(pattern: &str) -> String {
    (0..8)
        .map(|n| pattern.replace('#', &n.to_string()))
        .collect()
}

// Clang lists what host code uses of the device in the order of its own heap.
on_toolchains!(registrations: the_compilers_heap_leaves_no_trace);
fn the_compilers_heap_leaves_no_trace(toolchain: Toolchain) {
    let project = Project::new(toolchain).with_shared_cache();
    // Debug information has a checksum of the source.
    project.replace("build.rs", ".compile", ".debug(false).compile");
    let read = |name: &str| format!("(void)hipMemcpyFromSymbol(p, {name}, 4);");
    let files = [
        (
            "templates",
            "template <int N> __global__ void own(int* p) { *p = N; }".to_owned(),
            eight("own<#><<<1, 1>>>(p);"),
        ),
        (
            "definitions",
            eight("__device__ int shared#; __global__ void other#(int* p) { *p = shared#; }"),
            String::new(),
        ),
        (
            "declarations",
            eight("extern __device__ int shared#; __global__ void other#(int*);"),
            eight(&format!("other#<<<1, 1>>>(p); {}", read("shared#"))),
        ),
        (
            "variables",
            eight("static __constant__ int local# = #; inline __device__ int everywhere#;"),
            eight(&(read("local#") + &read("everywhere#"))),
        ),
    ];
    for (name, device, host) in &files {
        let code = format!("{device}\nvoid use_{name}(int* p) {{ {host} }}");
        project.hip(format!("kernels/{name}.hip"), &code);
    }
    let first = project.build();
    let program = first.record();
    program.assert_complete(&["gfx90a"]);
    assert_eq!(program.kernels().len(), 16);
    let archive = first.archive();

    // A comment makes every pass run again, and must leave its output as it was.
    for (name, ..) in &files {
        project.append(
            &format!("kernels/{name}.hip"),
            &format!("// {}", project.root().display()),
        );
    }
    let second = project.build();
    assert_eq!(second.jobs(JobKind::Device).len(), files.len());
    assert_eq!(second.jobs(JobKind::Link), super::NOTHING);
    assert!(second.archive() == archive);
}
