//! What a person who debugs kernels needs: intermediates, and source lines in code objects.

use std::fs;

use hip_tests::{Run, Toolchain, command, on_toolchains};

use super::small_project;

on_toolchains!(amd: intermediates_and_source_lines);
fn intermediates_and_source_lines(toolchain: Toolchain) {
    let mut project = small_project(toolchain).with_shared_cache();
    project
        .env("HIP_BUILD_KEEP", "1")
        .env("HIP_BUILD_DEVICE_DEBUG", "1");
    let build = project.build();
    let folder = build.out_dir("app").join("hip-build/kernels/keep");
    let kept = |ending: &str| folder.join(format!("kernels/a.hip.{ending}"));
    for (ending, content) in [
        ("host.hipi", "void fill(int* p)"),
        ("gfx90a.hipi", "void fill(int* p)"),
        ("gfx90a.ll", "amdgpu_kernel void @_Z4fillPi"),
        ("gfx90a.s", "s_endpgm"),
        ("hipfb", "__CLANG_OFFLOAD_BUNDLE__"),
    ] {
        let bytes = fs::read(kept(ending)).unwrap();
        assert!(
            String::from_utf8_lossy(&bytes).contains(content),
            "{ending}"
        );
    }

    // The kept code object is the one that the program has, and it maps back to the kernel's line.
    let code_object = fs::read(kept("gfx90a.co")).unwrap();
    assert!(
        build
            .archive()
            .windows(code_object.len())
            .any(|bytes| bytes == code_object)
    );
    let disassemble = |flags: &[&str]| {
        let mut objdump = command(toolchain.llvm_tool("llvm-objdump"));
        objdump
            .current_dir(project.root())
            .arg("--disassemble")
            .args(flags)
            .arg(kept("gfx90a.co"))
            .run()
            .stdout
    };
    let listing = disassemble(&["--source"]);
    assert!(
        listing.contains("; __global__ void fill(int* p)"),
        "{listing}"
    );
    let instructions = || {
        let listing = disassemble(&[]);
        let mut lines: Vec<String> = listing
            .lines()
            .filter_map(|line| Some(line.split_once("//")?.0.to_owned()))
            .collect();
        lines.sort();
        lines
    };
    let before = instructions();

    // The listed commands make the same code again. They use no precompiled header, which can reorder functions.
    let commands = fs::read_to_string(folder.join("commands.txt")).unwrap();
    let is_needed =
        |line: &&str| !line.contains(".hipi") && !line.contains(".host.o") && !line.contains(".ll");
    let script: Vec<&str> = commands.lines().filter(is_needed).collect();
    project
        .remove(kept("gfx90a.bc"))
        .remove(kept("gfx90a.co"))
        .write("../again.sh", script.join("\n"));
    command("sh")
        .current_dir(project.root())
        .args(["-e", "../again.sh"])
        .run();
    assert!(!before.is_empty() && instructions() == before);

    project.unset("HIP_BUILD_KEEP").build();
    assert!(!folder.exists());
}
