//! Bundles for `hipModuleLoadData`.

use std::fs;

use hip_tests::{Bundle, Probe, Project, Run, Toolchain, command, on_toolchains};

use super::{holds, needed_libraries};

const MARK: u32 = 0x30d0_1e55;

fn module_project(toolchain: Toolchain) -> Project {
    let project = Project::new(toolchain).with_shared_cache();
    project.hip(
        "kernels/mark.hip",
        &format!("__device__ unsigned mark() {{ return {MARK}; }}"),
    );
    project.hip(
        "kernels/wanted.hip",
        "__device__ unsigned mark();\nextern \"C\" __global__ void wanted(unsigned* p) { *p = mark(); }",
    );
    project.hip(
        "kernels/spare.hip",
        "extern \"C\" __global__ void spare(int* p) { *p = 1; }",
    );
    project.write(
        "src/main.rs",
        r#"fn main() {
            let module = include_bytes!(concat!(env!("OUT_DIR"), "/kernels.hipfb"));
            std::fs::write("embedded", module).unwrap();
        }"#,
    );
    project
}

/// The module as the program holds it. The program starts with none of the toolchain's variables.
fn build_module(project: &Project, calls: &str) -> Bundle {
    project.build_script(&format!(
        r#"Build::new().dir("kernels"){calls}.compile_module("kernels");"#
    ));
    let program = project.build().executable();
    let needed = needed_libraries(&program);
    assert!(
        !needed.iter().any(|name| name.contains("hip")),
        "{needed:?}"
    );
    command(program).current_dir(project.root()).run();
    Bundle::new(
        project.toolchain(),
        fs::read(project.path("embedded")).unwrap(),
    )
}

on_toolchains!(drivers: a_module_holds_its_kernels_and_needs_no_runtime);
fn a_module_holds_its_kernels_and_needs_no_runtime(toolchain: Toolchain) {
    let project = module_project(toolchain);
    let module = build_module(&project, "");
    let code = module.comgr_lookup("gfx90a:sramecc+:xnack-").unwrap();
    assert_eq!(code.kernels(), ["spare", "wanted"]);
    let mut gpu = Probe::of_module(toolchain, "gfx90a", &module.bytes);
    assert_eq!([gpu.launch("spare"), gpu.launch("wanted")], [1, MARK]);

    let module = build_module(&project, r#".export_kernels(["wanted"])"#);
    let code = module.code_object("gfx90a");
    assert_eq!(code.kernels(), ["wanted"]);
    assert!(!code.definitions().contains(&"spare".to_owned()));
    assert!(holds(&code.bytes, MARK));
    let mut gpu = Probe::of_module(toolchain, "gfx90a", &module.bytes);
    assert_eq!(gpu.launch("wanted"), MARK);
}

#[test]
fn exporting_a_kernel_that_does_not_exist_is_an_error() {
    let project = module_project(Toolchain::System);
    project.build_script(
        r#"Build::new().dir("kernels").export_kernels(["wantde"]).compile_module("kernels");"#,
    );
    project.build_error().assert_says(&["wantde", "wanted"]);
}

#[test]
fn a_module_refuses_a_librarys_variable() {
    let project = Project::new(Toolchain::System).with_shared_cache();
    let library = r#"Build::new().dir("device").compile_device_library("tally");"#;
    project
        .manifest("[dependencies]\ntally = { path = \"tally\" }")
        .member("tally", "links = \"tally\"", library)
        .hip(
            "tally/device/a.hip",
            "__device__ int hits; __device__ void bump() { ++hits; }",
        )
        .hip(
            "kernels/a.hip",
            "__device__ void bump();\n__global__ void user() { bump(); }",
        )
        .build_script(r#"Build::new().dir("kernels").compile_module("kernels");"#);
    project
        .build_error()
        .assert_says(&["`hits` of tally", "a module cannot share it"]);
}
