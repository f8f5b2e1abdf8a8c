//! Toolchains that are nearly right, put together from real parts. `doctor` and a build must
//! both fail, and both give the fix.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use hip_tests::{Project, Toolchain, on_toolchains};

use super::{assert_prints, hip, small_project};

/// Lays out a copy of `toolchain` with some parts replaced or, given no path, left out.
fn project_with_parts(toolchain: Toolchain, changes: &[(&str, Option<PathBuf>)]) -> Project {
    let mut project = small_project(toolchain);
    let root = project.path("../rocm");
    for part in ["llvm", "include", "lib", "amdgcn/bitcode"] {
        let change = changes.iter().find(|(name, _)| *name == part);
        if let Some(source) =
            change.map_or(Some(toolchain.root().join(part)), |(_, path)| path.clone())
        {
            link(&source, &root.join(part));
        }
    }
    project.env("ROCM_PATH", root);
    project
}

fn link(source: &Path, path: &Path) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    symlink(source, path).unwrap();
}

#[track_caller]
fn assert_both_explain(project: &Project, fix: &[&str]) {
    assert_prints(&hip(project, "doctor").failed(), fix);
    project.build_error().assert_says(fix);
}

#[test]
fn a_gcc_without_cxx_headers() {
    let mut project = small_project(Toolchain::System);
    let machine = std::env::consts::ARCH;
    project.write(
        format!("../gcc/lib/gcc/{machine}-linux-gnu/99/crtbegin.o"),
        "",
    );
    let flag = format!("--gcc-toolchain={}", project.path("../gcc").display());
    assert_both_explain(
        project.env("HIPFLAGS", flag),
        &["has no C++ headers", "libstdc++-N-dev"],
    );
}

on_toolchains!([rocm6]: no_device_libraries, lld_of_another_version, a_runtime_older_than_the_headers, a_gpu_newer_than_the_compiler);
on_toolchains!([rocm7]: bitcode_newer_than_the_compiler, headers_of_another_rocm);

fn no_device_libraries(toolchain: Toolchain) {
    let project = project_with_parts(toolchain, &[("amdgcn/bitcode", None)]);
    assert_both_explain(
        &project,
        &["device libraries were not found", "rocm-device-libs"],
    );
}

fn bitcode_newer_than_the_compiler(newer: Toolchain) {
    let project = project_with_parts(
        Toolchain::Rocm6,
        &[("amdgcn/bitcode", Some(newer.device_libraries()))],
    );
    assert_both_explain(
        &project,
        &["bitcode comes from a newer LLVM", "HIP_DEVICE_LIB_PATH"],
    );
}

fn lld_of_another_version(toolchain: Toolchain) {
    let project = project_with_parts(toolchain, &[("llvm", None)]);
    let llvm = project.path("../rocm/llvm");
    link(&toolchain.root().join("llvm/lib"), &llvm.join("lib"));
    link(&Toolchain::System.llvm_tool("lld"), &llvm.join("bin/lld"));
    // Through a link, clang would find its own folder and the right lld in it.
    fs::copy(toolchain.llvm_tool("clang++"), llvm.join("bin/clang++")).unwrap();
    assert_both_explain(&project, &["but the compiler is clang 19", "`lld-19`"]);
}

fn headers_of_another_rocm(toolchain: Toolchain) {
    let fix = ["the HIP headers are of another ROCm than the compiler"];
    let too_old = project_with_parts(toolchain, &[("include", None)]);
    link(
        &Toolchain::System.root().join("include/hip"),
        &too_old.path("../rocm/include/hip"),
    );
    assert_both_explain(&too_old, &fix);

    let mut too_new = small_project(Toolchain::System);
    too_new.env("CPATH", toolchain.root().join("include"));
    assert_prints(
        &hip(&too_new, "doctor").failed(),
        &[fix[0], "`CPATH` brings in"],
    );
}

fn a_runtime_older_than_the_headers(toolchain: Toolchain) {
    let project = project_with_parts(toolchain, &[("lib", None)]);
    let runtime = Toolchain::System.library_folder().join("libamdhip64.so");
    link(&runtime, &project.path("../rocm/lib/libamdhip64.so"));
    let launcher = "__global__ void k() {}\nvoid f(hipDeviceProp_t* p) { (void)hipGetDeviceProperties(p, 0); }";
    let main = "unsafe extern \"C\" { fn f(p: *mut u8); }\nfn main() { unsafe { f(std::ptr::null_mut()) } }";
    project
        .hip(
            "kernels/a.hip",
            &launcher.replace("void f", "extern \"C\" void f"),
        )
        .write("src/main.rs", main);
    assert_both_explain(&project, &["of another ROCm than the runtime library"]);
}

fn a_gpu_newer_than_the_compiler(toolchain: Toolchain) {
    let mut project = small_project(toolchain);
    project
        .env("ROCM_TARGET_LST", "gpus")
        .write("gpus", "gfx950\n");
    project.env("HIP_ARCHS", "native");
    assert_both_explain(
        &project,
        &["cannot build for `gfx950`", "install a newer toolchain"],
    );
    project
        .env("HIP_ARCHS", "gfx1003")
        .build_error()
        .assert_says(&["did you mean `gfx1030`?"]);
}

#[test]
fn a_gpu_that_cannot_be_opened_is_a_warning() {
    if Path::new("/dev/kfd").exists() {
        eprintln!("skipped: this machine has an AMD GPU");
        return;
    }
    let mut project = Project::new(Toolchain::System);
    project
        .env("ROCM_TARGET_LST", "gpus")
        .write("gpus", "gfx90a\n");
    let diagnosis = hip(&project, "doctor --json").succeeded().json();
    assert_eq!(diagnosis["ok"], true);
    let checks = diagnosis["checks"].as_array().unwrap();
    let amiss: Vec<_> = checks
        .iter()
        .filter(|check| check["status"] != "ok")
        .collect();
    assert_eq!(amiss.len(), 1, "{diagnosis}");
    assert_eq!(amiss[0]["name"], "GPU access");
    assert!(amiss[0]["fixes"].to_string().contains("--device=/dev/kfd"));
}

#[test]
fn a_wrong_install_or_manifest_is_reported_with_the_rest() {
    let mut project = Project::new(Toolchain::System);
    project
        .env("ROCM_PATH", "/nowhere")
        .manifest("metadata.hip.arch = 'gfx90a'");
    let ran = hip(&project, "doctor").failed();
    assert_prints(
        &ran,
        &["`ROCM_PATH` is set to `/nowhere`", "did you mean `archs`?"],
    );
    ran.assert_says(&["builds would fail: 2 faults"]);
}
