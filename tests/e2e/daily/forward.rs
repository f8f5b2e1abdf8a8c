//! The verbs that are Cargo's own.

use std::os::unix::process::ExitStatusExt;

use hip_tests::{Project, Toolchain, on_toolchains};
use rustix::process::{Signal, kill_process};

use super::terminal::Terminal;
use super::{assert_prints, hip, small_project};

const PROGRAM: &str = r#"
fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    println!("{} {arguments:?}", env!("HIP_BUILD_ARCHS"));
    std::process::exit(7);
}

#[test]
fn starts() {}
"#;

#[test]
fn arguments_and_status_pass_through_and_switching_rebuilds_nothing() {
    let mut project = small_project(Toolchain::System).with_shared_cache();
    project
        .write("src/main.rs", PROGRAM)
        .manifest("metadata.hip.arch-sets.desk = 'rx6800'");
    project.build();
    let ran = hip(&project, "run --bin app -- --arch x -q");
    assert_eq!(ran.status.code(), Some(7));
    assert_eq!(ran.stdout, "gfx90a [\"--arch\", \"x\", \"-q\"]\n");
    assert!(!ran.stderr.contains("Compiling"), "{ran}");
    assert!(!project.build().script_ran());
    assert_eq!(hip(&project, "-q build").succeeded().stderr, "");
    hip(&project, "check --no-such-flag")
        .failed()
        .assert_says(&["--no-such-flag", "cargo check"]);
    hip(&project, "build --arch gfx90")
        .failed()
        .assert_says(&["`--arch`", "did you mean"]);

    // `--arch` outranks even what would outrank the variable that it sets.
    project.env("HOST_HIP_ARCHS", "gfx906");
    assert_prints(&hip(&project, "run --arch desk"), &["gfx1030 []"]);
    project.unset("HOST_HIP_ARCHS");
    project.write(
        ".cargo/config.toml",
        "env.HIP_ARCHS = { value = 'gfx906', force = true }",
    );
    assert_prints(&hip(&project, "run --arch=gfx90a"), &["gfx90a []"]);
}

on_toolchains!([rocm6]: programs_find_the_runtime_in_any_prefix);
fn programs_find_the_runtime_in_any_prefix(toolchain: Toolchain) {
    let mut project = small_project(toolchain);
    project
        .unset("LD_LIBRARY_PATH")
        .write("src/main.rs", PROGRAM);
    let recorder = project.script(
        "../recorder",
        "echo \"$LD_LIBRARY_PATH\" >> ../seen\nexec \"$@\"",
    );
    project.env("HIP_BUILD_LAUNCHER", recorder);
    assert_prints(&hip(&project, "run"), &["gfx90a []"]);
    let runtime_folder = toolchain.library_folder();
    assert!(
        !project
            .read("../seen")
            .contains(runtime_folder.to_str().unwrap()),
        "the compiler must load its own LLVM"
    );
    assert!(!project.build().script_ran());
    assert_prints(&hip(&project, "test").succeeded(), &["1 passed"]);
}

/// Holds every compiler back until the file `go` exists beside the project, or a minute has passed.
fn gated_project() -> Project {
    let mut project = small_project(Toolchain::System);
    let wait = "for _ in $(seq 600); do [ -e ../go ] || sleep 0.1; done\nexec \"$@\"";
    let gate = project.script("../gate", wait);
    project
        .env("HIP_BUILD_LAUNCHER", gate)
        .write("src/main.rs", PROGRAM);
    project
}

#[test]
fn a_terminal_shows_progress_and_signals_reach_cargo() {
    let project = gated_project();
    let start = || {
        let mut terminal = Terminal::run(&project.cargo_hip_command(&["run"]));
        terminal.expect("Kernels");
        terminal.expect("kernels/a.hip");
        terminal
    };
    let mut terminal = start();
    terminal.press_ctrl_c();
    let (status, screen) = terminal.finish();
    assert_eq!(status.signal(), Some(Signal::INT.as_raw()), "{screen}");

    let terminal = start();
    kill_process(terminal.process_id(), Signal::TERM).unwrap();
    let (status, screen) = terminal.finish();
    assert_eq!(status.signal(), Some(Signal::TERM.as_raw()), "{screen}");

    let terminal = start();
    project.write("../go", "");
    let (status, screen) = terminal.finish();
    assert_eq!(status.code(), Some(7), "{screen}");
    let (_, after_build) = screen.split_once("Finished").unwrap();
    assert!(
        after_build.contains("gfx90a []") && !after_build.contains("Kernels"),
        "{screen}"
    );
    assert!(!project.build().script_ran());
}
