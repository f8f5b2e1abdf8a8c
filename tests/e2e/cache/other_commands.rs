//! `cargo build`, `check` and `clippy` have an `OUT_DIR` each, and compile the kernels once in all.

use hip_tests::{JobKind, Project, Toolchain, on_toolchains};

use super::NOTHING;

on_toolchains!([system, nvidia]: kernels_compile_once_for_all_commands);
fn kernels_compile_once_for_all_commands(toolchain: Toolchain) {
    let project = Project::new(toolchain);
    project
        .manifest("[features]\nextra = []\n[dependencies]\nhelpers = { path = \"helpers\" }")
        .member(
            "helpers",
            "links = \"helpers\"",
            r#"Build::new().file("seven.hip").compile_device_library("helpers");"#,
        )
        .hip("helpers/seven.hip", "__device__ int seven() { return 7; }")
        .hip(
            "kernels/a.hip",
            "__device__ int seven(); __global__ void a(int* p) { *p = seven(); }",
        )
        .write("src/main.rs", "use helpers as _;\nfn main() {}");
    let first = project.cargo(&["clippy"]);
    assert!(!first.jobs(JobKind::Link).is_empty());
    for command in [&["check"][..], &["build"], &["build", "--features=extra"]] {
        let later = project.cargo(command);
        assert_ne!(later.out_dir("app"), first.out_dir("app"));
        assert_eq!(later.all_jobs(), NOTHING, "{command:?}");
    }

    // An editor's check compiles an edit, and the build finds it done.
    project.replace("kernels/a.hip", "= seven()", "= seven() + 1");
    assert!(!project.cargo(&["clippy"]).all_jobs().is_empty());
    let build = project.build();
    assert_eq!(build.all_jobs(), NOTHING);
    if toolchain != Toolchain::Nvidia {
        assert_eq!(build.record().probe("gfx90a").launch("a"), 8);
    }
}
