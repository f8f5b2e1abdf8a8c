//! Code that was written for hipcc's default, which links each file's device code alone.

use std::fs;

use hip_tests::{Probe, Project, Run, Toolchain, on_toolchains};

const HEADER: &str = "__device__ unsigned step() { return STEP; }
    template <int> __device__ __attribute__((noinline)) unsigned stride() { return step(); }
    __constant__ unsigned table[2] = {100, 200};";

/// Both files define what the header does, and the host fills a variable that is local to each.
fn two_files(toolchain: Toolchain) -> Project {
    let project = Project::new(toolchain).with_shared_cache();
    project.write("kernels/common.h", HEADER);
    let local = "static __constant__ unsigned gain;";
    // Clang 15 cannot register a variable of an unnamed namespace, in either mode.
    let unnamed = match toolchain {
        Toolchain::System => local,
        _ => "namespace { __constant__ unsigned gain; }",
    };
    for (name, step, gain) in [("first", 1, local), ("second", 2, unnamed)] {
        let code = format!(
            r#"#define STEP {step}
            #include "common.h"
            {gain}
            extern "C" __global__ void {name}(unsigned* p) {{ *p = gain + stride<0>() + table[*p]; }}
            extern "C" unsigned run_{name}(unsigned value) {{
              unsigned *p, result = 0;
              if (hipMemcpyToSymbol(HIP_SYMBOL(gain), &value, 4) || hipMalloc(&p, 4) || hipMemset(p, 0, 4)) return 0;
              {name}<<<1, 1>>>(p);
              return hipMemcpy(&result, p, 4, hipMemcpyDeviceToHost) ? 0 : result;
            }}"#
        );
        project.hip(format!("kernels/{name}.cu"), &code);
    }
    project.write(
        "src/main.rs",
        r#"unsafe extern "C" { safe fn run_first(gain: u32) -> u32; safe fn run_second(gain: u32) -> u32; }
        fn main() { print!("{} {}", run_first(10), run_second(20)); }"#,
    );
    project
}

on_toolchains!([system, rocm6, clang24]: definitions_in_headers_and_local_constants_work);
fn definitions_in_headers_and_local_constants_work(toolchain: Toolchain) {
    let project = two_files(toolchain);
    project.build_script(
        r#"let mut build = Build::new();
        build.dir("kernels").extensions(["hip", "cu"]);
        build.compile("kernels");
        build.compile_module("both");"#,
    );
    let build = project.build();
    assert_eq!(build.simulate().stdout, "111 122");
    let module = fs::read(&build.report_of("both").output).unwrap();
    let mut gpu = Probe::of_module(toolchain, "gfx90a", &module);
    assert_eq!([gpu.launch("first"), gpu.launch("second")], [101, 102]);
}

#[test]
fn a_variable_that_could_be_one_or_two_is_an_error_that_names_the_other_mode() {
    let project = two_files(Toolchain::System);
    let script = |calls: &str| {
        format!(r#"Build::new().dir("kernels").extensions(["cu"]){calls}.compile("kernels");"#)
    };
    project.build_script(&script(""));
    for table in [
        "__device__ unsigned table[2] = {100, 200};",
        "__constant__ unsigned table[2] = {100 * STEP, 200};",
    ] {
        let header = HEADER.replace("__constant__ unsigned table[2] = {100, 200};", table);
        project.write("kernels/common.h", header);
        let failed = project.build_error();
        failed.assert_says(&["`table`", "first.cu", "second.cu", "rdc(false)"]);
    }
    project.build_script(&script(".rdc(false)"));
    assert_eq!(project.build().simulate().stdout, "111 222");
}

#[test]
fn many_constants_in_a_header_do_not_multiply_the_host_objects() {
    let project = two_files(Toolchain::System);
    project.build_script(r#"Build::new().dir("kernels").extensions(["cu"]).compile("kernels");"#);
    let [few, many] = [0, 40].map(|constants| {
        let mut header = HEADER.to_owned();
        for n in 0..500 {
            header += &format!("__attribute__((used)) inline int host{n}() {{ return {n}; }}\n");
        }
        for n in 0..constants {
            header += &format!("__constant__ unsigned constant{n} = {n};\n");
        }
        project.write("kernels/common.h", header);
        let build = project.build();
        assert_eq!(build.simulate().stdout, "111 122");
        build.archive().len()
    });
    assert!(many < 2 * few, "{few} bytes grew to {many}");
}

const TRIPLE: &str = r#"target triple = "amdgcn-amd-amdhsa"
define i32 @triple(i32 %x) {
  %y = mul i32 %x, 3
  ret i32 %y
}"#;

on_toolchains!([system, clang24]: llvm_ir_is_device_code);
fn llvm_ir_is_device_code(toolchain: Toolchain) {
    let project = Project::new(toolchain).with_shared_cache();
    project.write("triple.ll", TRIPLE);
    project.write("again.ll", TRIPLE.replace("@triple", "@again"));
    let mut clang = project.command(toolchain.llvm_tool("clang"));
    clang
        .args("--target=amdgcn-amd-amdhsa -nogpulib -c -emit-llvm again.ll".split(' '))
        .run();
    project.hip(
        "kernels/a.hip",
        r#"extern "C" __device__ int triple(int), again(int);
        __global__ void apply(int* p) { *p = again(triple(*p)); }"#,
    );
    project.build_script(
        r#"Build::new().dir("kernels").files(["triple.ll", "again.bc"]).compile("kernels");"#,
    );
    let mut gpu = project.build().record().probe("gfx90a");
    assert_eq!(gpu.launch_on("apply", [5; 4], 0)[0], 45);
}

#[test]
fn other_device_inputs_are_refused_in_plain_words() {
    let project = Project::new(Toolchain::System);
    project.build_script(r#"Build::new().dir("kernels").extensions(["s", "ll"]).compile("k");"#);
    project.write("kernels/a.s", "s_endpgm\n");
    let failed = project.build_error();
    failed.assert_says(&["`kernels/a.s` cannot be a source file", "assembly"]);
    project.rename("kernels/a.s", "kernels/a.ll");
    let failed = project.build_error();
    failed.assert_says(&["`kernels/a.ll` is not LLVM IR", "kernels/a.ll:1"]);
}
