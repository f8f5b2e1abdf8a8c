//! Prebuilt packs: written by `cargo hip prebuild`, used on machines with no compiler.

use std::fs;
use std::os::unix::fs::symlink;

use hip_tests::{
    JobKind, Outcome, Project, Ran, Recording, Run, Toolchain, assert_json_shape, fixture,
    on_toolchains,
};

use crate::cache::light;

const PACK: &str = "hip-prebuilt/kernels.x86_64-unknown-linux-gnu.debug.hippack";

fn packed(toolchain: Toolchain, archs: &str) -> Project {
    let project = Project::fixture(toolchain, "packed").with_shared_cache();
    project
        .cargo_hip(&["prebuild", "--profile=dev", "--arch", archs])
        .succeeded();
    project
}

/// Another checkout, whose install has `toolchain`'s runtime under its versioned name and nothing else.
fn without_compiler(project: &Project, toolchain: Toolchain) -> Project {
    let mut user = project.checkout();
    let install = user.path("../runtime-only");
    fs::create_dir_all(install.join("lib")).unwrap();
    for entry in fs::read_dir(toolchain.library_folder()).unwrap().flatten() {
        if entry
            .file_name()
            .to_string_lossy()
            .starts_with("libamdhip64.so.")
        {
            symlink(entry.path(), install.join("lib").join(entry.file_name())).unwrap();
        }
    }
    user.env("ROCM_PATH", install).unset("HIP_BUILD_CACHE");
    user
}

#[track_caller]
fn assert_served(build: &Outcome, archs: &[&str]) {
    assert_eq!(build.all_jobs(), [""; 0]);
    let program = build.record();
    program.assert_complete(archs);
    assert_eq!(program.kernels(), ["count", "fill"]);
    assert_eq!(program.bundles[0].archs(), archs);
    assert_computes(&program, archs);
}

/// Runs the kernels of the fixture `packed` on each arch.
#[track_caller]
fn assert_computes(program: &Recording, archs: &[&str]) {
    for arch in archs {
        let mut gpu = program.probe(arch);
        assert_eq!(gpu.launch_on("fill", [14; 4], 0)[0], 42, "{arch}");
        gpu.launch("count");
        gpu.launch("count");
        assert_eq!(gpu.read("total"), 6, "{arch}");
    }
}

on_toolchains!(drivers: any_subset_builds_with_no_compiler);
fn any_subset_builds_with_no_compiler(toolchain: Toolchain) {
    let mut project = packed(toolchain, "gfx90a,gfx1030");
    let mut user = without_compiler(&project, toolchain);
    user.env("HIP_BUILD_PREBUILT", "require");
    // Of a family, the pack's members are taken.
    user.env("HIP_ARCHS", "rdna2");
    assert_served(&user.build(), &["gfx1030"]);
    user.unset("HIP_ARCHS");
    let from_pack = user.build();
    assert_served(&from_pack, &["gfx90a"]);
    assert!(!user.build().script_ran());

    project.env("HIP_BUILD_PREBUILT", "never");
    assert!(from_pack.archive() == project.build().archive());
}

#[test]
fn only_what_the_pack_lacks_is_compiled() {
    let mut project = packed(Toolchain::System, "gfx90a");
    project
        .unset("HIP_BUILD_CACHE")
        .env("HIP_ARCHS", "gfx90a,gfx1030");
    let build = project.build();
    assert_eq!(build.jobs(JobKind::Host), [""; 0]);
    assert_eq!(build.jobs(JobKind::Device).len(), 3);
    assert!(build.all_jobs().iter().all(|job| job.ends_with(" gfx1030")));
    let program = build.record();
    program.assert_complete(&["gfx90a", "gfx1030"]);
    assert_computes(&program, &["gfx90a", "gfx1030"]);

    let mixed = build.archive();
    project.env("HIP_BUILD_PREBUILT", "never");
    assert!(mixed == project.build().archive());
    project.env("HIP_BUILD_PREBUILT", "require");
    project
        .build_error()
        .assert_says(&["it holds gfx90a, not gfx1030"]);
}

