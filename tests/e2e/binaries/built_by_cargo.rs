//! The verbs on what hip-build and rustc make.

use hip_tests::{Project, Run, Toolchain, on_toolchains};

use super::{entries, hip, items};

on_toolchains!(drivers: programs_archives_and_rlibs_are_read_and_verified);
fn programs_archives_and_rlibs_are_read_and_verified(toolchain: Toolchain) {
    let project = Project::new(toolchain).with_shared_cache();
    project
        .hip(
            "kernels/fill.hip",
            "__global__ void fill(int* p) { *p = 1; }",
        )
        .hip(
            "kernels/scale.hip",
            "__device__ int by; __global__ void scale(int* p) { *p *= by; }",
        )
        .write("src/lib.rs", "")
        .write("src/main.rs", "use app as _;\nfn main() {}\n");
    let build = project.build();
    let stripped = project.path("../stripped");
    project
        .command("strip")
        .arg(build.executable())
        .arg("-o")
        .arg(&stripped)
        .run();

    let archive = build.report().output.clone().into_std_path_buf();
    for file in [&stripped, &archive, &build.artifact("libapp.rlib")] {
        let run = |verb| project.cargo_hip(&[verb, file.to_str().unwrap(), "--json"]);
        let inspected = run("inspect").succeeded().json();
        assert_eq!(
            entries(&inspected),
            ["gfx90a _Z4fillPi", "gfx90a _Z5scalePi"],
            "{file:?}"
        );
        let verdict = run("verify").succeeded().json();
        assert_eq!(verdict["registrations"], 2, "{file:?}: {verdict}");
        assert!(items(&verdict["notes"]).is_empty(), "{file:?}: {verdict}");
    }

    // As if the device code came from an older source: only the host still says `fill`.
    let bundles = hip(&project, "inspect ../stripped --json").json()["bundles"].take();
    let mut bytes = std::fs::read(&stripped).unwrap();
    for bundle in items(&bundles) {
        let [offset, size] = ["offset", "size"].map(|f| bundle[f].as_u64().unwrap() as usize);
        let code = &mut bytes[offset..][..size];
        while let Some(at) = code.windows(7).position(|window| window == b"_Z4fill") {
            code[at + 4] = b'e';
        }
    }
    std::fs::write(&stripped, bytes).unwrap();
    let gap = "the host registers kernels here that no arch has: `fill(int*)`";
    hip(&project, "verify ../stripped")
        .failed()
        .assert_says(&[gap]);
}
