//! Errors name the cause and the remedy.

use hip_tests::{JobKind, Outcome, Project, Toolchain, files_under, on_toolchains, preloadable};

const KERNEL: &str = "__global__ void kernel() {}";

/// How often a phrase occurs in what the user sees.
fn mentions(build: &Outcome, phrase: &str) -> usize {
    build.stderr.matches(phrase).count()
}

#[test]
fn a_machine_without_hip_is_told_how_to_get_it() {
    let mut project = Project::new(Toolchain::System);
    project.hip("kernels/a.hip", KERNEL);
    project.env("LD_PRELOAD", preloadable(include_str!("no_hip.c")));
    project
        .build_error()
        .assert_says(&["no HIP toolchain", "apt install", "ROCM_PATH"]);
}

#[test]
fn a_wrong_setting_is_named_with_its_remedy() {
    let cases: [(&str, &str, &[&str]); 9] = [
        ("HIP_ARCHS", "gfx90aa", &["gfx90aa", "`gfx90a`"]),
        (
            "HIP_ARCHS",
            "gfx90a,gfx90a:xnack+",
            &["`gfx90a`", "gfx90a:xnack+"],
        ),
        (
            "ROCM_PATH",
            "/no/such/rocm",
            &["ROCM_PATH", "/no/such/rocm"],
        ),
        ("HIPCXX", "/no/such/clang", &["HIPCXX", "/no/such/clang"]),
        ("HIP_PLATFORM", "intel", &["HIP_PLATFORM", "amd", "nvidia"]),
        ("HIPFLAGS", "'-DOPEN", &["HIPFLAGS", "quot"]),
        (
            "HIP_BUILD_NO_PCH",
            "perhaps",
            &["HIP_BUILD_NO_PCH", "perhaps"],
        ),
        (
            "HIP_BUILD_CACHE_SIZE",
            "lots",
            &["HIP_BUILD_CACHE_SIZE", "lots"],
        ),
        (
            "HIP_BUILD_LAUNCHER",
            "no-such-launcher",
            &["no-such-launcher"],
        ),
    ];
    let mut project = Project::new(Toolchain::System).with_shared_cache();
    project.hip("kernels/a.hip", KERNEL);
    for (variable, value, phrases) in cases {
        let build = project.env(variable, value).build_error();
        build.assert_says(phrases);
        build.assert_says(&["help:"]);
        project.unset(variable);
    }
}

#[test]
fn a_wrong_manifest_is_named_with_its_remedy() {
    let mut project = Project::new(Toolchain::System);
    project.hip("kernels/a.hip", KERNEL);
    project.manifest("[package.metadata.hip]\narches = [\"gfx90a\"]");
    project
        .build_error()
        .assert_says(&["Cargo.toml", "`arches`", "`archs`"]);

    // The list file stands for a machine with no GPU, whatever this one has.
    project.write("../gpus", "gfx000\n");
    project.env("ROCM_TARGET_LST", project.path("../gpus"));
    project
        .manifest("")
        .replace("Cargo.toml", "archs = [\"gfx90a\"]", "");
    project
        .build_error()
        .assert_says(&["HIP_ARCHS", "fallback-archs"]);
}

