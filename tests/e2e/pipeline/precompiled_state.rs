//! State that clang does not carry through a precompiled header must keep that header from being used.

use hip_tests::{Outcome, Project, Toolchain, on_toolchains};

/// A header, the rest of the file that includes it, and part of the reason why it is not precompiled.
/// Each file defines `result`, which a kernel stores.
struct Case {
    header: &'static str,
    file: &'static str,
    result: u32,
    reason: Option<&'static str>,
}

const fn case(header: &'static str, file: &'static str, result: u32, reason: &'static str) -> Case {
    Case {
        header,
        file,
        result,
        reason: if reason.is_empty() {
            None
        } else {
            Some(reason)
        },
    }
}

const CASES: [Case; 21] = [
    case(
        "constexpr auto twice = [](int x) { return x * 2; };",
        "constexpr auto hundredfold = [](int x) { return x * 100; };
         #define result twice(*p + 1) + hundredfold(*p + 1)",
        102,
        "a lambda",
    ),
    case(
        "inline __device__ int f(int x = [] { return 2; }()) { return x; }",
        "constexpr auto g = [] { return 100; };
         #define result f() + g()",
        102,
        "a lambda",
    ),
    case(
        "inline constexpr auto thrice = [](int x) { return x * 3; };",
        "constexpr auto tenfold = [](int x) { return x * 10; };
         #define result thrice(*p + 1) + tenfold(*p + 1)",
        13,
        "",
    ),
    case(
        "#define DEVICE __device__
         DEVICE inline int double_of(int x) { return 2 * x; }
         static DEVICE int gain = 1;
         inline void* gain_at() { return &gain; }",
        "void* (*keep)() = gain_at;
         #define result double_of(gain)",
        2,
        "host code uses `gain`",
    ),
    case(
        "template <class T> __attribute__((constant)) T setting = 5;
         inline const void* setting_at = &setting<int>;",
        "const void* kept() { return setting_at; }
         #define result setting<int>",
        5,
        "host code uses `setting`",
    ),
    case(
        "static __device__ int table[] = {3, 4};
         inline __device__ int look_up(int i) { return table[i]; }",
        "#define result look_up(*p)",
        3,
        "",
    ),
    case(
        "#define WIDTH 1
         #define PRAGMA(text) _Pragma(#text)
         #define JOIN(a, b) a##b
         #define DO(text) PRAGMA(text)
         DO(JOIN(push_, macro)(\"WIDTH\"))
         #undef WIDTH
         #define WIDTH 2",
        "#pragma pop_macro(\"WIDTH\")
         #define result WIDTH",
        1,
        "_macro",
    ),
    case(
        "#define DEPTH 6
         #pragma push_macro(\"DEPTH\")
         #undef DEPTH
         #pragma pop_macro(\"DEPTH\")",
        "#define result DEPTH",
        6,
        "",
    ),
    case(
        "constexpr int length = sizeof __BASE_FILE__;",
        "#define result length",
        "kernels/8.hip\0".len() as u32,
        "__BASE_FILE__",
    ),
    case(
        "constexpr int level = LEVEL;",
        "#define result level",
        1,
        "__INCLUDE_LEVEL__",
    ),
    case(
        "constexpr int length = sizeof __FILE__, first = __COUNTER__;",
        "#define result length * 100 + first + __COUNTER__",
        "kernels/10.h\0".len() as u32 * 100 + 1,
        "",
    ),
    case(
        "inline __device__ const char* where() { return __builtin_FILE(); }",
        "#define result where()[0]",
        b'k' as u32,
        "__builtin_FILE",
    ),
    case(
        "#pragma clang attribute push(__attribute__((device)), apply_to = function)",
        "static int on_device() { return 8; }
         #pragma clang attribute pop
         #define result on_device()",
        8,
        "attribute push",
    ),
    case(
        "#pragma pack(1)",
        "struct Packed { char c; int i; };
         #define result sizeof(Packed)",
        5,
        "",
    ),
    // A template is instantiated at the end of the file, where it finds the better overload.
    case(
        "struct Tag {};
         template <class T> __device__ int hook(T) { return 1; }
         template <class T> __device__ int call(T tag) { return hook(tag); }
         inline __device__ int go() { return call(Tag{}); }",
        "static __device__ int hook(Tag) { return 9; }
         #define result go()",
        9,
        "",
    ),
    case(
        "__device__ int only_device();
         inline __attribute__((host, device)) int both() { return only_device(); }",
        "#define result 7",
        7,
        "`both` calls the other side",
    ),
    case(
        "#ifdef __cpp_modules
         constexpr bool in_header = true;
         #else
         constexpr bool in_header = false;
         #endif",
        "#define result in_header == HAS_MODULES",
        1,
        "",
    ),
    case(
        "inline constexpr auto outer = [inner = [](int x) { return 2 * x; }](int x) { return inner(x); };",
        "constexpr auto hundred = [](int x) { return 100 * x; };
         #define result outer(*p + 1) + hundred(*p + 1)",
        102,
        "a lambda",
    ),
    case(
        "struct V {};
         template <class T> constexpr int weight(T) { return 1; }
         template <class T> __device__ int w = weight(T{});
         inline __device__ int get_w() { return w<V>; }",
        "constexpr int weight(V) { return 7; }
         #define result get_w()",
        7,
        "",
    ),
    case(
        "struct F {};
         template <class T> constexpr int factor(T) { return 1; }
         template <class T> constexpr int scale(T);
         inline __device__ int get_scale() { return scale(F{}); }
         template <class T> constexpr int scale(T t) { return factor(t); }",
        "constexpr int factor(F) { return 7; }
         #define result get_scale()",
        7,
        "",
    ),
    // Only the host's instance of `dispatch` leads to the kernel, which the program must still have.
    case(
        "template <class T> struct Box {};
         template <class T> const void* pick(T) { return nullptr; }
         template <class T> const void* dispatch(T t) { return pick(t); }
         inline const void* chosen() { return dispatch(Box<int>{}); }",
        "template <class T> __global__ void boxed(T*) {}
         template <class T> const void* pick(Box<T>) { return (const void*)boxed<T>; }
         const void* kept_kernel() { return chosen(); }
         #define result 1",
        1,
        "",
    ),
];

/// The header that `file` had in the host pass, and the reason given.
fn host_header<'a>(build: &'a Outcome, file: &str) -> (Option<&'a str>, Option<&'a str>) {
    let mut uses = build.report().precompiled.iter();
    let found = uses.find(|it| it.arch.is_none() && it.files.iter().any(|name| name == file));
    let found = found.unwrap();
    (found.header.as_deref(), found.reason.as_deref())
}

on_toolchains!([system, rocm6, clang24]: a_header_is_used_only_if_nothing_is_lost);
fn a_header_is_used_only_if_nothing_is_lost(toolchain: Toolchain) {
    let mut project = Project::fixture(toolchain, "light");
    project.env("HIP_BUILD_FORCE_PCH", "1").remove("kernels");
    let has_modules = toolchain == Toolchain::Clang24;
    let mut calls = format!(
        r#".std("c++20").define("LEVEL", "__INCLUDE_LEVEL__").define("HAS_MODULES", "{has_modules}")"#
    );
    for (i, Case { header, file, .. }) in CASES.iter().enumerate() {
        project.write(
            format!("kernels/{i}.h"),
            format!("#pragma once\n#include <hip/hip_runtime.h>\n{header}\n"),
        );
        project.write(
            format!("kernels/{i}.hip"),
            format!("#include \"{i}.h\"\n{file}\n__global__ void k{i}(int* p) {{ *p = result; }}"),
        );
        calls += &format!(r#".precompile("{i}.h")"#);
    }
    project.replace("build.rs", ".compile", &(calls + ".compile"));
    let build = project.build();
    let program = build.record();
    program.assert_complete(&[toolchain.arch()]);
    let mut probe = program.probe(toolchain.arch());
    for (i, case) in CASES.iter().enumerate() {
        assert_eq!(probe.launch(&format!("k{i}")), case.result, "{i}");
        let (header, reason) = host_header(&build, &format!("kernels/{i}.hip"));
        match case.reason {
            Some(part) => {
                assert!(
                    reason.is_some_and(|it| it.contains(part)),
                    "{i}: {reason:?}"
                );
                assert_eq!(header, Some("hip/hip_runtime.h"), "{i}");
            }
            None => assert_eq!((header, reason), (Some(&*format!("kernels/{i}.h")), None)),
        }
    }
    // The host can reach the variables that the headers name.
    probe.write("gain", 7);
    probe.write("setting<int>", 11);
    assert_eq!((probe.launch("k3"), probe.launch("k4")), (14, 11));
}

#[test]
fn a_header_that_includes_its_includer_is_not_used() {
    let mut project = Project::fixture(Toolchain::System, "light");
    project.env("HIP_BUILD_FORCE_PCH", "1");
    project.replace("build.rs", ".compile", r#".precompile("inner.h").compile"#);
    let outer = "#pragma once\n#include \"inner.h\"\nconstexpr int order = __COUNTER__;";
    let inner = "#pragma once\n#include \"outer.h\"\nconstexpr int inner = __COUNTER__;";
    project.write("kernels/outer.h", outer);
    project.write("kernels/inner.h", inner);
    project.write(
        "kernels/b.hip",
        "#include \"outer.h\"\nstatic_assert(order == 1);",
    );
    let build = project.build();
    let (header, reason) = host_header(&build, "kernels/b.hip");
    assert_eq!(header, None);
    assert!(
        reason
            .unwrap()
            .contains("refers to a header that includes it")
    );
}

on_toolchains!([system, rocm7]: a_failed_build_shows_plain_clangs_error);
fn a_failed_build_shows_plain_clangs_error(toolchain: Toolchain) {
    let mut project = Project::fixture(toolchain, "light");
    project
        .env("HIP_BUILD_FORCE_PCH", "1")
        .remove("kernels/b.hip");
    project.replace("build.rs", ".compile", r#".precompile("value.h").compile"#);
    project.replace("kernels/a.hip", "= value", "= scaled(*p)");
    for (body, error) in [
        (
            "return x * scale;",
            "reference to __host__ variable 'scale'",
        ),
        (
            "return on_host();",
            "reference to __host__ function 'on_host'",
        ),
        ("if (x) throw 1; return 0;", "cannot use 'throw'"),
        (
            "return ((Shape*)(long)x)->area();",
            "reference to __host__ function 'area'",
        ),
    ] {
        let header = "#pragma once\ninline int scale = 3; int on_host(); struct Shape { virtual int area(); };\n";
        let function =
            format!("inline __attribute__((host, device)) int scaled(int x) {{ {body} }}");
        project.write("include/value.h", header.to_owned() + &function);
        (project.build_error()).assert_says(&["include/value.h:3:", error]);
    }
}

#[test]
fn development_and_release_builds_refuse_the_same_file() {
    let project = Project::new(Toolchain::System);
    project.hip(
        "kernels/a.hip",
        "#include <string_view>
         __global__ void k(char* p) { *p = std::string_view(p, 9).substr(1, 2)[0]; }",
    );
    for arguments in [&["build"][..], &["build", "--release"]] {
        let error = "reference to __host__ function '__throw_out_of_range_fmt'";
        project.try_cargo(arguments).assert_says(&[error]);
    }
}

on_toolchains!([rocm6]: a_file_can_use_the_assert_function_of_another);
fn a_file_can_use_the_assert_function_of_another(toolchain: Toolchain) {
    let project = Project::new(toolchain).with_shared_cache();
    project.hip(
        "kernels/a.hip",
        "__device__ int check(int*);
         __global__ void k(int* p) { *p = check(p); }",
    );
    project.write(
        "kernels/c.hip",
        r#"extern "C" __attribute__((device)) void __assert_fail(const char*, const char*, unsigned, const char*);
           __attribute__((device)) int check(int* p) { if (*p) __assert_fail("x", "f", 1, "c"); return 3; }"#,
    );
    assert_eq!(project.build().record().probe("gfx90a").launch("k"), 3);
}
