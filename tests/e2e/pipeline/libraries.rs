//! Any number of libraries work in one program.

use hip_tests::{Linker, Project, Toolchain, on_toolchains};

/// The same text at the same path in every library, so that only the library tells them apart.
const TWIN: &str = r#"
static __device__ int own;
static __attribute__((used)) void* address() { return &own; }
static __global__ void twin(int* p) { *p = own++; }
static __attribute__((used)) void launch() { twin<<<1, 1>>>(nullptr); }
"#;

on_toolchains!(drivers: libraries_of_one_crate_and_of_many_link_with_each_linker);
fn libraries_of_one_crate_and_of_many_link_with_each_linker(toolchain: Toolchain) {
    let project = Project::new(toolchain).with_shared_cache();
    let compile = |name| format!(r#"Build::new().dir("kernels").compile("{name}");"#);
    project.build_script(&(compile("first") + &compile("second")));
    project.manifest("[dependencies]\nmiddle = { path = \"middle\" }");
    project.write("src/main.rs", "use middle as _;\nfn main() {}");
    // `middle` has no HIP of its own, and depends on two versions of one crate.
    project.member(
        "middle",
        "[dependencies]\nold = { path = \"../old\", package = \"leaf\" }\n\
         new = { path = \"../new\", package = \"leaf\" }",
        "",
    );
    project.write("middle/src/lib.rs", "use {new as _, old as _};");
    project.replace(
        "Cargo.toml",
        "[dependencies]",
        "[workspace]\nexclude = [\"old\", \"new\"]\n[dependencies]",
    );
    for (folder, version) in [("old", "1.0.0"), ("new", "2.0.0")] {
        let manifest = format!("{folder}/Cargo.toml");
        let more = "[workspace]\n[package.metadata.hip]\narchs = \"gfx90a\"";
        project
            .member(folder, more, &compile("first"))
            .replace(&manifest, "0.1.0", version);
        project.replace(
            &manifest,
            &format!("name = \"{folder}\""),
            "name = \"leaf\"",
        );
        project.hip(format!("{folder}/kernels/twin.hip"), TWIN);
    }
    project.hip("kernels/twin.hip", TWIN);

    for linker in Linker::ALL {
        let program = project.build_with_linker(linker).record();
        program.assert_complete(&["gfx90a"]);
        assert_eq!(program.kernels(), ["twin"; 4], "{linker:?}");
        assert_eq!(program.bundles.len(), 4, "{linker:?}");
        assert_eq!(program.copies_of("own", "gfx90a"), 4, "{linker:?}");
    }
}
