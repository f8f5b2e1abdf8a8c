//! `explain`, and the other ways to look at what a build did.

use hip_tests::{Project, Toolchain};
use serde_json::Value;

use super::{assert_prints, hip};

/// Two files that share a variable, one that stands alone, and a header that only that one reads.
pub fn project_with_groups() -> Project {
    let project = Project::new(Toolchain::System);
    project
        .hip(
            "kernels/a.hip",
            "namespace n { __device__ int hits; }\n__global__ void a() { n::hits = 1; }",
        )
        .hip(
            "kernels/b.hip",
            "namespace n { extern __device__ int hits; }\n__global__ void b() { n::hits++; }",
        )
        .hip(
            "kernels/c.hip",
            "#include \"c.h\"\n__global__ void c(int* p) { *p = VALUE; }",
        )
        .write("kernels/c.h", "#define VALUE 1\n");
    project
}

#[test]
fn explain_names_the_changed_input_and_the_merging_symbol() {
    let project = project_with_groups();
    hip(&project, "explain")
        .failed()
        .assert_says(&["cargo hip build"]);
    project.build();
    let jobs = project
        .write("kernels/c.h", "#define VALUE 2\n")
        .build()
        .all_jobs();

    let ran = hip(&project, "explain --trace trace.json").succeeded();
    assert_prints(
        &ran,
        &[
            "kernels/c.h` changed",
            "device kernels/c.hip (gfx90a)",
            "Where the time went",
            "`n::hits`",
        ],
    );
    assert!(!ran.stdout.contains("device kernels/a.hip"), "{ran}");
    let trace: Value = serde_json::from_str(&project.read("trace.json")).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    let slices = events
        .iter()
        .filter(|event| event["ph"] == "X" && event["dur"].as_u64() > Some(0));
    assert_eq!(slices.count(), jobs.len());
    hip(&project, "explain --release").failed();

    project
        .write("kernels/c.h", "#error broken\n")
        .build_error();
    assert_prints(&hip(&project, "explain").succeeded(), &["failed"]);
}
