//! Device code across crates.

use hip_tests::{JobKind, Linker, Outcome, Project, Recording, Run, Toolchain, on_toolchains};

use super::diamond::{self, MARKS};
use super::kernel_holds;

on_toolchains!(drivers: a_diamond_links_and_an_edit_rebuilds_only_its_users);
fn a_diamond_links_and_an_edit_rebuilds_only_its_users(toolchain: Toolchain) {
    let project = Project::new(toolchain);
    diamond::write(&project);
    let program = project.build().record();
    program.assert_complete(&["gfx90a"]);
    assert_eq!(program.kernels(), ["alone", "both", "only_right"]);
    for mark in MARKS {
        assert!(kernel_holds(&program, "both", "gfx90a", mark), "{mark:#x}");
    }
    let [base, old, right] = MARKS;
    let mut gpu = program.probe("gfx90a");
    assert_eq!(gpu.launch_on("both", [0; 4], 0), [base, old, right, 0]);
    assert_eq!(gpu.launch_on("only_right", [0; 4], 0), [base, 0, right, 0]);
    assert_eq!(gpu.launch("alone"), 1);
    drop(gpu);

    let new = 0x0ddb_a115;
    project.replace("left/device/left.hip", &old.to_string(), &new.to_string());
    let build = project.build();
    assert!(!build.script_ran_in("base") && !build.script_ran_in("right"));
    let compiled = [build.jobs(JobKind::Host), build.jobs(JobKind::Device)].concat();
    assert!(
        compiled.iter().all(|job| job.contains("left.hip")),
        "{compiled:?}"
    );
    assert_eq!(build.jobs(JobKind::Link), ["kernels/both.hip gfx90a"]);
    let program = build.record();
    assert!(kernel_holds(&program, "both", "gfx90a", new));
    assert!(!kernel_holds(&program, "both", "gfx90a", old));
    let marks = program.probe("gfx90a").launch_on("both", [0; 4], 0);
    assert_eq!(marks, [base, new, right, 0]);
}

on_toolchains!([system, rocm7]: libraries_are_built_for_the_archs_of_their_user);
fn libraries_are_built_for_the_archs_of_their_user(toolchain: Toolchain) {
    let project = Project::new(toolchain).with_shared_cache();
    diamond::write(&project);
    project
        .remove("kernels/alone.hip")
        .remove("kernels/only_right.hip");
    project.append(
        "base/Cargo.toml",
        "[package.metadata.hip]\narchs = \"gfx1030\"",
    );
    // The library's own flags must hold for the archs that its user adds.
    project
        .replace(
            "base/build.rs",
            "Build::new()",
            r#"Build::new().define("MARK", "0x0ddba115")"#,
        )
        .replace("base/device/base.hip", &MARKS[0].to_string(), "MARK");

    let build = project.build();
    assert_eq!(build.report_of("base").archs, ["gfx1030"]);
    let program = build.record();
    program.assert_complete(&["gfx90a"]);
    assert!(kernel_holds(&program, "both", "gfx90a", 0x0ddb_a115));
    assert_eq!(program.probe("gfx90a").launch("both"), 0x0ddb_a115);
}

/// Runs the kernels in turn, and has the host read the variable of `counter` after each.
#[track_caller]
fn hits_after_each<const N: usize>(program: &Recording, kernels: [&str; N]) -> [u32; N] {
    let mut gpu = program.probe("gfx90a");
    kernels.map(|kernel| {
        gpu.launch(kernel);
        gpu.read("hits")
    })
}

on_toolchains!(drivers: a_variable_of_a_library_exists_once);
fn a_variable_of_a_library_exists_once(toolchain: Toolchain) {
    let project = Project::new(toolchain).with_shared_cache();
    diamond::add_counter(&project);
    diamond::depend_on(&project, &["counter"]);
    for name in ["first", "second"] {
        project.write(
            format!("kernels/{name}.hip"),
            format!("#include <counter.h>\n__global__ void {name}() {{ count_hit(); }}\n"),
        );
    }
    for linker in Linker::ALL {
        let program = project.build_with_linker(linker).record();
        program.assert_complete(&["gfx90a"]);
        assert_eq!(program.kernels(), ["first", "reset_hits", "second"]);
        assert_eq!(program.copies_of("hits", "gfx90a"), 1, "{linker:?}");
        for kernel in program.kernels() {
            assert_eq!(program.bundle_of(&kernel), program.bundle_of("hits"));
        }
        let hits = hits_after_each(&program, ["first", "second", "reset_hits", "second"]);
        assert_eq!(hits, [1, 2, 0, 1], "{linker:?}");
    }
}

