//! Archives and objects that a vendor built with `hipcc -fgpu-rdc`.

use hip_tests::{Project, Run, Toolchain, on_toolchains};

use super::kernel_holds;

const MARK: u32 = 0x7e4d_0a11;

/// A project whose kernel calls a function of the vendor's, with `vendor.o` built by `maker`.
fn project_with_vendor_object(toolchain: Toolchain, maker: Toolchain, archs: &[&str]) -> Project {
    let project = Project::new(toolchain).with_shared_cache();
    project.hip(
        "kernels/ours.hip",
        "__device__ void vendor_mark(unsigned* p);\n\
         __global__ void ours(unsigned* p) { vendor_mark(p); }",
    );
    project.hip(
        "../vendor.hip",
        &format!(
            "__device__ unsigned vendor_calls;\n\
             __device__ void vendor_mark(unsigned* p) {{ *p = {MARK}; ++vendor_calls; }}\n\
             __global__ void vendor_kernel() {{ vendor_calls = 0; }}"
        ),
    );
    maker
        .clang()
        .args([
            "-fgpu-rdc",
            "-fPIC",
            "-O2",
            "-c",
            "../vendor.hip",
            "-o",
            "vendor.o",
        ])
        .args(archs.iter().map(|arch| format!("--offload-arch={arch}")))
        .current_dir(project.root())
        .run();
    link_with(&project, "vendor.o");
    project
}

fn link_with(project: &Project, file: &str) {
    project.build_script(&format!(
        r#"Build::new().dir("kernels").device_archive("{file}").compile("kernels");"#
    ));
}

#[track_caller]
fn assert_linked(project: &Project) -> String {
    let program = project.build().record();
    program.assert_complete(&["gfx90a"]);
    assert_eq!(program.kernels(), ["ours", "vendor_kernel"]);
    assert!(kernel_holds(&program, "ours", "gfx90a", MARK));
    assert_eq!(program.copies_of("vendor_calls", "gfx90a"), 1);

    let mut gpu = program.probe("gfx90a");
    assert_eq!([(); 2].map(|()| gpu.launch("ours")), [MARK; 2]);
    assert_eq!(gpu.read("vendor_calls"), 2);
    gpu.launch("vendor_kernel");
    assert_eq!(gpu.read("vendor_calls"), 0);
    program.ran.stdout
}

on_toolchains!(registrations: objects_and_mixed_archives_link);
fn objects_and_mixed_archives_link(toolchain: Toolchain) {
    let project = project_with_vendor_object(toolchain, toolchain, &["gfx1030", "gfx90a"]);
    assert_linked(&project);

    project.write("../plain.c", "int vendor_version(void) { return 42; }\n");
    project
        .command("cc")
        .args(["-fPIC", "-c", "../plain.c"])
        .run();
    let members = ["rcs", "libvendor.a", "plain.o", "vendor.o"];
    project.command("ar").args(members).run();
    link_with(&project, "libvendor.a");
    project.write(
        "src/main.rs",
        r#"unsafe extern "C" { safe fn vendor_version() -> i32; }
           fn main() { print!("{}", vendor_version()); }"#,
    );
    assert_eq!(assert_linked(&project), "42");
}

on_toolchains!([rocm7, rocm7_new_driver]: objects_of_the_other_driver_link);
fn objects_of_the_other_driver_link(toolchain: Toolchain) {
    let maker = match toolchain {
        Toolchain::Rocm7 => Toolchain::Rocm7NewDriver,
        _ => Toolchain::Rocm7,
    };
    assert_linked(&project_with_vendor_object(toolchain, maker, &["gfx90a"]));
}

on_toolchains!([system, rocm7_new_driver]: a_missing_arch_is_an_error_that_lists_what_is_there);
fn a_missing_arch_is_an_error_that_lists_what_is_there(toolchain: Toolchain) {
    let project = project_with_vendor_object(toolchain, toolchain, &["gfx1030"]);
    project
        .build_error()
        .assert_says(&["vendor.o", "gfx90a", "gfx1030"]);
}

on_toolchains!([rocm7]: bitcode_of_a_newer_llvm_is_an_error_that_names_it);
fn bitcode_of_a_newer_llvm_is_an_error_that_names_it(maker: Toolchain) {
    let project = project_with_vendor_object(Toolchain::System, maker, &["gfx90a"]);
    project.build_error().assert_says(&["vendor.o", "LLVM 22"]);
}

#[test]
fn a_file_that_is_no_library_is_an_error() {
    let project = Project::new(Toolchain::System).with_shared_cache();
    project.hip("kernels/a.hip", "__global__ void a() {}");
    link_with(&project, "libvendor.a");
    project.build_error().assert_says(&["libvendor.a"]);
    project.write("libvendor.a", "!<arch>\ncut short");
    project.build_error().assert_says(&["libvendor.a"]);
}

on_toolchains!([rocm6, rocm7_new_driver]: older_code_is_linked_for_its_own_kernel_abi_or_refused);
fn older_code_is_linked_for_its_own_kernel_abi_or_refused(toolchain: Toolchain) {
    // Clang 15 makes version 4 without saying so; clang 19 makes version 5.
    let (maker, version) = match toolchain {
        Toolchain::Rocm6 => (Toolchain::System, 4),
        _ => (Toolchain::Rocm6, 5),
    };
    let project = project_with_vendor_object(toolchain, maker, &["gfx90a"]);
    // The vendor's kernel gets a link of its own, in which nothing of ours states a version.
    project.hip("kernels/ours.hip", "__global__ void ours() {}");
    let remedy = format!(r#".flag("-mcode-object-version={version}")"#);
    let problem = format!("`vendor.o` is for code object version {version}");
    project.build_error().assert_says(&[&problem, &remedy]);

    project.replace("build.rs", ".compile", &(remedy + ".compile"));
    let program = project.build().record();
    program.assert_complete(&["gfx90a"]);
    assert_eq!(program.bundles.len(), 2);
    for bundle in &program.bundles {
        const ABI_VERSION: usize = 8;
        assert_eq!(bundle.code_objects[0].bytes[ABI_VERSION] + 2, version);
    }
    let mut gpu = program.probe("gfx90a");
    gpu.write("vendor_calls", 7);
    gpu.launch("ours");
    assert_eq!(gpu.read("vendor_calls"), 7);
    gpu.launch("vendor_kernel");
    assert_eq!(gpu.read("vendor_calls"), 0);
}

#[test]
fn objects_joined_by_the_host_linker_are_named() {
    let project = project_with_vendor_object(Toolchain::System, Toolchain::System, &["gfx90a"]);
    let arguments = "-r --allow-multiple-definition vendor.o vendor.o -o joined.o";
    project.command("ld").args(arguments.split(' ')).run();
    link_with(&project, "joined.o");
    project
        .build_error()
        .assert_says(&["`joined.o`", "`ld -r`"]);
}
