//! The same sources and toolchain give the same archive.

use std::thread::sleep;
use std::time::Duration;

use hip_tests::{Project, Toolchain, on_toolchains};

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