on_toolchains!([rocm6]: each_miss_gives_its_reason, a_pack_of_format_1_still_opens);
fn each_miss_gives_its_reason(toolchain: Toolchain) {
    let project = packed(toolchain, "gfx90a");
    let miss = |change: &dyn Fn(&mut Project), reason: &str| {
        let mut user = without_compiler(&project, toolchain);
        change(&mut user);
        user.build_error()
            .assert_says(&["has prebuilt kernels, but", reason]);
    };
    miss(
        &|user| _ = user.append("kernels/fill.hip", "// edit"),
        "`kernels/fill.hip` changed",
    );
    miss(
        &|user| _ = user.replace("include/scale.h", "3", "4"),
        "`include/scale.h` changed",
    );
    miss(
        &|user| _ = user.write("kernels/scale.h", ""),
        "`kernels/scale.h` appeared",
    );
    miss(
        &|user| _ = user.write("kernels/new.hip", ""),
        "the source files of `kernels` changed",
    );
    miss(
        &|user| _ = user.env("HIPFLAGS", "-DX"),
        "the flags of `kernels` changed from [] to [-DX]",
    );
    miss(
        &|user| _ = user.replace("Cargo.toml", "0.1.0", "0.2.0"),
        "the version",
    );
    let other_target = PACK.replace("x86_64", "aarch64");
    miss(
        &|user| _ = user.rename(PACK, &other_target),
        "for this library, target and profile",
    );
    let mut bytes = fs::read(project.path(PACK)).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    miss(&|user| _ = user.write(PACK, &bytes), "it is damaged");
    let older_runtime = without_compiler(&project, Toolchain::System);
    older_runtime
        .build_error()
        .assert_says(&["it is for version 6 of the HIP runtime"]);

    // With a compiler, a miss is only a warning.
    let build = project.write(PACK, &bytes).build();
    build.assert_says(&["compiling from source", "it is damaged"]);
    build.record().assert_complete(&["gfx90a"]);
}

/// The sample is never remade: every release must take what an earlier one stored.
fn a_pack_of_format_1_still_opens(toolchain: Toolchain) {
    let project = Project::fixture(toolchain, "packed");
    project.write(PACK, fs::read(fixture("formats/pack-1.hippack")).unwrap());
    assert_served(&without_compiler(&project, toolchain).build(), &["gfx90a"]);
}

#[test]
fn check_follows_the_sources_and_packs_are_published() {
    let project = Project::fixture(Toolchain::System, "packed").with_shared_cache();
    let check = || project.cargo_hip(&["prebuild", "--check"]);
    check().failed().assert_says(&["there is no pack"]);
    let written = project
        .cargo_hip(&["prebuild", "--json"])
        .succeeded()
        .json();
    assert_eq!(written["packs"].as_array().unwrap().len(), 2);
    assert_eq!(written["packs"][0]["archs"][0], "gfx90a");
    check().succeeded();
    assert_served(&project.cargo(&["build", "--release"]), &["gfx90a"]);

    let before = fs::read(project.path(PACK)).unwrap();
    project.append("include/scale.h", "// edit");
    check()
        .failed()
        .assert_says(&["out of date", "`include/scale.h` changed"]);
    let stale = project.cargo_hip(&["prebuild", "--check", "--json"]);
    assert_json_shape("prebuild", &[&written, &stale.failed().json()]);
    project.append("kernels/fill.hip", "nonsense");
    project.cargo_hip(&["prebuild"]).failed();
    assert!(fs::read(project.path(PACK)).unwrap() == before);

    // Its own repository, since the checkout's ignores everything here.
    project.command("git").args(["init", "--quiet"]).run();
    project.replace("kernels/fill.hip", "nonsense", "");
    let prebuild = || {
        project
            .cargo_hip(&["prebuild", "--profile=dev"])
            .succeeded()
    };
    assert!(!prebuild().stderr.contains("would leave out"));
    assert!(
        project
            .cargo_command(&["package", "--list", "--allow-dirty"])
            .run()
            .stdout
            .contains(PACK)
    );
    project.manifest("exclude = [\"*.hippack\"]");
    prebuild().assert_says(&["would leave out hip-prebuilt/"]);
}

#[test]
fn a_device_library_and_its_user_are_served_from_their_packs() {
    let toolchain = Toolchain::System;
    let project = Project::new(toolchain).with_shared_cache();
    let library =
        r#"Build::new().dir("device").export_include("include").compile_device_library("tally");"#;
    project
        .manifest("[dependencies]\ntally = { path = \"tally\" }")
        .member("tally", "links = \"tally\"", library)
        .write("tally/include/tally.h", "__device__ void bump();\n")
        .hip(
            "tally/device/a.hip",
            "__device__ int hits; __device__ void bump() { ++hits; }",
        )
        .hip(
            "kernels/a.hip",
            "#include <tally.h>\n__global__ void user() { bump(); }",
        )
        .write("src/main.rs", "use tally as _;\nfn main() {}\n");
    project
        .cargo_hip(&["prebuild", "--profile=dev", "--workspace"])
        .succeeded();
    let user = without_compiler(&project, toolchain);
    let program = user.build().record();
    program.assert_complete(&["gfx90a"]);
    assert_eq!(program.copies_of("hits", "gfx90a"), 1);
    assert_eq!(program.bundle_of("hits"), program.bundle_of("user"));
    let mut gpu = program.probe("gfx90a");
    gpu.write("hits", 41);
    gpu.launch("user");
    assert_eq!(gpu.read("hits"), 42);
}

