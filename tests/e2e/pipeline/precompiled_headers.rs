//! Precompiled headers must not change what a file means. Most files here fail to compile if they do.

use std::collections::BTreeSet;

use hip_tests::{JobKind, Outcome, Project, Run, Toolchain, files_under, on_toolchains};

const INCLUDE: &str = "#include <hip/hip_runtime.h>";
/// Declares `renamed` if it is seen ahead of the HIP header.
const RENAME: &str = "#define hipDeviceReset renamed";
const EXPECT_RENAMED: &str = "using Proof = decltype(renamed);";
const EXPECT_NO_HIP: &str = "#ifdef HIP_INCLUDE_HIP_HIP_RUNTIME_H\n#error included\n#endif";

on_toolchains!(amd: what_comes_before_the_hip_header_takes_effect);
fn what_comes_before_the_hip_header_takes_effect(toolchain: Toolchain) {
    let project = Project::new(toolchain).with_shared_cache();
    project.write(
        "kernels/define.hip",
        format!("{RENAME}\n{INCLUDE}\n{EXPECT_RENAMED}"),
    );
    project.write("kernels/no_include.hip", EXPECT_NO_HIP);
    project.hip(
        "kernels/plain.hip",
        "__global__ void plain() {} using Proof = decltype(hipDeviceReset);",
    );
    assert_eq!(project.build().record().kernels(), ["plain"]);
}

#[test]
fn only_a_real_first_include_counts() {
    let project = Project::new(Toolchain::System).with_shared_cache();
    project.write("kernels/settings.h", RENAME);
    project.write(
        "kernels/wrapper.h",
        format!("#pragma once\n{RENAME}\n{INCLUDE}\n"),
    );
    // Looks like an include guard, but is a setting.
    let disguised = format!("#ifndef hipDeviceReset\n{RENAME}\n{INCLUDE}\n#endif\n");
    project.write("kernels/disguised.h", disguised);
    project.write("kernels/local/hip/hip_runtime.h", "");
    let files = [
        (
            "header",
            format!("#include \"settings.h\"\n{INCLUDE}\n{EXPECT_RENAMED}"),
        ),
        (
            "nested",
            format!("#include \"wrapper.h\"\n{EXPECT_RENAMED}"),
        ),
        (
            "disguised",
            format!("#include \"disguised.h\"\n{EXPECT_RENAMED}"),
        ),
        (
            "after_comment",
            format!("/* a */ {RENAME}\n{INCLUDE}\n{EXPECT_RENAMED}"),
        ),
        (
            "ended_comment",
            format!("// a \\\n\n{RENAME}\n{INCLUDE}\n{EXPECT_RENAMED}"),
        ),
        (
            "old_mac",
            format!("// a\r{RENAME}\n{INCLUDE}\n{EXPECT_RENAMED}"),
        ),
        (
            "pragma",
            format!("#pragma pack(1)\n{INCLUDE}\nstatic_assert(alignof(hipPitchedPtr) == 1);"),
        ),
        (
            "continued_comment",
            format!("// a \\\n{INCLUDE}\n{EXPECT_NO_HIP}"),
        ),
        (
            "spaced_continuation",
            format!("// a \\ \n{INCLUDE}\n{EXPECT_NO_HIP}"),
        ),
        (
            "block_comment",
            format!("/*/\n{INCLUDE}\n*/\n{EXPECT_NO_HIP}"),
        ),
        (
            "disabled",
            format!("#if 0\n{INCLUDE}\n#endif\n{EXPECT_NO_HIP}"),
        ),
        (
            "local/beside",
            format!("#include \"hip/hip_runtime.h\"\n{EXPECT_NO_HIP}"),
        ),
    ];
    for (name, code) in files {
        project.write(format!("kernels/{name}.hip"), code + "\n");
    }
    project.hip("kernels/a.hip", "__global__ void a() {}");
    assert_eq!(project.build().record().kernels(), ["a"]);
}

