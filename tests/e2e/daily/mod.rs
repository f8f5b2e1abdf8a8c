//! The daily verbs of `cargo hip`, and the arch lists that they share with builds.

mod arch;
mod dependencies;
mod doctor;
mod editor;
mod explain;
mod forward;
mod habits;
mod keep;
mod native;
mod new;
mod snapshots;
mod terminal;

use hip_tests::{Project, Ran, Toolchain};

/// A project with one kernel.
fn small_project(toolchain: Toolchain) -> Project {
    let project = Project::new(toolchain);
    project.hip("kernels/a.hip", "__global__ void fill(int* p) { *p = 1; }");
    project
}

/// Runs `cargo hip` with the words of `line`.
fn hip(project: &Project, line: &str) -> Ran {
    project.cargo_hip(&line.split(' ').collect::<Vec<_>>())
}

/// The lines that a command prints on stdout, joined by spaces. It must succeed.
#[track_caller]
fn listed(project: &Project, line: &str) -> String {
    let stdout = hip(project, line).succeeded().stdout;
    stdout.lines().collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn assert_prints(ran: &Ran, phrases: &[&str]) {
    for phrase in phrases {
        assert!(
            ran.stdout.contains(phrase),
            "no `{phrase}` on stdout: {ran}"
        );
    }
}
