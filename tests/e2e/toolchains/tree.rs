//! Rearranges a real toolchain into the layout of another install.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use hip_tests::{Project, Run, Toolchain};

/// Where an install keeps its parts, below its root. Headers are always in `include`.
pub struct Layout {
    pub tools: &'static str,
    pub device_libraries: &'static str,
    pub runtime: &'static str,
}

/// The layout of ROCm 5 to 7.2.
pub const CLASSIC: Layout = Layout {
    tools: "llvm/bin",
    device_libraries: "amdgcn/bitcode",
    runtime: "lib",
};

/// A function that only a tree's own device libraries have.
const MARKER: &str = r#"
target triple = "amdgcn-amd-amdhsa"
define weak_odr protected i32 @__ocml_tree_marker() { ret i32 1 }
"#;

/// Compiles only with a tree's headers, links only with its device libraries, and is named after
/// the compiler's version.
const KERNEL: &str = r#"
#include <hip/tree_marker.h>
template <int Clang, int Hip> __global__ void made_by(int* p) { *p = __ocml_tree_marker(); }
template __global__ void made_by<__clang_major__, HIP_VERSION_MAJOR>(int*);
"#;

fn link(original: &Path, link: &Path) {
    fs::create_dir_all(link.parent().unwrap()).unwrap();
    symlink(original, link).unwrap();
}

fn link_entries(from: &Path, to: &Path, is_wanted: impl Fn(&str) -> bool) {
    for entry in fs::read_dir(from).unwrap().flatten() {
        let name = entry.file_name().into_string().unwrap();
        if is_wanted(&name) {
            link(&entry.path(), &to.join(name));
        }
    }
}

/// A project with none of the toolchain's own variables, whose kernel tells which parts built it.
pub fn project(toolchain: Toolchain) -> Project {
    let mut project = Project::new(toolchain);
    project.hip("kernels/made_by.hip", KERNEL);
    // One file gains nothing from them, and every tree would make its own.
    project.unset("ROCM_PATH").env("HIP_BUILD_NO_PCH", "1");
    project
}

/// Plants the project's toolchain at `root`, a path as the project takes them.
pub fn plant(project: &Project, root: &str, layout: &Layout) -> PathBuf {
    let (toolchain, root) = (project.toolchain(), project.path(root));
    plant_tools(toolchain, &root.join(layout.tools));
    plant_device_libraries(project, &root.join(layout.device_libraries));
    link_entries(
        &toolchain.library_folder(),
        &root.join(layout.runtime),
        |name| name.starts_with("libamdhip64"),
    );
    link_entries(
        &toolchain.root().join("include/hip"),
        &root.join("include/hip"),
        |_| true,
    );
    link(&toolchain.root().join("share/hip"), &root.join("share/hip"));
    project.write(
        root.join("include/hip/tree_marker.h"),
        "extern \"C\" __device__ int __ocml_tree_marker();\n",
    );
    root
}

/// Clang is copied, since it looks for its resource folder beside its real file.
fn plant_tools(toolchain: Toolchain, folder: &Path) {
    let clang = toolchain.llvm_tool("clang").canonicalize().unwrap();
    let llvm = clang.ancestors().nth(2).unwrap();
    link_entries(&llvm.join("bin"), folder, |name| {
        ["ll", "ld.", "clang-offload", "clang-linker"]
            .iter()
            .any(|start| name.starts_with(start))
    });
    fs::copy(&clang, folder.join("clang")).unwrap();
    link(Path::new("clang"), &folder.join("clang++"));

    let resources = toolchain.clang().arg("-print-resource-dir").run().stdout;
    let resources = Path::new(resources.trim());
    let planted = folder
        .with_file_name("lib")
        .join("clang")
        .join(resources.file_name().unwrap());
    link(&resources.join("include"), &planted.join("include"));
}

fn plant_device_libraries(project: &Project, folder: &Path) {
    let toolchain = project.toolchain();
    let originals = toolchain.device_libraries();
    link_entries(&originals, folder, |name| name != "ocml.bc");
    project.write("../marker.ll", MARKER);
    project
        .command(toolchain.llvm_tool("llvm-link"))
        .args([originals.join("ocml.bc"), project.path("../marker.ll")])
        .arg("-o")
        .arg(folder.join("ocml.bc"))
        .run();
}

/// Builds, and checks that the compiler, headers, device libraries and runtime were the tree's.
#[track_caller]
pub fn assert_built_by(project: &Project, root: &Path) {
    let build = project.build();
    let report = build.report();
    assert!(
        Path::new(&report.host_command[0]).starts_with(root),
        "{:?}",
        report.host_command
    );
    assert!(
        report.runtime.as_ref().unwrap().starts_with(root),
        "{:?}",
        report.runtime
    );
    let program = build.record();
    program.assert_complete(&["gfx90a"]);
    let wanted = match project.toolchain() {
        Toolchain::Rocm6 => "made_by<19, 6>",
        _ => "made_by<22, 7>",
    };
    assert_eq!(program.kernels(), [wanted]);
}
