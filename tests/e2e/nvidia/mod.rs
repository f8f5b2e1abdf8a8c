//! The NVIDIA platform with real nvcc and no GPU. tests/gpu runs what these only read.

mod building;
mod cuda;
mod errors;
mod fatbin;
mod linking;

use hip_tests::{Project, Toolchain};

/// The kernel `apply` stores this, from a function in another file.
const MARK: u32 = 0x6e71_d1a0;

fn two_files(toolchain: Toolchain) -> Project {
    let project = Project::new(toolchain);
    project.hip(
        "kernels/mark.hip",
        &format!("__device__ unsigned mark() {{ return {MARK}; }}"),
    );
    project.hip(
        "kernels/apply.hip",
        "__device__ unsigned mark();\n__global__ void apply(unsigned* p) { *p = mark(); }",
    );
    project
}

fn one_file(toolchain: Toolchain) -> Project {
    let project = Project::new(toolchain);
    project.hip(
        "kernels/fill.hip",
        "__global__ void fill(int* p) { *p = 1; }",
    );
    project
}

/// Adds calls to the build script's `Build`.
fn configure(project: &Project, calls: &str) {
    project.build_script(&format!(
        r#"Build::new().dir("kernels"){calls}.compile("kernels");"#
    ));
}
