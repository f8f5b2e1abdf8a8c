//! Mistakes, and what does not apply on this platform.

use hip_tests::{Project, Toolchain, on_toolchains};

use super::{configure, one_file, two_files};

on_toolchains!([nvidia]:
    what_does_not_apply_is_refused,
    a_wrong_toolchain_is_explained,
    compile_and_link_errors_name_their_files,
);

fn what_does_not_apply_is_refused(toolchain: Toolchain) {
    let mut project = one_file(toolchain);
    project
        .env("HIP_BUILD_PREBUILT", "require")
        .build_error()
        .assert_says(&["NVIDIA", "prebuilt"]);
    project.unset("HIP_BUILD_PREBUILT");
    project.hip("kernels/second.hip", "__global__ void second() {}");

    for (calls, word) in [
        (r#"export_kernels(["fill"])"#, "export_kernels"),
        (r#"archs(["compute_80"])"#, "PTX"),
    ] {
        project.build_script(&format!(
            r#"Build::new().dir("kernels").{calls}.compile_module("kernels");"#
        ));
        project.build_error().assert_says(&["NVIDIA", word]);
    }

    configure(&project, "");
    project
        .env("HIP_ARCHS", "gfx90a")
        .build_error()
        .assert_says(&["no NVIDIA arch", "HIP_PLATFORM"]);
    project
        .env("HIP_ARCHS", "sm_120")
        .build_error()
        .assert_says(&["sm_120", "release 12.1"]);
}

fn a_wrong_toolchain_is_explained(toolchain: Toolchain) {
    let mut project = one_file(toolchain);
    let cuda = project.path("../cuda");
    project
        .env("CUDA_PATH", &cuda)
        .build_error()
        .assert_says(&["CUDA_PATH", "nvcc"]);

    plant_cuda_13(&project);
    project
        .build_error()
        .assert_says(&["HIP 5.7", "CUDA 13.0", "CUDA 12"]);

    project.write(
        "../hip/include/hip/hip_version.h",
        "#define HIP_VERSION_MAJOR 6\n#define HIP_VERSION_MINOR 4\n",
    );
    let headers = project.path("../hip");
    project
        .env("HIP_PATH", headers)
        .build_error()
        .assert_says(&["nvidia_detail"]);
}

/// The real nvcc, with a header that claims a later version.
fn plant_cuda_13(project: &Project) {
    let real = project.toolchain().root().join("cuda");
    project.write("../cuda/include/cuda.h", "#define CUDA_VERSION 13000\n");
    project.write("../cuda/lib/libcudart_static.a", "");
    project.script(
        "../cuda/bin/nvcc",
        &format!("exec '{}/bin/nvcc' \"$@\"", real.display()),
    );
}

fn compile_and_link_errors_name_their_files(toolchain: Toolchain) {
    let mut project = two_files(toolchain);
    project.env("HIP_ARCHS", "sm_75,sm_80");
    project.replace("kernels/mark.hip", "return", "return mistyped +");
    let build = project.build_error();
    build.assert_says(&["kernels/mark.hip"]);
    assert_eq!(
        build.stderr.matches("\"mistyped\" is undefined").count(),
        1,
        "{}",
        *build
    );

    project.remove("kernels/mark.hip");
    project
        .build_error()
        .assert_says(&["mark()", "kernels/apply.hip"]);
}
