//! Several libraries, other crates, foreign objects, plug-ins and modules.

use std::fs;

use hip_tests::{JobKind, Linker, Project, Run, Toolchain, on_toolchains};

use super::fatbin::{self, DeviceCode};
use super::{MARK, configure, one_file, two_files};
use crate::linking::diamond::{self, MARKS};
use crate::linking::{exported_symbols, holds, needed_libraries, plugins};

on_toolchains!([nvidia]:
    libraries_with_and_without_rdc_share_a_program,
    a_diamond_of_device_libraries_links,
    a_variable_of_a_library_has_one_user_or_is_named,
    a_foreign_object_links,
    plugins_keep_their_kernels_to_themselves,
    a_module_links_no_runtime,
    kernels_that_only_others_launch_are_kept,
);

fn libraries_with_and_without_rdc_share_a_program(toolchain: Toolchain) {
    let mut project = one_file(toolchain);
    // With PTX, every device link holds CUDA's device runtime too.
    project.env("HIP_ARCHS", "sm_80+ptx");
    project.replace("kernels/fill.hip", "fill", "NAME");
    project.build_script(
        r#"for (name, rdc) in [("one", true), ("two", true), ("whole", false)] {
            Build::new().dir("kernels").define("NAME", name).rdc(rdc).compile(name);
        }"#,
    );
    for linker in Linker::ALL {
        let program = project.build_with_linker(linker).executable();
        project.command(&program).run();
        assert_eq!(
            DeviceCode::of(&program).kernels("sm_80"),
            ["one", "two", "whole"],
            "{linker:?}"
        );
    }
}

fn a_diamond_of_device_libraries_links(toolchain: Toolchain) {
    let project = Project::new(toolchain);
    diamond::write(&project);
    project
        .remove("kernels/alone.hip")
        .remove("kernels/only_right.hip");
    project.append(
        "base/Cargo.toml",
        "[package.metadata.hip]\narchs = \"sm_75\"",
    );
    let code = DeviceCode::of(&project.build().executable());
    for mark in MARKS {
        assert!(
            holds(&code.image_of("both", "sm_80").bytes, mark),
            "{mark:#x}"
        );
    }

    project.replace("left/device/left.hip", &MARKS[1].to_string(), "0x0ddba115");
    let build = project.build();
    let compiled = build.jobs(JobKind::Compile);
    assert!(
        compiled.iter().all(|job| job.contains("left.hip")),
        "{compiled:?}"
    );
    let code = DeviceCode::of(&build.executable());
    assert!(holds(&code.image_of("both", "sm_80").bytes, 0x0ddb_a115));
}

fn a_variable_of_a_library_has_one_user_or_is_named(toolchain: Toolchain) {
    let project = Project::new(toolchain);
    project.build_script("");
    diamond::add_counter(&project);
    diamond::add_counter_user(&project, "one");
    diamond::depend_on(&project, &["counter", "one"]);
    let program = project.build().executable();
    project.command(&program).run();
    let code = DeviceCode::of(&program);
    let image = code.image_of("one_hit", "sm_80");
    assert!(image.defines("hits") && image.defines("reset_hits"));

    diamond::add_counter_user(&project, "two");
    diamond::depend_on(&project, &["counter", "one", "two"]);
    project
        .build_error()
        .assert_says(&["device variable `hits`"]);
}

fn a_foreign_object_links(toolchain: Toolchain) {
    let project = two_files(toolchain);
    project.remove("kernels/mark.hip");
    project.write(
        "../vendor.cu",
        format!("__device__ unsigned mark() {{ return {MARK}; }}\n__global__ void vendor_kernel() {{}}\n"),
    );
    project
        .command(toolchain.root().join("cuda/bin/nvcc"))
        .args([
            "-dc",
            "-arch=sm_80",
            "-Xcompiler=-fPIC",
            "../vendor.cu",
            "-o",
            "vendor.o",
        ])
        .run();
    configure(&project, r#".device_archive("vendor.o")"#);
    let code = DeviceCode::of(&project.build().executable());
    assert_eq!(code.kernels("sm_80"), ["apply", "vendor_kernel"]);
    assert!(holds(&code.image_of("apply", "sm_80").bytes, MARK));
}

fn plugins_keep_their_kernels_to_themselves(toolchain: Toolchain) {
    let project = plugins::project(toolchain);
    let build = project.cargo(&["build", "--workspace"]);
    let files = ["app", "libone.so", "libtwo.so"].map(|name| build.artifact(name));
    for (file, stamp) in files.iter().zip(plugins::STAMPS) {
        assert!(holds(
            &DeviceCode::of(file).image_of("stamp", "sm_80").bytes,
            stamp
        ));
    }
    assert_eq!(exported_symbols(&files[1]), ["run"]);
    // The plug-ins load and unload with no GPU too.
    project
        .command(&files[0])
        .args(&files[1..])
        .env("CUDA_VISIBLE_DEVICES", "")
        .run();
}

fn a_module_links_no_runtime(toolchain: Toolchain) {
    let project = two_files(toolchain);
    project.build_script(r#"Build::new().dir("kernels").compile_module("kernels");"#);
    let build = project.build();
    let images = fatbin::images_in(&build.archive());
    assert_eq!(images[0].arch, "sm_80");
    assert_eq!(images[0].kernels(), ["apply"]);
    assert!(holds(&images[0].bytes, MARK));

    assert!(
        !needed_libraries(&build.executable())
            .iter()
            .any(|name| name.contains("cuda"))
    );
    let program = fs::read(build.executable()).unwrap();
    assert!(!String::from_utf8_lossy(&program).contains("libcuda.so"));
}

fn kernels_that_only_others_launch_are_kept(toolchain: Toolchain) {
    let project = one_file(toolchain);
    project.append(
        "kernels/fill.hip",
        "__global__ void for_others() {}\nvoid launch(int* p) { fill<<<1, 1>>>(p); }",
    );
    let code = DeviceCode::of(&project.build().executable());
    assert_eq!(code.kernels("sm_80"), ["fill", "for_others"]);

    project.replace("build.rs", "compile(", "compile_module(");
    let mut kernels = fatbin::images_in(&project.build().archive())[0].kernels();
    kernels.sort();
    assert_eq!(kernels, ["fill", "for_others"]);
}
