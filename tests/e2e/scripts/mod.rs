//! What the build scripts of existing crates need.

mod file_settings;
mod modules;
mod optional_gpu;
mod questions;
mod shipping;
mod starting;
mod tidiness;
mod unchanged_code;

use hip_tests::{Project, Ran, Toolchain};

/// A project with one kernel.
fn small_project(toolchain: Toolchain) -> Project {
    let project = Project::new(toolchain).with_shared_cache();
    project.hip("kernels/a.hip", "__global__ void fill(int* p) { *p = 1; }");
    project
}

fn hip(project: &Project, line: &str) -> Ran {
    project.cargo_hip(&line.split(' ').collect::<Vec<_>>())
}

/// A `main.rs` that has the index of `kernels` as the module `index`.
fn main_with_index(statements: &str) -> String {
    format!(
        "#![deny(warnings)]
        mod index {{ include!(concat!(env!(\"OUT_DIR\"), \"/kernels.hip.rs\")); }}
        fn main() {{ {statements} }}"
    )
}
