//! Types that passes disagree on, and types that Rust cannot hold.

use hip_tests::{JobKind, Run, Toolchain, on_toolchains};

use super::{add_source, generated, main_with, project, run, script};

on_toolchains!([system, rocm7, cuda13]: a_layout_that_differs_names_its_field);
fn a_layout_that_differs_names_its_field(toolchain: Toolchain) {
    let (on_device, archs, on_second) = match toolchain {
        Toolchain::Cuda13 => (
            "defined(__CUDA_ARCH__)",
            "sm_80,sm_90",
            "__CUDA_ARCH__ == 900",
        ),
        _ => (
            "defined(__HIP_DEVICE_COMPILE__)",
            "gfx90a,gfx1030",
            "defined(__gfx1030__)",
        ),
    };
    let source = |condition: &str, this: &str, that: &str| {
        format!(
            "struct Inner {{ char first;\n#if {condition}\n{this}\n#else\n{that}\n#endif\n}};
            namespace n {{ template <class T> struct Outer {{ T* inner; }}; }}
            __global__ void k(const n::Outer<Inner>* p) {{ p->inner->first = 1; }}"
        )
    };
    let mut project = project(toolchain, "");
    project.env("HIP_ARCHS", archs);
    let second = archs.split(',').next_back().unwrap();
    for (condition, this, that, phrases) in [
        (
            on_device,
            "long count;",
            "int count;",
            ["`count` of `Inner`", "32 bits on the host"],
        ),
        (
            on_device,
            "int a, b;",
            "int b, a;",
            ["`b` of `Inner`", "at byte 4 on the host"],
        ),
        (
            on_device,
            "enum { A, B = 2 } e;",
            "enum { A, B } e;",
            ["enumerator `B`", "is 1 on the host"],
        ),
        (
            on_second,
            "int lanes[32];",
            "int lanes[64];",
            ["`lanes` of `Inner`", &format!("32 elements on {second}")],
        ),
    ] {
        add_source(&project, "kernels/a.hip", &source(condition, this, that));
        project.build_error().assert_says(&phrases);
    }
}

const REAL: &str = "#ifdef __gfx1030__\nusing real = float;\n#else\nusing real = double;\n#endif";
/// Every pass has the same symbols, whatever `real` is.
const BOTH_INSTANCES: &str = "template <class T = real> __global__ void k(T* p) {}
    template __global__ void k(float*);
    template __global__ void k(double*);";

