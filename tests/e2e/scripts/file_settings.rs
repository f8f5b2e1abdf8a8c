//! Files with flags and archs of their own.

use hip_tests::{JobKind, Project, Run, Toolchain, on_toolchains};
use serde_json::json;

use super::{hip, main_with_index, small_project};

#[test]
fn a_file_has_its_own_flags_and_shares_device_code() {
    let project = Project::new(Toolchain::System).with_shared_cache();
    project.write(
        "kernels/common.h",
        "extern __device__ unsigned calls;\n__device__ unsigned count();
        inline __device__ __attribute__((noinline)) unsigned level() { return LEVEL + calls / 9; }",
    );
    project.hip(
        "kernels/common.hip",
        "__device__ unsigned calls;\n__device__ unsigned count() { return ++calls; }",
    );
    for name in ["exact", "fast"] {
        let code = format!(
            "#include \"common.h\"
            __global__ void {name}(unsigned* p) {{ p[0] = level(); p[1] = __FINITE_MATH_ONLY__; p[2] = count(); }}"
        );
        project.hip(format!("kernels/{name}.hip"), &code);
    }
    project.build_script(
        r#"Build::new().dir("kernels").define("LEVEL", "1").flag_if_supported("-fno-such-flag")
            .file_with("kernels/fast.hip", |file| {
                file.define("LEVEL", "2").flag_if_supported("-ffinite-math-only");
            })
            .compile("kernels");"#,
    );
    let build = project.build();
    assert!(!build.stderr.contains("warning"), "{}", *build);
    let mut gpu = build.record().probe("gfx90a");
    assert_eq!(gpu.launch_on("exact", [0; 4], 0), [1, 0, 1, 0]);
    assert_eq!(gpu.launch_on("fast", [0; 4], 0), [2, 1, 2, 0]);

    let database = hip(&project, "compile-commands -o -").succeeded().json();
    let has_own_level = |entry: &serde_json::Value| entry.to_string().contains("-DLEVEL=2");
    let entries = database.as_array().unwrap().iter();
    assert_eq!(
        Vec::from_iter(entries.map(has_own_level)),
        [false, false, true]
    );

    project.replace("build.rs", "\"2\"", "\"3\"");
    assert_eq!(project.build().jobs(JobKind::Host), ["kernels/fast.hip"]);
}

/// `matrix.hip` compiles only for gfx90a, and has every kind of thing that host code registers.
fn mixed_project(toolchain: Toolchain) -> Project {
    let mut project = small_project(toolchain);
    project.env("HIP_ARCHS", "gfx90a,gfx1030");
    project.hip(
        "kernels/matrix.hip",
        r#"#if defined(__HIP_DEVICE_COMPILE__) && !defined(__gfx90a__)
        #error no matrix cores
        #endif
        __device__ int seven = 7;
        __global__ void matrix(int* p) { *p = seven; }
        __global__ void fill(int* p);
        static int run(void (*kernel)(int*)) {
          int *p, result = 0;
          if (hipMalloc(&p, 4)) return -2;
          void* arguments[] = {&p};
          if (hipLaunchKernel((void*)kernel, 1, 1, arguments, 0, 0)) return -1;
          return hipMemcpy(&result, p, 4, hipMemcpyDeviceToHost) ? -2 : result;
        }
        extern "C" int run_matrix() { return run(matrix); }
        extern "C" int run_fill() { return run(fill); }"#,
    );
    project.write(
        "src/main.rs",
        main_with_index(
            r#"unsafe extern "C" { safe fn run_matrix() -> i32; safe fn run_fill() -> i32; }
            let archs = index::archs_of("kernels/matrix.hip").unwrap();
            let is_built = archs.contains(&&*std::env::args().nth(1).unwrap());
            print!("{archs:?} {} {}", run_fill(), if is_built { run_matrix() } else { 0 });"#,
        ),
    );
    project.build_script(
        r#"Build::new().dir("kernels")
            .file_with("kernels/matrix.hip", |file| { file.only_archs(["cdna2", "sm_90"]); })
            .compile("kernels");"#,
    );
    project
}

