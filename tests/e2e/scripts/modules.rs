//! `compile_modules`, and the index of modules.

use std::fs;

use hip_tests::{JobKind, Probe, Project, Run, Toolchain, files_under, on_toolchains};

use super::main_with_index;

const LIST_MODULES: &str = r#"for module in index::all() {
    assert_eq!(module.bytes.is_empty(), module.archs.is_empty());
    assert!(module.bytes.is_empty() || module.bytes.as_ptr() as usize % 4096 == 0);
    assert_eq!(index::find(module.name).unwrap().bytes, module.bytes);
    println!("{} {:?}", module.name, module.archs);
    std::fs::write(format!("../{}", module.name.replace('/', "_")), module.bytes).unwrap();
}"#;

on_toolchains!([system, rocm7]: each_source_is_a_module);
fn each_source_is_a_module(toolchain: Toolchain) {
    let mut project = Project::new(toolchain).with_shared_cache();
    project.env("HIP_ARCHS", "gfx90a,gfx1030");
    // Every module has a kernel of one name, as variants of a kernel do.
    for (name, value) in [
        ("all", 1),
        ("nn/2d \"conv\"", 2),
        ("wave32", 3),
        ("cuda", 4),
        ("newer", 5),
    ] {
        let code = format!(
            r#"__device__ int value() {{ return {value}; }}
            extern "C" __global__ void run(int* p) {{ *p = value(); }}"#
        );
        project.hip(format!("kernels/{name}.hip"), &code);
    }
    project.write("kernels/old/broken.hip", "#error excluded");
    project.build_script(
        r#"Build::new().dir("kernels").exclude("kernels/old")
            .file_with("kernels/wave32.hip", |file| { file.only_archs(["rdna2"]); })
            .file_with("kernels/cuda.hip", |file| { file.only_archs(["sm_90"]); })
            .file_with("kernels/newer.hip", |file| { file.only_archs(["rdna4"]); })
            .compile_modules("kernels");"#,
    );
    let statements = format!("{LIST_MODULES} assert_eq!(index::ALL.name, \"all\");");
    project.write("src/main.rs", main_with_index(&statements));
    let build = project.build();
    assert_eq!(
        project.command(build.executable()).run().stdout,
        r#"all ["gfx90a", "gfx1030"]
cuda []
newer []
nn/2d "conv" ["gfx90a", "gfx1030"]
wave32 ["gfx1030"]
"#
    );
    let passes = &build.report().precompiled;
    assert!(
        passes.len() == 2 && passes.iter().all(|it| it.header.is_some()),
        "{passes:?}"
    );
    assert_eq!(build.jobs(JobKind::Host), [""; 0]);
    for (name, arch, value) in [("nn_2d \"conv\"", "gfx90a", 2), ("wave32", "gfx1030", 3)] {
        let bytes = fs::read(project.path(format!("../{name}"))).unwrap();
        assert_eq!(
            Probe::of_module(toolchain, arch, &bytes).launch("run"),
            value
        );
    }

    project.remove("kernels/nn");
    let build = project.build();
    assert_eq!(build.all_jobs(), [""; 0]);
    assert_eq!(files_under(build.report().output.as_std_path()).len(), 4);

    project.rename("kernels/old", "kernels/older");
    let failed = project.build_error();
    failed.assert_says(&["the excluded path `kernels/old` does not exist"]);
}

#[test]
fn modules_get_copies_of_each_others_functions_but_not_of_variables() {
    let project = Project::new(Toolchain::System).with_shared_cache();
    project.hip("kernels/helper.hip", "__device__ int value() { return 5; }");
    project.hip(
        "kernels/user.hip",
        r#"__device__ int value();
        extern "C" __global__ void run(int* p) { *p = value(); }"#,
    );
    project.build_script(r#"Build::new().dir("kernels").compile_modules("kernels");"#);
    let bytes = fs::read(project.build().report().output.join("user.hipfb")).unwrap();
    assert_eq!(
        Probe::of_module(Toolchain::System, "gfx90a", &bytes).launch("run"),
        5
    );

    project.append(
        "kernels/helper.hip",
        "extern \"C\" __global__ void run() {}",
    );
    let failed = project.build_error();
    failed.assert_says(&["duplicate device symbol `run`", "helper.hip", "user.hip"]);

    project.hip(
        "kernels/helper.hip",
        "__device__ int calls;\n__device__ int value() { return ++calls; }",
    );
    project
        .build_error()
        .assert_says(&["`calls`", "compile_module"]);
    project.write("kernels/User.hip", "");
    project.build_error().assert_says(&["would both be `USER`"]);
}
