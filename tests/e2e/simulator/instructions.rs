//! The instructions that random programs do not reach, against references on the CPU.

use hip_tests::{Ran, Run, Toolchain, fixture, on_toolchains, scratch_folder};

/// Builds some topics of `tests/fixtures/simulator/instructions`, and runs them on each arch.
fn run(toolchain: Toolchain, topics: &[&str], archs: &[&str], flags: &[&str]) -> Vec<Ran> {
    let folder = scratch_folder();
    let program = folder.path().join("check");
    toolchain
        .clang()
        .current_dir(fixture("simulator/instructions"))
        .args(["-std=c++17", "-O2", "-w", "-ffp-contract=off"])
        .args(["-munsafe-fp-atomics", "-xhip", "main.hip", "-lamdhip64"])
        .args(topics.iter().map(|topic| format!("--include=./{topic}.h")))
        .args(archs.iter().map(|arch| format!("--offload-arch={arch}")))
        .args(flags)
        .arg("-o")
        .arg(&program)
        .run();
    let on = |arch: &&str| {
        let is_wave64 = arch.starts_with("gfx9") || flags.contains(&"-mwavefrontsize64");
        let lanes = if is_wave64 { "64" } else { "32" };
        toolchain
            .simulate(arch, &program)
            .args([arch, lanes])
            .try_run()
    };
    archs.iter().map(on).collect()
}

fn assert_pass(runs: Vec<Ran>, least: u32) {
    for ran in runs.into_iter().map(Ran::succeeded) {
        let passed = ran.stdout.strip_suffix(" passed, 0 failed\n").unwrap();
        assert!(passed.parse::<u32>().unwrap() >= least, "{ran}");
    }
}

on_toolchains!(amd: lanes_dots_atomics_and_math_agree_with_the_cpu);
fn lanes_dots_atomics_and_math_agree_with_the_cpu(toolchain: Toolchain) {
    let archs: &[&str] = match toolchain {
        Toolchain::System => &["gfx906", "gfx1030"],
        Toolchain::Rocm6 => &["gfx90a", "gfx1100"],
        _ => &["gfx900", "gfx942", "gfx1201"],
    };
    let topics = ["lanes", "packed", "atomics", "buffers", "math_library"];
    assert_pass(run(toolchain, &topics, archs, &[]), 125);
}

// HIP 6's headers refuse waves of 64 from gfx10.
on_toolchains!([rocm7]: lanes_move_in_waves_of_64, fp8_converts_as_in_software);
fn lanes_move_in_waves_of_64(toolchain: Toolchain) {
    let archs = ["gfx1030", "gfx1100", "gfx1201"];
    assert_pass(
        run(toolchain, &["lanes"], &archs, &["-mwavefrontsize64"]),
        40,
    );
}

fn fp8_converts_as_in_software(toolchain: Toolchain) {
    assert_pass(run(toolchain, &["fp8"], &["gfx942", "gfx1201"], &[]), 7);
}

on_toolchains!([rocm6]: denormals_are_flushed_when_asked);
fn denormals_are_flushed_when_asked(toolchain: Toolchain) {
    let flags = ["-fgpu-flush-denormals-to-zero"];
    assert_pass(
        run(toolchain, &["denormals"], &["gfx90a", "gfx1100"], &flags),
        10,
    );
}

#[test]
fn denormals_that_are_not_flushed_fail_those_checks() {
    let ran = run(Toolchain::System, &["denormals"], &["gfx90a"], &[]).remove(0);
    assert!(ran.stdout.ends_with("3 passed, 7 failed\n"), "{ran}");
    ran.failed();
}

#[test]
fn a_buffer_descriptor_of_another_generation_stops_the_run() {
    let flags = ["-DFORMAT=0x00020000"];
    let ran = run(Toolchain::System, &["buffers"], &["gfx1030"], &flags).remove(0);
    ran.failed()
        .assert_says(&["does not support", "raw buffer"]);
}
