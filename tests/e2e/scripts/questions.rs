//! What a script can ask, and the choice of a vendor.

use hip_tests::{Project, Run, Toolchain, on_toolchains};

use super::hip;

/// The script builds nothing, and passes its answers to the program.
fn asking(toolchain: Toolchain, calls: &str) -> Project {
    let project = Project::new(toolchain);
    project.build_script(&format!(
        r#"let mut build = Build::new();
        let build = (&mut build){calls};
        let it = build.get_toolchain();
        assert!(it.compiler().is_file() && it.compiler().starts_with(it.root()));
        let has = |name: &str| it.include_dirs().iter().any(|folder| folder.join(name).is_file());
        let has_runtime = ["libamdhip64.so", "libcudart.so"].iter().any(|name| it.library_dir().join(name).exists());
        assert!(has("hip/hip_runtime.h") && has_runtime && build.get_platform() == it.platform());
        println!("cargo:rustc-env=ANSWER={{:?}} {{:?}} {{:?}}", it.platform(), it.hip_version(), build.get_archs());"#
    ));
    project.write("src/main.rs", r#"fn main() { print!(env!("ANSWER")); }"#);
    project
}

fn answer(project: &Project) -> String {
    project.command(project.build().executable()).run().stdout
}

on_toolchains!([rocm6]: a_script_learns_the_install_and_the_archs);
fn a_script_learns_the_install_and_the_archs(toolchain: Toolchain) {
    let mut project = asking(toolchain, r#".only_archs(["cdna2", "rdna3"])"#);
    assert_eq!(answer(&project), r#"Amd Some((6, 4)) ["gfx90a"]"#);
    assert!(!project.build().script_ran());
    project.env("HIP_ARCHS", "gfx1100,mi250,gfx1030");
    assert_eq!(
        answer(&project),
        r#"Amd Some((6, 4)) ["gfx90a", "gfx1100"]"#
    );
}

on_toolchains!([nvidia]: a_list_selects_nvidia_in_all_its_spellings, a_feature_chooses_the_vendor);
fn a_list_selects_nvidia_in_all_its_spellings(toolchain: Toolchain) {
    let mut project = asking(toolchain, ".ptx(true)");
    project
        .unset("HIP_PLATFORM")
        .env("HIP_ARCHS", "75;8.6+PTX 80,90");
    assert_eq!(
        answer(&project),
        r#"Nvidia Some((5, 7)) ["sm_75", "sm_80", "sm_86+ptx", "sm_90+ptx"]"#
    );
}

fn a_feature_chooses_the_vendor(toolchain: Toolchain) {
    let mut project = Project::new(toolchain);
    project.unset("HIP_PLATFORM").unset("HIP_PATH");
    project.manifest(
        "[features]\ncuda = []\ngpu = [\"cuda\"]\n[package.metadata.hip]\narchs = \"gfx90a,sm_80\"",
    );
    project.write(
        "kernels/a.hip",
        "__attribute__((device)) int one() { return 1; }",
    );
    project.build_script(
        r#"let platform = if cfg!(feature = "cuda") { Platform::Nvidia } else { Platform::Amd };
        Build::new().platform(platform).dir("kernels").compile("kernels");"#,
    );
    project.cargo(&["build", "--features=gpu"]);
    assert_eq!(project.build().report().archs, ["gfx90a"]);
    for (line, arch) in [("arch", "gfx90a\n"), ("arch -F gpu", "sm_80\n")] {
        assert_eq!(hip(&project, line).succeeded().stdout, arch);
    }
    let explained = hip(&project, "explain --features gpu --json").succeeded();
    assert_eq!(explained.json()["libraries"][0]["platform"], "nvidia");

    project.env("HIP_PLATFORM", "nvidia");
    let build = project.build();
    build.assert_says(&["which the build script chose"]);
    assert_eq!(build.report().archs, ["gfx90a"]);
}

#[test]
fn every_verb_that_selects_packages_takes_features() {
    let project = Project::bare(Toolchain::System, "app");
    for verb in "arch compile-commands doctor env explain package prebuild".split(' ') {
        let help = hip(&project, &format!("{verb} --help")).succeeded().stdout;
        for option in ["-F, --features", "--all-features", "--no-default-features"] {
            assert!(help.contains(option), "{verb} lacks {option}");
        }
    }
}
