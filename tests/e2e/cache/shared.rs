//! `HIP_BUILD_CACHE`, and the bounds on what is kept.

use hip_tests::{JobKind, Project, Toolchain, on_toolchains, scratch_folder};

use super::{NOTHING, light, rebuild, size_of};

on_toolchains!([system, rocm7]: results_serve_other_checkouts_features_and_clean_folders);
fn results_serve_other_checkouts_features_and_clean_folders(toolchain: Toolchain) {
    let mut project = Project::fixture(toolchain, "light");
    project.manifest("[features]\nextra = []");
    project.env("HIP_BUILD_CACHE", project.path("../cache"));
    let first = project.build();
    let (archive, out_dir) = (first.archive(), first.out_dir("app"));

    let featured = project.cargo(&["build", "--features=extra"]);
    assert_ne!(featured.out_dir("app"), out_dir);
    assert_eq!(featured.all_jobs(), NOTHING);
    let cleaned = project.remove("target").build();
    let other = project.checkout();
    for build in [cleaned, other.build()] {
        assert!(build.script_ran());
        assert_eq!(build.all_jobs(), NOTHING);
        assert!(build.archive() == archive);
    }

    // A hit must rest on this checkout's headers, not on those of the one that made it.
    project.remove("include");
    rebuild(
        other.replace("include/value.h", "1", "2"),
        &["a.hip", "a.hip gfx90a"],
    );
}

#[test]
fn the_precompiled_hip_header_outlives_the_checkout_that_made_it() {
    let cache = scratch_folder();
    let precompiles = ["a", "b"].map(|name| {
        let mut project = Project::new(Toolchain::System);
        project.hip("kernels/a.hip", &format!("__global__ void {name}() {{}}"));
        project.env("HIP_BUILD_FORCE_PCH", "1");
        let build = project.env("HIP_BUILD_CACHE", cache.path()).build();
        assert_eq!(build.record().kernels(), [name]);
        build.jobs(JobKind::Precompile).len()
    });
    assert_eq!(precompiles, [2, 0]);
}

/// Makes each result of `a.hip` at least 80 kB, and different for each `round`.
fn edit_bulkily(project: &Project, round: u64) {
    let mut random = fastrand::Rng::with_seed(round);
    let numbers: Vec<_> = (0..20_000).map(|_| random.u32(..).to_string()).collect();
    let table = format!("__device__ unsigned table[] = {{{}}};", numbers.join(","));
    project.hip("kernels/a.hip", &table);
}

#[test]
fn the_shared_cache_keeps_to_its_limit() {
    const LIMIT: u64 = 1 << 20;
    let mut project = light();
    let cache = project.path("../cache");
    project.write("../cache/notes.txt", "not ours");
    project
        .env("HIP_BUILD_CACHE", &cache)
        .env("HIP_BUILD_CACHE_SIZE", "1M");
    for round in 0..9 {
        edit_bulkily(&project, round);
        let build = project.build();
        assert!(
            size_of(&cache) <= LIMIT,
            "{} bytes in round {round}",
            size_of(&cache)
        );
        let is_evicted = build.all_jobs().iter().any(|job| job.contains("b.hip"));
        assert_eq!(is_evicted, round == 0, "what is in use must stay");
    }
    edit_bulkily(&project, 0);
    rebuild(project.remove("target"), &["a.hip", "a.hip gfx90a"]);
    assert_eq!(project.read("../cache/notes.txt"), "not ours");

    // Too small for even one build.
    project.env("HIP_BUILD_CACHE_SIZE", "1K").remove("target");
    project.assert_as_clean(&project.build());
}

#[test]
fn out_dir_stops_growing_yet_going_back_is_a_hit() {
    let mut project = light();
    let sizes: Vec<_> = (0..10)
        .map(|round| {
            edit_bulkily(&project, round);
            size_of(project.build().out_dir("app"))
        })
        .collect();
    let one_edit = sizes[1] - sizes[0];
    assert!(sizes[9] < sizes[6] + one_edit, "{sizes:?}");

    edit_bulkily(&project, 8);
    assert_eq!(project.build().all_jobs(), NOTHING);
    project.env("HIP_ARCHS", "gfx1030").build();
    assert_eq!(
        rebuild(project.unset("HIP_ARCHS"), &NOTHING).all_jobs(),
        NOTHING
    );
}

#[test]
fn another_checkouts_headers_are_never_taken_for_ours() {
    let script = r#"
        let sibling = format!("{}-sys", std::env::var("CARGO_MANIFEST_DIR").unwrap());
        Build::new().dir("kernels").include(sibling).precompile("kernels/common.h").compile("kernels");"#;
    let cache = hip_tests::scratch_folder();
    let kernels = |outer: &str, nested: &str| {
        let mut project = Project::new(Toolchain::System);
        project.env("HIP_BUILD_FORCE_PCH", "1");
        // The shell's name for the folder leads through a link.
        let link = project.path("../link");
        std::os::unix::fs::symlink(project.root(), &link).unwrap();
        project
            .env("HIP_BUILD_CACHE", cache.path())
            .env("PWD", link)
            .build_script(script);
        project
            .write("../app-sys/outer.h", format!("#define OUTER {outer}\n"))
            .write("kernels/common.h", "#pragma once\n#include \"nested.h\"\n")
            .write("kernels/nested.h", format!("#define NESTED {nested}\n"))
            .hip(
                "kernels/a.hip",
                "#include <outer.h>\n__global__ void OUTER() {}",
            )
            .hip(
                "kernels/b.hip",
                "#include \"common.h\"\n__global__ void NESTED() {}",
            );
        (project.build().record().kernels(), project)
    };
    let (first, _still_there) = kernels("a1", "b1");
    assert_eq!(first, ["a1", "b1"]);
    assert_eq!(kernels("a2", "b2").0, ["a2", "b2"]);
}

#[test]
fn a_system_folder_in_another_checkout_is_tracked_where_it_is() {
    let mut first = Project::new(Toolchain::System);
    let third = first.path("third");
    first
        .env("HIP_BUILD_CACHE", first.path("../cache"))
        .env(
            "HIPFLAGS",
            format!("-nogpuinc -nogpulib -isystem{}", third.display()),
        )
        .write("third/table.h", "#define VALUE 111")
        .write(
            "kernels/a.hip",
            "#include <table.h>\n__attribute__((device)) int value = VALUE;",
        );
    let second = first.checkout();
    first.build();
    second.build();
    first.replace("third/table.h", "111", "222");
    assert_eq!(second.build().record().probe("gfx90a").read("value"), 222);
}