on_toolchains!([system, rocm7]: an_instance_is_one_kernel_in_every_pass);
fn an_instance_is_one_kernel_in_every_pass(toolchain: Toolchain) {
    let mut project = project(toolchain, &format!("{REAL}\n{BOTH_INSTANCES}"));
    script(&project, r#".instantiate("one", "k<real>")"#);
    let failed = project.env("HIP_ARCHS", "gfx1030").build_error();
    failed.assert_says(&["`one` is `_Z1kIdEvPT_` on the host, but is `_Z1kIfEvPT_` on gfx1030"]);

    project.hip(
        "kernels/a.hip",
        &format!("{REAL}\ntemplate <int N> __global__ void k() {{}}"),
    );
    project.build_script(
        r#"Build::new().dir("kernels").bindings(true).instantiate("one", "k<sizeof(real)>").compile_module("kernels");"#,
    );
    let failed = project.env("HIP_ARCHS", "gfx90a,gfx1030").build_error();
    failed.assert_says(&["`_Z1kILi4EEvv` on gfx1030", "the same in every pass"]);
}

on_toolchains!([system, rocm7]: archs_share_a_signature_pass_only_where_symbols_prove_it_right);
fn archs_share_a_signature_pass_only_where_symbols_prove_it_right(toolchain: Toolchain) {
    let mut project = project(
        toolchain,
        "template <class T, int N> __global__ void fill(T* p) { *p = N; }",
    );
    script(&project, r#".instantiate("set", "fill<int, 7>")"#);
    project.unset("HIP_BUILD_CACHE");
    project.env("HIP_ARCHS", "gfx1030,gfx90a");
    let call = "let mut out = Buffer::zeroed(1)?;
        kernels::set(one, &mut out)?;
        assert_eq!(out.to_vec()?, [7]);";
    let build = project.write("src/main.rs", main_with(call)).build();
    assert_eq!(build.jobs(JobKind::Signatures).len(), 1);
    for arch in ["gfx1030", "gfx90a"] {
        toolchain
            .simulate(arch, build.executable())
            .run()
            .succeeded();
    }

    for (code, calls, subject) in [
        ("__global__ void k(real* p) {}", "", "`p` of `k`"),
        (
            "extern \"C\" __global__ void k(real* p) {}",
            "",
            "`p` of `k`",
        ),
        (
            "struct S { real x; static __global__ void k(S s) {} };\nvoid f() { S::k<<<1, 1>>>({}); }",
            "",
            "`x` of `S`",
        ),
        (
            BOTH_INSTANCES,
            r#".instantiate("one", "k<real>")"#,
            "`p` of `one`",
        ),
        (
            BOTH_INSTANCES,
            r#".instantiate("one", "k<>")"#,
            "`p` of `one`",
        ),
        ("__device__ real v;\n__global__ void k() {}", "", "`v`"),
        (
            "template <class T> struct Of { using type = real; };
            template <class T> __global__ void k(typename Of<T>::type* p) {}",
            r#".instantiate("one", "k<int>")"#,
            "`p` of `one`",
        ),
    ] {
        script(
            project.hip("kernels/a.hip", &format!("{REAL}\n{code}")),
            calls,
        );
        let phrases = [subject, "`f32` on gfx1030", "`f64` on gfx90a"];
        project.build_error().assert_says(&phrases);
    }
}

on_toolchains!([system, rocm7, cuda13]: what_rust_cannot_hold_is_left_out_with_a_reason);
fn what_rust_cannot_hold_is_left_out_with_a_reason(toolchain: Toolchain) {
    let project = project(
        toolchain,
        "#include <complex>
        struct Bits { int low : 3; };
        struct Owner { int a; __host__ __device__ ~Owner() {} };
        struct Copied { int a; __host__ __device__ Copied(const Copied&) {} };
        struct Shape { __device__ virtual int sides() { return 0; } };
        struct Wrapper { Bits bits[2]; };
        struct Defaulted { int a; Defaulted(const Defaulted&) = default; __host__ __device__ Defaulted(int) {} };
        struct Field { int Defaulted::* which; };
        struct Unknown;
        class Holder { struct Hidden { int b; }; public: using Type = Hidden; };
        __global__ void complex(std::complex<float>* numbers) { *reinterpret_cast<float*>(numbers) = 1; }
        __global__ void bits(Wrapper wrapper) {}
        __global__ void owner(Owner owner) {}
        __global__ void copied(Copied copied) {}
        __global__ void member(Field field) {}
        __device__ Bits state;
        static __global__ void hidden() {}
        namespace { __global__ void unnamed() {} }
        template <int N> __global__ void generic() {}
        void use() { hidden<<<1, 1>>>(); unnamed<<<1, 1>>>(); generic<1><<<1, 1>>>(); }
        __global__ void fine(Bits*, const Shape*, Unknown*, long double*, void (*)(int), Defaulted d, Holder::Type h, int& out) {
            out = d.a + h.b;
        }",
    );
    // Another file's type of that name is not the one that Rust can only point to.
    let other = "struct Copied { int 幅; };\n__global__ void other(Copied copied) {}";
    add_source(&project, "kernels/b.hip", other);
    let call = "use std::ptr::{null, null_mut};
        let (d, h, mut out) = (kernels::Defaulted { a: 4 }, kernels::Holder_Hidden { b: 5 }, Buffer::zeroed(1)?);
        kernels::fine(one, null_mut(), null(), null_mut(), null_mut(), null_mut(), d, h, &mut out)?;
        assert_eq!(out.to_vec()?, [9]);";
    let build = project.write("src/main.rs", main_with(call)).build();
    run(&project, &build);
    let text = generated(&build);
    for reason in [
        "`bits` has no binding: of its parameter `wrapper`, `Bits` has a bit-field",
        "`owner` has no binding: of its parameter `owner`, `Owner` has a copy constructor, a destructor",
        "`copied` has no binding: of its parameter `copied`, `Copied` has a copy constructor",
        "`member` has no binding: of its parameter `field`, Rust has no pointer to a member",
        "`state` has no binding: `Bits` has a bit-field",
        "`hidden` has no binding: it is local to its file",
        "`unnamed` has no binding: it is local to its file",
        "`generic` has no binding: it is a template",
        "C++'s `Copied of kernels/a.hip`, which Rust can only point to",
        "C++'s `Shape`, which Rust can only point to",
    ] {
        assert!(text.contains(reason), "no {reason} in {text}");
    }
    let failed = project
        .write("src/main.rs", main_with("kernels::bits(one)?;"))
        .build_error();
    assert!(
        failed.to_string().contains("`Bits` has a bit-field"),
        "{}",
        *failed
    );
}

/// The host pass cannot name a private type, and clang by default stops after 20 errors.
#[test]
fn many_private_types_hide_no_layout_that_differs() {
    let holder = |n| {
        format!(
            "class A{n} {{ struct Hidden {{ int b; }}; public: using Type = Hidden; }};
            __global__ void k{n}(A{n}::Type h) {{}}\n"
        )
    };
    let code = (0..24).map(holder).collect::<String>()
        + "struct Last { int count; };\n__global__ void last(Last) {}";
    let project = project(Toolchain::System, &code);
    assert!(generated(&project.build()).contains("pub struct A23_Hidden"));
    let differing = "\n#ifdef __HIP_DEVICE_COMPILE__\nlong count;\n#else\nint count;\n#endif\n";
    let failed = project
        .replace("kernels/a.hip", "int count;", differing)
        .build_error();
    failed.assert_says(&["`count` of `Last`", "on the host"]);
}