fn prebuild(project: &Project, more: &[&str]) -> Ran {
    project.cargo_hip(&[&["prebuild", "--profile=dev"], more].concat())
}

#[test]
fn what_cannot_be_tracked_is_not_packed() {
    let project = light();
    project.write("data", "1");
    for code in [
        r#"asm(".incbin \"data\"");"#,
        "#define NAME <absent.h>\n#if __has_include(NAME)\n#endif\n",
    ] {
        project.write(
            "kernels/c.hip",
            format!("#ifndef __HIP_DEVICE_COMPILE__\n{code}\n#endif\n"),
        );
        prebuild(&project, &[])
            .failed()
            .assert_says(&["`kernels/c.hip` has `.incbin`", "stale"]);
        assert!(!project.path("hip-prebuilt").exists());
    }
}

#[test]
fn headers_from_outside_the_package_count() {
    for variable in ["CPATH", "CPLUS_INCLUDE_PATH"] {
        let mut project = light();
        project.write("../one/far.h", "").write("../two/far.h", "");
        project.append("kernels/a.hip", "#include <far.h>");
        let [one, two] = ["../one", "../two"].map(|folder| project.path(folder));
        project.env(variable, &one);
        prebuild(&project, &[])
            .succeeded()
            .assert_says(&["far.h` is outside the package"]);
        prebuild(&project, &["--check"]).succeeded();

        project.env(variable, two);
        prebuild(&project, &["--check"])
            .failed()
            .assert_says(&[&format!("`{variable}` changed")]);
        project.env(variable, one).write("../one/far.h", "// edit");
        prebuild(&project, &["--check"])
            .failed()
            .assert_says(&["far.h` changed"]);
    }
}

#[test]
fn code_for_the_same_gpus_stands_in_where_nothing_can_be_compiled() {
    let project = packed(Toolchain::System, "gfx908,gfx90a:xnack-");
    let mut user = without_compiler(&project, Toolchain::System);
    for (list, served) in [("cdna2", "gfx90a:xnack-"), ("gfx908:xnack+", "gfx908")] {
        let build = user.env("HIP_ARCHS", list).build();
        assert_eq!(build.report().archs, [served]);
        assert_computes(&build.record(), &[served]);
    }
    user.env("HIP_ARCHS", "gfx90a")
        .build_error()
        .assert_says(&["not gfx90a"]);
    user.env("HIP_ARCHS", "native")
        .build_error()
        .assert_says(&["no arch to build for", "`HIP_ARCHS=all"]);
}

#[test]
fn an_author_is_told_of_lost_archs_and_keeps_the_editors_commands() {
    let project = light();
    prebuild(&project, &["--arch", "gfx90a,gfx1030"]).succeeded();
    prebuild(&project, &[])
        .succeeded()
        .assert_says(&["no longer has gfx1030"]);
    let commands = project
        .cargo_hip(&["compile-commands", "--json"])
        .succeeded();
    assert_eq!(commands.json()["files"].as_array().unwrap().len(), 2);

    project.write("kernels/c.hip", "");
    prebuild(&project, &["--check"])
        .failed()
        .assert_says(&["from [...] to [..., kernels/c.hip]"]);
}

#[test]
fn a_member_is_packed_with_its_own_features_and_its_user_is_told_if_it_is_not() {
    let project = light();
    let script = project.read("build.rs").replace(
        ".compile(",
        r#".define(if cfg!(feature = "wide") { "WIDE" } else { "NARROW" }, None).compile("#,
    );
    project
        .manifest("[dependencies]\nlower = { path = \"lower\", features = [\"wide\"] }")
        .member("lower", "[features]\nwide = []", "")
        .write("lower/build.rs", script)
        .write("lower/kernels/a.hip", "");
    prebuild(&project, &["--workspace"]).succeeded();
    prebuild(&project, &["--check", "-p", "lower"]).succeeded();
    prebuild(&project, &["--check"])
        .succeeded()
        .assert_says(&["no pack serves the dependency `lower`"]);
}

#[test]
fn a_pack_does_not_bring_its_authors_paths_in_macros() {
    let project = light();
    let flag = r#".flag(format!("-DDATA={}", env!("CARGO_MANIFEST_DIR"))).compile("#;
    project.replace("build.rs", ".compile(", flag);
    project
        .cargo_hip(&["prebuild", "--profile=dev"])
        .succeeded();
    assert_eq!(project.remove("target").build().all_jobs(), [""; 0]);
    assert_eq!(project.checkout().build().jobs(JobKind::Host).len(), 2);
}