on_toolchains!([system, rocm7]: a_variable_that_cannot_exist_once_is_named);
fn a_variable_that_cannot_exist_once_is_named(toolchain: Toolchain) {
    let project = Project::new(toolchain).with_shared_cache();
    project.build_script("");
    diamond::add_counter(&project);

    diamond::depend_on(&project, &["counter"]);
    let unused = project.build().record();
    unused.assert_complete(&["gfx90a"]);
    assert_eq!(unused.kernels(), ["reset_hits"]);

    diamond::add_counter_user(&project, "one");
    diamond::depend_on(&project, &["counter", "one"]);
    let used_once = project.build().record();
    assert_eq!(used_once.copies_of("hits", "gfx90a"), 1);
    assert_eq!(
        used_once.bundle_of("one_hit"),
        used_once.bundle_of("reset_hits")
    );
    let hits = hits_after_each(&used_once, ["one_hit", "one_hit", "reset_hits"]);
    assert_eq!(hits, [1, 2, 0]);

    diamond::add_counter_user(&project, "two");
    diamond::depend_on(&project, &["counter", "one", "two"]);
    for linker in Linker::ALL {
        let build = project.try_cargo(&[&["rustc", "--"], linker.rustc_flags()].concat());
        (*build).clone().failed().assert_says(&["hits"]);
    }
}

#[test]
fn a_device_library_needs_a_links_key() {
    let project = Project::new(Toolchain::System);
    project.build_script("");
    diamond::add_counter(&project);
    diamond::depend_on(&project, &["counter"]);
    project.replace("counter/Cargo.toml", "links = \"counter\"", "");
    project.build_error().assert_says(&["links", "Cargo.toml"]);
}

on_toolchains!([rocm7_new_driver]: host_code_is_found_in_a_library_that_no_rust_code_names);
fn host_code_is_found_in_a_library_that_no_rust_code_names(toolchain: Toolchain) {
    let project = Project::new(toolchain).with_shared_cache();
    diamond::add_library(
        &project,
        "dev",
        &[],
        "int next(); int launch();",
        "int step(); int next() { static int sum; return sum += step(); }
         extern \"C\" int next_in_dev() { return next(); }",
    );
    diamond::add_crate(&project, "mid", &["dev"], "compile");
    diamond::depend_on(&project, &["mid"]);
    let main = r#"unsafe extern "C" { safe fn run() -> i32; safe fn next_in_dev() -> i32; }
                  use mid as _;
                  fn main() { print!("{} {}", run(), next_in_dev()); }"#;
    project
        .build_script("")
        .write("src/main.rs", main)
        .write("dev/device/step.hip", "int step() { return 21; }")
        .hip(
            "dev/device/kernel.hip",
            "__global__ void k() {} int launch() { return 5; }",
        )
        .replace(
            "dev/Cargo.toml",
            "edition = \"2024\"",
            "edition = \"2021\"\nrust-version = \"1.70\"",
        )
        .write(
            "mid/device/mid.hip",
            "#include <dev.h>\nextern \"C\" int run() { return next(); }",
        );
    let printed = |build: Outcome| toolchain.command(build.executable()).run().stdout;
    for source in ["use dev as _;", ""] {
        project.write("mid/src/lib.rs", source);
        for linker in Linker::ALL {
            assert_eq!(printed(project.build_with_linker(linker)), "21 42");
        }
    }

    project.replace("mid/device/mid.hip", "next()", "launch()");
    project.replace("src/main.rs", ", next_in_dev()", ", 0");
    project.build_error().assert_says(&["add `use dev as _;`"]);
    project.write("mid/src/lib.rs", "use dev as _;");
    assert_eq!(printed(project.build()), "5 0");
}
