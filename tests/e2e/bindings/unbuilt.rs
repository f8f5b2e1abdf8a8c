//! The crate's code type-checks where no kernel is built.

use hip_tests::{Toolchain, assert_json_shape, fixture};

use super::{main_with, project};

#[test]
fn signatures_come_from_a_compiler_the_package_or_an_earlier_build() {
    let code = "enum class Mode { kFast };
        namespace n { struct Pair { int a; const Pair* next; float4 v[2]; }; }
        __constant__ Mode mode;
        __global__ void add(n::Pair pair, int* out) {}";
    let mut project = project(Toolchain::System, code);
    let call = "kernels::add(one, kernels::n::Pair::default(), std::ptr::null_mut())?; kernels::mode.write(&kernels::Mode::kFast)?;";
    project.write("src/main.rs", main_with(call));
    let check = |project: &hip_tests::Project| project.try_cargo(&["check"]);

    project.env("HIP_BUILD_SKIP", "1").cargo(&["check"]);
    project.build_error().assert_says(&["HIP_BUILD_SKIP"]);

    let failed = check(project.env("ROCM_PATH", "/no/rocm"));
    assert!(
        failed.to_string().contains("run `cargo hip bindings`"),
        "{}",
        *failed
    );

    project.unset("HIP_BUILD_SKIP").unset("ROCM_PATH").build();
    project
        .env("HIP_BUILD_SKIP", "1")
        .env("ROCM_PATH", "/no/rocm")
        .cargo(&["check"]);

    project.unset("HIP_BUILD_SKIP").unset("ROCM_PATH");
    project
        .cargo_hip(&["bindings", "--check"])
        .failed()
        .assert_says(&["out of date"]);
    let written = project
        .cargo_hip(&["bindings", "--json"])
        .succeeded()
        .json();
    project
        .env("HIP_ARCHS", "gfx1030")
        .cargo_hip(&["bindings", "--check"])
        .succeeded();
    assert_json_shape("bindings", &[&written]);

    project.remove("target");
    project.env("DOCS_RS", "1").env("ROCM_PATH", "/no/rocm");
    project.cargo(&["check"]);
    // The sample is never remade: every release must take what an earlier one stored.
    let sample = std::fs::read(fixture("formats/signatures-1.json")).unwrap();
    project
        .write("hip-bindings/kernels.json", sample)
        .cargo(&["check"]);
    project.replace(
        "hip-bindings/kernels.json",
        "\"type\": \"Mode\"",
        "\"type\": \"Gone\"",
    );
    check(&project).assert_says(&["is damaged", "`cargo hip bindings` writes it anew"]);
}
