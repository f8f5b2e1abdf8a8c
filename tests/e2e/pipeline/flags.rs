//! Each builder method reaches the passes that it is meant for, and no others.

use hip_tests::{Project, Run, Toolchain, on_toolchains};

const PRINT_TEXT: &str = r#"
unsafe extern "C" {
    safe fn text() -> *const std::ffi::c_char;
}
fn main() {
    print!("{}", unsafe { std::ffi::CStr::from_ptr(text()) }.to_str().unwrap());
}"#;

/// A kernel that compiles only if each pass meets its preprocessor condition.
fn expecting(host: &str, device: &str) -> String {
    format!(
        "#if defined(__HIP_DEVICE_COMPILE__) && !({device})
         #error the device pass has the wrong flags
         #elif !defined(__HIP_DEVICE_COMPILE__) && !({host})
         #error the host pass has the wrong flags
         #endif
         __global__ void kernel(float* p) {{ *p = sqrtf(*p); }}
         int on_host() {{ return 1; }}"
    )
}

fn has_debug_info(elf: &[u8]) -> bool {
    elf.windows(11).any(|name| name == b".debug_info")
}

#[test]
fn the_host_follows_the_profile_and_the_device_is_optimised() {
    let project = Project::new(Toolchain::System).with_shared_cache();
    let source = |host: &str, both: &str| {
        let both = format!("{both} && __cplusplus == 201703L && !defined(__FAST_MATH__)");
        let device = format!("{both} && defined(__OPTIMIZE__)");
        project.hip(
            "kernels/a.hip",
            &expecting(&format!("{both} && {host}"), &device),
        );
    };
    source("__PIC__ && !defined(__OPTIMIZE__)", "!defined(NDEBUG)");
    let debug = project.build();
    assert!(has_debug_info(&debug.archive()));
    assert!(!has_debug_info(&debug.record().bundles[0].bytes));

    source("__PIC__ && defined(__OPTIMIZE__)", "defined(NDEBUG)");
    assert!(!has_debug_info(
        &project.cargo(&["build", "--release"]).archive()
    ));
}

#[test]
fn flags_reach_their_passes() {
    let mut project = Project::new(Toolchain::System);
    project
        .env("HIPFLAGS", "-DFROM_ENV=4 '-DSPACED=2 + 3'")
        .build_script(
            r#"Build::new()
            .files(["a.cu", "b.cpp"])
            .includes(["first", "second"])
            .std("c++20")
            .define("BARE", None)
            .define("VALUED", "3")
            .flag("-DBOTH")
            .host_flag("-DHOST")
            .device_flag("-DDEVICE")
            .link_flag("--defsym=from_the_link=1")
            .opt_level(2)
            .debug(false)
            .fast_math(true)
            .compile("kernels");"#,
        );
    let both = "BARE && VALUED == 3 && BOTH && FROM_ENV == 4 && (SPACED) == 5 && ORDER == 1 \
                && __cplusplus == 202002L && __OPTIMIZE__";
    let code = expecting(
        &format!("{both} && HOST && !DEVICE"),
        &format!("{both} && DEVICE && !HOST && __FAST_MATH__"),
    );
    project
        .write("first/order.h", "#define ORDER 1")
        .write("second/order.h", "#define ORDER 2");
    project.hip("a.cu", &format!("#include <order.h>\n{code}"));
    project.hip("b.cpp", "__global__ void other() {}");
    let build = project.build();
    let program = build.record();
    assert_eq!(program.kernels(), ["kernel", "other"]);
    assert!(
        program.bundles[0].code_objects[0]
            .exported()
            .contains(&"from_the_link".into())
    );
    assert!(!has_debug_info(&build.archive()));
}

on_toolchains!(amd: device_debug_gives_unoptimised_code_with_debug_info);
fn device_debug_gives_unoptimised_code_with_debug_info(toolchain: Toolchain) {
    let mut project = Project::new(toolchain).with_shared_cache();
    project.hip("kernels/a.hip", &expecting("1", "!defined(__OPTIMIZE__)"));
    let by_variable = project.env("HIP_BUILD_DEVICE_DEBUG", "1").build().record();
    by_variable.assert_complete(&["gfx90a"]);
    assert!(has_debug_info(&by_variable.bundles[0].bytes));

    project.unset("HIP_BUILD_DEVICE_DEBUG");
    project.replace("build.rs", ".compile", ".device_debug(true).compile");
    assert!(project.build().record().bundles[0].bytes == by_variable.bundles[0].bytes);
}

