//! What `cargo hip package` puts into an archive.

use hip_tests::{Project, Run, Toolchain};

use super::{hip, small_project};

/// The paths in the archive, sorted.
fn packaged(project: &Project, arguments: &str) -> Vec<String> {
    let ran = hip(
        project,
        &format!("package --profile dev --json {arguments}"),
    );
    let document = ran.succeeded().json();
    let archive = document["archives"][0]["file"].as_str().unwrap();
    let listing = project.command("tar").args(["-tf", archive]).run().stdout;
    let paths = listing.lines().map(|line| line.split_once('/').unwrap().1);
    paths.map(str::to_owned).collect()
}

#[test]
fn an_archive_has_what_this_build_made_and_what_the_manifest_names() {
    let project = small_project(Toolchain::System);
    project.build_script(r#"Build::new().dir("kernels").compile_module("old");"#);
    project.build();

    project.manifest("[features]\nmore = []\n[package.metadata.hip]\npackage-files = [\"./data\", \"../run.sh\"]");
    for file in [
        "README.md",
        "LICENSE-MIT",
        "data/deep/empty",
        "data/.hidden",
        "../run.sh",
        "licensed.txt",
    ] {
        project.write(file, "");
    }
    project.hip("kernels/b.hip", "__global__ void wave32() {}");
    project.hip("kernels/c.hip", "__global__ void never() {}");
    project.build_script(
        r#"Build::new().dir("kernels")
            .file_with("kernels/b.hip", |file| { file.only_archs(["rdna2"]); })
            .file_with("kernels/c.hip", |file| { file.only_archs(["rdna3"]); })
            .compile_modules("new");
        if cfg!(feature = "more") { Build::new().file("kernels/a.hip").compile_module("more"); }"#,
    );
    let documents = "LICENSE-MIT README.md bin/app data/deep/empty manifest.json";
    assert_eq!(
        packaged(&project, "--arch gfx90a,gfx1030").join(" "),
        format!("{documents} modules/new/a.hipfb modules/new/b.hipfb run.sh")
    );
    let explained = hip(&project, "explain --json").succeeded().json();
    assert_eq!(explained["libraries"].as_array().unwrap().len(), 1);
    assert_eq!(
        packaged(&project, "--features more").join(" "),
        format!("{documents} modules/more.hipfb modules/new/a.hipfb run.sh")
    );

    project.remove("data");
    let failed = hip(&project, "package --profile dev -F more").failed();
    failed.assert_says(&["data`", "package-files"]);
    project.build_script("");
    let failed = hip(&project, "package --profile dev -F more").failed();
    failed.assert_says(&["nothing in this build uses hip-build"]);
}
