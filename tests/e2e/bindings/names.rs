//! C++ names that Rust does not allow, or has other uses for.

use hip_tests::{Toolchain, on_toolchains};

use super::{main_with, project, run};

on_toolchains!([system, nvidia]: odd_names_pass_clippy_and_keep_their_meaning);
fn odd_names_pass_clippy_and_keep_their_meaning(toolchain: Toolchain) {
    let project = project(
        toolchain,
        "struct u32 { int Self, super, fn, größe, a$b, padding; alignas(16) int _; };
        struct Result { u32 Ok; };
        enum Option { None, Some, crate };
        typedef Result Outcome;
        __constant__ int code, value;
        namespace core { namespace hip_launch { inline namespace v1 { struct Error { Result inner; }; } } }
        namespace mod { __global__ void loop(core::hip_launch::Error e, Outcome, Option None, int* foo) {
            *foo = e.inner.Ok.Self + e.inner.Ok.größe + e.inner.Ok._ + None + code;
        } }
        __global__ void KERNEL(int code, int KERNEL, int Option, int _1, int _a, int a, float α, float µ) {}",
    );
    // Files that are each compiled alone can use one name for different types.
    project.hip(
        "kernels/b.hip",
        "struct Params { int n; };\n__global__ void first(Params p, int* out) { *out += p.n; }",
    );
    project.hip("kernels/c `d`.hip", "struct Params { char c; float x; };\n__global__ void second(Params p, int* out) { *out += p.x; }");
    if toolchain == Toolchain::Nvidia {
        // nvcc takes no path with a backquote.
        project.rename("kernels/c `d`.hip", "kernels/c 'd'.hip");
    }
    let call = "let fields = kernels::u32_ { Self_: 1, größe: 20, __: 300, r#fn: 0, a_b: 0, ..Default::default() };
        let inner: kernels::Outcome = kernels::Result { Ok: fields };
        let mut out = Buffer::zeroed(1)?;
        kernels::code.write(&4000)?;
        kernels::r#mod::r#loop(one, kernels::core_::hip_launch::Error { inner }, inner, kernels::Option::crate_, &mut out)?;
        kernels::first(one, kernels::Params_b { n: 50_000 }, &mut out)?;
        kernels::second(one, kernels::Params_c_d { c: 0, x: 600_000.0 }, &mut out)?;
        assert_eq!(out.to_vec()?, [654_323]);";
    let build = project.write("src/main.rs", main_with(call)).build();
    run(&project, &build);
    if toolchain == Toolchain::System {
        let library = "//! A library.\n/// The bindings.\npub mod kernels {\n    hip_launch::include_kernels!(\"kernels\");\n}\n";
        project.remove("src/main.rs").write("src/lib.rs", library);
        let lints = "-Dwarnings -Dmissing_docs -Dclippy::undocumented_unsafe_blocks -Dmissing_debug_implementations";
        project.write(
            "build.rs",
            format!("//! A script.\n{}", project.read("build.rs")),
        );
        project.cargo(&[&["clippy", "--"][..], &Vec::from_iter(lints.split(' '))].concat());
    }
}
