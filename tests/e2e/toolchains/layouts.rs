//! Each install layout, as a tree of the real tools, on a machine that has other installs too.

use std::env;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use hip_tests::{Project, Toolchain, on_toolchains};

use super::tree::{self, CLASSIC, Layout, assert_built_by, plant};
use crate::linking::needed_libraries;

const THE_ROCK: Layout = Layout {
    tools: "lib/llvm/bin",
    device_libraries: "lib/llvm/amdgcn/bitcode",
    runtime: "lib",
};

/// A test for each layout that `ROCM_PATH` alone must be enough for.
macro_rules! found_by_its_root {
    ($($name:ident: $tools:literal, $device_libraries:literal, $runtime:literal;)+) => {$(
        on_toolchains!([rocm6]: $name);
        fn $name(toolchain: Toolchain) {
            let mut project = tree::project(toolchain);
            let layout = Layout { tools: $tools, device_libraries: $device_libraries, runtime: $runtime };
            let root = plant(&project, "../an install", &layout);
            project.env("ROCM_PATH", &root);
            assert_built_by(&project, &root);
        }
    )+};
}

found_by_its_root! {
    classic: "llvm/bin", "amdgcn/bitcode", "lib";
    arch_and_later_rocm: "lib/llvm/bin", "amdgcn/bitcode", "lib";
    the_rock_with_libraries_in_clang: "lib/llvm/bin", "lib/llvm/lib/clang/19/amdgcn/bitcode", "lib";
    fedora_40: "bin", "lib/clang/19/amdgcn/bitcode", "lib64";
    later_fedora: "lib64/rocm/llvm/bin", "lib64/rocm/llvm/lib/clang/19/lib/amdgcn/bitcode", "lib64";
}

fn put_first_on_path(project: &mut Project, folder: &Path) {
    project.env(
        "PATH",
        format!("{}:{}", folder.display(), env::var("PATH").unwrap()),
    );
}

/// Debian's tools carry their version in `bin`, and have plain names only in LLVM's own folder.
fn assert_debian_is_found(toolchain: Toolchain, device_libraries: &'static str) {
    let mut project = tree::project(toolchain);
    let layout = Layout {
        tools: "lib/llvm-19/bin",
        device_libraries,
        runtime: "lib/x86_64-linux-gnu",
    };
    let root = plant(&project, "../usr", &layout);
    fs::create_dir(root.join("bin")).unwrap();
    symlink("../lib/llvm-19/bin/clang++", root.join("bin/clang++-19")).unwrap();
    project.env("ROCM_PATH", &root);
    assert_built_by(&project, &root);
}

on_toolchains!([rocm6]:
    debian_12,
    debian_13_and_ubuntu,
    the_rock_below_opt_rocm,
    the_rock_from_pip,
    nixos,
    conda,
    a_stale_hip_path_beside_rocm_path,
    a_runtime_with_only_a_versioned_name_serves_two_libraries,
    hipcxx_names_hipcc,
    hipcxx_names_amdclang,
    an_incomplete_install_borrows_nothing_from_another,
);

fn debian_12(toolchain: Toolchain) {
    assert_debian_is_found(toolchain, "lib/x86_64-linux-gnu/amdgcn/bitcode");
}

fn debian_13_and_ubuntu(toolchain: Toolchain) {
    assert_debian_is_found(toolchain, "lib/llvm-19/lib/clang/19/amdgcn/bitcode");
}

fn the_rock_below_opt_rocm(toolchain: Toolchain) {
    let mut project = tree::project(toolchain);
    let root = plant(&project, "../opt/rocm/core-7.13", &THE_ROCK);
    project.env("ROCM_PATH", root.parent().unwrap());
    assert_built_by(&project, &root);
}

fn the_rock_from_pip(toolchain: Toolchain) {
    let mut project = tree::project(toolchain);
    let root = plant(&project, "../venv/site-packages/_rocm_sdk_devel", &THE_ROCK);
    let answer = format!("[ \"$*\" = 'path --root' ] && echo '{}'", root.display());
    let rocm_sdk = project.script("../venv/bin/rocm-sdk", &answer);
    put_first_on_path(&mut project, rocm_sdk.parent().unwrap());
    assert_built_by(&project, &root);
}

