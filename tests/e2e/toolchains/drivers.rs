//! The new offload driver, which is all that clang 24 has.

use hip_tests::{JobKind, Linker, Project, Run, Toolchain, on_toolchains};

/// Two libraries, each with a pair of files that share a variable and a file that shares nothing.
fn write_two_libraries(project: &Project) {
    project.build_script(
        r#"for name in ["one", "two"] {
            Build::new().dir("kernels").define("LIBRARY", name).compile(name);
        }"#,
    );
    let files = [
        (
            "owner",
            "__device__ int shared; __global__ void set() { shared = 1; }",
        ),
        (
            "user",
            "extern __device__ int shared; __global__ void get(int* p) { *p = shared; }",
        ),
        (
            "apart",
            "__managed__ int managed; __global__ void apart() { managed = 1; }",
        ),
    ];
    for (name, code) in files {
        project.hip(
            format!("kernels/{name}.hip"),
            &format!("namespace LIBRARY {{ {code} }}"),
        );
    }
}

/// The new driver lists kernels in a table, where the old one emits calls that register them.
fn uses_the_new_driver(project: &Project, archive: &str) -> bool {
    let symbols = project.command("nm").arg(archive).run().stdout;
    symbols.contains(".offloading.entry.")
}

fn assert_the_fast_path_works(project: &Project) {
    write_two_libraries(project);
    let first = project.build();
    assert!(uses_the_new_driver(
        project,
        first.report_of("one").output.as_str()
    ));
    assert!(!first.jobs(JobKind::Precompile).is_empty());
    assert_eq!(first.report_of("one").groups.len(), 2);

    for linker in Linker::ALL {
        let program = project.build_with_linker(linker).record();
        program.assert_complete(&["gfx90a"]);
        assert_eq!(program.kernels().len(), 6, "{linker:?}");
        assert_eq!(program.bundles.len(), 4, "{linker:?}");
        for library in ["one", "two"] {
            let bundle_of = |name: &str| program.bundle_of(&format!("{library}::{name}"));
            assert_eq!(
                program.copies_of(&format!("{library}::shared"), "gfx90a"),
                1
            );
            assert_eq!(
                [bundle_of("set"), bundle_of("get")],
                [bundle_of("shared"); 2]
            );
            assert_eq!(bundle_of("apart"), bundle_of("managed"));
        }
    }

    project.touch("kernels/apart.hip");
    let touched = project.build();
    assert!(touched.script_ran());
    assert_eq!(touched.all_jobs(), [""; 0]);

    project.replace("kernels/apart.hip", "= 1", "= 2");
    let mut jobs = project.build().all_jobs();
    jobs.dedup();
    let wanted = [
        "Device kernels/apart.hip gfx90a",
        "Host kernels/apart.hip",
        "Link kernels/apart.hip gfx90a",
    ];
    assert_eq!(jobs, wanted);
}

on_toolchains!([rocm7_new_driver]: hipflags_choose_the_new_driver);
fn hipflags_choose_the_new_driver(toolchain: Toolchain) {
    assert_the_fast_path_works(&Project::new(toolchain));
}

on_toolchains!([clang24]: a_compiler_with_no_other_driver_works);
fn a_compiler_with_no_other_driver_works(toolchain: Toolchain) {
    assert_the_fast_path_works(&Project::new(toolchain));
}

on_toolchains!([rocm7]: the_old_driver_stays_the_default);
fn the_old_driver_stays_the_default(toolchain: Toolchain) {
    let project = Project::new(toolchain).with_shared_cache();
    project.hip("kernels/a.hip", "__global__ void a() {}");
    assert!(!uses_the_new_driver(
        &project,
        project.build().report().output.as_str()
    ));
}

on_toolchains!([rocm7_new_driver]: the_link_gets_the_flags_that_are_meant_for_it);
fn the_link_gets_the_flags_that_are_meant_for_it(toolchain: Toolchain) {
    let mut project = Project::fixture(toolchain, "light");
    let mut code_with = |flags: &str| {
        project.env("HIPFLAGS", format!("--offload-new-driver {flags}"));
        let program = project.build().record();
        let bundle = &program.bundles[program.bundle_of("a")];
        bundle.code_object("gfx90a").bytes.clone()
    };
    let plain = code_with("");
    assert!(code_with("-Xarch_host -O0") == plain);
    let marked = code_with("-Xoffload-linker --defsym=linker_mark=1");
    assert!(marked.windows(11).any(|bytes| bytes == b"linker_mark"));
}
