//! example-project and the GPU tests must build everywhere, and claim only what they did.

use std::path::Path;

use hip_tests::{Outcome, Project, Ran, Recording, Run, Toolchain, on_toolchains, repository};

pub const KERNELS: [&str; 4] = ["add_up", "answer_requests", "do_nothing", "simulate_paths"];

/// The example as a user would copy it, built with its fallback archs on a machine without a GPU.
pub fn build_example(toolchain: Toolchain) -> (Project, Outcome) {
    let mut project = Project::bare(toolchain, "example-project").with_shared_cache();
    project.copy_in(repository().join("example-project"), "");
    let crates = format!("{}/hip-", repository().display());
    project.replace("Cargo.toml", "../hip-", &crates);
    project.replace("random/Cargo.toml", "../../hip-", &crates);
    project.append("Cargo.toml", "[workspace]");
    // On a machine with a GPU, these hide it.
    for variable in ["ROCR_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"] {
        project.env(variable, "");
    }
    let build = project.build();
    let mut warnings = build.stderr.lines().filter(|it| it.contains("warning"));
    assert!(
        warnings.all(|it| it.contains("`fallback-archs`")),
        "{}",
        *build
    );
    (project, build)
}

/// The sorted items of the line that starts with `label`.
#[track_caller]
pub fn listed(ran: &Ran, label: &str) -> Vec<String> {
    let line = ran.stdout.lines().find_map(|line| line.strip_prefix(label));
    let items = line
        .unwrap_or_else(|| panic!("no `{label}` in {ran}"))
        .split(',');
    let mut items: Vec<_> = items.map(|item| item.trim().to_owned()).collect();
    items.sort();
    items
}

/// Runs both programs, which must admit that they had no GPU. Returns the main one's output.
#[track_caller]
pub fn assert_honest(project: &Project, main: &Path) -> Ran {
    let signal = project.command(main.with_file_name("signal")).run();
    assert!(
        signal.stdout.contains("No signals were exchanged"),
        "{signal}"
    );

    let ran = project.command(main).run();
    assert!(ran.stdout.contains("no kernel will run"), "{ran}");
    assert_eq!(listed(&ran, "on the GPU:"), ["not computed"]);
    assert!(!ran.stdout.contains("agree"), "{ran}");

    // The Black-Scholes formula gives 7.128; a million paths come within four standard errors.
    let price: f64 = listed(&ran, "on the CPU:")[0].parse().unwrap();
    assert!((price - 7.128).abs() < 0.05, "{price}");
    ran
}

on_toolchains!([system, rocm7]: the_example_lists_what_it_registers);
fn the_example_lists_what_it_registers(toolchain: Toolchain) {
    let (project, build) = build_example(toolchain);
    let main = build.artifact("example-project");
    let archs = listed(&assert_honest(&project, &main), "archs:");

    let program = Recording::of(toolchain, &mut project.command(main));
    program.assert_complete(&archs.iter().map(String::as_str).collect::<Vec<_>>());
    assert_eq!(program.kernels(), KERNELS);
    assert!(program.launches().is_empty());
}
