//! Every way in which sources and headers change.

use std::fs::File;
use std::os::unix::fs::symlink;
use std::time::{Duration, SystemTime};

use hip_tests::{JobKind, Project, Toolchain, on_toolchains};

use super::{NOTHING, light, rebuild};

const A: [&str; 2] = ["a.hip", "a.hip gfx90a"];
const BOTH: [&str; 4] = ["a.hip", "a.hip gfx90a", "b.hip", "b.hip gfx90a"];

fn value(number: u32) -> String {
    format!("constexpr int value = {number};\n")
}

on_toolchains!(drivers: a_header_of_one_pass_reruns_that_pass);
fn a_header_of_one_pass_reruns_that_pass(toolchain: Toolchain) {
    let mut project = Project::fixture(toolchain, "light");
    project.env("HIP_ARCHS", "gfx90a gfx1030").hip(
        "kernels/a.hip",
        r#"#if !defined(__HIP_DEVICE_COMPILE__)
           #include "../host.h"
           #elif defined(__gfx1030__)
           #include "../rdna.h"
           #else
           #include <value.h>
           #endif
           __global__ void a(int* p) { *p = value; }
           int on_host() { return value; }"#,
    );
    project
        .write("host.h", value(1))
        .write("rdna.h", value(1))
        .build();

    let host = rebuild(project.write("host.h", value(2)), &["a.hip"]);
    assert_eq!(host.jobs(JobKind::Link), NOTHING);
    let rdna = rebuild(project.write("rdna.h", value(2)), &["a.hip gfx1030"]);
    assert_eq!(rdna.jobs(JobKind::Link), ["kernels/a.hip gfx1030"]);
}

