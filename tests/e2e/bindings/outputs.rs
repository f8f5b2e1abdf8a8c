//! Bindings of each kind of output, and on a GPU or a machine that they were not built for.

use hip_tests::{JobKind, Run, Toolchain, fixture, on_toolchains, repository};

use super::{add_source, generated, main_with, project, run, script};

const FILL: &str = "__constant__ int value;\n__global__ void fill(int* out) { *out = value; }";
const CALL_FILL: &str = "let mut out = Buffer::zeroed(1)?;
    kernels::value.write(&7)?;
    kernels::fill(one, &mut out)?;
    assert_eq!(out.to_vec()?, [7]);";

on_toolchains!([system, rocm7, cuda13]: variables_and_instances_work_without_rdc);
fn variables_and_instances_work_without_rdc(toolchain: Toolchain) {
    let more = "#include \"set.h\"\nnamespace n { __device__ int inner = 3; }\nextern const int only_host; const int only_host = 1;
        typedef struct { int a; } Named, *Handle;
        __device__ float large[1 << 22];
        namespace { struct Local { int a; }; __global__ void hidden(Local local, Handle out) { out->a = local.a; } }";
    let project = project(toolchain, &format!("{FILL}\n{more}"));
    project.write(
        "kernels/set.h",
        "template <int N> static __global__ void set(int* out, size_t at) { out[at] = N; }",
    );
    project.write("kernels/0.hip", "// Nothing here is `set`.");
    script(
        &project,
        r#".rdc(false).instantiate("set_9", "set<9>").instantiate("hidden", "hidden")"#,
    );
    let calls = "kernels::set_9(one, &mut out, 0usize)?; assert_eq!((out.to_vec()?[0], kernels::n::inner.read()?), (9, 3));
        let mut named = Buffer::<kernels::Named>::zeroed(1)?;
        kernels::hidden(one, kernels::Local { a: 4 }, &mut named)?;
        assert_eq!((named.to_vec()?[0].a, kernels::large.read_boxed()?[5]), (4, 0.0));";
    project.write("src/main.rs", main_with(&format!("{CALL_FILL} {calls}")));
    let build = project.build();
    run(&project, &build);
    assert!(!generated(&build).contains("only_host"));
}

on_toolchains!([system, rocm7]: a_kernel_for_other_archs_is_an_error_that_names_both);
fn a_kernel_for_other_archs_is_an_error_that_names_both(toolchain: Toolchain) {
    let mut project = project(toolchain, FILL);
    project.hip("kernels/some.hip", "__global__ void some() {}");
    project.hip("kernels/none.hip", "__global__ void none(int) {}");
    let limits = r#".file_with("kernels/some.hip", |it| { it.only_archs(["gfx1030"]); })
        .file_with("kernels/none.hip", |it| { it.only_archs(["gfx908"]); })"#;
    script(project.env("HIP_ARCHS", "gfx90a,gfx1030"), limits);
    let calls = "for error in [kernels::some(one), kernels::none(one, 1)] {
        let error = error.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::NotBuiltForGpu);
        println!(\"{error}\");
    }";
    let build = project
        .write("src/main.rs", main_with(&format!("{calls} {CALL_FILL}")))
        .build();
    let printed = build.simulate().stdout;
    assert!(
        printed.contains("`some` was built for gfx1030, and this GPU is gfx90a"),
        "{printed}"
    );
    assert!(
        printed.contains("`none` was built for no arch"),
        "{printed}"
    );

    let elsewhere = toolchain.simulate("gfx906", build.executable()).try_run();
    let said = elsewhere.to_string();
    assert!(
        said.contains("gfx90a") && said.contains("this GPU is gfx906"),
        "{said}"
    );
    assert!(elsewhere.status.code().is_some(), "{said}");
}