on_toolchains!(drivers: spaces_and_quotes_pass_through_paths_and_defines);
fn spaces_and_quotes_pass_through_paths_and_defines(toolchain: Toolchain) {
    let project = Project::in_folder(toolchain, "it's a \"crate\" $HOME #1");
    project.write("src/main.rs", PRINT_TEXT).build_script(
        r###"Build::new()
            .dir("my kernels")
            .include("the \"best\" $headers #1")
            .define("TEXT", r#""it's \"so\"; $(true) `a`  b\\""#)
            .compile("kernels");"###,
    );
    let header = "the \"best\" $headers #1/a b:c.h";
    project.write(header, "#define SUFFIX \"1\"\n").hip(
        "my kernels/-Jo's \"größte\".hip",
        r#"#include <a b:c.h>
           __global__ void kernel() {}
           extern "C" const char* text() { return TEXT SUFFIX; }"#,
    );
    let printed = || toolchain.command(project.build().executable()).run().stdout;
    assert_eq!(printed(), r#"it's "so"; $(true) `a`  b\1"#);

    let again = project.build();
    assert!(!again.script_ran(), "{}", *again);
    assert_eq!(again.record().kernels(), ["kernel"]);
    project.replace(header, "1", "2");
    assert!(printed().ends_with('2'));
}

on_toolchains!(drivers: device_passes_see_the_host_cpu_wherever_it_is_set);
fn device_passes_see_the_host_cpu_wherever_it_is_set(toolchain: Toolchain) {
    let mut project = Project::fixture(toolchain, "light");
    let needs_avx2 = "#ifndef __AVX2__\n#error no AVX2\n#endif\n__global__ void a() {}";
    project
        .remove("kernels/b.hip")
        .hip("kernels/a.hip", needs_avx2);
    project.build_error().assert_says(&["no AVX2"]);

    let driver = (toolchain == Toolchain::Rocm7NewDriver).then_some("--offload-new-driver");
    let with_driver = |flags: &str| format!("{} {flags}", driver.unwrap_or_default());
    project.write("flags", "-mavx2");
    for (for_cxx, for_hip) in [
        ("-march=x86-64-v3", ""),
        ("@flags", ""),
        ("", "-march=haswell"),
        ("", "-mavx2"),
    ] {
        project
            .env("CXXFLAGS", for_cxx)
            .env("HIPFLAGS", with_driver(for_hip));
        project.build();
    }
}

on_toolchains!([system, rocm7]: cxxflags_give_both_sides_one_layout_however_they_are_spelled);
fn cxxflags_give_both_sides_one_layout_however_they_are_spelled(toolchain: Toolchain) {
    let mut project = Project::fixture(toolchain, "light");
    project
        .replace("build.rs", ".compile", r#".host_flag("-DHOST").compile"#)
        .write("flags", "-DFIRST=1 -I more -std=c++20")
        .write("more/more.h", "#define THIRD 3\n");
    project
        .env(
            "CXXFLAGS",
            "@flags -Wp,-DSECOND=2 -fpack-struct=2 -fshort-wchar",
        )
        .hip(
            "kernels/b.hip",
            "#include <more.h>
             #if defined(HOST) == defined(__HIP_DEVICE_COMPILE__) || __cplusplus != 202002L
             #error wrong flags
             #endif
             struct Params { char tag; wchar_t letter; double weights[FIRST + SECOND + THIRD]; };
             __global__ void b(int* p) { *p = sizeof(Params); }",
        );
    assert_eq!(project.build().record().probe("gfx90a").launch("b"), 52);
    project.replace("more/more.h", "3", "4");
    assert_eq!(project.build().record().probe("gfx90a").launch("b"), 60);
}

#[test]
fn cxxflags_do_not_take_the_hosts_own_macros_to_the_device() {
    let mut project = Project::fixture(Toolchain::System, "light");
    project.env("CXXFLAGS", "-DBOTH=5");
    project.env("HIPFLAGS", "-Xarch_host -DSIDE=1");
    project.hip(
        "kernels/b.hip",
        "#if defined(SIDE) == defined(__HIP_DEVICE_COMPILE__)
         #error on the wrong side
         #endif
         __global__ void b(int* p) { *p = BOTH; }",
    );
    assert_eq!(project.build().record().probe("gfx90a").launch("b"), 5);
}
