//! Cargo reruns the script for all that matters, and for nothing else.

use hip_tests::{JobKind, Project, Toolchain, on_toolchains};

on_toolchains!(drivers: an_edit_reruns_just_the_jobs_that_it_affects);
fn an_edit_reruns_just_the_jobs_that_it_affects(toolchain: Toolchain) {
    let mut project = Project::fixture(toolchain, "layers");
    project.build();
    let unchanged = project.build();
    assert!(!unchanged.script_ran(), "{}", *unchanged);

    let touched = project
        .touch("kernels/math.hip")
        .touch("include/layers.h")
        .build();
    assert!(touched.script_ran());
    assert_eq!(touched.all_jobs(), [""; 0]);

    let kernel = project
        .replace("kernels/normalise.hip", "x / block", "x * block")
        .build();
    assert_eq!(
        kernel.all_jobs(),
        [
            "Device kernels/normalise.hip gfx90a",
            "Host kernels/normalise.hip",
            "Link kernels/normalise.hip gfx90a"
        ]
    );

    let launcher = project
        .replace("kernels/activate.hip", "1, 64", "2, 32")
        .build();
    assert_eq!(launcher.jobs(JobKind::Host), ["kernels/activate.hip"]);
    assert_eq!(launcher.jobs(JobKind::Link), [""; 0], "a host-only edit");

    let arch = project.env("HIP_ARCHS", "gfx90a gfx1030").build();
    let jobs = arch.all_jobs();
    assert_eq!(arch.jobs(JobKind::Device).len(), 3);
    assert!(
        jobs.iter().all(|job| job.ends_with(" gfx1030")),
        "{jobs:#?}"
    );
    arch.record().assert_complete(&["gfx90a", "gfx1030"]);
    project.assert_as_clean(&arch);
}

#[test]
fn what_does_not_matter_reruns_nothing() {
    let mut project = Project::fixture(Toolchain::System, "layers").with_shared_cache();
    project.build();
    project
        .write("README.md", "")
        .append("src/main.rs", "// edited");
    let files = project.build();
    assert!(!files.script_ran(), "{}", *files);

    for name in [
        "EDITOR",
        "HIP_VISIBLE_DEVICES",
        "PYTORCH_ROCM_ARCH",
        "CUDA_PATH",
    ] {
        project.env(name, "gfx908");
    }
    let variables = project
        .env("HIP_BUILD_PROGRESS", project.path("../progress"))
        .build();
    assert!(!variables.script_ran(), "{}", *variables);

    let jobs = project.cargo(&["build", "-j1"]);
    assert!(!jobs.script_ran(), "{}", *jobs);
}

/// The package's folder holds `target`, so watching all of it would rerun every build.
#[test]
fn the_package_folder_can_hold_sources_and_headers() {
    let project = Project::new(Toolchain::System).with_shared_cache();
    project.build_script(r#"Build::new().file("a.hip").include(".").compile("kernels");"#);
    project.write("name.h", "#define NAME first\n");
    project.hip("a.hip", "#include <name.h>\n__global__ void NAME() {}");
    project.build();
    let unchanged = project.build();
    assert!(!unchanged.script_ran(), "{}", *unchanged);
    project.replace("name.h", "first", "second");
    assert_eq!(project.build().record().kernels(), ["second"]);
}

#[test]
fn a_source_folder_can_hold_the_target_folder_and_the_cache() {
    let mut project = Project::fixture(Toolchain::System, "light");
    project.replace("build.rs", r#"dir("kernels")"#, r#"dir(".").include(".")"#);
    project.write("tools/cache/.keep", "");
    project.env("HIP_BUILD_CACHE", project.path("tools/cache"));
    let kernels_after_a_fresh_build = || {
        let kernels = project.build().record().kernels();
        let unchanged = project.build();
        assert!(!unchanged.script_ran(), "{}", *unchanged);
        kernels
    };
    let mut expected = kernels_after_a_fresh_build();
    for (folder, name) in [("", "x"), ("tools/", "y"), ("new/deep/", "z")] {
        let code = format!("__global__ void {name}() {{}}");
        project.hip(format!("{folder}{name}.hip"), &code);
        expected.push(name.to_owned());
        assert_eq!(kernels_after_a_fresh_build(), expected);
    }
    project.remove("new/deep/z.hip");
    expected.pop();
    assert_eq!(kernels_after_a_fresh_build(), expected);
}

#[test]
fn each_variable_that_matters_reruns_the_script() {
    let mut project = Project::new(Toolchain::System).with_shared_cache();
    project
        .hip("kernels/a.hip", "__global__ void a() {}")
        .build();
    let clang = Toolchain::System.llvm_tool("clang++");
    let device_libraries = Toolchain::System.device_libraries();
    let settings = [
        ("AMDGPU_TARGETS", "gfx90a"),
        ("GPU_TARGETS", "gfx90a"),
        ("HIP_ARCHS", "gfx90a"),
        ("HIP_PLATFORM", "amd"),
        ("ROCM_PATH", "/usr"),
        ("HIP_CLANG_PATH", clang.parent().unwrap().to_str().unwrap()),
        ("HIPCXX", clang.to_str().unwrap()),
        ("HIP_DEVICE_LIB_PATH", device_libraries.to_str().unwrap()),
        ("HOST_HIPFLAGS", "-DUNUSED"),
    ];
    for (name, value) in settings {
        assert!(project.env(name, value).build().script_ran(), "{name}");
    }
}

#[test]
fn the_manifest_table_reruns_the_script() {
    let project = Project::new(Toolchain::System).with_shared_cache();
    project
        .hip("kernels/a.hip", "__global__ void a() {}")
        .build();
    project.replace("Cargo.toml", "gfx90a", "gfx1030");
    project.build().record().assert_complete(&["gfx1030"]);
}
