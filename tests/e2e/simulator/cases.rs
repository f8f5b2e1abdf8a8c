//! Builds the programs of named cases in `tests/fixtures/simulator`.

use std::path::PathBuf;
use std::process::Command;

use hip_tests::{Project, Toolchain, fixture};

pub struct Cases {
    pub project: Project,
    pub program: PathBuf,
}

impl Cases {
    /// `settings` are further calls on the `Build`.
    pub fn build(toolchain: Toolchain, name: &str, archs: &[&str], settings: &str) -> Self {
        let mut project = Project::fixture(toolchain, "simulator/cases").with_shared_cache();
        project
            .env("HIP_ARCHS", archs.join(","))
            .copy_in(fixture("simulator").join(name), "")
            .build_script(&format!(
                r#"Build::new().dir("kernels").include("include"){settings}.compile("kernels");"#
            ));
        let program = project.build().executable();
        Self { project, program }
    }

    pub fn command(&self, arch: &str, cases: &[&str]) -> Command {
        let mut command = self.project.toolchain().simulate(arch, &self.program);
        command.args(cases);
        command
    }
}

/// Between them, the toolchains cover both wave sizes, both kinds of stack and every generation.
pub fn archs_of(toolchain: Toolchain) -> [&'static str; 2] {
    match toolchain {
        Toolchain::System => ["gfx906", "gfx1030"],
        Toolchain::Rocm6 => ["gfx90a", "gfx1100"],
        _ => ["gfx942", "gfx1201"],
    }
}
