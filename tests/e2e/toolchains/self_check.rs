//! What a build notices about its own result. A wrapper around the real compiler injects the faults.

use std::fs;

use hip_tests::{Outcome, Project, Run, Toolchain, on_toolchains};
use hip_toolchain::report::FallbackKind;

/// The `light` fixture, built by a compiler that runs `after` once it has succeeded. There, `$out` is
/// its output, `$objcopy` a tool, and `$*` its arguments.
fn project_with_fault(toolchain: Toolchain, after: &str) -> Project {
    let mut project = Project::fixture(toolchain, "light");
    let body = format!(
        "'{}' --driver-mode=g++ \"$@\" || exit\n\
         for word; do [ \"$last\" = -o ] && out=$word; last=$word; done\n\
         objcopy='{}'\n{after}",
        fs::canonicalize(toolchain.llvm_tool("clang"))
            .unwrap()
            .display(),
        toolchain.llvm_tool("llvm-objcopy").display(),
    );
    let wrapper = project.script("../bin/clang++", &body);
    project.env("HIPCXX", wrapper).env("HIP_BUILD_NO_PCH", "1");
    project
}

/// Edits the host object of `kernels/a.hip` with these arguments of `objcopy`.
fn in_host_object(edit: &str) -> String {
    format!("case \"$*\" in *host-only*a.hip*) \"$objcopy\" {edit} \"$out\" ;; esac")
}

fn fallbacks(build: &Outcome) -> Vec<(FallbackKind, &str)> {
    let fallbacks = build.report().fallbacks.iter();
    fallbacks
        .map(|fallback| (fallback.kind, &*fallback.subject))
        .collect()
}

on_toolchains!([system, rocm7_new_driver]: a_name_that_groups_lose_makes_one_link, a_kernel_that_an_arch_lacks_is_only_a_warning);

/// The host object registers `a.hip`'s kernel under the name of `b.hip`'s. No symbol table shows that.
fn a_name_that_groups_lose_makes_one_link(toolchain: Toolchain) {
    let section = match toolchain.driver_flag() {
        Some(_) => ".llvm.rodata.offloading",
        None => ".rodata.str1.1",
    };
    let edit = in_host_object(&format!("--update-section {section}=name"));
    let project = project_with_fault(toolchain, &edit);
    let build = project.write("name", "_Z1bPi\0").build();
    assert_eq!(
        fallbacks(&build),
        [(FallbackKind::GroupLostName, "kernels/a.hip")]
    );
    assert_eq!(build.report().groups.len(), 1);
    build.record().assert_complete(&["gfx90a"]);

    let text = project.cargo_hip(&["explain"]).succeeded().stdout;
    let reason = "kernels/a.hip: linked whole, since its group lacked a name that it registers\n    \
        `kernels/b.hip` defines `b` for gfx90a";
    assert!(text.contains(reason), "{text}");
    let json = project.cargo_hip(&["explain", "--json"]).succeeded().json();
    assert_eq!(
        json["libraries"][0]["fallbacks"][0]["kind"],
        "group-lost-name"
    );
}

/// Plain clang accepts all three files. It also registers `table`, which no device code exports.
fn a_kernel_that_an_arch_lacks_is_only_a_warning(toolchain: Toolchain) {
    let mut project = Project::fixture(toolchain, "light");
    project
        .env("HIP_ARCHS", "gfx906,gfx90a,gfx1030")
        .env("HIP_BUILD_NO_PCH", "1");
    project.append(
        "kernels/a.hip",
        "#if !defined(__HIP_DEVICE_COMPILE__) || defined(__gfx90a__)\n\
         __global__ void cdna(int* p) { *p = 2; }\n__device__ int count;\n#endif",
    );
    project.append(
        "kernels/b.hip",
        "static const __device__ int table[] = {1, 2};\n\
         __attribute__((host, device)) int look_up(int i) { return table[i]; }",
    );
    project.hip(
        "kernels/device_only.hip",
        "#ifdef __HIP_DEVICE_COMPILE__\n__global__ void unseen() {}\n#endif",
    );
    let build = project.build();
    build.assert_says(&[
        "kernels/a.hip: warning: host code registers `cdna` and 1 more, which the device code for gfx906, gfx1030 lacks",
    ]);
    assert_eq!(build.stderr.matches("host code registers").count(), 1);
    assert_eq!(fallbacks(&build), []);
    assert_eq!(build.record().probe("gfx90a").launch("cdna"), 2);

    let quiet = project
        .replace("build.rs", ".dir(", ".warnings(false).dir(")
        .build();
    assert!(!quiet.stderr.contains("warning"), "{}", quiet.stderr);
}

