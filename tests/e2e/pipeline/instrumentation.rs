//! Flags that make clang write more files, or make host code need another library.

use std::fs;
use std::path::{Path, PathBuf};

use hip_tests::{Outcome, Project, Run, Toolchain, command, files_under, on_toolchains};

/// A program that prints what `on_host` returns for 1, with `flags` in a nested response file.
fn project_with(toolchain: Toolchain, flags: &str, body: &str) -> Project {
    let project = Project::fixture(toolchain, "light");
    let main = r#"unsafe extern "C" { safe fn on_host(x: i32) -> i32; }
                  fn main() { print!("{}", on_host(1)); }"#;
    project
        .replace("build.rs", ".compile", r#".flag("@flags").compile"#)
        .write("flags", "@more-flags")
        .write("more-flags", flags)
        .write("src/main.rs", main)
        .append(
            "kernels/a.hip",
            &format!("extern \"C\" int on_host(int x) {{ {body} }}"),
        );
    project
}

fn side_files(build: &Outcome) -> PathBuf {
    build
        .out_dir("app")
        .join("hip-build/kernels/side-files/kernels")
}

fn in_package(project: &Project) -> Vec<PathBuf> {
    let mut files = files_under(project.root());
    files.retain(|file| !file.starts_with(project.path("target")));
    files
}

on_toolchains!([system, rocm6, rocm7, clang24]: side_files_are_kept_and_cached);
fn side_files_are_kept_and_cached(toolchain: Toolchain) {
    let flags = "-g -gsplit-dwarf --coverage -ftime-trace -fstack-usage -fsave-optimization-record -MD -MF deps.d";
    let project = project_with(toolchain, flags, "return x + 6;");
    project.replace(
        "build.rs",
        ".compile",
        r#".link_flag("-Map=device.map").compile"#,
    );
    let sources = in_package(&project);
    let build = project.build();
    let folder = side_files(&build);
    let assert_all_exist = || {
        let host = ["dwo", "gcno", "json", "su", "opt.yaml", "d"].map(|end| format!("host.{end}"));
        let device = ["opt.yaml", "link.map"].map(|end| format!("gfx90a.{end}"));
        for ending in host.iter().chain(&device) {
            let file = folder.join(format!("a.hip.{ending}"));
            assert!(file.exists(), "{file:?} in {:#?}", files_under(&folder));
        }
    };
    assert_all_exist();
    assert_eq!(in_package(&project), sources);
    let dwo = folder.join("a.hip.host.dwo");
    let holds =
        |file: &Path, text: &str| String::from_utf8_lossy(&fs::read(file).unwrap()).contains(text);
    assert!(holds(&build.executable(), dwo.to_str().unwrap()) && holds(&dwo, "on_host"));
    assert_eq!(toolchain.command(build.executable()).run().stdout, "7");
    assert!(folder.join("a.hip.host.gcda").exists());
    assert_eq!(build.record().probe("gfx90a").launch("b"), 10);
    assert!(!project.build().script_ran());

    fs::remove_dir_all(&folder).unwrap();
    assert_eq!(project.touch("kernels/a.hip").build().all_jobs(), [""; 0]);
    assert_all_exist();

    project.write("more-flags", "-save-temps");
    project
        .build_error()
        .assert_says(&["-save-temps", "HIP_BUILD_KEEP"]);
}

on_toolchains!([system, rocm7]: coverage_counts_host_code);
fn coverage_counts_host_code(toolchain: Toolchain) {
    let project = project_with(
        toolchain,
        "-fprofile-instr-generate -fcoverage-mapping",
        "return x + 6;",
    );
    let build = project.build();
    assert_eq!(project.command(build.executable()).run().stdout, "7");
    let counts = command(toolchain.llvm_tool("llvm-profdata"))
        .args(["show", "--function=on_host"])
        .arg(project.path("default.profraw"))
        .run();
    assert!(counts.stdout.contains("Function count: 1"), "{counts}");
}

on_toolchains!([system, rocm7]: sanitizers_check_host_code);
fn sanitizers_check_host_code(toolchain: Toolchain) {
    let body = "int* p = new int[1]{x + 2147483647}; delete[] p; return *(volatile int*)p;";
    let mut project = project_with(toolchain, "-fsanitize=undefined", body);
    let run = |project: &Project| project.command(project.build().executable()).try_run();
    run(&project).assert_says(&["signed integer overflow"]);
    project.write("flags", "");
    run(project.env("CXXFLAGS", "-fsanitize=address"))
        .assert_says(&["heap-use-after-free", "operator new"]);
    run(project.env("CXXFLAGS", "-fsanitize=thread")).assert_says(&["ThreadSanitizer"]);
}

#[test]
fn a_missing_runtime_is_named_with_its_remedy() {
    let body = "return x;";
    let project = project_with(
        Toolchain::System,
        "-fsanitize=address -resource-dir=/nowhere",
        body,
    );
    project
        .build_error()
        .assert_says(&["libclang_rt.asan", "libclang-rt-N-dev"]);
}
