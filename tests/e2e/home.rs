//! A folder outside the checkout, for the crates that `cargo hip new` makes.

use std::fs;
use std::path::PathBuf;

use hip_tests::{Project, Ran, Run, Toolchain, repository};

/// A user's own folder. Its builds go to a scratch project's target folder, where hip-build is compiled.
pub struct Home {
    folder: tempfile::TempDir,
    pub project: Project,
}

impl Home {
    pub fn new(toolchain: Toolchain) -> Self {
        let mut project = Project::new(toolchain).with_bindings();
        let target = project.path("target");
        project
            .env("CARGO_TARGET_DIR", target)
            .unset("LD_LIBRARY_PATH");
        Self {
            folder: tempfile::tempdir().unwrap(),
            project,
        }
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.folder.path().join(path)
    }

    pub fn read(&self, path: &str) -> String {
        self.project.read(self.path(path))
    }

    pub fn hip(&self, folder: &str, line: &str) -> Ran {
        let mut command = self
            .project
            .cargo_hip_command(&line.split(' ').collect::<Vec<_>>());
        command.current_dir(self.path(folder)).try_run()
    }

    /// Tests are offline, and have only the versions that the checkout has downloaded.
    pub fn lock(&self, folder: &str) {
        fs::copy(
            repository().join("Cargo.lock"),
            self.path(folder).join("Cargo.lock"),
        )
        .unwrap();
    }
}
