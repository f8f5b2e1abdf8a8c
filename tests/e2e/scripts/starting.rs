//! Programs find the runtime that they were linked with.

use hip_tests::{Project, Run, Toolchain, command, on_toolchains};

use super::{hip, small_project};

/// Prints the file of the runtime that the program has loaded.
const MAIN: &str = r#"unsafe extern "C" { fn hipRuntimeGetVersion(version: *mut i32) -> i32; }
fn main() {
    unsafe { hipRuntimeGetVersion(&mut 0) };
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    print!("{}", maps.split_whitespace().find(|word| word.contains("libamdhip64")).unwrap());
}
#[test] fn starts() { main() }"#;

fn outside_the_system(toolchain: Toolchain) -> (Project, String) {
    let mut project = small_project(toolchain);
    project.unset("LD_LIBRARY_PATH").write("src/main.rs", MAIN);
    let runtime = toolchain.library_folder().join("libamdhip64.so");
    (
        project,
        runtime.canonicalize().unwrap().display().to_string(),
    )
}

on_toolchains!([rocm6]: programs_start_in_any_prefix, a_modules_crate_links_the_same_install);
fn programs_start_in_any_prefix(toolchain: Toolchain) {
    let (project, runtime) = outside_the_system(toolchain);
    assert_eq!(project.cargo_command(&["run"]).run().stdout, runtime);
    project.cargo_command(&["test"]).run();

    let program = project.path("target/debug/app");
    assert_eq!(command(&program).try_run().status.code(), Some(127));
    let exports = hip(&project, "env").succeeded().stdout;
    let in_shell = format!("{exports} target/debug/app");
    assert_eq!(
        project.command("sh").args(["-c", &in_shell]).run().stdout,
        runtime
    );
    let listed = hip(&project, "env --json").succeeded().json();
    let folder = listed["variables"]["LD_LIBRARY_PATH"].as_str().unwrap();
    assert_eq!(folder, toolchain.library_folder().to_str().unwrap());

    project
        .replace("build.rs", ".compile", ".rpath(true).compile")
        .build();
    assert_eq!(command(&program).run().stdout, runtime);
}

fn a_modules_crate_links_the_same_install(toolchain: Toolchain) {
    let (project, runtime) = outside_the_system(toolchain);
    project.build_script(
        r#"Build::new().dir("kernels").compile_module("kernels");
        println!("cargo:rustc-link-lib=amdhip64");"#,
    );
    assert_eq!(project.cargo_command(&["run"]).run().stdout, runtime);
}
