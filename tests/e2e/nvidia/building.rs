//! Archs, flags, rebuilds and intermediates.

use hip_tests::{JobKind, Recording, Run, Toolchain, files_under, on_toolchains};

use super::fatbin::DeviceCode;
use super::{MARK, configure, one_file, two_files};
use crate::example;
use crate::linking::holds;

on_toolchains!([nvidia]:
    calls_link_across_files_and_an_edit_recompiles_one,
    real_and_virtual_archs_embed_what_they_name,
    the_platform_takes_its_own_archs,
    flag_methods_reach_their_passes,
    compression_shrinks_and_intermediates_are_kept,
    the_example_builds_unchanged,
);

fn calls_link_across_files_and_an_edit_recompiles_one(toolchain: Toolchain) {
    let project = two_files(toolchain);
    project.write("kernels/mark.h", format!("#define MARK {MARK}\n"));
    project.hip(
        "kernels/mark.hip",
        "#include \"mark.h\"\n__device__ unsigned mark() { return MARK; }",
    );
    let build = project.build();
    project.command(build.executable()).run();
    let code = DeviceCode::of(&build.executable());
    assert_eq!(code.kernels("sm_80"), ["apply"]);
    assert!(holds(&code.image_of("apply", "sm_80").bytes, MARK));
    let first = build.archive();

    assert!(!project.build().script_ran());
    assert_eq!(
        project.touch("kernels/apply.hip").build().all_jobs(),
        [""; 0]
    );

    project.write("kernels/mark.h", "#define MARK 0x0ddba115\n");
    let build = project.build();
    assert_eq!(
        build.all_jobs(),
        ["Compile kernels/mark.hip", "Link kernels"]
    );
    let code = DeviceCode::of(&build.executable());
    assert!(holds(&code.image_of("apply", "sm_80").bytes, 0x0ddb_a115));

    project.write("kernels/mark.h", format!("#define MARK {MARK}\n"));
    let clean = project.remove("target").build();
    assert_eq!(clean.jobs(JobKind::Compile).len(), 2);
    assert!(
        clean.archive() == first,
        "the same sources gave another archive"
    );
}

fn real_and_virtual_archs_embed_what_they_name(toolchain: Toolchain) {
    let mut project = one_file(toolchain);
    let cases: [(&str, &[&str], &[&str]); 2] = [
        ("compute_80", &[], &["compute_80"]),
        ("sm_75, sm_90+ptx", &["sm_75", "sm_90"], &["compute_90"]),
    ];
    for (list, machine, ptx) in cases {
        let code = DeviceCode::of(&project.env("HIP_ARCHS", list).build().executable());
        assert_eq!(code.machine_archs(), machine, "{list}");
        assert_eq!(code.ptx_archs(), ptx, "{list}");
    }
}

fn the_platform_takes_its_own_archs(toolchain: Toolchain) {
    let mut project = one_file(toolchain);
    project.manifest("[package.metadata.hip]\narchs = [\"gfx90a\", \"sm_86\"]");
    assert_eq!(
        DeviceCode::of(&project.build().executable()).machine_archs(),
        ["sm_86"]
    );

    project.unset("HIP_PLATFORM").env("HIP_ARCHS", "sm_75");
    assert_eq!(
        DeviceCode::of(&project.build().executable()).machine_archs(),
        ["sm_75"]
    );

    project.unset("HIP_ARCHS").unset("HIP_PATH");
    let mut program = project.command(project.build().executable());
    Recording::of(Toolchain::System, &mut program).assert_complete(&["gfx90a"]);
}

fn flag_methods_reach_their_passes(toolchain: Toolchain) {
    let project = one_file(toolchain);
    project.write(
        "my headers/value.h",
        "constexpr unsigned value = 0x0ddba115;\n",
    );
    project.hip(
        "kernels/fill.hip",
        r#"#include <value.h>
        static_assert(__cplusplus >= 202002L && FROM_FLAG == 3);
        __global__ void fill(unsigned* p) { *p = value; }
        extern "C" const char* greeting() { return GREETING; }
        extern "C" int for_host() { return FOR_HOST; }"#,
    );
    project.write(
        "src/main.rs",
        r#"unsafe extern "C" { fn greeting() -> *const std::ffi::c_char; fn for_host() -> i32; }
        fn main() { unsafe { print!("{} {}", std::ffi::CStr::from_ptr(greeting()).to_str().unwrap(), for_host()) } }"#,
    );
    configure(
        &project,
        r#".include("my headers").std("c++20").define("GREETING", "\"it's $5, `you`\"").flag("-DFROM_FLAG=3")
           .host_flag("-DFOR_HOST=4").device_flag("-Xptxas=-v").link_flag("-Xnvlink=-v").fast_math(true)"#,
    );
    let build = project.build();
    build.assert_says(&["ptxas info", "nvlink info"]);
    assert_eq!(
        project.command(build.executable()).run().stdout,
        "it's $5, `you` 4"
    );
    let code = DeviceCode::of(&build.executable());
    assert!(holds(&code.image_of("fill", "sm_80").bytes, 0x0ddb_a115));
}

fn compression_shrinks_and_intermediates_are_kept(toolchain: Toolchain) {
    let mut project = one_file(toolchain);
    let size =
        |build: &hip_tests::Outcome| DeviceCode::of(&build.executable()).linked[0].bytes.len();
    let plain = size(&project.build());

    configure(&project, ".compress(true)");
    let build = project.env("HIP_BUILD_KEEP", "1").build();
    assert!(size(&build) < plain);
    let kept = files_under(build.out_dir("app").join("hip-build/kernels/keep"));
    for extension in ["ptx", "cubin", "fatbin"] {
        assert!(
            kept.iter()
                .any(|file| file.extension().is_some_and(|it| it == extension)),
            "{kept:?}"
        );
    }
}

fn the_example_builds_unchanged(toolchain: Toolchain) {
    let (project, build) = example::build_example(toolchain);
    let main = build.artifact("example-project");
    let archs = example::listed(&example::assert_honest(&project, &main), "archs:");
    let real: Vec<_> = archs
        .iter()
        .map(|arch| arch.trim_end_matches("+ptx"))
        .collect();
    let code = DeviceCode::of(&main);
    assert_eq!(code.machine_archs(), real);
    for arch in real {
        assert_eq!(code.kernels(arch), example::KERNELS);
    }
}