#[test]
fn a_wrong_build_script_is_named_with_its_remedy() {
    let cases: [(&str, &[&str]); 5] = [
        (
            r#"file("kernels/absent.hip").compile("k")"#,
            &["kernels/absent.hip"],
        ),
        (r#"dir("absent").compile("k")"#, &["absent"]),
        (r#"dir("src").compile("k")"#, &["no source", "*.hip"]),
        (r#"compile("k")"#, &["no source"]),
        (r#"dir("kernels").compile("../k")"#, &["../k"]),
    ];
    let project = Project::new(Toolchain::System);
    project.hip("kernels/a.hip", KERNEL);
    for (calls, phrases) in cases {
        let build = project
            .build_script(&format!("Build::new().{calls};"))
            .build_error();
        build.assert_says(phrases);
        build.assert_says(&["help:"]);
    }
}

#[test]
fn try_compile_lets_the_crate_go_on_without_hip() {
    let mut project = Project::new(Toolchain::System);
    project.env("ROCM_PATH", project.path("nowhere"));
    project.hip("kernels/a.hip", KERNEL).build_script(
        r#"if let Err(error) = Build::new().dir("kernels").try_compile("kernels") {
               println!("cargo::warning=went on after a {:?} error", error.kind());
           }"#,
    );
    let without = project.build();
    without.assert_says(&["went on after a Toolchain error"]);
    assert!(without.record().bundles.is_empty());

    project.unset("ROCM_PATH");
    assert_eq!(
        project.with_shared_cache().build().record().kernels(),
        ["kernel"]
    );
}

on_toolchains!(amd: a_diagnostic_appears_once_for_all_passes);
fn a_diagnostic_appears_once_for_all_passes(toolchain: Toolchain) {
    let mut project = Project::new(toolchain).with_shared_cache();
    project.env("HIP_ARCHS", "gfx90a gfx1030");
    project.hip(
        "kernels/a.hip",
        "__global__ void a(int* p) { *p = mistake; }",
    );
    let failed = project.build_error();
    failed.assert_says(&["kernels/a.hip:2:"]);
    assert_eq!(
        mentions(&failed, "undeclared identifier 'mistake'"),
        1,
        "{}",
        *failed
    );

    project.hip("kernels/a.hip", "__global__ void a(int* p) { *p = 1 / 0; }");
    let warned = project.build();
    assert_eq!(
        mentions(&warned, "division by zero is undefined"),
        1,
        "{}",
        *warned
    );

    let cached = project.touch("kernels/a.hip").build();
    assert!(cached.script_ran() && cached.all_jobs().is_empty());
    assert_eq!(
        mentions(&cached, "division by zero is undefined"),
        1,
        "{}",
        *cached
    );
}

#[test]
fn warnings_can_be_turned_off_and_on() {
    let project = Project::new(Toolchain::System).with_shared_cache();
    project.hip("kernels/a.hip", "__global__ void a() { int idle; }");
    for (is_on, count) in [(true, 1), (false, 0)] {
        let calls = format!(r#"Build::new().dir("kernels").warnings({is_on}).compile("kernels");"#);
        let build = project.build_script(&calls).build();
        assert_eq!(
            mentions(&build, "unused variable 'idle'"),
            count,
            "{}",
            *build
        );
    }
}

on_toolchains!([system, rocm7]: link_errors_are_demangled_and_name_the_files);
fn link_errors_are_demangled_and_name_the_files(toolchain: Toolchain) {
    let mut project = Project::new(toolchain).with_shared_cache();
    project.env("HIP_ARCHS", "gfx90a gfx1030");
    let declaration = "namespace math { __device__ int far(float); }";
    let kernel = "__global__ void a(int* p) { *p = math::far(1); }";
    project.hip("kernels/user.hip", &format!("{declaration}\n{kernel}"));
    let undefined = project.build_error();
    undefined.assert_says(&["undefined", "kernels/user.hip", "help:"]);
    assert_eq!(
        mentions(&undefined, "math::far(float)"),
        1,
        "{}",
        *undefined
    );

    let definition = "namespace math { __device__ int far(float) { return 1; } }";
    project
        .hip("kernels/one.hip", definition)
        .hip("kernels/two.hip", definition);
    let both = ["math::far(float)", "kernels/one.hip", "kernels/two.hip"];
    project.build_error().assert_says(&both);

    // No group holds both files, and one link would find the kernel twice.
    let kernel = "namespace math { __global__ void far(float) {} }";
    project.hip("kernels/user.hip", KERNEL);
    (project.hip("kernels/one.hip", kernel)).hip("kernels/two.hip", kernel);
    project.build_error().assert_says(&both);
}

#[test]
fn a_static_variable_that_clang_loses_exists_once_wherever_its_host_code_is() {
    let project = Project::new(Toolchain::System).with_shared_cache();
    let kernel = "__global__ void k() { ++n; }";
    let host = "hipError_t get(int* p) { return hipMemcpyFromSymbol(p, HIP_SYMBOL(n), 4); }";
    for (first, second) in [(kernel, host), (host, kernel)] {
        project.hip(
            "kernels/a.hip",
            &format!("static __device__ int n;\n{first}\n{second}"),
        );
        let program = project.build().record();
        program.assert_complete(&["gfx90a"]);
        assert_eq!(program.copies_of("n", "gfx90a"), 1);
    }
}

#[test]
fn a_failed_build_keeps_finished_jobs_and_leaves_no_archive() {
    let project = Project::new(Toolchain::System);
    project.hip("kernels/a.hip", KERNEL);
    project.hip(
        "kernels/b.hip",
        "__device__ int far(); __global__ void b(int* p) { *p = far(); }",
    );
    let failed = project.build_error();
    // The second compile of `b.hip` looks for an error that a precompiled header may have hidden.
    assert_eq!(
        failed.jobs(JobKind::Device),
        ["a", "b", "b"].map(|name| format!("kernels/{name}.hip gfx90a"))
    );
    let files = files_under(project.path("target"));
    assert!(
        !files
            .iter()
            .any(|file| file.to_string_lossy().contains("libkernels"))
    );

    let mended = project
        .hip("kernels/c.hip", "__device__ int far() { return 1; }")
        .build();
    // The link can fail before or after the host's jobs; either way each runs just once.
    let in_both_builds = |kind| {
        let mut jobs = [failed.jobs(kind), mended.jobs(kind)].concat();
        jobs.sort();
        jobs
    };
    assert_eq!(
        in_both_builds(JobKind::Precompile),
        ["hip/hip_runtime.h", "hip/hip_runtime.h gfx90a"]
    );
    assert_eq!(
        in_both_builds(JobKind::Host),
        ["kernels/a.hip", "kernels/b.hip", "kernels/c.hip"]
    );
    assert_eq!(mended.jobs(JobKind::Device), ["kernels/c.hip gfx90a"]);
    project.assert_as_clean(&mended);
}

#[test]
fn a_host_error_goes_before_a_link_error() {
    let project = Project::fixture(Toolchain::System, "light");
    project.hip(
        "kernels/c.hip",
        "#ifndef __HIP_DEVICE_COMPILE__\n#error in the host pass\n#endif",
    );
    for code in [
        "__global__ void a(int*) {}",
        "__device__ int far(); __global__ void b(int* p) { *p = far(); }",
    ] {
        project.hip("kernels/b.hip", code);
        project.build_error().assert_says(&["in the host pass"]);
    }
}