fn nixos(toolchain: Toolchain) {
    let mut project = tree::project(toolchain);
    let layout = Layout {
        tools: "../clang/bin",
        device_libraries: "../device-libs/amdgcn/bitcode",
        runtime: "lib",
    };
    fs::create_dir_all(project.path("../store/clr")).unwrap();
    let root = plant(&project, "../store/clr", &layout);
    let store = root.parent().unwrap();
    project
        .env("HIP_PATH", &root)
        .env("HIP_CLANG_PATH", store.join("clang/bin"))
        .env(
            "HIP_DEVICE_LIB_PATH",
            store.join("device-libs/amdgcn/bitcode"),
        );
    assert_built_by(&project, store);
}

fn conda(toolchain: Toolchain) {
    let mut project = tree::project(toolchain);
    let layout = Layout {
        tools: "bin",
        device_libraries: "lib/amdgcn/bitcode",
        runtime: "lib",
    };
    let root = plant(&project, "../env", &layout);
    project
        .env("HIP_PATH", &root)
        .env("HIP_CLANG_PATH", root.join("bin"))
        .env("DEVICE_LIB_PATH", root.join("lib/amdgcn/bitcode"));
    assert_built_by(&project, &root);
}

/// Old shell profiles still export `HIP_PATH=$ROCM_PATH/hip`, which ROCm 6 does not have.
fn a_stale_hip_path_beside_rocm_path(toolchain: Toolchain) {
    let mut project = tree::project(toolchain);
    let root = plant(&project, "../rocm", &CLASSIC);
    project
        .env("ROCM_PATH", &root)
        .env("HIP_PATH", root.join("hip"));
    assert_built_by(&project, &root);
}

fn a_runtime_with_only_a_versioned_name_serves_two_libraries(toolchain: Toolchain) {
    let mut project = tree::project(toolchain);
    let root = plant(&project, "../rocm", &CLASSIC);
    project
        .env("ROCM_PATH", root)
        .remove("../rocm/lib/libamdhip64.so");
    project.hip("other.hip", "__global__ void other() {}");
    project.build_script(
        r#"Build::new().dir("kernels").compile("kernels");
           Build::new().file("other.hip").compile("other");"#,
    );
    let program = project.build().executable();
    assert!(needed_libraries(&program).contains(&"libamdhip64.so.6".to_owned()));
}

fn hipcxx_names_hipcc(toolchain: Toolchain) {
    let mut project = tree::project(toolchain);
    let root = plant(&project, "../rocm", &CLASSIC);
    fs::create_dir(root.join("bin")).unwrap();
    fs::copy("/usr/bin/hipcc", root.join("bin/hipcc")).unwrap();
    project.env("HIPCXX", root.join("bin/hipcc"));
    assert_built_by(&project, &root);
}

fn hipcxx_names_amdclang(toolchain: Toolchain) {
    let mut project = tree::project(toolchain);
    let root = plant(&project, "../rocm", &CLASSIC);
    // AMD's is a small program, which starts the clang++ beside it.
    let body = "exec \"$(dirname \"$(realpath \"$0\")\")/clang++\" \"$@\"";
    let launcher = project.script("../rocm/llvm/bin/amdclang++", body);
    fs::create_dir(root.join("bin")).unwrap();
    symlink(launcher, root.join("bin/amdclang++")).unwrap();
    put_first_on_path(&mut project, &root.join("bin"));
    project.env("HIPCXX", "amdclang++");
    assert_built_by(&project, &root);
}

fn an_incomplete_install_borrows_nothing_from_another(toolchain: Toolchain) {
    let mut project = tree::project(toolchain);
    project.hip("kernels/made_by.hip", "__global__ void any() {}");
    let root = plant(&project, "../rocm", &CLASSIC);
    project.env("ROCM_PATH", &root);
    for (part, word) in [
        ("amdgcn", "device libraries"),
        ("llvm", "clang"),
        ("include", "hip_version.h"),
    ] {
        project.rename(&format!("../rocm/{part}"), "../away");
        project
            .build_error()
            .assert_says(&[word, root.to_str().unwrap()]);
        project.rename("../away", &format!("../rocm/{part}"));
    }
}

#[test]
fn hipcxx_names_the_distributions_hipcc() {
    let mut project = Project::new(Toolchain::System).with_shared_cache();
    project.hip("kernels/a.hip", "__global__ void a() {}");
    project.env("HIPCXX", "hipcc");
    let build = project.build();
    let real = |path: &Path| path.canonicalize().unwrap();
    let compiler = Path::new(&build.report().host_command[0]);
    assert_eq!(
        real(compiler),
        real(&Toolchain::System.llvm_tool("clang++"))
    );
    build.record().assert_complete(&["gfx90a"]);
}
