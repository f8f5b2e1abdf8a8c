//! `native`, through the real `rocm_agent_enumerator`: Debian 12 has an old one and ROCm 6 a new one.

use std::path::Path;

use hip_tests::{Project, Toolchain, on_toolchains};

use super::{hip, listed, small_project};

on_toolchains!([system, rocm6]: every_gpu_is_found_once);
fn every_gpu_is_found_once(toolchain: Toolchain) {
    let mut project = Project::new(toolchain);
    project.write(
        "gpus",
        "gfx1030\n#gfx803\ngfx90a:xnack+\ngfx1030\ngfx11-generic\ngfx000\n",
    );
    project.env("ROCM_TARGET_LST", "gpus");
    assert_eq!(listed(&project, "arch native"), "gfx90a gfx1030");
    hip(&project, "arch native").assert_says(&["rocm_agent_enumerator"]);
    assert_eq!(
        listed(&project, "arch --arch native,gfx906"),
        "gfx906 gfx90a gfx1030"
    );
    project.env("HSA_OVERRIDE_GFX_VERSION", "9.0.8");
    assert_eq!(listed(&project, "arch native"), "gfx908");
    project.env("HSA_OVERRIDE_GFX_VERSION", "gfx908");
    hip(&project, "arch native")
        .failed()
        .assert_says(&["HSA_OVERRIDE_GFX_VERSION", "three decimal numbers"]);
}

on_toolchains!([system, rocm6]: no_gpu_gives_the_fallback_or_a_plain_error);
fn no_gpu_gives_the_fallback_or_a_plain_error(toolchain: Toolchain) {
    if Path::new("/dev/kfd").exists() {
        eprintln!("skipped: this machine has an AMD GPU");
        return;
    }
    let mut project = small_project(toolchain);
    project
        .env("HIP_PLATFORM", "amd")
        .manifest("metadata.hip.archs = 'native'");
    let refusal = project.build_error();
    refusal.assert_says(&["no GPU was found", "HIP_ARCHS=", "fallback-archs"]);
    assert!(!refusal.stderr.contains("Traceback"), "{}", *refusal);
    hip(&project, "arch native")
        .failed()
        .assert_says(&["no GPU was found"]);
    hip(&project, "arch set --fallback gfx1030").succeeded();
    assert_eq!(listed(&project, "arch"), "gfx1030");
}

#[test]
fn a_build_never_keeps_a_stale_answer() {
    let mut project = small_project(Toolchain::System).with_shared_cache();
    let list = project.path("../gpus");
    project
        .env("ROCM_TARGET_LST", list)
        .write("../gpus", "gfx90a\n");
    project.manifest("metadata.hip.archs = 'native'");
    let built = |project: &Project| project.build().report().archs.join(" ");
    assert_eq!(built(&project), "gfx90a");
    assert!(!project.build().script_ran());
    project.write("../gpus", "gfx1030\n");
    assert_eq!(built(&project), "gfx1030");
    project.env("HSA_OVERRIDE_GFX_VERSION", "9.0.10");
    assert_eq!(built(&project), "gfx90a");
    project.unset("HSA_OVERRIDE_GFX_VERSION");
    assert_eq!(built(&project), "gfx1030");

    // A list that does not ask for `native` does not depend on any of this.
    project.manifest("").build();
    project
        .env("HSA_OVERRIDE_GFX_VERSION", "10.3.0")
        .write("../gpus", "gfx906\n");
    assert!(!project.build().script_ran());
}
