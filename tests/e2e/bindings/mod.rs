//! Typed launches: the generated bindings, and hip-launch under them.

mod edits;
mod layouts;
mod names;
mod outputs;
mod random_signatures;
mod unbuilt;

use hip_tests::{Outcome, Project, Run, Toolchain, on_toolchains, repository};

/// A project with bindings, whose one source has this code.
fn project(toolchain: Toolchain, code: &str) -> Project {
    let project = Project::new(toolchain).with_shared_cache().with_bindings();
    add_source(&project, "kernels/a.hip", code);
    project
}

/// CUDA 13 is installed without HIP's headers.
fn add_source(project: &Project, path: &str, code: &str) {
    match project.toolchain() {
        Toolchain::Cuda13 => project.write(path, code),
        _ => project.hip(path, code),
    };
}

/// A `main.rs` that has the bindings as `kernels`, and a launch of one thread as `one`.
fn main_with(statements: &str) -> String {
    format!(
        "#![deny(warnings, missing_docs)]
        //! A test.
        #[allow(unused_imports)]
        use hip_launch::*;
        /// The bindings.
        pub mod kernels {{ hip_launch::include_kernels!(\"kernels\"); }}
        #[allow(unused_unsafe, unused_variables)]
        fn main() -> Result<(), Error> {{
            let one = Launch::new(1, 1);
            unsafe {{ {statements} }}
            Ok(())
        }}"
    )
}

/// A build script that has `calls` before `compile`.
fn script(project: &Project, calls: &str) {
    let start = r#"Build::new().dir("kernels").bindings(true)"#;
    project.build_script(&format!(r#"{start}{calls}.compile("kernels");"#));
}

fn generated(build: &Outcome) -> String {
    std::fs::read_to_string(build.out_dir("app").join("kernels.bindings.rs")).unwrap()
}

/// Runs the program on a simulated GPU. For NVIDIA, that it has built is all that can be seen here.
fn run(project: &Project, build: &Outcome) {
    if project.toolchain().arch().starts_with("gfx") {
        build.simulate();
    }
}

// `scripts/gpu-test` runs the same crate with the other toolchains, and on real GPUs.
on_toolchains!([clang20, clang23, clang24, nvidia]: every_kind_of_type_has_its_value);
fn every_kind_of_type_has_its_value(toolchain: Toolchain) {
    let project = Project::bare(toolchain, "typed").with_shared_cache();
    project.copy_in(repository().join("tests/gpu/typed"), "");
    project.replace("Cargo.toml", "../../..", repository().to_str().unwrap());
    let arch = toolchain.arch();
    project.append(
        "Cargo.toml",
        &format!("[workspace.metadata.hip]\narchs = ['{arch}']"),
    );
    let build = match toolchain {
        // These cannot compile the header for halves of the HIP that they are paired with.
        Toolchain::Clang23 | Toolchain::Clang24 => {
            project.cargo(&["build", "--no-default-features"])
        }
        _ => project.cargo(&["build", "--no-default-features", "--features=halves"]),
    };
    if toolchain != Toolchain::Nvidia {
        let ran = toolchain
            .simulate(arch, build.executable())
            .arg("--require-gpu")
            .run();
        assert!(
            ran.stdout.contains("streams, events and errors ... ok"),
            "{ran}"
        );
    }
}
