//! `new` and `init`, outside the checkout.

use std::fs;
use std::path::Path;

use hip_tests::{Run, Toolchain, cargo_hip, files_under, on_toolchains, repository};

use super::assert_prints;
use crate::home::Home;

on_toolchains!([system, rocm7, nvidia]: a_first_session_works);
fn a_first_session_works(toolchain: Toolchain) {
    let home = Home::new(toolchain);
    let added = if toolchain == Toolchain::Nvidia {
        "sm_90"
    } else {
        "gfx908"
    };
    home.hip("", "new saxpy").succeeded();
    home.lock("saxpy");
    assert_prints(&home.hip("saxpy", "doctor").succeeded(), &["probe"]);
    home.hip("saxpy", "arch set --fallback gfx90a,sm_80")
        .succeeded();
    home.hip("saxpy", &format!("arch add {added}")).succeeded();
    let build = home.hip("saxpy", "build").succeeded();
    build.assert_says(&["`fallback-archs`"]);
    assert_eq!(build.stderr.matches("warning").count(), 1, "{build}");
    assert_prints(
        &home.hip("saxpy", "explain").succeeded(),
        &[added, "kernels/saxpy.hip"],
    );
    assert_prints(
        &home.hip("saxpy", "run").succeeded(),
        &["The kernels were built for", added],
    );
}

#[test]
fn a_library_with_its_own_copy_of_hip_build_passes_its_test() {
    let home = Home::new(Toolchain::System);
    home.hip("", "new --lib --vendor --arch mi250 my-kernels")
        .succeeded();
    assert!(
        !home
            .read("my-kernels/Cargo.toml")
            .contains(repository().to_str().unwrap())
    );
    home.lock("my-kernels");
    assert_prints(&home.hip("my-kernels", "test").succeeded(), &["1 passed"]);

    // Another commit of either crate, under the same version number, takes none of those results.
    for package in ["hip-build", "hip-toolchain"] {
        let root = format!("my-kernels/third-party/{package}/src/lib.rs");
        let edited = home.read(&root) + "// Another commit.\n";
        home.project.write(home.path(&root), edited);
        home.hip("my-kernels", "test").succeeded();
        let report = home.hip("my-kernels", "explain --json").succeeded().json();
        assert_eq!(report["libraries"][0]["cached_jobs"], 0, "{package}");
    }
}

#[test]
fn init_overwrites_nothing() {
    let home = Home::new(Toolchain::System);
    let manifest = "# mine\r\n[package]\r\nname = 'old'\r\nedition = '2021'\r\n";
    let mine = [
        ("old/src/main.rs", "fn main() {}"),
        ("old/build.rs", "fn main() { }"),
    ];
    for (path, text) in mine.iter().chain([&("old/Cargo.toml", manifest)]) {
        home.project.write(home.path(path), text);
    }
    home.hip("", "new old")
        .failed()
        .assert_says(&["cargo hip init"]);
    let ran = home.hip("old", "init").succeeded();
    ran.assert_says(&["build.rs was left as it is", "hip_build::Build::new()"]);
    assert_eq!(files_under(home.path("old")).len(), 3);
    let edited = home.read("old/Cargo.toml");
    assert!(
        edited.starts_with(manifest) && edited.contains("[build-dependencies]\r\nhip-build = "),
        "{edited}"
    );

    home.project
        .write(home.path("old/kernels/saxpy.hip"), "// mine");
    home.hip("old", "init --vendor --arch gfx906").succeeded();
    assert_eq!(home.read("old/Cargo.toml"), edited);
    for (path, text) in mine.iter().chain([&("old/kernels/saxpy.hip", "// mine")]) {
        assert_eq!(home.read(path), *text);
    }
}

#[test]
fn init_finds_every_spelling_of_the_dependency() {
    let home = Home::new(Toolchain::System);
    home.project.write(home.path("old/src/lib.rs"), "");
    let after_init = |dependencies: &str| {
        let manifest = format!("[package]\nname = 'old'\n{dependencies}\n");
        home.project.write(home.path("old/Cargo.toml"), manifest);
        home.hip("old", "init").succeeded();
        home.read("old/Cargo.toml")
    };
    for present in [
        "[build-dependencies]\ngpu = { package = 'hip-build', version = '0.1' }",
        "[target.'cfg(unix)'.build-dependencies]\nhip-build = '0.1'",
    ] {
        assert_eq!(after_init(present).matches("hip-build").count(), 1);
    }
    let edited = after_init("[build_dependencies]\ncc = '1'");
    assert!(edited.contains("cc = '1'\nhip-build = "), "{edited}");

    let ran = home.hip("old", "init --bindings").succeeded();
    ran.assert_says(&[r#"Add `features = ["bindings"]`"#, ".bindings(true)"]);
    let edited = home.read("old/Cargo.toml");
    assert!(edited.contains("[dependencies]\nhip-launch = "), "{edited}");
}

#[test]
fn init_gives_a_crate_no_build_script_that_would_fail() {
    let home = Home::new(Toolchain::System);
    let (project, manifest) = (&home.project, "[package]\nname = 'old'\n");
    project.write(home.path("old/Cargo.toml"), manifest);
    project.write(home.path("old/src/lib.rs"), "");
    let ran = home.hip("old", "init").succeeded();
    ran.assert_says(&["build.rs does not exist yet"]);
    assert_eq!(files_under(home.path("old")).len(), 2);
}

#[test]
fn bad_options_create_nothing() {
    let home = Home::new(Toolchain::System);
    for (line, phrase) in [
        ("new a --arch gfx90", "unknown arch"),
        ("new a --hip-build-path /", "no hip-build crate"),
        ("new a --name 1st", "1st"),
    ] {
        home.hip("", line).failed().assert_says(&[phrase]);
        assert!(!home.path("a").exists(), "{line}");
    }
}

#[test]
fn an_install_from_git_gives_a_git_dependency() {
    let home = Home::new(Toolchain::System);
    let version = env!("CARGO_PKG_VERSION");
    let record =
        format!("[v1]\n'cargo-hip {version} (git+file:///srv/hip#abc123)' = ['cargo-hip']");
    home.project
        .write("../root/.crates.toml", record)
        .write("../root/bin/keep", "");
    let installed = home.project.path("../root/bin/cargo-hip");
    fs::hard_link(cargo_hip(), &installed).unwrap();
    let mut command = home.project.command(installed);
    command.args([Path::new("new"), &home.path("a")]).run();
    assert!(home.read("a/Cargo.toml").contains(
        r#"hip-launch = { version = "0.1.0", git = "file:///srv/hip", rev = "abc123" }"#
    ));
}
