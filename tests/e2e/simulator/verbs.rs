//! `--simulate` and `cargo hip simulate`, as a user meets them.

use std::fs;

use hip_tests::{Project, Run, Toolchain, cargo_hip, on_toolchains};

use crate::home::Home;

/// A folder with the crate `saxpy`, as `cargo hip new` makes it.
fn with_new_crate(toolchain: Toolchain, line: &str) -> Home {
    let home = Home::new(toolchain);
    home.hip("", line).succeeded();
    home.lock("saxpy");
    home
}

#[test]
fn a_new_program_points_to_the_simulator_and_runs_there() {
    let mut home = with_new_crate(Toolchain::System, "new saxpy");
    // Settings for a real GPU, which would hide or disguise the simulated one.
    (home.project)
        .env("ROCR_VISIBLE_DEVICES", "")
        .env("HSA_OVERRIDE_GFX_VERSION", "9.0.0");
    let without = home.hip("saxpy", "run --arch=gfx1030").succeeded();
    let advice = without.stdout.lines().last().unwrap();
    let (_, advice) = advice.split_once("cargo hip ").unwrap();
    assert!(advice.contains("--simulate"), "{without}");

    let simulated = home.hip("saxpy", advice).succeeded();
    let expected = "The kernels were built for gfx1030.\n2x + y = [12.0, 24.0, 36.0]\n";
    assert_eq!(simulated.stdout, expected);

    // A product stands for its arch, and `native` for the simulated one.
    let both = home.hip("saxpy", "run --simulate=MI210 --arch native,gfx1030");
    let expected = expected.replace("gfx1030", "gfx90a,gfx1030");
    assert_eq!(both.succeeded().stdout, expected);

    // Runtime 5.2 passes over this GPU, and the program would skip its kernels and succeed.
    let program = home.project.path("target/debug/saxpy");
    let too_new = Toolchain::System.simulate("gfx1201", program).try_run();
    too_new
        .failed()
        .assert_says(&["did not accept the simulated gfx1201"]);
}

on_toolchains!([rocm6]: only_the_tests_run_under_the_preload);
fn only_the_tests_run_under_the_preload(toolchain: Toolchain) {
    let mut home = with_new_crate(toolchain, "new saxpy");
    let root = home.path("saxpy");
    let in_crate = |path: &str| root.join(path).display().to_string();
    let project = &mut home.project;
    let refuse_preload = r#"fn main() { assert!(std::env::var_os("LD_PRELOAD").is_none());"#;
    project.replace(&in_crate("build.rs"), "fn main() {", refuse_preload);
    let rustc = project.script("../rustc", r#"[ -z "$LD_PRELOAD" ] && exec "$@""#);
    let runner = project.script("../runner", r#"echo "own runner" >&2; exec "$@""#);
    let triple = format!(
        "{}_UNKNOWN_LINUX_GNU",
        std::env::consts::ARCH.to_uppercase()
    );
    project
        .env("RUSTC_WORKSPACE_WRAPPER", rustc)
        .env(&format!("CARGO_TARGET_{triple}_RUNNER"), runner);

    // Cargo splits a runner at white space, which the path of cargo-hip may hold.
    let installed = project
        .write("../my tools/kept", "")
        .path("../my tools/cargo-hip");
    fs::hard_link(cargo_hip(), &installed).unwrap();
    let test = || {
        let mut command = project.command(&installed);
        command.args(["test", "--simulate", "gfx1100", "--", "--nocapture"]);
        command.current_dir(&root).try_run()
    };
    let passed = test().succeeded();
    passed.assert_says(&["own runner"]);
    assert!(passed.stdout.contains("1 passed"), "{passed}");
    assert!(!passed.stderr.contains("skipped"), "{passed}");

    project.replace(&in_crate("kernels/arithmetic.hip"), "+", "-");
    let failed = test();
    assert!(failed.stdout.contains("1 failed"), "{failed}");
    assert!(!failed.status.success());
}

#[test]
fn any_program_keeps_its_arguments_and_its_exit_status() {
    let script =
        r#"exec 3>&1 4>&1; cat /sys/class/kfd/kfd/topology/nodes/1/properties; echo "$@"; exit 3"#;
    let mut shell = Toolchain::System.simulate("gfx942", "sh");
    let ran = shell
        .args(["-c", script, "sh", "--help", "-q", "--", "--color"])
        .try_run();
    assert_eq!(
        (ran.status.code(), ran.stderr.as_str()),
        (Some(3), ""),
        "{ran}"
    );
    assert!(
        ran.stdout.starts_with("gfx_target_version 90402\n"),
        "{ran}"
    );
    assert!(ran.stdout.ends_with("\n--help -q -- --color\n"), "{ran}");
}

#[test]
fn a_forked_child_gets_a_gpu_of_its_own() {
    // The file behind `/dev/kfd` holds all of the GPU's memory.
    let script = "exec 7</dev/kfd 8</dev/kfd; (exec 9</dev/kfd; stat -Lc %i /dev/fd/[789])";
    let ran = Toolchain::System
        .simulate("gfx90a", "bash")
        .args(["-c", script])
        .run();
    let inodes: Vec<&str> = ran.stdout.lines().collect();
    assert!(inodes[0] == inodes[1] && inodes[1] != inodes[2], "{ran}");
}

#[test]
fn mistakes_are_explained() {
    let project = Project::new(Toolchain::System);
    let other = match std::env::consts::ARCH {
        "x86_64" => "aarch64-unknown-linux-gnu",
        _ => "x86_64-unknown-linux-gnu",
    };
    let mistakes: [(&[&str], &str); 6] = [
        (&["simulate", "gfx803", "true"], "name one of gfx900"),
        (
            &["simulate", "gfx1100:xnack+", "true"],
            "cannot take the feature `xnack+`",
        ),
        (&["simulate", "gfx90a"], "<PROGRAM>"),
        (
            &["simulate", "gfx90a", "no-such-program"],
            "start it with `./`",
        ),
        (
            &["run", "--simulate", "native"],
            "`native` cannot be simulated",
        ),
        (
            &["test", "--simulate=gfx90a", "--target", other],
            "this machine's own target",
        ),
    ];
    for (arguments, explanation) in mistakes {
        project
            .cargo_hip(arguments)
            .failed()
            .assert_says(&[explanation]);
    }
}
