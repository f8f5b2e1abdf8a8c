//! Kernels that no Rust code names must survive every kind of link.

use hip_tests::{Project, Recording, Run, Toolchain, on_toolchains};

/// A library crate with one kernel, and a program that names only the crate.
fn library_project(toolchain: Toolchain, manifest: &str) -> Project {
    let project = Project::new(toolchain).with_shared_cache();
    project.manifest(manifest);
    project.write(
        "src/lib.rs",
        "#[unsafe(no_mangle)]\npub extern \"C\" fn answer() -> i32 { 42 }\n",
    );
    project.write("src/main.rs", "use app as _;\nfn main() {}\n");
    project.hip(
        "kernels/twice.hip",
        "__device__ int twice(int x) { return 2 * x; }",
    );
    project.hip(
        "kernels/unnamed.hip",
        "__device__ int twice(int);\n__global__ void unnamed(int* p) { *p = twice(*p); }",
    );
    project
}

#[track_caller]
fn assert_registers(project: &Project, program: impl AsRef<std::ffi::OsStr>) {
    let program = Recording::of(project.toolchain(), &mut project.command(program));
    program.assert_complete(&["gfx90a"]);
    assert_eq!(program.kernels(), ["unnamed"]);
    assert_eq!(
        program.probe("gfx90a").launch_on("unnamed", [21; 4], 0)[0],
        42
    );
}

on_toolchains!(drivers: programs_tests_and_c_programs_register);
fn programs_tests_and_c_programs_register(toolchain: Toolchain) {
    let project = library_project(toolchain, "[lib]\ncrate-type = [\"rlib\", \"staticlib\"]");
    let build = project.build();
    assert_registers(&project, build.executable());

    // The link line of docs/linking.md.
    project.write(
        "../main.c",
        "int answer(void);\nint main(void) { return answer() != 42; }\n",
    );
    project
        .command("cc")
        .args([
            "../main.c",
            "-o",
            "../from-c",
            "-Wl,--gc-sections",
            "-Wl,--whole-archive",
        ])
        .arg(build.out_dir("app").join("libkernels.a"))
        .arg("-Wl,--no-whole-archive")
        .arg(build.artifact("libapp.a"))
        .arg("-L")
        .arg(toolchain.library_folder())
        .args(["-lamdhip64", "-lstdc++", "-lpthread", "-ldl", "-lm"])
        .run();
    assert_registers(&project, project.path("../from-c"));

    project.write("tests/outside.rs", "use app as _;\n");
    for target in ["--lib", "--test=outside"] {
        let build = project.cargo(&["test", "--no-run", target]);
        let is_test = |message: &&serde_json::Value| message["profile"]["test"] == true;
        let messages = build.json_lines();
        let test = messages.iter().find(is_test).unwrap();
        assert_registers(&project, test["executable"].as_str().unwrap());
    }
}

on_toolchains!(drivers: kernels_survive_fat_lto_and_strip);
fn kernels_survive_fat_lto_and_strip(toolchain: Toolchain) {
    // `lto` in the profile would have Cargo compile hip-build and its dependencies anew.
    let project = library_project(toolchain, "");
    let build = project.cargo(&["rustc", "--lib", "--", "-Cembed-bitcode=yes"]);
    project
        .command("rustc")
        .args([
            "src/main.rs",
            "--edition=2024",
            "-Clto=fat",
            "-Copt-level=1",
            "-Cstrip=symbols",
        ])
        .args([
            "-Clink-arg=-Wl,--gc-sections",
            "-o",
            "../program",
            "--extern",
        ])
        .arg(format!("app={}", build.artifact("libapp.rlib").display()))
        .arg("-L")
        .arg(toolchain.library_folder())
        .run();
    project
        .command("strip")
        .args(["--strip-all", "../program"])
        .run();
    assert_registers(&project, project.path("../program"));
}
