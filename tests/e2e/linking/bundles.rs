//! What the runtime and the host linker demand of a bundle.

use hip_tests::{Project, Toolchain, on_toolchains};

fn project_with(toolchain: Toolchain, calls: &str) -> Project {
    let project = Project::new(toolchain).with_shared_cache();
    project.build_script(&format!(
        r#"Build::new().dir("kernels"){calls}.compile("kernels");"#
    ));
    project.hip(
        "kernels/fill.hip",
        "__global__ void fill(int* p) { *p = 1; }",
    );
    project
}

on_toolchains!([rocm6, rocm7, rocm7_new_driver]: compressed_bundles_have_the_version_that_runtimes_read);
fn compressed_bundles_have_the_version_that_runtimes_read(toolchain: Toolchain) {
    let project = project_with(toolchain, ".compress(true)");
    let program = project.build().record();
    program.assert_complete(&["gfx90a"]);
    let bundle = &program.bundles[0];
    assert_eq!(bundle.bytes[..6], *b"CCOB\x02\0");
    assert!(bundle.bytes.len() < bundle.code_objects[0].bytes.len());
    assert_eq!(program.probe("gfx90a").launch("fill"), 1);
}

#[test]
fn compression_is_refused_for_a_runtime_that_cannot_read_it() {
    let project = project_with(Toolchain::System, ".compress(true)");
    project.build_error().assert_says(&["compress", "6.2"]);
}

on_toolchains!([rocm7]: exact_targets_precede_generic_ones);
fn exact_targets_precede_generic_ones(toolchain: Toolchain) {
    let project = project_with(toolchain, r#".archs(["gfx11-generic", "gfx1100"])"#);
    let program = project.build().record();
    program.assert_complete(&["gfx11-generic", "gfx1100"]);
    let table = String::from_utf8_lossy(&program.bundles[0].bytes[..4096]);
    assert!(table.find("--gfx1100").unwrap() < table.find("--gfx11-generic").unwrap());
    assert_eq!(program.probe("gfx1100").launch("fill"), 1);
}

on_toolchains!([rocm7]: a_table_that_the_runtime_would_cut_short_is_refused);
fn a_table_that_the_runtime_would_cut_short_is_refused(toolchain: Toolchain) {
    let mut archs = Vec::new();
    for processor in [
        "gfx906",
        "gfx908",
        "gfx90a",
        "gfx942",
        "gfx950",
        "gfx9-4-generic",
    ] {
        for features in [
            "sramecc+:xnack+",
            "sramecc+:xnack-",
            "sramecc-:xnack+",
            "sramecc-:xnack-",
        ] {
            archs.push(format!("{processor}:{features}"));
        }
    }
    for processor in
        "801 810 900 902 904 909 90c 1010 1011 1012 1013 9-generic 10-1-generic".split(' ')
    {
        archs.extend(["xnack+", "xnack-"].map(|xnack| format!("gfx{processor}:{xnack}")));
    }
    archs.extend(["rdna2", "rdna3", "rdna4", "gfx1150", "gfx1151"].map(String::from));

    let build = project_with(toolchain, &format!(".archs({archs:?})")).build_error();
    build.assert_says(&["4096"]);
    assert_eq!(
        build.all_jobs(),
        [""; 0],
        "it is known before anything is compiled"
    );
}

#[test]
fn device_code_past_the_reach_of_relocations_is_refused_before_the_host_link() {
    // Pages of 1 GiB make a huge code object quickly. No cache is to keep it.
    let calls =
        r#".link_flag("-zmax-page-size=0x40000000").link_flag("-zseparate-loadable-segments")"#;
    let build = project_with(Toolchain::System, calls)
        .unset("HIP_BUILD_CACHE")
        .build_error();
    build.assert_says(&["2 GiB", "compress", "compile_module"]);
    assert!(!build.stderr.contains("relocation"), "{}", *build);
}
