//! Host code that calls helpers of clang's own runtime library, which GCC 12's lacks.

use hip_tests::{Linker, Project, Run, Toolchain, on_toolchains};

/// Converts to `__bf16` from two types, and uses `_Float16` and `__int128`. Returns 5 + 7 + 3 + 4.
const SOURCE: &str = r#"
#ifndef __HIP_DEVICE_COMPILE__
static volatile float single = 2.5f;
static volatile double twice = 3.5;
static volatile __int128 wide = __int128(1) << 100;
extern "C" int NAME() {
  volatile __bf16 a = single, b = twice;
  volatile _Float16 c = single;
  return int(a * 2) + int(b * 2) + int(c + _Float16(0.5)) + int(wide / (wide >> 2));
}
#endif
"#;

fn build_script(name: &str) -> String {
    format!(
        r#"Build::new().file("sum.hip").flag("-nogpuinc").define("NAME", "{name}").compile("{name}");"#
    )
}

fn project(toolchain: Toolchain) -> Project {
    let mut project = Project::new(toolchain);
    project
        .env("HIP_BUILD_NO_PCH", "1")
        .build_script(&build_script("ours"));
    project.write("sum.hip", SOURCE).write(
        "src/main.rs",
        r#"unsafe extern "C" { safe fn ours() -> i32; } fn main() { print!("{}", ours()); }"#,
    );
    project
}

on_toolchains!([rocm6, clang24]: helpers_link_in_a_dependency_and_in_two_libraries_at_once);
fn helpers_link_in_a_dependency_and_in_two_libraries_at_once(toolchain: Toolchain) {
    let project = project(toolchain);
    project
        .member("library", "", &build_script("theirs"))
        .write("library/sum.hip", SOURCE)
        .write(
            "library/src/lib.rs",
            r#"unsafe extern "C" { pub safe fn theirs() -> i32; }"#,
        )
        .manifest("[dependencies]\nlibrary = { path = \"library\" }")
        .replace("src/main.rs", "ours());", "ours() + library::theirs());");
    for linker in Linker::ALL {
        let program = project.build_with_linker(linker).executable();
        assert_eq!(project.command(program).run().stdout, "38", "{linker:?}");
    }

    project.build_script("").write(
        "src/main.rs",
        r#"fn main() { print!("{}", library::theirs()); }"#,
    );
    assert_eq!(
        project.command(project.build().executable()).run().stdout,
        "19"
    );
}

on_toolchains!([rocm7]: hips_bfloat16_works_on_the_host);
fn hips_bfloat16_works_on_the_host(toolchain: Toolchain) {
    let project = Project::new(toolchain).with_shared_cache();
    project.hip(
        "kernels/a.hip",
        r#"#include <hip/hip_bf16.h>
        __global__ void k(__hip_bfloat16* p) { *p = __float2bfloat16(1); }
        volatile float seed = 2.5f;
        extern "C" int sum() { return int(__bfloat162float(__float2bfloat16(seed)) * 2); }"#,
    );
    project.write(
        "src/main.rs",
        r#"unsafe extern "C" { safe fn sum() -> i32; } fn main() { print!("{}", sum()); }"#,
    );
    assert_eq!(project.build().record().ran.stdout, "5");
}

on_toolchains!([clang20]: a_compiler_without_them_is_named_only_where_they_are_needed);
fn a_compiler_without_them_is_named_only_where_they_are_needed(toolchain: Toolchain) {
    let project = project(toolchain);
    let failed = project.build_error();
    failed.assert_says(&[
        "calls `__truncdfbf2`, `__truncsfbf2`, which",
        "libclang_rt.builtins",
        "libclang-rt-N-dev",
    ]);

    let build = project.replace("sum.hip", "__bf16", "float").build();
    assert!(!build.stderr.contains("warning"), "{}", build.stderr);
    assert_eq!(project.command(build.executable()).run().stdout, "19");
}
