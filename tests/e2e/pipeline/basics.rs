//! The main job, and the switches around it.

use std::fs;

use hip_tests::{
    JobKind, Kind, Project, Run, Toolchain, assert_same_instructions, files_under, on_toolchains,
    whole_program,
};

const KERNELS: [&str; 3] = ["activate", "normalise<256>", "normalise<64>"];
const SOURCES: [&str; 3] = [
    "kernels/activate.hip",
    "kernels/math.hip",
    "kernels/normalise.hip",
];

on_toolchains!(registrations: three_layers_become_the_program_that_clang_would_link);
fn three_layers_become_the_program_that_clang_would_link(toolchain: Toolchain) {
    let archs = ["gfx1030", "gfx90a"];
    let mut project = Project::fixture(toolchain, "layers").with_shared_cache();
    let build = project.env("HIP_ARCHS", archs.join(",")).build();
    assert!(!build.stderr.contains("warning: app@"), "{}", *build);
    let program = build.record();

    program.assert_complete(&archs);
    assert_eq!(program.kernels(), KERNELS);
    assert_eq!(program.names(Kind::Variable), ["calls"]);
    assert_eq!(program.launches()[0].symbol, "_Z8activatePf");
    assert_eq!(
        program.ran.stdout,
        format!("amd {}\n", build.report().archs.join(","))
    );
    assert_eq!(
        program.bundles.len(),
        2,
        "the pure functions join no groups"
    );
    for bundle in &program.bundles {
        let lookup = |gpu| bundle.comgr_lookup(gpu).map(|code| &*code.arch);
        assert_eq!(lookup("gfx90a:sramecc+:xnack-"), Some("gfx90a"));
        assert_eq!(lookup("gfx1030"), Some("gfx1030"));
        assert_eq!(lookup("gfx908:sramecc+:xnack-"), None);
    }

    let reference = whole_program(&project, &SOURCES, &["-Iinclude"], &archs);
    for arch in archs {
        assert_same_instructions(&program, &reference, arch);
    }

    // Once more with the real runtime taking the registrations.
    toolchain.command(build.executable()).run();
}

on_toolchains!(drivers: without_rdc_each_file_stands_alone);
fn without_rdc_each_file_stands_alone(toolchain: Toolchain) {
    let project = Project::new(toolchain).with_shared_cache();
    project.build_script(r#"Build::new().dir("kernels").rdc(false).compile("kernels");"#);
    for name in ["a", "b"] {
        let code = format!(
            "static __device__ int own;
             __global__ void {name}(int* p) {{ *p = own++; }}
             #ifdef __CLANG_RDC__
             #error relocatable
             #endif"
        );
        project.hip(format!("kernels/{name}.hip"), &code);
    }
    let program = project.build().record();
    program.assert_complete(&["gfx90a"]);
    assert_ne!(program.bundle_of("a"), program.bundle_of("b"));
    assert_eq!(program.copies_of("own", "gfx90a"), 2);

    project.hip(
        "kernels/a.hip",
        "__device__ int far(); __global__ void a(int* p) { *p = far(); }",
    );
    project.hip("kernels/b.hip", "__device__ int far() { return 1; }");
    project.build_error().assert_says(&["far()", "rdc"]);
}

#[test]
fn each_part_of_the_fast_path_has_a_switch() {
    let mut project = Project::fixture(Toolchain::System, "layers");
    let first = project.build();
    let fast = first.record();
    assert_eq!(
        first.jobs(JobKind::Precompile).len(),
        2,
        "one for each pass"
    );
    assert_eq!(fast.bundles.len(), 2);

    let whole = project.env("HIP_BUILD_NO_GROUPS", "1").build().record();
    assert_eq!(whole.bundles.len(), 1);
    assert_same_instructions(&fast, &whole, "gfx90a");

    project
        .unset("HIP_BUILD_NO_GROUPS")
        .env("HIP_BUILD_NO_CACHE", "1");
    assert_eq!(project.build().all_jobs(), first.all_jobs());

    let plain = project.env("HIP_BUILD_NO_PCH", "1").build();
    assert_eq!(plain.jobs(JobKind::Precompile), [""; 0]);
    assert_eq!(plain.jobs(JobKind::Host), SOURCES);
    assert_same_instructions(&fast, &plain.record(), "gfx90a");

    project
        .unset("HIP_BUILD_NO_CACHE")
        .unset("HIP_BUILD_NO_PCH");
    let switches = ".cache(false).precompiled_headers(false).link_groups(false).compile";
    let by_method = project.replace("build.rs", ".compile", switches).build();
    assert_eq!(by_method.jobs(JobKind::Precompile), [""; 0]);
    assert_eq!(by_method.jobs(JobKind::Host), SOURCES);
    assert_eq!(by_method.record().bundles.len(), 1);
}

#[test]
fn intermediates_are_kept_on_request() {
    let mut project = Project::fixture(Toolchain::System, "layers").with_shared_cache();
    let keep = project
        .build()
        .out_dir("app")
        .join("hip-build/kernels/keep");
    assert!(!keep.exists());
    project.env("HIP_BUILD_KEEP", "1").build();
    let texts: Vec<_> = files_under(&keep)
        .iter()
        .flat_map(fs::read_to_string)
        .collect();
    assert!(
        texts.iter().any(|text| text.contains("_Z8activatePf")),
        "nothing readable in {:?}",
        files_under(&keep)
    );
}

#[test]
fn docs_rs_needs_no_toolchain_and_no_arch() {
    let mut project = Project::fixture(Toolchain::System, "layers");
    project.replace("Cargo.toml", "archs = [\"gfx90a\"]", "");
    project.env("DOCS_RS", "1");
    project.env("ROCM_PATH", project.path("nowhere"));
    let build = project.cargo(&["doc", "--no-deps"]);
    assert!(build.script_ran() && build.all_jobs().is_empty());
    assert!(!build.out_dir("app").join("libkernels.a").exists());

    project
        .unset("DOCS_RS")
        .env("HIP_ARCHS", "gfx90a")
        .build_error()
        .assert_says(&["ROCM_PATH"]);
}
