//! Machines without a toolchain.

use hip_tests::{Project, Run, Toolchain};

use super::{main_with_index, small_project};

fn without_toolchain() -> Project {
    let mut project = small_project(Toolchain::System);
    project
        .env("ROCM_PATH", "/nowhere")
        .env("HIP_ARCHS", "native");
    project
}

#[test]
fn a_missing_toolchain_is_one_kind_whatever_else_is_missing() {
    let mut project = without_toolchain();
    project.build_script(
        r#"let (mut whole, mut broken) = (Build::new(), Build::new());
        whole.dir("kernels");
        broken.file("generated-by-a-missing-tool.hip");
        let kinds = [
            whole.try_compile("a").err(),
            whole.try_compile_modules("b").err(),
            whole.try_get_archs().err(),
            whole.try_get_toolchain().err(),
            broken.try_compile("c").err(),
        ];
        println!("cargo:rustc-env=KINDS={:?}", kinds.map(|error| error.map(|error| error.kind())));"#,
    );
    project.write("src/main.rs", r#"fn main() { print!(env!("KINDS")); }"#);
    let kinds = |project: &Project| {
        let printed = project.command(project.build().executable()).run().stdout;
        printed
            .replace("Some", "")
            .replace(['(', ')', ',', '[', ']'], "")
    };
    assert_eq!(kinds(&project), ["Toolchain"; 5].join(" "));
    project.unset("ROCM_PATH");
    assert_eq!(kinds(&project), "Arch Arch Arch None Config");
}

#[test]
fn a_skipped_build_can_be_checked_and_never_built() {
    let mut project = without_toolchain();
    project.env("HIP_BUILD_SKIP", "1");
    let script = |output: &str| {
        format!(
            r#"let mut build = Build::new();
            assert!(build.get_archs().is_empty() && build.get_toolchain().include_dirs().is_empty());
            build.dir("kernels").{output}("kernels");"#
        )
    };
    for (output, item) in [("compile", "ARCHS"), ("compile_modules", "A.bytes")] {
        project.build_script(&script(output));
        let statement =
            format!(r#"println!("{{:?}} {{}}", index::{item}, env!("HIP_BUILD_ARCHS"));"#);
        project.write("src/main.rs", main_with_index(&statement));
        project.cargo(&["check"]);
        project.build_error().assert_says(&["HIP_BUILD_SKIP"]);
    }
    project.write("src/lib.rs", "");
    let library = project.try_cargo(&["build", "--lib"]);
    assert!(!library.status.success(), "{}", *library);

    project.build_script(r#"Build::new().dir("kernels").compile_modules("kernels");"#);
    project.cargo(&["check"]);
    project.unset("HIP_BUILD_SKIP");
    let checked = project.try_cargo(&["check"]);
    assert!(!checked.status.success(), "{}", *checked);
}
