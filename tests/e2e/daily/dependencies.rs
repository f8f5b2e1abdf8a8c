//! An application's arch list, and its dependencies' kernels.

use hip_tests::{Project, Toolchain};

use super::hip;

#[test]
fn a_list_that_does_not_reach_a_dependency_is_pointed_out() {
    let project = Project::new(Toolchain::System).with_shared_cache();
    let list = |archs: &str| format!("[package.metadata.hip]\narchs = \"{archs}\"");
    let script = r#"Build::new().dir("kernels").compile("kernels");"#;
    project
        .build_script("")
        .manifest(&format!(
            "[dependencies]\ngpu = {{ path = \"gpu\" }}\n{}",
            list("gfx1030")
        ))
        .member("gpu", &list("gfx90a"), script)
        .hip(
            "gpu/kernels/a.hip",
            "__global__ void fill(int* p) { *p = 1; }",
        );
    let advice = [
        "dependency `gpu`",
        "for gfx90a",
        "cargo hip arch set --pin gfx1030",
    ];
    for line in ["arch", "build", "run"] {
        hip(&project, line).succeeded().assert_says(&advice);
    }
    let is_quiet = |line: &str| !hip(&project, line).succeeded().stderr.contains("--pin");
    assert!(is_quiet("build --arch gfx90a") && is_quiet("arch -p gpu"));
    project.replace("gpu/Cargo.toml", "gfx90a", "gfx90a,gfx10-3-generic");
    assert!(is_quiet("arch"));
    project.replace("gpu/Cargo.toml", ",gfx10-3-generic", "");
    hip(&project, "arch set --pin gfx1030").succeeded();
    assert!(is_quiet("arch"));

    project.remove(".cargo/config.toml");
    let script = r#"Build::new().dir("kernels").compile_device_library("kernels");"#;
    project
        .member("gpu", "links = \"gpu\"", script)
        .hip("gpu/kernels/a.hip", "__device__ int one() { return 1; }");
    // Only a build shows that the library has no kernel any more.
    project.build();
    assert!(is_quiet("build"));
}