on_toolchains!(amd: a_header_inside_a_precompiled_one_is_tracked);
fn a_header_inside_a_precompiled_one_is_tracked(toolchain: Toolchain) {
    let mut project = Project::fixture(toolchain, "light");
    project.env("HIP_BUILD_FORCE_PCH", "1");
    project.replace("build.rs", ".compile", r#".precompile("outer.h").compile"#);
    project.write("include/outer.h", "#pragma once\n#include \"../inner.h\"\n");
    project.write("inner.h", value(1));
    for name in ["a", "b"] {
        let code = format!("#include <outer.h>\n__global__ void {name}(int* p) {{ *p = value; }}");
        project.hip(format!("kernels/{name}.hip"), &code);
    }
    project.build();
    let edited = rebuild(project.write("inner.h", value(2)), &BOTH);
    assert_eq!(edited.jobs(JobKind::Precompile).len(), 2);

    // Clang refuses a precompiled header whose inputs have new times.
    project
        .touch("inner.h")
        .replace("kernels/a.hip", "= value", "= -value");
    assert_eq!(rebuild(&project, &A).jobs(JobKind::Precompile), NOTHING);
}

#[test]
fn a_generated_header_is_tracked_without_rerunning_for_ever() {
    let project = light();
    project
        .remove("include/value.h")
        .write("value.txt", value(1));
    let generate = r#"fn main() {
        let out = std::env::var("OUT_DIR").unwrap();
        println!("cargo::rerun-if-changed=value.txt");
        std::fs::copy("value.txt", format!("{out}/value.h")).unwrap();"#;
    project.replace("build.rs", "fn main() {", generate);
    project
        .replace("build.rs", ".compile", ".include(&out).compile")
        .build();
    assert!(!project.build().script_ran());
    rebuild(project.touch("value.txt"), &NOTHING);
    rebuild(project.write("value.txt", value(2)), &A);
}

#[test]
fn a_deleted_header_is_missed() {
    let project = light();
    project.write("fallback/value.h", value(2));
    project
        .replace("build.rs", ".compile", r#".include("fallback").compile"#)
        .build();
    rebuild(project.remove("include/value.h"), &A);
    project
        .remove("fallback/value.h")
        .build_error()
        .assert_says(&["'value.h' file not found"]);

    project.replace("kernels/a.hip", "#include <value.h>", &value(3));
    rebuild(&project, &A);
    assert!(!project.build().script_ran());
}

#[test]
fn a_new_header_shadows_an_old_one() {
    let project = light();
    project.replace(
        "build.rs",
        ".dir",
        r#".include("absent").include("early").dir"#,
    );
    project.replace("kernels/a.hip", "<value.h>", "\"deep/value.h\"");
    project
        .rename("include/value.h", "include/deep/value.h")
        .write("early/other.h", "")
        .build();

    rebuild(project.write("early/unrelated.h", ""), &NOTHING);
    rebuild(project.write("early/deep/value.h", value(2)), &A);
    // A new folder in the search path could shadow any header.
    rebuild(project.write("absent/deep/value.h", value(3)), &BOTH);
    rebuild(project.write("kernels/deep/value.h", value(4)), &A);

    let runtime = project.read("include/hip/hip_runtime.h");
    let wider = runtime.replace("unsigned x, y, z", "unsigned long x, y, z");
    rebuild(project.write("early/hip/hip_runtime.h", wider), &BOTH);
}

#[test]
fn a_header_that_is_only_asked_about_is_tracked() {
    let project = light();
    let question = "#if __has_include(<extra.h>)\n__global__ void extra() {}\n#endif";
    project.append("kernels/a.hip", question).build();
    let found = rebuild(project.write("include/extra.h", ""), &A);
    assert_eq!(found.record().kernels(), ["a", "b", "extra"]);
    assert_eq!(
        project.remove("include/extra.h").build().record().kernels(),
        ["a", "b"]
    );
}

#[test]
fn a_link_to_a_header_can_be_pointed_elsewhere() {
    let project = light();
    project.write("one.h", value(1)).write("two.h", value(2));
    let point = |target| {
        project.remove("include/value.h");
        symlink(target, project.path("include/value.h")).unwrap();
    };
    point("../one.h");
    project.build();
    point("../two.h");
    // Cargo goes by the time of the link's target.
    let build = project.touch("kernels/b.hip").build();
    assert_eq!(build.jobs(JobKind::Device), ["kernels/a.hip gfx90a"]);
    project
        .remove("include/value.h")
        .write("include/value.h", value(2));
    project.assert_as_clean(&build);
}

#[test]
fn files_come_and_go_under_dir() {
    let project = light();
    project.build();
    project.hip("kernels/new/c.hip", "__global__ void c() {}");
    let added = rebuild(&project, &["new/c.hip", "new/c.hip gfx90a"]);
    assert_eq!(added.record().kernels(), ["a", "b", "c"]);

    project.rename("kernels/new/c.hip", "kernels/d.hip");
    rebuild(&project, &["d.hip", "d.hip gfx90a"]);

    let removed = rebuild(project.remove("kernels/b.hip"), &NOTHING);
    assert_eq!(removed.record().kernels(), ["a", "c"]);
}

#[test]
fn content_counts_when_size_and_time_are_equal() {
    let project = light();
    let long_ago = SystemTime::now() - Duration::from_secs(3600);
    let backdate = |path: &str| {
        File::open(project.path(path))
            .unwrap()
            .set_modified(long_ago)
            .unwrap()
    };
    let edits = [
        ("include/value.h", "= 1", "= 2"),
        ("kernels/a.hip", "= value", "=-value"),
    ];
    edits.iter().for_each(|(path, ..)| backdate(path));
    project.build();
    for (path, old, new) in edits {
        project.replace(path, old, new).touch("kernels/b.hip");
        backdate(path);
        rebuild(&project, &A);
    }
}

#[test]
fn a_file_edited_during_its_compile_is_not_trusted() {
    for (path, old, new) in [
        ("include/value.h", "= 1", "= 2"),
        ("kernels/a.hip", "= value", "= 3"),
    ] {
        let edit = format!(
            r#"case "$*" in *a.hip*) [ ! -e ../armed ] || sed -i 's/{old}/{new}/' {path};; esac"#
        );
        // The compiler reads the new text, or the old; either way the user then keeps one of them.
        for body in [format!("{edit}\n\"$@\""), format!("\"$@\" || exit\n{edit}")] {
            let mut project = light();
            let launcher = project.script("../launcher", &body);
            project
                .env("HIP_BUILD_LAUNCHER", launcher)
                .write("../armed", "")
                .cargo(&["build", "-j1"]);
            assert!(project.read(path).contains(new));

            project.remove("../armed");
            let kept = project.build();
            assert!(
                kept.jobs(JobKind::Device)
                    .iter()
                    .all(|job| job.contains("a.hip"))
            );
            project.assert_as_clean(&kept);
            project.assert_as_clean(&project.replace(path, new, old).build());
        }
    }
}

#[test]
fn an_edit_merges_and_splits_link_groups() {
    let project = light();
    project.append("kernels/a.hip", "__device__ int state;");
    project
        .hip("kernels/c.hip", "__global__ void c() {}")
        .build();
    let b = ["b.hip", "b.hip gfx90a"];

    project.replace(
        "kernels/b.hip",
        "*p = 10;",
        "extern __device__ int state; *p = state;",
    );
    let merged = rebuild(&project, &b);
    assert_eq!(merged.jobs(JobKind::Link), ["kernels/a.hip gfx90a"]);
    assert_eq!(merged.record().bundles.len(), 2);

    let split = rebuild(project.replace("kernels/b.hip", "= state", "= 11"), &b);
    assert_eq!(split.jobs(JobKind::Link), ["kernels/b.hip gfx90a"]);
    assert_eq!(split.record().bundles.len(), 3);
}

#[test]
fn an_edit_that_changes_no_output_stops_there() {
    let project = light();
    project.build();
    let comment = rebuild(project.append("include/value.h", "// A remark."), &A);
    assert_eq!(comment.jobs(JobKind::Link), NOTHING);
}

#[test]
fn a_header_beside_a_third_party_one_shadows_the_search_path() {
    let mut project = light();
    let vendor = project.path("../vendor");
    project
        .env("HIPFLAGS", format!("-isystem{}", vendor.display()))
        .write("../vendor/lib/top.h", "#include \"config.h\"")
        .write("../vendor/config.h", value(1))
        .replace("kernels/a.hip", "<value.h>", "<lib/top.h>")
        .build();
    rebuild(project.write("../vendor/lib/config.h", value(2)), &A);
}

#[test]
fn a_header_that_a_next_form_looked_for_counts() {
    let mut project = light();
    let probe = "#if __has_include_next(<value.h>)\n#include_next <value.h>\n#else\n";
    project
        .env("HIPFLAGS", "-Ilater")
        .write("later/other.h", "")
        .write("include/value.h", format!("{probe}{}#endif", value(1)))
        .build();
    rebuild(project.write("later/value.h", value(2)), &A);
}

#[test]
fn a_link_in_out_dir_leads_back_to_the_sources() {
    let project = light();
    let link = r#"let out = std::env::var("OUT_DIR").unwrap();
        let _ = std::os::unix::fs::symlink(std::fs::canonicalize("api").unwrap(), format!("{out}/mine"));
        hip_build::Build::new().include(&out)"#;
    project
        .replace("build.rs", "hip_build::Build::new()", link)
        .write("api/value.h", value(1))
        .replace("kernels/a.hip", "<value.h>", "<mine/value.h>")
        .build();
    assert!(!project.build().script_ran());
    let build = project.write("api/value.h", value(2)).build();
    assert_eq!(build.jobs(JobKind::Device), ["kernels/a.hip gfx90a"]);
}

on_toolchains!([system, rocm7, nvidia]: a_script_that_survives_an_error_reruns_once_it_is_mended);
fn a_script_that_survives_an_error_reruns_once_it_is_mended(toolchain: Toolchain) {
    let project = Project::new(toolchain);
    project
        .build_script(
            r#"let _ = Build::new().dir("kernels").include("include").try_compile("kernels");"#,
        )
        .write(
            "kernels/a.hip",
            "#include <value.h>\nint on_host() { return value; }",
        )
        .write("include/other.h", "");
    let fails = || project.build().report().error.is_some();
    assert!(fails());
    project.write("include/value.h", "constexpr int value = ;");
    assert!(project.build().script_ran());
    assert!(!project.build().script_ran());
    assert!(fails());
    project.write("include/value.h", value(1));
    assert!(!fails());
}