#[test]
fn registration_that_cannot_be_read_makes_one_link() {
    let edit = "--redefine-sym __hip_module_ctor=x --redefine-sym __hip_register_globals=y";
    let project = project_with_fault(Toolchain::System, &in_host_object(edit));
    let build = project.build();
    assert_eq!(
        fallbacks(&build),
        [(FallbackKind::UnreadRegistration, "kernels/a.hip")]
    );
    assert_eq!(build.report().groups.len(), 1);
    build.record().assert_complete(&["gfx90a"]);
}

on_toolchains!([rocm7_new_driver]: kernels_that_nothing_would_register_are_an_error);
fn kernels_that_nothing_would_register_are_an_error(toolchain: Toolchain) {
    let edit = in_host_object("--rename-section llvm_offload_entries=next_years_entries");
    let project = project_with_fault(toolchain, &edit);
    (project.build_error()).assert_says(&["`kernels/a.hip` has kernels, but", "update hip-build"]);

    (toolchain.clang().current_dir(project.root()))
        .args([
            "-Iinclude",
            "-nogpuinc",
            "-D__global__=__attribute__((global))",
        ])
        .args([
            "--cuda-host-only",
            "-fgpu-rdc",
            "-c",
            "kernels/a.hip",
            "-o",
            "vendor.o",
        ])
        .run();
    project.remove("kernels/a.hip").replace(
        "build.rs",
        ".dir(",
        ".device_archive(\"vendor.o\").dir(",
    );
    (project.build_error()).assert_says(&["vendor.o", "has no device code that"]);
}

#[test]
fn bitcode_that_cannot_be_sorted_still_builds() {
    let faults = [
        ("echo 'error: no text today' >&2; exit 1", "no text today"),
        ("sed -i s/second/other/ \"$out\"", "changed its symbols"),
    ];
    for (fault, reason) in faults {
        let fault = format!("case \"$*\" in *'-x ir -S'*) {fault} ;; esac");
        let project = project_with_fault(Toolchain::System, &fault);
        project.hip(
            "kernels/a.hip",
            "__device__ int first = 3, second = 4;\n__global__ void a(int* p) { *p = first * second; }",
        );
        project.build();
        // The reason is kept with the cached job.
        let build = project.touch("kernels/a.hip").build();
        assert_eq!(build.all_jobs(), [""; 0]);
        assert_eq!(
            fallbacks(&build),
            [(FallbackKind::UnsortedBitcode, "kernels/a.hip")]
        );
        assert!(build.report().fallbacks[0].detail.contains(reason));
        let program = build.record();
        program.assert_complete(&["gfx90a"]);
        assert_eq!(program.probe("gfx90a").launch("a"), 12);
    }
}

#[test]
fn doctor_sees_a_compiler_that_fails_for_an_older_arch_alone() {
    let fault = "case \"$*\" in *gfx900*) echo 'error: not this one' >&2; exit 1 ;; esac";
    let project = project_with_fault(Toolchain::System, fault);
    let with_list = project.cargo_hip(&["doctor", "--arch", "gfx900,gfx90a"]);
    let without = project
        .write("Cargo.toml", PLAIN_MANIFEST)
        .remove("build.rs");
    for doctor in [with_list, without.cargo_hip(&["doctor"])] {
        assert!(doctor.failed().stdout.contains("not this one"));
    }
}

const PLAIN_MANIFEST: &str = "[workspace]\n[package]\nname = \"plain\"\nedition = \"2024\"\n";
