//! Plain CUDA sources, as the crates that use `cc` have them.

use hip_tests::{Project, Run, Toolchain, on_toolchains};

use super::fatbin::DeviceCode;
use crate::linking::needed_libraries;

fn cuda_project(toolchain: Toolchain) -> Project {
    let mut project = Project::new(toolchain);
    project.unset("HIP_PLATFORM").unset("HIP_PATH");
    project
        .env("ROCM_PATH", "/nowhere")
        .env("HIP_ARCHS", "80,9.0");
    project.write(
        "kernels/util.cuh",
        "__device__ int lane() { return threadIdx.x; }",
    );
    for name in ["add", "matrix"] {
        let code = format!(
            "#include \"util.cuh\"\nextern \"C\" __global__ void {name}(int* p) {{ *p = lane(); }}\n"
        );
        project.write(format!("kernels/{name}.cu"), code);
    }
    project
}

fn script(calls: &str) -> String {
    format!(
        r#"Build::new().dir("kernels").extensions(["cu"])
            .file_with("kernels/matrix.cu", |file| {{ file.only_archs(["sm_90"]); }}){calls};"#
    )
}

on_toolchains!([nvidia, cuda13]: cuda_sources_need_only_the_toolkit);
fn cuda_sources_need_only_the_toolkit(toolchain: Toolchain) {
    let mut project = cuda_project(toolchain);
    project.append(
        "kernels/add.cu",
        "#include <cuda.h>\nextern \"C\" int start() { return cuInit(0) + cudaDeviceSynchronize(); }",
    );
    project.write(
        "src/main.rs",
        "unsafe extern \"C\" { safe fn start() -> i32; }\nfn main() { start(); }",
    );
    project.build_script(&script(r#".cudart("shared").compile("kernels")"#));
    let program = project.build().executable();
    let needed = needed_libraries(&program).join(" ");
    assert!(
        needed.contains("libcuda.so.1") && needed.contains("libcudart.so."),
        "{needed}"
    );
    let code = DeviceCode::of(&program);
    assert_eq!(code.kernels("sm_80"), ["add"]);
    assert_eq!(code.kernels("sm_90"), ["add", "matrix"]);
    let verified = project
        .cargo_hip(&["verify", "target/debug/app"])
        .succeeded();
    verified.assert_says(&["`only_archs` has left", "sm_80"]);

    if toolchain == Toolchain::Cuda13 {
        project.build_script(&script(r#".rdc(false).compile("kernels")"#));
        project.env("HIP_ARCHS", "80").build();
        let verified = project.cargo_hip(&["verify", "target/debug/app"]);
        assert!(verified.stdout.contains("serves sm_80:"), "{verified}");
    }

    project.hip("kernels/add.cu", "");
    project.build_error().assert_says(&["HIP", "`HIP_PATH`"]);
}

on_toolchains!([cuda13]: a_linked_library_may_have_a_file_for_some_archs, modules_keep_their_ptx);
fn a_linked_library_may_have_a_file_for_some_archs(toolchain: Toolchain) {
    let project = cuda_project(toolchain);
    project.write("kernels/util.cuh", "__device__ int lane();");
    project.append("kernels/add.cu", "__device__ int lane() { return 1; }");
    project.build_script(&script(r#".compile("kernels")"#));
    let program = project.build().executable();
    assert!(!needed_libraries(&program).join(" ").contains("cuda"));
    assert_eq!(DeviceCode::of(&program).kernels("sm_80"), ["add"]);
    let verified = project
        .cargo_hip(&["verify", "target/debug/app"])
        .succeeded();
    verified.assert_says(&["left out of sm_80: `matrix`"]);
}

fn modules_keep_their_ptx(toolchain: Toolchain) {
    let mut project = cuda_project(toolchain);
    project.env("HIP_ARCHS", "8.6");
    project.build_script(&script(
        r#".flag_if_supported("-munsafe-fp-atomics").ptx(true).compile_modules("kernels")"#,
    ));
    project.write(
        "src/main.rs",
        r#"include!(concat!(env!("OUT_DIR"), "/kernels.hip.rs"));
        const PTX: &str = ADD.ptx.unwrap();
        fn main() { print!("{:?} {:?} {PTX}", ADD.archs, MATRIX.archs); }"#,
    );
    let printed = project.command(project.build().executable()).run().stdout;
    assert!(printed.starts_with(r#"["sm_86+ptx"] [] "#), "{printed}");
    assert!(
        printed.contains(".target sm_86") && printed.contains(".entry add("),
        "{printed}"
    );
}
