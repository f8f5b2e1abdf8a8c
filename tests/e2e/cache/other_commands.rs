//! `cargo build`, `check` and `clippy` have an `OUT_DIR` each, and compile the kernels once in all.

use hip_tests::{JobKind, Project, Toolchain, on_toolchains};

use super::{NOTHING, light};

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

#[test]
fn a_dependencys_generated_headers_do_not_stand_in_the_way() {
    let project = light();
    let generate = r#"let out = std::env::var("OUT_DIR").unwrap();
        std::fs::write(format!("{out}/generated.h"), "constexpr int generated = 5;").unwrap();
        println!("cargo::metadata=include={out}");"#;
    project
        .manifest("[dependencies]\ndep = { path = \"dep\" }")
        .member("dep", "links = \"dep\"", generate)
        .replace(
            "build.rs",
            ".compile",
            r#".include(std::env::var("DEP_DEP_INCLUDE").unwrap()).compile"#,
        )
        .hip(
            "kernels/b.hip",
            "#include <generated.h>\n__global__ void b(int* p) { *p = generated; }",
        );
    let (first, later) = (project.cargo(&["clippy"]), project.build());
    assert_ne!(first.out_dir("dep"), later.out_dir("dep"));
    assert_eq!(later.all_jobs(), NOTHING);
    assert_eq!(later.record().probe("gfx90a").launch("b"), 5);
}

/// Clang reads a macro's value from the file that a precompiled header names, whatever it holds by then.
#[test]
fn a_precompiled_header_is_not_used_with_another_out_dirs_files() {
    let project = light();
    let generate = r##"let out = std::env::var("OUT_DIR").unwrap();
        println!("cargo::rerun-if-changed=number");
        let [number, hip] = ["number", "include/hip/hip_runtime.h"].map(|it| std::fs::read_to_string(it).unwrap());
        std::fs::create_dir_all(format!("{out}/hip")).unwrap();
        std::fs::write(format!("{out}/hip/hip_runtime.h"), format!("{hip}#define NUMBER {number}")).unwrap();
        hip_build::Build::new().include(out)"##;
    project
        .replace("build.rs", "hip_build::Build::new()", generate)
        .replace("kernels/b.hip", "= 10", "= NUMBER");
    for number in ["111", "222"] {
        project.write("number", number).cargo(&["clippy"]);
    }
    project
        .write("number", "111")
        .append("kernels/b.hip", "// edited");
    assert_eq!(project.build().record().probe("gfx90a").launch("b"), 111);
}
