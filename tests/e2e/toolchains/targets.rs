//! Cargo's target, and the host flags that come with it.

use std::{env, fs};

use hip_tests::{
    Project, Recording, Run, Toolchain, on_toolchains, repository, scratch_folder, toolchains,
};

use super::tree::{self, CLASSIC};

const AARCH64: &str = "aarch64-unknown-linux-gnu";

const SOURCE: &str = r#"
#include <string>
__global__ void fill(int* p, int n) { int a[8] = {}; a[n] = 1; *p = a[*p]; }
extern "C" int launch(const char* name) { fill<<<1, 1>>>(nullptr, 0); return std::string(name).size(); }
"#;

const MAIN: &str = r#"
unsafe extern "C" { fn launch(name: *const std::ffi::c_char) -> i32; }
fn main() { print!("{} {}", std::env::consts::ARCH, unsafe { launch(c"four".as_ptr()) }); }
"#;

fn project_that_launches(toolchain: Toolchain) -> Project {
    let project = Project::new(toolchain);
    project
        .hip("kernels/fill.hip", SOURCE)
        .write("src/main.rs", MAIN);
    project
}

#[track_caller]
fn assert_launches(program: &Recording, processor: &str) {
    program.assert_complete(&["gfx90a"]);
    assert_eq!(program.launches().len(), 1);
    assert_eq!(program.ran.stdout, format!("{processor} 4"));
}

// One test for all toolchains, since hip-build must first be compiled by the Rust that has this
// target. Its name lets `scripts/test` leave it out where one of them is missing.
#[test]
fn msrv_cross_builds_for_aarch64_with_system_rocm6_and_rocm7() {
    let (target, rust) = (scratch_folder(), toolchains().join("msrv/bin"));
    for toolchain in [
        Toolchain::System,
        Toolchain::Rocm6,
        Toolchain::Rocm7,
        Toolchain::Rocm7NewDriver,
    ] {
        let mut project = project_that_launches(toolchain);
        let root = tree::plant(&project, "../rocm", &CLASSIC);
        project
            .env("ROCM_PATH", &root)
            .env(
                "PATH",
                format!("{}:{}", rust.display(), env::var("PATH").unwrap()),
            )
            .env("CARGO_TARGET_DIR", target.path())
            .env(
                "CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER",
                "aarch64-linux-gnu-gcc",
            )
            .env("HIP_ARCHS", "gfx1030")
            .env("HIP_ARCHS_aarch64_unknown_linux_gnu", "gfx90a");

        // There is no HIP runtime for aarch64 at hand, so the recorder stands in for it.
        let runtime = root.join("lib/aarch64-linux-gnu");
        fs::create_dir(&runtime).unwrap();
        project
            .command("aarch64-linux-gnu-gcc")
            .args(["-shared", "-fPIC", "-o"])
            .args([
                runtime.join("libamdhip64.so"),
                repository().join("tests/src/judge/recorder.c"),
            ])
            .run();
        let build = project
            .command(rust.join("cargo"))
            .args(["build", "--target", AARCH64])
            .run();
        // A name that was misread from this processor's relocations would be reported as missing.
        assert!(!build.stderr.contains("host code registers"), "{build}");

        let mut emulator = project.command("qemu-aarch64");
        emulator
            .args(["-L", "/usr/aarch64-linux-gnu", "-U", "LD_PRELOAD", "-E"])
            .arg(format!("LD_LIBRARY_PATH={}", runtime.display()))
            .arg(target.path().join(AARCH64).join("debug/app"));
        assert_launches(&Recording::of(toolchain, &mut emulator), "aarch64");
    }
}

on_toolchains!(drivers: hardening_and_lto_flags_reach_only_the_host);
fn hardening_and_lto_flags_reach_only_the_host(toolchain: Toolchain) {
    let mut project = project_that_launches(toolchain).with_shared_cache();
    let device_code = |program: &Recording| program.bundles[0].code_objects[0].disassembly();
    let plain = device_code(&project.build().record());

    // What distributions build their packages with.
    project.env(
        "CXXFLAGS",
        "-O2 -fstack-protector-all -fstack-clash-protection -fcf-protection -D_FORTIFY_SOURCE=2 \
         -D_GLIBCXX_ASSERTIONS -Wformat -Werror=format-security -flto=auto -ffat-lto-objects",
    );
    let build = project.build();
    assert!(!build.stderr.contains("warning"), "{}", *build);
    let symbols = project
        .command("nm")
        .arg(&build.report().output)
        .run()
        .stdout;
    assert!(symbols.contains("__stack_chk_fail"), "{symbols}");
    let program = build.record();
    assert_launches(&program, env::consts::ARCH);
    assert_eq!(device_code(&program), plain);

    project.unset("CXXFLAGS");
    project.replace(
        "build.rs",
        "Build::new()",
        r#"Build::new().host_flag("-flto=thin")"#,
    );
    assert_launches(&project.build().record(), env::consts::ARCH);
}

