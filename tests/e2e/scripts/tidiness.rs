//! What a build leaves behind, and how much it says.

use std::fs;

use hip_tests::{Project, Run, Toolchain};

use super::small_project;

#[test]
fn out_dir_has_no_links_and_a_new_header_is_still_noticed() {
    let project = Project::new(Toolchain::System).with_shared_cache();
    project.hip(
        "a.hip",
        "#include <size.h>\n__global__ void fill(int* p) { *p = SIZE; }",
    );
    project.write("late/size.h", "#define SIZE 1");
    project.build_script(r#"Build::new().file("a.hip").includes(["early", "late"]).compile("k");"#);
    let mut find = project.command("find");
    let links = find
        .arg(project.build().out_dir("app"))
        .args(["-type", "l"]);
    assert_eq!(links.run().stdout, "");
    assert!(!project.build().script_ran());
    project.write("early/size.h", "#define SIZE 2");
    assert_eq!(project.build().record().probe("gfx90a").launch("fill"), 2);
}

#[test]
fn a_script_that_keeps_rewriting_a_header_is_told() {
    let project = small_project(Toolchain::System);
    project.append("kernels/a.hip", "#include \"sizes.h\"");
    project.build_script(
        r##"std::thread::sleep(std::time::Duration::from_millis(20));
        std::fs::write("kernels/sizes.h", "#define TILE 16").unwrap();
        Build::new().dir("kernels").compile("kernels");"##,
    );
    assert!(!project.build().stderr.contains("sizes.h"));
    project
        .build()
        .assert_says(&["kernels/sizes.h` is newer", "`OUT_DIR`"]);
    project.replace("build.rs", "std::fs::write", "// ");
    assert!(!project.build().stderr.contains("sizes.h"));
    assert!(!project.build().script_ran());
}

#[test]
fn an_error_is_not_buried_under_directives() {
    let project = small_project(Toolchain::System);
    project.write("broken.hip", "#error broken");
    for failure in [
        r#"Build::new().file("broken.hip").compile("broken");"#,
        r#"Build::new().file("broken.hip").try_compile("broken").expect("broken");"#,
    ] {
        project.build_script(&format!(
            r#"Build::new().dir("kernels").compile("kernels"); {failure}"#
        ));
        let failed = project.try_cargo(&["build"]);
        failed.assert_says(&["broken"]);
        assert!(failed.stderr.matches("cargo:").count() < 15, "{}", *failed);
    }
}

#[test]
fn a_fall_back_is_said_once_and_cargo_can_be_told_less() {
    let project = small_project(Toolchain::System);
    project.manifest("[package.metadata.hip]\narchs = \"native\"\nfallback-archs = \"gfx90a\"");
    project.hip("b.hip", "#warning mind this");
    project.build_script(
        r#"Build::new().dir("kernels").cargo_metadata(false).compile("kernels");
        Build::new().dir("kernels").compile_module("module");
        Build::new().file("b.hip").cargo_warnings(false).cargo_metadata(false).compile("b");"#,
    );
    let build = project.build();
    let warnings: Vec<_> = build
        .stderr
        .lines()
        .filter(|it| it.starts_with("warning"))
        .collect();
    assert!(
        warnings.len() == 1 && warnings[0].contains("`fallback-archs`: gfx90a"),
        "{}",
        *build
    );
    let directives = fs::read_to_string(build.out_dir("app").with_file_name("output")).unwrap();
    assert!(!directives.contains("rustc-link-lib") && directives.contains("rerun-if-changed"));
}