on_toolchains!(amd: host_and_device_overloads_stay_apart_in_cpp20);
fn host_and_device_overloads_stay_apart_in_cpp20(toolchain: Toolchain) {
    let project = Project::fixture(toolchain, "light");
    project.replace("build.rs", ".compile", r#".std("c++20").compile"#);
    project.append(
        "include/hip/hip_runtime.h",
        "inline int side() { return 1; }\n\
         inline __device__ int side() { return 0x600d600d; }",
    );
    project.replace("kernels/a.hip", "= value", "= side()");
    let build = project.build();
    assert_eq!(build.jobs(JobKind::Precompile).len(), 2);
    let code = build.record().bundles[0].code_objects[0].disassembly();
    assert!(code["_Z1aPi"].concat().contains("0x600d600d"));
}

#[test]
fn a_forced_include_comes_first_and_once() {
    let mut project = Project::new(Toolchain::System);
    project.write("forced.h", format!("{RENAME}\nstruct Unguarded {{}};\n"));
    project.env("HIPFLAGS", "-include forced.h");
    for name in ["a", "b"] {
        let code = format!("{EXPECT_RENAMED} __global__ void {name}(Unguarded) {{}}");
        project.hip(format!("kernels/{name}.hip"), &code);
    }
    assert_eq!(project.build().record().kernels(), ["a", "b"]);
}

fn precompiling(toolchain: Toolchain, header: &str) -> Project {
    let mut project = Project::new(toolchain);
    project.env("HIP_BUILD_FORCE_PCH", "1");
    project.write("include/heavy.h", header).build_script(
        r#"Build::new().dir("kernels").include("include").precompile("heavy.h").compile("kernels");"#,
    );
    project
}

on_toolchains!([system, rocm7]: a_precompiled_header_serves_only_the_files_that_start_with_it);
fn a_precompiled_header_serves_only_the_files_that_start_with_it(toolchain: Toolchain) {
    let project = precompiling(
        toolchain,
        "#pragma once
         #include <hip/hip_runtime.h>
         #ifndef WIDTH
         #define WIDTH 1
         #endif
         constexpr int width = WIDTH;
         static __device__ int own;
         static __global__ void each(int* p) { *p = own++; }
         static __attribute__((used)) void go() { each<<<1, 1>>>(nullptr); }",
    );
    let heavy = "#include <heavy.h>";
    project.write(
        "kernels/a.hip",
        format!("{heavy}\nstatic_assert(width == 1);"),
    );
    project.hip(
        "kernels/b.hip",
        &format!("{heavy}\nstatic_assert(width == 1);"),
    );
    project.hip(
        "kernels/c.hip",
        &format!("#define WIDTH 2\n{heavy}\nstatic_assert(width == 2);"),
    );
    project.hip("kernels/d.hip", "constexpr int width = 3;");
    let build = project.build();
    let precompiled = build.jobs(JobKind::Precompile);
    assert!(
        precompiled.iter().any(|job| job.contains("heavy.h")),
        "{precompiled:?}"
    );

    // File-local things in the header stay local to each of the three files.
    let program = build.record();
    program.assert_complete(&["gfx90a"]);
    assert_eq!(program.kernels(), ["each"; 3]);
    assert_eq!(program.copies_of("own", "gfx90a"), 3);

    // A header with no device variable is really precompiled, and its kernel still gets three names.
    project
        .replace("include/heavy.h", "static __device__ int own;", "")
        .replace("include/heavy.h", "own++", "width");
    let program = project.build().record();
    program.assert_complete(&["gfx90a"]);
    let symbols: BTreeSet<_> = program.registered.iter().map(|item| &item.symbol).collect();
    assert_eq!(symbols.len(), 3, "{symbols:?}");
}

#[test]
fn a_precompiled_header_without_a_guard_is_read_once() {
    let project = precompiling(Toolchain::System, "struct Unguarded {};\n");
    for name in ["a", "b"] {
        let code = format!("#include <heavy.h>\n__global__ void {name}(Unguarded) {{}}");
        project.hip(format!("kernels/{name}.hip"), &code);
    }
    assert_eq!(project.build().record().kernels(), ["a", "b"]);
}

on_toolchains!([system, rocm6, clang24]: a_files_own_deferred_errors_are_found_without_the_headers_list);
fn a_files_own_deferred_errors_are_found_without_the_headers_list(toolchain: Toolchain) {
    let project = Project::fixture(toolchain, "light");
    project.build();
    let headers = files_under(project.path("target/debug/build")).into_iter();
    let headers = headers.filter(|file| std::fs::read(file).unwrap().starts_with(b"CPCH"));
    let have_the_list: Vec<bool> = headers
        .map(|header| {
            let mut analyzer = project.command(toolchain.llvm_tool("llvm-bcanalyzer"));
            let records = analyzer.arg(header).run().stdout;
            assert!(records.contains("AST_BLOCK"));
            records.contains("DECLS_TO_CHECK_FOR_DEFERRED_DIAGS")
        })
        .collect();
    assert_eq!(have_the_list, [false, false]);

    project.hip(
        "kernels/b.hip",
        "inline int on_host() { return 1; }
         inline __attribute__((host, device)) int both(int x) { return x ? on_host() : 0; }
         __device__ int on_device() { return both(0); }",
    );
    project
        .build_error()
        .assert_says(&["reference to __host__ function 'on_host'"]);
}

#[test]
fn a_lone_file_is_precompiled_only_on_request() {
    let mut project = Project::fixture(Toolchain::System, "light");
    project.remove("kernels/b.hip");
    let precompiles =
        |project: &Project, arguments| project.cargo(arguments).jobs(JobKind::Precompile).len();
    assert_eq!(precompiles(&project, &["build"]), 0);
    assert_eq!(precompiles(&project, &["build", "--release"]), 0);
    project.env("HIP_BUILD_FORCE_PCH", "1");
    assert_eq!(precompiles(&project, &["build"]), 2);
    project.unset("HIP_BUILD_FORCE_PCH").replace(
        "build.rs",
        ".compile",
        r#".precompile("hip/hip_runtime.h").compile"#,
    );
    // That would make the build slower.
    assert_eq!(precompiles(&project, &["build", "--release"]), 0);
}

/// Gives nothing before `common.h`, and must not be read again after it.
const SETTING: &str = "#pragma once\n#ifdef ONE\n#define result 0\n#endif";

/// Files that reach one large header through headers of their own, and by three spellings.
fn sharing_a_large_header(toolchain: Toolchain, last_line: &str) -> Project {
    let project = Project::fixture(toolchain, "light");
    let table = format!("\"{}\"\n", "\\1".repeat(500)).repeat(400);
    project.remove("kernels").write(
        "include/common.h",
        format!(
            "#pragma once\n#include <value.h>\n{INCLUDE}\n#define ONE 1\n\
             constexpr const char* table = {table};\n{last_line}\n"
        ),
    );
    project.write("include/value.h", "#pragma once\nconstexpr int value = 4;");
    project.write("kernels/own.h", "#include <common.h>\n#define OWN 1");
    for (name, start) in [
        ("a", "#include \"own.h\""),
        ("b", "#include \"../include/common.h\""),
        ("c", "#include <value.h>\n#include \"common.h\""),
        ("d", "#include <common.h>"),
        ("e", "#include \"../include/common.h\""),
        ("other", "#include \"setting.h\"\n#include <common.h>"),
    ] {
        let kernel = format!("__global__ void {name}(int* p) {{ *p = result; }}");
        project.write(format!("kernels/{name}.hip"), format!("{start}\n{kernel}"));
    }
    project.write("kernels/setting.h", SETTING);
    project
}

/// Each file's name with its header in the device pass, or else the reason why that is not `common.h`.
fn choices(build: &Outcome) -> Vec<(String, String)> {
    let uses = build
        .report()
        .precompiled
        .iter()
        .filter(|it| it.arch.is_some());
    let mut choices: Vec<_> = uses
        .flat_map(|it| it.files.iter().map(move |file| (file, it)))
        .map(|(file, it)| {
            (
                file.clone(),
                it.reason.clone().or(it.header.clone()).unwrap(),
            )
        })
        .collect();
    choices.sort();
    choices
}

on_toolchains!([system, clang24]: what_files_have_in_common_is_precompiled_once);
fn what_files_have_in_common_is_precompiled_once(toolchain: Toolchain) {
    let project = sharing_a_large_header(toolchain, "constexpr int result = table[9] + value;");
    let build = project.build();
    let common = build.jobs(JobKind::Precompile);
    let common = common.iter().filter(|job| job.contains("common.h"));
    assert_eq!(common.count(), 2);
    for (file, choice) in choices(&build) {
        let is_apart = choice.ends_with("too few files reach it in the same state");
        assert_eq!(is_apart, file.contains("other"), "{file}: {choice}");
        assert!(choice.contains("common.h"), "{file}: {choice}");
    }
    let mut probe = build.record().probe(toolchain.arch());
    assert_eq!(["a", "b", "other"].map(|name| probe.launch(name)), [5; 3]);

    // An edit of one file needs no new look at the headers.
    project.replace("kernels/c.hip", "= result", "= result + 1");
    let build = project.build();
    assert_eq!(build.all_jobs().len(), 3, "{:?}", build.all_jobs());
    project.assert_as_clean(&build);

    // The header is chained onto the base's, which an edit of it spares. Both serve another `OUT_DIR`.
    project.replace("include/common.h", "+ value", "+ value + 1");
    let precompiled = project.build().jobs(JobKind::Precompile);
    assert!(
        precompiled.len() == 2 && precompiled.iter().all(|job| job.contains("common.h")),
        "{precompiled:?}"
    );
    project.replace("kernels/d.hip", "= result", "= result + 2");
    let build = project.cargo(&["clippy"]);
    assert_eq!(build.all_jobs().len(), 3, "{:?}", build.all_jobs());
    let explained = project.cargo_hip(&["explain"]);
    for phrase in ["common.h (gfx90a, host), for 5 files", "too few files"] {
        assert!(explained.stdout.contains(phrase), "{explained}");
    }
}

#[test]
fn a_header_that_shows_how_it_was_spelled_is_shared_only_by_that_spelling() {
    let project =
        sharing_a_large_header(Toolchain::System, "constexpr int result = sizeof __FILE__;");
    let mut probe = project.build().record().probe("gfx90a");
    let length = |path: &str| path.len() as u32 + 1;
    assert_eq!(probe.launch("a"), length("include/common.h"));
    assert_eq!(probe.launch("b"), length("kernels/../include/common.h"));
}

on_toolchains!([system, rocm6]: a_shared_header_can_use_hips_built_in_variables);
fn a_shared_header_can_use_hips_built_in_variables(toolchain: Toolchain) {
    let header =
        format!("#pragma once\n{INCLUDE}\ninline __device__ int lane() {{ return threadIdx.x; }}");
    let project = precompiling(toolchain, &header).with_shared_cache();
    project.write(
        "kernels/a.hip",
        "#include <heavy.h>\n__global__ void a(int* p) { *p = lane() + threadIdx.x + 1; }",
    );
    let build = project.build();
    assert_eq!(
        choices(&build),
        [("kernels/a.hip".into(), "heavy.h".into())]
    );
    assert_eq!(build.record().probe(toolchain.arch()).launch("a"), 1);
}