on_toolchains!(amd: a_file_for_some_archs_does_not_stop_the_others);
fn a_file_for_some_archs_does_not_stop_the_others(toolchain: Toolchain) {
    let project = mixed_project(toolchain);
    let program = project.build().executable();
    for (arch, matrix) in [("gfx90a", 7), ("gfx1030", 0)] {
        let ran = toolchain.simulate(arch, &program).arg(arch).run();
        assert_eq!(ran.stdout, format!("[\"gfx90a\"] 1 {matrix}"));
    }
    let verified = hip(&project, "verify target/debug/app --json").succeeded();
    assert_eq!(
        verified.json()["left_out"],
        json!({"gfx1030": ["_Z6matrixPi"]})
    );
    hip(&project, "verify target/debug/app --arch gfx908").failed();
}

#[test]
fn a_limited_library_does_not_hide_the_template_kernel_of_another() {
    let mut project = Project::new(Toolchain::System).with_shared_cache();
    project.env("HIP_ARCHS", "gfx90a,gfx1030");
    for name in ["limited", "everywhere"] {
        let code = format!(
            r#"template <int N> __global__ void fill(int* p) {{ *p = N; }}
            extern "C" int {name}() {{
              int *p, result = 0;
              if (hipMalloc(&p, 4)) return -1;
              fill<7><<<1, 1>>>(p);
              return hipMemcpy(&result, p, 4, hipMemcpyDeviceToHost) ? -1 : result;
            }}"#
        );
        project.hip(format!("{name}.hip"), &code);
    }
    project.build_script(
        r#"Build::new().file("limited.hip").only_archs(["gfx90a", "gfx90b"]).compile("limited");
        Build::new().file("everywhere.hip").compile("everywhere");"#,
    );
    project.write(
        "src/main.rs",
        r#"unsafe extern "C" { safe fn limited() -> i32; safe fn everywhere() -> i32; }
        fn main() { print!("{} {:?}", everywhere(), std::env::args().nth(1).map(|_| limited())); }"#,
    );
    let build = project.build();
    build.assert_says(&["`only_archs` names `gfx90b`"]);
    let on = |arch| Toolchain::System.simulate(arch, build.executable());
    assert_eq!(on("gfx1030").run().stdout, "7 None");
    assert_eq!(on("gfx90a").arg("both").run().stdout, "7 Some(7)");
}

#[test]
fn packs_and_verbs_know_of_a_file_for_some_archs() {
    let mut project = mixed_project(Toolchain::System);
    hip(&project, "package --profile dev --split").succeeded();
    hip(&project, "prebuild --profile dev").succeeded();
    let shown = hip(&project, "arch").succeeded();
    shown.assert_says(&["kernels/matrix.hip to gfx90a"]);
    assert_eq!(shown.stdout, "gfx90a\ngfx1030\n");

    project.env("HIP_BUILD_PREBUILT", "require");
    project.env("HIP_ARCHS", "gfx1030");
    let build = project.build();
    assert_eq!(build.all_jobs(), [""; 0]);
    let mut simulated = Toolchain::System.simulate("gfx1030", build.executable());
    assert_eq!(simulated.arg("gfx1030").run().stdout, "[] 1 0");
    project.replace("build.rs", "cdna2", "rdna2");
    project.build_error().assert_says(&["pack"]);
}

#[test]
fn rust_and_cargo_hip_see_the_archs_of_all_libraries() {
    let project = small_project(Toolchain::System);
    project.hip("b.hip", "__global__ void other() {}");
    project.build_script(
        r#"Build::new().dir("kernels").compile("kernels");
        Build::new().file("b.hip").only_archs(["rdna3"]).compile("absent");
        Build::new().file("b.hip").archs(["gfx1030"]).compile_module("my-module");"#,
    );
    project.write(
        "src/main.rs",
        r#"fn main() {
            let lists = [env!("HIP_BUILD_ARCHS"), env!("HIP_BUILD_ARCHS_ABSENT"), env!("HIP_BUILD_ARCHS_MY_MODULE")];
            print!("{lists:?}");
        }"#,
    );
    let printed = project.build().simulate().stdout;
    assert_eq!(printed, r#"["gfx90a,gfx1030", "", "gfx1030"]"#);
    assert_eq!(
        hip(&project, "arch").succeeded().stdout,
        "gfx90a\ngfx1030\n"
    );
}
