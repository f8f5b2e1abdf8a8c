//! `compile-commands`, judged by the real clangd.

use std::path::Path;

use hip_tests::{Project, Ran, Run, Toolchain, on_toolchains, repository};
use serde_json::Value;

use super::{hip, small_project};

/// Parses the file as an editor would. Trying every refactoring at every token is left out.
fn check(project: &Project, clangd: &Path, file: &Path) -> Ran {
    let mut command = project.command(clangd);
    command
        .env_remove("LD_LIBRARY_PATH")
        .arg(format!("--check={}", file.display()))
        .arg("--check-lines=1")
        .try_run()
}

on_toolchains!([system, rocm7, nvidia]: clangd_checks_the_example);
fn clangd_checks_the_example(toolchain: Toolchain) {
    let mut project = Project::new(toolchain).with_shared_cache();
    project.env("HIP_ARCHS", toolchain.arch());
    project.copy_in(repository().join("example-project"), "");
    let crates = format!("{}/hip-", repository().display());
    project
        .replace("Cargo.toml", "../hip-", &crates)
        .replace("random/Cargo.toml", "../../hip-", &crates)
        .append("Cargo.toml", "[workspace]");
    let launcher = "kernels/signal/kernels.hip";
    project.append(launcher, "void launch() { do_nothing<<<1, 1>>>(); }");
    hip(&project, "compile-commands").succeeded();

    let clangd = match toolchain {
        Toolchain::System => "clangd".into(),
        Toolchain::Nvidia => Toolchain::Rocm6.llvm_tool("clangd"),
        _ => toolchain.llvm_tool("clangd"),
    };
    let launcher = &project.path(launcher);
    check(&project, &clangd, launcher)
        .succeeded()
        .assert_says(&["Compile command from CDB"]);
    project.write(
        launcher,
        project.read(launcher) + "__global__ void wrong() { threadIdx.w; }",
    );
    check(&project, &clangd, launcher)
        .failed()
        .assert_says(&["no member named 'w'"]);
}

#[test]
fn a_broken_kernel_still_gets_its_entry_and_other_entries_stay() {
    let project = small_project(Toolchain::System).with_shared_cache();
    let entry = |file| {
        format!(
            r#"{{"directory": {:?}, "file": "{file}", "command": "cc"}}"#,
            project.root()
        )
    };
    project
        .write("kernels/a.hip", "not C++")
        .write("other.c", "")
        .write(
            "compile_commands.json",
            format!("[{}, {}]", entry("other.c"), entry("gone.c")),
        );
    hip(&project, "compile-commands")
        .succeeded()
        .assert_says(&["the build failed"]);
    let entries: Vec<Value> = serde_json::from_str(&project.read("compile_commands.json")).unwrap();
    let files: Vec<&str> = entries
        .iter()
        .map(|entry| entry["file"].as_str().unwrap())
        .collect();
    assert_eq!(
        files,
        [project.path("kernels/a.hip").to_str().unwrap(), "other.c"]
    );

    project.write("compile_commands.json", "my notes");
    hip(&project, "compile-commands")
        .failed()
        .assert_says(&["not a compilation database"]);
    assert_eq!(project.read("compile_commands.json"), "my notes");
}
