//! What every verb has in common with Cargo.

use std::process::Stdio;

use hip_tests::{Project, Run, Toolchain};

use super::hip;
use super::terminal::Terminal;

#[test]
fn colour_and_quiet_follow_cargos_rules() {
    let project = Project::new(Toolchain::System);
    let is_coloured = |arguments: &[&str], variables: &[(&str, &str)]| {
        let mut command = project.cargo_hip_command(arguments);
        let (_, screen) = Terminal::run(command.envs(variables.iter().copied())).finish();
        assert!(screen.contains("gfx90a"), "{screen}");
        screen.contains('\x1b')
    };
    assert!(is_coloured(&["arch"], &[]));
    assert!(!is_coloured(&["arch"], &[("NO_COLOR", "1")]));
    assert!(!is_coloured(&["arch"], &[("CARGO_TERM_COLOR", "never")]));
    assert!(is_coloured(
        &["arch", "--color", "always"],
        &[("NO_COLOR", "1")]
    ));
    assert!(!hip(&project, "arch").stderr.contains('\x1b'));
    let quiet = hip(&project, "arch -q");
    assert_eq!(
        (quiet.stdout.as_str(), quiet.stderr.as_str()),
        ("gfx90a\n", "")
    );
}

#[test]
fn a_closed_pipe_is_no_error_and_a_full_disk_is() {
    let project = Project::new(Toolchain::System);
    for verb in [
        &["arch", "list"][..],
        &["arch", "--json"],
        &["completions", "zsh"],
        &["--help"],
    ] {
        // A pipe whose reader has ended.
        let mut reader = project
            .command("true")
            .stdin(Stdio::piped())
            .spawn()
            .unwrap();
        let pipe = reader.stdin.take().unwrap();
        reader.wait().unwrap();
        project.cargo_hip_command(verb).stdout(pipe).run();
    }
    let full = std::fs::File::create("/dev/full").unwrap();
    let ran = project.cargo_hip_command(&["arch"]).stdout(full).try_run();
    ran.failed().assert_says(&["cannot write to `stdout`"]);
}

#[test]
fn bash_completes_our_verbs_and_leaves_the_rest_to_cargo() {
    let project = Project::new(Toolchain::System);
    let script = hip(&project, "completions bash").succeeded().stdout;
    let trial = r#"
        _cargo() { COMPREPLY=(from-cargo); }
        try() { COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _cargo_or_hip cargo "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}"; }
        try cargo hip expl; try cargo hip arch add --pi; try cargo bu"#;
    project.write("trial.sh", script + trial);
    let ran = project.command("bash").arg("trial.sh").run();
    assert_eq!(ran.stdout, "explain\n--pin\nfrom-cargo\n");
}