/// The build script fails before Cargo would miss the target's standard library.
#[test]
fn targets_that_cannot_be_served_get_one_clear_error() {
    let project = project_that_launches(Toolchain::System);
    for target in [
        "x86_64-pc-windows-msvc",
        "aarch64-apple-darwin",
        "wasm32-unknown-unknown",
    ] {
        let build = project.try_cargo(&["check", "--target", target]);
        (*build).clone().failed().assert_says(&[target, "Linux"]);
        assert_eq!(build.all_jobs(), [""; 0]);
    }
}

/// No such host runs the tests, so the script takes on the variables that Cargo would set there.
#[test]
fn a_script_on_another_host_can_take_another_route() {
    let mut project = project_that_launches(Toolchain::System);
    project.env("ROCM_PATH", "/no/rocm/here");
    project.write("src/main.rs", r#"fn main() { print!(env!("ROUTE")); }"#);
    for host in ["x86_64-pc-windows-msvc", "aarch64-apple-darwin"] {
        project.build_script(&format!(
            r#"for name in ["HOST", "TARGET"] {{ unsafe {{ std::env::set_var(name, "{host}") }} }}
            let error = Build::new().dir("kernels").try_compile("kernels").unwrap_err();
            println!("cargo::rustc-env=ROUTE={{:?}}", error.kind());"#
        ));
        let program = project.build().executable();
        assert_eq!(project.command(program).run().stdout, "Unsupported");
    }
}

#[test]
fn cxxflags_add_up_with_their_per_target_forms_and_each_reruns_the_script() {
    let mut project = Project::fixture(Toolchain::System, "light");
    let defines = |project: &Project| {
        let build = project.build();
        assert!(build.script_ran());
        let mut flags = build.report().host_command.clone();
        flags.retain(|flag| flag.starts_with("-DFROM"));
        flags
    };
    assert_eq!(defines(project.env("CPPFLAGS", "-DFROM_CPPFLAGS")), [""; 0]);
    let triple = format!("{}-unknown-linux-gnu", env::consts::ARCH);
    let mut expected = Vec::new();
    for (name, flag) in [
        ("CXXFLAGS".to_owned(), "-DFROM_PLAIN=a b"),
        ("HOST_CXXFLAGS".to_owned(), "-DFROM_HOST"),
        (
            format!("CXXFLAGS_{}", triple.replace('-', "_")),
            "-DFROM_UNDERSCORES",
        ),
        (format!("CXXFLAGS_{triple}"), "-DFROM_TRIPLE"),
    ] {
        expected.push(flag);
        assert_eq!(defines(project.env(&name, format!("'{flag}'"))), expected);
    }
    project
        .env("HOST_CXXFLAGS", "-DA='x")
        .build_error()
        .assert_says(&["`HOST_CXXFLAGS` has an unclosed quote"]);
}

on_toolchains!([nvidia]: cxx_names_the_host_compiler_of_nvcc);
fn cxx_names_the_host_compiler_of_nvcc(toolchain: Toolchain) {
    let mut project = Project::new(toolchain);
    project.hip(
        "kernels/fill.hip",
        "__global__ void fill(int* p) { *p = 1; }",
    );
    project.build();
    let compiler = project.script("../bin/my-g++", r#"exec g++ "$@""#);
    let build = project
        .env("HOST_CXX", format!("ccache {} -Wall", compiler.display()))
        .build();
    assert!(build.script_ran());
    let command = build.report().host_command.join(" ");
    assert!(
        command.contains("bin/my-g++") && !command.contains("ccache"),
        "{command}"
    );

    // Cargo applies this table to build scripts, but not to `cargo hip`.
    project
        .unset("HOST_CXX")
        .write(".cargo/config.toml", "[env]\nCXX = 'no-such-g++'");
    project
        .build_error()
        .assert_says(&["`no-such-g++` was not found"]);
    let doctor = project.cargo_hip_command(&["doctor"]).output().unwrap();
    assert!(String::from_utf8_lossy(&doctor.stdout).contains("`no-such-g++` was not found"));
}