on_toolchains!([rocm6, cuda13]: each_module_has_its_own_and_the_program_starts_without_a_runtime);
fn each_module_has_its_own_and_the_program_starts_without_a_runtime(toolchain: Toolchain) {
    let project = project(
        toolchain,
        &format!("{FILL}\n__global__ void both(int* out) {{ *out += 10; }}"),
    );
    add_source(
        &project,
        "kernels/b.hip",
        "__global__ void both(int* out) { *out *= 2; }",
    );
    project
        .build_script(r#"Build::new().dir("kernels").bindings(true).compile_modules("kernels");"#);
    let calls = "kernels::both_a(one, &mut out)?; kernels::both_b(one, &mut out)?; assert_eq!(out.to_vec()?, [34]);";
    let build = project
        .write("src/main.rs", main_with(&format!("{CALL_FILL} {calls}")))
        .build();
    run(&project, &build);

    // The loader takes the first file of a name, and so finds no runtime that it can use.
    for name in [
        "libcuda.so.1",
        "libamdhip64.so",
        "libamdhip64.so.5",
        "libamdhip64.so.6",
        "libamdhip64.so.7",
    ] {
        project.write(format!("../empty/{name}"), "");
    }
    let mut bare = hip_tests::command(build.executable());
    let ran = bare
        .env("LD_LIBRARY_PATH", project.path("../empty"))
        .try_run();
    ran.failed()
        .assert_says(&["NoRuntime", "could not be loaded"]);
}

on_toolchains!([system, nvidia]: a_device_library_has_bindings_when_a_dependent_takes_it_over);
fn a_device_library_has_bindings_when_a_dependent_takes_it_over(toolchain: Toolchain) {
    let project = project(
        toolchain,
        "extern __device__ int total;\n__global__ void double_it() { total *= 2; }",
    );
    let launch = repository().join("hip-launch");
    let manifest = format!("links = 'counter'\n[dependencies.hip-launch]\npath = {launch:?}");
    let calls = r#"Build::new().dir("kernels").bindings(true).instantiate("add_5", "add<5>").compile_device_library("counter");"#;
    project.member("counter", &manifest, calls);
    project.hip(
        "counter/kernels/a.hip",
        "__device__ int total;\ntemplate <int N> __global__ void add() { total += N; }",
    );
    project.write(
        "counter/src/lib.rs",
        "hip_launch::include_kernels!(\"counter\");",
    );
    project.append("Cargo.toml", "[dependencies.counter]\npath = 'counter'");
    let calls = "counter::total.write(&1)?; counter::add_5(one)?; kernels::double_it(one)?; assert_eq!(counter::total.read()?, 12);";
    run(
        &project,
        &project.write("src/main.rs", main_with(calls)).build(),
    );
}

#[test]
fn a_pack_has_the_bindings_for_a_machine_with_no_compiler() {
    let mut project = project(Toolchain::System, FILL);
    project
        .unset("HIP_BUILD_CACHE")
        .unset("HIP_BUILD_FORCE_PCH");
    project.write("src/main.rs", main_with(CALL_FILL));
    project
        .cargo_hip(&["prebuild", "--profile=dev"])
        .succeeded();

    let added = project.env("HIP_ARCHS", "gfx90a,gfx1030").build();
    assert_eq!(added.jobs(JobKind::Signatures), ["kernels/a.hip gfx1030"]);
    Toolchain::System
        .simulate("gfx1030", added.executable())
        .run();

    project
        .unset("HIP_ARCHS")
        .env("HIPCXX", "/no/compiler")
        .remove("target");
    let build = project.build();
    assert_eq!(build.all_jobs(), [""; 0]);
    build.simulate();
    project.remove("target");
    project.env("DOCS_RS", "1").cargo(&["check"]);
}

/// The sample is never remade: every release must take what an earlier one stored.
#[test]
fn a_stored_pack_with_bindings_still_serves() {
    let mut project = project(Toolchain::System, FILL);
    project.write("src/main.rs", main_with(CALL_FILL));
    let sample = std::fs::read(fixture("formats/pack-1-bindings.hippack")).unwrap();
    project.write(
        "hip-prebuilt/kernels.x86_64-unknown-linux-gnu.debug.hippack",
        sample,
    );
    project.env("HIPCXX", "/no/compiler").build().simulate();
}
