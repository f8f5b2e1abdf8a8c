//! Whatever happened before, the library is byte for byte what a clean build would give.

mod launchers;
mod other_commands;
mod random_edits;
mod reproducible;
mod shared;
mod stale_sources;
mod stale_tools;
mod survival;
mod verb;

use std::path::Path;

use hip_tests::{JobKind, Outcome, Project, Toolchain, files_under};

const NOTHING: [&str; 0] = [];

/// Two kernel files on the real compiler, with a HIP header of ten lines. `a.hip` uses `<value.h>`.
pub fn light() -> Project {
    Project::fixture(Toolchain::System, "light")
}

/// Builds, and checks both the passes that ran, such as `a.hip` and `a.hip gfx90a`, and the result.
#[track_caller]
fn rebuild(project: &Project, passes: &[&str]) -> Outcome {
    let build = project.build();
    let mut ran = [build.jobs(JobKind::Host), build.jobs(JobKind::Device)].concat();
    ran.sort();
    let ran: Vec<_> = ran
        .iter()
        .map(|job| job.trim_start_matches("kernels/"))
        .collect();
    assert_eq!(ran, passes, "{}", *build);
    project.assert_as_clean(&build);
    build
}

fn size_of(folder: impl AsRef<Path>) -> u64 {
    files_under(folder)
        .iter()
        .map(|file| file.metadata().unwrap().len())
        .sum()
}
